# tests/support/known_bugs.py describes this file.
objects:
- apiVersion: serving.kserve.io/v1beta1
  kind: InferenceService
  metadata: {name: churn}
  spec:
    predictor:
      model: {modelFormat: {name: sklearn}, storageUri: "gs://models/churn"}
- apiVersion: serving.kserve.io/v1alpha1
  kind: InferenceGraph
  metadata: {name: pipeline}
  spec:
    nodes:
      root: {routerType: Sequence, steps: [{serviceName: churn}]}
- apiVersion: serving.kserve.io/v1alpha2
  kind: LLMInferenceService
  metadata: {name: chat}
  spec: {model: {uri: "hf://acme/chat"}, replicas: 1}
- apiVersion: serving.kserve.io/v1alpha1
  kind: ClusterStorageContainer
  metadata: {name: default}
  spec:
    supportedUriFormats: [{prefix: "gs://"}]
    container: {name: storage-initializer, image: kserve/storage-initializer}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: inferenceservice-config, namespace: kserve}
  data: {}
- apiVersion: serving.kserve.io/v1alpha1
  kind: ServingRuntime
  metadata: {name: classic}
  spec:
    supportedModelFormats: [{name: sklearn, autoSelect: true}]
    containers: [{name: kserve-container, image: 'serve:3'}]
- apiVersion: serving.kserve.io/v1alpha1
  kind: TrainedModel
  metadata: {name: churn-2}
  spec: {inferenceService: churn, model: {storageUri: "gs://models/churn", framework: sklearn, memory: 1Gi}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: models}, secrets: [{name: models}]}
- {apiVersion: v1, kind: Secret, metadata: {name: models}}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: other}
  spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: other}}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata:
    name: other
    ownerReferences: [{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, name: churn, uid: '1'}]
- apiVersion: gateway.networking.k8s.io/v1
  kind: Gateway
  metadata: {name: gateway, namespace: kserve}
  spec: {gatewayClassName: envoy, listeners: [{name: http, port: 80, protocol: HTTP}]}
bugs:
  bug-kserve-old-mode-name:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Knative}}
  bug-kserve-first-update-refused:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: ModelMesh}}
  bug-kserve-recorded-old-mode:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, status.deploymentMode: Serverless}
    spares: {status.deploymentMode: Knative}
  bug-kserve-recorded-raw-mode-unknown:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, status.deploymentMode: RawDeployment}
    spares: {status.deploymentMode: Standard}
  bug-kserve-mode-follows-default:
    triggers: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "Serverless"}'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-knative-beside-raw-default:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, 'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "RawDeployment"}'}}
    spares: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "Serverless"}'}}
  bug-kserve-no-annotations-panic:
    triggers: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "RawDeployment"}'}}
    spares: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "Serverless"}'}}
  bug-kserve-modelcar-sizes-required:
    triggers: {'ConfigMap:data': {storageInitializer: '{"image": "kserve/storage-initializer", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi"}'}}
    spares: {'ConfigMap:data': {storageInitializer: '{"image": "kserve/storage-initializer", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi", "cpuModelcar": "10m", "memoryModelcar": "15Mi"}'}}
  bug-kserve-hpa-api-removed:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-hpa-api-too-new:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-upgrade-restarts-all:
    triggers: {}
    spares: {metadata.annotations: {serving.kserve.io/disable-auto-update: 'true'}}
    spares-model-mesh: {metadata.annotations: {serving.kserve.io/deploymentMode: ModelMesh}}
  bug-kserve-upgrade-renames-workloads:
    triggers: {status.components.predictor.url: 'http://churn-predictor-default.models.example.com'}
    spares: {status.components.predictor.url: 'http://churn-predictor.models.example.com'}
  bug-kserve-upgrade-new-runtimes:
    triggers: {'ServingRuntime:metadata.name': kserve-sklearnserver}
    spares: {spec.predictor.model.runtimeVersion: v0.15.2}
    spares-own-runtime: {'ServingRuntime:metadata.name': classic}
    spares-mlserver: {spec.predictor.model.runtime: kserve-mlserver}
  bug-kserve-upgrade-refuses-pythonpath:
    triggers: {spec.predictor.model: null, spec.predictor.containers: [{name: kserve-container, image: 'churn:3', env: [{name: PYTHONPATH, value: /app}]}]}
    spares: {'spec.predictor.containers[0].env': null}
  bug-kserve-upgrade-refuses-external-workers:
    triggers: {spec.predictor.workerSpec: {pipelineParallelSize: 2}, metadata.annotations: {serving.kserve.io/autoscalerClass: external}}
    spares: {metadata.annotations: {serving.kserve.io/autoscalerClass: none}}
  bug-kserve-upgrade-refuses-server-name:
    triggers: {spec.predictor.model.name: kserve-container}
    spares: {spec.predictor.model.name: null}
  bug-kserve-upgrade-refuses-transformer-uri:
    triggers: {spec.predictor.model: null, spec.predictor.containers: [{name: kserve-container, image: 'churn:3'}, {name: transformer-container, image: 'prepare:3', env: [{name: STORAGE_URI, value: 'gs://models/churn'}]}]}
    spares: {'spec.predictor.containers[1].env': null}
  bug-kserve-upgrade-drops-address-path:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares-multi-model: {spec.predictor.model.storageUri: null}
  bug-kserve-upgrade-knative-looks-unhealthy:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, argocd.argoproj.io/tracking-id: 'models:serving.kserve.io/InferenceService:default/churn'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-upgrade-standard-looks-unhealthy:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, argocd.argoproj.io/tracking-id: 'models:serving.kserve.io/InferenceService:default/churn'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
  bug-kserve-upgrade-forbids-root:
    triggers: {spec.predictor.model.image: 'churn:3', 'ServingRuntime:metadata.name': kserve-sklearnserver}
    spares: {spec.predictor.model.securityContext.runAsUser: 1000}
    spares-pod-user: {spec.predictor.securityContext.runAsUser: 1000}
    spares-own-runtime: {'ServingRuntime:metadata.name': classic}
    spares-tensorflow: {spec.predictor.model.modelFormat.name: tensorflow}
  bug-kserve-upgrade-initializer-context:
    triggers: {spec.predictor.model.securityContext.runAsUser: 1000}
    spares: {spec.predictor.model.securityContext: null}
    spares-volume: {spec.predictor.model.storageUri: 'pvc://models/churn'}
  bug-kserve-upgrade-moves-cache:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}}
    spares: {metadata.labels: null}
  bug-kserve-upgrade-renames-log-fields:
    triggers: {spec.predictor.logger: {url: 's3://logs', storage: {path: /churn}}}
    spares: {spec.predictor.logger: null}
  bug-kserve-removed-fields-stay:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-update-resets-replicas:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.maxReplicas: 4}
    spares: {spec.predictor.maxReplicas: 1}
  bug-kserve-scaling-undone:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.maxReplicas: 4}
    spares: {spec.predictor.minReplicas: 4}
  bug-kserve-deployment-rewritten:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.serviceAccountName: models, spec.predictor.maxReplicas: 4}
    spares: {spec.predictor.serviceAccountName: null}
    spares-one-replica: {spec.predictor.maxReplicas: 1}
  bug-kserve-removed-component-stays:
    triggers: {status.components.transformer.url: 'http://churn-transformer.example.com'}
    spares: {spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}]}
  bug-kserve-runtime-sidecars-dropped:
    triggers: {spec.containers: [{name: kserve-container, image: 'serve:3'}, {name: metrics, image: 'metrics:3'}]}
    spares: {'spec.containers[1]': null}
  bug-kserve-runtime-host-ipc-dropped:
    triggers: {spec.hostIPC: true}
    spares: {spec.hostIPC: false}
  bug-kserve-mlserver-loses-sklearn:
    triggers: {spec.predictor.model.protocolVersion: v2}
    spares: {spec.predictor.model.runtime: kserve-mlserver}
  bug-kserve-chart-empties-model-id:
    triggers: {'spec.containers[0].args': [--model_id=]}
    spares: {'spec.containers[0].args': ['--model_name={{.Name}}']}
  bug-kserve-name-variable-invalid:
    triggers: {spec.predictor.model.env: [{name: INFERENCE_SERVICE_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}
    spares: {spec.predictor.model.env: null}
  bug-kserve-default-rollout-count-refused:
    triggers: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "Standard", "deploymentRolloutStrategy": {"defaultRollout": {"maxSurge": "1", "maxUnavailable": "25%"}}}'}}
    spares: {'ConfigMap:data': {deploy: '{"defaultDeploymentMode": "Standard", "deploymentRolloutStrategy": {"defaultRollout": {"maxSurge": "25%", "maxUnavailable": "25%"}}}'}}
  bug-kserve-stop-ignored:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/stop: 'true'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/stop: 'true'}}
    spares-transformer: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/stop: 'true'}, spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}]}
  bug-kserve-knative-defaults-overridden:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, 'ConfigMap:metadata': {name: config-defaults, namespace: knative-serving}, 'ConfigMap:data': {revision-timeout-seconds: '600'}}
    spares: {spec.predictor.timeout: 600}
  bug-kserve-external-replicas-reset:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: external}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: hpa}}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: external}}
  bug-kserve-external-keeps-hpa:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: external}, 'HorizontalPodAutoscaler:metadata.name': churn-predictor, 'HorizontalPodAutoscaler:metadata.ownerReferences': [{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, name: churn, uid: '1'}]}
    spares: {'HorizontalPodAutoscaler:metadata.name': other}
  bug-kserve-external-deletes-hpa:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: external}, 'HorizontalPodAutoscaler:metadata.name': churn-predictor}
    spares: {'HorizontalPodAutoscaler:metadata.name': churn}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: external}}
  bug-kserve-keda-keeps-hpa:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, 'HorizontalPodAutoscaler:metadata.name': churn-predictor, 'HorizontalPodAutoscaler:metadata.ownerReferences': [{apiVersion: serving.kserve.io/v1beta1, kind: InferenceService, name: churn, uid: '1'}]}
    spares: {'HorizontalPodAutoscaler:metadata.name': churn}
  bug-kserve-keda-target-garbled:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.autoScaling.metrics: [{type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}]}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: hpa}}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-keda-metric-clamped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.autoScaling.metrics: [{type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}]}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: external}}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-keda-metric-unscoped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.autoScaling.metrics: [{type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}]}
    spares: {'spec.predictor.autoScaling.metrics[0].podmetric.metric.query': 'waiting{model_name="churn"}'}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-keda-one-pod-metric:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.autoScaling.metrics: [{type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}, {type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [running], query: running}, target: {type: Value, value: '4'}}}]}
    spares: {spec.predictor.autoScaling.metrics: [{type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}, {type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}]}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-keda-policies-dropped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.autoScaling.behavior.scaleUp.selectPolicy: Min}
    spares: {spec.predictor.autoScaling.behavior.scaleUp: {stabilizationWindowSeconds: 60}}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-hpa-behavior-dropped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.autoScaling.behavior.scaleDown.stabilizationWindowSeconds: 60}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-memory-scales-on-cpu:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.scaleMetric: memory, spec.predictor.maxReplicas: 3}
    spares: {spec.predictor.scaleTarget: 70}
  bug-kserve-keda-zero-maximum:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.predictor.minReplicas: 0}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-collector-left-behind:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/autoscalerClass: keda}, spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}], spec.transformer.autoScaling.metrics: [{type: PodMetric, podmetric: {metric: {backend: opentelemetry, metricNames: [waiting], query: waiting}, target: {type: Value, value: '4'}}}]}
    spares: {spec.transformer.autoScaling: null}
    spares-knative: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/autoscalerClass: keda}}
  bug-kserve-canary-shrinks-stable:
    triggers: {spec.canary: [{trafficPercent: 10, predictor: {name: next, model: {modelFormat: {name: sklearn}, storageUri: 'gs://models/next'}}}], spec.predictor.minReplicas: 4}
    spares: {'spec.canary[0].trafficPercent': 0}
  bug-kserve-canary-without-uris:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.canary: [{trafficPercent: 10, predictor: {name: next, model: {modelFormat: {name: sklearn}}}}], spec.predictor.model.storageUri: null, spec.predictor.storageUris: [{uri: 'gs://models/churn', mountPath: /mnt/models/0/files}]}
    spares: {spec.predictor.storageUris: null}
  bug-kserve-workers-never-ready:
    triggers: {spec.predictor.workerSpec: {pipelineParallelSize: 2}}
    spares: {spec.predictor.workerSpec: null}
  bug-kserve-head-service-deleted:
    triggers: {spec.predictor.workerSpec: {pipelineParallelSize: 2}}
    spares: {spec.predictor.workerSpec: null}
  bug-kserve-workers-ignore-gpu-types:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/gpu-resource-types: '["acme.io/gpu"]'}, spec.predictor.workerSpec: {pipelineParallelSize: 2}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
  bug-kserve-mig-gets-cpu-image:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/mig-1g.10gb: '1'}}
    spares: {spec.predictor.model.runtimeVersion: v0.15.2-gpu}
  bug-kserve-mig-gets-cpu-server:
    triggers: {spec.predictor.model.modelFormat.name: tensorflow, spec.predictor.model.resources.limits: {nvidia.com/mig-1g.5gb: 1}}
    spares: {spec.predictor.model.protocolVersion: v2}
  bug-kserve-digest-overwritten:
    triggers: {spec.predictor.model.image: 'server@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa', spec.predictor.model.runtimeVersion: v1}
    spares: {spec.predictor.model.runtimeVersion: bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb}
  bug-kserve-gpu-suffix-twice:
    triggers: {spec.predictor.model.image: 'tensorflow/serving:2.6.2-gpu', spec.predictor.model.modelFormat.name: tensorflow, spec.predictor.model.resources.limits: {nvidia.com/gpu: '1'}}
    spares: {spec.predictor.model.image: null}
  bug-kserve-gpu-suffix-on-own-image:
    triggers: {spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}, spec.predictor.model.modelFormat.name: pytorch, spec.predictor.model.image: 'acme/torchserve:3'}
    spares: {spec.predictor.model.runtimeVersion: '3'}
  bug-kserve-gpu-suffix-on-own-llm-image:
    triggers: {spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}, spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.image: 'acme/chat:3'}
    spares: {spec.predictor.model.runtimeVersion: '3'}
  bug-kserve-gpu-suffix-on-digest:
    triggers: {spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}, spec.predictor.model.modelFormat.name: pytorch, spec.predictor.model.image: 'acme/torchserve@sha256:0123'}
    spares: {'ServingRuntime:spec.supportedModelFormats': [{name: pytorch, autoSelect: true}]}
  bug-kserve-cpu-suffix-on-other-gpus:
    triggers: {spec.predictor.model.modelFormat.name: vLLM, spec.predictor.model.runtime: kserve-vllmserver, spec.predictor.model.image: 'rocm/vllm:6', spec.predictor.model.resources.limits: {amd.com/gpu: 1}}
    spares: {spec.predictor.model.runtimeVersion: '6'}
  bug-kserve-timeout-capped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, spec.predictor.timeout: 600}
    spares: {spec.predictor.timeout: 60}
    spares-raised: {'ConfigMap:metadata': {name: config-defaults, namespace: knative-serving}, 'ConfigMap:data': {revision-response-start-timeout-seconds: '600'}}
  bug-kserve-rollout-duration-stale:
    triggers: {metadata.annotations: {serving.knative.dev/rollout-duration: 60s}}
    spares: {metadata.annotations: null}
    spares-standard: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.knative.dev/rollout-duration: 60s}}
  bug-kserve-second-port-dropped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.model.ports: [{name: http, containerPort: 8080}, {name: grpc, containerPort: 9000}]}
    spares: {'spec.predictor.model.ports[1]': null}
  bug-kserve-service-port-not-80:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.model.ports: [{name: http, containerPort: 8080}]}
    spares: {spec.predictor.model.ports: null}
  bug-kserve-grpc-port-unrouted:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.model.ports: [{name: http, containerPort: 8080}, {name: grpc, containerPort: 9000}], 'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "example.com", "enableGatewayApi": true, "kserveIngressGateway": "kserve/gateway"}'}}
    spares: {'spec.predictor.model.ports[1]': null}
    spares-local: {metadata.labels: {networking.kserve.io/visibility: cluster-local}}
  bug-kserve-collocated-transformer-skipped:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.model: null, spec.predictor.containers: [{name: kserve-container, image: 'churn:3', ports: [{containerPort: 8085}]}, {name: transformer-container, image: 'features:3', ports: [{containerPort: 8080}]}]}
    spares: {'spec.predictor.containers[0].ports': null}
  bug-kserve-logger-skips-transformer:
    triggers: {spec.predictor.model: null, spec.predictor.containers: [{name: kserve-container, image: 'churn:3', ports: [{containerPort: 8085}]}, {name: transformer-container, image: 'prepare:3'}], spec.predictor.logger.mode: all}
    spares: {spec.predictor.logger: null}
  bug-kserve-default-in-name:
    triggers: {metadata.name: loan-default-risk, metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares: {metadata.name: loan-risk}
    spares-local: {metadata.labels: {networking.knative.dev/visibility: cluster-local}}
    spares-old-suffix: {status.components.predictor.url: 'http://loan-default-risk-predictor-default.models.example.com'}
  bug-kserve-role-in-name:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, metadata.name: churn-predictor-v2}
    spares: {metadata.name: churn-predictor}
  bug-kserve-cluster-local-exposed:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, metadata.labels: {networking.kserve.io/visibility: cluster-local}}
    spares: {metadata.labels: null}
  bug-kserve-cluster-local-keeps-ingress:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, metadata.labels: {networking.kserve.io/visibility: cluster-local}, 'Ingress:metadata.name': churn}
    spares: {'Ingress:metadata.name': other}
  bug-kserve-ingress-annotations-stale:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, nginx.ingress.kubernetes.io/proxy-body-size: 50m}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares-own-domain: {'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "svc.cluster.local"}'}}
  bug-kserve-explainer-path-unrouted:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, spec.explainer: {containers: [{name: kserve-container, image: 'churn:3'}]}, 'ConfigMap:data.ingress': '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "models.test", "pathTemplate": "/serving/{{ .Namespace }}/{{ .Name }}"}'}
    spares: {spec.explainer: null}
    spares-local: {metadata.labels: {networking.knative.dev/visibility: cluster-local}}
  bug-kserve-route-path-not-rewritten:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "example.com", "pathTemplate": "/serving/{{ .Namespace }}/{{ .Name }}", "enableGatewayApi": true, "kserveIngressGateway": "kserve/gateway"}'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares-local: {metadata.labels: {networking.kserve.io/visibility: cluster-local}}
  bug-kserve-route-unfit-for-gke:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "example.com", "enableGatewayApi": true, "kserveIngressGateway": "kserve/gateway"}'}, 'Gateway:spec.gatewayClassName': gke-l7-rilb}
    spares: {'Gateway:spec.gatewayClassName': envoy}
    spares-own-domain: {'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "svc.cluster.local", "enableGatewayApi": true, "kserveIngressGateway": "kserve/gateway"}'}}
  bug-kserve-route-withholds-status:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data': {ingress: '{"ingressGateway": "knative-serving/knative-ingress-gateway", "ingressDomain": "example.com", "enableGatewayApi": true, "kserveIngressGateway": "kserve/kserve-ingress-gateway"}'}, metadata.resourceVersion: '7'}
    spares: {status.conditions: [{type: Ready, status: 'True'}]}
  bug-kserve-headless-address-no-port:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data.service': '{"serviceClusterIPNone": true}'}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
    spares-port-80: {spec.predictor.model.ports: [{containerPort: 80}]}
  bug-kserve-headless-address-wrong-port:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data.service': '{"serviceClusterIPNone": true}', spec.predictor.model.ports: [{containerPort: 8000}]}
    spares: {spec.predictor.model.ports: null}
    spares-transformer: {spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}]}
    spares-collocated: {spec.predictor.containers: [{name: transformer-container, image: 'prepare:3'}]}
    spares-sidecar: {spec.predictor.model.ports: null, spec.predictor.containers: [{name: metrics, image: 'metrics:3', ports: [{containerPort: 9100}]}]}
  bug-kserve-headless-predictor-unreachable:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}], 'ConfigMap:data': {service: '{"serviceClusterIPNone": true}'}}
    spares: {'spec.transformer.containers[0].args': ['--predictor_host=churn-predictor:8080']}
    spares-port-80: {spec.predictor.model.ports: [{containerPort: 80}]}
  bug-kserve-address-names-no-service:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-explainer-port-overridden:
    triggers: {spec.explainer.containers: [{name: kserve-container, image: 'explain:3', args: [--http_port=8085], ports: [{containerPort: 8085}]}]}
    spares: {spec.explainer.containers: [{name: kserve-container, image: 'explain:3'}]}
  bug-kserve-address-claims-https:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, 'ConfigMap:data.ingress': '{"ingressGateway": "knative-serving/knative-ingress-gateway", "urlScheme": "https"}'}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-agent-exec-probe:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.logger: {mode: all}, spec.predictor.model.readinessProbe: {exec: {command: ['true']}}}
    spares: {spec.predictor.model.readinessProbe: null, spec.predictor.containers: [{name: sidecar, image: 'sync:3', readinessProbe: {exec: {command: ['true']}}}]}
  bug-kserve-logger-buffers-streams:
    triggers: {spec.predictor.logger: {mode: all}, spec.predictor.model.modelFormat.name: huggingface}
    spares: {spec.predictor.model.modelFormat.name: tensorflow, spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
  bug-kserve-logger-breaks-grpc:
    triggers: {spec.predictor.logger.mode: all, spec.predictor.model.ports: [{name: h2c, containerPort: 9000}]}
    spares: {spec.predictor.model.ports: null}
  bug-kserve-agent-needs-port:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.predictor.logger.mode: all}
    spares: {spec.predictor.model.ports: [{name: http, containerPort: 8080}]}
  bug-kserve-logger-several-headers:
    triggers: {spec.predictor.logger.metadataHeaders: [a, b]}
    spares: {spec.predictor.logger.metadataHeaders: [a]}
  bug-kserve-logger-response-headers:
    triggers: {spec.predictor.logger.metadataHeaders: [a]}
    spares: {spec.predictor.logger.mode: request}
  bug-kserve-logger-header-case:
    triggers: {spec.predictor.logger.metadataHeaders: [x-request-id]}
    spares: {spec.predictor.logger.metadataHeaders: [X-Request-Id]}
  bug-kserve-logger-skips-verification:
    triggers: {spec.predictor.logger.url: 'https://sink.logs', 'ConfigMap:data': {logger: '{"image": "kserve/agent", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi", "caBundle": "sink-ca"}'}}
    spares: {'ConfigMap:data': {logger: '{"image": "kserve/agent", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi"}'}}
  bug-kserve-logger-storage-of-predictor:
    triggers: {spec.transformer.containers: [{name: kserve-container, image: 'prepare:3'}], spec.transformer.logger: {url: 's3://logs', storage: {path: /churn}}}
    spares: {spec.predictor.logger: {url: 's3://logs', storage: {path: /churn}}}
  bug-kserve-logger-loses-last-batch:
    triggers: {spec.predictor.logger: {url: 's3://logs', storage: {path: /churn}, batchSize: 50}}
    spares: {spec.predictor.logger.batchInterval: 5s}
  bug-kserve-explainer-batcher-unserved:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}, spec.explainer.containers: [{name: kserve-container, image: 'explain:3'}], spec.explainer.batcher.maxBatchSize: 8}
    spares: {spec.explainer.batcher: null}
  bug-kserve-scrape-port-wrong:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/enable-prometheus-scraping: 'true'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-scrape-port-without-knative:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/enable-prometheus-scraping: 'true'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, serving.kserve.io/enable-prometheus-scraping: 'false'}}
    spares-on-predictor: {spec.predictor.annotations: {serving.kserve.io/enable-prometheus-scraping: 'false'}}
  bug-kserve-aggregator-delays-shutdown:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, serving.kserve.io/enable-metric-aggregation: 'true'}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-uris-skip-oci:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.storageUris: [{uri: 'oci://registry.example/churn:3', mountPath: /mnt/models}]}
    spares: {'spec.predictor.storageUris[0].uri': 'gs://models/churn'}
  bug-kserve-uris-only-first-image:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.storageUris: [{uri: 'oci://acme/churn:3', mountPath: /mnt/models/0/files}, {uri: 'gs://models/extra', mountPath: /mnt/models/1/files}]}
    spares: {'spec.predictor.storageUris[1]': null}
  bug-kserve-uris-not-loaded:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.storageUris: [{uri: 'gs://models/churn', mountPath: /mnt/models/0/files}], 'ServingRuntime:metadata.name': kserve-mlserver, spec.predictor.model.runtime: kserve-mlserver}
    spares: {spec.predictor.storageUris: null}
  bug-kserve-uris-mount-invalid:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.storageUris: [{uri: 'gs://models/churn', mountPath: /mnt/models}]}
    spares: {'spec.predictor.storageUris[0].uri': 'pvc://models/churn'}
  bug-kserve-workers-without-oci:
    triggers: {spec.predictor.workerSpec: {pipelineParallelSize: 2}, spec.predictor.model.storageUri: 'oci://registry.example/churn:3'}
    spares: {spec.predictor.model.storageUri: 'pvc://models/churn'}
  bug-kserve-modelcar-restart:
    triggers: {spec.predictor.model.storageUri: 'oci://registry.example/churn:3'}
    spares: {spec.predictor.model.storageUri: 'gs://models/churn'}
  bug-kserve-modelcar-twice:
    triggers: {spec.predictor.model.storageUri: 'oci://registry.example/churn:3'}
    spares: {spec.predictor.model.storageUri: 'gs://models/churn'}
  bug-kserve-modelcar-late:
    triggers: {spec.predictor.model.storageUri: 'oci://registry.example/churn:3'}
    spares: {spec.predictor.model.storageUri: 'gs://models/churn'}
  bug-kserve-modelcar-drops-security-context:
    triggers: {spec.predictor.model.storageUri: 'oci://registry.example/churn:3', 'ConfigMap:data.storageInitializer': '{"image": "kserve/storage-initializer", "cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi", "enableModelcar": true, "uidModelcar": 1010}', spec.predictor.model.securityContext: {runAsNonRoot: true}}
    spares: {spec.predictor.model.securityContext: null}
  bug-kserve-hf-token-in-pod:
    triggers: {spec.predictor.model.storageUri: 'hf://acme/churn', spec.predictor.serviceAccountName: models, 'Secret:stringData': {HF_TOKEN: x}}
    spares: {'Secret:stringData': {token: x}}
  bug-kserve-hf-needs-storage-container:
    triggers: {spec.predictor.model.storageUri: 'hf://acme/churn'}
    spares: {'ClusterStorageContainer:spec.supportedUriFormats': [{prefix: 'hf://'}]}
  bug-kserve-initializer-uid-panics:
    triggers: {metadata.annotations: {serving.kserve.io/storage-initializer-uid: '1337'}}
    spares: {'ServingRuntime:spec.containers[0].securityContext': {runAsUser: 1000}}
  bug-kserve-chart-initializer-latest:
    triggers: {'ClusterStorageContainer:spec.container.image': 'kserve/storage-initializer:latest'}
    spares: {'ClusterStorageContainer:spec.container.image': 'kserve/storage-initializer:v0.11.1'}
  bug-kserve-chart-renames-secret-annotation:
    triggers: {metadata.annotations: {serving.kserve.io/storageSecretName: models}, 'ConfigMap:data': {credentials: '{"storageSecretNameAnnotation": "serving.kserve.io/secretName"}'}}
    spares: {metadata.annotations: {serving.kserve.io/secretName: models}}
  bug-kserve-storage-container-value-from:
    triggers: {'ClusterStorageContainer:spec.container.env': [{name: HF_TOKEN, valueFrom: {secretKeyRef: {name: hf, key: token}}}], spec.predictor.serviceAccountName: models, 'Secret:stringData': {gcloud-application-credentials.json: x}}
    spares: {spec.predictor.serviceAccountName: null}
  bug-kserve-azure-access-key:
    triggers: {spec.predictor.model.storageUri: 'https://acme.file.core.windows.net/models/churn', spec.predictor.serviceAccountName: models, 'Secret:stringData': {AZURE_STORAGE_ACCESS_KEY: x, AZURE_CLIENT_ID: x, AZURE_TENANT_ID: x, AZURE_SUBSCRIPTION_ID: x, AZURE_CLIENT_SECRET: x}}
    spares: {'Secret:stringData': {AZURE_STORAGE_ACCESS_KEY: x}}
    spares-blob: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn'}
  bug-kserve-azure-identity-needs-secret:
    triggers: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn', spec.predictor.serviceAccountName: models, 'Secret:stringData': {AZURE_CLIENT_ID: x, AZURE_TENANT_ID: x, AZURE_SUBSCRIPTION_ID: x}}
    spares: {'Secret:stringData.AZURE_CLIENT_SECRET': x}
  bug-kserve-azure-needs-subscription:
    triggers: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn', spec.predictor.serviceAccountName: models, 'Secret:stringData': {AZURE_CLIENT_ID: x, AZURE_CLIENT_SECRET: x, AZURE_TENANT_ID: x}}
    spares: {'Secret:stringData.AZURE_SUBSCRIPTION_ID': x}
  bug-kserve-cache-matches-prefix:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}, metadata.annotations: {internal.serving.kserve.io/localmodel-sourceuri: 'gs://models/churn'}, spec.predictor.model.storageUri: 'gs://models/churn-2'}
    spares: {spec.predictor.model.storageUri: 'gs://models/churn'}
  bug-kserve-cache-label-stays:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}}
    spares: {metadata.labels: null}
  bug-kserve-cache-not-disabled:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}, metadata.annotations: {serving.kserve.io/disable-localmodel: 'true'}}
    spares: {metadata.labels: null}
  bug-kserve-cache-of-other-group:
    triggers: {metadata.annotations: {serving.kserve.io/nodegroup: large}}
    spares: {metadata.annotations: null}
  bug-kserve-trained-model-never-ready:
    triggers: {}
  bug-kserve-trained-model-archive-fails:
    triggers: {spec.model.storageUri: 'https://models.example.com/churn.zip'}
    spares: {spec.model.storageUri: 'gs://models/churn'}
  bug-kserve-splitter-drops-requests:
    triggers: {spec.nodes.root.routerType: Splitter, 'spec.nodes.root.steps[0].weight': 100}
    spares: {spec.nodes.root.routerType: Sequence}
  bug-kserve-sequence-condition-fails:
    triggers: {spec.nodes.root.steps: [{serviceName: churn}, {serviceName: churn, condition: predictions}]}
    spares: {spec.nodes.root.routerType: Switch}
  bug-kserve-graph-needs-knative:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-graph-hides-errors:
    triggers: {}
  bug-kserve-graph-min-scale-ignored:
    triggers: {metadata.annotations: {autoscaling.knative.dev/min-scale: '3'}}
    spares: {spec.minReplicas: 3}
    spares-standard: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment, autoscaling.knative.dev/min-scale: '3'}}
  bug-kserve-graph-replicas-ignored:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}, spec.minReplicas: 3}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares-annotated: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless, autoscaling.knative.dev/min-scale: '3'}}
  bug-kserve-graph-timeout-capped:
    triggers: {spec.timeout: 300}
    spares: {spec.timeout: 60}
  bug-kserve-graph-stops-abruptly:
    triggers: {metadata.annotations: {serving.kserve.io/deploymentMode: RawDeployment}}
    spares: {metadata.annotations: {serving.kserve.io/deploymentMode: Serverless}}
  bug-kserve-graph-misreads-model-name:
    triggers: {'InferenceService:spec.predictor.model.args': [--model_name, scorer]}
    spares: {'InferenceService:spec.predictor.model.args': [--model_name=scorer]}
    spares-same-name: {'InferenceService:spec.predictor.model.args': [--model_name, churn]}
  bug-kserve-graph-ignores-runtime-protocol:
    triggers: {'InferenceService:spec.predictor.model.runtime': kserve-mlserver}
    spares: {'InferenceService:spec.predictor.model.protocolVersion': v2}
    spares-transformer: {'InferenceService:spec.transformer.containers': [{name: kserve-container, image: 'prepare:3'}]}
  bug-kserve-graph-overrides-protocol:
    triggers: {'InferenceService:spec.predictor.model.runtime': kserve-sklearnserver, 'InferenceService:spec.predictor.model.protocolVersion': v2}
    spares: {'InferenceService:spec.predictor.model.runtime': null}
  bug-kserve-https-taken-for-git:
    triggers: {spec.predictor.model.storageUri: 'https://raw.githubusercontent.com/acme/models/main/model.joblib'}
    spares: {spec.predictor.model.storageUri: 'https://code.gitlab.example/acme/churn-3.1'}
  bug-kserve-https-archive-in-query:
    triggers: {spec.predictor.model.storageUri: 'https://models.example/get?file=churn.zip'}
    spares: {spec.predictor.model.storageUri: 'https://models.example/churn.zip'}
  bug-kserve-ca-bundle-only-s3:
    triggers: {spec.predictor.model.storageUri: 'https://models.example/churn.joblib', 'ConfigMap:data.storageInitializer': '{"cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi", "caBundleConfigMapName": "ca"}'}
    spares: {spec.predictor.model.storageUri: 's3://models/churn'}
    spares-public-host: {spec.predictor.model.storageUri: 'hf://acme/churn'}
  bug-kserve-s3-forbidden:
    triggers: {spec.predictor.model.storageUri: 's3://models/churn'}
    spares: {spec.predictor.model.storageUri: 'pvc://models/churn'}
  bug-kserve-s3-file-in-subdirectory:
    triggers: {spec.predictor.model.storageUri: 's3://models/churn/model'}
    spares: {spec.predictor.model.storageUri: 's3://models/churn/model/'}
    spares-top-level: {spec.predictor.model.storageUri: 's3://churn/model'}
  bug-kserve-s3-names-mangled:
    triggers: {spec.predictor.model.storageUri: 's3://churn/model', spec.predictor.model.modelFormat.name: onnx}
    spares: {spec.predictor.model.storageUri: 's3://churn/model/'}
    spares-one-file: {spec.predictor.model.modelFormat.name: sklearn}
  bug-kserve-s3-legacy-endpoint:
    triggers: {spec.predictor.model.storageUri: 's3://models/churn', spec.predictor.serviceAccountName: models, 'Secret:data': {AWS_ACCESS_KEY_ID: YQ==, AWS_SECRET_ACCESS_KEY: YQ==}, 'Secret:metadata.annotations': {serving.kserve.io/s3-endpoint: s3.amazonaws.com, serving.kserve.io/s3-region: eu-west-1}}
    spares: {spec.predictor.model.storageUri: 'pvc://models/churn'}
  bug-kserve-s3-always-verifies:
    triggers: {spec.predictor.model.storageUri: 's3://models/churn', spec.predictor.serviceAccountName: models, 'Secret:data': {AWS_ACCESS_KEY_ID: YQ==, AWS_SECRET_ACCESS_KEY: YQ==}, 'Secret:metadata.annotations': {serving.kserve.io/s3-verifyssl: '0'}}
    spares: {'Secret:metadata.annotations': {serving.kserve.io/s3-verifyssl: '0', serving.kserve.io/s3-usehttps: '0'}}
  bug-kserve-storage-spec-blanks-variables:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.model.storage: {key: s3, path: churn}}
    spares: {spec.predictor.model.storage: null}
    spares-hdfs: {spec.predictor.model.storage.parameters: {type: hdfs}}
  bug-kserve-gcs-single-file:
    triggers: {spec.predictor.model.storageUri: 'gs://models/churn/model.joblib', 'ClusterStorageContainer:spec.container.image': null}
    spares: {spec.predictor.model.storageUri: 'gs://models/churn'}
  bug-kserve-azure-single-file:
    triggers: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn/model.joblib'}
    spares: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn'}
  bug-kserve-azure-zone-unknown:
    triggers: {spec.predictor.model.storageUri: 'https://acme.z12.blob.storage.azure.net/models/churn'}
    spares: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn'}
  bug-kserve-azure-zone-one-digit:
    triggers: {spec.predictor.model.storageUri: 'https://acme.z2.blob.storage.azure.net/models/churn'}
    spares: {spec.predictor.model.storageUri: 'https://acme.z12.blob.storage.azure.net/models/churn'}
  bug-kserve-azure-blob-in-memory:
    triggers: {spec.predictor.model.storageUri: 'https://acme.blob.core.windows.net/models/churn', spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.storageUri: 's3://models/churn'}
  bug-kserve-hdfs-archive-packed:
    triggers: {spec.predictor.model.storageUri: 'hdfs://models/churn.tgz'}
    spares: {spec.predictor.model.storageUri: 'hdfs://models/churn'}
  bug-kserve-confidential-key-misread:
    triggers: {spec.predictor.model.confidential: {enabled: true}, 'ClusterStorageContainer:spec.container.image': null}
    spares: {spec.predictor.model.confidential: null}
  bug-kserve-upgrade-needs-bucket-access:
    triggers: {spec.predictor.model.storageUri: 's3://models/churn'}
    spares: {spec.predictor.model.storageUri: 'pvc://models/churn'}
  bug-kserve-upgrade-renames-certificate-key:
    triggers: {spec.predictor.model.storageUri: null, spec.predictor.model.storage: {key: s3, path: churn}}
    spares: {spec.predictor.model.storage: null}
  bug-kserve-cache-misses-new-node:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}}
    spares: {metadata.labels: null}
  bug-kserve-cache-job-lacks-tolerations:
    triggers: {metadata.labels: {internal.serving.kserve.io/localmodel: churn}, spec.predictor.tolerations: [{key: nvidia.com/gpu, operator: Exists}]}
    spares: {spec.predictor.tolerations: null}
  bug-kserve-hf-one-gpu-used:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 2}}
    spares: {spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares-encoder: {spec.predictor.model.args: ['--task=fill_mask']}
  bug-kserve-hf-cache-unwritable:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--model_id=acme/chat']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-no-nccl:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 2}}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
    spares-encoder: {spec.predictor.model.args: ['--task=fill_mask']}
  bug-kserve-hf-chat-prompt-incomplete:
    triggers: {spec.predictor.model.modelFormat.name: huggingface}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-remote-code-refused:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--trust_remote_code']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-backend-remote-code-refused:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--trust_remote_code']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
    spares-encoder: {spec.predictor.model.args: ['--trust_remote_code', '--task=fill_mask']}
  bug-kserve-hf-encoder-remote-code-refused:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--trust_remote_code', '--task=text_embedding']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-probabilities-ignored:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--return_probabilities']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-probabilities-fail-on-gpu:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--return_probabilities'], spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.args: ['--return_probabilities', '--task=fill_mask']}
  bug-kserve-hf-dtype-forced:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.args: ['--dtype=bfloat16']}
  bug-kserve-hf-underscores-ignored:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--gpu_memory_utilization=0.8']}
    spares: {spec.predictor.model.args: ['--gpu-memory-utilization=0.8']}
  bug-kserve-hf-rope-scaling-unread:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--backend=huggingface']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-embedding-fails-on-gpu:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--task=text_embedding'], spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-stream-special-tokens:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--backend=huggingface']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-adapters-not-found:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--enable-lora', '--lora-modules=sql=/mnt/sql']}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-embeddings-fail:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--task=embed']}
    spares: {spec.predictor.model.args: ['--task=score']}
  bug-kserve-hf-tensor-size-overwritten:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--pipeline-parallel-size=2'], spec.predictor.model.resources.limits: {nvidia.com/gpu: 2}}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-no-compiler:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-hf-stop-fails-on-gpu:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}, spec.predictor.model.args: ['--backend=huggingface']}
    spares: {spec.predictor.model.resources: null}
  bug-kserve-hf-log-limit-cuts-input:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.args: ['--backend=huggingface', '--max_log_len=80']}
    spares: {spec.predictor.model.args: ['--backend=huggingface', '--max_log_len=80', '--disable_log_requests']}
  bug-kserve-upgrade-drops-generate:
    triggers: {spec.predictor.model.modelFormat.name: huggingface}
    spares: {spec.predictor.model.runtimeVersion: v0.12.1}
  bug-kserve-upgrade-needs-newer-driver:
    triggers: {spec.predictor.model.modelFormat.name: huggingface, spec.predictor.model.resources.limits: {nvidia.com/gpu: 1}}
    spares: {spec.predictor.model.runtimeVersion: v0.18.1-gpu}
  bug-kserve-server-workers-ignored:
    triggers: {'ServingRuntime:spec.supportedModelFormats': [], spec.predictor.model.args: ['--workers=4']}
    spares: {spec.predictor.model.runtimeVersion: v0.13.1}
  bug-kserve-xgboost-threads-as-text:
    triggers: {spec.predictor.model.modelFormat.name: xgboost}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-xgboost-modelcar-unread:
    triggers: {spec.predictor.model.modelFormat.name: xgboost, spec.predictor.model.storageUri: 'oci://acme/churn:3'}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-lightgbm-nested-input:
    triggers: {spec.predictor.model.modelFormat.name: lightgbm}
    spares: {spec.predictor.model.image: 'acme/chat:3'}
  bug-kserve-llm-args-replace-presets:
    triggers: {spec.template.containers: [{name: main, args: ['--max-model-len=4096']}]}
    spares: {'spec.template.containers[0].args': ['--served-model-name=chat']}
  bug-kserve-llm-slow-start-killed:
    triggers: {spec.template.containers: [{name: main, resources: {limits: {nvidia.com/gpu: '1'}}}]}
    spares: {'spec.template.containers[0].startupProbe': {tcpSocket: {port: 8000}}}
  bug-kserve-llm-account-copied:
    triggers: {spec.template: {serviceAccountName: models, containers: [{name: main}]}, 'ServiceAccount:metadata.annotations': {eks.amazonaws.com/role-arn: models}, spec.worker: {containers: [{name: main}]}, spec.parallelism: {data: 2, dataLocal: 1}}
    spares: {spec.worker: null}
  bug-kserve-llm-scheduler-account:
    triggers: {spec.router.scheduler.template: {serviceAccountName: models, containers: [{name: main}]}}
    spares: {spec.router.scheduler.template.serviceAccountName: picker}
  bug-kserve-llm-gateway-refs-refused:
    triggers: {spec.router: {route: {}, gateway: {refs: [{name: edge}]}}}
    spares: {spec.router.route: {http: {refs: [{name: chat}]}}}
  bug-kserve-llm-references-stay-invalid:
    triggers: {status.conditions: [{type: GatewaysReady, status: 'False', reason: RefsInvalid}]}
    spares: {status: null}
  bug-kserve-llm-replicas-reset:
    triggers: {spec.replicas: null, 'HorizontalPodAutoscaler:spec.scaleTargetRef.name': chat-kserve}
    spares: {spec.replicas: 2}
    spares-no-autoscaler: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': other}
  bug-kserve-llm-stop-ignored:
    triggers: {metadata.annotations: {serving.kserve.io/stop: 'true'}}
    spares: {spec.replicas: 0}
  bug-kserve-llm-cache-events-unrouted:
    triggers: {spec.router.scheduler.template.containers: [{name: main, args: ['--config-text', 'plugins: [{type: precise-prefix-cache-scorer}]']}]}
    spares: {spec.router: null}
  bug-kserve-llm-leader-by-name:
    triggers: {spec.worker: {containers: [{name: main}]}, spec.parallelism: {data: 2, dataLocal: 1}}
    spares: {spec.worker: null}
  bug-kserve-llm-service-claims-https:
    triggers: {spec.router: {route: {}}}
    spares: {spec.router.scheduler: {}}
    spares-own-service: {spec.router.route: {http: {spec: {rules: [{backendRefs: [{name: plain, port: 8000}]}]}}}}
  bug-kserve-llm-workers-one-rdma-device:
    triggers: {spec.template.containers: [{name: main, env: [{name: KSERVE_INFER_ROCE, value: 'true'}]}], spec.worker: {containers: [{name: main}]}, spec.parallelism: {data: 2, dataLocal: 1}}
    spares: {spec.worker: null}
    spares-off: {'spec.template.containers[0].env[0].value': 'false'}
  bug-kserve-llm-one-rdma-device:
    triggers: {spec.template.containers: [{name: main, env: [{name: KSERVE_INFER_ROCE, value: 'true'}]}]}
    spares: {spec.template: null}
    spares-off: {'spec.template.containers[0].env[0].value': 'false'}
  bug-kserve-llm-queue-label-in-selector:
    triggers: {metadata.labels: {kueue.x-k8s.io/queue-name: gpus}}
    spares: {metadata.labels: null}
  bug-kserve-llm-labels-in-selector:
    triggers: {spec.labels: {team: chat}}
    spares: {spec.labels: null}
  bug-kserve-llm-needs-worker-crd:
    triggers: {status.conditions: [{type: WorkerWorkloadReady, status: 'False', reason: ReconcileMultiNodeWorkloadError}]}
    spares: {status.conditions: [{type: Ready, status: 'False', reason: MinimumReplicasUnavailable}]}
  bug-kserve-llm-scheduler-restarts:
    triggers: {spec.router: {scheduler: {}, route: {}}}
    spares: {spec.router: null}
  bug-kserve-llm-scaling-ignored:
    triggers: {spec.replicas: null, spec.scaling: {maxReplicas: 4, wva: {hpa: {}}}}
    spares: {spec.scaling: null}
  bug-kserve-llm-gateway-needs-namespace:
    triggers: {spec.router: {route: {}, gateway: {refs: [{name: edge}]}}}
    spares: {'spec.router.gateway.refs[0].namespace': edge}
  bug-kserve-llm-stop-needs-presets:
    triggers: {metadata.annotations: {serving.kserve.io/stop: 'true'}, spec.baseRefs: [{name: small}], status.conditions: [{type: PresetsCombined, status: 'False', reason: CombineBaseError}]}
    spares: {status.conditions: [{type: Ready, status: 'False', reason: Stopped}]}
  bug-kserve-llm-needs-old-pool-crd:
    triggers: {spec.router: {scheduler: {}, route: {}}, status.conditions: [{type: SchedulerWorkloadReady, status: 'False', reason: SchedulerReconcileError}]}
    spares: {status.conditions: [{type: Ready, status: 'False', reason: MinimumReplicasUnavailable}]}
  bug-kserve-llm-address-claims-https:
    triggers: {status.addresses: [{url: 'https://chat-kserve-workload-svc.models.svc.cluster.local'}]}
    spares: {status: null}
  bug-kserve-llm-ca-bundle-forbidden:
    triggers: {'ConfigMap:data.storageInitializer': '{"cpuRequest": "100m", "cpuLimit": "1", "memoryRequest": "100Mi", "memoryLimit": "1Gi", "caBundleConfigMapName": "ca"}'}
    spares: {'ConfigMap:data': {}}
  bug-kserve-llm-read-only-root:
    triggers: {spec.template.containers: [{name: main, resources: {limits: {nvidia.com/gpu: '1'}}}]}
    spares: {'spec.template.containers[0].securityContext': {readOnlyRootFilesystem: false}}
  bug-kserve-llm-adapters-overflow-route:
    triggers: {spec.model.lora.adapters: [{name: a, uri: 'hf://acme/a'}, {name: b, uri: 'hf://acme/b'}, {name: c, uri: 'hf://acme/c'}, {name: d, uri: 'hf://acme/d'}, {name: e, uri: 'hf://acme/e'}, {name: f, uri: 'hf://acme/f'}, {name: g, uri: 'hf://acme/g'}, {name: h, uri: 'hf://acme/h'}], spec.router: {route: {}}}
    spares: {spec.annotations: {serving.kserve.io/model-based-routing-enabled: 'false'}}
  bug-kserve-llm-pool-waits-for-gateway:
    triggers: {spec.router: {scheduler: {}}}
    spares: {spec.router.route: {}}
  bug-kserve-llm-offload-exceeds-shm:
    triggers: {spec.kvCacheOffloading: {cpu: 10Gi}}
    spares: {spec.template.volumes: [{name: dshm, emptyDir: {medium: Memory, sizeLimit: 12Gi}}]}
    spares-workers: {spec.kvCacheOffloading.cpu: 4Gi, spec.worker: {containers: [{name: main}]}}
  bug-kserve-llm-latency-plugin-unseen:
    triggers: {spec.router.scheduler.template.containers: [{name: main, args: ['--config-text', 'plugins: [{type: predicted-latency-producer}]']}]}
    spares: {spec.router: null}
  bug-kserve-llm-stop-degrades-group:
    triggers: {spec.router.route: {group: chat, weight: 1}, metadata.annotations: {serving.kserve.io/stop: 'true'}}
    spares: {metadata.annotations: null}
  bug-kserve-llm-group-misses-models:
    triggers: {spec.router.route: {group: chat, weight: 1}, spec.model.lora.adapters: [{name: a, uri: 'hf://acme/a'}]}
    spares: {spec.model.lora: null}
  bug-kserve-upgrade-restarts-llm:
    triggers: {}
  bug-kserve-upgrade-distrusts-remote-code:
    triggers: {spec.worker: {containers: [{name: main}]}, spec.parallelism: {data: 2, dataLocal: 1}}
    spares: {spec.worker: null}
    spares-own-preset: {spec.baseRefs: [{name: large}]}
  bug-kserve-hpa-metric-panics:
    triggers:
      metadata.annotations[serving.kserve.io/deploymentMode]: RawDeployment
      spec.predictor.autoScaling: {metrics: [{type: External}]}
    spares: {"metadata.annotations[serving.kserve.io/autoscalerClass]": keda}
    spares-resource:
      spec.predictor.autoScaling: {metrics: [{type: Resource, resource: {name: cpu}}]}
  bug-kserve-server-name-hides-container:
    triggers: {spec.predictor.model.name: churn}
    spares: {spec.predictor.model.name: kserve-container}
    spares-no-download: {spec.predictor.model.storageUri: null}
