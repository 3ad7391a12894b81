# Model-written policies that need each kind of rewriting. The test puts the names of two namespaces
# in place of $PROD, which has the label env=prod, and $DEV.
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: lenient-defaults}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [''], apiVersions: [v1], resources: [pods], operations: [CREATE, UPDATE]}
  matchConditions:
    - {name: Not a valid name!, expression: "request.object.spec.containers.size() > 0"}
  variables:
    - {name: either, expression: "has(object.metadata.labels) ? dyn(object.metadata.labels.?tier) : dyn('none')"}
  validations:
    - expression: >-
        cel.bind(all, object.spec.containers.orValue([]), all.all(c, c.name != '')) &&
        request.?name.orValue(0) != 0 && variables.either.orValue('none') != 'web'
      message: "on two\nlines"
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: by-namespace}
spec:
  validationActions: [Warn]
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - {apiGroups: ['', '*'], apiVersions: [v1], resources: [configmaps, 'configmaps/*'], operations: ['*']}
  matchConditions:
    - {name: prod, expression: "namespaceObject.metadata.labels.?env.orValue('') == 'prod'"}
  validations:
    - expression: has(object.metadata.labels)
---
apiVersion: policies.kyverno.io/v1
kind: ValidatingPolicy
metadata: {name: with-exceptions}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]
  validations:
    - expression: object.metadata.name in exceptions.allowedValues || object.metadata.name == 'plain'
---
# This fails to evaluate for an object with no labels, and must then neither excuse nor deny.
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: by-label, namespace: usher}
spec:
  policyRefs:
    - {kind: ValidatingPolicy, name: with-exceptions}
    - {kind: ClusterPolicy, name: overrides}
    - {kind: MustHaveLabels, name: by-glob}
  matchConditions: [{name: web, expression: "object.metadata.labels.tier == 'web'"}]
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: by-user, namespace: usher}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: with-exceptions}]
  matchConditions: [{name: robot, expression: "request.userInfo.username == 'robot-1'"}]
---
apiVersion: policies.kyverno.io/v1
kind: PolicyException
metadata: {name: by-value, namespace: usher}
spec:
  policyRefs: [{kind: ValidatingPolicy, name: with-exceptions}]
  matchConditions: [{name: dev, expression: "request.namespace == '$DEV'"}]
  allowedValues: [db]
---
apiVersion: policies.kyverno.io/v1
kind: NamespacedValidatingPolicy
metadata: {name: tenant, namespace: $DEV}
spec:
  validationActions: [Audit]
  matchConstraints:
    resourceRules: [{apiGroups: ['*'], apiVersions: ['*'], resources: ['*'], operations: [CREATE]}]
  validations: [{expression: "object.metadata.name != 'db'"}]
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: filters}
spec:
  background: false
  validationFailureAction: Enforce
  rules:
    - name: By name, or by Namespace
      match:
        any:
          - resources: {kinds: [ConfigMap], names: ['?e*'], operations: [CREATE]}
          - resources: {kinds: [Pod, Namespace], namespaceSelector: {matchLabels: {env: 'pr*'}}}
      exclude:
        any:
          - subjects: [{kind: User, name: 'robot-*'}]
          - resources: {selector: {matchExpressions: [{key: tier, operator: In, values: [db, cache]}]}}
      validate: &never {cel: {expressions: [{expression: 'false'}]}}
    - name: custom-kind
      match:
        all:
          - resources: {kinds: [Widget]}
          - resources: {kinds: ['$GROUP/*/Widget'], annotations: {'example.com/*': 'y?s'}}
      validate: *never
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: overrides}
spec:
  validationFailureAction: Audit
  validationFailureActionOverrides:
    - {action: Enforce, namespaceSelector: {matchLabels: {env: prod}}}
  rules:
    - name: named
      match: {any: [{resources: {kinds: [Pod], operations: [CREATE]}}]}
      celPreconditions: [{name: reads-a-variable, expression: variables.count == 1}]
      validate:
        cel:
          variables:
            - {name: all, expression: 'object.spec.containers.orValue([])'}
            - {name: count, expression: variables.all.size()}
          expressions: [{expression: "variables.all[0].name == 'plain'"}]
---
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: tenant, namespace: $PROD}
spec:
  validationFailureAction: Enforce
  rules:
    - name: none
      match: {resources: {kinds: [Deployment], operations: [CREATE]}}
      validate: {cel: {expressions: [{expression: 'false'}]}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: musthavelabels}
spec:
  crd:
    spec:
      names: {kind: MustHaveLabels}
      validation:
        openAPIV3Schema:
          type: object
          properties:
            keys: {type: array, items: {type: string}}
            most: {type: integer, default: 1}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: K8sNativeValidation
          source:
            variables: [{name: labels, expression: 'variables.anyObject.metadata.?labels.orValue({})'}]
            validations:
              - expression: >-
                  has(variables.params.keys) && variables.params.keys.size() <= variables.params.most &&
                  variables.params.keys.all(key, key in variables.labels)
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MustHaveLabels
metadata: {name: by-glob}
spec:
  match:
    kinds: [{apiGroups: [''], kinds: [ConfigMap, Namespace]}, {apiGroups: ['*'], kinds: [Widget]}]
    excludedNamespaces: ['*$DEV', 'd*']
  parameters: {keys: [owner]}
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MustHaveLabels
metadata: {name: by-selector}
spec:
  enforcementAction: dryrun
  match:
    namespaceSelector: {matchExpressions: [{key: env, operator: Exists}]}
    name: '*b'
