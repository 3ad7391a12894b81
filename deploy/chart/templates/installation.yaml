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

{{- $registries := .Values.registries | default dict }}
{{- $registrySecrets := $registries.pullSecrets | default list | uniq | sortAlpha }}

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
  "registryPlainHttp" ($registries.plainHttp | default list | uniq | sortAlpha | join ",")
  "registryCa" $registries.ca
  "registrySecrets" (join "," $registrySecrets)
  "registrySecretNames" $registrySecrets
  "podPullSecrets" $registries.podPullSecrets
  "trustedRoot" $registries.trustedRoot
  "hasController" (include "usher.hasController" .)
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
{{- $name := .Release.Name }}
{{- $roles := list (list "Role" $name .Release.Namespace $parts.roleRules $name) (list "ClusterRole" $name "" $clusterRules $name) }}
{{- range $namespace, $rules := omit $needed "" }}
  {{- $roles = append $roles (list "Role" (print $name "-reader") $namespace $rules $name) }}
{{- end }}

{{- if $variables.hasController }}
  {{- range $key, $value := include "usher.controllerVariables" . | fromJson }}
    {{- $_ := set $variables $key $value }}
  {{- end }}
  {{- $parts := include "usher.expand" (dict "file" (.Files.Get "objects/controller.yaml") "variables" $variables) | fromYaml }}
  {{- with $parts.Error }}{{ fail . }}{{ end }}
  {{- $objects = concat $objects (list $parts.serviceAccount) $parts.workload }}
  {{- $account := $parts.serviceAccount.metadata.name }}
  {{- $needed := include "usher.controllerRules" . | fromJson }}
  {{- $roles = append $roles (list "Role" $account .Release.Namespace $parts.roleRules $account) }}
  {{- $roles = append $roles (list "ClusterRole" $account "" (concat $parts.clusterRoleRules (get $needed "")) $account) }}
  {{- range $namespace, $rules := omit $needed "" }}
    {{- $roles = append $roles (list "Role" (print $account "-policies") $namespace $rules $account) }}
  {{- end }}
  {{- with $parts.reportRules }}
    {{- $roles = append $roles (list "ClusterRole" (print $name "-reports") "" . $account) }}
  {{- end }}
{{- end }}

{{- range $role := $roles }}
  {{- range $index, $key := list "roleKind" "roleName" "roleNamespace" "rules" "account" }}
    {{- $_ := set $variables $key (index $role $index) }}
  {{- end }}
  {{- $objects = include "usher.expand" (dict "file" ($.Files.Get "objects/role.yaml") "variables" $variables) | fromYamlArray | concat $objects }}
{{- end }}

{{- range $objects }}
---
{{ toYaml . }}
{{- end }}
