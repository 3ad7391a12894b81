apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [team-label/policy.yaml, others.yaml, legacy.yaml]
