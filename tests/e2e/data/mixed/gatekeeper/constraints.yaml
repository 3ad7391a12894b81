apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MostKeys
metadata: {name: few-keys}
spec:
  enforcementAction: warn
  match:
    namespaces: [mix*]
    kinds: [{apiGroups: [""], kinds: [ConfigMap]}]
  parameters: {}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MostKeys
metadata: {name: not-many-keys}
spec:
  match:
    namespaces: [mix*]
    kinds: [{apiGroups: [""], kinds: [ConfigMap]}]
  parameters: {most: 3}
