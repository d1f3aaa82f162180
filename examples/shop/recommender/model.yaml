apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: recommender
  namespace: shop
  annotations: {serving.kserve.io/deploymentMode: RawDeployment}
spec:
  predictor:
    canaryTrafficPercent: 10
    model:
      modelFormat: {name: sklearn}
      storageUri: gs://models/recommender/2
