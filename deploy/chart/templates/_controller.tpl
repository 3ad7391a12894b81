{{/* Not empty if something needs the controller. */}}
{{- define "usher.hasController" -}}
{{- $engines := without (.Values.adopt | default list) "native" }}
{{- $ttl := dig "controller" "ttlResources" list .Values.AsMap }}
{{- $rules := dig "rbac" "controllerRules" list .Values.AsMap }}
{{- if or .Values.reports $engines $ttl $rules (include "usher.backgroundPolicy" .) }}true{{ end }}
{{- end }}

{{/* The title of the first document in the value `policies` that generates, deletes or changes stored
objects, or nothing. */}}
{{- define "usher.backgroundPolicy" -}}
{{- $found := list }}
{{- range include "usher.userDocuments" . | fromJsonArray }}
  {{- if hasPrefix "policies.kyverno.io/" (toString .apiVersion) }}
    {{- $existing := ((.spec | default dict).evaluation | default dict).mutateExisting | default dict }}
    {{- if or (regexMatch "(Generating|Deleting)Policy$" .kind) $existing.enabled }}
      {{- if not (include "usher.whyUnsupported" .) }}{{ $found = append $found (include "usher.title" .) }}{{ end }}
    {{- end }}
  {{- end }}
{{- end }}
{{- first $found | default "" }}
{{- end }}

{{/* The variables of objects/controller.yaml that are not values, as JSON. */}}
{{- define "usher.controllerVariables" -}}
{{- $name := .Release.Name }}
{{- $own := .Values.controller | default dict }}
{{- $selectorLabels := dict "app.kubernetes.io/name" "usher-controller" "app.kubernetes.io/instance" $name }}

{{- /* The count is USHER_STATE_SHARDS in src/source/well_known.h. */}}
{{- $stateNames := list (print $name "-status") }}
{{- range until 16 }}{{ $stateNames = append $stateNames (print $name "-state-" .) }}{{ end }}

{{- $args := list "controller" "--name" $name "--port" (int .Values.port | toString) }}
{{- if .Values.reports }}{{ $args = append $args "--reports" }}{{ end }}
{{- range $own.ttlResources }}{{ $args = concat $args (list "--ttl-resource" .) }}{{ end }}
{{- with $own.maxDeletions }}{{ $args = concat $args (list "--max-deletions" (int . | toString)) }}{{ end }}
{{- with $own.rate }}{{ $args = concat $args (list "--rate" (int . | toString)) }}{{ end }}

{{- /* After `helm upgrade --reuse-values` from the first release, `controller` has no defaults. */}}
{{- $resources := $own.resources | default .Values.resources | default dict }}

{{- dict
  "stateNames" $stateNames
  "controllerArgs" $args
  "controllerSelectorLabels" $selectorLabels
  "controllerPodLabels" (merge dict $selectorLabels (.Values.podLabels | default dict))
  "controllerServiceLabels" (set (include "usher.labels" . | fromYaml) "app.kubernetes.io/component" "controller")
  "controllerReplicaCount" (dig "replicaCount" 1 $own)
  "controllerResources" $resources
  "controllerAffinity" $own.affinity | toJson }}
{{- end }}

{{/* The API kinds that `adopt` and `reports` need, and that the cluster does not serve, joined by commas. */}}
{{- define "usher.missingKinds" -}}
{{- $served := .Capabilities.APIVersions }}
{{- $engines := .Files.Get "generated/engine-rules.yaml" | fromYaml }}
{{- $missing := list }}
{{- range .Values.adopt }}
  {{- range $kind, $names := dig . "kinds" dict $engines }}
    {{- $isServed := false }}
    {{- range $names }}{{ $isServed = or $isServed ($served.Has .) }}{{ end }}
    {{- if not $isServed }}{{ $missing = append $missing $kind }}{{ end }}
  {{- end }}
{{- end }}
{{- if and .Values.reports (not (or ($served.Has "wgpolicyk8s.io/v1alpha2") ($served.Has "openreports.io/v1alpha1"))) }}
  {{- $missing = append $missing "PolicyReport" }}
{{- end }}
{{- join ", " $missing }}
{{- end }}
