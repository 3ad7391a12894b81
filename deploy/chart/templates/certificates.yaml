{{- if eq .Values.certificate.source "cert-manager" }}
{{- $issuer := .Values.certificate.issuerRef | default dict }}
{{- $_ := required "certificate.source is cert-manager, so certificate.issuerRef.name is needed" $issuer.name }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "usher.metadata" (list . "") }}
spec:
  secretName: {{ include "usher.certSecret" . | quote }}
  dnsNames: [{{ .Release.Name }}.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef: {{- toYaml $issuer | nindent 4 }}
{{- end }}
