apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: pods
  annotations: {pod-policies.kyverno.io/autogen-controllers: "Deployment,CronJob"}
spec:
  background: false
  emitWarning: true
  applyRules: One
  validationFailureActionOverrides:
  - {action: Enforce, namespaces: ["te*"], namespaceSelector: {matchLabels: {tier: "g?ld"}}}
  webhookConfiguration:
    failurePolicy: Ignore
    matchConditions: [{name: named, expression: "request.name != ''"}]
  rules:
  - name: limit
    match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
    exclude: {clusterRoles: [admin], roles: ["team:deploy"]}
    celPreconditions: [{name: limited, expression: "variables.most > 0"}]
    validate:
      message: "object.spec has too many containers: remove some"
      cel:
        paramKind: {apiVersion: v1, kind: ConfigMap}
        paramRef: {selector: {}, parameterNotFoundAction: Deny}
        variables: [{name: most, expression: "int(params.data.most.orValue('1'))"}]
        expressions: [{expression: "size(object.spec.containers) < variables.most"}]
  - name: rest
    match: {all: [{resources: {kinds: ["*/*"]}}, {resources: {kinds: [v1/Pod]}, subjects: [{kind: User, name: "d*"}]}]}
    validate:
      failureAction: Audit
      cel: {expressions: [{expression: "false", messageExpression: "'no ' + object.kind"}]}
---
apiVersion: kyverno.io/v2beta1
kind: Policy
metadata: {name: maps, namespace: team}
spec:
  validationFailureAction: Enforce
  rules:
  - name: owner
    match:
      any:
      - resources: {kinds: ["Config*"], names: ["l*"], annotations: {"*/owner": "*"}, selector: {matchLabels: {"a*": b}}}
    validate: {cel: {expressions: [{expression: "oldObject == null", message: "one\ntwo"}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {tier: gold}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: limits, namespace: team, labels: {app: b}, annotations: {example.com/owner: ann}}
data: {most: "1"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: deploy, namespace: team}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: deploy}
subjects: [{kind: User, name: dev}, {kind: ServiceAccount, name: ci}]
---
{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: team}, spec: {containers: [{name: a, image: a}]}}
