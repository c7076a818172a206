{{- define "logitd.monitoringMetadata" -}}
name: {{ include "logitd.name" (first .) }}
labels: {{ merge (include "logitd.labels" (first .) | fromYaml) (last .).labels | toJson }}
{{- end }}

{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "logitd.monitoringMetadata" (list . .Values.serviceMonitor) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "logitd.labels" . | nindent 6 }}
  endpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.serviceMonitor.interval }}
      relabelings:
        - {action: replace, targetLabel: job, replacement: {{ include "logitd.job" . | quote }}}
        # The pod's name outlives a restart, as its address does not.
        - {action: replace, targetLabel: instance, sourceLabels: [__meta_kubernetes_pod_name]}
{{- end }}

{{- if .Values.prometheusRule.enabled }}
{{- if not .Values.serviceMonitor.enabled }}
{{- fail "prometheusRule needs serviceMonitor.enabled, which names the job that the alerts watch" }}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "logitd.monitoringMetadata" (list . .Values.prometheusRule) | nindent 2 }}
spec:
  {{- .Files.Get "files/alerts.yml" | replace "job=\"logitd\"" (printf "job=%q" (include "logitd.job" .)) | nindent 2 }}
{{- end }}

{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "logitd.monitoringMetadata" (list . .Values.dashboard) | nindent 2 }}
data:
  logitd.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
