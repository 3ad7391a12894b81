# Model-written cases of the argo-ttl pack: usher test packs/argo-ttl
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [argo-ttl]
idempotent: true
defaults:
  object:
    apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata: {name: run-1, namespace: kubeflow}
    spec: {entrypoint: train, templates: [{name: train, container: {image: trainer:1}}]}
tests:
  - name: no TTL gets the default in both spellings
    expect:
      fields: &one-day
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400

  - name: generateName only, as pipelines submit it
    set:
      metadata.name: null
      metadata.generateName: pipeline-
      metadata.labels: {pipeline/runid: r-17}
    expect: {fields: *one-day}

  - name: short old field is kept and copied to the strategy
    set: {spec.ttlSecondsAfterFinished: 600}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 600
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 600

  - name: long old field is cut to max
    set: {spec.ttlSecondsAfterFinished: 2592000}
    expect:
      fields: &seven-days
        spec.ttlStrategy.secondsAfterCompletion: 604800
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 604800

  - name: short completion is kept and copied to the old field
    set: {spec.ttlStrategy: {secondsAfterCompletion: 300}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 300
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 300

  - name: completion between default and max is kept
    set: {spec.ttlStrategy: {secondsAfterCompletion: 200000}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 200000
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 200000

  - name: completion equal to max is kept
    set: {spec.ttlStrategy: {secondsAfterCompletion: 604800}}
    expect: {fields: *seven-days}

  - name: completion one above max is cut
    set: {spec.ttlStrategy: {secondsAfterCompletion: 604801}}
    expect: {fields: *seven-days}

  - name: zero is a value, not a gap
    set: {spec.ttlStrategy: {secondsAfterCompletion: 0}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 0
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 0

  - name: negative is not raised
    set: {spec.ttlSecondsAfterFinished: -1}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: -1
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: -1

  - name: empty strategy is filled
    set: {spec.ttlStrategy: {}}
    expect: {fields: *one-day}

  - name: null strategy counts as missing
    set:
      spec:
        entrypoint: train
        templates: [{name: train, container: {image: trainer:1}}]
        ttlStrategy: null
    expect: {fields: *one-day}

  - name: success and failure alone leave Error uncovered
    set: {spec.ttlStrategy: {secondsAfterSuccess: 60, secondsAfterFailure: 120}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: 60
        spec.ttlStrategy.secondsAfterFailure: 120
        spec.ttlSecondsAfterFinished: 86400

  - name: long failure is cut although completion is short
    set: {spec.ttlStrategy: {secondsAfterCompletion: 100, secondsAfterFailure: 31536000}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 100
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: 604800
        spec.ttlSecondsAfterFinished: 100

  - name: 'both spellings set: each keeps its own value'
    set: {spec.ttlStrategy: {secondsAfterCompletion: 5000}, spec.ttlSecondsAfterFinished: 100}
    expect: {unchanged: true}

  - name: old field fills completion next to a success value
    set: {spec.ttlStrategy: {secondsAfterSuccess: 30}, spec.ttlSecondsAfterFinished: 900}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 900
        spec.ttlStrategy.secondsAfterSuccess: 30
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 900

  - name: custom default
    settings: {default: 36000, max: 86400}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 36000
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 36000

  - name: 'custom max: the cut goes to max, not to default'
    settings: {default: 36000, max: 86400}
    set: {spec.ttlSecondsAfterFinished: 90000}
    expect: {fields: *one-day}

  - name: max below default wins
    settings: {max: 3600}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 3600
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 3600

  - name: unknown spec fields survive
    set: {spec.someFutureField: {a: [1, 2]}}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400
        spec.someFutureField: {a: [1, 2]}

  - name: template reference without own TTL waits for the finish
    cluster:
      - apiVersion: argoproj.io/v1alpha1
        kind: WorkflowTemplate
        metadata: {name: nightly, namespace: kubeflow}
        spec:
          entrypoint: train
          templates: [{name: train, container: {image: trainer:1}}]
          ttlStrategy: {secondsAfterCompletion: 60}
    set: {spec.entrypoint: null, spec.templates: null, spec.workflowTemplateRef: {name: nightly}}
    expect: {unchanged: true}

  - name: template reference with own long TTL is cut
    set:
      spec.entrypoint: null
      spec.templates: null
      spec.workflowTemplateRef: {name: nightly}
      spec.ttlStrategy: {secondsAfterCompletion: 9999999}
    expect: {fields: *seven-days}

  - name: CronWorkflow is left alone
    set:
      kind: CronWorkflow
      metadata.name: hourly
      spec.entrypoint: null
      spec.templates: null
      spec.schedules: ['0 * * * *']
      spec.workflowSpec:
        entrypoint: train
        templates: [{name: train, container: {image: trainer:1}}]
    expect: {matched: false}

  - name: onCreate off leaves a new workflow alone
    settings: {onCreate: false}
    set: {spec.templates: null}
    expect: {unchanged: true}

  - name: onCreate off still acts at the finish
    settings: {onCreate: false}
    set: {spec.templates: null}
    update: {metadata.labels: {workflows.argoproj.io/completed: 'true'}}
    expect: {fields: {spec.ttlStrategy.secondsAfterCompletion: 86400}}

  - name: a TTL that is not an integer is left as it is
    set:
      spec.entrypoint: null
      spec.templates: null
      spec.ttlStrategy: {secondsAfterCompletion: 1h}
    expect: {unchanged: true}

  - name: no spec at all is admitted unchanged
    set: {spec: null}
    expect: {unchanged: true}
---
# Updates of a workflow that has started.
apiVersion: usher.internal/v1
kind: PolicyTest
packs: [argo-ttl]
idempotent: true
defaults:
  object:
    apiVersion: argoproj.io/v1alpha1
    kind: Workflow
    metadata:
      name: run-1
      namespace: kubeflow
      labels: {workflows.argoproj.io/phase: Running, workflows.argoproj.io/completed: 'false'}
    spec: {workflowTemplateRef: {name: nightly}}
    status:
      phase: Running
      startedAt: '2024-05-01T10:00:00Z'
      finishedAt: null
      storedWorkflowTemplateSpec:
        entrypoint: train
        templates: [{name: train, container: {image: trainer:1}}]
        workflowTemplateRef: {name: nightly}
        ttlStrategy: {secondsAfterSuccess: 10, secondsAfterFailure: 5000000}
tests:
  - name: 'finish: short template TTL is kept'
    set: {status.storedWorkflowTemplateSpec.ttlStrategy: {secondsAfterCompletion: 60}}
    update:
      metadata.labels:
        workflows.argoproj.io/phase: Succeeded
        workflows.argoproj.io/completed: 'true'
      status.phase: Succeeded
      status.finishedAt: '2024-05-01T10:05:00Z'
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 60
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 60

  - name: 'finish: template TTL is copied whole, cut and mirrored'
    update:
      metadata.labels:
        workflows.argoproj.io/phase: Failed
        workflows.argoproj.io/completed: 'true'
      status.phase: Failed
      status.finishedAt: '2024-05-01T10:05:00Z'
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: 10
        spec.ttlStrategy.secondsAfterFailure: 604800
        spec.ttlSecondsAfterFinished: 86400
        status.storedWorkflowTemplateSpec.ttlStrategy.secondsAfterFailure: 604800
        status.storedWorkflowTemplateSpec.ttlStrategy.secondsAfterCompletion: 86400
        status.storedWorkflowTemplateSpec.ttlStrategy.secondsAfterSuccess: 10

  - name: 'finish: template without TTL gets the default'
    set: {status.storedWorkflowTemplateSpec.ttlStrategy: null}
    update:
      metadata.labels:
        workflows.argoproj.io/phase: Succeeded
        workflows.argoproj.io/completed: 'true'
      status.phase: Succeeded
      status.finishedAt: '2024-05-01T10:05:00Z'
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400

  - name: 'finish: missing template left no stored spec'
    set: {status.storedWorkflowTemplateSpec: null}
    update:
      metadata.labels: {workflows.argoproj.io/phase: Error, workflows.argoproj.io/completed: 'true'}
      status.phase: Error
      status.finishedAt: '2024-05-01T10:05:00Z'
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400
        status.storedWorkflowTemplateSpec: null

  - name: 'finish: long value merged in from workflowDefaults is cut'
    set:
      spec.workflowTemplateRef: null
      spec.entrypoint: train
      spec.templates: [{name: train, container: {image: trainer:1}}]
      spec.ttlStrategy: {secondsAfterCompletion: 86400, secondsAfterSuccess: 2592000}
      status.storedWorkflowTemplateSpec: null
    update:
      metadata.labels:
        workflows.argoproj.io/phase: Succeeded
        workflows.argoproj.io/completed: 'true'
      status.phase: Succeeded
      status.finishedAt: '2024-05-01T10:05:00Z'
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 86400
        spec.ttlStrategy.secondsAfterSuccess: 604800
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400

  - name: update of a running workflow is left alone
    set:
      spec.workflowTemplateRef: null
      spec.entrypoint: train
      spec.templates: [{name: train, container: {image: trainer:1}}]
      spec.ttlStrategy: {secondsAfterCompletion: 86400}
      status.storedWorkflowTemplateSpec: null
    update: {spec.ttlStrategy.secondsAfterCompletion: 9999999}
    expect: {matched: false}

  - name: raising the TTL after the finish is cut
    set:
      metadata.labels:
        workflows.argoproj.io/phase: Succeeded
        workflows.argoproj.io/completed: 'true'
      spec.workflowTemplateRef: null
      spec.entrypoint: train
      spec.templates: [{name: train, container: {image: trainer:1}}]
      spec.ttlStrategy: {secondsAfterCompletion: 86400}
      spec.ttlSecondsAfterFinished: 86400
      status:
        phase: Succeeded
        startedAt: '2024-05-01T10:00:00Z'
        finishedAt: '2024-05-01T10:05:00Z'
    update: {spec.ttlStrategy.secondsAfterCompletion: 99999999}
    expect:
      fields:
        spec.ttlStrategy.secondsAfterCompletion: 604800
        spec.ttlStrategy.secondsAfterSuccess: null
        spec.ttlStrategy.secondsAfterFailure: null
        spec.ttlSecondsAfterFinished: 86400
