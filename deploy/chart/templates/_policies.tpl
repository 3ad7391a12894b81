{{/* These read the packs and the policies. A template can return only text, so they return JSON. */}}

{{/* The objects in a file. Takes its `text`, and `what`, which names the file in an error. */}}
{{- define "usher.documents" -}}
{{- $found := list }}
{{- range regexSplit "(?m)^---([ \\t].*)?$" (replace "\r\n" "\n" .text) -1 }}
  {{- $document := fromYaml . }}
  {{- if hasKey $document "Error" }}
    {{- fail (printf "%s: %s (give files with --set-file)" $.what $document.Error) }}
  {{- else if $document }}
    {{- $found = concat $found ($document.items | default (list $document)) }}
  {{- end }}
{{- end }}
{{- range $found }}
  {{- $isNative := regexMatch "^(Validating|Mutating)AdmissionPolicy(Binding)?$" (toString .kind) }}
  {{- if not (or $isNative (include "usher.isOfOtherEngine" .)) }}
    {{- fail (printf "%s holds a %v, which is no policy or binding; apply params yourself" $.what .kind) }}
  {{- end }}
{{- end }}
{{- toJson $found }}
{{- end }}

{{/* The chosen packs: each with `name`, `text`, `settings` and `documents`. */}}
{{- define "usher.packs" -}}
{{- $packs := list }}
{{- range $name, $choice := .Values.packs }}
  {{- $text := $.Files.Get (printf "generated/packs/%s.yaml" $name) }}
  {{- if not $text }}
    {{- $names := list }}
    {{- range $path, $_ := $.Files.Glob "generated/packs/*.yaml" }}
      {{- $names = append $names (base $path | trimSuffix ".yaml") }}
    {{- end }}
    {{- fail (printf "there is no pack '%s'; the packs are %s" $name (join ", " $names)) }}
  {{- end }}
  {{- if or $choice (kindIs "map" $choice) }}
    {{- $documents := include "usher.documents" (dict "text" $text "what" $name) | fromJsonArray }}
    {{- $settings := kindIs "map" $choice | ternary $choice dict }}
    {{- $packs = append $packs (dict "name" $name "text" $text "settings" $settings "documents" $documents) }}
  {{- end }}
{{- end }}
{{- toJson $packs }}
{{- end }}

{{/* Checks a pack's settings against what its policies declare, as the server will. */}}
{{- define "usher.checkSettings" -}}
{{- $declared := dict }}
{{- range .documents }}
  {{- $declared = merge $declared (dig "metadata" "annotations" "usher.internal/settings" "" . | fromYaml) }}
{{- end }}
{{- range $key, $setting := $declared }}
  {{- if and $setting.required (not (hasKey $.settings $key)) }}
    {{- fail (printf "packs.%s.%s is needed: %s" $.name $key $setting.description) }}
  {{- end }}
{{- end }}
{{- range $key, $value := .settings }}
  {{- $path := printf "packs.%s.%s" $.name $key }}
  {{- if not (hasKey $declared $key) }}
    {{- fail (printf "%s is no setting; the settings are %s" $path (keys $declared | sortAlpha | join ", ")) }}
  {{- end }}
  {{- include "usher.checkSetting" (dict "path" $path "value" $value "setting" (get $declared $key)) }}
{{- end }}
{{- if hasKey $declared "notationCA" }}
  {{- $s := .settings }}
  {{- $identity := and (or $s.identity $s.identityRegexp) (or $s.issuer $s.issuerRegexp) }}
  {{- if ne 1 (len (compact (list $s.key $identity $s.notationCA))) }}
    {{- fail (printf "packs.%s needs exactly one signer: key, identity with issuer, or notationCA" .name) }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "usher.checkSetting" -}}
{{- $value := .value }}
{{- $type := .setting.type }}
{{- if and (eq $type "seconds") (kindIs "string" $value) (regexMatch "^([0-9]+[smhd])+$" (toString $value)) }}
  {{- $value = 0.0 }}
  {{- range regexFindAll "[0-9]+[smhd]" .value -1 }}
    {{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400) (trunc -1 .) }}
    {{- $value = addf $value (mulf (regexFind "[0-9]+" .) $unit) }}
  {{- end }}
{{- end }}
{{- if and (eq $type "images") (kindIs "string" $value) }}
  {{- $value = list $value }}
{{- end }}
{{- $kind := get (dict "seconds" "float64" "int" "float64" "bool" "bool" "string" "string" "object" "map" "images" "slice" "pem" "string") $type }}
{{- if not (kindIs $kind $value) }}
  {{- fail (printf "%s must be of the type %s, not %s" .path $type (toJson .value)) }}
{{- else if and (eq $type "pem") $value (not (contains "-----BEGIN " (toString $value))) }}
  {{- fail (printf "%s must be PEM text (give a file with --set-file)" .path) }}
{{- else if eq $type "images" }}
  {{- if and .setting.required (not $value) }}
    {{- fail (printf "%s needs a pattern" .path) }}
  {{- end }}
  {{- range $value }}
    {{- /* The mistakes of image_pattern_check_intent. Commas within braces or brackets do not count. */}}
    {{- $bare := regexReplaceAll `\{.*\}|\[.*\]` (toString .) "*" }}
    {{- if regexMatch `^$|[,\s]|://|/$|^(localhost|[[:alnum:]-]+(\.[[:alnum:]-]+)+)(:[0-9]+)?$` $bare }}
      {{- fail (printf "%s has the pattern %s, which matches no image; write a list such as [ghcr.io/a/*, quay.io/b/*]" $.path (toJson .)) }}
    {{- end }}
  {{- end }}
{{- else if .setting.pattern }}
  {{- if not (regexMatch .setting.pattern $value) }}
    {{- fail (printf "%s must be %s, not %s" .path .setting.expected (toJson .value)) }}
  {{- end }}
{{- else if eq $kind "float64" }}
  {{- if ne $value (floor $value) }}
    {{- fail (printf "%s must be a whole number, not %s" .path (toJson .value)) }}
  {{- else if lt $value (dig "minimum" $value .setting) }}
    {{- fail (printf "%s must be at least %d" .path (int64 .setting.minimum)) }}
  {{- else if gt $value (dig "maximum" $value .setting) }}
    {{- fail (printf "%s must be at most %d" .path (int64 .setting.maximum)) }}
  {{- end }}
{{- end }}
{{- range $key, $keyType := .setting.requiredKeys }}
  {{- $path := printf "%s.%s" $.path $key }}
  {{- /* `get` gives "" for a missing key too. */}}
  {{- if eq (toJson (get $value $key)) `""` }}
    {{- fail (printf "%s is needed" $path) }}
  {{- end }}
  {{- include "usher.checkSetting" (dict "path" $path "value" (get $value $key) "setting" (dict "type" $keyType)) }}
{{- end }}
{{- end }}

{{/* Every policy and binding in the value `policies`. */}}
{{- define "usher.userDocuments" -}}
{{- $all := list }}
{{- range $name, $text := .Values.policies }}
  {{- $what := print "policies." $name }}
  {{- $all = concat $all (include "usher.documents" (dict "text" $text "what" $what) | fromJsonArray) }}
{{- end }}
{{- toJson $all }}
{{- end }}

{{/* Every policy and binding, including those of the packs. Fails if two have the same name. */}}
{{- define "usher.allDocuments" -}}
{{- $all := include "usher.userDocuments" . | fromJsonArray }}
{{- range include "usher.packs" . | fromJsonArray }}
  {{- $all = concat $all .documents }}
{{- end }}
{{- $seen := dict }}
{{- range $all }}
  {{- $title := include "usher.title" . }}
  {{- if hasKey $seen $title }}
    {{- fail (printf "the packs and policies have the %s twice" $title) }}
  {{- end }}
  {{- $_ := set $seen $title true }}
{{- end }}
{{- toJson $all }}
{{- end }}
