{{/* The RBAC rules that the policies need: a map from each namespace to the rules of a Role there,
with the rules of the ClusterRole under "". They come from three places:

- for the packs, generated/pack-rules.yaml, which `usher` itself has worked out;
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
{{- $others := include "usher.otherEnginesText" . }}
{{- $selectsLabels := include "usher.selector" .Values.namespaceSelector | include "usher.readsLabels" }}
{{- if or (and $selectsLabels (or $packs $others)) (regexMatch "namespace(Selector|Object)" $others) }}
  {{- $rules = append $rules (dict "apiGroups" (list "") "resources" (list "namespaces") "verbs" (list "get" "list" "watch")) }}
{{- end }}

{{- /* Merge them into one rule for each resource, in the order in which `usher install` has them. */}}
{{- $verbs := dict }}
{{- range $rule := $rules }}
  {{- range $group := .apiGroups }}
    {{- range $rule.resources }}
      {{- $key := join " " (list ($rule.namespace | default "") $group .) }}
      {{- $_ := get $verbs $key | default list | concat $rule.verbs | uniq | sortAlpha | set $verbs $key }}
    {{- end }}
  {{- end }}
{{- end }}
{{- $roles := dict "" list }}
{{- range $key, $merged := $verbs }}
  {{- $parts := splitList " " $key }}
  {{- $rule := dict "apiGroups" (slice $parts 1 2) "resources" (slice $parts 2) "verbs" $merged }}
  {{- $_ := set $roles (first $parts) (append (get $roles (first $parts) | default list) $rule) }}
{{- end }}
{{- toJson $roles }}
{{- end }}

{{/* The resources that usher may list for the user's own policies, joined by commas. Empty if
clientCA or allowFrom limits who can send reviews. The chart cannot compile a policy, so it cannot
tell a param from a lookup, or whose namespace a lookup reads. Namespaces are left out, because
selectors need them. The packs look only in the request's namespace. */}}
{{- define "usher.exposedResources" -}}
{{- $isLimited := not (empty .Values.allowFrom) }}
{{- range .Values.allowFrom }}
  {{- $isLimited = and $isLimited (not (hasSuffix "/0" .)) }}
{{- end }}
{{- $found := list }}
{{- $rbac := .Values.rbac | default dict }}
{{- range concat (include "usher.frozenRules" . | fromJsonArray) ($rbac.policyRules | default list) ($rbac.extraRules | default list) }}
  {{- if or (has "list" .verbs) (has "*" .verbs) }}
    {{- $found = concat $found (.resources | default list) }}
  {{- end }}
{{- end }}
{{- if not (or .Values.clientCA $isLimited) }}
  {{- without $found "namespaces" | uniq | sortAlpha | join ", " }}
{{- end }}
{{- end }}
