apiVersion: usher.internal/v1
kind: PolicyTest
idempotent: true
defaults:
  object: &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: web, image: registry.example.com/shop/web:1}]
tests:
  - name: the secret is added, and nothing else
    expect:
      object:
        from: *pod
        set:
          spec.imagePullSecrets: [{name: registry-credentials}]

  - name: the pod's own secrets are kept
    set:
      spec.imagePullSecrets: [{name: vendor}]
    expect:
      fields:
        spec.imagePullSecrets: [{name: vendor}, {name: registry-credentials}]

  - name: it is not added twice
    set:
      spec.imagePullSecrets: [{name: registry-credentials}, {name: vendor}]
    expect: {unchanged: true}

  - name: only an init container needs it
    set:
      spec.containers[0].image: nginx
      spec.initContainers: [{name: setup, image: registry.example.com/shop/setup:1}]
    expect:
      fields:
        spec.imagePullSecrets: [{name: registry-credentials}]

  - name: a host that only starts like ours
    set:
      spec.containers[0].image: registry.example.com.evil.test/web:1
    expect: {unchanged: true}

  - name: a running pod is left alone
    update: {metadata.labels.tier: front}
    expect: {matched: false}
