# tests/support/known_bugs.py describes this file.
objects:
- apiVersion: mlops.seldon.io/v1alpha1
  kind: Model
  metadata: {name: churn}
  spec: {storageUri: "gs://models/churn", requirements: [sklearn]}
- apiVersion: mlops.seldon.io/v1alpha1
  kind: Server
  metadata: {name: mlserver}
  spec: {serverConfig: mlserver}
- apiVersion: mlops.seldon.io/v1alpha1
  kind: Pipeline
  metadata: {name: scoring}
  spec: {steps: [{name: churn}], output: {steps: [churn]}}
- apiVersion: mlops.seldon.io/v1alpha1
  kind: Experiment
  metadata: {name: trial}
  spec: {candidates: [{name: churn, weight: 1}]}
bugs:
  bug-seldon2-upgrade-replaces-servers:
    triggers: {}
    spares: {spec.serverConfig: own}
  bug-seldon2-upgrade-recreates-runtime:
    triggers: {}
  bug-seldon2-artifact-version-ignored:
    triggers: {spec.artifactVersion: 1}
    spares: {spec.artifactVersion: null}
  bug-seldon2-remote-name-as-type:
    triggers: {spec.secretName: store}
    spares: {spec.storageUri: "s3://models/churn"}
  bug-seldon2-credentials-logged:
    triggers: {spec.secretName: store}
    spares: {spec.secretName: null}
  bug-seldon2-zero-replicas-ignored:
    triggers: {spec.replicas: 0}
    spares: {spec.replicas: 1}
  bug-seldon2-stays-partly-scheduled:
    triggers: {spec.replicas: 3, spec.minReplicas: 1}
    spares: {spec.minReplicas: 3}
  bug-seldon2-model-autoscaling-off:
    triggers: {spec.maxReplicas: 3}
    spares: {spec.replicas: 3}
  bug-seldon2-selector-required:
    triggers: {status: {replicas: 1}}
    spares: {status: null}
  bug-seldon2-server-starts-below-minimum:
    triggers: {spec.minReplicas: 2}
    spares: {spec.replicas: 2}
  bug-seldon2-apply-restarts-server:
    triggers: {metadata.annotations: {kubectl.kubernetes.io/last-applied-configuration: "{}"}}
    spares: {metadata.annotations: null}
  bug-seldon2-join-window-ignored:
    triggers: {spec.steps: [{name: churn}, {name: other}, {name: last, inputs: [churn.outputs.a, other.outputs.b], joinWindowMs: 500}]}
    spares: {"spec.steps[2].joinWindowMs": 60000}
    spares-no-join: {"spec.steps[2].inputs": [churn.outputs.a, churn.outputs.b]}
    spares-any: {"spec.steps[2].inputsJoinType": any}
  bug-seldon2-join-of-raw-contents:
    triggers: {spec.output.steps: [churn, other]}
    spares: {spec.output.steps: [churn.outputs.a, churn.outputs.b]}
    spares-any: {spec.output.stepsJoin: any}
  bug-seldon2-step-stops-while-scaling:
    triggers: {"Model:spec.maxReplicas": 3}
    spares: {"Model:spec.minReplicas": 3}
  bug-seldon2-experiment-keeps-old-version:
    triggers: {}
    spares: {spec.resourceType: pipeline}
  bug-seldon2-experiment-metrics-mislabelled:
    triggers: {}
    spares: {spec.resourceType: pipeline}
  bug-seldon2-upgrade-renames-label:
    triggers: {}
  bug-seldon2-not-loaded-after-restart:
    triggers: {}
  bug-seldon2-scaling-drops-requests:
    triggers: {spec.minReplicas: 1}
    spares: {spec.maxReplicas: 1}
  bug-seldon2-failed-scale-up-drops-route:
    triggers: {spec.replicas: 2}
    spares: {spec.replicas: 1}
  bug-seldon2-model-autoscaling-needs-value:
    triggers: {spec.maxReplicas: 3}
    spares: {spec.minReplicas: 3}
  bug-seldon2-topics-deleted-early:
    triggers: {spec.dataflow: {cleanTopicsOnDelete: true}}
    spares: {spec.dataflow: null}
  bug-seldon2-empty-server-delays-scheduler:
    triggers: {spec.replicas: 0}
    spares: {spec.replicas: 1}
  bug-seldon2-fixed-server-scaled-down:
    triggers: {spec.replicas: 3}
    spares: {spec.minReplicas: 3}
  bug-seldon2-triton-gpu-without-shell:
    triggers: {spec.serverConfig: triton, spec.podSpec: {containers: [{name: triton, resources: {limits: {nvidia.com/gpu: 1}}}]}}
    spares: {spec.podSpec: null}
  bug-seldon2-triton-args-ignored:
    triggers: {spec.serverConfig: triton, spec.podSpec: {containers: [{name: triton, args: [--log-verbose=1]}]}}
    spares: {spec.podSpec: null}
  bug-seldon2-server-finalizer-left:
    triggers: {metadata.finalizers: [seldon.server.finalizer]}
    spares: {metadata.finalizers: null}
  bug-seldon2-old-pipeline-keeps-running:
    triggers: {metadata.generation: 2}
    spares: {metadata.generation: 1}
  bug-seldon2-join-of-missing-tensors:
    triggers: {spec.steps: [{name: churn}, {name: other}, {name: last, inputs: [churn.outputs.a, other.outputs.b]}]}
    spares: {"spec.steps[2].inputs": [churn, other]}
    spares-no-join: {"spec.steps[2].inputs": [churn.outputs.a, churn.outputs.b]}
  bug-seldon2-options-lost-at-restart:
    triggers: {spec.allowCycles: true}
    spares: {spec.allowCycles: false}
  bug-seldon2-outer-join-waits:
    triggers: {spec.output: {steps: [churn, other], stepsJoin: outer}}
    spares: {spec.output.stepsJoin: any}
    spares-no-join: {spec.output.steps: [churn.outputs.a, churn.outputs.b]}
  bug-seldon2-batch-window-ignored:
    triggers: {"spec.steps[0].batch": {size: 20, windowMs: 500}}
    spares: {"spec.steps[0].batch.windowMs": null}
    spares-join: {spec.steps: [{name: churn}, {name: other}, {name: last, inputs: [churn, other], batch: {size: 20, windowMs: 500}}]}
  bug-seldon2-join-not-batched:
    triggers: {spec.steps: [{name: churn}, {name: other}, {name: last, inputs: [churn.outputs.a, other.outputs.b], batch: {size: 20}}]}
    spares: {"spec.steps[2].inputs": [churn.outputs.a, churn.outputs.b]}
  bug-seldon2-batches-share-buffer:
    triggers: {spec.steps: [{name: churn, batch: {size: 20}}, {name: other, batch: {size: 20}}]}
    spares: {"spec.steps[1].batch": null}
    spares-join: {spec.steps: [{name: churn, batch: {size: 20}}, {name: other}, {name: last, inputs: [churn, other], batch: {size: 20}}]}
  bug-seldon2-pipeline-answers-base64:
    triggers: {"Model:spec.requirements": [huggingface]}
    spares: {"Model:spec.requirements": [sklearn]}
  bug-seldon2-mirror-answers-caller:
    triggers: {spec.resourceType: pipeline, spec.mirror: {name: other, percent: 100}}
    spares: {spec.resourceType: model}
  bug-seldon2-pipeline-weights-add-up:
    triggers: {spec.resourceType: pipeline, spec.candidates: [{name: churn, weight: 1}, {name: other, weight: 1}]}
    spares: {spec.resourceType: model}
    spares-one-candidate: {spec.candidates: [{name: churn, weight: 1}], metadata.generation: 1}
  bug-seldon2-deleted-experiment-returns:
    triggers: {spec.default: churn}
    spares: {spec.default: null}
  bug-seldon2-sticky-pipeline-route-broken:
    triggers: {spec.resourceType: pipeline, spec.candidates: [{name: churn, weight: 1}, {name: other, weight: 1}]}
    spares: {spec.resourceType: model}
    spares-one-candidate: {spec.candidates: [{name: churn, weight: 1}]}
  bug-seldon2-batch-drops-raw-contents:
    triggers: {"spec.steps[0].batch": {size: 20}}
    spares: {"spec.steps[0].batch": null}
    spares-join: {spec.steps: [{name: churn}, {name: other}, {name: last, inputs: [churn, other], batch: {size: 20}}]}
