apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata: {name: scorer, namespace: fraud}
spec:
  predictors:
  - name: main
    traffic: 110
    graph: {name: main, implementation: SKLEARN_SERVER, modelUri: gs://models/main}
  - name: canary
    traffic: -10
    graph: {name: canary, implementation: SKLEARN_SERVER, modelUri: gs://models/canary}
