apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-host-network
spec:
  validationFailureAction: Enforce
  rules:
  - name: host-network
    match:
      any:
      - resources:
          kinds: [Pod]
          operations: [CREATE, UPDATE]
    validate:
      cel:
        expressions:
        - expression: "!object.spec.?hostNetwork.orValue(false)"
          message: pods may not use the network of their node
