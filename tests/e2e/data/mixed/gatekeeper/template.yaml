apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: mostkeys}
spec:
  crd:
    spec:
      names: {kind: MostKeys}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            most: {type: integer, default: 2}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: K8sNativeValidation
          source:
            validations:
              - expression: size(variables.anyObject.?data.orValue({})) <= variables.params.most
                messageExpression: "'more than ' + string(variables.params.most) + ' keys'"
