apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: reads}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}]
  variables:
    - {name: gvr, expression: "resource.ToGVR('v1', 'ConfigMap')"}
  validations:
    - expression: resource.Get(variables.gvr, request.namespace, 'limits') != null
    - expression: "resource.List('v1', 'configmaps', '', {'for': request.name}).items.size() < 9"
    - expression: "resource.list('toys.test/v1', 'toys', 'team', {'a': 'b'}).items == []"
    - expression: image.GetMetadata('web:1').config.os == 'linux'
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: own, namespace: team}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['*']}]
  validations:
    - expression: resource.Get('v1', 'pods/status', request.name) == null
    - expression: >-
        resource.Post('authorization.k8s.io/v1', 'subjectaccessreviews', {'spec': {'user': dyn('a'),
        'resourceAttributes': dyn({'namespace': 'team', 'resource': 'pods'})}}).status.allowed
        == true
---
apiVersion: cli.kyverno.io/v1alpha1
kind: Context
spec:
  resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: limits, namespace: team}}]
  images: [{image: 'web:1', config: {os: linux}}]
---
{apiVersion: toys.test/v1, kind: Toy, metadata: {name: t, namespace: team}}
