apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  creationTimestamp: '2026-12-26T09:52:51Z'
  generation: 1
  name: churn
  namespace: default
  resourceVersion: '284'
  uid: 2ffe5633-f1e6-4466-bd76-5e0b588372ee
spec:
  predictors:
  - graph:
      implementation: SKLEARN_SERVER
      modelUri: gs://models/churn/main
      name: model
    name: main
    traffic: 100
  - graph:
      implementation: SKLEARN_SERVER
      modelUri: gs://models/churn/retrained
      name: model
    name: retrained
    shadow: true
    traffic: 100
  - annotations:
      getambassador.io/config: ''
      servegate.io/shadow-percent: '100'
    graph:
      implementation: SKLEARN_SERVER
      modelUri: gs://models/churn/distilled
      name: model
    labels:
      seldon.io/shadow: 'true'
    name: distilled
