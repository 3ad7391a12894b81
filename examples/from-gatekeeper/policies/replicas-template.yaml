apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: maxreplicas
spec:
  crd:
    spec:
      names:
        kind: MaxReplicas
      validation:
        openAPIV3Schema:
          type: object
          properties:
            max: {type: integer}
  targets:
  - target: admission.k8s.gatekeeper.sh
    code:
    - engine: K8sNativeValidation
      source:
        validations:
        - expression: variables.anyObject.spec.?replicas.orValue(1) <= variables.params.max
          messageExpression: "'at most ' + string(variables.params.max) + ' replicas are allowed'"
