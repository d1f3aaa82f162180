# Every object in examples/shop passes its CRD, and three of them do not do what they seem to.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: cart, namespace: shop}
spec:
  replicas: 10
  selector:
    matchLabels: {app: cart}
  template:
    metadata:
      labels: {app: cart}
    spec:
      containers:
      - {name: cart, image: "example.com/cart:2.0", ports: [{containerPort: 8080}]}
  strategy:
    canary:
      stableService: cart-stable
      canaryService: cart-canary
      trafficRouting:
        istio:
          virtualService: {name: cart, routes: [main]}
      steps:
      - setWeight: 10
      - analysis:
          templates: [{templateName: success-rate}]
      - setWeight: 50
      - pause: {duration: 1h}
