apiVersion: policies.kyverno.io/v1
kind: NamespacedGeneratingPolicy
metadata: {name: g, namespace: team}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: ["*"], resources: [configmaps]}]
  variables: [{name: labels, expression: "{'a': object.metadata.name}"}]
  generate:
  - expression: generator.Apply([object, resource.List('v1', 'configmaps')])
  - template:
      interpolate: cel
      value: |
        apiVersion: v1
        kind: Secret
        metadata: &meta
          name: (( object.metadata.name ))-(( size(":)") ))
          labels: (( variables.labels ))
        stringData: {<<: *meta, '\((a))': 'b \(( c'}
        ---
        (( object ))
---
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata: {name: d}
spec:
  schedule: "*/5 1-3 L * ?"
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]
  conditions: [{name: c, expression: "object.data.a == 'b'"}]
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: team}, data: {a: b}}
