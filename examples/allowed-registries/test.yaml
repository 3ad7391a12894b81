apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web, namespace: shop}
    spec:
      containers: [{name: web, image: registry.example.com/shop/web:1}]
tests:
  - name: our own registry
    expect: {allowed: true, warnings: []}

  - name: an image with no registry
    set:
      spec.containers[0].image: nginx
    expect:
      code: 403
      message: 'not from registry.example.com/ or mirror.example.com/library/: nginx'

  - name: a host that only starts like ours
    set:
      spec.containers[0].image: registry.example.com.evil.test/web:1
    expect: {allowed: false}

  - name: an init container
    set:
      spec.initContainers: [{name: setup, image: busybox}]
    expect: {messageContains: busybox, messageLacks: shop/web}

  - name: kubectl debug
    subresource: ephemeralcontainers
    update:
      spec.ephemeralContainers: [{name: debugger, image: busybox}]
    expect: {messageContains: busybox}

  - name: an older pod can be relabelled
    set:
      spec.containers[0].image: nginx
    update: {metadata.labels.tier: front}
    expect: {allowed: true}

  - name: a namespace in transition is warned
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {example.com/registries: warn}}
    set:
      spec.containers[0].image: nginx
    expect: {allowed: true, warnings: [nginx]}
