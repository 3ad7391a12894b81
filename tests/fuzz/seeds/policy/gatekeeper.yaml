apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: replicas}
spec:
  crd:
    spec:
      names: {kind: Replicas}
      validation:
        legacySchema: false
        openAPIV3Schema:
          type: object
          required: [most]
          properties:
            most: {type: integer, default: 3, minimum: 1, multipleOf: 1}
            teams:
              type: array
              x-kubernetes-list-type: set
              items: {type: string, pattern: '^[a-z]+$', maxLength: 9}
            mode: {type: string, enum: [a, b], anyOf: [{minLength: 1}], not: {enum: [c]}}
            notes: {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      operations: [CREATE, UPDATE]
      code:
        - engine: Rego
          source: {rego: package replicas}
        - engine: K8sNativeValidation
          source:
            failurePolicy: Fail
            matchCondition: [{name: has-spec, expression: has(variables.anyObject.spec)}]
            variables: [{name: own, expression: params.metadata.name}]
            validations:
              - expression: variables.anyObject.spec.replicas <= variables.params.most
                messageExpression: "'too many for ' + variables.own"
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Replicas
metadata: {name: few}
spec:
  enforcementAction: scoped
  scopedEnforcementActions:
    - {action: deny, enforcementPoints: [{name: validation.gatekeeper.sh}]}
    - {action: warn, enforcementPoints: [{name: '*'}]}
  match:
    kinds: [{apiGroups: ['', apps], kinds: [Deployment, Namespace]}]
    scope: '*'
    namespaces: ['te*']
    excludedNamespaces: [kube-system]
    labelSelector: {matchExpressions: [{key: exempt, operator: DoesNotExist}]}
    namespaceSelector: {matchLabels: {env: prod}}
    name: '*eb*'
    source: All
  parameters: {teams: [web], mode: a, notes: {a: 1}, unknown: 1}
---
apiVersion: config.gatekeeper.sh/v1alpha1
kind: Config
metadata: {name: config}
spec: {match: [{excludedNamespaces: [a], processes: [sync]}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: team, labels: {env: prod}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 4}
