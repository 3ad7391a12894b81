# Validates OpenKruise Rollouts, v1alpha1 and v1beta1, as Kruise's own webhook does. Messages start
# with the same Go-style paths, so what is written about Kruise's errors holds for these.
#
# Each rule gives an error as text, or '' if it finds none. One denial then lists all the errors.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: kruise-rollout
  annotations:
    kubernetes.io/description: Validates OpenKruise Rollouts, and allows one for each workload
    usher.internal/notice: >-
      usher will read the Rollouts of all namespaces, and keep them in memory. While it is down, no
      Rollout can be written. Kruise's own webhook is still needed, for workloads and conversion.
    usher.internal/settings: |
      partitionPercentLimit:
        type: int
        minimum: 0
        maximum: 100
        description: The most percent of pods in a partition-style step that also steers traffic
      filterWorkloadType:
        type: bool
        description: If false, a Rollout may name a workload of any kind
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rollouts.kruise.io]
        apiVersions: [v1alpha1, v1beta1]
        resources: [rollouts]
        operations: [CREATE, UPDATE]
  variables:
    # The settings.
    - name: partitionPercentLimit
      expression: '50'
    - name: filterWorkloadType
      expression: 'true'

    - name: alpha
      expression: request.kind.version == 'v1alpha1'
    # To Kruise, which is written in Go, a plain field with one of these values is not set.
    - name: unset
      expression: "[dyn(null), dyn(''), dyn(0), dyn(false)]"

    # The new and the old Rollout, in one form for both versions. What is missing is null.
    - name: both
      expression: >-
        [object, oldObject].map(r, {
          'workload': (variables.alpha ? r.?spec.?objectRef : r.?spec).?workloadRef.orValue(null),
          'canary': r.?spec.?strategy.?canary.orValue(null),
          'blueGreen': variables.alpha ? dyn(null) : r.?spec.?strategy.?blueGreen.orValue(null),
          'style': dyn(r.?metadata.?annotations[?'rollouts.kruise.io/rolling-style'].orValue(null))
        })
    - name: new
      expression: variables.both[0]
    - name: strategies
      expression: 'variables.both.map(r, r.blueGreen != null ? r.blueGreen : r.canary)'
    - name: workloads
      expression: >-
        variables.both.map(r, ['apiVersion', 'kind', 'name'].map(field,
          r.workload[?field].orValue(null) == null ? '' : string(r.workload[field])))
    - name: styles
      expression: >-
        variables.both.map(r,
          variables.alpha ? (r.style == null ? '' : r.style.lowerAscii()) :
          r.blueGreen != null ? 'blueGreen' :
          r.canary.?enableExtraWorkloadForCanary.orValue(false) == true ? 'canary' : 'partition')
    - name: routings
      expression: >-
        variables.strategies.map(s, (s.?trafficRoutings[?0].hasValue() ? s.trafficRoutings : [])
          .map(routing, routing.transformMap(field, value, !(value in variables.unset), value)))
    - name: stepLists
      expression: 'variables.strategies.map(s, s.?steps[?0].hasValue() ? s.steps : [])'

    # The workload.
    - name: workload
      expression: variables.workloads[0]
    - name: groupAndKind
      expression: >-
        (variables.workload[0].matches('^[^/]*/[^/]*$') ? variables.workload[0].split('/')[0] : '') +
        '/' + variables.workload[1]
    - name: workloadFault
      expression: >-
        variables.workload == ['', '', ''] ?
          'Spec.ObjectRef.WorkloadRef: a workload is required' :
        variables.filterWorkloadType && !(variables.groupAndKind in [
          'apps/Deployment', 'apps/ReplicaSet', 'apps/StatefulSet', 'apps/DaemonSet',
          'apps.kruise.io/CloneSet', 'apps.kruise.io/StatefulSet', 'apps.kruise.io/DaemonSet'
        ]) ?
          'Spec.ObjectRef.WorkloadRef: Kruise cannot roll out the kind %s of %s'
            .format([strings.quote(variables.workload[1]), strings.quote(variables.workload[0])]) :
        variables.new.blueGreen != null &&
        !(variables.groupAndKind in ['apps/Deployment', 'apps.kruise.io/CloneSet']) ?
          'Spec.ObjectRef.WorkloadRef: blueGreen needs a Deployment or a CloneSet' : ''

    # Other Rollouts are read in the request's version, which is sure to be served.
    - name: ownNamespace
      expression: request.?namespace.or(object.metadata.?namespace).orValue('default')
    - name: rivals
      expression: >-
        (variables.alpha ?
          usher.list('rollouts.kruise.io/v1alpha1', 'Rollout', variables.ownNamespace) :
          usher.list('rollouts.kruise.io/v1beta1', 'Rollout', variables.ownNamespace)
        ).filter(r,
          (variables.alpha ? r.?spec.?objectRef : r.?spec).?workloadRef.optMap(w,
            w.?name.orValue('') == variables.workload[2] &&
            w.?kind.orValue('') == variables.workload[1] &&
            w.?apiVersion.orValue('') == variables.workload[0]
          ).orValue(false) && r.metadata.name != object.metadata.?name.orValue(''))
    - name: conflictFault
      expression: >-
        variables.workload == ['', '', ''] || variables.rivals.size() == 0 ? '' :
        'Conflict Checker: this workload already has the Rollout %s/%s, and can have only one'
          .format([variables.ownNamespace, variables.rivals[0].metadata.name])

    # The strategy.
    - name: path
      expression: "'Spec.Strategy.' + (variables.new.blueGreen != null ? 'BlueGreen' : 'Canary')"
    - name: strategyFault
      expression: >-
        (variables.new.canary == null) != (variables.new.blueGreen == null) ? '' :
        variables.alpha ? 'Spec.Strategy.Canary: a canary strategy is required' :
        'Spec.Strategy: set exactly one of canary and blueGreen'
    - name: styleFault
      expression: >-
        !variables.alpha || variables.styles[0] in ['', 'canary', 'partition'] ? '' :
        'RollingStyle: the annotation rollouts.kruise.io/rolling-style must be canary or partition'
    - name: routingFaults
      expression: >-
        [variables.routings[0].size() > 1 ? variables.path + ': at most one trafficRouting' : ''] +
        variables.routings[0].map(r, [
          r.?gracePeriodSeconds.orValue(0) < 0 ? 'GracePeriodSeconds: must not be negative' : '',
          !has(r.service) ? 'Service: a service is required' : '',
          !has(r.ingress) && !has(r.gateway) && !has(r.customNetworkRefs) ?
            'TrafficRoutings: set one of ingress, gateway and customNetworkRefs' : '',
          has(r.ingress) && r.ingress.?name.orValue('') in variables.unset ?
            'Ingress: a name is required' : '',
          has(r.gateway) && r.gateway.?httpRouteName.orValue('') in variables.unset ?
            'Gateway: an httpRouteName is required' : ''
        ].map(fault, fault != '', variables.path + '.TrafficRouting.' + fault).join('; '))

    # The steps. Only a Deployment can have its canary pods in a workload of their own. Otherwise
    # they replace stable pods, and too few may be left for the traffic that stays with those.
    - name: partition
      expression: >-
        variables.new.blueGreen == null && !(variables.styles[0] in ['', 'canary'] &&
          variables.workload[0] == 'apps/v1' && variables.workload[1] == 'Deployment')
    # `percent` has the number in each field that is a percentage, such as "20%".
    - name: steps
      expression: >-
        variables.stepLists[0].map(s, {
          'replicas': s.?replicas.orValue(null),
          'weight': variables.alpha ? s.?weight.orValue(null) : dyn(null),
          'traffic': variables.alpha ? dyn(null) : s.?traffic.orValue(null),
          'matches': dyn(variables.alpha ? s.?matches.orValue(null) != null :
                                           s.?matches[?0].hasValue()),
          'percent': dyn(s == null ? {} : s.transformMap(field, value,
            type(value) == string && value.matches('^[+-]?0*[0-9]{1,9}%$'),
            int(value.replace('%', ''))))
        })
    - name: stepFaults
      expression: |-
        variables.steps.map(s,
          s.replicas == null ? (
            s.weight == null ?
              (variables.alpha ? 'steps: set replicas or weight' : 'steps: set replicas') :
            variables.partition && s.weight > variables.partitionPercentLimit ?
              'steps: in partition style, a weight with no replicas can be at most %d'
                .format([variables.partitionPercentLimit]) :
            s.weight < 1 || s.weight > 100 ? 'Weight: must be from 1 to 100' : ''
          ) :
          (type(s.replicas) == int ? s.replicas < 1 :
            s.percent.?replicas.orValue(0) < 1 || s.percent.replicas > 100) ?
            'Replicas: must be an integer above 0, or a percentage from 1% to 100%' :
          variables.partition && s.percent.?replicas.orValue(0) > variables.partitionPercentLimit &&
          (s.weight != null || s.traffic != null || s.matches) ?
            'steps: in partition style, a step that steers traffic can have at most %d%% of replicas'
              .format([variables.partitionPercentLimit]) :
          s.traffic != null && (s.percent.?traffic.orValue(-1) < 0 || s.percent.traffic > 100 ||
                                s.percent.traffic == 0 && variables.new.blueGreen == null) ?
            'steps: traffic must be a percentage from 1% (blueGreen: 0%) to 100%' : ''
        ).transformList(i, fault, fault != '', '%s.Steps[%d].%s'.format([variables.path, i, fault]))
    # A number of pods cannot be compared with a percentage. A weight alone counts as a percentage.
    - name: sizes
      expression: >-
        variables.steps.map(s, s.percent.?replicas.orValue(s.replicas != null ? s.replicas : s.weight))
    - name: orderFaults
      expression: |-
        variables.steps.transformList(i, s, i > 0,
          variables.routings[0].size() > 0 && s.weight != null &&
          variables.steps[i - 1].weight != null && s.weight < variables.steps[i - 1].weight ?
            '%s.Steps.Weight: falls from step %d to step %d'.format([variables.path, i - 1, i]) :
          (type(s.replicas) == int) == (type(variables.steps[i - 1].replicas) == int) &&
          variables.sizes[i] < variables.sizes[i - 1] ?
            '%s.Steps.CanaryReplicas: fall from step %d to step %d'.format([variables.path, i - 1, i]) :
          ''
        ).filter(fault, fault != '')
    - name: firstStepFault
      expression: >-
        variables.steps.size() == 0 ? variables.path + '.Steps: at least one step is required' :
        variables.stepFaults.size() > 0 ? variables.stepFaults[0] :
        variables.orderFaults[?0].orValue('')

    - name: faults
      expression: >-
        ([variables.workloadFault, variables.styleFault] +
          (variables.strategyFault != '' ? [variables.strategyFault] :
            [variables.firstStepFault] + variables.routingFaults) +
          [variables.conflictFault]
        ).filter(fault, fault != '').join('; ')

    # The fields that a release in progress depends on cannot change. The phase is read from the
    # stored Rollout.
    - name: phase
      expression: oldObject.?status.?phase.orValue(null)
    - name: frozenChange
      expression: |-
        variables.phase != 'Progressing' && variables.phase != 'Terminating' ? '' :
        variables.workloads[0] != variables.workloads[1] ? 'Spec.ObjectRef: the workload' :
        variables.routings[0] != variables.routings[1] ?
          'Spec.Strategy.Canary' + (variables.alpha ? '' : '|BlueGreen') +
          '.TrafficRoutings: the routing' :
        variables.styles[0] != variables.styles[1] ?
          (variables.alpha ? 'Metadata.Annotation' : 'Spec.Strategy.Canary|BlueGreen') +
          ': the rolling style' :
        !variables.alpha && variables.stepLists[0].size() != variables.stepLists[1].size() ?
          'Spec.Strategy.Canary|BlueGreen: the number of steps' : ''
  validations:
    # A message of over 5 KiB would be dropped whole.
    - expression: variables.faults == ''
      messageExpression: >-
        variables.faults.size() <= 4000 ? variables.faults : variables.faults.substring(0, 4000) + '...'
      message: this Rollout is not valid
    - expression: variables.frozenChange == ''
      messageExpression: >-
        '%s cannot change while the Rollout is %s'.format([variables.frozenChange, variables.phase])
---
# Puts the policy in force.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: kruise-rollout
spec:
  policyName: kruise-rollout
  validationActions: [Deny]
