# Cases for the ten rules. A pod that must be denied has a word of the message in `denied-for`.
apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  containers: [{name: app, image: app}]
---
apiVersion: v1
kind: Pod
metadata: {name: near-every-rule}
spec:
  hostNetwork: false
  securityContext:
    sysctls: [{name: net.ipv4.tcp_syncookies, value: "1"}]
    seccompProfile: {type: RuntimeDefault}
    seLinuxOptions: {type: container_t}
  volumes: [{name: tmp, emptyDir: {}}]
  containers:
    - name: app
      image: app
      ports: [{containerPort: 80, hostPort: 0}]
      securityContext:
        privileged: false
        procMount: Default
        capabilities: {add: [CHOWN, KILL], drop: [SYS_ADMIN]}
        appArmorProfile: {type: RuntimeDefault}
        seLinuxOptions: {type: ""}
---
apiVersion: v1
kind: Pod
metadata: {name: host-network, annotations: {denied-for: hostNetwork}}
spec:
  containers: [{name: app, image: app}]
  hostNetwork: true
---
apiVersion: v1
kind: Pod
metadata: {name: host-pid, annotations: {denied-for: hostPID}}
spec:
  containers: [{name: app, image: app}]
  hostPID: true
---
apiVersion: v1
kind: Pod
metadata: {name: host-ipc, annotations: {denied-for: hostIPC}}
spec:
  containers: [{name: app, image: app}]
  hostIPC: true
---
apiVersion: v1
kind: Pod
metadata: {name: privileged, annotations: {denied-for: privileged}}
spec:
  containers: [{name: app, image: app, securityContext: {privileged: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: privileged-init, annotations: {denied-for: privileged}}
spec:
  containers: [{name: app, image: app}]
  initContainers: [{name: init, image: app, securityContext: {privileged: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: privileged-ephemeral, annotations: {denied-for: privileged}}
spec:
  containers: [{name: app, image: app}]
  ephemeralContainers: [{name: debug, image: app, securityContext: {privileged: true}}]
---
apiVersion: v1
kind: Pod
metadata: {name: capability, annotations: {denied-for: capability}}
spec:
  containers: [{name: app, image: app, securityContext: {capabilities: {add: [KILL, SYS_ADMIN]}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: host-path, annotations: {denied-for: hostPath}}
spec:
  containers: [{name: app, image: app}]
  volumes: [{name: tmp, emptyDir: {}}, {name: root, hostPath: {path: /}}]
---
apiVersion: v1
kind: Pod
metadata: {name: host-port, annotations: {denied-for: hostPort}}
spec:
  containers: [{name: app, image: app, ports: [{containerPort: 80, hostPort: 80}]}]
---
apiVersion: v1
kind: Pod
metadata: {name: proc-mount, annotations: {denied-for: procMount}}
spec:
  containers: [{name: app, image: app, securityContext: {procMount: Unmasked}}]
---
apiVersion: v1
kind: Pod
metadata: {name: sysctl, annotations: {denied-for: sysctl}}
spec:
  containers: [{name: app, image: app}]
  securityContext: {sysctls: [{name: kernel.msgmax, value: "65536"}]}
---
apiVersion: v1
kind: Pod
metadata: {name: seccomp-of-pod, annotations: {denied-for: seccomp}}
spec:
  containers: [{name: app, image: app}]
  securityContext: {seccompProfile: {type: Unconfined}}
---
apiVersion: v1
kind: Pod
metadata: {name: seccomp-of-container, annotations: {denied-for: seccomp}}
spec:
  containers: [{name: app, image: app, securityContext: {seccompProfile: {type: Unconfined}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: apparmor-of-pod, annotations: {denied-for: AppArmor}}
spec:
  containers: [{name: app, image: app}]
  securityContext: {appArmorProfile: {type: Unconfined}}
---
apiVersion: v1
kind: Pod
metadata: {name: apparmor-of-container, annotations: {denied-for: AppArmor}}
spec:
  containers: [{name: app, image: app, securityContext: {appArmorProfile: {type: Unconfined}}}]
---
apiVersion: v1
kind: Pod
metadata: {name: selinux-of-pod, annotations: {denied-for: SELinux}}
spec:
  containers: [{name: app, image: app}]
  securityContext: {seLinuxOptions: {type: spc_t}}
---
apiVersion: v1
kind: Pod
metadata: {name: selinux-of-container, annotations: {denied-for: SELinux}}
spec:
  containers: [{name: app, image: app, securityContext: {seLinuxOptions: {type: spc_t}}}]
