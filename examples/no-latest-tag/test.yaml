apiVersion: usher.internal/v1
kind: PolicyTest
defaults:
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: [{name: web, image: nginx:1.27}]
tests:
  - name: a version
    expect: {allowed: true}

  - name: the tag latest
    set:
      spec.containers[0].image: nginx:latest
    expect: {message: pin a version of nginx:latest}

  - name: a port is no tag
    set:
      spec.initContainers: [{name: setup, image: registry.example.com:5000/setup}]
    expect: {messageContains: 5000/setup}
