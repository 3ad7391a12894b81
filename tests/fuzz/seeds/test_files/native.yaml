test.yaml:
  - apiVersion: usher.internal/v1
    kind: PolicyTest
    defaults: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: b}}}
    tests:
      - {name: a, set: {data.a: c}, now: '2025-01-01T00:00:00Z', expect: {violations: [b], excepted: false}}
      - {name: b, update: {data.a: d}, expect: {generated: [{kind: ConfigMap}], deleted: true}}
      - {name: c, user: {username: ann}, expect: {fields: {data.a: x}, warnings: [w]}}
policy.yaml:
  - apiVersion: policies.kyverno.io/v1
    kind: ValidatingPolicy
    metadata: {name: p}
    spec:
      matchConstraints: &maps
        resourceRules: [{apiGroups: [''], apiVersions: [v1], operations: ['*'], resources: [configmaps]}]
      validationActions: [Audit]
      validations: [{expression: "object.data.a == 'b'"}]
  - apiVersion: policies.kyverno.io/v1
    kind: GeneratingPolicy
    metadata: {name: g}
    spec: {matchConstraints: *maps, generate: [{expression: "generator.Apply('team', [object])"}]}
