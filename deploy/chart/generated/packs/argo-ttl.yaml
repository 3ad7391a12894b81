# Gives every Argo Workflow a bounded time to live, so that finished ones do not pile up.
#
# Argo has two ways to write one: spec.ttlSecondsAfterFinished (the "old field", up to 2.12) and
# spec.ttlStrategy (from 2.5). Each release drops the one it does not know, so both are written.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: argo-ttl
  annotations:
    kubernetes.io/description: Gives every Argo Workflow a bounded time to live
    usher.internal/notice: >-
      Argo will now delete workflows once they have been finished for their time to live. One that
      finished earlier gets a TTL on its next update, or from `usher audit --fix`, and workflows
      already past their new TTL will be deleted by Argo at once.
    usher.internal/check: argo-cannot-delete-workflows
    usher.internal/known-fields: ttlSecondsAfterFinished, ttlStrategy
    usher.internal/settings: |
      default:
        type: seconds
        minimum: 0
        maximum: 2147483647
        description: The TTL of a workflow that sets none
      max:
        type: seconds
        minimum: 0
        maximum: 2147483647
        description: Any longer TTL is cut to this
      onCreate:
        type: bool
        description: If false, act only when a workflow finishes
spec:
  failurePolicy: Ignore  # never stand in the way of a workflow
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: [argoproj.io]
        apiVersions: [v1alpha1]
        resources: [workflows]
        operations: [CREATE, UPDATE]
  matchConditions:
    # Argo updates a running workflow many times. Only updates of a finished one matter.
    - name: new-or-finished
      expression: >-
        request.operation == 'CREATE' ||
        has(object.metadata.labels) &&
        'workflows.argoproj.io/completed' in object.metadata.labels &&
        object.metadata.labels['workflows.argoproj.io/completed'] == 'true'
  variables:
    # The settings.
    - name: default
      expression: '86400'
    - name: max
      expression: '604800'
    - name: onCreate
      expression: 'true'

    # From here on, whatever is missing is null.
    - name: spec
      expression: object.?spec.orValue(null)
    # Argo's copy of the spec, merged with the template that the workflow refers to.
    - name: stored
      expression: object.?status.?storedWorkflowTemplateSpec.orValue(null)
    - name: hasOwnTTL
      expression: >-
        variables.spec.?ttlStrategy.orValue(null) != null ||
        variables.spec.?ttlSecondsAfterFinished.orValue(null) != null
    # A TTL in the workflow would override its template's TTL, which is not known until the workflow
    # has run.
    - name: timeToAct
      expression: >-
        type(variables.spec) == map &&
        (request.operation != 'CREATE' || variables.onCreate &&
          (variables.hasOwnTTL || variables.spec.?workflowTemplateRef.orValue(null) == null))
    - name: fallback
      expression: 'variables.default < variables.max ? variables.default : variables.max'

    # What the user asked for: in the workflow or else in its template, and never a mix of the two.
    - name: source
      expression: 'variables.hasOwnTTL ? variables.spec : variables.stored'
    - name: oldField
      expression: variables.source.?ttlSecondsAfterFinished.orValue(null)
    - name: strategy
      expression: variables.source.?ttlStrategy.orValue(null)
    - name: completion
      expression: variables.strategy.?secondsAfterCompletion.orValue(null)

    # The fields that get a value. Each of the first two defaults to the other.
    - name: asked
      expression: >-
        {
          '/ttlSecondsAfterFinished':
            variables.oldField != null ? variables.oldField :
            variables.completion != null ? variables.completion : variables.fallback,
          '/ttlStrategy/secondsAfterCompletion':
            variables.completion != null ? variables.completion :
            variables.oldField != null ? variables.oldField : variables.fallback,
          '/ttlStrategy/secondsAfterSuccess': variables.strategy.?secondsAfterSuccess.orValue(null),
          '/ttlStrategy/secondsAfterFailure': variables.strategy.?secondsAfterFailure.orValue(null)
        }
    - name: fields
      expression: variables.asked.filter(field, variables.asked[field] != null)
    # A TTL such as "1h" is left for Argo to complain about.
    - name: wellFormed
      expression: >-
        (variables.strategy == null || type(variables.strategy) == map) &&
        variables.fields.all(field, type(variables.asked[field]) == int)
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          !variables.timeToAct ? [] :

          // The usual case: no TTL, and no template.
          !variables.hasOwnTTL && variables.stored == null ? [
            JSONPatch{op: 'add', path: '/spec/ttlStrategy',
                      value: {'secondsAfterCompletion': variables.fallback}},
            JSONPatch{op: 'add', path: '/spec/ttlSecondsAfterFinished', value: variables.fallback}
          ] :

          !variables.wellFormed ? [] :

          // Write the fields one by one, each cut to the maximum.
          (type(variables.spec.?ttlStrategy.orValue(null)) == map ? [] :
            [JSONPatch{op: 'add', path: '/spec/ttlStrategy', value: {}}]) +
          variables.fields.map(field, JSONPatch{
            op: 'add', path: '/spec' + field,
            value: variables.asked[field] < variables.max ? variables.asked[field] : variables.max
          }) +

          // Argo's Secure mode fails a workflow whose stored spec differs, so copy them there.
          (type(variables.stored) != map ? [] :
            (type(variables.stored.?ttlStrategy.orValue(null)) == map ? [] :
              [JSONPatch{op: 'add', path: '/status/storedWorkflowTemplateSpec/ttlStrategy',
                         value: {}}]) +
            variables.fields.map(field, JSONPatch{
              op: 'copy', from: '/spec' + field, path: '/status/storedWorkflowTemplateSpec' + field
            }))
---
# Puts the policy in force.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: argo-ttl
spec:
  policyName: argo-ttl
