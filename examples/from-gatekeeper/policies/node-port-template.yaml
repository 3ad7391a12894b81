# usher does not run this one, because it has only Rego.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata:
  name: nonodeport
spec:
  crd:
    spec:
      names:
        kind: NoNodePort
  targets:
  - target: admission.k8s.gatekeeper.sh
    rego: |
      package nonodeport

      violation[{"msg": "use an Ingress in place of a node port"}] {
        input.review.object.spec.type == "NodePort"
      }
