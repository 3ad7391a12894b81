apiVersion: v1
kind: ServiceAccount
{{ include "usher.metadata" (list . "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "usher.metadata" (list . "") }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    {{- with include "usher.certSecret" . }}
    resourceNames: [{{ quote . }}]
    verbs: [get, list, watch]
    {{- else }}
    resourceNames: [{{ .Release.Name }}-tls]
    verbs: [get, list, watch, create, patch, update]
    {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "usher.clusterMetadata" (list . "") }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations, validatingwebhookconfigurations]
    resourceNames: [{{ .Release.Name | quote }}]
    verbs: [get, list, watch, patch]
  {{- $extra := dig "rbac" "extraRules" list .Values.AsMap }}
  {{- with concat (include "usher.policyRules" . | fromJsonArray) $extra }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- range $kind, $metadata := dict "Role" "usher.metadata" "ClusterRole" "usher.clusterMetadata" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include $metadata (list $ "") }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.Release.Name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $.Release.Name | quote }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
