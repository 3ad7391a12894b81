# Enforces a level of the Pod Security Standards, with the verdicts and the messages of Kubernetes'
# PodSecurity admission plugin.
#
# Most pods are accepted by `ordinary` alone. For the others, each check is a variable that lists
# what offends. The variables after `complies` only build the message of a violation.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: pod-security
  annotations:
    kubernetes.io/description: Enforces a level of the Pod Security Standards
    usher.internal/settings: |
      level:
        type: string
        pattern: ^(privileged|baseline|restricted)$
        expected: privileged, baseline or restricted
        description: The level to enforce, which is privileged, baseline or restricted
      version:
        type: string
        pattern: ^(latest|v1\.(0|[1-9][0-9]{0,3}))$
        expected: latest, or a version such as v1.34
        description: The version of the standards, which is latest or such as v1.34
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers, podtemplates, replicationcontrollers]
        operations: [CREATE, UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs, jobs]
        operations: [CREATE, UPDATE]
  matchConditions:
    # A pod that was admitted earlier can still have its labels or finalizers changed.
    - name: runs-something-new
      expression: >-
        request.operation == 'CREATE' || request.resource.resource != 'pods' ||
        ['containers', 'initContainers', 'ephemeralContainers'].exists(field,
          dyn(object).spec[?field].orValue([]).map(c, c.?image.orValue('')) !=
          dyn(oldObject).spec[?field].orValue([]).map(c, c.?image.orValue('')))
  variables:
    # The settings.
    - name: level
      expression: '"baseline"'
    - name: version
      expression: '"latest"'

    - name: minor
      expression: "variables.version == 'latest' ? 10000 : int(variables.version.substring(3))"
    - name: restricted
      expression: variables.level == 'restricted'

    # The pod, or the template of a workload.
    - name: pod
      expression: >-
        request.resource.resource == 'pods' ? dyn(object) :
        request.resource.resource == 'podtemplates' ? dyn(object).?template.orValue({}) :
        request.resource.resource == 'cronjobs' ?
          dyn(object).?spec.?jobTemplate.?spec.?template.orValue({}) :
        dyn(object).?spec.?template.orValue({})
    - name: spec
      expression: variables.pod.?spec.orValue({})
    - name: annotations
      expression: variables.pod.?metadata.?annotations.orValue({})
    - name: containers
      expression: >-
        variables.spec.?initContainers.orValue([]) + variables.spec.?containers.orValue([]) +
        variables.spec.?ephemeralContainers.orValue([])
    # All that has a securityContext. The pod's spec is told from a container by having no name.
    - name: secured
      expression: ([variables.spec] + variables.containers).filter(c, has(c.securityContext))

    # A pod that sets only the usual fields, to the usual values, complies with every version. This
    # is a shortcut: any other pod goes through the checks below, and may still comply.
    - name: ordinary
      expression: >-
        !has(variables.spec.hostNetwork) && !has(variables.spec.hostPID) &&
        !has(variables.spec.hostIPC) &&
        variables.annotations.all(key, !key.contains('.security.')) &&
        variables.spec.?volumes.orValue([]).all(v, !has(v.hostPath) && (has(v.projected) ||
          has(v.configMap) || has(v.secret) || has(v.emptyDir) || has(v.persistentVolumeClaim))) &&
        variables.secured.all(c, c.securityContext.all(field,
          field in ['allowPrivilegeEscalation', 'readOnlyRootFilesystem', 'runAsGroup', 'fsGroup'] ||
          (field == 'capabilities' ? !has(c.securityContext.capabilities.add) :
           field == 'runAsNonRoot' ? c.securityContext.runAsNonRoot == true :
           field == 'runAsUser' ? c.securityContext.runAsUser != 0 :
           field == 'seccompProfile' &&
             c.securityContext.seccompProfile.?type.orValue('') == 'RuntimeDefault'))) &&
        variables.containers.all(c,
          (!has(c.ports) || c.ports.all(port, !has(port.hostPort))) && !has(c.lifecycle) &&
          [?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe].all(probe,
            !(has(probe.httpGet) && has(probe.httpGet.host)) &&
            !(has(probe.tcpSocket) && has(probe.tcpSocket.host)))) &&
        (!variables.restricted || variables.containers.all(c,
          has(c.securityContext) && !c.securityContext.?allowPrivilegeEscalation.orValue(true) &&
          'ALL' in c.securityContext.?capabilities.?drop.orValue([]) &&
          (has(c.securityContext.runAsNonRoot) ||
           variables.spec.?securityContext.?runAsNonRoot.hasValue()) &&
          (has(c.securityContext.seccompProfile) ||
           variables.spec.?securityContext.?seccompProfile.hasValue())))

    # Two kinds of pod are spared some checks.
    - name: onWindows
      expression: variables.minor >= 25 && variables.spec.?os.?name.orValue('') == 'windows'
    - name: inUserNamespace
      expression: variables.minor >= 35 && variables.spec.?hostUsers.orValue(true) == false

    # The checks of the baseline level. Some are stricter under `restricted`.
    - name: appArmor
      expression: >-
        variables.secured.filter(c, has(c.securityContext.appArmorProfile) &&
          !(c.securityContext.appArmorProfile.?type.orValue('') in ['RuntimeDefault', 'Localhost']))
    - name: appArmorAnnotations
      expression: >-
        variables.annotations.filter(key,
          key.startsWith('container.apparmor.security.beta.kubernetes.io/') &&
          !(variables.annotations[key] in ['', 'runtime/default']) &&
          !variables.annotations[key].startsWith('localhost/'))
    - name: restrictsCapabilities
      expression: variables.restricted && variables.minor >= 22
    - name: allowedCapabilities
      expression: >-
        variables.restrictsCapabilities ? ['NET_BIND_SERVICE'] :
        ['AUDIT_WRITE', 'CHOWN', 'DAC_OVERRIDE', 'FOWNER', 'FSETID', 'KILL', 'MKNOD',
         'NET_BIND_SERVICE', 'SETFCAP', 'SETGID', 'SETPCAP', 'SETUID', 'SYS_CHROOT']
    - name: capabilities
      expression: >-
        variables.restrictsCapabilities && variables.onWindows ? [] :
        variables.secured.filter(c, c.securityContext.?capabilities.?add.orValue([]).exists(added,
          !(added in variables.allowedCapabilities)))
    - name: hostNamespaces
      expression: >-
        ['hostNetwork', 'hostPID', 'hostIPC'].filter(field, variables.spec[?field].orValue(false))
    - name: volumes
      expression: >-
        variables.spec.?volumes.orValue([]).filter(v, !variables.restricted ? has(v.hostPath) :
          !(has(v.configMap) || has(v.csi) || has(v.downwardAPI) || has(v.emptyDir) ||
            has(v.ephemeral) || has(v.image) || has(v.persistentVolumeClaim) ||
            has(v.projected) || has(v.secret)))
    - name: hostPorts
      expression: >-
        variables.containers.filter(c,
          has(c.ports) && c.ports.exists(port, port.?hostPort.orValue(0) != 0))
    # For each container with a probe or a hook: its name, and the hosts that those name.
    - name: probeHosts
      expression: >-
        variables.minor < 34 ? [] :
        variables.containers.map(c,
          has(c.livenessProbe) || has(c.readinessProbe) || has(c.startupProbe) || has(c.lifecycle),
          {'name': c.name,
           'hosts': dyn([?c.?livenessProbe, ?c.?readinessProbe, ?c.?startupProbe,
                         ?c.?lifecycle.?postStart, ?c.?lifecycle.?preStop]
             .map(action, action.?httpGet.?host.orValue(action.?tcpSocket.?host.orValue('')))
             .filter(host, host != ''))}
        ).filter(c, c.hosts.size() > 0)
    - name: privileged
      expression: variables.secured.filter(c, c.securityContext.?privileged.orValue(false))
    - name: procMount
      expression: >-
        variables.inUserNamespace && !variables.restricted ? [] :
        variables.secured.filter(c, c.securityContext.?procMount.orValue('Default') != 'Default')
    - name: allowedSELinuxTypes
      expression: >-
        ['', 'container_t', 'container_init_t', 'container_kvm_t'] +
        (variables.minor >= 31 ? ['container_engine_t'] : [])
    - name: seLinux
      expression: >-
        variables.secured.filter(c, has(c.securityContext.seLinuxOptions) && (
          !(c.securityContext.seLinuxOptions.?type.orValue('') in variables.allowedSELinuxTypes) ||
          c.securityContext.seLinuxOptions.?user.orValue('') != '' ||
          c.securityContext.seLinuxOptions.?role.orValue('') != ''))
    - name: seccompAnnotations
      expression: >-
        variables.minor >= 19 ? [] :
        (['seccomp.security.alpha.kubernetes.io/pod'] +
         variables.containers.map(c, 'container.seccomp.security.alpha.kubernetes.io/' + c.name))
        .filter(key, key in variables.annotations &&
          !(variables.annotations[key] in ['runtime/default', 'docker/default']) &&
          !variables.annotations[key].startsWith('localhost/'))
    - name: seccomp
      expression: >-
        variables.minor < 19 || variables.restricted && variables.onWindows ? [] :
        variables.secured.filter(c, has(c.securityContext.seccompProfile) &&
          !(c.securityContext.seccompProfile.?type.orValue('') in ['RuntimeDefault', 'Localhost']))
    # The minor version from which each sysctl is allowed.
    - name: safeSysctls
      expression: >-
        {
          'kernel.shm_rmid_forced': 0,
          'net.ipv4.ip_local_port_range': 0,
          'net.ipv4.ip_unprivileged_port_start': 0,
          'net.ipv4.ping_group_range': 0,
          'net.ipv4.tcp_syncookies': 0,
          'net.ipv4.ip_local_reserved_ports': 27,
          'net.ipv4.tcp_fin_timeout': 29,
          'net.ipv4.tcp_keepalive_intvl': 29,
          'net.ipv4.tcp_keepalive_probes': 29,
          'net.ipv4.tcp_keepalive_time': 29,
          'net.ipv4.tcp_rmem': 32,
          'net.ipv4.tcp_wmem': 32,
          'net.ipv4.tcp_notsent_lowat': 37,
          'net.ipv4.tcp_slow_start_after_idle': 37
        }
    - name: sysctls
      expression: >-
        variables.spec.?securityContext.?sysctls.orValue([]).map(sysctl, sysctl.name).filter(name,
          !(name in variables.safeSysctls) || variables.minor < variables.safeSysctls[name])
    - name: hostProcess
      expression: >-
        variables.secured.filter(c, c.securityContext.?windowsOptions.?hostProcess.orValue(false))

    # The checks that only the restricted level has.
    - name: escalation
      expression: >-
        !variables.restricted || variables.minor < 8 || variables.onWindows ? [] :
        variables.containers.filter(c, c.?securityContext.?allowPrivilegeEscalation.orValue(true))
    - name: dropsTooLittle
      expression: >-
        !variables.restrictsCapabilities || variables.onWindows ? [] :
        variables.containers.filter(c, !('ALL' in c.?securityContext.?capabilities.?drop.orValue([])))
    - name: root
      expression: >-
        !variables.restricted || variables.inUserNamespace ? [] :
        variables.secured.filter(c, !c.securityContext.?runAsNonRoot.orValue(true))
    - name: rootUnset
      expression: >-
        !variables.restricted || variables.inUserNamespace || variables.root.size() > 0 ||
        variables.spec.?securityContext.?runAsNonRoot.hasValue() ? [] :
        variables.containers.filter(c, !c.?securityContext.?runAsNonRoot.hasValue())
    - name: userZero
      expression: >-
        !variables.restricted || variables.minor < 23 || variables.inUserNamespace ? [] :
        variables.secured.filter(c, c.securityContext.?runAsUser.orValue(1) == 0)
    - name: seccompUnset
      expression: >-
        !variables.restricted || variables.minor < 19 || variables.onWindows ||
        variables.seccomp.size() > 0 ||
        variables.spec.?securityContext.?seccompProfile.hasValue() ? [] :
        variables.containers.filter(c, !c.?securityContext.?seccompProfile.hasValue())

    # The checks whose offenders are containers, or the pod itself.
    - name: offenders
      expression: >-
        {
          'appArmor': dyn(variables.appArmor),
          'capabilities': dyn(variables.capabilities),
          'hostPorts': dyn(variables.hostPorts),
          'privileged': dyn(variables.privileged),
          'procMount': dyn(variables.procMount),
          'seLinux': dyn(variables.seLinux),
          'seccomp': dyn(variables.seccomp),
          'hostProcess': dyn(variables.hostProcess),
          'escalation': dyn(variables.escalation),
          'dropsTooLittle': dyn(variables.dropsTooLittle),
          'root': dyn(variables.root),
          'rootUnset': dyn(variables.rootUnset),
          'userZero': dyn(variables.userZero),
          'seccompUnset': dyn(variables.seccompUnset)
        }
    - name: complies
      expression: >-
        variables.level == 'privileged' || variables.ordinary ||
        variables.offenders.all(check, variables.offenders[check].size() == 0) &&
        variables.appArmorAnnotations.size() + variables.hostNamespaces.size() +
        variables.volumes.size() + variables.probeHosts.size() +
        variables.seccompAnnotations.size() + variables.sysctls.size() == 0

    # The values that the message lists. Lists of lists are flattened by joining and splitting them,
    # because the API server accepts flatten(), like sort() and distinct(), only from 1.35.
    - name: found
      expression: >-
        {
          'appArmor': dyn(variables.appArmor.map(c, c.securityContext.appArmorProfile.?type.orValue(''))),
          'appArmorAnnotations': dyn(variables.appArmorAnnotations.map(key,
            key + '=' + strings.quote(variables.annotations[key]))),
          'capabilities': dyn(variables.capabilities.map(c, c.securityContext.capabilities.add
            .filter(added, !(added in variables.allowedCapabilities)).join('\n')).join('\n').split('\n')),
          'volumes': dyn(variables.volumes.map(v, (v.filter(key, key != 'name') + ['unknown'])[0])),
          'hostPorts': dyn(variables.hostPorts.map(c, c.ports
            .map(port, port.?hostPort.orValue(0) != 0, string(port.hostPort)).join('\n')).join('\n').split('\n')),
          'probeContainers': dyn(variables.probeHosts.map(c, c.name)),
          'probeHosts': dyn(variables.probeHosts.map(c, c.hosts.join('\n')).join('\n').split('\n')),
          'procMount': dyn(variables.procMount.map(c, c.securityContext.procMount)),
          'seLinux': dyn(variables.seLinux.map(c, c.securityContext.seLinuxOptions.?type.orValue(''))
            .filter(name, !(name in variables.allowedSELinuxTypes))),
          'seccompAnnotations': dyn(variables.seccompAnnotations.map(key,
            key + '=' + strings.quote(variables.annotations[key]))),
          'seccomp': dyn(variables.seccomp.map(c, c.securityContext.seccompProfile.?type.orValue('')))
        }
    # Sorting costs the square of the number of values, so a pod with very many gets no details.
    - name: tooMany
      expression: >-
        variables.found.map(check, variables.found[check].size()).sum() > 200 ||
        variables.offenders.map(check, variables.offenders[check].size()).sum() > 1000
    # The distinct values of each list, in order. A value's rank is the number of smaller ones.
    - name: sorted
      expression: >-
        variables.found.transformMap(check, all, variables.tooMany ? [] :
          [all.transformList(i, value, all.indexOf(value) == i, value)].map(values,
            [values.map(value, values.filter(other, other < value).size())].map(ranks,
              ranks.transformList(i, rank, values[ranks.indexOf(i)]))[0])[0])
    - name: quoted
      expression: >-
        variables.sorted.transformMap(check, values, values.map(value, '"' + value + '"').join(', '))
    - name: plural
      expression: "variables.sorted.transformMap(check, values, values.size() == 1 ? '' : 's')"
    # Such as: pod and containers "a", "b". It is empty if the check has no offender.
    - name: who
      expression: >-
        variables.offenders.transformMap(check, all, all.size() == 0 ? '' : variables.tooMany ? '-' :
          [all.map(c, has(c.name), '"' + c.name + '"')].map(names, (
            (names.size() < all.size() ? ['pod'] : []) +
            (names.size() == 0 ? [] : [(names.size() == 1 ? 'container ' : 'containers ') + names.join(', ')])
          ).join(' and '))[0])
    - name: volumeNames
      expression: >-
        (variables.volumes.size() == 1 ? 'volume ' : 'volumes ') +
        variables.volumes.map(v, '"' + v.name + '"').join(', ')

    # The restricted level reports these three in other places than the baseline level does.
    - name: capabilitiesDetail
      expression: >-
        variables.who.capabilities == '' ? '' : variables.who.capabilities + ' must not include ' +
        variables.quoted.capabilities + ' in securityContext.capabilities.add'
    - name: procMountFailure
      expression: >-
        variables.who.procMount == '' ? '' : 'procMount (' + variables.who.procMount +
        ' must not set securityContext.procMount to ' + variables.quoted.procMount + ')'
    - name: seccompFailure
      expression: >-
        variables.who.seccomp == '' ? '' : 'seccompProfile (' + variables.who.seccomp +
        ' must not set securityContext.seccompProfile.type to ' + variables.quoted.seccomp + ')'

    # Each failure as "REASON (DETAIL)", in Kubernetes' order. A check that passes gives ''.
    - name: baselineFailures
      expression: |-
        [
          variables.appArmor.size() + variables.appArmorAnnotations.size() == 0 ? '' :
            'forbidden AppArmor profile' +
            (variables.sorted.appArmor.size() + variables.appArmorAnnotations.size() == 1 ? '' : 's') + ' (' +
            [variables.who.appArmor, variables.appArmorAnnotations.size() == 0 ? '' :
              'annotation' + variables.plural.appArmorAnnotations].filter(who, who != '').join(' and ') +
            ' must not set AppArmor profile type to ' +
            [variables.quoted.appArmor, variables.quoted.appArmorAnnotations].filter(text, text != '').join(', ') + ')',

          variables.restrictsCapabilities || variables.capabilitiesDetail == '' ? '' :
            'non-default capabilities (' + variables.capabilitiesDetail + ')',

          variables.hostNamespaces.size() == 0 ? '' :
            'host namespaces (' + variables.hostNamespaces.map(field, field + '=true').join(', ') + ')',

          variables.restricted || variables.volumes.size() == 0 ? '' :
            'hostPath volumes (' + variables.volumeNames + ')',

          variables.who.hostPorts == '' ? '' :
            'hostPort (' + variables.who.hostPorts + (variables.hostPorts.size() == 1 ? ' uses' : ' use') +
            ' hostPort' + variables.plural.hostPorts + ' ' + variables.sorted.hostPorts.join(', ') + ')',

          variables.probeHosts.size() == 0 ? '' :
            'probe or lifecycle host (container' + variables.plural.probeContainers + ' ' +
            variables.quoted.probeContainers + (variables.probeHosts.size() == 1 ? ' uses' : ' use') +
            ' probe or lifecycle host' + variables.plural.probeHosts + ' ' + variables.quoted.probeHosts + ')',

          variables.who.privileged == '' ? '' :
            'privileged (' + variables.who.privileged + ' must not set securityContext.privileged=true)',

          variables.restricted && variables.minor >= 35 ? '' : variables.procMountFailure,

          variables.who.seLinux == '' ? '' :
            'seLinuxOptions (' + variables.who.seLinux + ' set forbidden securityContext.seLinuxOptions: ' + (
              (variables.quoted.seLinux == '' ? [] : ['type' + variables.plural.seLinux + ' ' + variables.quoted.seLinux]) +
              ['user', 'role'].map(field,
                variables.seLinux.exists(c, c.securityContext.seLinuxOptions[?field].orValue('') != ''),
                field + ' may not be set')
            ).join('; ') + ')',

          variables.seccompAnnotations.size() == 0 ? '' :
            'seccompProfile (forbidden annotation' + variables.plural.seccompAnnotations + ' ' +
            variables.sorted.seccompAnnotations.join(', ') + ')',

          variables.restricted ? '' : variables.seccompFailure,

          variables.sysctls.size() == 0 ? '' : 'forbidden sysctls (' + variables.sysctls.join(', ') + ')',

          variables.who.hostProcess == '' ? '' :
            'hostProcess (' + variables.who.hostProcess + ' must not set securityContext.windowsOptions.hostProcess=true)'
        ]
    - name: restrictedFailures
      expression: |-
        !variables.restricted ? [] : [
          variables.who.escalation == '' ? '' :
            'allowPrivilegeEscalation != false (' + variables.who.escalation +
            ' must set securityContext.allowPrivilegeEscalation=false)',

          !variables.restrictsCapabilities || variables.who.dropsTooLittle + variables.capabilitiesDetail == '' ? '' :
            'unrestricted capabilities (' + [
              variables.who.dropsTooLittle == '' ? '' :
                variables.who.dropsTooLittle + ' must set securityContext.capabilities.drop=["ALL"]',
              variables.capabilitiesDetail
            ].filter(detail, detail != '').join('; ') + ')',

          variables.minor >= 35 ? variables.procMountFailure : '',

          variables.volumes.size() == 0 ? '' :
            'restricted volume types (' + variables.volumeNames + (variables.volumes.size() == 1 ? ' uses' : ' use') +
            ' restricted volume type' + variables.plural.volumes + ' ' + variables.quoted.volumes + ')',

          variables.who.root == '' ? '' :
            'runAsNonRoot != true (' + variables.who.root + ' must not set securityContext.runAsNonRoot=false)',

          variables.who.rootUnset == '' ? '' :
            'runAsNonRoot != true (pod or ' + variables.who.rootUnset + ' must set securityContext.runAsNonRoot=true)',

          variables.who.userZero == '' ? '' :
            'runAsUser=0 (' + variables.who.userZero + ' must not set runAsUser=0)',

          variables.seccompFailure,

          variables.who.seccompUnset == '' ? '' :
            'seccompProfile (pod or ' + variables.who.seccompUnset +
            ' must set securityContext.seccompProfile.type to "RuntimeDefault" or "Localhost")'
        ]
    - name: failures
      expression: (variables.baselineFailures + variables.restrictedFailures).filter(text, text != '')
    - name: details
      expression: variables.failures.join(', ').replace('\n', ' ')
  validations:
    - expression: variables.complies
      reason: Forbidden
      message: violates PodSecurity
      # The API server evaluates this for a pod that complies, too. A message holds at most 5 KiB, so
      # if the details do not fit, only the reasons are given.
      messageExpression: >-
        variables.complies ? '' :
        (request.resource.resource == 'pods' ? 'violates' : 'would violate') +
        ' PodSecurity "' + variables.level + ':' + variables.version + '": ' +
        (variables.tooMany || bytes(variables.details).size() > 5000 ?
          variables.failures.map(text, text.split(' (', 2)[0]).join(', ') : variables.details)
---
# A pod is denied.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pod-security
spec:
  policyName: pod-security
  validationActions: [Deny]
  matchResources:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
---
# A workload only gets a warning, because a mutation may still make its pods comply.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: pod-security-workloads
spec:
  policyName: pod-security
  validationActions: [Warn]
  matchResources:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [podtemplates, replicationcontrollers]
        operations: [CREATE, UPDATE]
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets, deployments, replicasets, statefulsets]
        operations: [CREATE, UPDATE]
      - apiGroups: [batch]
        apiVersions: [v1]
        resources: [cronjobs, jobs]
        operations: [CREATE, UPDATE]
