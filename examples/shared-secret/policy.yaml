# Each namespace with the label `registry: private` gets a copy of the Secret registry/pull. The
# copies follow the original, and go when a namespace loses the label.
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata:
  name: shared-secret
spec:
  evaluation:
    synchronize: {enabled: true}
    generateExisting: {enabled: true}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces]}
    # Whoever may set this label on a namespace can get the Secret.
    objectSelector:
      matchLabels: {registry: private}
  matchConditions:
    - name: not-the-source
      expression: object.metadata.name != 'registry'
  generate:
    # With a literal namespace, the controller caches only the Secrets of that one.
    - expression: >-
        generator.Apply(object.metadata.name, [resource.Get('v1', 'secrets', 'registry', 'pull')])
