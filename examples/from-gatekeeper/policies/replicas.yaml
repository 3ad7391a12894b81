apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MaxReplicas
metadata:
  name: ten-replicas
spec:
  match:
    kinds:
    - {apiGroups: [apps], kinds: [Deployment]}
    excludedNamespaces: ["load-test-*"]
  parameters:
    max: 10
