{{- /* Pods that follow the worker's model. Takes the chart, their component, command, values and settings. */}}
{{- define "logitd.followers" }}
{{- $chart := .chart }}
{{- $values := $chart.Values }}
{{- $worker := include "logitd.name" $chart }}
{{- $name := printf "%s-%ss" $worker .component }}
{{- $usesKafka := eq .command "score" }}
{{- if not (or $values.tokenSecret (eq "true" (toString .settings.allow_anonymous))) }}
{{- fail (printf "%ss download the model from the worker: set tokenSecret, or settings.allow-anonymous" .component) }}
{{- end }}
---
{{ include "logitd.service" (list $chart $name .component) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels:
    {{- include "logitd.labels" $chart | nindent 4 }}
spec:
  replicas: {{ .own.count }}
  selector:
    matchLabels:
      {{- include "logitd.labels" $chart | nindent 6 }}
      app.kubernetes.io/component: {{ .component }}
  template:
    metadata:
      labels:
        {{- include "logitd.labels" $chart | nindent 8 }}
        app.kubernetes.io/component: {{ .component }}
      annotations: {{ toJson $values.podAnnotations }}
    spec:
      {{- include "logitd.pod" $chart | nindent 6 }}
      {{- if and $usesKafka $values.serviceAccountName }}
      serviceAccountName: {{ quote $values.serviceAccountName }}
      {{- end }}
      containers:
        - name: {{ .component }}
          {{- include "logitd.container" $chart | nindent 10 }}
          args: [{{ .command }}, --follow, "http://{{ $worker }}:{{ $values.port }}", --host, "::", --port, {{ quote $values.port }}]
          {{- if and $usesKafka $values.settingsSecret }}
          envFrom:
            - secretRef: {name: {{ quote $values.settingsSecret }}}
          {{- end }}
          env:
            {{- if $usesKafka }}
            {{- include "logitd.kafkaAccess" $chart | nindent 12 }}
            {{- end }}
            {{- range $setting, $value := .settings }}
            {{- include "logitd.setting" (list $setting $value) | nindent 12 }}
            {{- end }}
            {{- with $values.tokenSecret }}
            {{- include "logitd.secretSetting" (list "token" . "token") | nindent 12 }}
            {{- end }}
          resources: {{ toJson .own.resources }}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/logitd}
            {{- if and $usesKafka $values.kafka.tlsSecret }}
            - {name: tls, mountPath: /etc/logitd/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: cache, emptyDir: {}}
        {{- if and $usesKafka $values.kafka.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote $values.kafka.tlsSecret }}, defaultMode: 288} # 0440
        {{- end }}
{{- end }}

{{- $settings := include "logitd.settings" .Values.settings | fromJson }}

{{- if .Values.replicas.count }}
{{- /* These decide what is served, so a replica must agree with the worker on them. */}}
{{- $serving := pick $settings "allow_anonymous" "negative_rate" "model" "max_hold" }}
{{- include "logitd.followers" (dict "chart" . "component" "replica" "command" "serve" "own" .Values.replicas "settings" $serving) }}
{{- end }}

{{- with .Values.scorers }}
{{- if .count }}
{{- /* These are about the worker's own topic, and its place in it. */}}
{{- $scoring := omit $settings "group" "start_from" "stop_at_end" "move_from" "accept_loss" "skip" "dead_letter_topic" "message_type" }}
{{- $scoring = mergeOverwrite $scoring (include "logitd.settings" .settings | fromJson) }}
{{- $_ := set $scoring "topic" (required "set scorers.topic" .topic) }}
{{- $_ = set $scoring "output_topic" (required "set scorers.outputTopic" .outputTopic) }}
{{- $_ = set $scoring "keep" .keep }}
{{- include "logitd.followers" (dict "chart" $ "component" "scorer" "command" "score" "own" . "settings" $scoring) }}
{{- end }}
{{- end }}
