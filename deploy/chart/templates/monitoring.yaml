{{- /* The optional objects for the Prometheus Operator and for Grafana: see docs/monitoring.md. */}}
{{- $monitoring := .Values.monitoring | default dict }}
{{- $name := .Release.Name }}
{{- $hasController := include "usher.hasController" . }}
{{- $labels := merge (include "usher.labels" . | fromYaml) ($monitoring.labels | default dict) }}
{{- $metadata := dict "name" $name "namespace" .Release.Namespace "labels" $labels }}

{{- /* The operator names a job after its Service. */}}
{{- $server := printf "namespace=%q,job=%q" .Release.Namespace $name }}
{{- $controller := printf "namespace=%q,job=\"%s-controller\"" .Release.Namespace $name }}

{{- if $monitoring.serviceMonitor }}
  {{- $secret := include "usher.certSecret" . | default (print $name "-tls") }}
  {{- $verified := dict "serverName" (printf "%s.%s.svc" $name .Release.Namespace) "ca" (dict "secret" (dict "name" $secret "key" "ca.crt")) }}
  {{- $monitors := list (list "" "DoesNotExist" $verified) }}
  {{- if $hasController }}
    {{- /* The controller makes a certificate of its own each time that it starts. */}}
    {{- $monitors = append $monitors (list "-controller" "Exists" (dict "insecureSkipVerify" true)) }}
  {{- end }}
  {{- range $monitors }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{ merge (dict "name" (print $name (index . 0))) $metadata | toJson }}
spec:
  selector:
    matchLabels: {{- include "usher.selectorLabels" $ | nindent 6 }}
    matchExpressions: [{key: app.kubernetes.io/component, operator: {{ index . 1 }}}]
  endpoints:
    - port: https
      scheme: https
      path: /metrics
      tlsConfig: {{ index . 2 | toJson }}
  {{- end }}
{{- end }}

{{- if $monitoring.alerts }}
  {{- $rules := .Files.Get "monitoring/alerts.yaml" | replace "SERVER" $server | replace "CONTROLLER" $controller | fromYaml }}
  {{- with $rules.Error }}{{ fail . }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ toJson $metadata }}
spec:
  groups: {{- $hasController | empty | ternary (slice $rules.groups 0 1) $rules.groups | toYaml | nindent 4 }}
{{- end }}

{{- if $monitoring.dashboard }}
  {{- $source := dict "type" "prometheus" "uid" "${datasource}" }}
  {{- $panels := list }}
  {{- range .Files.Get "monitoring/panels.yaml" | fromYamlArray }}
    {{- if or $hasController (contains "SERVER" .expr) }}
      {{- $index := len $panels }}
      {{- $expr := .expr | replace "SERVER" $server | replace "CONTROLLER" $controller | replace "RATE" "$__rate_interval" }}
      {{- $panels = append $panels (dict
        "id" (add1 $index) "type" "timeseries" "title" .title "datasource" $source
        "gridPos" (dict "x" (mul 12 (mod $index 2)) "y" (mul 8 (div $index 2)) "w" 12 "h" 8)
        "fieldConfig" (dict "defaults" (dict "unit" .unit "min" 0) "overrides" list)
        "targets" (list (dict "refId" "A" "expr" $expr "legendFormat" .legend))) }}
    {{- end }}
  {{- end }}
  {{- $id := printf "%s/%s" .Release.Namespace $name }}
  {{- $dashboard := dict
    "uid" (print "usher-" (sha256sum $id | trunc 12)) "title" (printf "usher (%s)" $id)
    "tags" (list "usher") "schemaVersion" 39 "refresh" "1m" "time" (dict "from" "now-6h" "to" "now")
    "templating" (dict "list" (list (dict "name" "datasource" "type" "datasource" "query" "prometheus")))
    "panels" $panels }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ merge (dict "name" (print $name "-dashboard") "labels" (dict "grafana_dashboard" "1")) $metadata | toJson }}
data:
  {{ printf "%s-%s.json" .Release.Namespace $name | quote }}: {{ toPrettyJson $dashboard | quote }}
{{- end }}
