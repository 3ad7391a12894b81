# What the target `review` loads beside the packs. The policy `patch` lets an object's annotations
# say what is written where, so that an input reaches every schema with any value.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: sealed}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: [secrets]}
  validations:
    - expression: object.immutable == true
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: sealed}
spec:
  policyName: sealed
  validationActions: [Deny]
---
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
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: merge}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [pods, widgets]}
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, env: [Object.spec.containers.env{name: 'A', value: c.image}]})}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: merge}
spec:
  policyName: merge
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: patch}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [deployments, services, widgets]}
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.metadata.annotations.map(path,
            JSONPatch{op: 'add', path: path, value: usher.parseJSON(object.metadata.annotations[path]).value()})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: patch}
spec:
  policyName: patch
---
apiVersion: v1
kind: Namespace
metadata: {name: team, labels: {istio-injection: enabled}}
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
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.test}
spec:
  group: example.test
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                size: {x-kubernetes-int-or-string: true, default: 1}
                tags: {type: array, x-kubernetes-list-type: set, items: {type: string}}
                ratios: {type: object, additionalProperties: {type: number, nullable: true}}
                containers:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    properties: {name: {type: string}}
