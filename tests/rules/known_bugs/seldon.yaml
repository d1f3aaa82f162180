# tests/support/known_bugs.py describes this file.
objects:
- apiVersion: machinelearning.seldon.io/v1
  kind: SeldonDeployment
  metadata: {name: churn}
  spec:
    predictors:
    - name: main
      graph: {name: scorer, implementation: SKLEARN_SERVER, modelUri: "gs://models/churn"}
- apiVersion: v1
  kind: Service
  metadata: {name: churn-public}
  spec: {selector: {seldon-deployment-id: churn}, ports: [{port: 8000}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: seldon-controller-manager, namespace: seldon-system}
  spec:
    template:
      spec:
        containers:
        - name: manager
          image: seldonio/seldon-core-operator
          env: [{name: PREDICTIVE_UNIT_DEFAULT_ENV_SECRET_REF_NAME, value: store}]
bugs:
  bug-seldon-autoscaling-v2beta1:
    triggers: {}
  bug-seldon-autoscaling-v2:
    triggers: {}
  bug-seldon-upgrade-replaces-executor:
    triggers: {}
    spares: {"spec.predictors[0].annotations": {seldon.io/no-engine: "True"}}
  bug-seldon-upgrade-recreates-workloads:
    triggers: {}
  bug-seldon-upgrade-adds-initializer:
    triggers: {"spec.predictors[0].graph": {name: scorer, modelUri: "gs://models/churn"}, "spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer, image: "scorer:1"}]}}]}
    spares: {"spec.predictors[0].graph.modelUri": null}
    spares-own-initializer: {"spec.predictors[0].componentSpecs[0].spec.initContainers": [{name: scorer-model-initializer, image: "fetch:1"}]}
  bug-seldon-own-container-not-downloaded:
    triggers: {"spec.predictors[0].graph": {name: scorer, implementation: UNKNOWN_IMPLEMENTATION, modelUri: "gs://models/churn"}, "spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer, image: "scorer:1"}]}}]}
    spares: {"spec.predictors[0].graph.modelUri": null}
    spares-own-initializer: {"spec.predictors[0].componentSpecs[0].spec.initContainers": [{name: fetch, image: "fetch:1"}]}
  bug-seldon-security-context-replaced:
    triggers: {"spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer}], securityContext: {fsGroup: 2000}}}]}
    spares: {"spec.predictors[0].componentSpecs[0].spec.securityContext": {runAsUser: 8888}}
  bug-seldon-autoscaled-deployment-rewritten:
    triggers: {"spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer}]}, hpaSpec: {maxReplicas: 3}}]}
    spares: {"spec.predictors[0].componentSpecs[0].hpaSpec": null}
  bug-seldon-separate-pod-false:
    triggers: {spec.annotations: {seldon.io/engine-separate-pod: "false"}}
    spares: {spec.annotations: {seldon.io/engine-separate-pod: "true"}}
  bug-seldon-server-in-later-pod:
    triggers: {"spec.predictors[0].graph": {name: first, type: TRANSFORMER, children: [{name: scorer, implementation: SKLEARN_SERVER, modelUri: "gs://models/churn"}]}, "spec.predictors[0].componentSpecs": [{spec: {containers: [{name: first}]}}, {spec: {containers: [{name: scorer}]}}]}
    spares: {"spec.predictors[0].componentSpecs": [{spec: {containers: [{name: first}, {name: scorer}]}}]}
  bug-seldon-router-not-logged:
    triggers: {"spec.predictors[0].graph": {name: split, type: ROUTER, logger: {mode: all}, children: [{name: scorer, type: MODEL}]}}
    spares: {"spec.predictors[0].graph.type": MODEL}
    spares-no-mode: {"spec.predictors[0].graph.logger": {url: "http://logs"}}
  bug-seldon-explainer-on-every-host:
    triggers: {spec.annotations: {seldon.io/istio-host: a.example}, "spec.predictors[0].explainer": {type: AnchorText}}
    spares: {spec.annotations: {seldon.io/istio-host: "*"}}
  bug-seldon-webhook-v1beta1:
    triggers: {}
  bug-seldon-upgrade-new-scikit-learn:
    triggers: {}
    spares: {spec.protocol: v2}
  bug-seldon-annotation-value-as-key:
    triggers: {"spec.predictors[0].annotations": {owner: risk team}}
    spares: {"spec.predictors[0].annotations": {owner: risk-team}}
  bug-seldon-deployment-rewritten:
    triggers: {metadata.generation: 2}
    spares: {spec.replicas: 1}
  bug-seldon-own-service-deleted:
    triggers: {"Service:metadata.labels": {seldon-deployment-id: churn}}
    spares: {"Service:metadata.labels": null}
  bug-seldon-logged-twice:
    triggers: {"spec.predictors[0].graph": {name: first, type: TRANSFORMER, logger: {mode: all}, children: [{name: scorer, type: MODEL}]}}
    spares: {"spec.predictors[0].graph.type": ROUTER}
    spares-no-mode: {"spec.predictors[0].graph.logger": {url: "http://logs"}}
    spares-built-in: {"spec.predictors[0].graph.type": null, "spec.predictors[0].graph.implementation": AVERAGE_COMBINER}
  bug-seldon-model-name-overridden:
    triggers: {"spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer, env: [{name: MLSERVER_MODEL_NAME, value: churn}]}]}}]}
    spares: {"spec.predictors[0].componentSpecs[0].spec.containers[0].env[0].value": scorer}
  bug-seldon-service-label-renamed:
    triggers: {"spec.predictors[0].componentSpecs": [{spec: {containers: [{name: scorer}], affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {seldon-app-svc: churn-main-scorer}}}]}}}}]}
    spares: {"spec.predictors[0].componentSpecs[0].spec.affinity": null}
  bug-seldon-node-service-selects-nothing:
    triggers: {spec.annotations: {seldon.io/engine-separate-pod: "true"}, "spec.predictors[0].graph": {name: first, type: TRANSFORMER, children: [{name: scorer, type: MODEL}]}, "spec.predictors[0].componentSpecs": [{spec: {containers: [{name: first}, {name: scorer}]}}]}
    spares: {spec.annotations: null}
  bug-seldon-child-metadata-port:
    triggers: {spec.protocol: v2, "spec.predictors[0].graph": {name: first, type: MODEL, children: [{name: scorer, type: MODEL}]}}
    spares: {"spec.predictors[0].graph.children": null}
  bug-seldon-child-request-logged-as-response:
    triggers: {spec.protocol: kfserving, "spec.predictors[0].graph": {name: first, children: [{name: scorer, type: MODEL, logger: {mode: all}}]}}
    spares: {spec.protocol: null}
    spares-router: {"spec.predictors[0].graph.type": ROUTER}
  bug-seldon-parent-logs-last-response:
    triggers: {"spec.predictors[0].graph.logger": {mode: all}, "spec.predictors[0].graph.children": [{name: last, type: MODEL}]}
    spares: {"spec.predictors[0].graph.logger.mode": request}
  bug-seldon-logger-backlog-unbounded:
    triggers: {"spec.predictors[0].graph.logger": {mode: all}}
    spares: {"spec.predictors[0].graph.logger": {url: "http://logs"}}
    spares-no-executor: {"spec.predictors[0].annotations": {seldon.io/no-engine: "True"}}
  bug-seldon-grpc-chain-broken:
    triggers: {spec.protocol: kfserving, spec.transport: grpc, "spec.predictors[0].graph": {name: first, type: MODEL, children: [{name: scorer, type: MODEL}]}}
    spares: {spec.transport: rest}
  bug-seldon-grpc-chain-drops-parameters:
    triggers: {spec.protocol: kfserving, spec.transport: grpc, "spec.predictors[0].graph": {name: first, type: MODEL, children: [{name: scorer, type: MODEL}]}}
    spares: {spec.transport: rest}
  bug-seldon-grpc-cut-at-shutdown:
    triggers: {spec.transport: grpc}
    spares: {spec.transport: rest}
    spares-no-executor: {"spec.predictors[0].annotations": {seldon.io/no-engine: "True"}}
    spares-java-engine: {spec.annotations: {seldon.io/executor: "false"}}
  bug-seldon-triton-response-compressed:
    triggers: {spec.protocol: kfserving, "spec.predictors[0].graph.implementation": TRITON_SERVER, "spec.predictors[0].graph.logger": {mode: all}}
    spares: {"spec.predictors[0].graph.logger.mode": request}
    spares-grpc: {spec.transport: grpc}
  bug-seldon-triton-kafka-log-compressed:
    triggers: {spec.protocol: kfserving, "spec.predictors[0].graph.implementation": TRITON_SERVER, "spec.predictors[0].graph.logger": {mode: all}, "spec.predictors[0].svcOrchSpec": {env: [{name: LOGGER_KAFKA_BROKER, value: "kafka:9092"}]}}
    spares: {"spec.predictors[0].svcOrchSpec": null}
    spares-requests: {"spec.predictors[0].graph.logger.mode": request}
    spares-grpc: {spec.transport: grpc}
  bug-seldon-kafka-reports-pile-up:
    triggers: {spec.serverType: kafka}
    spares: {spec.serverType: null}
  bug-seldon-kafka-grpc-read-as-rest:
    triggers: {spec.serverType: kafka, spec.transport: grpc}
    spares: {spec.transport: rest}
  bug-seldon-kafka-consumer-without-tls:
    triggers: {spec.serverType: kafka, "spec.predictors[0].svcOrchSpec": {env: [{name: KAFKA_SECURITY_PROTOCOL, value: ssl}]}}
    spares: {spec.serverType: null}
  bug-seldon-kafka-sasl-ignored:
    triggers: {"spec.predictors[0].svcOrchSpec": {env: [{name: KAFKA_SECURITY_PROTOCOL, value: SASL_SSL}]}}
    spares: {"spec.predictors[0].svcOrchSpec": {env: [{name: KAFKA_SECURITY_PROTOCOL, value: SSL}]}}
  bug-seldon-mesh-route-split:
    triggers: {spec.annotations: {seldon.io/istio-gateway: mesh, seldon.io/istio-host: churn}}
    spares: {spec.annotations: null}
  bug-seldon-explainer-default-secret:
    triggers: {"spec.predictors[0].explainer": {type: AnchorTabular, modelUri: "s3://models/why"}}
    spares: {"spec.predictors[0].explainer.envSecretRefName": store}
    spares-service-account: {"spec.predictors[0].explainer.serviceAccountName": reader}
    spares-claim: {"spec.predictors[0].explainer.modelUri": "pvc://models/why"}
  bug-seldon-mlflow-2-model:
    triggers: {"spec.predictors[0].graph.implementation": MLFLOW_SERVER}
    spares: {spec.protocol: v2}
