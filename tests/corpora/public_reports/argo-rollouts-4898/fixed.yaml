apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: shop}
spec:
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
      - {name: shop, image: 'shop:1'}
  strategy:
    canary:
      stableService: stable
      canaryService: canary
      trafficRouting:
        nginx: {stableIngress: shop}
      steps: [{setWeight: 20}, {setWeight: 50}, {pause: {}}]
      dynamicStableScale: true
---
apiVersion: v1
kind: Service
metadata: {name: stable}
spec:
  selector: {app: shop}
  ports:
  - {port: 80}
---
apiVersion: v1
kind: Service
metadata: {name: canary}
spec:
  selector: {app: shop}
  ports:
  - {port: 80}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop}
spec:
  ingressClassName: nginx
  rules:
  - http:
      paths:
      - path: /stable
        pathType: Prefix
        backend:
          service:
            name: stable
            port: {number: 80}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: argo-rollouts, namespace: argo-rollouts}
spec:
  replicas: 1
  template:
    spec:
      serviceAccountName: argo-rollouts
      containers:
      - name: argo-rollouts
        image: argo-rollouts:v1.9.1
        args: []
    metadata:
      labels: {app: argo-rollouts}
  selector:
    matchLabels: {app: argo-rollouts}
