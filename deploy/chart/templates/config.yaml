{{- include "usher.check" . -}}
apiVersion: v1
kind: ConfigMap
{{ include "usher.metadata" (list . "-config") }}
data:
  mode: {{ .Values.mode }}
  warnMutations: {{ .Values.warnMutations | default false | quote }}
  excludeNamespaces: {{ include "usher.excluded" . | quote }}
  {{- if .Values.includeLeases }}
  includeLeases: "true"
  {{- end }}
  {{- with include "usher.selector" .Values.namespaceSelector }}
  namespaceSelector: {{ quote . }}
  {{- end }}
  {{- with include "usher.selector" .Values.objectSelector }}
  objectSelector: {{ quote . }}
  {{- end }}
  {{- with .Values.kubernetesVersion }}
  kubernetesVersion: {{ quote . }}
  {{- end }}
