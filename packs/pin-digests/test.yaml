# Model-written cases of the pin-digests pack: usher test packs/pin-digests
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [pin-digests]
idempotent: true
defaults:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app}
    spec: {containers: [{name: app, image: app:1}]}
  cluster:
    apiVersion: cli.kyverno.io/v1alpha1
    kind: Context
    metadata: {name: registry}
    spec:
      images:
        - {image: 'app:1', digest: 'sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa'}
        - {image: r.example/tool, digest: 'sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb'}
tests:
  - name: every list of images is pinned
    set:
      spec.containers[1]: {name: tool, image: r.example/tool}
      spec.initContainers: [{name: init, image: 'app:1'}]
      spec.volumes: [{name: scratch, emptyDir: {}}, {name: data, image: {reference: r.example/tool}}]
    expect:
      fields:
        spec.containers[0].image: &app app:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
        spec.containers[1].image: &tool r.example/tool@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
        spec.initContainers[0].image: *app
        spec.volumes[1].image.reference: *tool

  - name: an image that has a digest is left alone
    set:
      spec.containers[0].image: &older app:1@sha256:bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb
    expect: {unchanged: true}

  - name: only matching images are pinned
    settings: {images: r.example/tool}
    set:
      spec.containers[1]: {name: tool, image: r.example/tool}
    expect:
      fields:
        spec.containers[0].image: app:1
        spec.containers[1].image: *tool

  - name: an exception is written in full
    settings: {except: [docker.io/library/app]}
    expect: {unchanged: true}

  - name: an update leaves an older pod's tag alone
    update: {metadata.labels: {tier: web}}
    expect: {unchanged: true}

  - name: an update that changes an image has it pinned
    update:
      spec.containers[0].image: r.example/tool
    expect:
      fields:
        spec.containers[0].image: *tool

  - name: applying the manifest again keeps the digest
    set:
      spec.containers[0].image: *older
    update:
      spec.containers[0].image: app:1
    expect:
      fields:
        spec.containers[0].image: *older

  - name: a new ephemeral container is pinned, and nothing else
    subresource: ephemeralcontainers
    update:
      spec.ephemeralContainers: [{name: debug, image: 'app:1'}]
    expect:
      fields:
        spec.containers[0].image: app:1
        spec.ephemeralContainers[0].image: *app

  - name: a tag that cannot be resolved is refused
    set:
      spec.containers[0].image: app:2
    expect: {allowed: false, error: 'cannot find the digest of app:2'}

  - name: a workload keeps its tags
    object:
      apiVersion: batch/v1
      kind: Job
      metadata: {name: app}
      spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: 'app:1'}]}}}
    expect: {matched: false}
