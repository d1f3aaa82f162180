apiVersion: servegate.io/v1alpha1
kind: ServingPolicy
metadata: {name: production}
spec:
  priority: 10
  mode: strict
  rules:
    shadow-limit: {action: deny, params: {max: 3}}
  exceptions:
  - {rule: shadow-limit, namespace: fraud, name: scorer, reason: migration, expires: "2099-03-01"}
  custom:
  - id: owner-label
    kinds: [SeldonDeployment]
    expression: has(object.metadata.labels) && 'owner' in object.metadata.labels
    message: every model needs an owner label
    action: warn
