apiVersion: v1
kind: ConfigMap
metadata:
  name: required-labels
  namespace: usher-system
data:
  team: '[a-z][a-z-]*'
  environment: dev|staging|prod
