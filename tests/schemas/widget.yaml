# A CRD with every keyword that validation translates, and an object that uses each.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - name: v1alpha1
    served: false
    storage: false
    schema: {openAPIV3Schema: {type: object}}
  - name: v1
    served: true
    storage: true
    subresources: {status: {}}
    schema:
      openAPIV3Schema:
        type: object
        required: [spec]
        properties:
          status:
            type: object
            properties: {ready: {type: boolean}}
          spec:
            type: object
            required: [image, policy]
            properties:
              image: {type: string, minLength: 1, maxLength: 8, description: Left out.}
              policy: {type: string, enum: [Always, Never], default: Always}
              replicas: {type: integer, format: int32, minimum: 0, maximum: 100}
              ratio: {type: number, minimum: 0, exclusiveMinimum: true}
              paused: {type: boolean}
              interval: {type: string, pattern: '^\d+(m|s)$'}
              owner: {type: string, nullable: true}
              since: {type: string, format: date-time}
              surge:
                x-kubernetes-int-or-string: true
                anyOf: [{type: integer}, {type: string}]
                pattern: '^\d+%$'
              tags: {type: array, x-kubernetes-list-type: set, maxItems: 3, items: {type: string}}
              limits: {type: object, additionalProperties: {type: integer}}
              ports:
                type: array
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [port, protocol]
                items:
                  type: object
                  required: [port]
                  properties:
                    port: {type: integer}
                    protocol: {type: string, default: TCP}
              match:
                type: object
                oneOf: [{required: [exact]}, {required: [prefix]}]
                properties: {exact: {type: string}, prefix: {type: string}}
              plugin:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                properties:
                  timeout:
                    type: object
                    properties: {seconds: {type: integer}}
              volumes: {type: array, x-kubernetes-preserve-unknown-fields: true, items: {type: object}}
              job:
                type: object
                x-kubernetes-embedded-resource: true
                x-kubernetes-preserve-unknown-fields: true
              strategy:
                type: object
                properties:
                  canary:
                    type: object
                    properties:
                      steps:
                        type: array
                        items:
                          type: object
                          properties:
                            setWeight: {type: integer}
                            pause:
                              type: object
                              properties: {duration: {type: string}}
---
apiVersion: example.com/v1
kind: Widget
metadata:
  name: one
  labels: {app: one}
  annotations: {example.com/note: text}
  finalizers: [example.com/keep]
spec:
  image: app
  policy: Never
  replicas: 2
  ratio: 0.5
  paused: false
  interval: 10s
  owner: me
  surge: 10%
  tags: [a, b]
  limits: {cpu: 1, "80": 2}
  ports: [{port: 80}, {port: 80, protocol: UDP}]
  match: {exact: /}
  plugin: {any: {thing: 1}, timeout: {seconds: 3}}
  volumes: [{name: data}]
  job: {apiVersion: batch/v1, kind: Job, metadata: {labels: {a: b}}, spec: {}}
  strategy:
    canary:
      steps: [{setWeight: 10}, {pause: {duration: 1m}}]
status: {ready: true}
