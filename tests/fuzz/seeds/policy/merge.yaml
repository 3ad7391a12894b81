apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata: {name: merge}
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: ['*'], apiVersions: ['*'], operations: [CREATE, UPDATE], resources: [pods, widgets]}
  reinvocationPolicy: IfNeeded
  failurePolicy: Ignore
  mutations:
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{spec: Object.spec{containers: object.spec.containers.map(c,
            Object.spec.containers{name: c.name, env: [Object.spec.containers.env{name: 'A', value: c.image}]})}}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata: {name: merge}
spec:
  policyName: merge
---
apiVersion: v1
kind: Namespace
metadata: {name: team, labels: {istio-injection: enabled}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: team
  labels: {a: b}
spec:
  containers:
  - name: app
    image: app:1
    ports:
    - {containerPort: 80}
    resources:
      limits: {cpu: '0.5', memory: 1Gi}
    readinessProbe:
      httpGet: {port: http}
  volumes:
  - name: v
    secret: {secretName: s}
