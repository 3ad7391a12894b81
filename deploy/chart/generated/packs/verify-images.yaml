# Admits a pod only if each of its matching images has a signature from your key or identity.
#
# The first policy pins each tag to its digest, and the second verifies that digest. So the node
# pulls what was verified, even if the tag moves in between. Only pods are changed. Workloads keep
# their tags, so Argo CD and Flux stay in sync.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: verify-images-pin
  annotations:
    kubernetes.io/description: Admits only pods whose images have your signature, and pins them
    usher.internal/notice: >-
      A pod with a matching image that is not signed will now be refused, also when it replaces one
      that runs today. While usher is down, no pod can be created.
    usher.internal/settings: |
      images:
        type: images
        required: true
        description: Patterns of the images that must be signed, in which * stands for any text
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
      expression: '[]'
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
  name: verify-images-pin
spec:
  policyName: verify-images-pin
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: verify-images
  annotations:
    usher.internal/settings: |
      images:
        type: images
        required: true
        description: Patterns of the images that must be signed, in which * stands for any text
      except:
        type: images
        description: Patterns of images to leave alone all the same
      refuseOthers:
        type: bool
        description: If true, an image that matches neither list of patterns is refused
      key:
        type: pem
        verifyOption: true
        description: The public key, from cosign.pub
      identity:
        type: string
        verifyOption: true
        example: a@example.com
        description: In place of a key, the e-mail address or URI in a keyless signature's certificate
      identityRegexp:
        type: string
        verifyOption: true
        description: Or a regular expression for that, which is not anchored
      issuer:
        type: string
        verifyOption: true
        example: https://example.com
        description: The OIDC issuer that vouches for the identity
      issuerRegexp:
        type: string
        verifyOption: true
        description: Or a regular expression for that
      notationCA:
        type: pem
        verifyOption: true
        description: In place of those, the CA certificates of a Notation signer
      timestampChain:
        type: pem
        verifyOption: true
        description: The certificates of a timestamp authority, whose timestamp is then required
      ignoreTlog:
        type: bool
        verifyOption: true
        description: If true, a signature needs no entry in a transparency log
      signatureRepository:
        type: string
        verifyOption: true
        description: The repository that holds the signatures, if not the image's own
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods, pods/ephemeralcontainers]
        operations: [CREATE, UPDATE]
  variables:
    # The settings.
    - name: images
      expression: '[]'
    - name: except
      expression: '[]'
    - name: refuseOthers
      expression: 'false'
    - name: key
      expression: '""'
    - name: identity
      expression: '""'
    - name: identityRegexp
      expression: '""'
    - name: issuer
      expression: '""'
    - name: issuerRegexp
      expression: '""'
    - name: notationCA
      expression: '""'
    - name: timestampChain
      expression: '""'
    - name: ignoreTlog
      expression: 'false'
    - name: signatureRepository
      expression: '""'

    - name: signer
      expression: >-
        {'key': dyn(variables.key), 'notationCA': dyn(variables.notationCA),
         'identity': dyn(variables.identity), 'identityRegexp': dyn(variables.identityRegexp),
         'issuer': dyn(variables.issuer), 'issuerRegexp': dyn(variables.issuerRegexp),
         'timestampChain': dyn(variables.timestampChain), 'ignoreTlog': dyn(variables.ignoreTlog),
         'signatureRepository': dyn(variables.signatureRepository)}

    # An update is not judged by the images that it leaves alone. Otherwise a pod from before this
    # policy could not even lose its finalizers.
    - name: before
      expression: >-
        oldObject == null ? [] : oldObject.spec.containers +
          oldObject.spec.?initContainers.orValue([]) + oldObject.spec.?ephemeralContainers.orValue([])
    - name: changed
      expression: >-
        (object.spec.containers + object.spec.?initContainers.orValue([]) +
          object.spec.?ephemeralContainers.orValue([]))
          .map(c, !variables.before.exists(old, old.name == c.name && old.image == c.image), c.image) +
        (oldObject != null ? [] : object.spec.?volumes.orValue([])
          .map(v, v.?image.?reference.orValue('') != '', v.image.reference))
    - name: matching
      expression: >-
        variables.changed.filter(image, usher.imageMatches(image, variables.images, variables.except))

    - name: others
      expression: >-
        !variables.refuseOthers ? [] : variables.changed.filter(image,
          !(image in variables.matching) && usher.imageMatches(image, ['*'], variables.except))
    # An image with no digest fails too, as when a webhook has changed it after the first policy.
    - name: failures
      expression: >-
        variables.matching.map(image, usher.verifyImage(image, variables.signer))
          .map(result, !result.verified, result.message)
  validations:
    - expression: variables.others.size() == 0
      messageExpression: >-
        'the image ' + variables.others[0] + ' is not one of ' + variables.images.join(', ')
      reason: Forbidden
    - expression: variables.failures.size() == 0
      messageExpression: variables.failures[0]
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: verify-images
spec:
  policyName: verify-images
  validationActions: [Deny]
