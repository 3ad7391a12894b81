apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata:
  name: node-agent
  namespace: usher-system
spec:
  policyRefs:
  - {kind: ClusterPolicy, name: no-host-network}
  matchConditions:
  - name: in-monitoring
    expression: request.namespace == 'monitoring'
