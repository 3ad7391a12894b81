# Every image of a pod must come from a registry that you trust.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: allowed-registries
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # `kubectl debug` adds its container through the subresource.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
  variables:
    # Each ends in a slash, or registry.example.com.evil.test would pass.
    - name: allowed
      expression: "['registry.example.com/', 'mirror.example.com/library/']"
    - name: images
      expression: >-
        object.spec.containers.map(c, c.image) +
        object.spec.?initContainers.orValue([]).map(c, c.image) +
        object.spec.?ephemeralContainers.orValue([]).map(c, c.image)
    # Only new images are judged, so that a pod from before this policy can still be updated.
    - name: running
      expression: >-
        oldObject == null ? [] :
        oldObject.spec.containers.map(c, c.image) +
        oldObject.spec.?initContainers.orValue([]).map(c, c.image) +
        oldObject.spec.?ephemeralContainers.orValue([]).map(c, c.image)
    - name: foreign
      expression: >-
        variables.images.filter(image, !(image in variables.running) &&
          !variables.allowed.exists(prefix, image.startsWith(prefix)))
  validations:
    - expression: size(variables.foreign) == 0
      messageExpression: >-
        'not from ' + variables.allowed.join(' or ') + ': ' + variables.foreign.join(', ')
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allowed-registries
spec:
  policyName: allowed-registries
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: example.com/registries, operator: NotIn, values: [warn]}
---
# A namespace that is still moving its images gets warnings instead.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: allowed-registries-warn
spec:
  policyName: allowed-registries
  validationActions: [Warn]
  matchResources:
    namespaceSelector:
      matchLabels: {example.com/registries: warn}
