# Model-written, with the same placeholders as validating.yaml.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: add-to-an-empty-map}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: ['*']}]
  variables:
    - {name: name, expression: object.metadata.name}
    - {name: wanted, expression: "variables.name != 'web'"}
  matchConditions: [{name: wanted, expression: variables.wanted}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "!has(object.data) ? [JSONPatch{op: 'add', path: '/data', value: {}}] : []"
    - patchType: JSONPatch
      jsonPatch:
        expression: "variables.name == 'db' ? [JSONPatch{op: 'add', path: '/data/a', value: '1'}] : []"
    - patchType: JSONPatch
      jsonPatch:
        expression: "[JSONPatch{op: 'add', path: '/data/b', value: '2'}] // with a comment"
---
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: by-namespace}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  matchConditions:
    - {name: prod, expression: "'env' in namespaceObject.metadata.labels"}
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration: {expression: "Object{spec: Object.spec{hostname: 'prod'}}"}
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: robots, namespace: usher}
spec:
  policyRefs: [{kind: MutatingPolicy, name: by-namespace}]
  matchConditions: [{name: robot, expression: "request.userInfo.username.startsWith('robot-')"}]
---
# Most objects lack this label, which must not deny them.
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: by-label, namespace: usher}
spec:
  policyRefs: [{kind: MutatingPolicy, name: by-namespace}]
  matchConditions:
    - name: owned
      expression: object.metadata.labels['owner'] == 'me' || oldObject.metadata.name == 'never'
---
# Its copies add these fields to the spec of a workload, which has none of them.
apiVersion: policies.kyverno.io/v1
kind: MutatingPolicy
metadata: {name: pod-paths}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          has(object.spec.nodeSelector) ? [] :
          [JSONPatch{op: 'add', path: '/spec/nodeSelector', value: {}}]
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/nodeSelector/pool', value: 'a'},
           JSONPatch{op: 'add', path: '/spec/activeDeadlineSeconds', value: 60}]
