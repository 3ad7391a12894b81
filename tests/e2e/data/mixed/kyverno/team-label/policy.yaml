apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: team-label}
spec:
  matchConstraints:
    namespaceSelector: {matchLabels: {mixed: "yes"}}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  validations:
    - {expression: "object.metadata.?labels.team.hasValue()", message: a pod needs a team}
