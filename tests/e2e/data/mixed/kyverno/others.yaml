apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: add-subdomain}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {mixed: "yes"}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: 'Object{spec: Object.spec{subdomain: "general"}}'
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: allowed-colours, namespace: mixed}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}
  matchConditions:
    - {name: has a colour, expression: "object.?data.colour.hasValue()"}
  validations:
    - expression: object.data.colour in resource.Get('v1', 'configmaps', 'colours').data
      messageExpression: "string(object.data.colour) + ' is not on the list'"
---
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata: {name: welcome}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [limitranges], operations: ["*"]}
  generate:
    - expression: >-
        generator.Apply(object.metadata.namespace, [resource.Get('v1', 'secrets', 'default', 'pull')])
