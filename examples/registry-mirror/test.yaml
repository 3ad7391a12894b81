apiVersion: usher.internal/v1
kind: PolicyTest
idempotent: true
defaults:
  object: &pod
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: web, image: nginx:1.27}]
tests:
  - name: the image is rewritten, and nothing else
    expect:
      object:
        from: *pod
        set:
          spec.containers[0].image: mirror.example.com/docker-hub/library/nginx:1.27

  - name: every spelling of Docker Hub
    set:
      spec.containers:
        - {name: a, image: nginx}
        - {name: b, image: bitnami/redis:7}
        - {name: c, image: docker.io/nginx:1}
        - {name: d, image: index.docker.io/library/nginx:1}
    expect:
      fields:
        spec.containers[0].image: mirror.example.com/docker-hub/library/nginx:latest
        spec.containers[1].image: mirror.example.com/docker-hub/bitnami/redis:7
        spec.containers[2].image: mirror.example.com/docker-hub/library/nginx:1
        spec.containers[3].image: mirror.example.com/docker-hub/library/nginx:1

  - name: a digest is kept, with or without a tag
    set:
      spec.containers:
        - {name: a, image: ghcr.io/acme/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}
        - {name: b, image: ghcr.io/acme/web:1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}
    expect:
      fields:
        spec.containers[0].image: mirror.example.com/ghcr/acme/web@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
        spec.containers[1].image: mirror.example.com/ghcr/acme/web:1@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef

  - name: an init container
    set:
      spec.initContainers: [{name: setup, image: registry.k8s.io/pause:3.10}]
    expect:
      fields:
        spec.initContainers[0].image: mirror.example.com/k8s/pause:3.10

  - name: other registries are left alone
    set:
      spec.containers:
        - {name: a, image: localhost/web:1}
        - {name: b, image: registry.example.com:5000/web}
        - {name: c, image: docker.io.example.com/web:1}
    expect: {unchanged: true}

  - name: kubectl debug does not restart the pod's own containers
    subresource: ephemeralcontainers
    update:
      spec.ephemeralContainers: [{name: debugger, image: nginx:1.27}]
    expect:
      fields:
        spec.containers[0].image: nginx:1.27
        spec.ephemeralContainers[0].image: mirror.example.com/docker-hub/library/nginx:1.27

  - name: kubectl set image
    update:
      spec.containers[0].image: nginx:1.28
    expect:
      fields:
        spec.containers[0].image: mirror.example.com/docker-hub/library/nginx:1.28

  - name: an older pod can be relabelled
    update: {metadata.labels.tier: front}
    expect: {unchanged: true}

  - name: an image that no runtime could pull
    set:
      spec.containers[0].image: Nginx
    expect: {allowed: false, error: invalid image reference "Nginx"}
