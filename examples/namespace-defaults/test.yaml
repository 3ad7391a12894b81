apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  object:
    apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {team: retail}}
tests:
  - name: a team's namespace
    expect:
      generated:
        - kind: NetworkPolicy
          metadata: {name: same-namespace, namespace: shop}
          spec: {policyTypes: [Ingress], ingress: [{from: [{podSelector: {}}]}]}
        - kind: ResourceQuota
          metadata: {name: default, namespace: shop}
          spec: {hard: {pods: "50"}}

  - name: it becomes large
    update: {metadata.labels.size: large}
    expect:
      generated:
        - kind: NetworkPolicy
        - {kind: ResourceQuota, spec: {hard: {pods: "200"}}}

  - name: a namespace of no team
    set: {metadata.labels: {purpose: monitoring}}
    expect: {matched: false}
