apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  cluster:
    - apiVersion: v1
      kind: Secret
      metadata: {name: pull, namespace: registry}
      type: kubernetes.io/dockerconfigjson
      data: {.dockerconfigjson: eyJhdXRocyI6e319}
  object:
    apiVersion: v1
    kind: Namespace
    metadata: {name: shop, labels: {registry: private}}
tests:
  - name: a namespace that asks for it
    expect:
      generated:
        - kind: Secret
          metadata: {name: pull, namespace: shop}
          type: kubernetes.io/dockerconfigjson
          data: {.dockerconfigjson: eyJhdXRocyI6e319}

  - name: one that does not
    set: {metadata.labels.registry: public}
    expect: {matched: false}

  - name: the namespace of the original
    set: {metadata.name: registry}
    expect: {matched: false}
