# Each namespace with the label `team` gets a NetworkPolicy that admits only its own pods, and a
# quota. The label `size: large` raises the quota.
apiVersion: policies.kyverno.io/v1
kind: GeneratingPolicy
metadata:
  name: namespace-defaults
spec:
  evaluation:
    synchronize: {enabled: true}        # puts them back if somebody edits or deletes them
    generateExisting: {enabled: true}   # also for the namespaces that are there already
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces]}
    objectSelector:
      matchExpressions: [{key: team, operator: Exists}]
  variables:
    - name: pods
      expression: "object.metadata.labels.?size.orValue('') == 'large' ? '200' : '50'"
  generate:
    - template:
        interpolate: cel
        value: |
          apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata:
            name: same-namespace
            namespace: (( object.metadata.name ))
          spec:
            podSelector: {}
            policyTypes: [Ingress]
            ingress:
              - from: [{podSelector: {}}]
          ---
          apiVersion: v1
          kind: ResourceQuota
          metadata:
            name: default
            namespace: (( object.metadata.name ))
          spec:
            hard:
              pods: (( variables.pods ))
              services.loadbalancers: "0"
