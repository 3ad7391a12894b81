# Written by scripts/generate-chart, as are the files in packs/. Do not edit them.
# For each pack, the RBAC rules that it needs, in the form of rbac.policyRules.
argo-ttl: []
kfp-cache:
- apiGroups: ['']
  resources: [pods]
  verbs: [list, watch]
knative-service: []
kruise-rollout:
- apiGroups: [rollouts.kruise.io]
  resources: [rollouts]
  verbs: [list, watch]
pin-digests: []
pod-security: []
sidecar:
- apiGroups: ['']
  resources: [namespaces]
  verbs: [get, list, watch]
verify-images: []
