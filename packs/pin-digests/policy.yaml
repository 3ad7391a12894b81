# Appends to each image of a pod the digest that its tag has now.
#
# Only pods are changed. Workloads keep their tags, so Argo CD and Flux stay in sync.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: pin-digests
  annotations:
    kubernetes.io/description: Pins the images of pods to the digests that their tags have now
    usher.internal/notice: >-
      usher will ask the registry of every matching image that has no digest. While usher or that
      registry is down, or if usher has no credentials for it, such pods cannot be created.
    usher.internal/settings: |
      images:
        type: images
        description: Patterns of the images to pin, in which * stands for any text
      except:
        type: images
        description: Patterns of images to leave alone all the same
spec:
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded  # a later webhook may add a sidecar
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
  variables:
    # The settings.
    - name: images
      expression: '["*"]'
    - name: except
      expression: '[]'

    - name: before
      expression: >-
        oldObject == null ? [] : oldObject.spec.containers +
          oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?ephemeralContainers.orValue([])
    - name: regular
      expression: object.?spec.?containers.orValue([])
    - name: init
      expression: object.?spec.?initContainers.orValue([])
    - name: places
      expression: >-
        variables.regular.transformList(i, c, '/spec/containers/' + string(i)) +
        variables.init.transformList(i, c, '/spec/initContainers/' + string(i)) +
        object.?spec.?ephemeralContainers.orValue([])
          .transformList(i, c, '/spec/ephemeralContainers/' + string(i))
    # Each image with its place, and with the image that its container had before an update.
    - name: containers
      expression: >-
        (variables.regular + variables.init + object.?spec.?ephemeralContainers.orValue([]))
          .transformList(i, c, c.?image.orValue('') != '', {
            'path': variables.places[i] + '/image',
            'image': string(c.image),
            'before': string(variables.before.filter(old, old.name == c.?name.orValue(''))[?0]
              .?image.orValue(''))})
    # A pod's volumes cannot change.
    - name: volumes
      expression: >-
        oldObject != null ? [] : object.?spec.?volumes.orValue([])
          .transformList(i, v, v.?image.?reference.orValue('') != '', {
            'path': '/spec/volumes/' + string(i) + '/image/reference',
            'image': string(v.image.reference),
            'before': ''})
    # Applying a pod's manifest again brings back the bare tag. That keeps the digest that it had,
    # since another one would restart the container.
    - name: pins
      expression: >-
        (variables.containers + variables.volumes).map(it,
          !it.image.contains('@') && it.image != it.before &&
            usher.imageMatches(it.image, variables.images, variables.except),
          {'path': it.path, 'image': it.before.startsWith(it.image + '@') ?
            it.before : it.image + '@' + usher.imageDigest(it.image)})
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: "variables.pins.map(it, JSONPatch{op: 'replace', path: it.path, value: it.image})"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: pin-digests
spec:
  policyName: pin-digests
