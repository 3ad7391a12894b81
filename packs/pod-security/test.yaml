# Model-written cases of the pod-security pack: usher test packs/pod-security
# tests/e2e/test_pod_security.py compares the pack with a real API server, which knows the versions
# up to v1.34. The newer versions are tested only here.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [pod-security]
defaults:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: app, image: app:1}, {name: log, image: log:1}]
tests:
  - name: a plain pod meets the baseline
    expect: {allowed: true}

  - name: every failure is reported, and ports are sorted as text
    settings: {version: v1.34}
    set:
      spec.hostPID: true
      spec.containers[0].ports: [{containerPort: 80, hostPort: 80}, {containerPort: 443, hostPort: 443}]
    expect:
      code: 403
      message: >-
        violates PodSecurity "baseline:v1.34": host namespaces (hostPID=true),
        hostPort (container "app" uses hostPorts 443, 80)

  - name: the privileged level has no checks
    settings: {level: privileged}
    set: {spec.hostPID: true}
    expect: {allowed: true}

  - name: AppArmor types come before annotations
    set:
      metadata.annotations: {container.apparmor.security.beta.kubernetes.io/log: unconfined}
      spec.securityContext: {appArmorProfile: {type: Unconfined}}
      spec.containers[0].securityContext: {appArmorProfile: {type: Unconfined}}
    expect:
      messageContains: >-
        forbidden AppArmor profiles (pod and container "app" and annotation must not set AppArmor
        profile type to "Unconfined", "container.apparmor.security.beta.kubernetes.io/log="unconfined"")

  - name: capabilities are distinct and sorted, and init containers come first
    set:
      spec.initContainers: [{name: setup, image: setup:1, securityContext: {capabilities: {add: [SYS_TIME, CHOWN]}}}]
      spec.containers[1].securityContext: {capabilities: {add: [SYS_TIME, NET_RAW]}}
    expect:
      messageContains: >-
        non-default capabilities (containers "setup", "log" must not include "NET_RAW", "SYS_TIME" in
        securityContext.capabilities.add)

  - name: a line break in a value does not cost the message
    set:
      spec.securityContext: {seLinuxOptions: {type: "a\nb", user: root}}
    expect:
      messageContains: 'seLinuxOptions (pod set forbidden securityContext.seLinuxOptions: type "a b"; user may not be set)'

  - name: a probe's host is allowed up to v1.33
    settings: {version: v1.33}
    set: &probe
      spec.containers[0].livenessProbe: {httpGet: {host: node.example, port: 80}}
    expect: {allowed: true}

  - name: a probe's host is forbidden since
    set: *probe
    expect: {messageContains: 'probe or lifecycle host (container "app" uses probe or lifecycle host "node.example")'}

  - name: two sysctls are forbidden up to v1.36
    settings: {version: v1.36}
    set: &sysctls
      spec.securityContext:
        sysctls: [{name: net.ipv4.tcp_slow_start_after_idle, value: '0'}, {name: net.ipv4.tcp_notsent_lowat, value: '1'}]
    expect: {messageContains: 'forbidden sysctls (net.ipv4.tcp_slow_start_after_idle, net.ipv4.tcp_notsent_lowat)'}

  - name: they are allowed from v1.37
    settings: {version: v1.37}
    set: *sysctls
    expect: {allowed: true}

  - name: a version above the newest counts as the newest
    settings: {version: v1.99}
    set: *sysctls
    expect: {allowed: true}

  - name: a user namespace does not excuse procMount up to v1.34
    settings: {version: v1.34}
    set: &unmasked
      spec.hostUsers: false
      spec.containers[0].securityContext: {procMount: Unmasked}
    expect: {messageContains: 'procMount (container "app" must not set securityContext.procMount to "Unmasked")'}

  - name: a user namespace excuses procMount from v1.35
    settings: {version: v1.35}
    set: *unmasked
    expect: {allowed: true}

  - name: an update that runs nothing new is not judged
    set: {spec.hostPID: true}
    update: {metadata.labels: {team: shop}}
    expect: {matched: false}

  - name: a new image is judged
    set: {spec.hostPID: true}
    update:
      spec.containers[1].image: log:2
    expect: {messageContains: host namespaces}

  - name: a new ephemeral container is judged
    subresource: ephemeralcontainers
    update:
      spec.ephemeralContainers: [{name: debug, image: debug:1, securityContext: {privileged: true}}]
    expect: {messageContains: 'privileged (container "debug" must not set securityContext.privileged=true)'}

  - name: the status is not judged
    subresource: status
    set: {spec.hostPID: true}
    update: {status.phase: Running}
    expect: {matched: false}

  - name: a workload gets a warning
    object:
      apiVersion: batch/v1
      kind: CronJob
      metadata: {name: backup}
      spec:
        schedule: '@daily'
        jobTemplate:
          spec:
            template:
              spec:
                containers: [{name: backup, image: backup:1}]
                volumes: [{name: root, hostPath: {path: /}}]
    expect:
      warnings: ['would violate PodSecurity "baseline:latest": hostPath volumes (volume "root")']
---
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [pod-security]
defaults:
  settings: {level: restricted}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: app
          image: app:1
          securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
tests:
  - name: a hardened pod meets the restricted level
    expect: {allowed: true}

  - name: a plain pod does not
    set:
      spec.securityContext: null
      spec.containers[0].securityContext: null
    expect:
      message: >-
        violates PodSecurity "restricted:latest":
        allowPrivilegeEscalation != false (container "app" must set securityContext.allowPrivilegeEscalation=false),
        unrestricted capabilities (container "app" must set securityContext.capabilities.drop=["ALL"]),
        runAsNonRoot != true (pod or container "app" must set securityContext.runAsNonRoot=true),
        seccompProfile (pod or container "app" must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost")

  - name: a Windows pod is spared the checks for Linux
    set:
      spec.os: {name: windows}
      spec.securityContext: {runAsNonRoot: true}
      spec.containers[0].securityContext: null
    expect: {allowed: true}

  - name: a volume with no source is an emptyDir
    set: {spec.volumes: [{name: scratch}]}
    expect: {allowed: true}

  - name: root in a user namespace is forbidden up to v1.34
    settings: {version: v1.34}
    set: &root
      spec.hostUsers: false
      spec.securityContext.runAsNonRoot: false
      spec.securityContext.runAsUser: 0
    expect:
      messageContains:
        - runAsNonRoot != true (pod must not set securityContext.runAsNonRoot=false)
        - runAsUser=0 (pod must not set runAsUser=0)

  - name: root in a user namespace is allowed from v1.35
    settings: {version: v1.35}
    set: *root
    expect: {allowed: true}

  - name: from v1.35 procMount is a restricted check, which a user namespace does not excuse
    set:
      spec.hostUsers: false
      spec.containers[0].securityContext.procMount: Unmasked
      spec.containers[0].securityContext.allowPrivilegeEscalation: true
      spec.volumes: [{name: share, nfs: {server: files, path: /}}]
    expect:
      message: >-
        violates PodSecurity "restricted:latest":
        allowPrivilegeEscalation != false (container "app" must set securityContext.allowPrivilegeEscalation=false),
        procMount (container "app" must not set securityContext.procMount to "Unmasked"),
        restricted volume types (volume "share" uses restricted volume type "nfs")
