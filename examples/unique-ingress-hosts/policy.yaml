# No Ingress may claim a host that an Ingress in another namespace has. This takes a lookup, so it
# runs in usher and not in-tree. Two that are created at the same instant can both get through.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: unique-ingress-hosts
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [networking.k8s.io]
        apiVersions: [v1]
        resources: [ingresses]
        operations: [CREATE, UPDATE]
  variables:
    - name: held
      expression: >-
        oldObject == null ? [] : oldObject.spec.?rules.orValue([]).map(r, has(r.host), r.host)
    # Only new hosts are judged, so that an old clash does not block every update.
    - name: claimed
      expression: >-
        object.spec.?rules.orValue([]).map(r, has(r.host) && !(r.host in variables.held), r.host)
    - name: taken
      expression: >-
        variables.claimed.filter(host,
          usher.list('networking.k8s.io/v1', 'Ingress', '').exists(other,
            other.metadata.namespace != request.namespace &&
            other.spec.?rules.orValue([]).exists(r, has(r.host) && r.host == host)))
  validations:
    # It does not say which namespace: the user may have no right to know.
    - expression: size(variables.taken) == 0
      messageExpression: "'in use in another namespace: ' + variables.taken.join(', ')"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: unique-ingress-hosts
spec:
  policyName: unique-ingress-hosts
  validationActions: [Deny]
