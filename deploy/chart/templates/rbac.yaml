{{- $needed := include "usher.policyRules" . | fromJson -}}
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
  {{- with concat (get $needed "") $extra }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- include "usher.binding" (list . "Role" (include "usher.metadata" (list . ""))) }}
{{- include "usher.binding" (list . "ClusterRole" (include "usher.clusterMetadata" (list . ""))) }}
{{- range $namespace, $rules := omit $needed "" }}
{{- $metadata := include "usher.clusterMetadata" (list $ "-reader") }}
{{- $metadata = printf "%s\n  namespace: %q" $metadata $namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ $metadata }}
rules: {{- toYaml $rules | nindent 2 }}
{{- include "usher.binding" (list $ "Role" $metadata) }}
{{- end }}
