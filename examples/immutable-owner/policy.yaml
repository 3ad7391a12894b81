# Once a Namespace has an owner, only a platform administrator may change or remove it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: immutable-owner
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # The subresources can change labels too.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [UPDATE]
  matchConditions:
    - name: not-an-administrator
      expression: "!('platform-admins' in request.userInfo.groups)"
  variables:
    - name: before
      expression: oldObject.metadata.?labels[?'example.com/owner'].orValue('')
    - name: after
      expression: object.metadata.?labels[?'example.com/owner'].orValue('')
  validations:
    - expression: variables.before == '' || variables.after == variables.before
      messageExpression: >-
        'the label example.com/owner must stay ' + string(variables.before) +
        '; ask platform-admins to change it'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: immutable-owner
spec:
  policyName: immutable-owner
  validationActions: [Deny]
