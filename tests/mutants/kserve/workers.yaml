apiVersion: serving.kserve.io/v1alpha1
kind: ServingRuntime
metadata: {name: ray}
spec:
  supportedModelFormats: [{name: huggingface, autoSelect: true}]
  containers: [{name: kserve-container, image: "ray:1"}]
  workerSpec:
    pipelineParallelSize: 2
    tensorParallelSize: 1
    containers: [{name: worker-container, image: "ray:1"}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: models}
spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: iris
  annotations: {serving.kserve.io/autoscalerClass: none}
spec:
  predictor:
    model:
      modelFormat: {name: huggingface}
      runtime: ray
      storageUri: pvc://models/llama
      resources: {requests: {nvidia.com/gpu: 1}, limits: {nvidia.com/gpu: 1}}
    workerSpec: {pipelineParallelSize: 2, tensorParallelSize: 1}
