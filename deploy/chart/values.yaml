# Every object is named after the release. The release's namespace is usher's own, and no policy
# acts there. `usher install` embeds this file, and takes from it the defaults that have no flag.

image:
  # No image is published: push your own, or load it on the nodes under this name.
  repository: localhost/usher
  # Empty: the chart's appVersion.
  tag: ""
  # "sha256:...", which is then used instead of the tag.
  digest: ""
  # Empty: Kubernetes' default, IfNotPresent for any tag but "latest".
  pullPolicy: ""
# As in a pod: [{name: my-registry}]
imagePullSecrets: []

# The port of the listener, the container, the Service's target, the probes and the NetworkPolicy.
# The control plane must be able to reach it. The firewall of private GKE allows 10250. On Fargate
# and on the host's network the kubelet uses 10250, so choose another there.
port: 10250
# For a control plane that cannot reach pod addresses, such as EKS with an overlay network.
# Needs another port, a node for each replica, and the Pod Security level "privileged".
hostNetwork: false
replicaCount: 2
# Who the NetworkPolicy lets reach the pods: address ranges such as 10.0.0.0/28, and namespaces.
# Empty: everybody. Whoever can reach the pods can learn what the policies' lookups return.
allowFrom: []

# Built-in packs: true, false, or the pack's settings, which `usher pack list` describes.
#   packs:
#     argo-ttl: {default: 24h, max: 7d}
packs: {}
# Files of policies and bindings, by name: --set-file policies.no-latest-tag=policy.yaml
# They may also hold the CEL policies of Kyverno and Gatekeeper, and PolicyExceptions.
policies: {}
# Leave out, with a warning in an Event, each policy of another engine that usher cannot run.
skipUnsupported: false
# Also take these engines' policy objects from the cluster: kyverno, gatekeeper. With `reports`,
# native also audits the policies that the API server enforces. The chart installs no CRD.
adopt: []
# An adopted PolicyException counts in these namespaces, and in usher's own.
exceptionNamespaces: []

# These selectors narrow every binding. Write them in kubectl's syntax, as "mutateme=enabled", or
# with matchLabels and matchExpressions.
namespaceSelector: null
objectSelector: null
# No policy acts in these namespaces, nor in usher's own namespace or kube-system.
excludeNamespaces: []
# Enforce in kube-system too, where a policy that fails closed can stop the cluster.
includeKubeSystem: false
# Enforce on Leases too, where a slow answer can cost a controller its leadership.
includeLeases: false
# Show the policies of Kyverno and Gatekeeper the requests that those engines leave out by default.
ignoreEngineExclusions: false
# enforce, or warn: deny and patch nothing, but say what would be done.
mode: enforce
# Tell the kubectl user what was changed.
warnMutations: false
# "off", warn or deny: whether native pod policies also judge a workload's template.
workloads: "off"
# Log each denial, warning, mutation and used exception.
logDecisions: false
# Record those decisions as Events on the workload.
decisionEvents: false
# Refuse policies that this Kubernetes release, such as "1.34", would refuse. Empty: accept every
# feature that usher knows.
kubernetesVersion: ""

# For policies that verify images or read their metadata.
registries:
  # Those that have no TLS, each as HOST or HOST:PORT.
  plainHttp: []
  # PEM, trusted besides the public roots: --set-file registries.ca=ca.crt
  ca: ""
  # The names of pull Secrets in usher's namespace.
  pullSecrets: []
  # Also use each pod's own imagePullSecrets. usher may then read every Secret in the cluster.
  podPullSecrets: false
  # In place of the public Sigstore instance: --set-file registries.trustedRoot=trusted_root.json
  trustedRoot: ""

# Audit stored objects all the time, and write policy reports.
reports: false
# The controller is a second Deployment, for reports, adopted policies' status, and policies that
# generate, change or delete stored objects. It is installed only when something needs it.
controller:
  # Delete objects of these resources, such as jobs.batch, when their TTL label says so.
  ttlResources: []
  # The most objects that one run of a policy deletes. 0: the controller's default.
  maxDeletions: 0
  # The most writes in a second. 0: the controller's default.
  rate: 0
  # One replica works, and any others wait for its Lease.
  replicaCount: 1
  # null: the same as the server's.
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      memory: 1280Mi
  # Empty: the replicas prefer different nodes.
  affinity: {}

certificate:
  # usher:        usher creates and renews its own certificate, in the Secret RELEASE-tls.
  # secret:       your Secret `secretName`, with tls.crt, tls.key and ca.crt.
  # cert-manager: a Certificate from `issuerRef`, an issuer that fills in ca.crt.
  source: usher
  secretName: ""
  # {kind: ClusterIssuer, name: internal-ca}
  issuerRef: {}
# PEM. Take reviews only from an API server that has a client certificate from this CA.
clientCA: ""

rbac:
  # The permissions that your policies need, whether they are in `policies` or in ConfigMaps of your
  # own. Paste the output of `usher install --print-rbac -o values -p PATH`. A rule that has a
  # `namespace` goes into a Role there, and any other into the ClusterRole. Packs need none.
  policyRules: []
  # The same for the controller, from the same output. Any rule here also installs the controller.
  controllerRules: []
  # More rules for the server's ClusterRole, which are added exactly as they are written.
  extraRules: []

monitoring:
  # These two need the CRDs of the Prometheus Operator. With `allowFrom`, list Prometheus there too.
  serviceMonitor: false
  alerts: false
  # A ConfigMap with the label that Grafana's sidecar looks for.
  dashboard: false
  # More labels for all of those, such as the one by which your Prometheus selects them.
  labels: {}

# usher fits its own limits to the memory limit: see docs/limits.md. There is none for CPU, since
# throttling would hold up every write to the cluster.
resources:
  requests:
    cpu: 50m
    memory: 32Mi
  limits:
    memory: 1280Mi
# On OpenShift, which picks the user itself, set runAsUser and runAsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

# More variables for usher's containers. A proxy for registries must leave out the API server:
#   - {name: HTTPS_PROXY, value: "http://proxy.example:3128"}
#   - {name: NO_PROXY, value: "$(KUBERNETES_SERVICE_HOST)"}
extraEnv: []
podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty: the replicas prefer different nodes and zones.
affinity: {}
topologySpreadConstraints: []
