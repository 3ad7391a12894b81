# A custom resource with one field for each thing that a schema can say about merging and defaults.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.test.usher.internal}
spec:
  group: test.usher.internal
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {type: integer, default: 3}
                ratio: {type: number}
                enabled: {type: boolean}
                note: {type: string, nullable: true, default: none}
                since: {type: string, format: date-time}
                port: {x-kubernetes-int-or-string: true}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                args: {type: array, items: {type: string, default: arg}}
                tags: {type: array, items: {type: string}, x-kubernetes-list-type: set}
                retry:
                  type: object
                  default: {}
                  properties:
                    limit: {type: integer, default: 5}
                    mode: {type: string}
                frozen:
                  type: object
                  x-kubernetes-map-type: atomic
                  additionalProperties: {type: string}
                routes:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [port, host]
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: {type: integer}
                      host: {type: string, default: a}
                      weight: {type: integer, default: 1}
                      path: {type: string}
                pools:
                  type: object
                  additionalProperties:
                    type: object
                    default: {}
                    properties:
                      zones: {type: array, items: {type: string}}
                      count: {type: integer, default: 1}
                loose:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                  properties:
                    level: {type: integer, default: 1}
                    inner: {type: object, properties: {known: {type: string}}}
                child:
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
