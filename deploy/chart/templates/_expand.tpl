{{/* Expands a file in objects/, whose syntax objects/installation.yaml explains, and gives YAML.
Takes `file` (the file's text) and `variables`. src/install/template.c does the same in C. */}}
{{- define "usher.expand" -}}
{{- /* The indentation of the line whose block is being left out, or -1. */}}
{{- $dropped := -1 }}
{{- range splitList "\n" .file }}
  {{- $indent := regexFind "^ *" . | len }}
  {{- $line := splitn "#" 2 . }}
  {{- if and (trim $line._0) (or (lt $dropped 0) (le $indent $dropped)) }}
    {{- $condition := $line._1 | default "" | trim | splitList " " }}
    {{- $isSet := get $.variables (last $condition) | empty | not }}
    {{- if eq (first $condition) (ternary "unless" "if" $isSet) }}
      {{- $dropped = $indent }}
    {{- else }}
      {{- $dropped = -1 }}
      {{- include "usher.substitute" (dict "line" $line._0 "variables" $.variables) }}{{ "\n" }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Replaces each ${NAME} in `line`. The output is not scanned again, so a value may contain "${". */}}
{{- define "usher.substitute" -}}
{{- $pieces := splitList "${" .line }}
{{- $before := first $pieces }}
{{- $before }}
{{- range rest $pieces }}
  {{- $piece := splitn "}" 2 . }}
  {{- $json := index $.variables $piece._0 | toJson }}
  {{- if hasSuffix `"` $before }}
    {{- $json = $json | trimPrefix `"` | trimSuffix `"` }}
  {{- end }}
  {{- $before = $piece._1 }}
  {{- print $json $before }}
{{- end }}
{{- end }}
