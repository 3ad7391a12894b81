apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: old-things, namespace: kyverno}
spec:
  policyRefs:
    - {kind: ValidatingPolicy, name: team-label}
    - {kind: ValidatingAdmissionPolicy, name: team-label}
    - {kind: MostKeys, name: not-many-keys}
  matchConditions:
    - {name: old, expression: "object.metadata.name.startsWith('old-')"}
