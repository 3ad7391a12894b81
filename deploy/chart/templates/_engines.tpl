{{/* These read the documents of Kyverno and Gatekeeper. The chart cannot compile them, so it sees only
what their structure shows. The server finds the rest, and reports it in an Event. */}}

{{/* Not empty if the document is for one of those engines. */}}
{{- define "usher.isOfOtherEngine" -}}
{{- regexFind "^((policies[.])?kyverno[.]io|[a-z]+[.]gatekeeper[.]sh)/" (toString .apiVersion) | trimPrefix "test.gatekeeper.sh/" }}
{{- end }}

{{/* "KIND 'NAME'", with NAMESPACE/NAME for a namespaced kind. */}}
{{- define "usher.title" -}}
{{- $name := dig "metadata" "name" "" . }}
{{- if regexMatch "^(Namespaced[A-Za-z]+Policy|Policy|PolicyException)$" (toString .kind) }}
  {{- $name = printf "%v/%v" (dig "metadata" "namespace" "" . | default "default") $name }}
{{- end }}
{{- printf "%s '%v'" .kind $name }}
{{- end }}

{{/* Why usher plainly cannot run such a document, or nothing. */}}
{{- define "usher.whyUnsupported" -}}
{{- $group := dir (toString .apiVersion) }}
{{- $spec := .spec | default dict }}
{{- /* The kinds that usher runs, in the groups where those are not all. */}}
{{- $kinds := get (dict
  "policies.kyverno.io" "^((Namespaced)?(Validating|ImageValidating|Mutating|Generating|Deleting)Policy|PolicyException)$"
  "kyverno.io" "^(Cluster)?Policy$"
  "mutations.gatekeeper.sh" "^$"
  "expansion.gatekeeper.sh" "^$") $group }}
{{- if not (regexMatch $kinds (toString .kind)) -}}
  usher does not run this kind
{{- else if eq $group "kyverno.io" }}
  {{- $others := list }}
  {{- range $spec.rules }}
    {{- if not (.validate | default dict).cel }}{{ $others = append $others .name }}{{ end }}
  {{- end }}
  {{- with $others }}its rule '{{ first . }}' is not validate.cel{{ end }}
{{- else if eq $group "templates.gatekeeper.sh" }}
  {{- $engines := list }}
  {{- range $spec.targets }}{{ range .code }}{{ $engines = append $engines .engine }}{{ end }}{{ end }}
  {{- if not (has "K8sNativeValidation" $engines) }}it has no CEL, and usher does not run Rego{{ end }}
{{- else if ne (($spec.evaluation | default dict).mode | default "Kubernetes") "Kubernetes" -}}
  it is not for Kubernetes objects
{{- else if eq $group "policies.kyverno.io" }}
  {{- $text := toJson $spec | replace "\\n" " " | replace "\\t" " " }}
  {{- with regexFind "[^.\\w](http[.]([Gg]et|[Pp]ost|[Cc]lient)|globalContext[.][Gg]et)[(]" $text }}
    {{- printf "it calls %s" (substr 1 -1 . | trimSuffix "(") }}
  {{- end }}
{{- end }}
{{- end }}

{{/* Fails for the first document in the value `policies` that usher plainly cannot run. */}}
{{- define "usher.checkSupported" -}}
{{- range $document := include "usher.userDocuments" . | fromJsonArray }}
  {{- if and (include "usher.isOfOtherEngine" .) (not $.Values.skipUnsupported) }}
    {{- with include "usher.whyUnsupported" . }}
      {{- fail (printf "usher cannot run the %s: %s. `usher check -p PATH` lists all such policies with the way forward, and skipUnsupported=true leaves them out" (include "usher.title" $document) .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{/* The specs of those documents in the value `policies`, as JSON. Empty if there are none. */}}
{{- define "usher.otherEnginesText" -}}
{{- range include "usher.userDocuments" . | fromJsonArray }}
  {{- if include "usher.isOfOtherEngine" . }}{{ toJson .spec }}{{ end }}
{{- end }}
{{- end }}
