apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  cluster:
    - apiVersion: networking.k8s.io/v1
      kind: Ingress
      metadata: {name: web, namespace: shop}
      spec: {rules: [{host: shop.example.com}]}
  object:
    apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata: {name: site, namespace: blog}
    spec: {rules: [{host: blog.example.com}]}
tests:
  - name: a free host
    expect: {allowed: true}

  - name: a host of another namespace
    set: &claim
      spec.rules[1].host: shop.example.com
    expect: {message: 'in use in another namespace: shop.example.com'}

  - name: the same by an update
    update: *claim
    expect: {messageContains: shop.example.com}

  - name: one namespace may use a host twice
    set:
      <<: *claim
      metadata.namespace: shop
    expect: {allowed: true}

  - name: an old clash does not block an update
    set: *claim
    update: {metadata.labels.tier: front}
    expect: {allowed: true}

  - name: no rules at all
    set:
      spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}
    expect: {allowed: true}
