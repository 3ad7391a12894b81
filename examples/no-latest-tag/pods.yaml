apiVersion: v1
kind: Pod
metadata:
  name: pinned
spec:
  containers:
    - name: web
      image: nginx:1.27
---
apiVersion: v1
kind: Pod
metadata:
  name: floating
spec:
  containers:
    - name: web
      image: nginx
