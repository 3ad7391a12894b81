{{- $port := int .Values.port }}
{{- $onHost := .Values.hostNetwork | default false }}
{{- $podLabels := include "usher.podLabels" . | fromYaml }}
{{- $security := .Values.podSecurityContext | default dict | deepCopy }}
{{- if lt $port 1024 }}
  {{- $lowPorts := dict "name" "net.ipv4.ip_unprivileged_port_start" "value" "0" }}
  {{- $_ := set $security "sysctls" (append ($security.sysctls | default list) $lowPorts) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
{{ include "usher.metadata" (list . "") }}
spec:
  replicas: {{ int .Values.replicaCount }}
  selector:
    matchLabels: {{- toYaml $podLabels | nindent 6 }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      {{- /* On the host's network a new pod needs the port of the old one. */}}
      maxSurge: {{ ternary 0 1 $onHost }}
      maxUnavailable: {{ ternary 1 0 $onHost }}
  template:
    metadata:
      labels: {{- merge dict $podLabels (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      terminationGracePeriodSeconds: 40
      {{- if $onHost }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext: {{- toYaml $security | nindent 8 }}
      {{- range $key := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" "topologySpreadConstraints" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            {{- range $topology, $weight := dict "kubernetes.io/hostname" 100 "topology.kubernetes.io/zone" 50 }}
            - weight: {{ $weight }}
              podAffinityTerm:
                topologyKey: {{ $topology }}
                labelSelector:
                  matchLabels: {{- toYaml $podLabels | nindent 20 }}
            {{- end }}
      {{- end }}
      containers:
        - name: usher
          image: {{ include "usher.image" . | quote }}
          {{- with .Values.image.pullPolicy }}
          imagePullPolicy: {{ . }}
          {{- end }}
          command: [/usher]
          args:
            - serve
            - --register
            - {{ .Release.Name | quote }}
            - --port
            - {{ quote $port }}
            {{- with include "usher.certSecret" . }}
            - --cert-secret
            - {{ quote . }}
            {{- end }}
            {{- if .Values.clientCA }}
            - --client-ca
            - /var/run/usher/client-ca/ca.crt
            {{- end }}
          ports:
            - name: https
              containerPort: {{ $port }}
              protocol: TCP
          readinessProbe:
            httpGet: {scheme: HTTPS, path: /readyz, port: {{ $port }}}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, path: /livez, port: {{ $port }}}
            periodSeconds: 20
            timeoutSeconds: 5
          resources: {{- .Values.resources | default dict | toYaml | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          terminationMessagePolicy: FallbackToLogsOnError
      {{- if .Values.clientCA }}
          volumeMounts:
            - name: client-ca
              mountPath: /var/run/usher/client-ca
              readOnly: true
      volumes:
        - name: client-ca
          configMap:
            name: {{ .Release.Name }}-client-ca
      {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "usher.metadata" (list . "") }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml $podLabels | nindent 6 }}
