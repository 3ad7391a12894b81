{{/* The RBAC rules that the policies need: a map from each namespace to the rules of a Role there,
with the rules of the ClusterRole under "". They come from three places:

- for the packs and the adopted engines, the files in generated/, which `usher` itself has worked out;
- the value rbac.policyRules, which `usher install --print-rbac -o values` prints;
- for the value `policies`, whatever _frozen_rules.tpl finds in their text, and Namespaces if a
  policy of another engine may read them. */}}
{{- define "usher.policyRules" -}}
{{- $rules := concat (include "usher.frozenRules" . | fromJsonArray) (dig "rbac" "policyRules" list .Values.AsMap) }}
{{- $packRules := .Files.Get "generated/pack-rules.yaml" | fromYaml }}
{{- $packs := include "usher.packs" . | fromJsonArray }}
{{- range $packs }}
  {{- $rules = concat $rules (get $packRules .name) }}
{{- end }}
{{- $engineRules := .Files.Get "generated/engine-rules.yaml" | fromYaml }}
{{- range .Values.adopt }}
  {{- $rules = dig . "policyRules" list $engineRules | concat $rules }}
{{- end }}
{{- $others := include "usher.otherEnginesText" . }}
{{- $selectsLabels := include "usher.selector" .Values.namespaceSelector | include "usher.readsLabels" }}
{{- if or (and $selectsLabels (or $packs $others)) (regexMatch "namespace(Selector|Object)" $others) }}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get" "list" "watch")) }}
{{- end }}
{{- include "usher.mergeRules" $rules }}
{{- end }}

{{/* The same for the controller. The chart knows what the adopted engines' kinds, the TTL resources
and the reports of packs need. All else comes from the value rbac.controllerRules. */}}
{{- define "usher.controllerRules" -}}
{{- $namespaces := dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get" "list" "watch") }}
{{- $rules := append (dig "rbac" "controllerRules" list .Values.AsMap) $namespaces }}
{{- $engineRules := .Files.Get "generated/engine-rules.yaml" | fromYaml }}
{{- range .Values.adopt }}
  {{- if or (ne . "native") $.Values.reports }}
    {{- $rules = dig . "controllerRules" list $engineRules | concat $rules }}
  {{- end }}
{{- end }}
{{- $reportRules := .Files.Get "generated/report-rules.yaml" | fromYaml }}
{{- range include "usher.packs" . | fromJsonArray }}
  {{- if $.Values.reports }}{{ $rules = concat $rules (get $reportRules .name) }}{{ end }}
{{- end }}
{{- range dig "controller" "ttlResources" list .Values.AsMap }}
  {{- $name := splitn "." 2 . }}
  {{- $rules = append $rules (dict "apiGroups" (list ($name._1 | default "")) "resources" (list $name._0) "verbs" (list "delete" "get" "list" "watch")) }}
{{- end }}
{{- include "usher.mergeRules" $rules }}
{{- end }}

{{/* Merges a list of rules into one for each resource or named object, in the order in which `usher install` has them. */}}
{{- define "usher.mergeRules" -}}
{{- $verbs := dict }}
{{- range $rule := . }}
  {{- range $group := .apiGroups }}
    {{- range $resource := $rule.resources }}
      {{- range $rule.resourceNames | default (list "") }}
        {{- $key := join " " (list ($rule.namespace | default "") $group $resource .) }}
        {{- $_ := get $verbs $key | default list | concat $rule.verbs | uniq | sortAlpha | set $verbs $key }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $roles := dict "" list }}
{{- range $key, $merged := $verbs }}
  {{- $parts := splitList " " $key }}
  {{- $rule := dict "apiGroups" (slice $parts 1 2) "resources" (slice $parts 2 3) "verbs" $merged }}
  {{- with last $parts }}{{ $_ := set $rule "resourceNames" (list .) }}{{ end }}
  {{- $_ := set $roles (first $parts) (append (get $roles (first $parts) | default list) $rule) }}
{{- end }}
{{- toJson $roles }}
{{- end }}

{{/* The resources that usher may list for the user's own policies, joined by commas. Empty if
clientCA or allowFrom limits who can send reviews. The chart cannot compile a policy, so it cannot
tell a param from a lookup, or whose namespace a lookup reads. Namespaces are left out, because
selectors need them, and so are the adopted engines' own kinds. The packs look only in the request's namespace. */}}
{{- define "usher.exposedResources" -}}
{{- $isLimited := not (empty .Values.allowFrom) }}
{{- range .Values.allowFrom }}
  {{- $isLimited = and $isLimited (not (hasSuffix "/0" .)) }}
{{- end }}
{{- $found := list }}
{{- $rbac := .Values.rbac | default dict }}
{{- $adopted := list }}
{{- range .Values.adopt }}
  {{- $adopted = $.Files.Get "generated/engine-rules.yaml" | fromYaml | dig . "policyRules" list | concat $adopted }}
{{- end }}
{{- range concat (include "usher.frozenRules" . | fromJsonArray) ($rbac.policyRules | default list) ($rbac.extraRules | default list) }}
  {{- if and (or (has "list" .verbs) (has "*" .verbs)) (not (has . $adopted)) }}
    {{- $found = concat $found (.resources | default list) }}
  {{- end }}
{{- end }}
{{- if not (or .Values.clientCA $isLimited) }}
  {{- without $found "namespaces" | uniq | sortAlpha | join ", " }}
{{- end }}
{{- end }}
