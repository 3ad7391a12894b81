{{- include "usher.checkSupported" . }}
{{- range include "usher.packs" . | fromJsonArray }}
{{- include "usher.checkSettings" . }}
---
apiVersion: v1
kind: ConfigMap
{{ include "usher.metadata" (list $ (print "-pack-" .name)) }}
    usher.internal/policy: "true"
data:
  {{- dict "policy.yaml" .text | toYaml | nindent 2 }}
  {{- with .settings }}
  settings: {{ toJson . | quote }}
  {{- end }}
{{- end }}
{{- range $name, $text := .Values.policies }}
---
data:
  {{- dict "policy.yaml" $text | toYaml | nindent 2 }}
apiVersion: v1
kind: ConfigMap
{{ include "usher.metadata" (list $ (print "-policy-" $name)) }}
    usher.internal/policy: "true"
{{- end }}
