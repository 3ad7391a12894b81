# Step caching for Kubeflow Pipelines v1: a step that has run before with the same inputs is not run
# again. Its pod gets the earlier outputs, and only prints a notice.
#
# There is no database. Each step's pod is marked with a key, and the finished pods are the store.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: kfp-cache
  annotations:
    kubernetes.io/description: Skips Kubeflow Pipelines v1 steps that have already run
    usher.internal/notice: >-
      A pipeline step will now be skipped if a finished pod in its namespace ran the same step.
      usher will read the pods of all namespaces, and keep those finished steps in memory.
    usher.internal/settings: |
      image:
        type: string
        description: The image that a skipped step runs; it must have echo
      keepNodeRestrictions:
        type: bool
        description: If true, a skipped step keeps its affinity and nodeSelector
      defaultStaleness:
        type: string
        description: The oldest result for a step that sets no limit, such as P30D or PT12H
      maxStaleness:
        type: string
        description: The oldest result for any step
spec:
  failurePolicy: Ignore  # at worst, the step runs
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
    objectSelector:
      matchLabels:
        pipelines.kubeflow.org/cache_enabled: 'true'
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-public]
  variables:
    # The settings.
    - name: image
      expression: '"busybox"'
    - name: keepNodeRestrictions
      expression: 'false'
    - name: defaultStaleness
      expression: '""'
    - name: maxStaleness
      expression: '""'

    # TFX and KFP v2 have caches of their own.
    - name: cachesItself
      expression: >-
        object.metadata.labels[?'pipelines.kubeflow.org/pipeline-sdk-type'].orValue('')
          .contains('tfx') ||
        object.metadata.?annotations[?'pipelines.kubeflow.org/v2_component'].orValue('') == 'true' ||
        object.spec.containers.exists(c, c.name == 'main' && c.?command[?0].hasValue() &&
          c.command[c.command.size() - 1]
            .endsWith('tfx/orchestration/kubeflow/container_entrypoint.py'))

    - name: env
      expression: 'object.spec.containers[?0].?env[?0].hasValue() ? object.spec.containers[0].env : []'
    # Argo's description of the step: in the first container from Argo 3.2, before that in an
    # annotation. It is null if there is none, or if it is not JSON.
    - name: template
      expression: >-
        usher.parseJSON(
          variables.env.filter(e, e.name == 'ARGO_TEMPLATE')[?0]
            .optMap(e, e.?value.orValue(''))
            .or(object.metadata.?annotations[?'workflows.argoproj.io/template'])
            .orValue('')
        ).orValue(null)
    - name: cacheable
      expression: '!variables.cachesItself && type(variables.template) == map'

    # The key covers what decides a step's result, and is the one that KFP's own webhook computes.
    - name: key
      expression: >-
        usher.sha256(usher.toJSON({
          ?'inputs': variables.template.?inputs,
          ?'outputs': variables.template.?outputs,
          ?'volumes': variables.template.?volumes,
          ?'initContainers': variables.template.?initContainers,
          ?'sidecars': variables.template.?sidecars,
          ?'container': variables.template.?container.optMap(c, dyn({
            ?'image': c.?image, ?'command': c.?command, ?'args': c.?args, ?'env': c.?env,
            ?'volumeMounts': c.?volumeMounts
          }))
        }))

    # Only this variable iterates over every finished step of the namespace, so it tests as little
    # as it can.
    - name: sameStep
      expression: >-
        usher.list('v1', 'Pod', request.namespace,
          'pipelines.kubeflow.org/cache_enabled=true,workflows.argoproj.io/completed=true,!pipelines.kubeflow.org/reused_from_cache'
        ).filter(pod, variables.key ==
          pod.metadata.?annotations[?'pipelines.kubeflow.org/execution_cache_key'].orValue(''))
    # The steps that succeeded. A step's age counts from the end of its container main, or else from
    # its creation.
    - name: results
      expression: >-
        variables.sameStep.filter(pod,
          pod.?status.?phase.orValue('') == 'Succeeded' &&
          pod.metadata.annotations[?'workflows.argoproj.io/outputs'].orValue('') != ''
        ).map(pod, {
          'metadata': pod.metadata,
          'age': dyn(usher.now() - timestamp((
            pod.status.?containerStatuses.orValue([]).filter(c, c.name == 'main')
              .map(c, c.?state.?terminated.?finishedAt.orValue(null)) +
            [pod.metadata.?creationTimestamp.orValue(null), dyn('1970-01-01T00:00:00Z')]
          ).filter(time, time != null)[0]))
        })

    # A limit on a result's age is a list of one duration. One that is negative or does not parse
    # is no limit, and so an empty list.
    - name: ownLimit
      expression: >-
        [?usher.isoDuration(
          object.metadata.?annotations[?'pipelines.kubeflow.org/max_cache_staleness'].orValue('')
        )].filter(limit, limit >= duration('0s'))
    - name: limits
      expression: >-
        (variables.ownLimit.size() > 0 ? variables.ownLimit :
          [?usher.isoDuration(variables.defaultStaleness)]) +
        [?usher.isoDuration(variables.maxStaleness)]
    # The pod that made a result may have set a limit too. A limit of 0 never hits.
    - name: fresh
      expression: >-
        variables.results.filter(result,
          (variables.limits + [?usher.isoDuration(
            result.metadata.annotations[?'pipelines.kubeflow.org/max_cache_staleness'].orValue('')
          )]).all(limit, limit < duration('0s') || limit > duration('0s') && result.age <= limit))
    - name: leastAge
      expression: variables.fresh.map(result, result.age).min()
    - name: hit
      expression: variables.fresh.filter(result, result.age == variables.leastAge)[0].metadata
  mutations:
    # Mark the pod, so that it is a result once it has finished. This is a separate mutation, so
    # that it still happens if the lookup fails.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.cacheable ? [] :
          (type(object.metadata.?annotations.orValue(null)) == map ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [
            JSONPatch{op: 'add', value: variables.key,
                      path: '/metadata/annotations/pipelines.kubeflow.org~1execution_cache_key'},
            JSONPatch{op: 'add', value: '', path: '/metadata/labels/pipelines.kubeflow.org~1cache_id'}
          ]

    # On a hit, hand over the outputs, and replace the work with a notice.
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.cacheable || variables.fresh.size() == 0 ? [] :
          [
            JSONPatch{op: 'add', path: '/metadata/annotations/workflows.argoproj.io~1outputs',
                      value: variables.hit.annotations['workflows.argoproj.io/outputs']},
            JSONPatch{op: 'add', path: '/metadata/labels/pipelines.kubeflow.org~1cache_id',
                      value: variables.hit.?uid.orValue('')},
            JSONPatch{op: 'add', path: '/metadata/labels/pipelines.kubeflow.org~1reused_from_cache',
                      value: 'true'},
            JSONPatch{op: 'add', path: '/metadata/labels/pipelines.kubeflow.org~1metadata_written',
                      value: 'true'},
            JSONPatch{op: 'add', path: '/metadata/labels/pipelines.kubeflow.org~1metadata_execution_id',
                      value: variables.hit.labels[?'pipelines.kubeflow.org/metadata_execution_id']
                        .orValue('')},
            JSONPatch{op: 'add', path: '/spec/containers', value: [{
              'name': dyn('main'),
              'image': dyn(variables.image),
              'command': dyn(['echo', 'The outputs of this step were taken from the cache.']),
              'resources': dyn({'requests': {'cpu': '10m', 'memory': '16Mi'}})
            }]}
          ] +
          (['initContainers'] + (variables.keepNodeRestrictions ? [] : ['affinity', 'nodeSelector']))
            .filter(field, field in object.spec)
            .map(field, JSONPatch{op: 'remove', path: '/spec/' + field})
---
# Puts the policy in force.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: kfp-cache
spec:
  policyName: kfp-cache
