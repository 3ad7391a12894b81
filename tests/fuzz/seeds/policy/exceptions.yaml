apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: tags}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
  matchConditions: [{name: named, expression: "object.metadata.?name.orValue('') != ''"}]
  variables: [{name: images, expression: 'object.spec.containers.map(c, c.image)'}]
  validations:
    - {expression: 'variables.images.all(i, i in exceptions.allowedImages)', message: no image}
  auditAnnotations: [{key: count, valueExpression: string(size(variables.images))}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: old}
spec:
  rules:
    - name: one
      match: {any: [{resources: {kinds: [Pod], namespaces: ['t*'], names: ['w?b']}}]}
      exclude: {any: [{subjects: [{kind: Group, name: admins}]}]}
      validate: {failureAction: Enforce, cel: {expressions: [{expression: has(object.spec.os)}]}}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: images, namespace: kyverno, labels: {polex.kyverno.io/priority: '2'}}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: tags}, {kind: MutatingPolicy, name: old}]
  images: [app]
  allowedValues: [a]
---
apiVersion: policies.kyverno.io/v1beta1
kind: PolicyException
metadata: {name: web, namespace: team}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: tags}, {kind: ClusterPolicy, name: old}]
  matchConditions: [{name: web, expression: "object.metadata.labels.app == 'web'"}]
  expiresAt: '2100-01-01T00:00:00Z'
  reportResult: pass
---
apiVersion: v1
kind: Pod
metadata: {name: web, labels: {app: web}}
spec: {containers: [{name: a, image: app}]}
---
{apiVersion: v1, kind: Pod, metadata: {name: wab}, spec: {containers: [{name: a, image: b}]}}
