# The objects of an installation. Both the chart (templates/_expand.tpl) and `usher install`
# (src/install/template.c) expand this file, so they install the same objects.
#
#   ${x}            the variable x, as JSON
#   "${x}-suffix"   the variable x, as part of a string
#   # if x          at the end of a line: keep the line, and the lines indented under it, only if
#   # unless x      x is set (or is not set). Null, false, "", [] and {} count as not set.
#
# The variables are the chart's values, plus those that templates/installation.yaml and
# src/install/manifests.c compute. `usher install` takes the defaults from values.yaml.

serviceAccount:
  apiVersion: v1
  kind: ServiceAccount
  metadata:
    name: ${name}
    namespace: ${namespace}
    labels: ${labels}

# The permissions that the server needs whatever its policies are. role.yaml makes them into roles.
roleRules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]  # if certSecret
    resources: [secrets]
    verbs: [get, list, watch]
    resourceNames: [${certSecret}]
  - apiGroups: [""]  # unless certSecret
    resources: [secrets]
    verbs: [get, list, watch, create, patch, update]
    resourceNames: ["${name}-tls"]
  - apiGroups: [""]  # if registrySecretNames
    resources: [secrets]
    verbs: [get]
    resourceNames: ${registrySecretNames}
clusterRoleRules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    verbs: [get, list, watch, patch]
    resourceNames: [${name}]
  - apiGroups: [""]  # if workloads
    resources: [limitranges, serviceaccounts]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]  # if workloads
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [""]  # if decisionEvents
    resources: [events]
    verbs: [create, patch]
  # An Event goes on the Deployment or CronJob that owns one of these.
  - apiGroups: [apps]  # if decisionEvents
    resources: [replicasets]
    verbs: [get]
  - apiGroups: [batch]  # if decisionEvents
    resources: [jobs]
    verbs: [get]
  - apiGroups: [""]  # if podPullSecrets
    resources: [secrets]
    verbs: [get]

config:
  apiVersion: v1
  kind: ConfigMap
  metadata:
    name: "${name}-config"
    namespace: ${namespace}
    labels: ${labels}
  data:
    mode: ${mode}
    warnMutations: "${warnMutations}"
    excludeNamespaces: ${excludeNamespaces}
    includeLeases: "true"  # if includeLeases
    ignoreEngineExclusions: "true"  # if ignoreEngineExclusions
    skipUnsupported: "true"  # if skipUnsupported
    namespaceSelector: ${namespaceSelector}  # if namespaceSelector
    objectSelector: ${objectSelector}  # if objectSelector
    kubernetesVersion: ${kubernetesVersion}  # if kubernetesVersion
    adopt: ${adopt}  # if adopt
    exceptionNamespaces: ${exceptionNamespaces}  # if exceptionNamespaces
    workloads: ${workloads}  # if workloads
    registryPlainHttp: ${registryPlainHttp}  # if registryPlainHttp
    registryCa: ${registryCa}  # if registryCa
    registrySecrets: ${registrySecrets}  # if registrySecrets
    podPullSecrets: "true"  # if podPullSecrets
    trustedRoot: ${trustedRoot}  # if trustedRoot
    # `usher install` adds this key in src/install/prepare.c.
    controller: "true"  # if hasController

# `usher install` applies these in order, after the objects above and the policies.
server:
  - apiVersion: v1  # if clientCA
    kind: ConfigMap
    metadata:
      name: "${name}-client-ca"
      namespace: ${namespace}
      labels: ${labels}
    data:
      ca.crt: ${clientCA}

  # A NetworkPolicy does not apply to pods on the host's network.
  - apiVersion: networking.k8s.io/v1  # unless hostNetwork
    kind: NetworkPolicy
    metadata:
      name: ${name}
      namespace: ${namespace}
      labels: ${labels}
    spec:
      podSelector:
        matchLabels: ${selectorLabels}
      policyTypes: [Ingress]
      ingress:
        -
          # Without `from`, every source is allowed. That is the default because no selector can
          # name the API server.
          from: ${ingressPeers}  # if ingressPeers
          ports:
            - port: ${port}
              protocol: TCP

  - apiVersion: v1
    kind: Service
    metadata:
      name: ${name}
      namespace: ${namespace}
      labels: ${labels}
    spec:
      selector: ${selectorLabels}
      ports:
        - name: https
          port: 443
          # The port is given by name. While an upgrade changes its number, the old and the new pods
          # are then each called on the port that they listen on.
          targetPort: https
          protocol: TCP

  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: ${name}
      namespace: ${namespace}
      labels: ${labels}
    spec:
      replicas: ${replicaCount}
      selector:
        matchLabels: ${selectorLabels}
      strategy:
        type: RollingUpdate
        rollingUpdate: {maxSurge: 1, maxUnavailable: 0}  # unless hostNetwork
        # On the host's network, a new pod cannot start until the old pod on that node has freed the
        # port. Starting the new pod first would stall the rollout unless there is a spare node.
        rollingUpdate: {maxSurge: 0, maxUnavailable: 1}  # if hostNetwork
      template:
        metadata:
          labels: ${podLabels}
          annotations: ${podAnnotations}  # if podAnnotations
        spec:
          serviceAccountName: ${name}
          # After SIGTERM the server goes on serving for 5 s, and a request may then take 30 s more.
          terminationGracePeriodSeconds: 40
          hostNetwork: true  # if hostNetwork
          dnsPolicy: ClusterFirstWithHostNet  # if hostNetwork
          imagePullSecrets: ${imagePullSecrets}  # if imagePullSecrets
          securityContext: ${podSecurityContext}
          priorityClassName: ${priorityClassName}  # if priorityClassName
          nodeSelector: ${nodeSelector}  # if nodeSelector
          tolerations: ${tolerations}  # if tolerations
          topologySpreadConstraints: ${topologySpreadConstraints}  # if topologySpreadConstraints
          affinity: ${affinity}  # if affinity
          # Anti-affinity is only preferred, so that a cluster of one node works. Topology spread
          # constraints cannot replace it: if one of them is for zones, the scheduler ignores all of
          # them on nodes that have no zone.
          affinity:  # unless affinity
            podAntiAffinity:
              preferredDuringSchedulingIgnoredDuringExecution:
                - weight: 100
                  podAffinityTerm:
                    topologyKey: kubernetes.io/hostname
                    labelSelector:
                      matchLabels: ${selectorLabels}
                - weight: 50
                  podAffinityTerm:
                    topologyKey: topology.kubernetes.io/zone
                    labelSelector:
                      matchLabels: ${selectorLabels}
          containers:
            - name: usher
              image: ${image}
              imagePullPolicy: ${imagePullPolicy}  # if imagePullPolicy
              command: [/usher]
              args:
                - serve
                - --register
                - ${name}
                - --port
                - "${port}"
                - --cert-secret  # if certSecret
                - ${certSecret}  # if certSecret
                - --client-ca  # if clientCA
                - /var/run/usher/client-ca/ca.crt  # if clientCA
                - --log-decisions  # if logDecisions
                - --decision-events  # if decisionEvents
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
              resources: ${resources}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              # This puts the reason for a crash in the pod's status, where `usher install` and
              # `usher doctor` read it.
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:  # if clientCA
                - name: client-ca
                  mountPath: /var/run/usher/client-ca
                  readOnly: true
          volumes:  # if clientCA
            - name: client-ca
              configMap:
                name: "${name}-client-ca"

  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: ${name}
      namespace: ${namespace}
      labels: ${labels}
    spec:
      maxUnavailable: 1
      selector:
        matchLabels: ${selectorLabels}

  # The server writes the `webhooks` of these two, so an upgrade leaves the registered webhooks
  # alone. Without the annotation, AKS adds a selector that hides namespaces such as Kubeflow's.
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata:
      name: ${name}
      labels: ${labels}
      annotations: {admissions.enforcer/disabled: "true"}
  - apiVersion: admissionregistration.k8s.io/v1
    kind: ValidatingWebhookConfiguration
    metadata:
      name: ${name}
      labels: ${labels}
      annotations: {admissions.enforcer/disabled: "true"}
