kyverno-test.yaml:
  - apiVersion: cli.kyverno.io/v1alpha1
    kind: Test
    metadata: {name: t}
    Policies: [policy.yaml]
    exceptions: [exception.yaml]
    resources: [pods.yaml]
    variables: values.yaml
    userinfo: user.yaml
    context: context.yaml
    results:
      - {policy: p, resources: [team/web, db], kind: Pod, result: pass, isValidatingPolicy: true}
      - {policy: old, rule: r, Result: fail, operation: DELETE, resourceSpecs: [{version: v1, kind: Pod, name: db}]}
policy.yaml:
  - apiVersion: policies.kyverno.io/v1
    kind: ValidatingPolicy
    metadata: {name: p}
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [pods]}]
      validations:
        - expression: resource.Get('v1', 'secrets', 'team', 's') != null && image.GetMetadata('web') != null
  - apiVersion: kyverno.io/v1
    kind: ClusterPolicy
    metadata: {name: old}
    spec:
      background: false
      rules:
        - name: r
          match: {any: [{resources: {kinds: [Pod, Pod/binding]}, roles: ['team:edit']}]}
          validate: {cel: {expressions: [{expression: 'false'}]}}
exception.yaml:
  - apiVersion: policies.kyverno.io/v1
    kind: PolicyException
    metadata: {name: e}
    spec:
      policyRefs: [{kind: ValidatingPolicy, name: p}]
      matchConditions: [{name: db, expression: "request.name == 'db'"}]
pods.yaml:
  - {apiVersion: v1, kind: Pod, metadata: {name: web, namespace: team, labels: null}}
  - {apiVersion: v1, kind: Pod, metadata: {name: db}}
  - {apiVersion: v1, kind: Binding, metadata: {name: db}}
values.yaml: |
  GlobalValues: &update {request.operation: UPDATE}
  namespaceSelector: [{name: team, labels: {a: b}}]
  policies: [{name: p, resources: [{name: web, Values: {<<: *update}}]}]
  subresources:
    - {subresource: {name: pods/binding, kind: Binding, version: v1}, parentResource: {name: pods, kind: Pod, version: v1}}
user.yaml: [{userInfo: {username: ann, groups: [devs]}, roles: ['team:edit'], clusterRoles: [view]}]
context.yaml:
  - spec:
      resources: [{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: team}}]
      images: [{image: web}]
