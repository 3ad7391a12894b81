apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  now: 2026-03-10T12:00:00Z
  object:
    apiVersion: batch/v1
    kind: Job
    metadata: {name: import, namespace: shop, creationTimestamp: "2026-03-01T00:00:00Z"}
    spec:
      template:
        spec: {restartPolicy: Never, containers: [{name: import, image: "import:1"}]}
    status:
      conditions: [{type: Complete, status: "True", lastTransitionTime: "2026-03-09T11:00:00Z"}]
tests:
  - name: a Job that finished over a day ago
    expect: {deleted: true}

  - name: a Job that finished this morning
    set: {"status.conditions[0].lastTransitionTime": "2026-03-10T08:00:00Z"}
    expect: {deleted: false}

  - name: a suspended Job
    set: {"status.conditions[0].type": Suspended}
    expect: {deleted: false}

  - name: a Job of a CronJob
    set:
      metadata.ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: import, uid: a}]
    expect: {deleted: false}

  - name: a Job to keep
    set: {metadata.labels: {keep: ""}}
    expect: {matched: false}
---
apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  now: 2026-03-10T12:00:00Z
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: debug, namespace: shop, creationTimestamp: "2026-03-01T00:00:00Z"}
    spec: {containers: [{name: shell, image: "shell:1"}]}
    status:
      phase: Succeeded
      containerStatuses: [{name: shell, state: {terminated: {finishedAt: "2026-03-09T11:00:00Z"}}}]
tests:
  - name: a pod that finished over a day ago
    expect: {deleted: true}

  - name: an old pod that finished this morning
    set: {"status.containerStatuses[0].state.terminated.finishedAt": "2026-03-10T08:00:00Z"}
    expect: {deleted: false}

  - name: a pod that failed before it started
    set: {status: {phase: Failed}}
    expect: {deleted: true}

  - name: a running pod
    set: {status: {phase: Running}}
    expect: {deleted: false}

  - name: a pod of a Job
    set:
      metadata.ownerReferences: [{apiVersion: batch/v1, kind: Job, name: import, uid: a}]
    expect: {deleted: false}
