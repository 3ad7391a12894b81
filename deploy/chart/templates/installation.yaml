{{- /* Computes the variables of the files in objects/, as src/install/manifests.c does, and expands
those files. */}}
{{- include "usher.check" . }}
{{- $selectorLabels := include "usher.selectorLabels" . | fromYaml }}

{{- $security := .Values.podSecurityContext | default dict | deepCopy }}
{{- if lt (int .Values.port) 1024 }}
  {{- $lowPorts := dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0" }}
  {{- $_ := set $security "sysctls" (append ($security.sysctls | default list) $lowPorts) }}
{{- end }}

{{- $peers := list }}
{{- range .Values.allowFrom }}
  {{- $range := dict "ipBlock" (dict "cidr" .) }}
  {{- $namespace := dict "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) }}
  {{- $peers = append $peers (contains "/" . | ternary $range $namespace) }}
{{- end }}

{{- $variables := deepCopy .Values.AsMap }}
{{- range $key, $value := dict
  "name" .Release.Name
  "namespace" .Release.Namespace
  "labels" (include "usher.labels" . | fromYaml)
  "selectorLabels" $selectorLabels
  "podLabels" (merge dict $selectorLabels (.Values.podLabels | default dict))
  "warnMutations" (.Values.warnMutations | default false)
  "excludeNamespaces" (include "usher.excluded" .)
  "namespaceSelector" (include "usher.selector" .Values.namespaceSelector)
  "objectSelector" (include "usher.selector" .Values.objectSelector)
  "adopt" (include "usher.adopt" .)
  "exceptionNamespaces" (.Values.exceptionNamespaces | default list | uniq | sortAlpha | join ",")
  "workloads" (.Values.workloads | default "" | trimPrefix "off")
  "image" (include "usher.image" .)
  "imagePullPolicy" .Values.image.pullPolicy
  "ingressPeers" $peers
  "certSecret" (include "usher.certSecret" .)
  "resources" (.Values.resources | default dict)
  "podSecurityContext" $security }}
  {{- $_ := set $variables $key $value }}
{{- end }}

{{- $parts := include "usher.expand" (dict "file" (.Files.Get "objects/installation.yaml") "variables" $variables) | fromYaml }}
{{- with $parts.Error }}{{ fail . }}{{ end }}
{{- $objects := concat (list $parts.serviceAccount $parts.config) $parts.server }}

{{- $needed := include "usher.policyRules" . | fromJson }}
{{- $clusterRules := concat $parts.clusterRoleRules (get $needed "") (dig "rbac" "extraRules" list .Values.AsMap) }}
{{- $roles := list (list "Role" .Release.Name .Release.Namespace $parts.roleRules) (list "ClusterRole" .Release.Name "" $clusterRules) }}
{{- range $namespace, $rules := omit $needed "" }}
  {{- $roles = append $roles (list "Role" (print $.Release.Name "-reader") $namespace $rules) }}
{{- end }}
{{- range $role := $roles }}
  {{- range $index, $key := list "roleKind" "roleName" "roleNamespace" "rules" }}
    {{- $_ := set $variables $key (index $role $index) }}
  {{- end }}
  {{- $objects = include "usher.expand" (dict "file" ($.Files.Get "objects/role.yaml") "variables" $variables) | fromYamlArray | concat $objects }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
