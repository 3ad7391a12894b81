apiVersion: v1
kind: Service
{{ include "usher.metadata" (list . "") }}
spec:
  selector: {{- include "usher.podLabels" . | nindent 4 }}
  ports:
    - name: https
      port: 443
      {{- /* By name, so that while the number changes each pod is called on its own. */}}
      targetPort: https
      protocol: TCP
{{- if and .Values.hostNetwork .Values.allowFrom }}
  {{- fail "allowFrom needs a NetworkPolicy, and none applies with hostNetwork" }}
{{- else if not .Values.hostNetwork }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "usher.metadata" (list . "") }}
spec:
  podSelector:
    matchLabels: {{- include "usher.podLabels" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    {{- /* By default from anywhere, since no selector can name the API server. */}}
    - ports:
        - port: {{ int .Values.port }}
          protocol: TCP
      {{- with .Values.allowFrom }}
      from:
        {{- range . }}
        {{- if contains "/" . }}
        - ipBlock: {cidr: {{ quote . }}}
        {{- else }}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: {{ quote . }}}}
        {{- end }}
        {{- end }}
      {{- end }}
{{- end }}
