apiVersion: templates.gatekeeper.sh/v1beta1
kind: ConstraintTemplate
metadata: {name: ports}
spec:
  crd:
    spec:
      names: {kind: Ports}
      validation:
        openAPIV3Schema:
          minProperties: 1
          properties:
            ratio: {type: number, maximum: 2.5, exclusiveMaximum: true, multipleOf: 0.5, nullable: true}
            ports:
              type: array
              maxItems: 2
              x-kubernetes-list-type: map
              x-kubernetes-list-map-keys: [name]
              items:
                properties: {name: {type: string}}
                additionalProperties: false
                allOf: [{required: [name]}]
                oneOf: [{maxProperties: 1}, {required: [port]}]
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: K8sNativeValidation
          source: {validations: [{expression: size(variables.params.ports) == 0, message: no ports}]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Ports
metadata: {name: few}
spec:
  enforcementAction: warn
  match: {kinds: [{apiGroups: ['*'], kinds: ['*']}], excludedNamespaces: ['*-system'], scope: Namespaced}
  parameters: {ratio: 1.5, ports: [{name: a}, {name: b}]}
---
{apiVersion: v1, kind: ConfigMap, metadata: {generateName: c-}}
