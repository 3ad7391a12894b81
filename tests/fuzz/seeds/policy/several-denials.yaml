apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: two}
spec:
  validationFailureAction: Enforce
  rules:
    - {name: b1, match: &maps {any: [{resources: {kinds: [ConfigMap]}}]}, validate: &never {cel: {expressions: [{expression: 'false'}]}}}
    - {name: a10, match: *maps, validate: *never}
    - {name: a9, match: *maps, validate: *never}
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: random}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [configmaps]}]
  validations: [{expression: 'false', messageExpression: 'random() + time.toCron(time.now())'}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
