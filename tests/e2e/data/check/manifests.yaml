# Manifests as people write them. The annotation `verdict` is what policies.yaml should make of
# each, so that check and the API server cannot agree by both allowing everything.
apiVersion: v1
kind: Pod
metadata: {name: pinned, annotations: {verdict: allowed}}
spec:
  containers: [{name: app, image: "nginx:1.27"}]
---
apiVersion: v1
kind: Pod
metadata: {name: untagged-pulls-always, annotations: {verdict: pull-policy}}
spec:
  containers: [{name: app, image: nginx}]
---
apiVersion: v1
kind: Pod
metadata: {name: latest-said-otherwise, annotations: {verdict: allowed}}
spec:
  containers: [{name: app, image: "nginx:latest", imagePullPolicy: IfNotPresent}]
---
apiVersion: v1
kind: Pod
metadata: {name: by-digest, annotations: {verdict: allowed}}
spec:
  initContainers:
    - name: init
      image: busybox@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
  containers:
    - name: app
      image: registry.example:5000/app:2
      ports: [{containerPort: 8080}]
      readinessProbe: {httpGet: {port: 8080}}
      env:
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: EMPTY, value: ""}
---
apiVersion: v1
kind: Pod
metadata: {name: udp, annotations: {verdict: protocol}}
spec:
  containers: [{name: dns, image: "dns:1", ports: [{containerPort: 53, protocol: UDP}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: half-a-cpu, annotations: {verdict: allowed}}
spec:
  containers:
    - {name: app, image: "app:1", resources: {limits: {cpu: 0.5, memory: 1024Mi}}}
---
apiVersion: v1
kind: Pod
metadata: {name: requests-from-limits, annotations: {verdict: cpu}}
spec:
  containers: [{name: app, image: "app:1", resources: {limits: {cpu: 2}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: burstable, annotations: {verdict: allowed}}
spec:
  priorityClassName: high
  containers:
    - {name: app, image: "app:1", resources: {requests: {cpu: 0.1}, limits: {cpu: 4}}}
---
apiVersion: v1
kind: Pod
metadata: {name: host-network-opens-ports, annotations: {verdict: host-port}}
spec:
  hostNetwork: true
  containers: [{name: app, image: "app:1", ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: token-by-default, labels: {tokens: forbidden}, annotations: {verdict: token}}
spec:
  containers: [{name: app, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: token-refused, labels: {tokens: forbidden}, annotations: {verdict: allowed}}
spec:
  automountServiceAccountToken: false
  containers: [{name: app, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: account-without-token, labels: {tokens: forbidden}, annotations: {verdict: allowed}}
spec:
  serviceAccount: quiet
  volumes: [{name: scratch}]
  tolerations: [{operator: Exists}]
  containers: [{name: app, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: limited, namespace: limited, annotations: {verdict: cpu}}
spec:
  containers: [{name: app, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {name: gets-a-sidecar, labels: {sidecar: "yes"}, annotations: {verdict: allowed}}
spec:
  containers: [{name: app, image: "app:1", ports: [{containerPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {generateName: short-, annotations: {verdict: allowed}}
spec:
  containers: [{name: app, image: "app:1"}]
---
apiVersion: v1
kind: Pod
metadata: {generateName: fits-only-without-the-suffix-, annotations: {verdict: name}}
spec:
  containers: [{name: app, image: "app:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: one-by-default, annotations: {verdict: replicas}}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: app, image: "app:1"}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, annotations: {verdict: allowed}}
spec:
  replicas: 2
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web, sidecar: "yes"}, creationTimestamp: null}
    spec:
      containers: [{name: app, image: "app:1", resources: {limits: {cpu: 0.25}}}]
status: {replicas: 7}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recreated, annotations: {verdict: strategy}}
spec:
  replicas: 3
  strategy: {type: Recreate}
  selector: {matchLabels: {app: old}}
  template:
    metadata: {labels: {app: old}}
    spec:
      containers: [{name: app, image: "app:1"}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, annotations: {verdict: allowed}}
spec:
  replicas: 2
  serviceName: db
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      volumes: [{name: config, configMap: {name: db}}]
      containers: [{name: db, image: "db:16", volumeMounts: [{name: data, mountPath: /data}]}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1.5Gi}}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: lonely, annotations: {verdict: replicas}}
spec:
  selector: {matchLabels: {app: lonely}}
  template:
    metadata: {labels: {app: lonely}}
    spec:
      containers: [{name: db, image: "db:16"}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, annotations: {verdict: allowed}}
spec:
  selector: {matchLabels: {app: agent}}
  template:
    metadata: {labels: {app: agent}}
    spec:
      hostNetwork: true
      tolerations: [{key: dedicated, operator: Exists}]
      containers: [{name: agent, image: "agent:3", ports: [{containerPort: 9100}]}]
---
apiVersion: apps/v1
kind: ReplicaSet
metadata: {name: bare, annotations: {verdict: allowed}}
spec:
  selector: {matchLabels: {app: bare}}
  template:
    metadata: {labels: {app: bare}}
    spec:
      containers: [{name: app, image: app}]
---
apiVersion: v1
kind: ReplicationController
metadata: {name: legacy, annotations: {verdict: allowed}}
spec:
  template:
    metadata: {labels: {app: legacy}}
    spec:
      containers: [{name: app, image: "app:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: six-retries, annotations: {verdict: retries}}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "job:1"}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate, annotations: {verdict: allowed}}
spec:
  backoffLimit: 0
  template:
    metadata: {labels: {app: migrate}}
    spec:
      restartPolicy: Never
      containers: [{name: job, image: "job:1"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: overlapping, annotations: {verdict: concurrency}}
spec:
  schedule: "0 * * * *"
  jobTemplate:
    spec:
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: job, image: "job:1"}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, annotations: {verdict: allowed}}
spec:
  schedule: "0 0 1 1 *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 1
      template:
        spec:
          restartPolicy: OnFailure
          containers: [{name: job, image: "job:latest"}]
---
apiVersion: v1
kind: Service
metadata: {name: plain, annotations: {verdict: allowed}}
spec:
  selector: {app: web}
  ports: [{port: 8080}]
---
apiVersion: v1
kind: Service
metadata: {name: privileged-target, annotations: {verdict: target-port}}
spec:
  selector: {app: web}
  ports: [{port: 80}]
---
apiVersion: v1
kind: Service
metadata: {name: headless, annotations: {verdict: allowed}}
spec:
  clusterIP: None
  selector: {app: db}
  ports: [{port: 80, targetPort: 5432}]
---
apiVersion: v1
kind: Service
metadata: {name: balanced, annotations: {verdict: node-port}}
spec:
  type: LoadBalancer
  externalTrafficPolicy: Local
  selector: {app: web}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: direct, annotations: {verdict: allowed}}
spec:
  type: LoadBalancer
  allocateLoadBalancerNodePorts: false
  selector: {app: web}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: v1
kind: Service
metadata: {name: alias, annotations: {verdict: allowed}}
spec: {type: ExternalName, externalName: db.example}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: empty-data, annotations: {verdict: data}}
data: {}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: exported
  annotations: {verdict: allowed}
  uid: 6f1c1b0e-0000-4000-8000-111111111111
  creationTimestamp: "2020-01-01T00:00:00Z"
data: {enabled: "on", octal: "0644"}
---
apiVersion: v1
kind: Secret
metadata: {name: plain-text, annotations: {verdict: allowed}}
stringData: {password: long-enough-to-pass}
---
apiVersion: v1
kind: Secret
metadata: {name: too-short, annotations: {verdict: password}}
stringData: {password: abc}
---
apiVersion: v1
kind: Namespace
metadata: {name: team-a, annotations: {verdict: allowed}}
---
apiVersion: v1
kind: Namespace
metadata: {name: scratch, namespace: ignored, annotations: {verdict: team}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: builder, annotations: {verdict: allowed}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: default-class, annotations: {verdict: allowed}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: no-class, annotations: {verdict: class}}
spec: {storageClassName: "", accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, annotations: {verdict: allowed}}
spec: {hard: {pods: 10, limits.cpu: 1.5}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: shop, annotations: {verdict: allowed}}
spec:
  defaultBackend: {service: {name: plain, port: {number: 8080}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: ingress-only, annotations: {verdict: egress}}
spec: {podSelector: {}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: both-ways, annotations: {verdict: allowed}}
spec: {podSelector: {}, egress: [{ports: [{port: 53}]}]}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: down-to-one, annotations: {verdict: minimum}}
spec:
  maxReplicas: 5
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: web, annotations: {verdict: allowed}}
spec: {minAvailable: 50%, selector: {matchLabels: {app: web}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, annotations: {verdict: allowed}}
roleRef: {kind: ClusterRole, name: view}
subjects: [{kind: Group, name: readers}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader, annotations: {verdict: allowed}}
rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]
---
apiVersion: check.usher.internal/v1
kind: Dial
metadata: {name: default-level, annotations: {verdict: level}}
spec: {}
---
apiVersion: check.usher.internal/v1
kind: Dial
metadata: {name: low, annotations: {verdict: allowed}}
spec: {level: 1.0, note: null}
status: {ready: true}
