apiVersion: servegate.io/v1alpha1
kind: PolicyTest
policies: [policy.yaml]
cases:
- name: a second shadow is demoted, and the model needs an owner
  backends: [istio@1.22]
  manifests: [model.yaml]
  expect:
    findings: [{rule: shadow-demotion, action: mutate}, {rule: owner-label, action: warn}]
- name: a template that no rule looks at stands beside a model
  backends: [istio@1.22]
  manifests:
  - apiVersion: machinelearning.seldon.io/v1
    kind: SeldonDeployment
    metadata: {name: iris, labels: {owner: ml}}
    spec: {predictors: [{name: main}]}
  - apiVersion: argoproj.io/v1alpha1
    kind: AnalysisTemplate
    metadata: {name: errors}
    spec: {metrics: [{name: rate, count: 3, provider: {}}, {name: rate, interval: 1d, provider: {}}]}
  expect:
    findings: []
