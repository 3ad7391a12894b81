{{/* The RBAC rules that the policies need, worked out as src/kube/rbac.c does. */}}

{{/* All the CEL in a policy's spec, without its strings and comments. A lookup keeps its literal
arguments, as @APIVERSION KIND NAMESPACE@. */}}
{{- define "usher.expressions" -}}
{{- $quoted := `(?s)\b[rR]'[^']*'|\b[rR]"[^"]*"|""".*?"""|'''.*?'''|"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|//[^\n]*` }}
{{- $gap := `(?:\s|//[^\n]*)*` }}
{{- $literal := printf `%s[rR]?['"]+([\w./-]+)['"]+%s` $gap $gap }}
{{- $lookup := printf `\busher%s\.%s(?:get|list)%s\(%s,%s(?:,%s[,)])?` $gap $gap $gap $literal $literal $literal }}
{{- range list .matchConditions .variables .validations .auditAnnotations .mutations | compact }}
  {{- range . }}
    {{- $mutation := .jsonPatch | default .applyConfiguration | default dict }}
    {{- range list .expression .messageExpression .valueExpression $mutation.expression | compact }}
      {{- regexReplaceAll (print $lookup "|" $quoted) (toString .) " @${1} ${2} ${3}@ " }};
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Not empty if a selector in kubectl's syntax needs more of a namespace than its name. */}}
{{- define "usher.readsLabels" -}}
{{- range regexReplaceAll `\([^)]*\)` . "" | splitList "," }}
  {{- regexFind `[^\s!=]+` . | trimPrefix "kubernetes.io/metadata.name" }}
{{- end }}
{{- end }}

{{/* "GROUP RESOURCE" for an apiVersion and kind, by the rules of English. */}}
{{- define "usher.resource" -}}
{{- $kind := lower .kind }}
{{- contains "/" .apiVersion | ternary (dir .apiVersion) "" }}{{ " " }}
{{- if hasSuffix "endpoints" $kind }}{{ $kind }}
{{- else if regexMatch "(s|x|z|ch|sh)$" $kind }}{{ $kind }}es
{{- else if regexMatch "[^aeiou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else }}{{ $kind }}s
{{- end }}
{{- end }}

{{/* From each namespace to the rules of a Role there, with those of the ClusterRole under "". */}}
{{- define "usher.policyRules" -}}
{{- $documents := include "usher.allDocuments" . | fromJsonArray }}
{{- $policies := dict }}
{{- range $documents }}
  {{- $_ := set $policies (print .kind "Binding/" (dig "metadata" "name" "" .)) .spec }}
{{- end }}
{{- $watched := dict }}
{{- $others := dict }}
{{- range $binding := $documents }}
  {{- with get $policies (print .kind "/" (dig "spec" "policyName" "" .)) }}
    {{- $cel := include "usher.expressions" . }}
    {{- $reads := include "usher.selector" $.Values.namespaceSelector | include "usher.readsLabels" }}
    {{- range list .matchConstraints $binding.spec.matchResources | compact }}
      {{- $reads = include "usher.selector" .namespaceSelector | include "usher.readsLabels" | print $reads }}
    {{- end }}
    {{- if or $reads (regexMatch `(^|[^.\w])namespaceObject\b` $cel) }}
      {{- $_ := set $others "  namespaces" (list "get" "list" "watch") }}
    {{- end }}
    {{- if regexMatch `(^|[^.\w])authorizer\b` $cel }}
      {{- $_ := set $others " authorization.k8s.io subjectaccessreviews" (list "create") }}
    {{- end }}
    {{- range regexFindAll `@[\w./-]+ [\w-]+ [\w-]*@` $cel -1 }}
      {{- $names := trimAll "@" . | splitList " " }}
      {{- $kind := dict "apiVersion" (first $names) "kind" (index $names 1) }}
      {{- $_ := set $watched (include "usher.resource" $kind | print (last $names) " ") (list "list" "watch") }}
    {{- end }}
    {{- if and .paramKind $binding.spec.paramRef }}
      {{- $where := $binding.spec.paramRef.namespace | default "" }}
      {{- $_ := set $watched (include "usher.resource" .paramKind | print $where " ") (list "list" "watch") }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $roles := dict "" list }}
{{- range $key, $verbs := merge $others $watched }}
  {{- $parts := splitList " " $key }}
  {{- $rule := dict "apiGroups" (slice $parts 1 2) "resources" (slice $parts 2) "verbs" $verbs }}
  {{- $_ := set $roles (first $parts) (append (get $roles (first $parts) | default list) $rule) }}
{{- end }}
{{- toJson $roles }}
{{- end }}

{{/* Gives usher a role. Takes the context, the role's kind, and its metadata as text. */}}
{{- define "usher.binding" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ index . 1 }}Binding
{{ last . }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ index . 1 }}
  name: {{ (last . | fromYaml).metadata.name | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ (first .).Release.Name | quote }}
    namespace: {{ (first .).Release.Namespace | quote }}
{{- end }}
