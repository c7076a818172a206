{{- if .Values.replicas.count }}
{{- $worker := include "logitd.name" . }}
{{- $name := printf "%s-replicas" $worker }}
{{- /* These decide what is served, so a replica must agree with the worker on them. */}}
{{- $serving := pick (include "logitd.settings" . | fromJson) "allow_anonymous" "negative_rate" "model" "max_hold" }}
{{- if not (or .Values.tokenSecret (eq "true" (toString $serving.allow_anonymous))) }}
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
          args: [serve, --follow, "http://{{ $worker }}:{{ .Values.port }}", --host, "::", --port, {{ quote .Values.port }}]
          env:
            {{- range $setting, $value := $serving }}
            {{- include "logitd.setting" (list $setting $value) | nindent 12 }}
            {{- end }}
            {{- with .Values.tokenSecret }}
            {{- include "logitd.secretSetting" (list "token" . "token") | nindent 12 }}
            {{- end }}
          resources: {{ toJson .Values.replicas.resources }}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/logitd}
      volumes:
        - {name: cache, emptyDir: {}}
{{- end }}
