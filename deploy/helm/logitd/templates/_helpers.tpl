{{/* Short enough for a suffix, and for the revision label of a StatefulSet's pod. */}}
{{- define "logitd.name" -}}
{{- ternary .Release.Name (printf "%s-logitd" .Release.Name) (contains "logitd" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* The Prometheus job: one for each release, so that its alerts see only its own worker. */}}
{{- define "logitd.job" -}}
{{ .Release.Namespace }}/{{ include "logitd.name" . }}
{{- end }}

{{- define "logitd.labels" -}}
app.kubernetes.io/name: logitd
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a map of settings, and gives it as JSON, with max-features, max_features and maxFeatures made alike. */}}
{{- define "logitd.settings" -}}
{{- $elsewhere := dict "host" "the chart" "state_dir" "storage.url" "port" "port" }}
{{- $elsewhere = merge $elsewhere (dict "topic" "kafka.topic" "bootstrap_servers" "kafka.bootstrapServers") }}
{{- $elsewhere = merge $elsewhere (dict "token" "tokenSecret" "sasl_password" "kafka.credentialsSecret") }}
{{- $elsewhere = merge $elsewhere (dict "ssl_key_password" "settingsSecret" "schema_registry_auth" "settingsSecret") }}
{{- $elsewhere = merge $elsewhere (dict "output_topic" "scorers.outputTopic" "keep" "scorers.keep") }}
{{- $settings := dict }}
{{- range $given, $value := . }}
{{- $key := regexReplaceAll "([a-z])([A-Z])" $given "${1}_${2}" | lower | replace "-" "_" }}
{{- with get $elsewhere $key }}{{ fail (printf "settings.%s is set by %s" $given .) }}{{ end }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $settings $key $value }}{{ end }}
{{- end }}
{{- toJson $settings }}
{{- end }}

{{/* One setting as a variable. toJson keeps 4194304 from becoming 4.194304e+06; Kubernetes reads $$ as $. */}}
{{- define "logitd.setting" -}}
{{- $value := last . }}
{{- $parts := list }}
{{- range kindIs "slice" $value | ternary $value (list $value) }}
{{- $parts = append $parts (kindIs "string" . | ternary . (toJson .)) }}
{{- end -}}
- name: LOGITD_{{ first . | upper }}
  value: {{ join "," $parts | replace "$" "$$" | quote }}
{{- end }}

{{/* Takes the setting, the Secret and its key. */}}
{{- define "logitd.secretSetting" -}}
- name: LOGITD_{{ index . 0 | upper }}
  valueFrom:
    secretKeyRef: {name: {{ index . 1 | quote }}, key: {{ index . 2 }}}
{{- end }}

{{- define "logitd.pod" -}}
enableServiceLinks: false {{- /* a Service named logitd would set LOGITD_PORT=tcp://... */}}
automountServiceAccountToken: false
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  fsGroup: 10001
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
affinity: {{ toJson .Values.affinity }}
{{- end }}

{{- define "logitd.container" -}}
image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion | toString) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
ports:
  - {name: http, containerPort: {{ .Values.port }}}
securityContext:
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
startupProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: {path: /healthz, port: http}
  periodSeconds: 20
  timeoutSeconds: 10
  failureThreshold: 6
readinessProbe: {{- /* not /readyz, or a Kafka outage would take /predict and /model out of the Service */}}
  httpGet: {path: /readyz/model, port: http}
  periodSeconds: 5
  timeoutSeconds: 5
{{- end }}

{{/* Takes the chart, the Service's name and the component behind it. */}}
{{- define "logitd.service" -}}
{{- $chart := index . 0 -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ index . 1 }}
  labels:
    {{- include "logitd.labels" $chart | nindent 4 }}
    app.kubernetes.io/component: {{ index . 2 }}
spec:
  selector:
    {{- include "logitd.labels" $chart | nindent 4 }}
    app.kubernetes.io/component: {{ index . 2 }}
  ports:
    - {name: http, port: {{ $chart.Values.port }}, targetPort: http}
{{- end }}

{{/* The variables by which a pod reaches Kafka. */}}
{{- define "logitd.kafkaAccess" -}}
{{ include "logitd.setting" (list "bootstrap_servers" (.Values.kafka.bootstrapServers | default "" | required "set kafka.bootstrapServers")) }}
{{- with .Values.kafka.credentialsSecret }}
{{ include "logitd.secretSetting" (list "sasl_username" . "username") }}
{{ include "logitd.secretSetting" (list "sasl_password" . "password") }}
{{- end }}
{{- end }}
