# Adds a container of your choice to each new pod that opts in by Istio's labels.
#
# The policy says what is added, and which pods never get it. The four bindings are the four ways to
# opt in. They are selectors, not expressions, so that no other pod has to wait for a webhook.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: sidecar
  annotations:
    kubernetes.io/description: Adds your container to pods that opt in by Istio's labels
    usher.internal/notice: >-
      Every new pod that is labelled for Istio's injection, or whose namespace is, will now get this
      container. While usher is down, such pods cannot be created.
    usher.internal/settings: |
      container:
        type: object
        required: true
        requiredKeys: {name: string, image: string}
        description: The container to add, as in a pod; it needs a name and an image
      native:
        type: bool
        description: If true, add it as an init container that keeps running
spec:
  failurePolicy: Fail  # a pod that starts without its sidecar never gets one
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - apiGroups: ['']
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]  # a pod's containers cannot change later
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: NotIn
          values: [kube-system, kube-public, kube-node-lease, local-path-storage]
  matchConditions:
    # A proxy in such a pod would share the network of the whole node.
    - name: own-network
      expression: object.?spec.?hostNetwork.orValue(false) != true
    # The API server refuses a pod without containers, and says so better than an error here would.
    - name: has-containers
      expression: object.?spec.?containers[?0].hasValue()
  variables:
    # The settings.
    - name: container
      expression: '{}'
    - name: native
      expression: 'false'

    # The annotation can opt out, but counts only if there is no such label.
    - name: optedOut
      expression: >-
        object.metadata.?labels[?'sidecar.istio.io/inject']
          .or(object.metadata.?annotations[?'sidecar.istio.io/inject']).orValue('') == 'false'
    - name: initContainers
      expression: 'object.spec.?initContainers[?0].hasValue() ? object.spec.initContainers : []'
    # The status annotation proves nothing: it is often copied from another pod.
    - name: present
      expression: >-
        (object.spec.containers + variables.initContainers)
          .exists(c, c.?name.orValue('') == variables.container.name)

    - name: nativeAsked
      expression: object.metadata.?annotations[?'sidecar.istio.io/nativeSidecar'].orValue('')
    - name: asNative
      expression: >-
        variables.nativeAsked == 'true' || variables.native && variables.nativeAsked != 'false'
    # What was added, in the form that Istio's tools read.
    - name: names
      expression: "'[\"%s\"]'.format([variables.container.name])"
    - name: status
      expression: >-
        '{"initContainers":' + (variables.asNative ? variables.names : 'null') +
        ',"containers":' + (variables.asNative ? 'null' : variables.names) +
        ',"volumes":null,"imagePullSecrets":null,"revision":"default"}'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          variables.optedOut || variables.present ? [] :

          (type(object.metadata.?annotations.orValue(null)) == map ? [] :
            [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
          [JSONPatch{op: 'add', path: '/metadata/annotations/sidecar.istio.io~1status',
                     value: variables.status}] +

          // A classic sidecar goes last, so that kubectl still picks the pod's own container.
          (!variables.asNative ?
            [JSONPatch{op: 'add', path: '/spec/containers/-', value: variables.container}] :

          // A native one goes first, so that the other init containers can use it.
            (variables.initContainers.size() > 0 ? [] :
              [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}]) +
            [JSONPatch{op: 'add', path: '/spec/initContainers/0', value: variables.container},
             JSONPatch{op: 'add', path: '/spec/initContainers/0/restartPolicy', value: 'Always'}])
---
# The namespace opts in. Any other value of this label keeps all of its pods out.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidecar-namespace
spec:
  policyName: sidecar
  matchResources:
    namespaceSelector:
      matchLabels: {istio-injection: enabled}
---
# The namespace names the default revision. Any other revision is another injector's.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidecar-namespace-revision
spec:
  policyName: sidecar
  matchResources:
    namespaceSelector:
      matchLabels: {istio.io/rev: default}
      matchExpressions:
        - {key: istio-injection, operator: DoesNotExist}
---
# The namespace has neither label, and the pod names the default revision.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidecar-pod-revision
spec:
  policyName: sidecar
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: istio-injection, operator: DoesNotExist}
        - {key: istio.io/rev, operator: DoesNotExist}
    objectSelector:
      matchLabels: {istio.io/rev: default}
---
# The namespace has neither label, and the pod opts in.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: sidecar-pod
spec:
  policyName: sidecar
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: istio-injection, operator: DoesNotExist}
        - {key: istio.io/rev, operator: DoesNotExist}
    objectSelector:
      matchLabels: {sidecar.istio.io/inject: 'true'}
      matchExpressions:
        - {key: istio.io/rev, operator: DoesNotExist}
