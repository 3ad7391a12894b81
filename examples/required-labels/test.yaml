apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  object:
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      labels: {team: checkout, environment: prod}
    spec:
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec: {containers: [{name: web, image: web:1}]}
tests:
  - name: both labels
    expect: {allowed: true}

  - name: no labels at all
    set: {metadata.labels: null}
    expect: {messageContains: [add these labels, team, environment]}

  - name: the whole value must fit
    set: {metadata.labels.environment: preprod}
    expect: {message: the label environment must match dev|staging|prod}

  - name: an update cannot drop a label
    update: {metadata.labels.team: null}
    expect: {message: 'add these labels: team'}

  - name: a workload that is being deleted is left alone
    set:
      metadata.labels: null
      metadata.deletionTimestamp: '2025-01-31T12:00:00Z'
      metadata.finalizers: [foregroundDeletion]
    update: {metadata.finalizers: null}
    expect: {matched: false}

  - name: other params require other labels
    cluster:
      from: params.yaml
      set: {data.cost-center: '[0-9]{4}'}
    expect: {message: 'add these labels: cost-center'}
