# Model-written cases of the kfp-cache pack: usher test packs/kfp-cache
# `entry` is a finished pod whose outputs are in the cache under `key`.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [kfp-cache]
idempotent: true
defaults:
  now: '2025-01-01T00:00:00Z'
  object:
    apiVersion: v1
    kind: Pod
    metadata:
      name: step-2
      namespace: kubeflow
      labels: {pipelines.kubeflow.org/cache_enabled: 'true'}
      annotations: {workflows.argoproj.io/node-name: run.step-2}
    spec:
      containers:
        - name: wait
          image: argoexec:3
          env:
            - name: ARGO_TEMPLATE
              value: &template >-
                {"name": "add", "inputs": {"parameters": [{"name": "a", "value": "1"}]},
                "container": {"name": "", "image": "calc:1", "command": ["add"], "resources": {}}}
        - {name: main, image: calc:1}
tests:
  - name: 'miss: key and empty cache id'
    expect:
      fields: &miss
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: &key
          2c3a6407791845f7c53c63eb0051b462058294f4fea12fe5b71059bd1e7cfeeb
        metadata.labels["pipelines.kubeflow.org/cache_id"]: ''
        metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: null
        metadata.annotations["workflows.argoproj.io/outputs"]: null
        spec.containers[1].image: calc:1

  - name: name, metadata, resources and key order do not change the key
    set:
      spec.containers[0].env[0].value: >-
        {"name": "renamed", "metadata": {"labels": {"run": "2"}}, "container": {"resources":
        {"limits": {"cpu": "2"}}, "command": ["add"], "image": "calc:1"}, "inputs": {"parameters":
        [{"value": "1", "name": "a"}]}}
    expect: {fields: *miss}

  - name: key escapes angle brackets and ampersands, keeps UTF-8 and integers
    cluster:
      - &entry
        apiVersion: v1
        kind: Pod
        metadata:
          name: step-old-1
          namespace: kubeflow
          labels:
            pipelines.kubeflow.org/cache_enabled: 'true'
            pipelines.kubeflow.org/cache_id: ''
            workflows.argoproj.io/completed: 'true'
            pipelines.kubeflow.org/metadata_execution_id: '41'
          annotations:
            workflows.argoproj.io/node-name: run.step-old-1
            pipelines.kubeflow.org/execution_cache_key: *key
            workflows.argoproj.io/outputs: '{"parameters":[{"name":"sum","value":"1"}]}'
          uid: '00000000-0000-4000-8000-000000000001'
          creationTimestamp: '2021-03-01T10:00:00Z'
        spec:
          containers:
            - {name: wait, image: argoexec:3, env: [{name: ARGO_TEMPLATE, value: *template}]}
            - {name: main, image: calc:1}
        status:
          phase: Succeeded
          containerStatuses:
            - {name: main, state: {terminated: {exitCode: 0, finishedAt: '2021-03-01T10:01:00Z'}}}
    set:
      spec.containers[0].env[0].value: >-
        {"name": "sh", "container": {"image": "calc:1", "command": ["sh", "-c"], "args": ["a < in &&
        b > \"é\"\n"]}, "outputs": {"parameters": [{"name": "n", "valueFrom": {"path": "/tmp/n"}}]},
        "volumes": [{"name": "s", "secret": {"secretName": "s", "defaultMode": 420}}]}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]:
          ecaac22abdc4e6ce3b95a290c54bc62282b405eb2e884191f99c88641ee47aa2
        metadata.labels["pipelines.kubeflow.org/cache_id"]: ''
        metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: null
        metadata.annotations["workflows.argoproj.io/outputs"]: null
        spec.containers[1].image: calc:1

  - name: template in the annotation, as on Argo 3.1 and older
    set:
      metadata.annotations["workflows.argoproj.io/template"]: *template
      spec.containers[0].env: null
    expect: {fields: *miss}

  - name: caching switched off
    cluster: [*entry]
    set:
      metadata.labels["pipelines.kubeflow.org/cache_enabled"]: 'false'
    expect: {matched: false}

  - name: TFX pod
    set:
      metadata.labels["pipelines.kubeflow.org/pipeline-sdk-type"]: tfx-template
    expect: {unchanged: true}

  - name: v2 component
    set:
      metadata.annotations["pipelines.kubeflow.org/v2_component"]: 'true'
    expect: {unchanged: true}

  - name: template is not JSON
    set:
      spec.containers[0].env[0].value: offloaded
    expect: {unchanged: true}

  - name: 'hit: outputs copied, containers replaced, placement dropped'
    cluster: [*entry]
    set:
      spec.initContainers: [{name: init, image: argoexec:3}]
      spec.nodeSelector: {gpu: 'yes'}
      spec.affinity: {nodeAffinity: {}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.annotations["workflows.argoproj.io/outputs"]:
          '{"parameters":[{"name":"sum","value":"1"}]}'
        metadata.labels["pipelines.kubeflow.org/cache_id"]: '00000000-0000-4000-8000-000000000001'
        metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_written"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '41'
        spec.containers[0].name: main
        spec.containers[0].command[0]: echo
        spec.containers[1]: null
        spec.containers[0].image: busybox
        spec.containers[0].resources.requests: {cpu: 10m, memory: 16Mi}
        spec.initContainers: null
        spec.nodeSelector: null
        spec.affinity: null

  - name: 'hit: own image, placement kept'
    settings: {image: tiny:1, keepNodeRestrictions: true}
    cluster: [*entry]
    set:
      spec.initContainers: [{name: init, image: argoexec:3}]
      spec.nodeSelector: {gpu: 'yes'}
      spec.affinity: {nodeAffinity: {}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.annotations["workflows.argoproj.io/outputs"]:
          '{"parameters":[{"name":"sum","value":"1"}]}'
        metadata.labels["pipelines.kubeflow.org/cache_id"]: '00000000-0000-4000-8000-000000000001'
        metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_written"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '41'
        spec.containers[0].name: main
        spec.containers[0].command[0]: echo
        spec.containers[1]: null
        spec.containers[0].image: tiny:1
        spec.initContainers: null
        spec.nodeSelector: {gpu: 'yes'}

  - name: 'hit: newest entry within the staleness limit'
    settings: {defaultStaleness: P1D}
    cluster:
      - *entry
      - from: *entry
        set:
          metadata.name: step-old-2
          metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '42'
          metadata.annotations["workflows.argoproj.io/node-name"]: run.step-old-2
          metadata.annotations["workflows.argoproj.io/outputs"]:
            '{"parameters":[{"name":"sum","value":"2"}]}'
          metadata.uid: '00000000-0000-4000-8000-000000000002'
          metadata.creationTimestamp: '2021-03-20T10:00:00Z'
          status.containerStatuses[0].state.terminated.finishedAt: '2021-03-20T10:01:00Z'
      - from: *entry
        set:
          metadata.name: step-old-3
          metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '43'
          metadata.annotations["workflows.argoproj.io/node-name"]: run.step-old-3
          metadata.annotations["workflows.argoproj.io/outputs"]:
            '{"parameters":[{"name":"sum","value":"3"}]}'
          metadata.uid: '00000000-0000-4000-8000-000000000003'
          metadata.creationTimestamp: '2021-03-10T10:00:00Z'
          status.containerStatuses[0].state.terminated.finishedAt: '2021-03-10T10:01:00Z'
    set:
      metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: P100Y
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.annotations["workflows.argoproj.io/outputs"]:
          '{"parameters":[{"name":"sum","value":"2"}]}'
        metadata.labels["pipelines.kubeflow.org/cache_id"]: '00000000-0000-4000-8000-000000000002'
        metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_written"]: 'true'
        metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '42'
        spec.containers[0].name: main
        spec.containers[0].command[0]: echo
        spec.containers[1]: null

  - name: zero staleness never hits
    cluster: [*entry]
    set:
      metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: P0D
    expect: {fields: *miss}

  - name: maxStaleness caps the limit of the pod
    settings: {maxStaleness: P30D}
    cluster: [*entry]
    set:
      metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: P100Y
    expect: {fields: *miss}

  - name: entry has outlived its own limit
    cluster:
      - from: *entry
        set:
          metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: PT12H
    expect: {fields: *miss}

  - name: failed, reused and foreign pods are not entries
    cluster:
      - from: *entry
        set:
          status.phase: Failed
          status.containerStatuses[0].state.terminated.exitCode: 1
      - from: *entry
        set:
          metadata.name: step-old-2
          metadata.labels["pipelines.kubeflow.org/cache_id"]: '7'
          metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '42'
          metadata.labels["pipelines.kubeflow.org/reused_from_cache"]: 'true'
          metadata.annotations["workflows.argoproj.io/node-name"]: run.step-old-2
          metadata.annotations["workflows.argoproj.io/outputs"]:
            '{"parameters":[{"name":"sum","value":"2"}]}'
          metadata.uid: '00000000-0000-4000-8000-000000000002'
      - from: *entry
        set:
          metadata.name: step-old-3
          metadata.namespace: team-b
          metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: '43'
          metadata.annotations["workflows.argoproj.io/node-name"]: run.step-old-3
          metadata.annotations["workflows.argoproj.io/outputs"]:
            '{"parameters":[{"name":"sum","value":"3"}]}'
          metadata.uid: '00000000-0000-4000-8000-000000000003'
    expect: {fields: *miss}
---
# Edges, on a smaller template.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [kfp-cache]
idempotent: true
defaults:
  now: '2025-01-01T00:00:00Z'
  object:
    apiVersion: v1
    kind: Pod
    metadata:
      name: step
      namespace: kubeflow
      labels: {pipelines.kubeflow.org/cache_enabled: 'true'}
    spec:
      containers:
        - name: wait
          image: argoexec:3
          env:
            - {name: A, value: b}
            - {name: ARGO_TEMPLATE, value: '{"container": {"image": "calc:1"}}'}
        - {name: main, image: calc:1}
tests:
  - name: every part of the key
    set:
      spec.containers[0].env[1].value: >-
        {"name": "x", "inputs": {}, "outputs": {"parameters": [{"name": "s\u2028"}]}, "volumes":
        [{"name": "v"}], "initContainers": [{"name": "i"}], "sidecars": [{"name": "s", "resources":
        {}}], "archiveLocation": {}, "container": {"image": "a", "command": ["b"], "args": ["c"],
        "env": [{"name": "d"}], "volumeMounts": [{"name": "v"}], "workingDir": "/"}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]:
          34f541c10c063ed5c45de3fdbfb032382fa2f40d6c078084cb25d638ed963cb9

  - name: a template with no container
    set:
      spec.containers[0].env[1].value: '{"script": {"source": "x"}}'
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]:
          44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a

  - name: an empty container and a null part stay in the key
    set:
      spec.containers[0].env[1].value: '{"container": {"name": ""}, "inputs": null}'
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]:
          7a0f74707f012b6674e49a16d0719e343b2cffc91913eda9f38998cde790a2f4

  - name: a whole number has no fraction in the key
    set:
      spec.containers[0].env[1].value: '{"inputs":{"n":2.0}}'
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]:
          70bc409bac0ce7fc798895aa46fbf476e5a08e7b5d60afeb988336a253e33acf

  - name: a template that is not an object
    set:
      spec.containers[0].env[1].value: '[1]'
    expect: {unchanged: true}

  - name: no template
    set:
      spec.containers[0].env: null
    expect: {unchanged: true}

  - name: the variable wins over the annotation
    set: {metadata.annotations: {workflows.argoproj.io/template: '{}'}}
    expect:
      fields: &miss
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: &key
          41007dd51c402efb52f4d5fd5bb47eed5c276a4d917d957e97b5b052b465173b
        metadata.labels["pipelines.kubeflow.org/cache_id"]: ''

  - name: a broken variable does not fall back on the annotation
    set:
      metadata.annotations: {workflows.argoproj.io/template: '{}'}
      spec.containers[0].env[1].value: '{'
    expect: {unchanged: true}

  - name: a variable of another container is not read
    set:
      spec.containers[0].env: null
      spec.containers[1].env: [{name: ARGO_TEMPLATE, value: '{}'}]
    expect: {unchanged: true}

  - name: kube-system
    set: {metadata.namespace: kube-system}
    expect: {matched: false}

  - name: kube-public
    set: {metadata.namespace: kube-public}
    expect: {matched: false}

  - name: TFX by its label
    set:
      metadata.labels["pipelines.kubeflow.org/pipeline-sdk-type"]: my-tfx-template
    expect: {unchanged: true}

  - name: TFX by its command
    set:
      spec.containers[1].command: [python, /src/tfx/orchestration/kubeflow/container_entrypoint.py]
    expect: {unchanged: true}

  - name: only the last word of the command tells of TFX
    set:
      spec.containers[1].command: [/src/tfx/orchestration/kubeflow/container_entrypoint.py, x]
    expect: {fields: *miss}

  - name: an empty command, and v2_component false
    set:
      metadata.annotations: {pipelines.kubeflow.org/v2_component: 'false'}
      spec.containers[1].command: []
    expect: {fields: *miss}

  - name: hit with the template in the annotation
    cluster:
      - &entry
        apiVersion: v1
        kind: Pod
        metadata:
          name: e
          namespace: kubeflow
          uid: e
          creationTimestamp: '2021-03-01T10:00:00Z'
          labels:
            pipelines.kubeflow.org/cache_enabled: 'true'
            workflows.argoproj.io/completed: 'true'
          annotations:
            pipelines.kubeflow.org/execution_cache_key: *key
            workflows.argoproj.io/outputs: '{}'
        spec: {containers: [{name: main, image: calc:1}]}
        status: {phase: Succeeded, containerStatuses: []}
    set:
      metadata.annotations: {workflows.argoproj.io/template: '{"container": {"image": "calc:1"}}'}
      spec.containers[0].env: null
      spec.nodeSelector: {a: b}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.labels["pipelines.kubeflow.org/cache_id"]: e
        spec.containers[0].image: busybox
        spec.containers[1]: null
        spec.nodeSelector: null
        metadata.labels["pipelines.kubeflow.org/metadata_execution_id"]: ''

  - name: entries need outputs, the key and the label completed
    cluster:
      - from: *entry
        set:
          metadata.name: a
          metadata.uid: a
          metadata.annotations["workflows.argoproj.io/outputs"]: ''
      - from: *entry
        set:
          metadata.name: b
          metadata.uid: b
          metadata.annotations["workflows.argoproj.io/outputs"]: null
      - from: *entry
        set:
          metadata.name: c
          metadata.uid: c
          metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: null
      - from: *entry
        set:
          metadata.name: d
          metadata.uid: d
          metadata.labels["workflows.argoproj.io/completed"]: 'false'
    expect: {fields: *miss}

  - name: the end of main counts, not creation or another container
    cluster:
      - from: *entry
        set:
          metadata.name: a
          metadata.uid: a
          metadata.creationTimestamp: '2021-03-05T00:00:00Z'
          status.containerStatuses[0]:
            name: wait
            state: {terminated: {exitCode: 0, finishedAt: '2021-04-01T00:00:00Z'}}
      - from: *entry
        set:
          metadata.name: b
          metadata.uid: b
          status.containerStatuses[0]:
            name: main
            state: {terminated: {exitCode: 0, finishedAt: '2021-03-06T00:00:00Z'}}
      - from: *entry
        set:
          metadata.name: c
          metadata.uid: c
          status.containerStatuses[0]:
            name: main
            state: {terminated: {exitCode: 0, finishedAt: null}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.labels["pipelines.kubeflow.org/cache_id"]: b
        spec.containers[0].image: busybox
        spec.containers[1]: null

  - name: an older entry hits when the newest has outlived its own limit
    cluster:
      - {from: *entry, set: {metadata.name: a, metadata.uid: a}}
      - from: *entry
        set:
          metadata.name: b
          metadata.uid: b
          metadata.creationTimestamp: '2021-04-01T00:00:00Z'
          metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: P1D
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.labels["pipelines.kubeflow.org/cache_id"]: a
        spec.containers[0].image: busybox
        spec.containers[1]: null

  - name: defaultStaleness limits a pod with no limit
    settings: {defaultStaleness: P1W}
    cluster: [*entry]
    expect: {fields: *miss}

  - name: a limit that does not parse gives way to the default
    settings: {defaultStaleness: P1W}
    cluster: [*entry]
    set: {metadata.annotations: {pipelines.kubeflow.org/max_cache_staleness: soon}}
    expect: {fields: *miss}

  - name: a negative limit gives way to the default
    settings: {defaultStaleness: P1W}
    cluster: [*entry]
    set: {metadata.annotations: {pipelines.kubeflow.org/max_cache_staleness: '-P100Y'}}
    expect: {fields: *miss}

  - name: negative and unparsable limits are unset
    settings: {defaultStaleness: '-P1D', maxStaleness: 30d}
    cluster:
      - from: *entry
        set:
          metadata.annotations["pipelines.kubeflow.org/max_cache_staleness"]: '-P1D'
    set: {metadata.annotations: {pipelines.kubeflow.org/max_cache_staleness: '-P1D'}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.labels["pipelines.kubeflow.org/cache_id"]: e
        spec.containers[0].image: busybox
        spec.containers[1]: null

  - name: a limit of a thousand years
    settings: {defaultStaleness: P1D}
    cluster: [*entry]
    set: {metadata.annotations: {pipelines.kubeflow.org/max_cache_staleness: P1000Y}}
    expect:
      fields:
        metadata.annotations["pipelines.kubeflow.org/execution_cache_key"]: *key
        metadata.labels["pipelines.kubeflow.org/cache_id"]: e
        spec.containers[0].image: busybox
        spec.containers[1]: null

  - name: maxStaleness alone
    settings: {maxStaleness: PT0.5H}
    cluster: [*entry]
    expect: {fields: *miss}

  - name: zero never hits, even an entry from the future
    settings: {defaultStaleness: P0D}
    cluster: [{from: *entry, set: {metadata.creationTimestamp: '2200-01-01T00:00:00Z'}}]
    expect: {fields: *miss}

  - name: null env and command count as absent
    set:
      metadata.name: s
      metadata.namespace: kf
      metadata.annotations:
        workflows.argoproj.io/template:
          '{"container":{"command":["add"],"image":"calc:1"},"inputs":{"parameters":[{"name":"a","value":"1"}]}}'
      spec.containers: [{name: main, image: i, env: null, command: null}]
    expect:
      fields:
        metadata.labels["pipelines.kubeflow.org/cache_id"]: ''
