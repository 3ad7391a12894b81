# Gives each container a CPU and a memory request if it has none, so the scheduler can place it.
# The API server has by then copied any limit into a missing request, and that is kept.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: default-requests
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded  # for the containers that other policies inject
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [pods]
        operations: [CREATE]
  mutations:
    # An ApplyConfiguration merges containers by name, and leaves their other fields alone.
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{
              name: c.name,
              resources: Object.spec.containers.resources{requests: {
                'cpu': c.?resources.?requests.?cpu.orValue('100m'),
                'memory': c.?resources.?requests.?memory.orValue('128Mi')
              }}
            })
          }}
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: default-requests
spec:
  policyName: default-requests
