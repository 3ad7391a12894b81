# Ten rules in the style of the Pod Security "baseline" profile. The verdicts are those of
# ../peers/opa/baseline.rego; pods.yaml holds the cases that show it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: baseline
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
  variables:
    - name: containers
      expression: >-
        object.spec.containers + object.spec.?initContainers.orValue([]) +
        object.spec.?ephemeralContainers.orValue([])
    - name: contexts
      expression: >-
        [object.spec.?securityContext.orValue({})] +
        variables.containers.map(c, c.?securityContext.orValue({}))
  validations:
    - message: hostNetwork, hostPID and hostIPC are not allowed
      expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false)
    - message: a container is privileged
      expression: variables.containers.all(c, !c.?securityContext.?privileged.orValue(false))
    - message: a container adds a capability that is not allowed
      expression: >-
        variables.containers.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(name,
          name in ['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD',
                   'NET_BIND_SERVICE', 'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']))
    - message: a volume is a hostPath
      expression: object.spec.?volumes.orValue([]).all(v, !has(v.hostPath))
    - message: a container uses a hostPort
      expression: >-
        variables.containers.all(c, c.?ports.orValue([]).all(p, p.?hostPort.orValue(0) == 0))
    - message: a container sets procMount
      expression: >-
        variables.containers.all(c, c.?securityContext.?procMount.orValue('Default') == 'Default')
    - message: a sysctl is not allowed
      expression: >-
        object.spec.?securityContext.?sysctls.orValue([]).all(s, s.name in [
          'kernel.shm_rmid_forced', 'net.ipv4.ip_local_port_range', 'net.ipv4.tcp_syncookies',
          'net.ipv4.ip_unprivileged_port_start', 'net.ipv4.ping_group_range'])
    - message: seccomp must not be Unconfined
      expression: variables.contexts.all(c, c.?seccompProfile.?type.orValue('') != 'Unconfined')
    - message: AppArmor must not be Unconfined
      expression: variables.contexts.all(c, c.?appArmorProfile.?type.orValue('') != 'Unconfined')
    - message: an SELinux type is not allowed
      expression: >-
        variables.contexts.all(c, c.?seLinuxOptions.?type.orValue('') in
          ['', 'container_t', 'container_init_t', 'container_kvm_t', 'container_engine_t'])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: baseline
spec:
  policyName: baseline
  validationActions: [Deny]
