kyverno-test.yaml:
  - apiVersion: cli.kyverno.io/v1alpha1
    kind: Test
    policies: [policy.yaml]
    resources: [map.yaml]
    targetResources: [target.yaml]
    clusterResources: [cluster.yaml]
    results:
      - {policy: m, resources: [c, t], result: pass, patchedResources: target.yaml, isMutatingPolicy: true}
      - {policy: g, resources: [c], result: pass, generatedResource: target.yaml, isGeneratingPolicy: true}
      - {policy: d, result: fail, isDeletingPolicy: true}
policy.yaml:
  - apiVersion: policies.kyverno.io/v1
    kind: MutatingPolicy
    metadata: {name: m}
    spec:
      matchConstraints: &maps
        resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [configmaps]}]
      evaluation: {mutateExisting: {enabled: true}}
      mutations:
        - {patchType: JSONPatch, jsonPatch: {expression: "[JSONPatch{op: 'add', path: '/data/b', value: 'c'}]"}}
  - apiVersion: policies.kyverno.io/v1
    kind: GeneratingPolicy
    metadata: {name: g}
    spec:
      matchConstraints: *maps
      generate: [{expression: "generator.Apply('default', [resource.Get('v1', 'configmaps', 'team', 't')])"}]
  - apiVersion: policies.kyverno.io/v1
    kind: DeletingPolicy
    metadata: {name: d}
    spec: {schedule: '@daily', matchConstraints: *maps, conditions: [{name: c, expression: has(object.data.a)}]}
map.yaml: [{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: b}}]
target.yaml: [{apiVersion: v1, kind: ConfigMap, metadata: {name: t}, data: {b: c}}]
cluster.yaml:
  - apiVersion: cli.kyverno.io/v1alpha1
    kind: ClusterResource
    spec: {resources: [{apiVersion: v1, kind: ConfigMap, metadata: {name: t, namespace: team}}]}
