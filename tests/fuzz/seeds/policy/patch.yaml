apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: patch}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [deployments, services, widgets]}
  reinvocationPolicy: Never
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.metadata.annotations.map(path,
            JSONPatch{op: 'add', path: path, value: usher.parseJSON(object.metadata.annotations[path]).value()})
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: patch}
spec:
  policyName: patch
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: team
  annotations: {/spec/template/spec/containers/-: '{"name": "app", "image": "app:1", "ports": [{"containerPort":
      80}], "resources": {"limits": {"cpu": "0.5", "memory": "1Gi"}}, "readinessProbe": {"httpGet": {"port":
      "http"}}}', /spec/strategy: '{"rollingUpdate":{"maxSurge":"5%"}}', /metadata/creationTimestamp: '"2024-01-01T00:00:00Z"'}
spec:
  replicas: 5
  selector: {}
  template:
    spec:
      containers:
      - {name: app, image: app}
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: team
  annotations: {/spec/ports: '[{"port":80}]'}
spec: {type: NodePort}
