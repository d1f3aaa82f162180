apiVersion: servegate.io/v1alpha1
kind: ClusterState
objects:
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: istiod
    namespace: istio-system
    labels:
      app: istiod
  spec:
    replicas: 1
    template:
      spec:
        containers:
        - name: discovery
          image: docker.io/istio/pilot:1.30.3
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: seldon-controller-manager
    namespace: seldon-system
    labels:
      control-plane: seldon-controller-manager
  spec:
    replicas: 1
    template:
      spec:
        containers:
        - name: manager
          image: docker.io/seldonio/seldon-core-operator:1.17.1
          env:
          - name: ISTIO_ENABLED
            value: "true"
- apiVersion: servegate.io/v1alpha1
  kind: ServingPolicy
  metadata:
    name: production
  spec:
    custom:
    - action: warn
      expression: has(object.metadata.labels) && 'owner' in object.metadata.labels
      id: owner-label
      kinds:
      - SeldonDeployment
      message: every model needs an owner label
    exceptions:
    - expires: '2099-03-01'
      name: scorer
      namespace: fraud
      reason: migration
      rule: shadow-limit
    mode: strict
    priority: 10
    rules:
      shadow-limit:
        action: deny
        params:
          max: 3
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: virtualservices.networking.istio.io
  spec:
    versions:
    - name: v1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                http:
                  items:
                    properties:
                      mirrors:
                        type: array
    - name: v1beta1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                http:
                  items:
                    properties:
                      mirrors:
                        type: array
    - name: v1alpha3
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                http:
                  items:
                    properties:
                      mirrors:
                        type: array
- apiVersion: apiextensions.k8s.io/v1
  kind: CustomResourceDefinition
  metadata:
    name: rollouts.argoproj.io
  spec:
    versions:
    - name: v1alpha1
      schema:
        openAPIV3Schema:
          properties:
            spec:
              properties:
                strategy:
                  properties:
                    canary:
                      properties:
                        trafficRouting:
                          properties:
                            alb:
                              properties:
                                annotationPrefix: {}
                                ingress: {}
                                ingresses: {}
                                rootService: {}
                                servicePort: {}
                                stickinessConfig: {}
- apiVersion: v1
  kind: Namespace
  metadata:
    name: default
    labels:
      kubernetes.io/metadata.name: default
- apiVersion: v1
  kind: Namespace
  metadata:
    name: istio-system
    labels:
      kubernetes.io/metadata.name: istio-system
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-node-lease
    labels:
      kubernetes.io/metadata.name: kube-node-lease
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-public
    labels:
      kubernetes.io/metadata.name: kube-public
- apiVersion: v1
  kind: Namespace
  metadata:
    name: kube-system
    labels:
      kubernetes.io/metadata.name: kube-system
- apiVersion: v1
  kind: Namespace
  metadata:
    name: seldon-system
    labels:
      kubernetes.io/metadata.name: seldon-system
- apiVersion: v1
  kind: Namespace
  metadata:
    name: servegate
    labels:
      kubernetes.io/metadata.name: servegate
      name: servegate
