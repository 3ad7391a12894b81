# Deletes Jobs and bare pods a day after they have finished. The label `keep` spares one.
# What a CronJob or another controller owns is left to that controller.
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata:
  name: delete-finished-jobs
spec:
  schedule: 15 * * * *
  # By default the API server would leave a Job's pods behind.
  deletionPropagationPolicy: Background
  matchConstraints:
    resourceRules:
      - {apiGroups: [batch], apiVersions: [v1], resources: [jobs]}
    objectSelector:
      matchExpressions: [{key: keep, operator: DoesNotExist}]
  conditions:
    - name: unowned
      expression: size(object.metadata.?ownerReferences.orValue([])) == 0
    - name: finished-a-day-ago
      expression: >-
        object.?status.?conditions.orValue([]).exists(c,
          c.type in ['Complete', 'Failed'] && c.status == 'True' &&
          time.now() - timestamp(c.lastTransitionTime) > duration('24h'))
---
apiVersion: policies.kyverno.io/v1
kind: DeletingPolicy
metadata:
  name: delete-finished-pods
spec:
  schedule: 15 * * * *
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods]}
    objectSelector:
      matchExpressions: [{key: keep, operator: DoesNotExist}]
  variables:
    # A pod that failed before it started has no container with an end.
    - name: times
      expression: >-
        [object.metadata.creationTimestamp] + object.status.?containerStatuses.orValue([])
        .map(c, c.?state.?terminated.?finishedAt.orValue(null)).filter(t, t != null)
  conditions:
    - name: unowned
      expression: size(object.metadata.?ownerReferences.orValue([])) == 0
    - name: finished
      expression: object.?status.?phase.orValue('') in ['Succeeded', 'Failed']
    - name: a-day-ago
      expression: variables.times.all(t, time.now() - timestamp(t) > duration('24h'))
