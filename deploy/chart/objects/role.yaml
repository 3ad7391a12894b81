# A Role or a ClusterRole, and the binding that gives it to the ServiceAccount `account`.
# installation.yaml explains the syntax. `roleNamespace` is empty for a ClusterRole.

- apiVersion: rbac.authorization.k8s.io/v1
  kind: ${roleKind}
  metadata:
    name: ${roleName}
    namespace: ${roleNamespace}  # if roleNamespace
    labels: ${labels}
  rules: ${rules}

- apiVersion: rbac.authorization.k8s.io/v1
  kind: "${roleKind}Binding"
  metadata:
    name: ${roleName}
    namespace: ${roleNamespace}  # if roleNamespace
    labels: ${labels}
  roleRef:
    apiGroup: rbac.authorization.k8s.io
    kind: ${roleKind}
    name: ${roleName}
  subjects:
    - kind: ServiceAccount
      name: ${account}
      namespace: ${namespace}
