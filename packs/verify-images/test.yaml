# Model-written cases of the verify-images pack: usher test packs/verify-images
# The bundle was made by cosign 3.0.4, with a key that has been thrown away.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [verify-images]
idempotent: true
defaults:
  settings:
    images: r.example/shop/*
    ignoreTlog: true
    key: |
      -----BEGIN PUBLIC KEY-----
      MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAExzhEfP9bAz9WuTdmMdNKyDQVRXTM
      pBDQDD6K0cuoYaCKneeiUOkHulYh3K1IP2N5TAsHHaNeNzugakp26hTBBw==
      -----END PUBLIC KEY-----
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app}
    spec: {containers: [{name: app, image: 'r.example/shop/signed:1'}]}
  cluster:
    apiVersion: cli.kyverno.io/v1alpha1
    kind: Context
    metadata: {name: registry}
    spec:
      images:
        - image: r.example/shop/signed:1
          digest: sha256:64f2487f035f9efc2d4e9c5baf88ec8686839d69981f2a778ce3844e97cd9cef
          bundles: &bundles
            - mediaType: application/vnd.dev.sigstore.bundle.v0.3+json
              verificationMaterial: {publicKey: {hint: YzRczaqmURaOZMFarBQxxdpeb3Bnx9WVwHpajDPcsQA=}}
              dsseEnvelope:
                payloadType: application/vnd.in-toto+json
                payload: eyJfdHlwZSI6Imh0dHBzOi8vaW4tdG90by5pby9TdGF0ZW1lbnQvdjEiLCAic3ViamVjdCI6W3siZGlnZXN0Ijp7InNoYTI1NiI6IjY0ZjI0ODdmMDM1ZjllZmMyZDRlOWM1YmFmODhlYzg2ODY4MzlkNjk5ODFmMmE3NzhjZTM4NDRlOTdjZDljZWYifSwgImFubm90YXRpb25zIjp7InRlYW0iOiJhIn19XSwgInByZWRpY2F0ZVR5cGUiOiJodHRwczovL3NpZ3N0b3JlLmRldi9jb3NpZ24vc2lnbi92MSJ9
                signatures:
                  - sig: MEQCIColSjsPWs6OGuyPbvKnmDV3WOExtxuXcy5d/W+5XZxjAiBIK/qVzvvgYZseh5UdjwIPIaLLCdXZxBg+X1Rz56R2Bw==
        - image: &unsigned r.example/shop/unsigned:1
          digest: &other sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
          bundles: []
        - {image: 'R.example:443/shop/unsigned:1', digest: *other, bundles: []}
        - {image: 'r.example/shop/borrowed:1', digest: *other, bundles: *bundles}
        - {image: 'r.example/shop/unknown:1', digest: *other}
tests:
  - name: a signed image is pinned
    expect:
      fields:
        spec.containers[0].image: r.example/shop/signed:1@sha256:64f2487f035f9efc2d4e9c5baf88ec8686839d69981f2a778ce3844e97cd9cef

  - name: an unsigned image is refused
    set:
      spec.containers[0].image: *unsigned
    expect: &refused {code: 403, messageContains: [/shop/unsigned:1@, is not verified]}

  - name: another spelling of the registry does not escape
    set:
      spec.containers[0].image: R.example:443/shop/unsigned:1
    expect: *refused

  - name: an unsigned init container is refused
    set:
      spec.initContainers: [{name: init, image: *unsigned}]
    expect: *refused

  - name: an unsigned image volume is refused
    set:
      spec.volumes: [{name: data, image: {reference: *unsigned}}]
    expect: *refused

  - name: an unsigned ephemeral container is refused, though an older container has that image
    subresource: ephemeralcontainers
    set:
      spec.containers[0].image: &pinned r.example/shop/unsigned:1@sha256:aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
    update:
      spec.ephemeralContainers: [{name: debug, image: *pinned}]
    expect: *refused

  - name: an update to an unsigned image is refused
    update:
      spec.containers[0].image: *unsigned
    expect: *refused

  - name: an older pod can lose its finalizer
    set:
      spec.containers[0].image: *unsigned
      metadata.finalizers: [example.com/hold]
    update: {metadata.finalizers: null}
    expect: {unchanged: true}

  - name: the signature of another image does not count
    set:
      spec.containers[0].image: r.example/shop/borrowed:1
    expect: {messageContains: [is not verified, subject]}

  - name: a log entry is required unless it is waived
    settings: {ignoreTlog: false}
    expect: {messageContains: [is not verified, log]}

  - name: a key's signature is not an identity's
    settings: {key: '', identity: a@example.com, issuer: 'https://example.com'}
    expect: {messageContains: is not verified}

  - name: not knowing is not called unsigned, and does not admit
    set:
      spec.containers[0].image: r.example/shop/unknown:1
    expect: {error: cannot tell whether, messageLacks: is not verified}

  - name: other images are left alone
    set: &nginx
      spec.containers[0].image: nginx:1
    expect: {unchanged: true}

  - name: other images can be refused
    settings: {refuseOthers: true}
    set: *nginx
    expect: {message: 'the image nginx:1 is not one of r.example/shop/*'}

  - name: an exception is neither verified nor refused
    settings: {refuseOthers: true, except: [docker.io/library/nginx, r.example/shop/unsigned]}
    set:
      spec.containers: [{name: web, image: 'nginx:1'}, {name: app, image: *unsigned}]
    expect: {unchanged: true}

  - name: a tag beside a digest gains no exception, since the node ignores it
    settings: {except: ['r.example/shop/*:1*']}
    set:
      spec.containers[0].image: *pinned
    expect: *refused

  - name: an exception for every tag holds beside a digest
    settings: {except: ['r.example/shop/unsigned:*']}
    set:
      spec.containers[0].image: *pinned
    expect: {unchanged: true}

  - name: the ID of an image on the node is not one of Docker Hub's library
    settings: {refuseOthers: true, except: [docker.io/library/*]}
    set:
      spec.containers[0].image: *other
    expect: {messageContains: is not one of}
