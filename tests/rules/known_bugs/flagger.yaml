# tests/support/known_bugs.py describes this file.
objects:
- apiVersion: flagger.app/v1beta1
  kind: Canary
  metadata: {name: shop}
  spec:
    provider: kubernetes
    targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
    service: {port: 80}
    analysis: {interval: 10s, threshold: 1, iterations: 1}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: shop}
  spec:
    selector: {matchLabels: {app: shop}}
    template:
      metadata: {labels: {app: shop}}
      spec: {containers: [{name: app, image: "shop:1"}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: shop}
  spec:
    rules:
    - http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {number: 80}}}}]
- apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  metadata: {name: shop}
  spec: {scaleTargetRef: {name: shop}, triggers: [{type: cpu, metadata: {value: "50"}}]}
- apiVersion: flagger.app/v1beta1
  kind: MetricTemplate
  metadata: {name: errors}
  spec: {provider: {type: prometheus, address: "http://prometheus"}, query: sum(errors)}
- apiVersion: flagger.app/v1beta1
  kind: AlertProvider
  metadata: {name: chat}
  spec: {type: slack, address: "http://chat"}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: flagger, namespace: flagger-system}
  spec:
    template:
      spec: {containers: [{name: flagger, image: flagger, args: [-no-cross-namespace-refs, -ingress-class=edge, -mesh-provider=knative]}]}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: shop-primary}
  spec: {replicas: 1}
  status: {unavailableReplicas: 1}
- apiVersion: v1
  kind: Service
  metadata: {name: shop}
  spec: {selector: {app: shop}, ports: [{port: 80}]}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: shop}
  data: {a: "1"}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: shop}
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}, maxReplicas: 3}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: shop-primary}
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: shop-primary}, maxReplicas: 3}
- apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata:
    name: shop
    ownerReferences: [{apiVersion: flagger.app/v1beta1, kind: Canary, name: shop, uid: "1", controller: true}]
  spec: {http: [{route: [{destination: {host: shop-primary}}]}]}
- apiVersion: gateway.networking.k8s.io/v1
  kind: HTTPRoute
  metadata:
    name: shop
    ownerReferences: [{apiVersion: flagger.app/v1beta1, kind: Canary, name: shop, uid: "1", controller: true}]
  spec: {rules: [{backendRefs: [{name: shop-primary, port: 80}]}]}
- apiVersion: apisix.apache.org/v2
  kind: ApisixRoute
  metadata: {name: shop}
  spec: {http: [{name: all, match: {paths: [/*]}, backends: [{serviceName: shop, servicePort: 80}]}]}
bugs:
  bug-flagger-upgrade-rehashes-pods:
    triggers: {status: {lastAppliedSpec: 7c9d5b64f}}
    spares: {status: null}
  bug-flagger-autoscaling-v2beta2:
    triggers: {spec.autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}}
    spares: {spec.autoscalerRef: null}
  bug-flagger-autoscaling-v2beta1:
    triggers: {spec.autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}}
    spares: {spec.autoscalerRef: null}
  bug-flagger-autoscaling-fallback:
    triggers: {spec.autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}}
    spares: {spec.autoscalerRef: null}
  bug-flagger-autoscaling-v2-only:
    triggers: {spec.autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}}
    spares: {spec.autoscalerRef: null}
  bug-flagger-ingress-v1beta1:
    triggers: {spec.ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}, spec.provider: nginx}
    spares: {spec.ingressRef: null}
  bug-flagger-native-sidecar:
    triggers: {'Deployment:spec.template.spec.initContainers': [{name: proxy, image: 'proxy:1', restartPolicy: Always}]}
    spares: {'Deployment:spec.template.spec.initContainers': null}
  bug-flagger-sleep-hook:
    triggers: {'Deployment:spec.template.spec.containers[0].lifecycle': {preStop: {sleep: {seconds: 5}}}}
    spares: {'Deployment:spec.template.spec.containers[0].lifecycle': null}
  bug-flagger-image-volume:
    triggers: {'Deployment:spec.template.spec.volumes': [{name: model, image: {reference: 'model:1'}}]}
    spares: {'Deployment:spec.template.spec.volumes': null}
  bug-flagger-pod-resources:
    triggers: {'Deployment:spec.template.spec.resources': {limits: {cpu: '1'}}}
    spares: {'Deployment:spec.template.spec.resources': null}
  bug-flagger-seccomp-profile:
    triggers: {'Deployment:spec.template.spec.securityContext': {seccompProfile: {type: RuntimeDefault}}}
    spares: {'Deployment:spec.template.spec.securityContext': null}
  bug-flagger-grpc-probe:
    triggers: {'Deployment:spec.template.spec.containers[0].readinessProbe': {grpc: {port: 9000}}}
    spares: {'Deployment:spec.template.spec.containers[0].readinessProbe': null}
  bug-flagger-spread-policies:
    triggers: {'Deployment:spec.template.spec.topologySpreadConstraints': [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, nodeTaintsPolicy: Honor}]}
    spares: {'Deployment:spec.template.spec.topologySpreadConstraints[0].nodeTaintsPolicy': Ignore}
  bug-flagger-host-users:
    triggers: {'Deployment:spec.template.spec.hostUsers': false}
    spares: {'Deployment:spec.template.spec.hostUsers': null}
  bug-flagger-resize-policy:
    triggers: {'Deployment:spec.template.spec.containers[0].resizePolicy': [{resourceName: memory, restartPolicy: RestartContainer}]}
    spares: {'Deployment:spec.template.spec.containers[0].resizePolicy[0].restartPolicy': NotRequired}
  bug-flagger-apparmor-profile:
    triggers: {'Deployment:spec.template.spec.securityContext': {appArmorProfile: {type: Localhost, localhostProfile: shop}}}
    spares: {'Deployment:spec.template.spec.securityContext.appArmorProfile': {type: RuntimeDefault}}
  bug-flagger-affinity-label-keys:
    triggers: {'Deployment:spec.template.spec.affinity': {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {}, matchLabelKeys: [pod-template-hash]}]}}}
    spares: {'Deployment:spec.template.spec.affinity': null}
  bug-flagger-resource-claims:
    triggers: {'Deployment:spec.template.spec.resourceClaims': [{name: gpu, resourceClaimTemplateName: gpu}]}
    spares: {'Deployment:spec.template.spec.resourceClaims': null}
  bug-flagger-env-from-file:
    triggers: {'Deployment:spec.template.spec.containers[0].env': [{name: A, valueFrom: {fileKeyRef: {volumeName: env, path: env, key: A}}}]}
    spares: {'Deployment:spec.template.spec.containers[0].env': null}
  bug-flagger-container-lifecycle-fields:
    triggers: {'Deployment:spec.template.spec.containers[0].lifecycle': {stopSignal: SIGINT}}
    spares: {'Deployment:spec.template.spec.containers[0].lifecycle': null}
  bug-flagger-first-start-downtime:
    triggers: {}
    spares: {status: {lastAppliedSpec: 7c9d5b64f}}
    spares-new-service: {spec.service.name: store}
  bug-flagger-slow-first-start-outage:
    triggers: {status: {phase: Initializing}}
    spares: {status.phase: Initialized}
    spares-no-route: {spec.provider: istio, spec.service.name: store}
  bug-flagger-service-target-address-copied:
    triggers: {spec.provider: istio, spec.targetRef: {apiVersion: v1, kind: Service, name: shop}}
    spares: {'Service:spec': {type: ExternalName, externalName: shop.example.com}}
  bug-flagger-deadline-ignored:
    triggers: {}
    spares: {spec.skipAnalysis: true}
  bug-flagger-failed-promotion-outage:
    triggers: {}
    spares: {spec.skipAnalysis: true}
  bug-flagger-revision-lost-while-failed:
    triggers: {status: {phase: Failed}}
    spares: {status.phase: Succeeded}
    spares-threshold: {spec.analysis.primaryReadyThreshold: 0}
  bug-flagger-ready-threshold-rounds-to-zero:
    triggers: {spec.analysis.canaryReadyThreshold: 75, spec.provider: istio}
    spares: {'Deployment:spec.replicas': 4}
    spares-no-traffic: {spec.provider: kubernetes}
  bug-flagger-skip-promotes-unready:
    triggers: {spec.skipAnalysis: true}
    spares: {spec.skipAnalysis: null}
  bug-flagger-promotion-leaves-one-replica:
    triggers: {'Deployment/shop-primary:spec.replicas': 3}
    spares: {'Deployment:spec.replicas': 3}
    spares-one-replica: {'Deployment/shop-primary:spec.replicas': 1}
  bug-flagger-knative-deadline-ignored:
    triggers: {spec.provider: knative, spec.targetRef: {apiVersion: serving.knative.dev/v1, kind: Service, name: shop}, spec.progressDeadlineSeconds: 120}
    spares: {spec.provider: null}
  bug-flagger-init-container-config:
    triggers: {'Deployment:spec.template.spec.initContainers': [{name: setup, image: 'setup:1', envFrom: [{configMapRef: {name: shop}}]}]}
    spares: {'ConfigMap:metadata.annotations': {flagger.app/config-tracking: disabled}}
    spares-no-tracking: {'Deployment/flagger:spec.template.spec.containers[0].args': [-enable-config-tracking=false]}
  bug-flagger-binary-data-dropped:
    triggers: {'Deployment:spec.template.spec.volumes': [{name: config, configMap: {name: shop}}], 'ConfigMap:binaryData': {store.jks: AAEC}}
    spares: {'ConfigMap:metadata.annotations': {flagger.app/config-tracking: disabled}}
    spares-not-mounted: {'Deployment:spec.template.spec.volumes': [{name: config, configMap: {name: other}}], 'Deployment:spec.template.spec.containers[0].envFrom': [{configMapRef: {name: shop}}]}
  bug-flagger-tracked-configs-dropped:
    triggers: {'Deployment:spec.template.spec.volumes': [{name: keys, secret: {secretName: keys}}]}
    spares: {'Deployment:spec.template.spec.volumes': [{name: config, configMap: {name: shop}}], 'ConfigMap:metadata.annotations': {flagger.app/config-tracking: disabled}}
  bug-flagger-services-select-by-name:
    triggers: {'Deployment:spec.selector.matchLabels.app': store, 'Deployment:spec.template.metadata.labels.app': store}
    spares: {'Deployment:spec.selector.matchLabels.app': shop, 'Deployment:spec.template.metadata.labels.app': shop}
  bug-flagger-spread-labels-not-rewritten:
    triggers: {'Deployment:spec.template.spec.topologySpreadConstraints': [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {app: shop}}}]}
    spares: {'Deployment:spec.template.spec.topologySpreadConstraints[0].labelSelector': {matchExpressions: [{key: app, operator: In, values: [shop]}]}}
    spares-other-label: {'Deployment:spec.template.spec.topologySpreadConstraints[0].labelSelector.matchLabels': {team: shop}}
  bug-flagger-flux-labels-copied:
    triggers: {'Deployment:metadata.annotations': {kustomize.toolkit.fluxcd.io/checksum: '1'}}
    spares: {'Deployment:metadata.annotations': {kustomize.toolkit.fluxcd.io/prune: disabled}}
  bug-flagger-udp-port-becomes-tcp:
    triggers: {spec.service.portDiscovery: true, 'Deployment:spec.template.spec.containers[0].ports': [{containerPort: 80}, {containerPort: 8125, protocol: UDP}]}
    spares: {'Deployment:spec.template.spec.containers[0].ports[1].protocol': TCP}
  bug-flagger-headless-not-applied:
    triggers: {spec.service.headless: true}
    spares: {'Service:spec.clusterIP': None}
  bug-flagger-traffic-distribution-not-applied:
    triggers: {spec.service.trafficDistribution: PreferClose}
    spares: {'Service:spec.trafficDistribution': PreferClose}
  bug-flagger-same-namespace-refused:
    triggers: {spec.analysis.metrics: [{name: errors, templateRef: {name: errors}, thresholdRange: {max: 1}}]}
    spares: {'spec.analysis.metrics[0].templateRef.namespace': default}
  bug-flagger-reference-needs-namespace:
    triggers: {spec.analysis.metrics: [{name: errors, templateRef: {name: errors}, thresholdRange: {max: 1}}]}
    spares: {'spec.analysis.metrics[0].templateRef.namespace': default}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-revert-does-not-wait:
    triggers: {spec.revertOnDeletion: true}
    spares: {spec.revertOnDeletion: null}
  bug-flagger-revert-needs-target:
    triggers: {spec.revertOnDeletion: true, metadata.labels: {app.kubernetes.io/managed-by: Helm}}
    spares: {metadata.labels: null}
  bug-flagger-finalizer-added-twice:
    triggers: {spec.revertOnDeletion: true, metadata.finalizers: [finalizer.flagger.app, finalizer.flagger.app]}
    spares: {metadata.finalizers: [finalizer.flagger.app]}
  bug-flagger-knative-revert-panics:
    triggers: {spec.provider: knative, spec.targetRef: {apiVersion: serving.knative.dev/v1, kind: Service, name: shop}, spec.revertOnDeletion: true}
    spares: {spec.revertOnDeletion: null}
  bug-flagger-revert-wrong-selector:
    triggers: {'Deployment:spec.selector.matchLabels.app': store, spec.revertOnDeletion: true}
    spares: {'Deployment:spec.selector.matchLabels.app': shop}
    spares-flaggers-service: {'Service:metadata.ownerReferences': [{apiVersion: flagger.app/v1beta1, kind: Canary, name: shop, uid: '1', controller: true}]}
  bug-flagger-revert-leaves-keda-paused:
    triggers: {spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}, spec.revertOnDeletion: true}
    spares: {spec.autoscalerRef: null}
  bug-flagger-keda-ownership-not-copied:
    triggers: {'ScaledObject:metadata.annotations': {scaledobject.keda.sh/transfer-hpa-ownership: 'true'}, spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}}
    spares: {'ScaledObject:metadata.annotations': {scaledobject.keda.sh/transfer-hpa-ownership: 'false'}}
  bug-flagger-keda-primary-paused:
    triggers: {'ScaledObject:metadata.annotations': {autoscaling.keda.sh/paused-replicas: '0'}, spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}}
    spares: {'ScaledObject:metadata.annotations': null}
  bug-flagger-keda-fields-dropped:
    triggers: {spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}, 'ScaledObject:spec.advanced': {scalingModifiers: {formula: load * 2, target: '5'}}}
    spares: {'ScaledObject:spec.advanced': null}
    spares-default-fallback: {'ScaledObject:spec.advanced': null, 'ScaledObject:spec.fallback': {failureThreshold: 3, replicas: 2, behavior: static}}
  bug-flagger-keda-metric-type-dropped:
    triggers: {spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}, 'ScaledObject:spec.triggers[0].metricType': Utilization}
    spares: {'ScaledObject:spec.triggers[0].metricType': null}
    spares-default: {'ScaledObject:spec.triggers': [{type: prometheus, metricType: AverageValue, metadata: {threshold: '5'}}]}
  bug-flagger-keda-paused-after-gate:
    triggers: {spec.autoscalerRef: {apiVersion: keda.sh/v1alpha1, kind: ScaledObject, name: shop}, spec.analysis.webhooks: [{name: confirm-rollout, type: confirm-rollout, url: 'http://gate/'}]}
    spares: {spec.autoscalerRef: null}
  bug-flagger-autoscaler-annotations-dropped:
    triggers: {spec.autoscalerRef: {apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, name: shop}, 'HorizontalPodAutoscaler:metadata.annotations': {metric-config.pods.queue.json-path/path: /metrics}}
    spares: {'HorizontalPodAutoscaler:metadata.annotations': null}
    spares-annotated: {'HorizontalPodAutoscaler/shop-primary:metadata.annotations': {metric-config.pods.queue.json-path/path: /metrics}}
  bug-flagger-ingress-without-annotations:
    triggers: {spec.ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}, spec.provider: nginx}
    spares: {'Ingress:metadata.annotations': {team: shop}}
  bug-flagger-apex-metadata-not-updated:
    triggers: {spec.service.apex: {labels: {team: shop}}, spec.provider: istio}
    spares: {'VirtualService:metadata.labels': {team: shop}}
    spares-new: {spec.provider: contour}
  bug-flagger-locality-dropped:
    triggers: {spec.provider: istio, spec.service.trafficPolicy.loadBalancer: {simple: RANDOM, localityLbSetting: {enabled: true}}}
    spares: {spec.service.trafficPolicy.loadBalancer.localityLbSetting: null}
  bug-flagger-locality-cannot-be-disabled:
    triggers: {spec.provider: istio, spec.service.trafficPolicy.loadBalancer: {simple: RANDOM, localityLbSetting: {enabled: false}}, spec.service.trafficPolicy.outlierDetection: {interval: 10s}}
    spares: {spec.service.trafficPolicy.loadBalancer.localityLbSetting.enabled: true}
    spares-no-outliers: {spec.service.trafficPolicy.outlierDetection: null}
  bug-flagger-query-hash-dropped:
    triggers: {spec.provider: istio, spec.service.trafficPolicy.loadBalancer: {consistentHash: {httpQueryParameterName: user}}}
    spares: {spec.service.trafficPolicy.loadBalancer.consistentHash: {httpHeaderName: user}}
  bug-flagger-delegate-keeps-hosts:
    triggers: {spec.provider: istio, spec.service.delegation: true, 'VirtualService:spec.hosts': [shop]}
    spares: {'VirtualService:spec.hosts': null}
    spares-not-taken-over: {'VirtualService:spec.http[0].route[0].destination.host': shop}
  bug-flagger-delegate-drops-port:
    triggers: {spec.provider: istio, spec.service.delegation: true, spec.service.portDiscovery: true, 'Deployment:spec.template.spec.containers[0].ports': [{containerPort: 80}, {containerPort: 9090}]}
    spares: {spec.service.portDiscovery: null}
    spares-sidecar: {'Deployment:spec.template.spec.containers': [{name: app, ports: [{containerPort: 80}]}, {name: envoy, ports: [{containerPort: 9901}]}]}
  bug-flagger-tcp-route-unreadable:
    triggers: {spec.provider: istio, 'VirtualService:spec.tcp': [{route: [{destination: {host: shop}}]}]}
    spares: {'VirtualService:spec.tcp': null}
  bug-flagger-mesh-first-drops-port:
    triggers: {spec.provider: istio, spec.service.portDiscovery: true, spec.service.gateways: [mesh, edge], 'Deployment:spec.template.spec.containers[0].ports': [{containerPort: 80}, {containerPort: 9090}]}
    spares: {spec.service.gateways: [edge, mesh]}
    spares-sidecar: {'Deployment:spec.template.spec.containers': [{name: app, ports: [{containerPort: 80}]}, {name: envoy, ports: [{containerPort: 9901}]}]}
  bug-flagger-route-metadata-resets-weights:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: istio, 'VirtualService:metadata.annotations': {example.com/sync: 'true'}}
    spares: {spec.service.apex: {annotations: {example.com/sync: 'true'}}}
  bug-flagger-query-match-dropped:
    triggers: {spec.analysis.match: [{queryParams: {beta: {exact: '1'}}}], spec.provider: istio}
    spares: {spec.analysis.match: null}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-query-match-lost-in-merge:
    triggers: {spec.provider: istio, spec.service.match: [{uri: {prefix: /}}], spec.analysis.match: [{queryParams: {beta: {exact: '1'}}}]}
    spares: {spec.service.match: null}
  bug-flagger-test-headers-replace-service-headers:
    triggers: {spec.provider: istio, spec.analysis.match: [{headers: {beta: {exact: '1'}}}], spec.service.match: [{headers: {tenant: {exact: a}}}]}
    spares: {spec.service.match: [{uri: {prefix: /}}]}
    spares-repeated: {'spec.analysis.match[0].headers.tenant': {exact: a}}
  bug-flagger-cookie-matched-exactly:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: istio, spec.analysis.sessionAffinity: {cookieName: beta}}
    spares: {spec.analysis.sessionAffinity: null}
  bug-flagger-primary-cookie-attributes-ignored:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge}], spec.analysis.sessionAffinity: {cookieName: beta, primaryCookieName: stable}, spec.analysis.sessionAffinity.path: /}
    spares: {spec.analysis.sessionAffinity.path: null}
  bug-flagger-sessions-freeze-route:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: istio, spec.analysis.sessionAffinity: {cookieName: beta}, spec.service.match: [{uri: {prefix: /}}]}
    spares: {spec.analysis.sessionAffinity.primaryCookieName: stable}
  bug-flagger-header-order-restarts:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1beta1', spec.service.gatewayRefs: [{name: edge}], spec.service.headers: {request: {add: {a: '1', b: '2'}}}}
    spares: {spec.service.headers.request.add.b: null}
    spares-mirror: {spec.analysis.mirror: true}
  bug-flagger-route-annotations-reset:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1beta1', spec.service.gatewayRefs: [{name: edge}], 'HTTPRoute:metadata.annotations': {example.com/address: shop}}
    spares: {spec.service.apex: {annotations: {example.com/address: shop}}}
  bug-flagger-empty-timeout:
    triggers: {spec.analysis.match: [{headers: {beta: {exact: '1'}}}], spec.provider: 'gatewayapi:v1'}
    spares: {spec.service.timeout: 10s}
  bug-flagger-match-without-path-restarts:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge}], spec.service.match: [{headers: {tenant: {exact: a}}}]}
    spares: {'spec.service.match[0].uri': {prefix: /}}
  bug-flagger-match-order-restarts:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge}], spec.service.match: [{uri: {prefix: /}, headers: {a: {exact: '1'}, b: {exact: '1'}, c: {exact: '1'}, d: {exact: '1'}}}]}
    spares: {'spec.service.match[0].headers': {a: {exact: '1'}}}
  bug-flagger-cors-max-age-restarts:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge}], spec.service.corsPolicy: {allowOrigin: ['https://example.com']}}
    spares: {spec.service.corsPolicy.maxAge: 24h}
    spares-mirror: {spec.analysis.mirror: true}
  bug-flagger-no-hosts-restarts:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: gatewayapi, spec.service.gatewayRefs: [{name: edge}]}
    spares: {spec.service.hosts: [shop.example.com]}
  bug-flagger-linkerd-route-never-ready:
    triggers: {spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{group: core, kind: Service, name: shop, port: 80}]}
    spares: {spec.provider: 'gatewayapi:v1beta1'}
  bug-flagger-parent-port-dropped:
    triggers: {spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge, port: 80}]}
    spares: {'spec.service.gatewayRefs[0].port': null}
    spares-section: {'spec.service.gatewayRefs[0].sectionName': http}
  bug-flagger-gateway-filters-ignored:
    triggers: {spec.provider: 'gatewayapi:v1beta1', spec.service.gatewayRefs: [{name: edge}], spec.service.rewrite: {uri: /v2}}
    spares: {spec.service.rewrite: null}
  bug-flagger-gateway-cors-ignored:
    triggers: {spec.provider: 'gatewayapi:v1', spec.service.gatewayRefs: [{name: edge}], spec.service.corsPolicy: {allowOrigin: ['https://example.com']}}
    spares: {spec.service.corsPolicy: null}
  bug-flagger-gateway-v1beta1-lacks-fields:
    triggers: {spec.provider: 'gatewayapi:v1beta1', spec.service.gatewayRefs: [{name: edge}], spec.service.timeout: 5s}
    spares: {spec.provider: 'gatewayapi:v1'}
  bug-flagger-contour-retries-need-condition:
    triggers: {spec.provider: contour, spec.service.retries: {attempts: 3}}
    spares: {spec.service.retries.retryOn: 5xx}
  bug-flagger-contour-prefix-repeated:
    triggers: {spec.provider: contour, spec.analysis.match: [{headers: {a: {exact: '1'}}}, {headers: {b: {exact: '1'}}}]}
    spares: {spec.analysis.match: [{headers: {beta: {exact: '1'}}}]}
  bug-flagger-contour-class-removed:
    triggers: {spec.provider: contour}
    spares: {spec.service.apex: {annotations: {projectcontour.io/ingress.class: edge}}}
    spares-default-class: {'Deployment/flagger:spec.template.spec.containers[0].args': [-ingress-class=contour]}
  bug-flagger-matches-all-required:
    triggers: {spec.provider: gloo, spec.analysis.match: [{headers: {a: {exact: '1'}}}, {headers: {b: {exact: '1'}}}]}
    spares: {spec.analysis.match: [{headers: {beta: {exact: '1'}}}]}
  bug-flagger-appmesh-selects-by-name:
    triggers: {spec.provider: 'appmesh:v1beta2', 'Deployment:spec.selector.matchLabels.app': store, 'Deployment:spec.template.metadata.labels.app': store}
    spares: {'Deployment:spec.selector.matchLabels.app': shop, 'Deployment:spec.template.metadata.labels.app': shop}
  bug-flagger-appmesh-last-backend-only:
    triggers: {spec.provider: 'appmesh:v1beta2', spec.service.backends: ['arn:aws:appmesh:a', 'arn:aws:appmesh:b']}
    spares: {spec.service.backends: [a, b]}
  bug-flagger-apisix-fields-dropped:
    triggers: {spec.provider: apisix, spec.routeRef: {apiVersion: apisix.apache.org/v2, kind: ApisixRoute, name: shop}, 'ApisixRoute:spec.http[0].plugins': [{name: openid-connect, enable: true, secretRef: login}]}
    spares: {'ApisixRoute:spec.http[0].plugins': null}
  bug-flagger-gloo-upstream-not-followed:
    triggers: {spec.upstreamRef: {apiVersion: gloo.solo.io/v1, kind: Upstream, name: shop}, spec.provider: gloo, status: {lastAppliedSpec: 7c9d5b64f}}
    spares: {status: null}
  bug-flagger-gloo-durations:
    triggers: {spec.upstreamRef: {apiVersion: gloo.solo.io/v1, kind: Upstream, name: shop}, spec.provider: gloo}
    spares: {status: {lastAppliedSpec: 7c9d5b64f}}
  bug-flagger-gloo-upstream-needs-namespace:
    triggers: {spec.provider: gloo, spec.upstreamRef: {apiVersion: gloo.solo.io/v1, kind: Upstream, name: shop}}
    spares: {spec.upstreamRef.namespace: default}
  bug-flagger-gloo-service-name-ignored:
    triggers: {spec.provider: gloo, spec.service.name: store}
    spares: {spec.service.name: shop}
  bug-flagger-traefik-promotion-loop:
    triggers: {spec.analysis.stepWeightPromotion: 20, spec.provider: traefik}
    spares: {spec.analysis.stepWeightPromotion: null}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-nginx-test-promotion-hangs:
    triggers: {spec.provider: nginx, spec.ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}, spec.analysis.match: [{headers: {beta: {exact: '1'}}}], spec.analysis.stepWeightPromotion: 50}
    spares: {spec.analysis.stepWeightPromotion: null}
  bug-flagger-skipper-predicates-lost:
    triggers: {spec.provider: skipper, spec.ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}, 'Ingress:metadata.annotations': {zalando.org/skipper-predicate: Method("GET")}}
    spares: {'Ingress:metadata.annotations': null}
  bug-flagger-inline-query-fails:
    triggers: {spec.analysis.metrics: [{name: errors, query: sum(errors), thresholdRange: {max: 1}}]}
    spares: {spec.analysis.metrics: null}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-inline-query-not-rendered:
    triggers: {spec.analysis.metrics: [{name: errors, query: 'sum(errors{app="{{ target }}"})', thresholdRange: {max: 1}}]}
    spares: {'spec.analysis.metrics[0].query': sum(errors)}
  bug-flagger-traefik-duration-in-seconds:
    triggers: {spec.analysis.metrics: [{name: request-duration, thresholdRange: {max: 500}}], spec.provider: traefik}
    spares: {spec.analysis.metrics: null}
    spares-template: {'spec.analysis.metrics[0].templateRef': {name: errors}}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
  bug-flagger-nginx-duration-series:
    triggers: {spec.analysis.metrics: [{name: request-duration, thresholdRange: {max: 500}}], spec.provider: nginx}
    spares: {spec.analysis.metrics: null}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-nginx-metrics-include-primary:
    triggers: {spec.provider: nginx, spec.ingressRef: {apiVersion: networking.k8s.io/v1, kind: Ingress, name: shop}, spec.analysis.metrics: [{name: request-success-rate, thresholdRange: {min: 99}}]}
    spares: {spec.analysis.metrics: null}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
    spares-template: {'spec.analysis.metrics[0].templateRef': {name: errors}}
  bug-flagger-kuma-series:
    triggers: {spec.analysis.metrics: [{name: request-duration, thresholdRange: {max: 500}}], spec.provider: kuma}
    spares: {spec.analysis.metrics: null}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-metrics-ignore-service-name:
    triggers: {spec.provider: traefik, spec.service.name: store, spec.analysis.metrics: [{name: request-success-rate, thresholdRange: {min: 99}}]}
    spares: {spec.service.name: null}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
  bug-flagger-contour-metrics-ignore-service-name:
    triggers: {spec.provider: contour, spec.service.name: store, spec.analysis.metrics: [{name: request-success-rate, thresholdRange: {min: 99}}]}
    spares: {spec.service.name: null}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
  bug-flagger-daemonset-metrics-read-primary:
    triggers: {spec.targetRef.kind: DaemonSet, spec.analysis.metrics: [{name: request-success-rate, thresholdRange: {min: 99}}]}
    spares: {spec.targetRef.kind: Deployment}
    spares-template: {'spec.analysis.metrics[0].templateRef': {name: errors}}
    spares-linkerd: {'Deployment/flagger:spec.template.spec.containers[0].args': [-mesh-provider=linkerd]}
  bug-flagger-daemonset-metrics-find-nothing:
    triggers: {spec.targetRef.kind: DaemonSet, spec.analysis.metrics: [{name: request-success-rate, thresholdRange: {min: 99}}], spec.provider: linkerd}
    spares: {spec.targetRef.kind: Deployment}
  bug-flagger-knative-default-fails-others:
    triggers: {}
    spares: {spec.provider: knative}
  bug-flagger-range-vector-panics:
    triggers: {spec.query: 'errors[1m]'}
    spares: {spec.query: 'rate(errors[1m])'}
  bug-flagger-datadog-incomplete-point:
    triggers: {spec.provider: {type: datadog, secretRef: {name: datadog}}}
    spares: {spec.provider.type: prometheus}
  bug-flagger-datadog-oldest-point:
    triggers: {spec.provider: {type: datadog, secretRef: {name: datadog}}}
    spares: {spec.provider.type: prometheus}
  bug-flagger-nan-passes:
    triggers: {spec.query: sum(errors) / sum(requests)}
    spares: {spec.query: sum(errors)}
    spares-label: {spec.query: 'sum(errors{path="/cart"})'}
    spares-filtered: {spec.query: sum(errors) / sum(requests) >= 0}
  bug-flagger-authorization-piles-up:
    triggers: {spec.provider: {type: prometheus, address: 'http://metrics', secretRef: {name: keys}, headers: {X-Scope-OrgID: [shop]}}}
    spares: {spec.provider.secretRef: null}
  bug-flagger-external-metrics-insecure-fails:
    triggers: {spec.provider: {type: externalmetrics, insecureSkipVerify: true}}
    spares: {spec.provider.insecureSkipVerify: null}
  bug-flagger-influxdb-no-rows-is-zero:
    triggers: {spec.analysis.metrics: [{name: errors, templateRef: {name: errors}, thresholdRange: {max: 1}}], 'MetricTemplate:spec.provider.type': influxdb}
    spares: {'spec.analysis.metrics[0].thresholdRange.min': 1}
  bug-flagger-stackdriver-integer-is-zero:
    triggers: {spec.provider: {type: stackdriver, address: 'http://metrics', secretRef: {name: keys}}, spec.query: 'fetch k8s_container::kubernetes.io/container/restart_count | delta 1m'}
    spares: {spec.query: 'fetch k8s_container::kubernetes.io/container/restart_count | align rate(1m)'}
    spares-account: {spec.query: 'fetch global::custom.googleapis.com/account/balance'}
  bug-flagger-newrelic-plain-function:
    triggers: {spec.provider: {type: newrelic, address: 'http://metrics', secretRef: {name: keys}}, spec.query: SELECT sum(errors) FROM Metric}
    spares: {spec.query: SELECT sum(errors) / sum(requests) FROM Metric}
  bug-flagger-keptn-arguments-lowered:
    triggers: {spec.provider: {type: keptn}, spec.query: analysis/shop/health/1m/workLoad=shop}
    spares: {spec.query: 'analysis/shop/health/1m/workload={{ variables.workLoad }}'}
  bug-flagger-confirm-rollout-every-step:
    triggers: {spec.analysis.webhooks: [{name: confirm-rollout, type: confirm-rollout, url: 'http://gate/'}]}
    spares: {spec.analysis.webhooks: null}
  bug-flagger-gate-leaves-canary-at-zero:
    triggers: {spec.analysis.webhooks: [{name: confirm-rollout, type: confirm-rollout, url: 'http://gate/'}]}
    spares: {spec.analysis.webhooks: null}
  bug-flagger-rollback-not-asked-while-waiting:
    triggers: {spec.analysis.webhooks: [{name: confirm-rollout, type: confirm-rollout, url: 'http://gate/'}, {name: rollback, type: rollback, url: 'http://gate/'}]}
    spares: {spec.analysis.webhooks: [{name: rollback, type: rollback, url: 'http://gate/'}]}
    spares-no-analysis: {spec.skipAnalysis: true}
  bug-flagger-traffic-gate-during-promotion:
    triggers: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: istio, spec.analysis.webhooks: [{name: confirm-traffic-increase, type: confirm-traffic-increase, url: 'http://gate/'}, {name: confirm-promotion, type: confirm-promotion, url: 'http://gate/'}]}
    spares: {spec.analysis.webhooks: [{name: confirm-promotion, type: confirm-promotion, url: 'http://gate/'}]}
  bug-flagger-traffic-gate-needs-weights:
    triggers: {spec.analysis.webhooks: [{name: confirm-traffic-increase, type: confirm-traffic-increase, url: 'http://gate/'}]}
    spares: {spec.analysis: {interval: 10s, threshold: 1, stepWeight: 10, maxWeight: 30}, spec.provider: istio, spec.analysis.webhooks: [{name: confirm-traffic-increase, type: confirm-traffic-increase, url: 'http://gate/'}]}
    spares-other-gate: {spec.analysis.webhooks: [{name: a, type: confirm-traffic-increase}, {name: b, type: confirm-promotion}]}
  bug-flagger-post-rollout-skipped:
    triggers: {spec.skipAnalysis: true, spec.analysis.webhooks: [{name: post-rollout, type: post-rollout, url: 'http://gate/'}]}
    spares: {spec.skipAnalysis: null}
  bug-flagger-last-event-phase:
    triggers: {spec.analysis.webhooks: [{name: event, type: event, url: 'http://gate/'}]}
    spares: {spec.analysis.webhooks: null}
  bug-flagger-event-timeout-ignored:
    triggers: {spec.analysis.webhooks: [{name: event, type: event, url: 'http://gate/', timeout: 30s}]}
    spares: {spec.analysis.webhooks: [{name: event, type: event, url: 'http://gate/', timeout: 5s}]}
  bug-flagger-suspended-sends-events:
    triggers: {spec.suspend: true, spec.analysis.webhooks: [{name: event, type: event, url: 'http://gate/'}]}
    spares: {spec.suspend: null}
  bug-flagger-deadline-not-alerted:
    triggers: {spec.analysis.alerts: [{name: team, providerRef: {name: chat}}], 'spec.analysis.alerts[0].severity': info}
    spares: {spec.analysis.webhooks: [{name: a, type: event}]}
  bug-flagger-alert-needs-severity:
    triggers: {spec.analysis.alerts: [{name: team, providerRef: {name: chat}}]}
    spares: {'spec.analysis.alerts[0].severity': info}
  bug-flagger-warn-alert-misses-failures:
    triggers: {spec.analysis.alerts: [{name: team, providerRef: {name: chat}}], 'spec.analysis.alerts[0].severity': warn}
    spares: {'spec.analysis.alerts[0].severity': error}
    spares-second-alert: {spec.analysis.alerts: [{name: a, severity: warn, providerRef: {name: chat}}, {name: b, severity: error, providerRef: {name: chat}}]}
  bug-flagger-alerts-dropped:
    triggers: {spec.analysis.alerts: [{name: team, providerRef: {name: chat}}]}
    spares: {spec.analysis.alerts: null}
