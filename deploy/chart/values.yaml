# The release's name names every object, and its namespace is usher's own, where no policy acts.

image:
  # No image is published: push your own, or load it on the nodes under this name.
  repository: localhost/usher
  # Empty: the chart's appVersion.
  tag: ""
  # "sha256:...", which then takes the place of the tag.
  digest: ""
  # Empty: Kubernetes' default, IfNotPresent for any tag but "latest".
  pullPolicy: ""
# As in a pod: [{name: my-registry}]
imagePullSecrets: []

# The one port: of the listener, the container, the Service's target, the probes and the
# NetworkPolicy. The control plane must reach it. Private GKE admits 10250; on Fargate and on the
# host's network the kubelet has that one.
port: 10250
# For a control plane that cannot reach pod addresses, such as EKS with an overlay network.
# Needs another port, a node for each replica, and the Pod Security level "privileged".
hostNetwork: false
replicaCount: 2
# Who the NetworkPolicy lets reach the pods: address ranges such as 10.0.0.0/28, and namespaces.
# Empty: everybody, who can then learn what lookups return.
allowFrom: []

# Built-in packs: true, false, or the pack's settings, which `usher pack list` describes.
#   packs:
#     argo-ttl: {default: 24h, max: 7d}
packs: {}
# Files of policies and bindings, by name: --set-file policies.no-latest-tag=policy.yaml
policies: {}

# Each narrows every binding. In kubectl's syntax, as "mutateme=enabled", or with matchLabels and
# matchExpressions.
namespaceSelector: null
objectSelector: null
# Left out besides usher's own namespace and kube-system.
excludeNamespaces: []
# Enforce in kube-system too, where a policy that fails closed can stop the cluster.
includeKubeSystem: false
# Enforce on Leases too, where a slow answer can cost a controller its leadership.
includeLeases: false
# enforce, or warn: deny and patch nothing, but say what would be done.
mode: enforce
# Tell the kubectl user what was changed.
warnMutations: false
# Refuse policies that this release, such as "1.34", would refuse. Empty: accept all that is known.
kubernetesVersion: ""

certificate:
  # usher:        it makes and renews its own, in the Secret RELEASE-tls.
  # secret:       your Secret `secretName`, with tls.crt, tls.key and ca.crt.
  # cert-manager: a Certificate from `issuerRef`, an issuer that fills in ca.crt.
  source: usher
  secretName: ""
  # {kind: ClusterIssuer, name: internal-ca}
  issuerRef: {}
# PEM. Take reviews only from an API server that has a client certificate from this CA.
clientCA: ""

rbac:
  # Added to the ClusterRole. The roles otherwise have just what `packs` and `policies` need. For
  # policies in ConfigMaps of your own, and for kinds whose resource is not their plural.
  extraRules: []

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

podLabels: {}
podAnnotations: {}
priorityClassName: ""
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
# Empty: the replicas prefer different nodes and zones.
affinity: {}
topologySpreadConstraints: []
