# Workloads must carry the labels that a ConfigMap lists, each with a value that fits its pattern.
# The list can change without touching the policy.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: required-labels
spec:
  failurePolicy: Fail
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets]
        operations: [CREATE, UPDATE]
  matchConditions:
    # Or a workload from before this policy could never have its finalizers removed.
    - name: not-being-deleted
      expression: '!has(object.metadata.deletionTimestamp)'
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: patterns
      expression: params.?data.orValue({})
    - name: required
      expression: variables.patterns.map(key, string(key))
    - name: missing
      expression: variables.required.filter(key, !(key in variables.labels))
    - name: unfit
      expression: >-
        variables.required.filter(key, key in variables.labels &&
          !variables.labels[key].matches('^(' + variables.patterns[key] + ')$'))
  validations:
    - expression: size(variables.missing) == 0
      messageExpression: "'add these labels: ' + variables.missing.join(', ')"
    - expression: size(variables.unfit) == 0
      messageExpression: >-
        variables.unfit.map(key, 'the label ' + key + ' must match ' +
          string(variables.patterns[key])).join('; ')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: required-labels
spec:
  policyName: required-labels
  validationActions: [Deny]
  paramRef:
    name: required-labels
    namespace: usher-system
    parameterNotFoundAction: Deny
