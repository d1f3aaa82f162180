# A small CRD of our own making, in the place of Flagger's.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: canaries.flagger.app}
spec:
  group: flagger.app
  names: {kind: Canary, plural: canaries}
  scope: Namespaced
  versions:
  - name: v1beta1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              targetRef: {type: object, additionalProperties: {type: string}}
              service: {type: object, properties: {port: {type: number}}}
              analysis:
                type: object
                properties:
                  interval: {type: string}
                  threshold: {type: number}
                  stepWeight: {type: number}
                  maxWeight: {type: number}
