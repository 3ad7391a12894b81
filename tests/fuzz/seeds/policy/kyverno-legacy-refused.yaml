apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: old}
spec:
  rules:
  - name: loop
    preconditions: {all: [{key: "{{ request.operation }}", operator: Equals, value: CREATE}]}
    validate: {foreach: [{list: a, context: [{name: c, configMap: {name: c}}], deny: {}}]}
  - {name: patch, mutate: {patchStrategicMerge: {a: b}, targets: [{}]}}
  - {name: level, validate: {podSecurity: {level: baseline}}, generate: {clone: {}}}
