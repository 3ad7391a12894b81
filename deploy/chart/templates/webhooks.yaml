{{- /* With no `webhooks`, which are the server's to write: an upgrade leaves them alone. */}}
{{- range list "Mutating" "Validating" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ . }}WebhookConfiguration
{{ include "usher.clusterMetadata" (list $ "") }}
  annotations:
    {{- /* Without it, AKS adds a selector that hides namespaces such as Kubeflow's. */}}
    admissions.enforcer/disabled: "true"
{{- end }}
