{{- $name := include "logitd.name" . }}
{{- if and .Values.storage.url (not (regexMatch "^(s3|gs|az)://" .Values.storage.url)) }}
{{- fail "storage.url takes s3://, gs:// or az://; a folder would be lost with the pod" }}
{{- end }}
{{- include "logitd.service" (list . $name "worker") }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels:
    {{- include "logitd.labels" . | nindent 4 }}
spec:
  replicas: 1 # one model has one learner, which reads every partition
  serviceName: {{ $name }}
  podManagementPolicy: Parallel # so that a pod that never gets ready does not block the upgrade that fixes it
  selector:
    matchLabels:
      {{- include "logitd.labels" . | nindent 6 }}
      app.kubernetes.io/component: worker
  template:
    metadata:
      labels:
        {{- include "logitd.labels" . | nindent 8 }}
        app.kubernetes.io/component: worker
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      {{- include "logitd.pod" . | nindent 6 }}
      {{- with .Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      containers:
        - name: worker
          {{- include "logitd.container" . | nindent 10 }}
          args: [run, --host, "::", --port, {{ quote .Values.port }}, --state-dir, {{ .Values.storage.url | default "/var/lib/logitd/state" | replace "$" "$$" | quote }}]
          {{- with .Values.settingsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          env:
            {{- include "logitd.kafkaAccess" . | nindent 12 }}
            {{- include "logitd.setting" (list "topic" (required "set kafka.topic" .Values.kafka.topic)) | nindent 12 }}
            {{- with .Values.tokenSecret }}
            {{- include "logitd.secretSetting" (list "token" . "token") | nindent 12 }}
            {{- end }}
            {{- range $setting, $value := include "logitd.settings" .Values.settings | fromJson }}
            {{- include "logitd.setting" (list $setting $value) | nindent 12 }}
            {{- end }}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/logitd}
            {{- if .Values.kafka.tlsSecret }}
            - {name: tls, mountPath: /etc/logitd/tls, readOnly: true}
            {{- end }}
      {{- if or .Values.kafka.tlsSecret .Values.storage.url }}
      volumes:
        {{- with .Values.kafka.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}, defaultMode: 288} # 0440
        {{- end }}
        {{- if .Values.storage.url }}
        - {name: data, emptyDir: {}} # for compiled kernels alone
        {{- end }}
      {{- end }}
  {{- if not .Values.storage.url }}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.storage.size }}}
  {{- end }}
