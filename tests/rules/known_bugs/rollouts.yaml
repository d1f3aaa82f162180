# tests/support/known_bugs.py describes this file.
objects:
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  metadata: {name: shop}
  spec:
    selector: {matchLabels: {app: shop}}
    template:
      metadata: {labels: {app: shop}}
      spec: {containers: [{name: app, image: "shop:1"}]}
    strategy: {canary: {maxSurge: 1}}
- apiVersion: argoproj.io/v1alpha1
  kind: AnalysisTemplate
  metadata: {name: gate}
  spec:
    metrics:
    - name: errors
      successCondition: result[0] < 5
      provider: {prometheus: {address: "http://prometheus", query: sum(errors)}}
- apiVersion: networking.istio.io/v1
  kind: VirtualService
  metadata: {name: shop}
  spec: {hosts: [shop], http: [{name: main, route: [{destination: {host: shop}}]}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: shop}
  spec: {ingressClassName: alb}
- apiVersion: autoscaling/v2
  kind: HorizontalPodAutoscaler
  metadata: {name: shop}
  spec:
    maxReplicas: 5
    scaleTargetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: other}
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: shop}
  spec:
    replicas: 2
    selector: {matchLabels: {app: shop}}
    template:
      metadata: {labels: {app: shop}}
      spec: {containers: [{name: app, image: "shop:1"}]}
- apiVersion: getambassador.io/v3alpha1
  kind: Mapping
  metadata: {name: shop}
  spec: {prefix: /, service: shop}
bugs:
  bug-rollouts-upgrade-rehashes-pods:
    triggers: {status: {stableRS: 5d8f7c}}
    spares: {status: null}
  bug-rollouts-upgrade-rehashes-steps:
    triggers: {status: {stableRS: 5d8f7c, currentPodHash: 6b9c4d}, spec.strategy.canary.steps: [{analysis: {templates: [{templateName: gate}]}}]}
    spares: {status: null}
    spares-metadata: {spec.strategy.canary.steps: [{analysis: {templates: [{templateName: gate}], analysisRunMetadata: {}}}]}
  bug-rollouts-upgrade-rehashes-experiments:
    triggers: {status: {stableRS: 5d8f7c, currentPodHash: 6b9c4d}, spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary}]}}]}
    spares: {status: null}
  bug-rollouts-ingress-v1beta1:
    triggers: {}
  bug-rollouts-native-sidecar:
    triggers: {spec.template.spec.initContainers: [{name: proxy, image: 'proxy:1', restartPolicy: Always}]}
    spares: {spec.template.spec.initContainers: null}
  bug-rollouts-sleep-hook:
    triggers: {'spec.template.spec.containers[0].lifecycle': {preStop: {sleep: {seconds: 5}}}}
    spares: {'spec.template.spec.containers[0].lifecycle': null}
  bug-rollouts-spread-fields:
    triggers: {spec.template.spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, matchLabelKeys: [rollouts-pod-template-hash]}]}
    spares: {spec.template.spec.hostUsers: true, spec.template.spec.topologySpreadConstraints: [{maxSkew: 1, topologyKey: zone, whenUnsatisfiable: DoNotSchedule, nodeAffinityPolicy: Honor, nodeTaintsPolicy: Ignore}]}
  bug-rollouts-scheduling-fields:
    triggers: {spec.template.spec.affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, matchLabelKeys: [app]}]}}}
    spares: {spec.template.spec.affinity: null, 'spec.template.spec.containers[0].resizePolicy': [{resourceName: cpu, restartPolicy: NotRequired}]}
  bug-rollouts-later-pod-fields:
    triggers: {spec.template.spec.securityContext: {appArmorProfile: {type: RuntimeDefault}}}
    spares: {spec.template.spec.securityContext: {supplementalGroupsPolicy: Merge}}
  rollout-abort-stalls:
    triggers: {spec.replicas: 10, spec.strategy.canary.abortScaleDownDelaySeconds: 60, spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.steps: [{setWeight: 20}, {setWeight: 50}, {pause: {}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.abortScaleDownDelaySeconds: 0}
    spares-one-replica: {spec.replicas: 1}
    spares-one-weight: {spec.strategy.canary.steps: [{setWeight: 50}, {pause: {}}]}
    spares-no-steps: {spec.strategy.canary.steps: null}
  bug-rollouts-scaling-freezes-abort:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}, 'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy.canary.abortScaleDownDelaySeconds: 600}
    spares: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': other}
    spares-short-delay: {spec.strategy.canary.abortScaleDownDelaySeconds: 30}
  bug-rollouts-rollback-floods-stable:
    triggers: {spec.replicas: 4, spec.strategy.canary.steps: [{setWeight: 50}, {pause: {}}], spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.dynamicStableScale: null}
    spares-no-weight: {spec.strategy.canary.steps: [{pause: {}}]}
    spares-one-replica: {spec.replicas: 1}
  bug-rollouts-new-release-floods-stable:
    triggers: {spec.replicas: 4, spec.strategy.canary.steps: [{setWeight: 50}, {pause: {}}], spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.dynamicStableScale: null}
    spares-no-weight: {spec.strategy.canary.steps: [{pause: {}}]}
    spares-one-replica: {spec.replicas: 1}
  bug-rollouts-stable-leaves-at-once:
    triggers: {spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'spec.template.spec.containers[0].lifecycle': {preStop: {exec: {command: [sleep, '30']}}}}
  bug-rollouts-negative-weight:
    triggers: {spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.dynamicStableScale: null}
  bug-rollouts-abort-without-replicas:
    triggers: {spec.replicas: 0, spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.replicas: 1}
  bug-rollouts-full-promotion-overweight:
    triggers: {spec.replicas: 1, spec.strategy.canary.dynamicStableScale: true, spec.strategy.canary.steps: [{setCanaryScale: {replicas: 2}}, {pause: {}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.replicas: 2}
    spares-nginx: {spec.strategy.canary.trafficRouting: {nginx: {stableIngress: shop}}}
  bug-rollouts-abort-empties-canary-service:
    triggers: {spec.strategy.canary.canaryService: canary, spec.strategy.canary.trafficRouting: {nginx: {stableIngress: shop, additionalIngressAnnotations: {canary-by-header: beta}}}}
    spares: {spec.strategy.canary.trafficRouting.nginx.additionalIngressAnnotations: {canary-weight-total: '100'}}
  bug-rollouts-abort-empties-basic-service:
    triggers: {spec.strategy.canary.canaryService: canary}
    spares: {spec.strategy.canary.canaryService: null}
  bug-rollouts-abort-flaps-canary-service:
    triggers: {spec.strategy.canary.abortScaleDownDelaySeconds: 600, spec.strategy.canary.canaryService: canary, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.abortScaleDownDelaySeconds: 30}
  bug-rollouts-abort-readiness-gates:
    triggers: {spec.strategy.canary.canaryService: canary, spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}}
    spares: {spec.strategy.canary.pingPong: {pingService: ping, pongService: pong}}
  bug-rollouts-abort-when-promoted:
    triggers: {status: {abort: true, currentPodHash: 5d8f7c, stableRS: 5d8f7c}, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {status: null}
  bug-rollouts-rollback-window-steps:
    triggers: {spec.rollbackWindow: {revisions: 3}, spec.strategy.canary.scaleDownDelaySeconds: 600, spec.strategy.canary.steps: [{setWeight: 10}, {pause: {}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.scaleDownDelaySeconds: null}
  bug-rollouts-rollback-window-analysis:
    triggers: {spec.rollbackWindow: {revisions: 3}, spec.strategy.canary.analysis: {templates: [{templateName: gate}]}}
    spares: {spec.rollbackWindow: null}
    spares-post-promotion: {spec.strategy: {blueGreen: {activeService: shop, postPromotionAnalysis: {templates: [{templateName: gate}]}}}}
  bug-rollouts-rollback-window-floods:
    triggers: {spec.rollbackWindow: {revisions: 3}, spec.replicas: 10, spec.strategy.canary.steps: [{setWeight: 80}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.rollbackWindow: null}
  bug-rollouts-rollback-window-never-promotes:
    triggers: {spec.rollbackWindow: {revisions: 3}, spec.strategy: {blueGreen: {activeService: shop, autoPromotionEnabled: false}}}
    spares: {spec.rollbackWindow: null}
  bug-rollouts-rollback-window-awaits-analysis:
    triggers: {spec.rollbackWindow: {revisions: 3}, spec.strategy: {blueGreen: {activeService: shop, prePromotionAnalysis: {templates: [{templateName: gate}]}}}}
    spares: {spec.rollbackWindow: null}
  bug-rollouts-replica-set-conflicts:
    triggers: {}
  bug-rollouts-stale-rollout-loop:
    triggers: {}
  bug-rollouts-replicas-with-template:
    triggers: {spec.replicas: 3}
    spares: {spec.replicas: null}
  bug-rollouts-replicas-with-preview:
    triggers: {spec.replicas: 3, spec.strategy: {blueGreen: {activeService: shop, autoPromotionEnabled: false}}}
    spares: {spec.strategy: {blueGreen: {activeService: shop}}}
  bug-rollouts-second-release-stuck:
    triggers: {spec.strategy.canary.canaryService: canary}
    spares: {spec.strategy.canary.canaryService: null}
  bug-rollouts-scaling-loop:
    triggers: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': other}
  bug-rollouts-scaling-loses-status:
    triggers: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': other}
  bug-rollouts-canary-above-replicas:
    triggers: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy.canary.minPodsPerReplicaSet: 2, spec.replicas: 3, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'HorizontalPodAutoscaler:spec.minReplicas': 2}
  bug-rollouts-min-pods-above-replicas:
    triggers: {spec.strategy.canary.minPodsPerReplicaSet: 2, spec.replicas: 1, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.replicas: 2}
    spares-no-replicas: {spec.replicas: 0}
    spares-autoscaled: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, 'HorizontalPodAutoscaler:spec.minReplicas': 2}
  bug-rollouts-max-weight-hangs:
    triggers: {spec.strategy.canary.trafficRouting: {nginx: {stableIngress: shop}, maxTrafficWeight: 1000}}
    spares: {spec.strategy.canary.trafficRouting.maxTrafficWeight: 100}
  bug-rollouts-delay-beyond-deadline:
    triggers: {spec.strategy.canary.scaleDownDelaySeconds: 900, spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.progressDeadlineSeconds: 1200}
  bug-rollouts-blue-green-pause-times-out:
    triggers: {spec.progressDeadlineAbort: true, spec.strategy: {blueGreen: {activeService: shop, autoPromotionEnabled: false}}}
    spares: {spec.strategy: {blueGreen: {activeService: shop}}}
  bug-rollouts-pause-times-out:
    triggers: {spec.progressDeadlineAbort: true, spec.paused: true}
    spares: {spec.paused: null}
  bug-rollouts-paused-loop:
    triggers: {spec.paused: true}
    spares: {spec.paused: null}
  bug-rollouts-paused-does-not-scale:
    triggers: {spec.paused: true, 'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop}
    spares: {spec.paused: null}
  bug-rollouts-restart-during-release:
    triggers: {spec.restartAt: '2025-01-01T00:00:00Z'}
    spares: {spec.restartAt: null}
  bug-rollouts-anti-affinity-panic:
    triggers: {spec.strategy.canary.antiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {}}, spec.template.spec.affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchExpressions: [{key: rollouts-pod-template-hash, operator: Exists}]}}]}}}
    spares: {spec.strategy.canary.antiAffinity: null}
  bug-rollouts-old-pods-stay:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.trafficRouting: null}
  bug-rollouts-deadline-removed:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.trafficRouting: null}
  bug-rollouts-min-pods-stall-abort:
    triggers: {spec.replicas: 10, spec.strategy.canary: {minPodsPerReplicaSet: 2, dynamicStableScale: true, steps: [{setWeight: 0}, {setWeight: 10}], trafficRouting: {istio: {virtualService: {name: shop}}}}}
    spares: {spec.replicas: 11}
  bug-rollouts-stable-not-scaled:
    triggers: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy: {blueGreen: {activeService: shop, postPromotionAnalysis: {templates: [{templateName: gate}]}}}}
    spares: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': other}
  bug-rollouts-deployment-scaled-up-again:
    triggers: {spec.workloadRef: {apiVersion: apps/v1, kind: Deployment, name: shop, scaleDown: progressively}}
    spares: {metadata.annotations: {rollout.argoproj.io/revision: '2'}}
  bug-rollouts-scale-down-forbidden:
    triggers: {spec.workloadRef: {apiVersion: apps/v1, kind: Deployment, name: shop, scaleDown: onsuccess}}
    spares: {'Deployment:spec.replicas': 0}
  bug-rollouts-deployment-stays-after-analysis:
    triggers: {spec.workloadRef: {apiVersion: apps/v1, kind: Deployment, name: shop, scaleDown: onsuccess}, spec.strategy: {blueGreen: {activeService: shop, postPromotionAnalysis: {templates: [{templateName: gate}]}}}}
    spares: {'Deployment:spec.replicas': 0}
  bug-rollouts-deployment-stays-after-revision:
    triggers: {spec.workloadRef: {apiVersion: apps/v1, kind: Deployment, name: shop, scaleDown: progressively}, metadata.annotations: {rollout.argoproj.io/revision: '2'}}
    spares: {metadata.annotations: {rollout.argoproj.io/revision: '1'}}
  bug-rollouts-role-metadata-race:
    triggers: {spec.strategy.canary.canaryMetadata: {labels: {role: canary}}}
    spares: {spec.strategy.canary.canaryMetadata: null}
  bug-rollouts-role-metadata-not-retried:
    triggers: {spec.strategy.canary.canaryMetadata: {labels: {role: canary}}}
    spares: {spec.strategy.canary.canaryMetadata: null}
  bug-rollouts-role-label-removed:
    triggers: {spec.template.metadata.labels.role: stable, spec.strategy.canary.canaryMetadata: {labels: {role: canary}}}
    spares: {spec.strategy.canary.stableMetadata: {labels: {role: stable}}}
    spares-active: {spec.strategy: {blueGreen: {activeService: shop, previewMetadata: {labels: {role: preview}}, activeMetadata: {labels: {role: stable}}}}}
  bug-rollouts-subsets-first-release:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}}
    spares: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares-new-service: {'Deployment:metadata.name': other}
  bug-rollouts-subsets-abort-blocked:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}}
    spares: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
  bug-rollouts-subsets-weighted-early:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}}
    spares: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
  bug-rollouts-subsets-deadline-blocked:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}}
    spares: {spec.strategy.canary.canaryService: canary}
  bug-rollouts-subset-switched-before-weight:
    triggers: {spec.strategy.canary.steps: [{setWeight: 20}, {pause: {}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}}
    spares: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares-no-weight: {spec.strategy.canary.steps: [{pause: {}}]}
  bug-rollouts-subsets-pooled:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}, destinationRule: {name: shop, canarySubsetName: canary, stableSubsetName: stable}}}, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}]}
    spares: {spec.strategy.canary.steps: null}
  bug-rollouts-route-fields-dropped:
    triggers: {'VirtualService:spec.http[0].timeout': 5s, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}, managedRoutes: [{name: beta}]}}
    spares: {'VirtualService:spec.http[0].timeout': null}
  bug-rollouts-tls-only-routes:
    triggers: {spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}, 'VirtualService:spec': {hosts: [shop], tcp: [{route: [{destination: {host: shop}}]}]}}
    spares: {'VirtualService:spec.http': [{name: main, route: [{destination: {host: shop}}]}]}
  bug-rollouts-header-route-with-workload-ref:
    triggers: {spec.replicas: 2, spec.workloadRef: {apiVersion: apps/v1, kind: Deployment, name: shop}, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.workloadRef: null}
  bug-rollouts-header-route-duplicated:
    triggers: {spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}, {setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '2'}}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}, {setHeaderRoute: {name: beta}}, {setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '2'}}]}}]}
    spares-two-routes: {spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}, {setHeaderRoute: {name: gamma, match: [{headerName: beta, headerValue: {exact: '2'}}]}}]}
  bug-rollouts-header-route-to-no-pods:
    triggers: {spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: null}
  bug-rollouts-header-route-lost:
    triggers: {spec.strategy.canary.steps: [{setCanaryScale: {replicas: 1}}, {setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}, {pause: {}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'spec.strategy.canary.steps[0].setCanaryScale.replicas': 2}
    spares-one-replica: {spec.replicas: 1, 'spec.strategy.canary.steps[0].setCanaryScale.replicas': 2}
  bug-rollouts-header-step-skipped:
    triggers: {'HorizontalPodAutoscaler:spec.scaleTargetRef.name': shop, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: null}
  bug-rollouts-alb-without-annotations:
    triggers: {spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}}
    spares: {'Ingress:metadata.annotations': {team: shop}}
  bug-rollouts-alb-header-values:
    triggers: {spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: team, headerValue: {exact: a}}, {headerName: team, headerValue: {exact: b}}]}}]}
    spares: {'spec.strategy.canary.steps[0].setHeaderRoute.match[1].headerName': zone}
  bug-rollouts-alb-header-on-all-hosts:
    triggers: {spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}, spec.strategy.canary.stableService: shop, spec.strategy.canary.steps: [{setHeaderRoute: {name: beta, match: [{headerName: beta, headerValue: {exact: '1'}}]}}], 'Ingress:spec.rules': [{host: shop.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: use-annotation}}}}]}}, {host: blog.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: blog, port: {name: use-annotation}}}}]}}]}
    spares: {'Ingress:spec.rules[1]': {host: www.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: shop, port: {name: use-annotation}}}}]}}}
    spares-canary-host: {spec.strategy.canary.canaryService: blog}
  bug-rollouts-alb-last-weight-unverified:
    triggers: {spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}, status: {alb: {loadBalancer: {name: a, arn: b}}}}
    spares: {spec.strategy.canary.steps: [{setWeight: 100}]}
  bug-rollouts-alb-status-stale:
    triggers: {spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}, spec.strategy.canary.pingPong: {pingService: ping, pongService: pong}, spec.strategy.canary.analysis: {templates: [{templateName: gate}], args: [{name: group, valueFrom: {fieldRef: {fieldPath: status.alb.canaryTargetGroup.name}}}]}}
    spares: {spec.strategy.canary.pingPong: null}
  bug-rollouts-alb-status-refused:
    triggers: {status: {alb: {canaryTargetGroup: {name: a, arn: b}}}}
    spares: {status: null}
  bug-rollouts-traefik-group-flag:
    triggers: {spec.strategy.canary.trafficRouting: {traefik: {weightedTraefikServiceName: shop}}}
    spares: {spec.strategy.canary.trafficRouting: null}
  bug-rollouts-ambassador-scheme-lost:
    triggers: {spec.strategy.canary.trafficRouting: {ambassador: {mappings: [shop]}}, 'Mapping:spec.service': 'https://shop:443'}
    spares: {'Mapping:spec.service': 'shop:80'}
    spares-tls: {'Mapping:spec.tls': upstream}
  bug-rollouts-plugin-folder-read-only:
    triggers: {spec.strategy.canary.trafficRouting: {plugins: {argoproj-labs/gatewayAPI: {httpRoute: shop}}}}
    spares: {spec.strategy.canary.trafficRouting: null}
  bug-rollouts-unweighted-experiment-panics:
    triggers: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}]}
  bug-rollouts-experiment-service-for-all:
    triggers: {metadata.name: checkout-service-of-the-european-shop-production, 'spec.template.spec.containers[0].ports': [{containerPort: 80}], spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary}]}}]}
    spares: {metadata.name: shop}
  bug-rollouts-experiment-port-fixed:
    triggers: {'spec.template.spec.containers[0].ports': [{containerPort: 80}], spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}], spec.strategy.canary.trafficRouting: {alb: {ingress: shop, servicePort: 80}}}
    spares: {'spec.template.spec.containers[0].ports': [{containerPort: 8080}]}
  bug-rollouts-experiment-ports-unnamed:
    triggers: {'spec.template.spec.containers[0].ports': [{name: http, containerPort: 80}, {name: admin, containerPort: 81}], spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {'spec.template.spec.containers[0].ports': null}
  bug-rollouts-experiment-service-deleted-early:
    triggers: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: null}
  bug-rollouts-experiment-destination-stays:
    triggers: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}, {name: t1, specRef: canary, weight: 5}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}]}
  bug-rollouts-experiment-empty-host:
    triggers: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary, weight: 5}]}}], spec.strategy.canary.trafficRouting: {istio: {virtualService: {name: shop}}}}
    spares: {spec.strategy.canary.steps: [{experiment: {duration: 5m, templates: [{name: t0, specRef: canary}]}}]}
  bug-rollouts-blue-green-analysis-cut-short:
    triggers: {spec.strategy: {blueGreen: {activeService: shop, prePromotionAnalysis: {templates: [{templateName: gate}]}}}}
    spares: {spec.strategy: {blueGreen: {activeService: shop}}}
    spares-manual: {spec.strategy.blueGreen.autoPromotionEnabled: false}
  bug-rollouts-retry-skips-promotion-gate:
    triggers: {spec.strategy: {blueGreen: {activeService: shop, autoPromotionEnabled: false, abortScaleDownDelaySeconds: 600}}}
    spares: {spec.strategy.blueGreen.abortScaleDownDelaySeconds: null}
  bug-rollouts-retry-aborts-again:
    triggers: {spec.strategy: {blueGreen: {activeService: shop, prePromotionAnalysis: {templates: [{templateName: gate}]}}}}
    spares: {spec.strategy: {blueGreen: {activeService: shop}}}
  bug-rollouts-preview-checkpoint-inherited:
    triggers: {spec.strategy: {blueGreen: {activeService: shop, autoPromotionEnabled: false, previewReplicaCount: 1}}}
    spares: {spec.strategy.blueGreen.previewReplicaCount: null}
  bug-rollouts-inconclusive-promotes:
    triggers: {'AnalysisTemplate:spec.metrics[0].failureCondition': 'result[0] > 9', spec.strategy.canary.analysis: {templates: [{templateName: gate}]}, spec.strategy.canary.steps: [{pause: {duration: 5m}}]}
    spares: {'AnalysisTemplate:spec.metrics[0].failureCondition': null}
  bug-rollouts-promoted-analysis-goes-on:
    triggers: {spec.strategy.canary.steps: [{analysis: {templates: [{templateName: gate}]}}, {analysis: {templates: [{templateName: gate}]}}]}
    spares: {spec.strategy.canary.steps: [{analysis: {templates: [{templateName: gate}]}}, {pause: {}}, {analysis: {templates: [{templateName: gate}]}}]}
  bug-rollouts-stopped-job-passes:
    triggers: {'AnalysisTemplate:spec.metrics[0].provider': {job: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: test, image: 'test:1'}]}}}}}, spec.strategy.canary.analysis: {templates: [{templateName: gate}]}}
    spares: {'AnalysisTemplate:spec.metrics[0].provider.job.spec.activeDeadlineSeconds': 60}
    spares-step: {spec.strategy.canary.analysis: null, spec.strategy.canary.steps: [{analysis: {templates: [{templateName: gate}]}}]}
  bug-rollouts-job-name-too-long:
    triggers: {'spec.metrics[0].provider': {job: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: test, image: 'test:1'}]}}}}}, 'spec.metrics[0].name': smoke-test-of-the-checkout}
    spares: {'spec.metrics[0].name': smoke-test-of-a-checkout}
  bug-rollouts-job-metadata-ignored:
    triggers: {'spec.metrics[0].provider': {job: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: test, image: 'test:1'}]}}}}}, 'spec.metrics[0].provider.job.metadata': {labels: {team: shop}}}
    spares: {'spec.metrics[0].provider.job.metadata': null}
  bug-rollouts-text-response-passes:
    triggers: {'spec.metrics[0].provider': {web: {url: 'http://check'}}, 'spec.metrics[0].successCondition': result contains "ok"}
    spares: {'spec.metrics[0].provider': {prometheus: {address: 'http://prometheus', query: up}}}
  bug-rollouts-cloudwatch-dimensions:
    triggers: {'spec.metrics[0].provider': {cloudWatch: {metricDataQueries: [{id: errors, metricStat: {period: 60, stat: Sum, metric: {namespace: shop, metricName: errors, dimensions: [{name: d0, value: a}, {name: d1, value: a}]}}}]}}}
    spares: {'spec.metrics[0].provider': {cloudWatch: {metricDataQueries: [{id: errors, metricStat: {period: 60, stat: Sum, metric: {namespace: shop, metricName: errors, dimensions: [{name: d0, value: a}]}}}]}}}
  bug-rollouts-datadog-v2-request:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*}'}}}
    spares: {'spec.metrics[0].provider': {datadog: {apiVersion: v1, query: 'sum:errors{*}'}}}
  bug-rollouts-datadog-v2-formula:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*} / sum:hits{*}'}}}
    spares: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{service:{{args.name}}-canary}.as_count()'}}}
  bug-rollouts-datadog-null-is-zero:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*}'}}}
    spares: {'spec.metrics[0].provider': {datadog: {apiVersion: v1, query: 'sum:errors{*}'}}}
  bug-rollouts-datadog-no-aggregator:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*}'}}}
    spares: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*}', aggregator: last}}}
  bug-rollouts-datadog-v1-aggregator:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v1, query: 'sum:errors{*}'}}}
    spares: {'spec.metrics[0].provider': {prometheus: {address: 'http://prometheus', query: up}}}
  bug-rollouts-datadog-grouped-query:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*} by {zone}'}}}
    spares: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors.standby{*}'}}}
  bug-rollouts-datadog-needs-address:
    triggers: {'spec.metrics[0].provider': {datadog: {apiVersion: v2, query: 'sum:errors{*}'}}}
    spares: {'spec.metrics[0].provider': {prometheus: {address: 'http://prometheus', query: up}}}
  bug-rollouts-graphite-no-series:
    triggers: {'spec.metrics[0].provider': {graphite: {address: 'http://graphite', query: target=a}}}
    spares: {'spec.metrics[0].provider.graphite.query': 'target=fallbackSeries(a, constantLine(0))'}
  bug-rollouts-managed-prometheus-headers:
    triggers: {'spec.metrics[0].provider': {prometheus: {address: 'https://aps-workspaces.example/workspaces/a', query: up, headers: [{key: X-Team, value: shop}]}}}
    spares: {'spec.metrics[0].provider.prometheus.address': 'http://prometheus'}
  bug-rollouts-managed-prometheus-unsigned:
    triggers: {'spec.metrics[0].provider': {prometheus: {address: 'https://aps-workspaces.eu-west-1.amazonaws.com/workspaces/a', query: up}}}
    spares: {'spec.metrics[0].provider.prometheus.authentication': {sigv4: {region: eu-west-1}}}
  bug-rollouts-sigv4-ignored:
    triggers: {'spec.metrics[0].provider': {prometheus: {address: 'https://monitoring.example', query: up, authentication: {sigv4: {region: eu-west-1}}}}}
    spares: {'spec.metrics[0].provider.prometheus.address': 'https://aps-workspaces.eu-west-1.amazonaws.com/workspaces/a'}
  bug-rollouts-kayenta-region:
    triggers: {'spec.metrics[0].provider': {kayenta: {address: 'http://kayenta', application: a, canaryConfigName: a, metricsAccountName: a, configurationAccountName: a, storageAccountName: a, threshold: {pass: 90, marginal: 75}, scopes: [{name: default, controlScope: {scope: a, region: west, step: 60, start: '2025-01-01T00:00:00Z', end: '2025-01-01T01:00:00Z'}, experimentScope: {scope: a, region: west, step: 60, start: '2025-01-01T00:00:00Z', end: '2025-01-01T01:00:00Z'}}]}}}
    spares: {'spec.metrics[0].provider': {prometheus: {address: 'http://prometheus', query: up}}}
