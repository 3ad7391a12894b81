# Model-written cases of the sidecar pack: usher test packs/sidecar
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [sidecar]
idempotent: true
defaults:
  settings: {container: {name: proxy, image: proxy:1}}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: app, namespace: shop}
    spec: {containers: [{name: app, image: app:1}]}
tests:
  - name: enabled namespace that also has a control-plane label
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: kubeflow, labels: {istio-injection: enabled, control-plane: kubeflow}}
    set: {metadata.name: null, metadata.generateName: app-, metadata.namespace: kubeflow}
    expect:
      fields: &injected
        spec.containers[0].name: app
        spec.containers[1].name: proxy
        spec.containers[1].image: proxy:1
        spec.containers[2]: null
        spec.initContainers: null

  - name: namespace selects the default revision
    cluster: &default-revision
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/rev: default}}}
    expect: {fields: *injected}

  - name: namespace selects another revision
    cluster:
      - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {istio.io/rev: canary}}}
    set: {metadata.labels: {sidecar.istio.io/inject: 'true'}}
    expect: {matched: false}

  - name: pod label opts in from an unlabelled namespace
    cluster: &unlabelled [{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {}}}]
    set: {metadata.labels: {sidecar.istio.io/inject: 'true'}}
    expect: {fields: *injected}

  - name: pod annotation alone cannot opt in
    cluster: *unlabelled
    set: {metadata.annotations: {sidecar.istio.io/inject: 'true'}}
    expect: {matched: false}

  - name: disabled namespace beats the pod label
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {istio-injection: disabled}}
    set: {metadata.labels: {sidecar.istio.io/inject: 'true'}}
    expect: {matched: false}

  - name: pod label opts out
    cluster: &enabled
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {istio-injection: enabled}}
    set: {metadata.labels: {sidecar.istio.io/inject: 'false'}}
    expect: {unchanged: true}

  - name: pod annotation opts out
    cluster: *enabled
    set: {metadata.annotations: {sidecar.istio.io/inject: 'false'}}
    expect: {unchanged: true}

  - name: label beats annotation
    cluster: *enabled
    set:
      metadata.labels: {sidecar.istio.io/inject: 'true'}
      metadata.annotations: {sidecar.istio.io/inject: 'false'}
    expect: {fields: *injected}

  - name: host network
    cluster: *enabled
    set: {spec.hostNetwork: true}
    expect: {matched: false}

  - name: kube-system is never injected
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: kube-system, labels: {istio-injection: enabled}}
    set: {metadata.namespace: kube-system, metadata.labels: {sidecar.istio.io/inject: 'true'}}
    expect: {matched: false}

  - name: 'already injected: still one sidecar'
    cluster: *enabled
    set:
      metadata.annotations:
        sidecar.istio.io/status: '{"containers":["proxy"],"revision":"default"}'
      spec.containers[1]: {name: proxy, image: proxy:1}
    expect: {unchanged: true}

  - name: copied status annotation without the container
    cluster: *enabled
    set:
      metadata.annotations:
        sidecar.istio.io/status: '{"containers":["proxy"],"revision":"default"}'
    expect: {fields: *injected}

  - name: native sidecar goes before other init containers
    settings: {native: true}
    cluster: *enabled
    set: {spec.initContainers: [{name: migrate, image: app:1}]}
    expect:
      fields:
        spec.initContainers[0].name: proxy
        spec.initContainers[0].restartPolicy: Always
        spec.initContainers[1].name: migrate
        spec.containers[1]: null

  - name: annotation turns native off
    settings: {native: true}
    cluster: *enabled
    set: {metadata.annotations: {sidecar.istio.io/nativeSidecar: 'false'}}
    expect: {fields: *injected}

  - name: nothing opts in
    cluster: *unlabelled
    expect: {matched: false}

  - name: with no cluster the pod's label decides
    set: {metadata.labels: {sidecar.istio.io/inject: 'true'}}
    expect:
      fields: &injected-and-marked
        spec.containers[0]: {name: app, image: app:1}
        spec.containers[1].name: proxy
        spec.containers[2]: null
        metadata.annotations["sidecar.istio.io/status"]:
          '{"initContainers":null,"containers":["proxy"],"volumes":null,"imagePullSecrets":null,"revision":"default"}'

  - name: with no cluster and no label, nothing
    expect: {matched: false}

  - name: istio-injection outranks the namespace's revision
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {istio-injection: enabled, istio.io/rev: canary}}
    expect: {fields: *injected-and-marked}

  - name: any other istio-injection outranks it too
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {istio-injection: '', istio.io/rev: default}}
    expect: {matched: false}

  - name: the namespace outranks the pod's revision
    cluster: *default-revision
    set: {metadata.labels: {istio.io/rev: canary}}
    expect: {fields: *injected-and-marked}

  - name: the pod names the default revision
    cluster: *unlabelled
    set: {metadata.labels: {istio.io/rev: default}}
    expect: {fields: *injected-and-marked}

  - name: the pod names another revision
    cluster: *unlabelled
    set: {metadata.labels: {istio.io/rev: canary, sidecar.istio.io/inject: 'true'}}
    expect: {matched: false}

  - name: the label opts out of the pod's revision
    cluster: *unlabelled
    set: {metadata.labels: {istio.io/rev: default, sidecar.istio.io/inject: 'false'}}
    expect: {unchanged: true}

  - name: every way to opt in at once
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: shop, labels: {istio-injection: enabled, istio.io/rev: default}}
    set: {metadata.labels: {istio.io/rev: default, sidecar.istio.io/inject: 'true'}}
    expect: {fields: *injected-and-marked}

  - name: an odd label hides the annotation
    cluster: *enabled
    set:
      metadata.labels: {sidecar.istio.io/inject: 'no'}
      metadata.annotations: {sidecar.istio.io/inject: 'false'}
    expect: {fields: *injected-and-marked}

  - name: an odd label does not opt in
    cluster: *unlabelled
    set: {metadata.labels: {sidecar.istio.io/inject: 'yes'}}
    expect: {matched: false}

  - name: kube-public is never injected
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: kube-public, labels: {istio-injection: enabled}}
    set: {metadata.namespace: kube-public}
    expect: {matched: false}

  - name: kube-node-lease is never injected
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: kube-node-lease, labels: {istio-injection: enabled}}
    set: {metadata.namespace: kube-node-lease}
    expect: {matched: false}

  - name: local-path-storage is never injected
    cluster:
      - apiVersion: v1
        kind: Namespace
        metadata: {name: local-path-storage, labels: {istio-injection: enabled}}
    set: {metadata.namespace: local-path-storage}
    expect: {matched: false}

  - name: a pod with no containers is left to the API server
    cluster: *enabled
    set: {spec: {containers: null}}
    expect: {matched: false}

  - name: an update changes nothing
    cluster: *enabled
    update: {}
    expect: {matched: false}

  - name: an init container has the name
    cluster: *enabled
    set: {spec.initContainers: [{name: proxy, image: proxy:1}]}
    expect: {unchanged: true}

  - name: native, with no init containers yet
    settings: {native: true}
    cluster: *enabled
    expect:
      fields: &native
        spec.initContainers[0].name: proxy
        spec.initContainers[0].restartPolicy: Always
        spec.initContainers[1]: null
        spec.containers[1]: null
        metadata.annotations["sidecar.istio.io/status"]:
          '{"initContainers":["proxy"],"containers":null,"volumes":null,"imagePullSecrets":null,"revision":"default"}'

  - name: annotation turns native on
    cluster: *enabled
    set: {metadata.annotations: {sidecar.istio.io/nativeSidecar: 'true'}}
    expect: {fields: *native}

  - name: an odd native annotation leaves the setting
    settings: {native: true}
    cluster: *enabled
    set: {metadata.annotations: {sidecar.istio.io/nativeSidecar: '1'}}
    expect: {fields: *native}

  - name: null fields
    settings: {native: true}
    cluster: *enabled
    set:
      metadata: {name: app, namespace: shop, labels: null, annotations: null}
      spec: {containers: [{name: app, image: app:1}], initContainers: null, hostNetwork: null}
    expect: {fields: *native}

  - name: the container is added whole
    settings:
      container:
        name: proxy
        image: proxy:1
        args: [--port, '15001']
        ports: [{containerPort: 15001, protocol: UDP}]
        securityContext: {runAsNonRoot: true, capabilities: {drop: [ALL]}}
    cluster: *enabled
    set: {spec.hostNetwork: false}
    expect:
      fields:
        spec.containers[1].name: proxy
        spec.containers[1].image: proxy:1
        spec.containers[1].args: [--port, '15001']
        spec.containers[1].ports: [{containerPort: 15001, protocol: UDP}]
        spec.containers[1].securityContext: {runAsNonRoot: true, capabilities: {drop: [ALL]}}
