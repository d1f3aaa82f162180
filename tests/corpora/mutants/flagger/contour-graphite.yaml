apiVersion: apps/v1
kind: Deployment
metadata: {name: flagger}
spec:
  selector: {matchLabels: {app: flagger}}
  template:
    metadata: {labels: {app: flagger}}
    spec:
      containers:
      - name: flagger
        image: ghcr.io/fluxcd/flagger:1.44.0
        args: [-mesh-provider=contour]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: shop}
spec:
  selector: {matchLabels: {app: shop}}
  template:
    metadata: {labels: {app: shop}}
    spec:
      containers:
      - name: app
        image: shop:1
        ports: [{name: http, containerPort: 8080}]
---
apiVersion: flagger.app/v1beta1
kind: MetricTemplate
metadata: {name: errors}
spec:
  provider: {type: graphite, address: "http://prometheus:9090"}
  query: target=errors.{{ target }}
---
apiVersion: flagger.app/v1beta1
kind: Canary
metadata: {name: shop}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: shop}
  service:
    port: 80
    targetPort: 8080
    timeout: 5s
    match: [{uri: {prefix: /shop}}]
    retries: {attempts: 3, perTryTimeout: 1s, retryOn: 5xx}
  analysis:
    interval: 10s
    threshold: 1
    stepWeight: 50
    maxWeight: 50
    metrics:
    - {name: errors, interval: 1m, templateRef: {name: errors}, thresholdRange: {max: 5}}
