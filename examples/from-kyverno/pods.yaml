apiVersion: v1
kind: Pod
metadata:
  name: agent
  namespace: monitoring
  labels: {team: platform}
spec:
  hostNetwork: true
  containers:
  - {name: agent, image: "registry.example/agent:2.1"}
---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
spec:
  hostNetwork: true
  containers:
  - {name: web, image: "registry.example/web:1.4"}
