# Pulls the images of public registries through a mirror, and keeps each tag and digest.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: registry-mirror
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded  # for the containers that other policies inject
  matchConstraints:
    resourceRules:
      # `kubectl debug` adds its container through the subresource.
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
  variables:
    # Any other registry is left alone. That includes the mirror, so nothing is rewritten twice.
    - name: mirrors
      expression: >-
        {
          'docker.io': 'mirror.example.com/docker-hub',
          'ghcr.io': 'mirror.example.com/ghcr',
          'registry.k8s.io': 'mirror.example.com/k8s'
        }
    # Each new image, by its path in the pod. Changing an old one would restart its container.
    - name: images
      expression: >-
        ['containers', 'initContainers', 'ephemeralContainers'].transformMapEntry(_, field,
          object.spec[?field].orValue([]).transformMapEntry(i, c,
            oldObject == null ||
              !oldObject.spec[?field].orValue([]).exists(old, old.name == c.name && old.image == c.image),
            {'/spec/%s/%d/image'.format([field, i]): usher.image(c.image)}))
  mutations:
    # usher.image reads `nginx` as the registry docker.io, the repository library/nginx and the tag latest.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          variables.images.transformList(path, image, image.registry in variables.mirrors,
            JSONPatch{op: 'replace', path: path, value:
              variables.mirrors[image.registry] + '/' + image.repository +
              (image.tag == '' ? '' : ':' + image.tag) +
              (image.digest == '' ? '' : '@' + image.digest)})
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: registry-mirror
spec:
  policyName: registry-mirror
