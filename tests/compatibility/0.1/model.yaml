# Denied on Ambassador, where the second shadow would get nothing.
apiVersion: machinelearning.seldon.io/v1
kind: SeldonDeployment
metadata:
  name: churn
spec:
  predictors:
  - name: main
    traffic: 100
    graph: {name: model, implementation: SKLEARN_SERVER, modelUri: gs://models/churn/main}
  - name: retrained
    shadow: true
    traffic: 100
    graph: {name: model, implementation: SKLEARN_SERVER, modelUri: gs://models/churn/retrained}
  - name: distilled
    shadow: true
    traffic: 100
    graph: {name: model, implementation: SKLEARN_SERVER, modelUri: gs://models/churn/distilled}
