# usher check --pack argo-ttl examples/argo-ttl/workflows.yaml
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: train
  namespace: kubeflow
spec:
  entrypoint: main
  templates:
    - name: main
      container:
        image: python:3.12
        command: [python, -c, print("trained")]
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: keep-for-a-year
  namespace: kubeflow
spec:
  entrypoint: main
  ttlStrategy:
    secondsAfterCompletion: 31536000
  templates:
    - name: main
      container:
        image: python:3.12
        command: [python, -c, print("reported")]
