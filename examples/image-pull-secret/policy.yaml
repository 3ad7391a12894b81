# Adds an imagePullSecret to each pod that has an image from a private registry.
# The Secret itself must exist in the pod's namespace.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: image-pull-secret
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded  # for the images that other policies inject or rewrite
  matchConstraints:
    resourceRules:
      # A pod's imagePullSecrets cannot change once it exists.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  variables:
    - name: secret
      expression: "{'name': 'registry-credentials'}"
    - name: needed
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]))
          .exists(c, usher.image(c.image).registry == 'registry.example.com')
    - name: existing
      expression: object.spec.?imagePullSecrets.orValue([])
  mutations:
    # `add` creates the list or replaces it, whereas the path .../- fails if there is no list.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.needed || variables.secret in variables.existing ? [] :
          [JSONPatch{op: 'add', path: '/spec/imagePullSecrets', value: variables.existing + [variables.secret]}]
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: image-pull-secret
spec:
  policyName: image-pull-secret
