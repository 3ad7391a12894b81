# Model-written cases of the kruise-rollout pack: usher test packs/kruise-rollout
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [kruise-rollout]
defaults:
  object:
    apiVersion: rollouts.kruise.io/v1alpha1
    kind: Rollout
    metadata: {name: web, namespace: shop}
    spec:
      objectRef: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
      strategy:
        canary:
          steps:
            - {weight: 20, pause: {}}
            - {weight: 40, pause: {duration: 10}}
            - {weight: 60, pause: {duration: 10}}
            - {weight: 80, pause: {duration: 10}}
            - {weight: 100, pause: {duration: 10}}
          trafficRoutings:
            - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
tests:
  - name: 'alpha: five weights up to 100 behind an ingress'
    expect: {allowed: true}

  - name: 'alpha: no steps'
    set: {spec.strategy.canary: {steps: []}}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps}

  - name: 'alpha: step with neither weight nor replicas'
    set: {spec.strategy.canary: {steps: [{weight: 10}, {pause: {}}]}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[1].steps'}

  - name: 'alpha: weight above 100'
    set: {spec.strategy.canary: {steps: [{weight: 101}]}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Weight'}

  - name: 'alpha: falling weights with traffic routing'
    set: {spec.strategy.canary.steps: [{weight: 40}, {weight: 20}]}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.Weight}

  - name: 'alpha: falling weights without traffic routing'
    set: {spec.strategy.canary: {steps: [{weight: 40}, {weight: 20}]}}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.CanaryReplicas}

  - name: 'alpha: CloneSet is partition style, so weight 60 is too much'
    set:
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web}
      spec.strategy.canary: {steps: [{weight: 60}]}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'alpha: unknown style annotation'
    set:
      metadata.annotations: {rollouts.kruise.io/rolling-style: bluegreen}
      spec.strategy.canary: {steps: [{weight: 10}]}
    expect: {allowed: false, messageContains: RollingStyle}

  - name: 'alpha: routing without ingress, gateway or custom refs'
    set:
      spec.strategy.canary.steps: [{weight: 10}]
      spec.strategy.canary.trafficRoutings[0].ingress: null
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.TrafficRouting.TrafficRoutings}

  - name: 'alpha: workload already has a Rollout'
    cluster:
      - apiVersion: rollouts.kruise.io/v1alpha1
        kind: Rollout
        metadata: {name: first, namespace: shop}
        spec:
          objectRef: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
          strategy: {canary: {steps: [{weight: 30}]}}
    set: {spec.strategy.canary: {steps: [{weight: 10}]}}
    expect: {allowed: false, messageContains: Conflict Checker}

  - name: 'alpha: style annotation changed while progressing'
    cluster:
      - apiVersion: rollouts.kruise.io/v1alpha1
        kind: Rollout
        metadata:
          name: web
          namespace: shop
          annotations: {rollouts.kruise.io/rolling-style: canary}
        spec:
          objectRef: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
          strategy: {canary: {steps: [{weight: 10}]}}
        status: {phase: Progressing}
    set:
      metadata.annotations: {rollouts.kruise.io/rolling-style: canary}
      spec.strategy.canary: {steps: [{weight: 10}]}
      status: {phase: Progressing}
    update:
      metadata.annotations["rollouts.kruise.io/rolling-style"]: partition
    expect: {allowed: false, messageContains: Metadata.Annotation}

  - name: 'alpha: a step may be added while progressing'
    cluster:
      - apiVersion: rollouts.kruise.io/v1alpha1
        kind: Rollout
        metadata: {name: web, namespace: shop}
        spec:
          objectRef: {workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
          strategy: {canary: {steps: [{weight: 10}]}}
        status: {phase: Progressing}
    set: {spec.strategy.canary: {steps: [{weight: 10}]}, status: {phase: Progressing}}
    update:
      spec.strategy.canary.steps[1]: {weight: 50}
    expect: {allowed: true}

  - name: 'alpha: no workload, even with any kind allowed'
    settings: {filterWorkloadType: false}
    set: {spec.objectRef: null, spec.strategy.canary: {steps: [{replicas: 1}]}}
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'alpha: Kruise''s DaemonSet, in any version'
    set:
      spec.strategy.canary: {steps: [{replicas: 1}]}
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v9, kind: DaemonSet, name: web}
    expect: {allowed: true}

  - name: 'alpha: null and absent mean the same'
    set:
      spec.strategy.canary:
        steps: [{replicas: 1, weight: null, traffic: null, matches: null}]
        trafficRoutings:
          - {service: web, ingress: {name: web}, gateway: null, gracePeriodSeconds: null}
    expect: {allowed: true}

  - name: 'alpha: all faults come together, but only the first of the steps'
    set:
      spec.strategy.canary:
        steps: [{replicas: 1}, {replicas: 0}, {replicas: x}]
        trafficRoutings:
          - {gracePeriodSeconds: -1, ingress: {}, gateway: {httpRouteName: ''}}
          - {service: a}
      spec.objectRef.workloadRef: {apiVersion: batch/v1, kind: Job, name: web}
    expect:
      allowed: false
      messageContains:
        - Spec.ObjectRef.WorkloadRef
        - Spec.Strategy.Canary.Steps[1].Replicas
        - 'Spec.Strategy.Canary: at most one'
        - Spec.Strategy.Canary.TrafficRouting.GracePeriodSeconds
        - Spec.Strategy.Canary.TrafficRouting.Service
        - Spec.Strategy.Canary.TrafficRouting.Ingress
        - Spec.Strategy.Canary.TrafficRouting.Gateway
        - Spec.Strategy.Canary.TrafficRouting.TrafficRoutings
      messageLacks: Steps[2]

  - name: 'alpha: falling counts'
    set: {spec.strategy.canary: {steps: [{replicas: 3}, {replicas: 2}]}}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.CanaryReplicas}

  - name: 'alpha: routing changed while terminating'
    set: {spec.strategy.canary: {steps: [{replicas: 1}]}, status: {phase: Terminating}}
    update:
      status: null
      spec.strategy.canary.trafficRoutings: [{service: web, ingress: {name: web}}]
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.TrafficRoutings}

  - name: 'alpha: no strategy'
    set: {spec.strategy.canary: null}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary:'}

  - name: 'alpha: null steps'
    set: {spec.strategy.canary: {steps: null, trafficRoutings: null}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps:'}

  - name: 'alpha: blueGreen is not a field'
    set: {spec.strategy: {blueGreen: {steps: [{replicas: 1}]}}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary:'}

  - name: 'alpha: style in capitals'
    set:
      metadata.annotations: {rollouts.kruise.io/rolling-style: CANARY}
      spec.strategy.canary: {steps: [{weight: 80}]}
    expect: {allowed: true}

  - name: 'alpha: partition by annotation'
    set:
      metadata.annotations: {rollouts.kruise.io/rolling-style: Partition}
      spec.strategy.canary: {steps: [{weight: 51}]}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'alpha: only apps/v1 has canary style'
    set:
      spec.strategy.canary: {steps: [{weight: 51}]}
      spec.objectRef.workloadRef.apiVersion: apps/v1beta2
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'alpha: the partition limit comes before the range'
    set:
      spec.strategy.canary: {steps: [{weight: 101}]}
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'alpha: weight 0'
    set: {spec.strategy.canary: {steps: [{weight: 0}]}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Weight'}

  - name: 'alpha: with replicas the weight has no range'
    set:
      spec.strategy.canary: {steps: [{replicas: 1, weight: 0}, {replicas: 2, weight: 150}]}
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web}
    expect: {allowed: true}

  - name: 'alpha: empty matches steer traffic'
    set:
      spec.strategy.canary: {steps: [{replicas: 60%, matches: []}]}
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'alpha: a weight is compared with a percentage'
    set: {spec.strategy.canary: {steps: [{replicas: 40%}, {weight: 30}]}}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.CanaryReplicas}

  - name: 'alpha: a weight is not compared with a count'
    set: {spec.strategy.canary: {steps: [{replicas: 40}, {weight: 30}]}}
    expect: {allowed: true}

  - name: 'alpha: weights may fall with no routing'
    set: {spec.strategy.canary: {steps: [{replicas: 1, weight: 30}, {replicas: 2, weight: 20}]}}
    expect: {allowed: true}

  - name: 'alpha: the style''s case may change while progressing'
    set:
      metadata.annotations: {rollouts.kruise.io/rolling-style: canary}
      spec.strategy.canary: {steps: [{replicas: 1}]}
      status: {phase: Progressing}
    update:
      status: null
      metadata.annotations["rollouts.kruise.io/rolling-style"]: Canary
    expect: {allowed: true}

  - name: 'alpha: workload changed while progressing'
    set: {spec.strategy.canary: {steps: [{replicas: 1}]}, status: {phase: Progressing}}
    update:
      status: null
      metadata.annotations: {rollouts.kruise.io/rolling-style: partition}
      spec.objectRef.workloadRef: {apiVersion: apps.kruise.io/v1alpha1, kind: CloneSet, name: web}
    expect: {allowed: false, messageContains: 'Spec.ObjectRef:', messageLacks: Metadata.Annotation}
---
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [kruise-rollout]
defaults:
  object:
    apiVersion: rollouts.kruise.io/v1beta1
    kind: Rollout
    metadata: {name: web, namespace: shop}
    spec:
      strategy: {canary: {steps: [{replicas: 1}]}}
      workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
tests:
  - name: 'beta: counts and percentages are not compared, counts may pass 100'
    set: {spec.strategy.canary.steps: [{replicas: 150}, {replicas: 10%}, {replicas: 100%}]}
    expect: {allowed: true}

  - name: 'beta: canary and blueGreen together'
    set:
      spec.strategy: {canary: {steps: [{replicas: 20%}]}, blueGreen: {steps: [{replicas: 100%}]}}
    expect: {allowed: false, messageContains: Spec.Strategy}

  - name: 'beta: Job is not a supported workload'
    set: {spec.workloadRef.apiVersion: batch/v1, spec.workloadRef.kind: Job}
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'beta: blueGreen on a StatefulSet'
    set:
      spec.workloadRef.kind: StatefulSet
      spec.strategy: {blueGreen: {steps: [{replicas: 100%}]}}
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'beta: blueGreen accepts 0% traffic'
    set:
      spec.strategy:
        blueGreen:
          steps: [{replicas: 100%, traffic: 0%}, {replicas: 100%, traffic: 100%}]
          trafficRoutings:
            - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
    expect: {allowed: true}

  - name: 'beta: canary refuses 0% traffic'
    set:
      spec.strategy.canary:
        steps: [{replicas: 10%, traffic: 0%}]
        trafficRoutings:
          - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: replicas as a string without a percent sign'
    set: {spec.strategy.canary.steps: [{replicas: 10%}, {replicas: '20'}]}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[1].Replicas'}

  - name: 'beta: falling percentages'
    set: {spec.strategy.canary.steps: [{replicas: 50%}, {replicas: 30%}]}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.CanaryReplicas}

  - name: 'beta: partition step above 50% with traffic'
    set:
      spec.strategy.canary:
        steps: [{replicas: 50%, traffic: 10%}, {replicas: 51%, traffic: 20%}]
        trafficRoutings:
          - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[1].steps'}

  - name: 'beta: extra-workload Deployment has no 50% limit'
    set:
      spec.strategy.canary:
        steps: [{replicas: 80%, traffic: 80%}]
        trafficRoutings:
          - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
        enableExtraWorkloadForCanary: true
    expect: {allowed: true}

  - name: 'beta: two traffic routings'
    set:
      spec.strategy.canary:
        steps: [{replicas: 10%}]
        trafficRoutings:
          - {service: web, gracePeriodSeconds: 3, ingress: {classType: nginx, name: web}}
          - {service: web, gracePeriodSeconds: 3, gateway: {httpRouteName: web}}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary}

  - name: 'beta: gateway without a route name'
    set:
      spec.strategy.canary:
        steps: [{replicas: 10%}]
        trafficRoutings: [{service: web, gracePeriodSeconds: 3, gateway: {}}]
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.TrafficRouting.Gateway}

  - name: 'beta: workload already has a Rollout'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: first, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 1}]}}
    set:
      spec.strategy.canary.steps[0].replicas: 10%
    expect: {allowed: false, messageContains: Conflict Checker}

  - name: 'beta: other namespace, other name and other kind do not conflict'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: a, namespace: blog}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 1}]}}
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: b, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: api}
          strategy: {canary: {steps: [{replicas: 1}]}}
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: c, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: StatefulSet, name: web}
          strategy: {canary: {steps: [{replicas: 1}]}}
    set:
      spec.strategy.canary.steps[0].replicas: 10%
    expect: {allowed: true}

  - name: 'beta: workload changed while progressing'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: web, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 10%}]}}
        status: {phase: Progressing}
    set:
      spec.strategy.canary.steps[0].replicas: 10%
      status: {phase: Progressing}
    update: {spec.workloadRef.name: api}
    expect: {allowed: false, messageContains: Spec.ObjectRef}

  - name: 'beta: workload changed while healthy'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: web, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 10%}]}}
        status: {phase: Healthy}
    set:
      spec.strategy.canary.steps[0].replicas: 10%
      status: {phase: Healthy}
    update: {spec.workloadRef.name: api}
    expect: {allowed: true}

  - name: 'beta: step added while progressing'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: web, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 10%}]}}
        status: {phase: Progressing}
    set:
      spec.strategy.canary.steps[0].replicas: 10%
      status: {phase: Progressing}
    update:
      spec.strategy.canary.steps[1]: {replicas: 50%}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary|BlueGreen}

  - name: 'beta: step value edited while progressing, no conflict with itself'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: web, namespace: shop}
        spec:
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          strategy: {canary: {steps: [{replicas: 10%}, {replicas: 50%}]}}
        status: {phase: Progressing}
    set:
      spec.strategy.canary.steps: [{replicas: 10%}, {replicas: 50%}]
      status: {phase: Progressing}
    update:
      spec.strategy.canary.steps[1].replicas: 70%
    expect: {allowed: true}

  - name: 'beta: no workload, even with any kind allowed'
    settings: {filterWorkloadType: false}
    set: {spec.workloadRef: null}
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'beta: Kruise''s DaemonSet, in any version'
    set: {spec.workloadRef.apiVersion: apps.kruise.io/v9, spec.workloadRef.kind: DaemonSet}
    expect: {allowed: true}

  - name: 'beta: null and absent mean the same'
    set:
      spec.strategy.canary:
        steps: [{replicas: 1, weight: null, traffic: null, matches: null}]
        trafficRoutings:
          - {service: web, ingress: {name: web}, gateway: null, gracePeriodSeconds: null}
    expect: {allowed: true}

  - name: 'beta: all faults come together, but only the first of the steps'
    set:
      spec.strategy.canary:
        steps: [{replicas: 1}, {replicas: 0}, {replicas: x}]
        trafficRoutings:
          - {gracePeriodSeconds: -1, ingress: {}, gateway: {httpRouteName: ''}}
          - {service: a}
      spec.workloadRef.apiVersion: batch/v1
      spec.workloadRef.kind: Job
    expect:
      allowed: false
      messageContains:
        - Spec.ObjectRef.WorkloadRef
        - Spec.Strategy.Canary.Steps[1].Replicas
        - 'Spec.Strategy.Canary: at most one'
        - Spec.Strategy.Canary.TrafficRouting.GracePeriodSeconds
        - Spec.Strategy.Canary.TrafficRouting.Service
        - Spec.Strategy.Canary.TrafficRouting.Ingress
        - Spec.Strategy.Canary.TrafficRouting.Gateway
        - Spec.Strategy.Canary.TrafficRouting.TrafficRoutings
      messageLacks: Steps[2]

  - name: 'beta: falling counts'
    set: {spec.strategy.canary.steps: [{replicas: 3}, {replicas: 2}]}
    expect: {allowed: false, messageContains: Spec.Strategy.Canary.Steps.CanaryReplicas}

  - name: 'beta: routing changed while terminating'
    set: {status: {phase: Terminating}}
    update:
      status: null
      spec.strategy.canary.trafficRoutings: [{service: web, ingress: {name: web}}]
    expect: {allowed: false, messageContains: Spec.Strategy.Canary|BlueGreen.TrafficRoutings}

  - name: 'beta: no strategy'
    set: {spec.strategy: {canary: null}}
    expect: {allowed: false, messageContains: 'Spec.Strategy:'}

  - name: 'beta: with both strategies the steps are not checked'
    set: {spec.strategy: {canary: {}, blueGreen: {}}}
    expect: {allowed: false, messageContains: 'Spec.Strategy:', messageLacks: Steps}

  - name: 'beta: a group is needed'
    set: {spec.workloadRef.apiVersion: apps}
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'beta: any kind, by the setting'
    settings: {filterWorkloadType: false}
    set: {spec.workloadRef.apiVersion: batch/v1, spec.workloadRef.kind: Job}
    expect: {allowed: true}

  - name: 'beta: the setting does not widen blueGreen'
    settings: {filterWorkloadType: false}
    set:
      spec.strategy: {blueGreen: {steps: [{replicas: 1}]}}
      spec.workloadRef.apiVersion: batch/v1
      spec.workloadRef.kind: Job
    expect: {allowed: false, messageContains: Spec.ObjectRef.WorkloadRef}

  - name: 'beta: blueGreen has no partition limit'
    set:
      spec.strategy: {blueGreen: {steps: [{replicas: 100%, traffic: 100%}]}}
      spec.workloadRef.apiVersion: apps.kruise.io/v1alpha1
      spec.workloadRef.kind: CloneSet
    expect: {allowed: true}

  - name: 'beta: blueGreen has paths of its own'
    set:
      spec.strategy:
        blueGreen: {steps: [{replicas: 1, traffic: '-1%'}], trafficRoutings: [{ingress: {name: a}}]}
    expect:
      allowed: false
      messageContains:
        - Spec.Strategy.BlueGreen.Steps[0].steps
        - Spec.Strategy.BlueGreen.TrafficRouting.Service

  - name: 'beta: a weight is no replicas'
    set:
      spec.strategy.canary.steps[0]: {weight: 5}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: replicas 0'
    set:
      spec.strategy.canary.steps[0].replicas: 0
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas "0%"'
    set:
      spec.strategy.canary.steps[0].replicas: 0%
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas "101%"'
    set:
      spec.strategy.canary.steps[0].replicas: 101%
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas "1.5%"'
    set:
      spec.strategy.canary.steps[0].replicas: '1.5%'
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas "%"'
    set:
      spec.strategy.canary.steps[0].replicas: '%'
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas "99999999999999999999%"'
    set:
      spec.strategy.canary.steps[0].replicas: 99999999999999999999%
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: replicas true'
    set:
      spec.strategy.canary.steps[0].replicas: true
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].Replicas'}

  - name: 'beta: a sign, leading zeros, and equal neighbours'
    set: {spec.strategy.canary.steps: [{replicas: '+5%'}, {replicas: 005%}, {replicas: 100%}]}
    expect: {allowed: true}

  - name: 'beta: traffic "20"'
    set:
      spec.strategy.canary.steps[0].traffic: '20'
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: traffic ""'
    set:
      spec.strategy.canary.steps[0].traffic: ''
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: traffic "101%"'
    set:
      spec.strategy.canary.steps[0].traffic: 101%
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: traffic 20'
    set:
      spec.strategy.canary.steps[0].traffic: 20
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: within the partition limit'
    set:
      spec.strategy.canary.steps:
        - {replicas: 50%, traffic: 90%}
        - {replicas: 60%, matches: []}
        - {replicas: 70, traffic: 5%}
    expect: {allowed: true}

  - name: 'beta: matches steer traffic'
    set:
      spec.strategy.canary.steps[0]: {replicas: 51%, matches: [{}]}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: only a Deployment has an extra workload'
    set:
      spec.strategy.canary:
        steps: [{replicas: 60%, traffic: 5%}]
        enableExtraWorkloadForCanary: true
      spec.workloadRef.apiVersion: apps.kruise.io/v1alpha1
      spec.workloadRef.kind: CloneSet
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary.Steps[0].steps'}

  - name: 'beta: another partition limit'
    settings: {partitionPercentLimit: 30}
    set:
      spec.strategy.canary.steps[0]: {replicas: 40%, traffic: 5%}
    expect: {allowed: false, messageContains: at most 30%}

  - name: 'beta: a step''s own fault comes before a fall'
    set: {spec.strategy.canary.steps: [{replicas: 3}, {replicas: 2}, {replicas: 0}]}
    expect:
      allowed: false
      messageContains: Spec.Strategy.Canary.Steps[2].Replicas
      messageLacks: CanaryReplicas

  - name: 'beta: only neighbours are compared'
    set: {spec.strategy.canary.steps: [{replicas: 5}, {replicas: 10%}, {replicas: 2}]}
    expect: {allowed: true}

  - name: 'beta: an empty customNetworkRefs is set'
    set: {spec.strategy.canary.trafficRoutings: [{service: web, customNetworkRefs: []}]}
    expect: {allowed: true}

  - name: 'beta: a disabled, terminating rival counts, beside other faults'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: bare, namespace: shop}
        spec: {strategy: {canary: {steps: [{replicas: 1}]}}}
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: other, namespace: shop, deletionTimestamp: '2024-01-01T00:00:00Z'}
        spec:
          strategy: {canary: {steps: [{replicas: 1}]}}
          workloadRef: {apiVersion: apps/v1, kind: Deployment, name: web}
          disabled: true
    set: {spec.strategy.canary.steps: []}
    expect:
      allowed: false
      messageContains: [Conflict Checker, shop/other, 'Spec.Strategy.Canary.Steps:']

  - name: 'beta: a rival in another apiVersion does not'
    cluster:
      - apiVersion: rollouts.kruise.io/v1beta1
        kind: Rollout
        metadata: {name: other, namespace: shop}
        spec:
          strategy: {canary: {steps: [{replicas: 1}]}}
          workloadRef: {apiVersion: apps/v1beta2, kind: Deployment, name: web}
    expect: {allowed: true}

  - name: 'beta: canary to blueGreen while progressing'
    set: {status: {phase: Progressing}}
    update: {status: null, spec.strategy: {blueGreen: {steps: [{replicas: 1}]}}}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary|BlueGreen: the rolling style'}

  - name: 'beta: extra workload turned on while progressing'
    set: {status: {phase: Progressing}}
    update: {status: null, spec.strategy.canary.enableExtraWorkloadForCanary: true}
    expect: {allowed: false, messageContains: 'Spec.Strategy.Canary|BlueGreen: the rolling style'}

  - name: 'beta: zero values are no change'
    set:
      spec.strategy.canary.trafficRoutings: [{service: web, ingress: {name: web}}]
      status: {phase: Progressing}
    update:
      status: null
      spec.strategy.canary.enableExtraWorkloadForCanary: false
      spec.strategy.canary.trafficRoutings[0].gracePeriodSeconds: 0
    expect: {allowed: true}

  - name: 'beta: the phase is the stored one'
    update:
      spec.workloadRef.apiVersion: apps.kruise.io/v1alpha1
      spec.workloadRef.kind: CloneSet
      status: {phase: Progressing}
    expect: {allowed: true}

  - name: 'beta: faults come before frozen fields'
    set: {status: {phase: Progressing}}
    update: {status: null, spec.strategy.canary.steps: [{replicas: 0}, {replicas: 1}]}
    expect: {allowed: false, messageContains: '.Replicas', messageLacks: BlueGreen}

  - name: 'beta: a very long denial is cut'
    set:
      spec.strategy.canary.trafficRoutings:
        [{}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {},
         {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}, {}]
    expect: {allowed: false, messageContains: '...'}
