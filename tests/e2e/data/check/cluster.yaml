# What the cluster holds, and what check is given with --with.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dials.check.usher.internal}
spec:
  group: check.usher.internal
  scope: Namespaced
  names: {kind: Dial, plural: dials}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                level: {type: integer, default: 11}
                note: {type: string}
            status: {type: object, properties: {ready: {type: boolean}}}
---
apiVersion: v1
kind: Namespace
metadata: {name: limited}
---
apiVersion: v1
kind: LimitRange
metadata: {name: generous, namespace: limited}
spec:
  limits: [{type: Container, default: {cpu: 3, memory: 1Gi}}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: quiet, namespace: default}
automountServiceAccountToken: false
imagePullSecrets: [{name: registry}]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: high}
value: 1000
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: standard
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: example.com/disks
---
apiVersion: networking.k8s.io/v1
kind: IngressClass
metadata:
  name: edge
  annotations: {ingressclass.kubernetes.io/is-default-class: "true"}
spec: {controller: example.com/edge}
