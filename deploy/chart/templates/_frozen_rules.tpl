{{/* FROZEN. Do not extend this file, and do not remove anything from it.

Release 0.1.0 finds the RBAC rules for the value `policies` by searching their CEL with these
regular expressions. They remain so that an upgrade never takes a permission away, which
tests/e2e/test_upgrade.py checks against the released chart. They cannot understand all of CEL. For
anything that they miss, and for every new function or kind of policy, users set rbac.policyRules to
the output of `usher install --print-rbac -o values`. */}}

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

{{/* Not empty if a selector, in kubectl's syntax, tests any label other than the namespace's name. */}}
{{- define "usher.readsLabels" -}}
{{- range regexReplaceAll `\([^)]*\)` . "" | splitList "," }}
  {{- regexFind `[^\s!=]+` . | trimPrefix "kubernetes.io/metadata.name" }}
{{- end }}
{{- end }}

{{/* "GROUP RESOURCE" for an apiVersion and kind, with the kind's English plural as the resource. */}}
{{- define "usher.resource" -}}
{{- $kind := lower .kind }}
{{- contains "/" .apiVersion | ternary (dir .apiVersion) "" }}{{ " " }}
{{- if hasSuffix "endpoints" $kind }}{{ $kind }}
{{- else if regexMatch "(s|x|z|ch|sh)$" $kind }}{{ $kind }}es
{{- else if regexMatch "[^aeiou]y$" $kind }}{{ trimSuffix "y" $kind }}ies
{{- else }}{{ $kind }}s
{{- end }}
{{- end }}

{{/* The rules for the bindings in the value `policies`, in the form of rbac.policyRules. Such a
binding may name the policy of a pack. */}}
{{- define "usher.frozenRules" -}}
{{- $policies := dict }}
{{- range include "usher.allDocuments" . | fromJsonArray }}
  {{- $_ := set $policies (print .kind "Binding/" (dig "metadata" "name" "" .)) .spec }}
{{- end }}
{{- $watched := dict }}
{{- $others := dict }}
{{- range $binding := include "usher.userDocuments" . | fromJsonArray }}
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
{{- $rules := list }}
{{- range $key, $verbs := merge $others $watched }}
  {{- $parts := splitList " " $key }}
  {{- $rules = append $rules (dict "namespace" (first $parts) "apiGroups" (slice $parts 1 2) "resources" (slice $parts 2) "verbs" $verbs) }}
{{- end }}
{{- toJson $rules }}
{{- end }}
