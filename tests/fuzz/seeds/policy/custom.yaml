apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: merge}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [pods, widgets]}
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, env: [Object.spec.containers.env{name: 'A', value: c.image}]})}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: merge}
spec:
  policyName: merge
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {x-kubernetes-int-or-string: true, default: 1}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                ratios: {type: object, additionalProperties: {type: number, nullable: true}}
                containers:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties: {name: {type: string}}
---
apiVersion: example.test/v1
kind: Widget
metadata:
  name: web
  namespace: team
  annotations: {/spec/ratios: '{"a":1.5,"b":null}'}
spec:
  tags: [a]
  containers:
  - {name: a, image: b}
