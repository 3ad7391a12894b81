{{/* The chart renders the same objects as `usher install --print`: see tests/e2e/test_chart.py. */}}

{{- define "usher.selectorLabels" -}}
app.kubernetes.io/name: usher
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "usher.labels" -}}
{{ include "usher.selectorLabels" . }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
usher.internal/namespace: {{ .Release.Namespace | quote }}
{{- end }}

{{/* The metadata of an object in usher's namespace. Takes the context and the suffix of the name.
The labels come last, so that the caller can add one. */}}
{{- define "usher.metadata" -}}
metadata:
  name: {{ print (first .).Release.Name (last .) | quote }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels: {{- include "usher.labels" (first .) | nindent 4 }}
{{- end }}

{{/* A numeric tag from a values file is a float, which without int64 would print as 1e+06. */}}
{{- define "usher.image" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion }}
{{- if .Values.image.digest }}
{{- .Values.image.repository }}@{{ .Values.image.digest }}
{{- else }}
{{- .Values.image.repository }}:{{ kindIs "string" $tag | ternary $tag (int64 $tag) }}
{{- end }}
{{- end }}

{{/* The name of the Secret for --cert-secret, or nothing if the server manages its own certificate. */}}
{{- define "usher.certSecret" -}}
{{- $certificate := .Values.certificate }}
{{- if eq $certificate.source "secret" }}
{{- required "certificate.source is secret, so certificate.secretName is needed" $certificate.secretName }}
{{- else if eq $certificate.source "cert-manager" }}
{{- $certificate.secretName | default (print .Release.Name "-certificate") }}
{{- end }}
{{- end }}

{{/* Takes a selector as a string or as a LabelSelector, and gives it in kubectl's syntax. */}}
{{- define "usher.selector" -}}
{{- if kindIs "map" . }}
  {{- $terms := list }}
  {{- range $key, $value := .matchLabels }}
    {{- $terms = append $terms (print $key "=" $value) }}
  {{- end }}
  {{- range .matchExpressions }}
    {{- if ne (empty .values) (hasSuffix "In" .operator | not) }}
      {{- fail (printf "selector on %s: In and NotIn need values, and the others take none" .key) }}
    {{- end }}
    {{- $set := printf "%s %s (%s)" .key (lower .operator) (join "," .values) }}
    {{- $forms := dict "In" $set "NotIn" $set "Exists" .key "DoesNotExist" (print "!" .key) }}
    {{- $terms = append $terms (get $forms .operator) }}
  {{- end }}
  {{- join "," $terms }}
{{- else if . }}
  {{- . }}
{{- end }}
{{- end }}

{{- define "usher.excluded" -}}
{{- $always := .Values.includeKubeSystem | ternary list (list "kube-system") }}
{{- concat $always (.Values.excludeNamespaces | default list) | uniq | sortAlpha | join "," }}
{{- end }}

{{- define "usher.adopt" -}}
{{- $names := .Values.adopt | default list | uniq | sortAlpha }}
{{- concat (without $names "native") (has "native" $names | ternary (list "native") list) | join "," }}
{{- end }}

{{/* The checks that values.schema.json cannot express, or cannot explain to the user. */}}
{{- define "usher.check" -}}
{{- $port := int .Values.port }}
{{- $certificate := .Values.certificate }}
{{- $registryCa := (.Values.registries | default dict).ca | default "" }}
{{- $trustedRoot := (.Values.registries | default dict).trustedRoot | default "" }}
{{- if not (regexMatch "^[a-z]([-a-z0-9]{0,38}[a-z0-9])?$" .Release.Name) }}
  {{- fail "the release's name also names a Service: start it with a letter, use no dot, and keep it to 40 characters" }}
{{- else if and .Values.hostNetwork (eq $port 10250) }}
  {{- fail "hostNetwork cannot use port 10250: the kubelet listens there on every node; set port to a free one, such as 9443" }}
{{- else if and .Values.hostNetwork (lt $port 1024) }}
  {{- fail (printf "hostNetwork cannot use port %d: on a node only root may listen below 1024" $port) }}
{{- else if and .Values.hostNetwork .Values.allowFrom }}
  {{- fail "allowFrom needs a NetworkPolicy, and none applies with hostNetwork" }}
{{- else if contains "PRIVATE KEY" (.Values.clientCA | default "") }}
  {{- fail "clientCA holds a private key, and would go into a ConfigMap" }}
{{- else if contains "PRIVATE KEY" $registryCa }}
  {{- fail "registries.ca holds a private key, and would go into a ConfigMap" }}
{{- else if and $registryCa (not (contains "-----BEGIN CERTIFICATE-----" $registryCa)) }}
  {{- fail "registries.ca holds no PEM certificate; give the file with --set-file" }}
{{- else if and $trustedRoot (not (hasPrefix "application/vnd.dev.sigstore.trustedroot" (toString (fromJson $trustedRoot).mediaType))) }}
  {{- fail "registries.trustedRoot is not the text of a trusted_root.json; give the file with --set-file" }}
{{- else if and .Values.includeKubeSystem (has "kube-system" (.Values.excludeNamespaces | default list)) }}
  {{- fail "kube-system is both included and excluded" }}
{{- else if and $certificate.secretName (eq $certificate.source "usher") }}
  {{- fail "certificate.secretName needs certificate.source secret or cert-manager" }}
{{- else if and $certificate.issuerRef (ne $certificate.source "cert-manager") }}
  {{- fail "certificate.issuerRef needs certificate.source cert-manager" }}
{{- else if eq (include "usher.certSecret" .) (print .Release.Name "-tls") }}
  {{- fail "certificate.secretName is the Secret that usher itself keeps; give yours another name" }}
{{- end }}
{{- end }}
