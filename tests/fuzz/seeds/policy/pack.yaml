apiVersion: v1
kind: Secret
metadata: {name: web}
set: 'p.extra={name: "a\n", n: [1.5]}'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: p
  annotations:
    kubernetes.io/description: A pack
    usher.internal/settings: |
      extra: {type: object, requiredKeys: {name: string}, description: More}
      age: {type: seconds, minimum: 1, description: Age}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [secrets]}
  variables:
    - name: extra
      expression: '{}'
    - name: age
      expression: '60'
  validations:
    - expression: size(variables.extra) < variables.age
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: p}
spec:
  policyName: p
  validationActions: [Deny]
