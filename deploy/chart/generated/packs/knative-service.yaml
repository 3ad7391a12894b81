# Fills in the defaults of a Knative Service and then validates it, as Knative's own webhook does
# in its stock configuration.
#
# Only the fields named here are read or written, so a field from a newer Knative or Kubernetes
# passes through. services/status is not matched, so nothing here can hold up the controller.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: knative-service
  annotations:
    kubernetes.io/description: Fills in the defaults of Knative Services, and validates them
    usher.internal/notice: >-
      Knative Services will now get Knative's stock defaults and limits, whatever its ConfigMaps say.
      While usher is down, no Knative Service can be written, though its status can.
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [serving.knative.dev]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
  variables:
    # To Knative, which is written in Go, a field with one of these values is not set.
    - name: blank
      expression: "[dyn(null), dyn(''), dyn([]), dyn({})]"
    # The new and the old pod of the Service, and their containers, without blank fields.
    # transformMap(k, v, TEST, v) keeps the entries of a map that pass the test.
    - name: pods
      expression: >-
        [object, oldObject].map(o, o.?spec.?template.?spec.orValue(null)).map(pod,
          pod == null ? {} : pod.transformMap(k, v, !(v in variables.blank), v))
    - name: containerLists
      expression: >-
        variables.pods.map(pod, pod.?containers.orValue([]).map(c,
          c.transformMap(k, v, !(v in variables.blank) || k == 'readinessProbe' && v == {}, v)))
    - name: pod
      expression: variables.pods[0]
    - name: containers
      expression: variables.containerLists[0]

    # A revision that the user has named cannot change, so it must not gain defaults either.
    - name: revision
      expression: object.?spec.?template.?metadata.?name.orValue('')
    - name: leaveTemplate
      expression: >-
        variables.containers.size() == 0 || !(variables.revision in variables.blank) &&
        variables.revision == oldObject.?spec.?template.?metadata.?name.orValue('')

    - name: timeout
      expression: variables.pod.?timeoutSeconds.orValue(0)
    - name: namesInUse
      expression: >-
        (variables.containers + variables.pod.?initContainers.orValue([])).map(c, c.?name.orValue(''))
    - name: freeNames
      expression: >-
        ((variables.containers.size() == 1 ? ['user-container'] : []) +
          variables.namesInUse.transformList(n, _, 'user-container-%d'.format([n]))
        ).filter(name, !(name in variables.namesInUse))

    # The container that serves requests is the only one, or the one with a port. Only it may have
    # a readiness probe. `probePaths` goes from its index to a path, and `probes` on to the probe.
    - name: probePaths
      expression: >-
        variables.containers.transformMap(i, c, has(c.ports) || variables.containers.size() == 1,
          '/spec/template/spec/containers/%d/readinessProbe'.format([i]))
    - name: probes
      expression: >-
        variables.probePaths.transformMapEntry(i, path, {path: variables.containers[i]
          .?readinessProbe.orValue({}).transformMap(k, v, v != null && v != 0, v)})
    - name: writableVolumes
      expression: >-
        variables.pod.?volumes.orValue([]).filter(volume,
          ['emptyDir', 'persistentVolumeClaim', 'ephemeral'].exists(k, volume[?k].orValue(null) != null)
        ).map(volume, volume.?name.orValue(''))

    # The new and the old spec of the Service, without the fields that have their default. The old
    # spec may be from before this policy, and gaining defaults does not count as the user's change.
    - name: ownPods
      expression: >-
        variables.pods.map(pod, pod.transformMap(k, v, !(
          k == 'containers' ||
          k == 'timeoutSeconds' && v in [0, 300] ||
          k == 'responseStartTimeoutSeconds' && v == 300 && pod.?timeoutSeconds.orValue(0) > 300 ||
          k == 'containerConcurrency' && v == 0), v))
    - name: ownContainers
      expression: |-
        variables.containerLists.map(containers, containers.transformList(i, c, [
          dyn(c.transformMap(k, v, !(k in ['readinessProbe', 'volumeMounts'] ||
            k == 'name' && v.matches('^user-container(-[0-9]+)?$') &&
            !variables.containerLists[1][?i].?name.hasValue()), v)),
          dyn(c.?readinessProbe.orValue({}).transformMap(k, v, !(v == null || v == 0 ||
            k in ['successThreshold', 'timeoutSeconds'] && v == 1 ||
            k == 'failureThreshold' && v == 3 || k == 'tcpSocket' && v in [{}, {'port': 0}]), v)),
          dyn(c.?volumeMounts.orValue([]).map(mount, mount.transformMap(k, v, k != 'readOnly' ||
            v == true && mount.?name.orValue('') in variables.writableVolumes, v)))
        ]))
    - name: ownRest
      expression: |-
        [object, oldObject].map(o, o.?spec.orValue(null)).map(spec, spec == null ? [] : [
          dyn(spec.transformMap(k, v, !(k in ['template', 'traffic'] || v in variables.blank), v)),
          dyn(spec.?template.?metadata.orValue(null) == null ? {} :
            spec.template.metadata.transformMap(k, v, !(v in variables.blank), v)),
          dyn((spec.?traffic[?0].hasValue() ? spec.traffic : [{'percent': 100}]).map(target,
            target.transformMap(k, v, !(k == 'latestRevision' || v == 0 || v in variables.blank), v)))
        ])
    - name: signatures
      expression: >-
        request.operation == 'CREATE' ? ['creator', 'lastModifier'] :
        variables.ownPods[0] != variables.ownPods[1] ||
        variables.ownContainers[0] != variables.ownContainers[1] ||
        variables.ownRest[0] != variables.ownRest[1] ? ['lastModifier'] : []
  mutations:
    # The pod.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leaveTemplate ? [] :
          (variables.timeout != 0 ? [] :
            [JSONPatch{op: 'add', path: '/spec/template/spec/timeoutSeconds', value: 300}]) +
          (type(variables.timeout) != int || variables.timeout <= 300 ||
           has(variables.pod.responseStartTimeoutSeconds) ? [] :
            [JSONPatch{op: 'add', path: '/spec/template/spec/responseStartTimeoutSeconds', value: 300}]) +
          (has(variables.pod.containerConcurrency) ? [] :
            [JSONPatch{op: 'add', path: '/spec/template/spec/containerConcurrency', value: 0}]) +
          // On an update this would take away variables that a running Service may rely on.
          (has(variables.pod.enableServiceLinks) || request.operation != 'CREATE' ? [] :
            [JSONPatch{op: 'add', path: '/spec/template/spec/enableServiceLinks', value: false}])

    # Names: the nth unnamed container gets the nth free name.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leaveTemplate ? [] :
          variables.containers.transformList(i, c, !has(c.name), i).transformList(n, i, JSONPatch{
            op: 'add', path: '/spec/template/spec/containers/%d/name'.format([i]),
            value: variables.freeNames[n]
          })

    # Readiness probes. Port 0 stands for the container's own, and a period of 0 for Knative's own
    # fast probing, which has no threshold of failures and no timeout.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leaveTemplate ? [] :
          variables.probePaths.transformList(i, path, !has(variables.containers[i].readinessProbe),
            JSONPatch{op: 'add', path: path, value: {}}) +
          variables.probes.transformList(path, probe,
            !['httpGet', 'tcpSocket', 'exec', 'grpc'].exists(handler, handler in probe),
            JSONPatch{op: 'add', path: path + '/tcpSocket', value: {'port': 0}}) +
          variables.probes.transformList(path, probe, !has(probe.successThreshold),
            JSONPatch{op: 'add', path: path + '/successThreshold', value: 1}) +
          variables.probes.transformList(path, probe,
            has(probe.periodSeconds) && !has(probe.failureThreshold),
            JSONPatch{op: 'add', path: path + '/failureThreshold', value: 3}) +
          variables.probes.transformList(path, probe,
            has(probe.periodSeconds) && !has(probe.timeoutSeconds),
            JSONPatch{op: 'add', path: path + '/timeoutSeconds', value: 1})

    # Mounts. Kubernetes 1.34 takes no flatten(), so the lists of paths are joined and split again.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.leaveTemplate ? [] :
          variables.containers.transformList(i, c,
            c.?volumeMounts.orValue([]).transformList(j, mount,
              !(mount.?name.orValue('') in variables.writableVolumes),
              '/spec/template/spec/containers/%d/volumeMounts/%d/readOnly'.format([i, j])).join(' ')
          ).join(' ').split(' ').map(path, path != '', JSONPatch{op: 'add', path: path, value: true})

    # Traffic.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          object.?spec.orValue(null) == null ? [] :
          !object.spec.?traffic[?0].hasValue() ?
            [JSONPatch{op: 'add', path: '/spec/traffic',
                       value: [{'latestRevision': dyn(true), 'percent': dyn(100)}]}] :
          object.spec.traffic.transformList(i, target, target.?latestRevision.orValue(null) == null,
            JSONPatch{op: 'add', path: '/spec/traffic/%d/latestRevision'.format([i]),
                      value: target.?revisionName.orValue('') in variables.blank}) +
          object.spec.traffic.transformList(i, target, target.?percent.orValue(null) == null,
            JSONPatch{op: 'add', path: '/spec/traffic/%d/percent'.format([i]), value: 0})

    # Who made the Service, and who last changed its spec.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.signatures.size() == 0 ? [] :
          (type(object.metadata.?annotations.orValue(null)) == map ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          variables.signatures.map(key, JSONPatch{
            op: 'add', path: '/metadata/annotations/serving.knative.dev~1' + key,
            value: request.?userInfo.?username.orValue('')
          })
---
# Puts the defaults in force.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: knative-service
spec:
  policyName: knative-service
---
# This policy sees the Service with its defaults. Each rule gives an error as text, or '' if it
# finds none. One denial then lists all the errors.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: knative-service
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [serving.knative.dev]
        apiVersions: [v1]
        resources: [services]
        operations: [CREATE, UPDATE]
  variables:
    - name: blank
      expression: "[dyn(null), dyn(''), dyn([]), dyn({})]"
    # Parts of the new and the old Service, without blank fields. An empty annotation is kept.
    - name: parts
      expression: |-
        [object, oldObject].map(o, {
          'metadata': o.?metadata.orValue(null),
          'annotations': o.?metadata.?annotations.orValue(null),
          'spec': o.?spec.orValue(null),
          'revision': o.?spec.?template.?metadata.orValue(null),
          'pod': o.?spec.?template.?spec.orValue(null)
        }.transformMap(name, part, part == null ? {} :
          part.transformMap(k, v, !(v in variables.blank) || name == 'annotations' && v == '', v)))
    - name: new
      expression: variables.parts[0]
    - name: old
      expression: variables.parts[1]
    - name: containerLists
      expression: >-
        variables.parts.map(p, p.pod.?containers.orValue([]).map(c,
          c.transformMap(k, v, !(v in variables.blank) || k.endsWith('Probe') && v == {}, v)))
    - name: targetLists
      expression: >-
        variables.parts.map(p, p.spec.?traffic.orValue([]).map(target,
          target.transformMap(k, v, !(v in variables.blank), v)))
    - name: containers
      expression: variables.containerLists[0]
    - name: targets
      expression: variables.targetLists[0]

    # The metadata. Offline, a generated name is still missing.
    - name: name
      expression: >-
        variables.new.metadata.?name.orValue(variables.new.metadata.?generateName.orValue('-') + 'x')
    - name: revision
      expression: variables.new.revision.?name.orValue('')
    - name: metadataFaults
      expression: |-
        [
          format.dns1035Label().validate(variables.name).hasValue() ?
            'metadata.name: must be at most 63 of a-z, 0-9 and "-", start with a letter ' +
            'and not end with "-"' : '',
          variables.new.annotations.exists(key, key.startsWith('autoscaling.knative.dev')) ?
            'metadata.annotations: autoscaling.knative.dev annotations work only in ' +
            'spec.template.metadata.annotations' : '',
          variables.revision != '' && (!variables.revision.startsWith(variables.name + '-') ||
                                       format.dns1035Label().validate(variables.revision).hasValue()) ?
            'spec.template.metadata.name: must be a DNS-1035 label that starts with the name of ' +
            'the Service and "-"' : ''
        ]

    # What an update cannot do.
    - name: sameTemplate
      expression: >-
        variables.new.revision == variables.old.revision &&
        variables.containerLists[0] == variables.containerLists[1] &&
        variables.new.pod.transformMap(k, v, k != 'containers', v) ==
          variables.old.pod.transformMap(k, v, k != 'containers', v)
    - name: sameSpec
      expression: >-
        variables.sameTemplate && variables.targetLists[0] == variables.targetLists[1] &&
        variables.new.spec.transformMap(k, v, !(k in ['template', 'traffic']), v) ==
          variables.old.spec.transformMap(k, v, !(k in ['template', 'traffic']), v)
    - name: creators
      expression: variables.parts.map(p, p.annotations[?'serving.knative.dev/creator'].orValue(''))
    - name: modifiers
      expression: variables.parts.map(p, p.annotations[?'serving.knative.dev/lastModifier'].orValue(''))
    - name: updateFaults
      expression: |-
        request.operation != 'UPDATE' ? [] : [
          variables.creators[0] != variables.creators[1] ?
            'metadata.annotations.serving.knative.dev/creator: cannot be changed or removed' : '',
          // Had the user changed more than defaults, the annotation would now name the user.
          variables.modifiers[0] != variables.modifiers[1] &&
          (variables.sameSpec || variables.modifiers[0] != request.?userInfo.?username.orValue('')) ?
            'metadata.annotations.serving.knative.dev/lastModifier: changes only with the spec' : '',
          variables.revision != '' && variables.revision == variables.old.revision.?name.orValue('') &&
          !variables.sameTemplate ?
            'spec.template.metadata.name: the template has changed, so it needs a new name' : ''
        ]

    # The pod.
    - name: portCount
      expression: variables.containers.map(c, c.?ports.orValue([]).size()).sum()
    - name: podFaults
      expression: |-
        ([variables.new.pod.?timeoutSeconds.orValue(0)].map(n, type(n) != int || n < 0 || n > 600,
           'timeoutSeconds: must be from 0 to 600') +
         [variables.new.pod.?containerConcurrency.orValue(0)].map(n, type(n) != int || n < 0 || n > 1000,
           'containerConcurrency: must be from 0 to 1000') +
         [variables.containers.size() == 0 ? 'containers: at least one is required' :
          variables.portCount > 1 ? 'containers[*].ports: at most one port, in all containers' :
          variables.portCount == 0 && variables.containers.size() > 1 ?
            'containers[*].ports: the container that serves requests needs a port' : '']
        ).map(fault, fault != '', 'spec.template.spec.' + fault)

    # The containers. Each of these variables has a list of errors for each container.
    - name: serving
      expression: variables.containers.map(c, variables.containers.size() == 1 || has(c.ports))
    - name: names
      expression: variables.containers.map(c, c.?name.orValue(''))
    - name: imagePattern
      expression: |-
        r'^(([\w-]+\.[\w.-]+|[\w.-]+:[0-9]+|\[[0-9a-fA-F:]+\](:[0-9]+)?)/)?' +  // registry
        r'[a-z0-9_./-]{1,255}(:[\w.-]{1,128})?(@sha256:[0-9a-f]{64})?$'         // name, tag, digest
    - name: basicFaults
      expression: |-
        variables.containers.map(c, [
          !has(c.image) ? 'image: an image is required' :
          !c.image.matches(variables.imagePattern) ?
            'image: must be [REGISTRY/]name[:TAG][@sha256:DIGEST], with the name in lower case' : '',
          !has(c.name) ? '' :
          c.name == 'queue-proxy' ? 'name: queue-proxy is the container that Knative adds' :
          variables.names.indexOf(c.name) != variables.names.lastIndexOf(c.name) ?
            'name: another container has it too' : ''
        ])
    - name: envFaults
      expression: |-
        variables.containers.transformList(i, c,
          c.?env.orValue([]).map(e, e.?name.orValue('')).transformList(j, name,
            name in variables.blank ? 'env[%d].name: a name is required'.format([j]) :
            name in ['K_SERVICE', 'K_CONFIGURATION', 'K_REVISION'] ||
            name == 'PORT' && variables.serving[i] ?
              'env[%d].name: Knative sets %s itself'.format([j, name]) : ''))
    - name: ports
      expression: >-
        variables.containers.map(c, c.?ports.orValue([]).map(port,
          port.transformMap(k, v, !(v in variables.blank), v)))
    - name: portFaults
      expression: |-
        variables.ports.map(ports,
          ports.map(port, port.?containerPort.orValue(0)).map(n,
            type(n) != int || n < 0 || n > 65535 ? 'ports.containerPort: must be from 0 to 65535' :
            n in [8008, 8012, 8013, 8022, 9090, 9091] ?
              'ports.containerPort: Knative uses %d itself'.format([n]) : '') +
          ports.map(port, port.?protocol.orValue('TCP') != 'TCP', 'ports.protocol: must be TCP') +
          ports.map(port, !(port.?name.orValue('http1') in ['h2c', 'http1']),
            'ports: the name must be h2c or http1, or be left out'))
    - name: probeFaults
      expression: |-
        variables.containers.transformList(i, c,
          ['readinessProbe', 'livenessProbe', 'startupProbe'].map(probe, probe in c,
            !variables.serving[i] ? probe + ': only the container that serves requests can have one' :
            ['httpGet', 'tcpSocket', 'exec', 'grpc']
              .filter(handler, c[probe][?handler].orValue(null) != null).size() > 1 ?
              probe + ': set only one of httpGet, tcpSocket, exec and grpc' : '') +
          ['failureThreshold', 'timeoutSeconds'].map(field,
            c.?readinessProbe.?periodSeconds.orValue(0) in [dyn(null), dyn(0)] &&
            !(c.?readinessProbe[?field].orValue(0) in [dyn(null), dyn(0)]),
            'readinessProbe.' + field + ': needs a periodSeconds above 0'))
    - name: volumes
      expression: variables.new.pod.?volumes.orValue([]).map(volume, volume.?name.orValue(''))
    # /data, /data/, /./data and /tmp/../data are one place. A path that is not absolute becomes ''.
    # A step is undone by ".." if the path later rises above it. [X].map(x, ...)[0] gives X a name.
    - name: mountPaths
      expression: |-
        variables.containers.map(c, c.?volumeMounts.orValue([]).map(m, m.?mountPath.orValue(''))
          .map(path, path == null || !path.startsWith('/') ? '' :
            '/' + [path.split('/').filter(step, !(step in ['', '.']))].map(steps,
              !('..' in steps) ? steps :
              [steps.transformList(i, _,
                steps.transformList(j, step, j <= i, step == '..' ? -1 : 1).sum())
              ].map(depths, steps.transformList(i, step,
                step != '..' && depths.all(j, depth, j <= i || depth >= depths[i]), step))[0]
            )[0].join('/')))
    - name: mountFaults
      expression: |-
        variables.containers.transformList(i, c,
          c.?volumeMounts.orValue([]).transformList(j, m, !(m.?name.orValue(null) in variables.volumes),
            'volumeMounts[%d].name: there is no such volume'.format([j])) +
          variables.mountPaths[i].transformList(j, path,
            path == '' ? 'volumeMounts[%d].mountPath: must be absolute'.format([j]) :
            path in ['/', '/dev', '/dev/log'] ?
              'volumeMounts[%d].mountPath: %s is reserved'.format([j, path]) :
            variables.mountPaths[i].indexOf(path) < j ?
              'volumeMounts[%d].mountPath: an earlier mount has it too'.format([j]) : ''))
    - name: containerFaults
      expression: >-
        variables.containers.transformList(i, _,
          (variables.basicFaults[i] + variables.envFaults[i] + variables.portFaults[i] +
           variables.probeFaults[i] + variables.mountFaults[i]
          ).map(fault, fault != '', 'spec.template.spec.containers[%d].%s'.format([i, fault]))
          .join('; '))

    # The traffic.
    - name: percents
      expression: variables.targets.map(t, t.?percent.orValue(0))
    - name: total
      expression: variables.percents.map(n, type(n) == int, int(n)).sum()
    - name: tags
      expression: variables.targets.map(t, t.?tag.orValue(''))
    - name: trafficFaults
      expression: |-
        [variables.targets.size() > 0 && variables.total != 100 ?
          'spec.traffic: the percents add up to %d, not 100'.format([variables.total]) : ''] +
        variables.targets.transformList(i, t, [
          type(variables.percents[i]) != int || variables.percents[i] < 0 || variables.percents[i] > 100 ?
            'percent: must be from 0 to 100' : '',
          has(t.latestRevision) && t.latestRevision == has(t.revisionName) ?
            'latestRevision: must be false with a revisionName, and true without one' : '',
          has(t.tag) && variables.tags.indexOf(t.tag) != variables.tags.lastIndexOf(t.tag) ?
            'tag: another target has it too' : '',
          has(t.configurationName) ? 'configurationName: a Service routes only to its own' : '',
          has(t.url) ? 'url: Knative sets it, in the status' : ''
        ].map(fault, fault != '', 'spec.traffic[%d].%s'.format([i, fault])).join('; '))

    - name: faults
      expression: >-
        (variables.metadataFaults + variables.updateFaults + variables.podFaults +
         variables.containerFaults + variables.trafficFaults).filter(fault, fault != '').join('; ')
  validations:
    # A message of over 5 KiB would be dropped whole.
    - expression: variables.faults == ''
      messageExpression: >-
        variables.faults.size() <= 4000 ? variables.faults : variables.faults.substring(0, 4000) + '...'
      message: this Service is not valid
---
# Puts the validation in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: knative-service
spec:
  policyName: knative-service
  validationActions: [Deny]
