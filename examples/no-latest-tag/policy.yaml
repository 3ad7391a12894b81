# usher check -p examples/no-latest-tag/policy.yaml examples/no-latest-tag/pods.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: no-latest-tag
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  variables:
    # An image with neither a tag nor a digest means :latest too.
    - name: floating
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([])).map(c, c.image)
        .filter(image, image.endsWith(':latest') || !image.matches(':[^/]+$'))
  validations:
    - expression: size(variables.floating) == 0
      messageExpression: "'pin a version of ' + variables.floating.join(', ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: no-latest-tag
spec:
  policyName: no-latest-tag
  validationActions: [Deny]
