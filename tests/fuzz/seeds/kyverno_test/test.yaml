apiVersion: cli.kyverno.io/v1alpha1
kind: Test
metadata: {name: t}
Policies: [policy.yaml]
resources: &files [pods.yaml]
targetResources: *files
values:
  GlobalValues: {request.operation: UPDATE}
  namespaceSelector: [{name: team, labels: {a: b}}]
  policies: [{name: p, resources: [{name: web, values: {request.operation: DELETE}}]}]
  subresources:
    - {subresource: {name: pods/binding, kind: Binding}, parentResource: {name: pods, version: v1}}
results:
  - &first {policy: p, rule: r, resources: [team/web], result: pass, isMUtatingPolicy: true}
  - {<<: *first, Result: fail, operation: DELETE, resourceSpecs: [{version: v1, name: web}]}
