# Model-written cases of the knative-service pack: usher test packs/knative-service
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [knative-service]
idempotent: true
defaults:
  user: {username: tester}
  object:
    apiVersion: serving.knative.dev/v1
    kind: Service
    metadata: {name: hello, namespace: default}
    spec:
      template:
        spec:
          containers:
            - image: hello:1
              volumeMounts:
                - {name: v, mountPath: /dev/../a}
                - {name: v, mountPath: /dev/..b}
                - {name: v, mountPath: /a/../../b/c/..}
                - {name: v, mountPath: /dev/log/../x}
          volumes: [{name: v, secret: {secretName: s}}]
tests:
  - name: minimal service gets every default
    set: {spec.template.spec: {containers: [{image: hello:1, env: [{name: TARGET, value: world}]}]}}
    expect:
      fields:
        spec.template.spec.timeoutSeconds: 300
        spec.template.spec.containerConcurrency: 0
        spec.template.spec.enableServiceLinks: false
        spec.template.spec.responseStartTimeoutSeconds: null
        spec.template.spec.containers[0].name: user-container
        spec.template.spec.containers[0].readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}
        spec.traffic: [{latestRevision: true, percent: 100}]
        metadata.annotations["serving.knative.dev/creator"]: tester
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: own values are kept, a probe with a period is completed
    set:
      spec.template.spec:
        containers:
          - image: hello:1
            name: app
            readinessProbe: {httpGet: {path: /ready, port: 8080}, periodSeconds: 5}
        timeoutSeconds: 450
        containerConcurrency: 10
        enableServiceLinks: true
    expect:
      fields:
        spec.template.spec.timeoutSeconds: 450
        spec.template.spec.responseStartTimeoutSeconds: 300
        spec.template.spec.containerConcurrency: 10
        spec.template.spec.enableServiceLinks: true
        spec.template.spec.containers[0].name: app
        spec.template.spec.containers[0].readinessProbe.tcpSocket: null
        spec.template.spec.containers[0].readinessProbe.successThreshold: 1
        spec.template.spec.containers[0].readinessProbe.failureThreshold: 3
        spec.template.spec.containers[0].readinessProbe.timeoutSeconds: 1

  - name: 'two containers: numbered names, probe only where the port is'
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, ports: [{containerPort: 8080}]}
          - {image: logs:1, env: [{name: PORT, value: '7000'}]}
    expect:
      fields:
        spec.template.spec.containers[0].name: user-container-0
        spec.template.spec.containers[1].name: user-container-1
        spec.template.spec.containers[0].readinessProbe.successThreshold: 1
        spec.template.spec.containers[1].readinessProbe: null

  - name: traffic targets are completed
    set:
      spec.template.spec: {containers: [{image: hello:1}]}
      spec.traffic: [{revisionName: hello-00001, percent: 100}, {tag: next}]
    expect:
      fields:
        spec.traffic[0].latestRevision: false
        spec.traffic[1].latestRevision: true
        spec.traffic[1].percent: 0

  - name: traffic sums to 90
    set:
      spec.template.spec: {containers: [{image: hello:1}]}
      spec.traffic: [{revisionName: hello-00001, percent: 50}, {latestRevision: true, percent: 40}]
    expect: {allowed: false, messageContains: spec.traffic}

  - name: revisionName together with latestRevision true
    set:
      spec.template.spec: {containers: [{image: hello:1}]}
      spec.traffic: [{revisionName: hello-00001, latestRevision: true, percent: 100}]
    expect: {allowed: false, messageContains: 'spec.traffic[0].latestRevision'}

  - name: timeout above 600
    set: {spec.template.spec: {containers: [{image: hello:1}], timeoutSeconds: 601}}
    expect: {allowed: false, messageContains: spec.template.spec.timeoutSeconds}

  - name: concurrency above 1000
    set: {spec.template.spec: {containers: [{image: hello:1}], containerConcurrency: 1001}}
    expect: {allowed: false, messageContains: spec.template.spec.containerConcurrency}

  - name: PORT is reserved in the serving container
    set:
      spec.template.spec:
        containers: [{image: hello:1, env: [{name: A, value: '1'}, {name: PORT, value: '80'}]}]
    expect: {allowed: false, messageContains: 'spec.template.spec.containers[0].env[1].name'}

  - name: port 8012 is reserved
    set: {spec.template.spec: {containers: [{image: hello:1, ports: [{containerPort: 8012}]}]}}
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].ports.containerPort

  - name: two containers and no port
    set: {spec.template.spec: {containers: [{image: hello:1}, {image: logs:1}]}}
    expect: {allowed: false, messageContains: 'spec.template.spec.containers[*].ports'}

  - name: null, zero and empty count as missing
    set:
      spec.template.spec:
        containers:
          - image: hello:1
            name: ''
            readinessProbe: null
            env: null
            ports: null
            volumeMounts: null
        timeoutSeconds: 0
        containerConcurrency: null
        enableServiceLinks: null
        volumes: null
      spec.traffic: []
    expect:
      fields:
        spec.template.spec.timeoutSeconds: 300
        spec.template.spec.containerConcurrency: 0
        spec.template.spec.enableServiceLinks: false
        spec.template.spec.containers[0].name: user-container
        spec.template.spec.containers[0].readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}
        spec.traffic: [{latestRevision: true, percent: 100}]

  - name: the largest values, and an own start timeout
    set:
      spec.template.spec:
        containers: [{image: hello:1}]
        timeoutSeconds: 600
        responseStartTimeoutSeconds: 0
        containerConcurrency: 1000
    expect: {fields: {spec.template.spec.responseStartTimeoutSeconds: 0}}

  - name: numbering skips names in use
    set:
      spec.template.spec:
        containers:
          - {image: hello:1}
          - {image: hello:1, name: user-container-0, ports: [{containerPort: 8080}]}
          - {image: hello:1, name: log}
          - {image: hello:1, ports: []}
    expect:
      fields:
        spec.template.spec.containers[0].name: user-container-1
        spec.template.spec.containers[3].name: user-container-2
        spec.template.spec.containers[0].readinessProbe: null
        spec.template.spec.containers[1].readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}
        spec.template.spec.containers[3].readinessProbe: null

  - name: a probe with no handler
    set:
      spec.template.spec:
        containers:
          - image: hello:1
            readinessProbe: {periodSeconds: 2, failureThreshold: 0, timeoutSeconds: 4, exec: null}
    expect:
      fields:
        spec.template.spec.containers[0].readinessProbe.tcpSocket: {port: 0}
        spec.template.spec.containers[0].readinessProbe.failureThreshold: 3
        spec.template.spec.containers[0].readinessProbe.timeoutSeconds: 4

  - name: an empty grpc is a handler
    set:
      spec.template.spec:
        containers: [{image: hello:1, readinessProbe: {grpc: {}, successThreshold: 2}}]
    expect:
      fields:
        spec.template.spec.containers[0].readinessProbe: {grpc: {}, successThreshold: 2}

  - name: mounts become read-only, but for writable volumes
    set:
      spec.template.spec:
        containers:
          - image: hello:1
            ports: [{containerPort: 8080}]
            volumeMounts:
              - {name: b, mountPath: /b}
              - {name: a, mountPath: /a, readOnly: false}
              - {name: c, mountPath: /c}
              - {name: d, mountPath: /d}
          - {image: hello:1, volumeMounts: [{name: a, mountPath: /a}]}
        volumes:
          - {name: a, secret: {secretName: a}}
          - {name: b, emptyDir: {}}
          - {name: c, persistentVolumeClaim: {claimName: c}}
          - {name: d, ephemeral: {}}
    expect:
      fields:
        spec.template.spec.containers[0].volumeMounts:
          - {name: b, mountPath: /b}
          - {name: a, mountPath: /a, readOnly: true}
          - {name: c, mountPath: /c}
          - {name: d, mountPath: /d}
        spec.template.spec.containers[1].volumeMounts[0].readOnly: true

  - name: CREATE overwrites both annotations
    set:
      metadata.annotations:
        serving.knative.dev/creator: owner
        serving.knative.dev/lastModifier: owner
      spec.template.spec: {containers: [{image: hello:1}]}
    expect:
      fields:
        metadata.annotations:
          serving.knative.dev/creator: tester
          serving.knative.dev/lastModifier: tester

  - name: unknown fields are kept
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, future: {'n': 1152921504606846976}, readinessProbe: {future: null}}
        future: [null]
      spec.traffic: [{percent: 100, future: 1}]
      spec.future: {}
      future: 1
    expect:
      fields:
        spec.template.spec.containers[0].future: {'n': 1152921504606846976}
        spec.template.spec.future: [null]
        spec.future: {}
        future: 1
        spec.traffic[0].future: 1

  - name: name starts with a digit
    set: {metadata.name: '1st', spec.template.spec: {containers: [{image: hello:1}]}}
    expect: {allowed: false, messageContains: metadata.name}

  - name: name has a dot
    set: {metadata.name: a.b, spec.template.spec: {containers: [{image: hello:1}]}}
    expect: {allowed: false, messageContains: metadata.name}

  - name: name is too long
    set:
      metadata.name: aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa
      spec.template.spec: {containers: [{image: hello:1}]}
    expect: {allowed: false, messageContains: metadata.name}

  - name: a name that is yet to be generated
    set:
      metadata.name: null
      metadata.generateName: hello-
      spec.template.spec: {containers: [{image: hello:1}]}
    expect: {allowed: true}

  - name: autoscaling annotation on the Service
    set:
      metadata.annotations: {autoscaling.knative.dev/min-scale: '1'}
      spec.template.spec: {containers: [{image: hello:1}]}
    expect: {allowed: false, messageContains: metadata.annotations}

  - name: template name other-a
    set: {spec.template: {spec: {containers: [{image: hello:1}]}, metadata: {name: other-a}}}
    expect: {allowed: false, messageContains: spec.template.metadata.name}

  - name: template name hello-A
    set: {spec.template: {spec: {containers: [{image: hello:1}]}, metadata: {name: hello-A}}}
    expect: {allowed: false, messageContains: spec.template.metadata.name}

  - name: negative limits
    set:
      spec.template.spec:
        containers: [{image: hello:1}]
        timeoutSeconds: -1
        containerConcurrency: -1
    expect:
      allowed: false
      messageContains: [spec.template.spec.timeoutSeconds, spec.template.spec.containerConcurrency]

  - name: a timeout that is text
    set: {spec.template.spec: {containers: [{image: hello:1}], timeoutSeconds: 5m}}
    expect: {allowed: false, messageContains: spec.template.spec.timeoutSeconds}

  - name: no containers
    set: {spec.template.spec: {containers: []}}
    expect: {allowed: false, messageContains: 'spec.template.spec.containers:'}

  - name: no spec
    set: {spec: null}
    expect: {allowed: false, messageContains: 'spec.template.spec.containers:'}

  - name: good images
    set:
      spec.template.spec:
        containers:
          - {image: localhost:5000/a/b_c:V1.0, ports: [{containerPort: 8080}]}
          - image:
              Registry.example/a@sha256:0000000000000000000000000000000000000000000000000000000000000000
          - image:
              '[::1]:80/ab:1@sha256:ffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffffff'
    expect: {allowed: true}

  - name: bad images
    set:
      spec.template.spec:
        containers:
          - {image: ''}
          - {image: Hello}
          - {image: a b}
          - {image: 'hello:'}
          - {image: hello@sha256:00}
          - {image: https://a.example/b}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].image
        - spec.template.spec.containers[1].image
        - spec.template.spec.containers[2].image
        - spec.template.spec.containers[3].image
        - spec.template.spec.containers[4].image
        - spec.template.spec.containers[5].image

  - name: reserved and repeated names
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, name: queue-proxy, ports: [{containerPort: 8080}]}
          - {image: hello:1, name: a}
          - {image: hello:1, name: a}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].name
        - spec.template.spec.containers[2].name

  - name: reserved variables
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, ports: [{containerPort: 8080}]}
          - image: hello:1
            env:
              - {name: PORT}
              - {name: ''}
              - {name: K_SERVICE}
              - {name: K_CONFIGURATION}
              - {name: K_REVISION}
              - {}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[1].env[1].name
        - spec.template.spec.containers[1].env[2].name
        - spec.template.spec.containers[1].env[3].name
        - spec.template.spec.containers[1].env[4].name
        - spec.template.spec.containers[1].env[5].name
      messageLacks: env[0]

  - name: two ports in all
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, ports: [{containerPort: 8080}]}
          - {image: hello:1, ports: [{containerPort: 8080}]}
    expect: {allowed: false, messageContains: 'spec.template.spec.containers[*].ports'}

  - name: a bad port
    set:
      spec.template.spec:
        containers: [{image: hello:1, ports: [{containerPort: 65536, protocol: UDP, name: http}]}]
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].ports.containerPort
        - spec.template.spec.containers[0].ports.protocol
        - 'spec.template.spec.containers[0].ports:'

  - name: a good port
    set:
      spec.template.spec:
        containers: [{image: hello:1, ports: [{containerPort: 65535, protocol: TCP, name: h2c}]}]
    expect: {allowed: true}

  - name: probes with two handlers
    set:
      spec.template.spec:
        containers:
          - image: hello:1
            readinessProbe: {httpGet: {}, exec: {}}
            livenessProbe: {httpGet: {}, exec: {}}
            startupProbe: {httpGet: {}, exec: {}}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].readinessProbe
        - spec.template.spec.containers[0].livenessProbe
        - spec.template.spec.containers[0].startupProbe

  - name: probes on a container that does not serve
    set:
      spec.template.spec:
        containers:
          - {image: hello:1, ports: [{containerPort: 8080}]}
          - {image: hello:1, readinessProbe: {}, livenessProbe: {}, startupProbe: {}}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[1].readinessProbe
        - spec.template.spec.containers[1].livenessProbe
        - spec.template.spec.containers[1].startupProbe

  - name: thresholds with no period
    set:
      spec.template.spec:
        containers: [{image: hello:1, readinessProbe: {failureThreshold: 2, timeoutSeconds: 2}}]
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].readinessProbe.failureThreshold
        - spec.template.spec.containers[0].readinessProbe.timeoutSeconds

  - name: bad mounts
    set:
      spec.template.spec.containers[0].volumeMounts:
        - {name: x, mountPath: /x}
        - {name: a, mountPath: data}
        - {name: a, mountPath: /}
        - {name: a, mountPath: /dev/}
        - {name: a, mountPath: /dev/log}
        - {name: a, mountPath: /./x/}
        - {name: a, mountPath: ''}
      spec.template.spec.volumes[0]: {name: a, secret: {secretName: a}}
    expect:
      allowed: false
      messageContains:
        - spec.template.spec.containers[0].volumeMounts[0].name
        - spec.template.spec.containers[0].volumeMounts[1].mountPath
        - spec.template.spec.containers[0].volumeMounts[2].mountPath
        - spec.template.spec.containers[0].volumeMounts[3].mountPath
        - spec.template.spec.containers[0].volumeMounts[4].mountPath
        - spec.template.spec.containers[0].volumeMounts[5].mountPath
        - spec.template.spec.containers[0].volumeMounts[6].mountPath
      messageLacks: '[0].mountPath'

  - name: bad targets
    set:
      spec.template.spec: {containers: [{image: hello:1}]}
      spec.traffic:
        - {percent: 101, tag: a, latestRevision: false}
        - {percent: -1, tag: a, url: http://a, configurationName: a}
    expect:
      allowed: false
      messageContains:
        - spec.traffic[0].percent
        - spec.traffic[0].latestRevision
        - spec.traffic[1].percent
        - spec.traffic[1].tag
        - spec.traffic[1].url
        - spec.traffic[1].configurationName
      messageLacks: 'spec.traffic:'

  - name: a target with no percent
    set: {spec.template.spec: {containers: [{image: hello:1}]}, spec.traffic: [{}]}
    expect: {allowed: false, messageContains: 'spec.traffic:'}

  - name: mount path /tmp/.. is reserved
    set:
      spec.template.spec.containers[0].volumeMounts: [{name: v, mountPath: /tmp/..}]
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].volumeMounts[0].mountPath

  - name: mount path /../.. is reserved
    set:
      spec.template.spec.containers[0].volumeMounts: [{name: v, mountPath: /../..}]
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].volumeMounts[0].mountPath

  - name: mount path /a/b/../../dev is reserved
    set:
      spec.template.spec.containers[0].volumeMounts: [{name: v, mountPath: /a/b/../../dev}]
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].volumeMounts[0].mountPath

  - name: mount path /../dev/x/../log/ is reserved
    set:
      spec.template.spec.containers[0].volumeMounts: [{name: v, mountPath: /../dev/x/../log/}]
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].volumeMounts[0].mountPath

  - name: mount path repeated by way of ..
    set:
      spec.template.spec.containers[0].volumeMounts:
        - {name: v, mountPath: /a/c}
        - {name: v, mountPath: /a/b/../c}
    expect:
      allowed: false
      messageContains: spec.template.spec.containers[0].volumeMounts[1].mountPath

  - name: mount paths with .. that are distinct and free
    expect: {allowed: true}

  - name: an empty autoscaling annotation is still on the Service
    set:
      metadata.annotations: {autoscaling.knative.dev/min-scale: ''}
      spec.template.spec: {containers: [{image: hello:1}]}
    expect: {allowed: false, messageContains: metadata.annotations}
---
# Updates of a Service that has its defaults.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [knative-service]
idempotent: true
defaults:
  user: {username: tester}
  object:
    apiVersion: serving.knative.dev/v1
    kind: Service
    metadata:
      name: hello
      namespace: default
      annotations: {serving.knative.dev/creator: owner, serving.knative.dev/lastModifier: owner}
    spec:
      template:
        spec:
          containers:
            - image: hello:1
              name: user-container
              readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}
              resources: {}
          timeoutSeconds: 300
          containerConcurrency: 0
      traffic: [{latestRevision: true, percent: 100}]
tests:
  - name: managedFields with subresource is accepted and kept
    set:
      metadata.managedFields:
        - manager: controller
          operation: Update
          apiVersion: serving.knative.dev/v1
          time: '2021-11-09T16:17:40Z'
          fieldsType: FieldsV1
          fieldsV1: {f:status: {}}
          subresource: status
      spec.template.spec.enableServiceLinks: false
    update: {metadata.labels: {team: a}}
    expect: {unchanged: true}

  - name: spec change moves lastModifier only
    set: {spec.template.spec.enableServiceLinks: false}
    update:
      spec.template.spec.containers[0].image: hello:2
    expect:
      fields:
        metadata.annotations["serving.knative.dev/creator"]: owner
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: creator cannot change
    set: {spec.template.spec.enableServiceLinks: false}
    update:
      metadata.annotations["serving.knative.dev/creator"]: intruder
    expect: {allowed: false, messageContains: metadata.annotations.serving.knative.dev/creator}

  - name: named revision changed without a new name
    set: {spec.template.spec.enableServiceLinks: false, spec.template.metadata: {name: hello-v1}}
    update:
      spec.template.spec.containers[0].image: hello:2
    expect: {allowed: false, messageContains: spec.template.metadata.name}

  - name: an update gets defaults, but no enableServiceLinks
    update: {spec.traffic: null, spec.template.spec: {containers: [{image: hello:1}]}}
    expect:
      fields:
        spec.template.spec.timeoutSeconds: 300
        spec.template.spec.enableServiceLinks: null
        metadata.annotations["serving.knative.dev/lastModifier"]: owner

  - name: gaining defaults is no change
    set:
      spec.traffic: null
      spec.template.spec:
        containers:
          - image: hello:1
            ports: [{containerPort: 8080}]
            readinessProbe: {periodSeconds: 5}
            volumeMounts: [{name: a, mountPath: /a}]
          - {image: hello:1}
        timeoutSeconds: 400
        volumes: [{name: a, secret: {secretName: a}}]
    update: {}
    expect:
      fields:
        spec.template.spec.containers[1].name: user-container-1
        metadata.annotations["serving.knative.dev/lastModifier"]: owner

  - name: a change of traffic moves lastModifier
    update:
      spec.template.spec: {containers: [{image: hello:1}]}
      spec.traffic[0]: {percent: 100, tag: a}
    expect:
      fields:
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: so does a container's new name
    update:
      spec.template.spec.containers[0].name: user-container-1
    expect:
      fields:
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: so does an unknown field
    update:
      spec.template.spec.containers[0].future: 1
    expect:
      fields:
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: a Service with no annotations is updated
    set:
      metadata.annotations: null
      spec.traffic: null
      spec.template.spec: {containers: [{image: hello:1}]}
    update:
      spec.template.spec.containers[0].image: hello:2
    expect: {fields: {metadata.annotations: {serving.knative.dev/lastModifier: tester}}}

  - name: a named template is not defaulted again
    set:
      spec.traffic: null
      spec.template: {spec: {containers: [{image: hello:1}]}, metadata: {name: hello-a}}
    update: {}
    expect:
      fields:
        spec.template.spec: {containers: [{image: hello:1}]}
        spec.traffic: [{latestRevision: true, percent: 100}]
        metadata.annotations["serving.knative.dev/lastModifier"]: owner

  - name: a newly named one is
    set: {spec.template.metadata: {name: hello-a}}
    update:
      spec.traffic: null
      spec.template: {spec: {containers: [{image: hello:1}]}, metadata: {name: hello-b}}
    expect:
      fields:
        spec.template.spec.timeoutSeconds: 300
        metadata.annotations["serving.knative.dev/lastModifier"]: tester

  - name: what a Go client adds is no change
    set: {spec.template.metadata: {name: hello-a, creationTimestamp: null}}
    update:
      spec.template.spec.containers[0].resources: null
      spec.template.metadata.creationTimestamp: null
    expect: {unchanged: true}

  - name: a named template loses its defaults
    set: {spec.template.metadata: {name: hello-a}}
    update: {spec.traffic: null, spec.template.spec: {containers: [{image: hello:1}]}}
    expect: {allowed: false, messageContains: spec.template.metadata.name}

  - name: lastModifier claimed with no change
    update:
      metadata.annotations["serving.knative.dev/lastModifier"]: tester
    expect: {allowed: false, messageContains: metadata.annotations.serving.knative.dev/lastModifier}

  - name: lastModifier forged while gaining defaults
    set: {spec.traffic: null, spec.template.spec: {containers: [{image: hello:1}]}}
    update:
      metadata.annotations["serving.knative.dev/lastModifier"]: other
    expect: {allowed: false, messageContains: metadata.annotations.serving.knative.dev/lastModifier}

  - name: creator removed
    update:
      metadata.annotations["serving.knative.dev/creator"]: null
    expect: {allowed: false, messageContains: metadata.annotations.serving.knative.dev/creator}
