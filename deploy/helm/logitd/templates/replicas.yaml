{{- if .Values.replicas.count }}
{{- $worker := include "logitd.name" . }}
{{- $name := printf "%s-replicas" $worker }}
{{- $anonymous := eq "true" (or (get .Values.settings "allow-anonymous") (get .Values.settings "allow_anonymous") (get .Values.settings "allowAnonymous") | toString) }}
{{- if not (or .Values.tokenSecret $anonymous) }}
{{- fail "replicas download the model from the worker: set tokenSecret, or settings.allow-anonymous" }}
{{- end }}
{{- include "logitd.service" (list . $name "replica") }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "logitd.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas.count }}
  selector:
    matchLabels:
      {{- include "logitd.labels" . | nindent 6 }}
      app.kubernetes.io/component: replica
  template:
    metadata:
      labels:
        {{- include "logitd.labels" . | nindent 8 }}
        app.kubernetes.io/component: replica
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "logitd.pod" . | nindent 6 }}
      containers:
        - name: replica
          {{- include "logitd.container" . | nindent 10 }}
          args: [serve, --follow, "http://{{ $worker }}:{{ .Values.port }}", --host, 0.0.0.0, --port, {{ quote .Values.port }}]
          env:
            - {name: LOGITD_STATE_DIR, value: ""} # unsets the image's
            {{- include "logitd.setting" (list "allow_anonymous" $anonymous) | nindent 12 }}
            {{- with .Values.tokenSecret }}
            {{- include "logitd.secretSetting" (list "token" . "token") | nindent 12 }}
            {{- end }}
          resources: {{ toJson .Values.replicas.resources }}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/logitd}
      volumes:
        - {name: cache, emptyDir: {}}
{{- end }}
