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
  containers:
  - {name: web, image: "registry.example/web:1.4"}
---
apiVersion: v1
kind: Pod
metadata:
  name: debug
  namespace: shop
  labels: {team: shop}
spec:
  hostNetwork: true
  containers:
  - {name: shell, image: "registry.example/shell:3.0"}
