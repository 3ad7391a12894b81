apiVersion: test.gatekeeper.sh/v1alpha1
kind: Suite
metadata:
  name: replicas
tests:
- name: ten-replicas
  template: policies/replicas-template.yaml
  constraint: policies/replicas.yaml
  cases:
  - name: three
    object: small.yaml
    assertions:
    - violations: no
  - name: thirty
    object: large.yaml
    assertions:
    - {violations: 1, message: at most 10}
