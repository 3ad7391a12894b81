apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: names}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  variables: [{name: all, expression: 'object.spec.containers + object.spec.?initContainers.orValue([])'}]
  matchConditions: [{name: some, expression: size(variables.all) > 0}]
  validations:
    - expression: variables.all.all(c, c.name in ['a', 1] || c.?image.orValue('') != request.name)
      messageExpression: "'no ' + object.metadata.name"
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedMutatingPolicy
metadata: {name: owner, namespace: team}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: "Object{metadata: Object.metadata{labels: {'a': 'b'}}}"}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: web, namespace: kyverno}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: names}, {kind: NamespacedMutatingPolicy, name: owner}]
  matchConditions: [{name: web, expression: "object.metadata.labels.app == 'web'"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: web}
spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: b, image: web}]}}}}}
