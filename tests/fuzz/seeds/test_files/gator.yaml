suite.yaml:
  - apiVersion: test.gatekeeper.sh/v1alpha1
    kind: Suite
    tests:
      - name: few
        template: template.yaml
        constraint: few.yaml
        cases:
          - name: bare
            object: map.yaml
            inventory: [team.yaml]
            assertions: [{violations: 1, message: 'too.*'}, {violations: 'no'}]
          - {object: review.yaml, inventory: [team.yaml], assertions: [{violations: true}]}
          - {skip: true}
      - {template: template.yaml, constraint: bad.yaml, invalid: true}
template.yaml:
  - apiVersion: templates.gatekeeper.sh/v1
    kind: ConstraintTemplate
    metadata: {name: keys}
    spec:
      crd:
        spec:
          names: {kind: Keys}
          validation: {openAPIV3Schema: {type: object, properties: {most: {type: integer}}}}
      targets:
        - target: admission.k8s.gatekeeper.sh
          code:
            - engine: K8sNativeValidation
              source:
                validations:
                  - {expression: size(variables.anyObject.data) < variables.params.most, message: too many}
few.yaml:
  - apiVersion: constraints.gatekeeper.sh/v1beta1
    kind: Keys
    metadata: {name: few}
    spec: {match: {namespaceSelector: {matchLabels: {a: b}}}, parameters: {most: 1}}
bad.yaml:
  - {apiVersion: constraints.gatekeeper.sh/v1beta1, kind: Keys, metadata: {name: few}, spec: {parameters: {most: x}}}
map.yaml: [&map {apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: team}, data: {a: b}}]
team.yaml: [{apiVersion: v1, kind: Namespace, metadata: {name: team, labels: {a: b}}}]
review.yaml:
  - {apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {operation: DELETE, oldObject: *map}}
