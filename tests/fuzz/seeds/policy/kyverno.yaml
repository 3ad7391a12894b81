apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: args}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
  autogen: {podControllers: {controllers: [deployments, cronjobs]}}
  evaluation: {useServerSideApply: true, mutateExisting: {enabled: true}}
  variables: [{name: kind, expression: object.kind}]
  matchConditions: [{name: some, expression: "variables.kind != '' && has(object.spec.containers)"}]
  auditAnnotations: [{key: kind, valueExpression: string(variables.kind)}]
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, args: [], env: [Object.spec.containers.env{name: 'A'}]})}}
    - patchType: JSONPatch
      jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/metadata/labels', value: {}}]"}
---
apiVersion: policies.kyverno.io/v1beta1
kind: NamespacedValidatingPolicy
metadata: {name: images, namespace: team}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods], scope: Namespaced}
  validationActions: [Warn, Audit]
  webhookConfiguration: {timeoutSeconds: 5}
  variables: [{name: all, expression: 'object.spec.containers + object.spec.?initContainers.orValue([])'}]
  validations:
    - expression: variables.all.all(c, c.image.contains(':'))
      messageExpression: "'object.spec has no tag in ' + string(request.object.metadata.namespace)"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: team}
spec:
  template:
    spec:
      containers: [{name: app, image: app, env: [{name: A, value: '1'}, {name: A, value: '2'}]}]
