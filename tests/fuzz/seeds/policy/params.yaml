apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: limit}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [deployments, deployments/scale, pods/exec]}
  paramKind: {apiVersion: v1, kind: ConfigMap}
  matchConditions:
    - {name: people, expression: "!request.userInfo.username.startsWith('system:')"}
  variables:
    - {name: wanted, expression: object.spec.replicas}
  validations:
    - expression: variables.wanted <= int(params.data.most) || variables.wanted == oldObject.spec.replicas
      messageExpression: "'%s wants %s'.format([request.name, variables.wanted])"
      reason: Forbidden
    - expression: authorizer.requestResource.check('update').allowed()
    - expression: usher.list('v1', 'ConfigMap', namespaceObject.metadata.name).size() > 0
  auditAnnotations:
    - {key: name, valueExpression: string(object.metadata.name)}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: limit}
spec:
  policyName: limit
  validationActions: [Warn, Audit]
  paramRef: {selector: {matchLabels: {limits: 'yes'}}, parameterNotFoundAction: Deny}
  matchResources:
    objectSelector:
      matchExpressions: [{key: exempt, operator: DoesNotExist}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits, namespace: team, labels: {limits: 'yes'}}
data: {most: '3'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: edit}
rules: [{apiGroups: [apps], resources: [deployments, '*/scale'], verbs: [update]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: edit, namespace: team}
roleRef: {kind: ClusterRole, name: edit}
subjects: [{kind: User, name: dev}, {kind: Group, name: devs}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec: {replicas: 1}
status: {}
