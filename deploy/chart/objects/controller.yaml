# The objects of the controller, which is installed only when something needs it.
# installation.yaml explains the syntax.

serviceAccount:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: "${name}-controller"
    namespace: ${namespace}
    labels: ${labels}

# The permissions that the controller needs whatever its policies are. It writes ConfigMaps only by
# name, so that it cannot add a policy.
roleRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [create, delete, patch, update]
    resourceNames: ${stateNames}
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create, get, update]
    resourceNames: ["${name}-controller"]
  - apiGroups: [""]  # if registrySecretNames
    resources: [secrets]
    verbs: [get]
    resourceNames: ${registrySecretNames}
# A ClusterRole owns what the controller writes for itself, so that both are deleted together.
clusterRoleRules:
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [get]
    resourceNames: ["${name}-controller"]
reportRules:  # if reports
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [get]
    resourceNames: ["${name}-reports"]
  - apiGroups: [openreports.io]
    resources: [clusterreports, reports]
    verbs: [create, delete, get, list, update, watch]
  - apiGroups: [wgpolicyk8s.io]
    resources: [clusterpolicyreports, policyreports]
    verbs: [create, delete, get, list, update, watch]
  - apiGroups: [""]  # if podPullSecrets
    resources: [secrets]
    verbs: [get]

workload:
  - apiVersion: networking.k8s.io/v1
    kind: NetworkPolicy
    metadata:
      name: "${name}-controller"
      namespace: ${namespace}
      labels: ${labels}
    spec:
      podSelector:
        matchLabels: ${controllerSelectorLabels}
      policyTypes: [Ingress]
      ingress:
        -
          from: ${ingressPeers}  # if ingressPeers
          ports:
            - port: ${port}
              protocol: TCP

  # The port serves only health checks and metrics.
  - apiVersion: v1
    kind: Service
    metadata:
      name: "${name}-controller"
      namespace: ${namespace}
      labels: ${controllerServiceLabels}
    spec:
      selector: ${controllerSelectorLabels}
      ports:
        - name: https
          port: 443
          targetPort: https
          protocol: TCP

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: "${name}-controller"
      namespace: ${namespace}
      labels: ${labels}
    spec:
      replicas: ${controllerReplicaCount}
      selector:
        matchLabels: ${controllerSelectorLabels}
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
      template:
        metadata:
          labels: ${controllerPodLabels}
          annotations: ${podAnnotations}  # if podAnnotations
        spec:
          serviceAccountName: "${name}-controller"
          terminationGracePeriodSeconds: 30
          imagePullSecrets: ${imagePullSecrets}  # if imagePullSecrets
          securityContext: ${podSecurityContext}
          priorityClassName: ${priorityClassName}  # if priorityClassName
          nodeSelector: ${nodeSelector}  # if nodeSelector
          tolerations: ${tolerations}  # if tolerations
          affinity: ${controllerAffinity}  # if controllerAffinity
          affinity:  # unless controllerAffinity
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: ${controllerSelectorLabels}
          containers:
            - name: usher
              image: ${image}
              imagePullPolicy: ${imagePullPolicy}  # if imagePullPolicy
              command: [/usher]
              args: ${controllerArgs}
              env: ${extraEnv}  # if extraEnv
              ports:
                - name: https
                  containerPort: ${port}
                  protocol: TCP
              readinessProbe:
                httpGet: {scheme: HTTPS, path: /readyz, port: ${port}}
                periodSeconds: 2
                timeoutSeconds: 5
              livenessProbe:
                httpGet: {scheme: HTTPS, path: /livez, port: ${port}}
                periodSeconds: 20
                timeoutSeconds: 5
              resources: ${controllerResources}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              terminationMessagePolicy: FallbackToLogsOnError
