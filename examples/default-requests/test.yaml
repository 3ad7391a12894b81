apiVersion: usher.internal/v1
kind: PolicyTest
idempotent: true
defaults:
  object: &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: web, image: web:1}]
tests:
  - name: both requests are added, and nothing else
    expect:
      object:
        from: *pod
        set:
          spec.containers[0].resources.requests: {cpu: 100m, memory: 128Mi}

  - name: a container's own request is kept
    set:
      spec.containers[1]: {name: worker, image: worker:1, resources: {requests: {cpu: '2'}}}
    expect:
      fields:
        spec.containers[0].resources.requests: {cpu: 100m, memory: 128Mi}
        spec.containers[1].resources.requests: {cpu: '2', memory: 128Mi}

  - name: limits stand for requests, which must not exceed them
    set:
      spec.containers[0].resources.limits: {cpu: 50m, memory: 64Mi}
    expect: {unchanged: true}

  - name: a running pod is left alone
    update: {metadata.labels.tier: front}
    expect: {matched: false}
