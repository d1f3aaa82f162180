apiVersion: v1
kind: Namespace
metadata:
  name: kserve
  labels:
    control-plane: kserve-controller-manager
---
apiVersion: v1
kind: Namespace
metadata:
  name: models
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: inferenceservice-config
  namespace: kserve
data:
  explainers: |
    {}
  storageInitializer: |
    {
      "image": "kserve/storage-initializer:v0.15.0",
      "memoryRequest": "100Mi",
      "memoryLimit": "1Gi",
      "cpuRequest": "100m",
      "cpuLimit": "1"
    }
  credentials: |
    {
      "gcs": {
        "gcsCredentialFileName": "gcloud-application-credentials.json"
      },
      "s3": {
        "s3AccessKeyIDName": "AWS_ACCESS_KEY_ID",
        "s3SecretAccessKeyName": "AWS_SECRET_ACCESS_KEY"
      }
    }
  ingress: |
    {
      "ingressGateway": "knative-serving/knative-ingress-gateway",
      "localGateway": "knative-serving/knative-local-gateway",
      "localGatewayService": "knative-local-gateway.istio-system.svc.cluster.local",
      "ingressDomain": "example.com",
      "ingressClassName": "istio",
      "domainTemplate": "{{ .Name }}-{{ .Namespace }}.{{ .IngressDomain }}",
      "urlScheme": "http"
    }
  logger: |
    {
      "image": "kserve/agent:v0.15.0",
      "memoryRequest": "100Mi",
      "memoryLimit": "1Gi",
      "cpuRequest": "100m",
      "cpuLimit": "1",
      "defaultUrl": "http://default-broker"
    }
  batcher: |
    {
      "image": "kserve/agent:v0.15.0",
      "memoryRequest": "100Mi",
      "memoryLimit": "1Gi",
      "cpuRequest": "100m",
      "cpuLimit": "1"
    }
  agent: |
    {
      "image": "kserve/agent:v0.15.0",
      "memoryRequest": "100Mi",
      "memoryLimit": "1Gi",
      "cpuRequest": "100m",
      "cpuLimit": "1"
    }
  router: |
    {
      "image": "kserve/router:v0.15.0",
      "memoryRequest": "100Mi",
      "memoryLimit": "1Gi",
      "cpuRequest": "100m",
      "cpuLimit": "1"
    }
  deploy: |
    {
      "defaultDeploymentMode": "Serverless"
    }
  metricsAggregator: |
    {
      "enableMetricAggregation": "false",
      "enablePrometheusScraping": "false"
    }
---
apiVersion: serving.kserve.io/v1alpha1
kind: ClusterServingRuntime
metadata:
  name: kserve-sklearnserver
spec:
  supportedModelFormats:
  - name: sklearn
    version: '1'
    autoSelect: true
  protocolVersions:
  - v1
  containers:
  - name: kserve-container
    image: kserve/sklearnserver:v0.15.0
    args:
    - --model_name={{.Name}}
    - --model_dir=/mnt/models
    - --http_port=8080
    resources:
      requests:
        cpu: 250m
        memory: 512Mi
      limits:
        cpu: '1'
        memory: 1Gi
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata:
  name: churn
  namespace: models
spec:
  predictor:
    minReplicas: 1
    sklearn:
      name: churn-model
      protocolVersion: v1
      storageUri: gs://example-models/churn
      resources:
        requests:
          cpu: 250m
          memory: 512Mi
        limits:
          cpu: '1'
          memory: 1Gi
