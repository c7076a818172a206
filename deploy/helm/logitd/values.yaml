image:
  repository: logitd # build the Dockerfile and push it where your cluster can pull
  tag: "" # unset: the chart's appVersion
  pullPolicy: IfNotPresent
  pullSecrets: []

kafka:
  bootstrapServers: "" # required: HOST:PORT, or a list of them
  topic: "" # required
  credentialsSecret: "" # a Secret with the keys `username` and `password`
  tlsSecret: "" # a Secret whose files appear under /etc/logitd/tls

# Any other setting of `logitd run --help`, such as `optimizer: auto` or `ignore-fields: [id, time]`.
settings: {}

# A Secret of further secret settings, with keys such as LOGITD_SCHEMA_REGISTRY_AUTH or AWS_SECRET_ACCESS_KEY.
settingsSecret: ""

# A Secret with the key `token`: the bearer token for /predict and the model download.
tokenSecret: ""

port: 9464

storage:
  url: "" # such as s3://bucket/clicks; the worker then needs no volume
  size: 10Gi # checkpoints (see --checkpoint-budget) and compiled kernels
  className: "" # unset: the cluster's default

resources:
  requests: {cpu: "1", memory: 1Gi}
  limits: {memory: 4Gi}

# Read-only copies that follow the worker and answer /predict. They need `tokenSecret`.
replicas:
  count: 0
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 2Gi}

# Scorers follow the worker too, and write a prediction for each message of a topic. They need `tokenSecret`.
scorers:
  count: 0 # any beyond the topic's partitions stand by
  topic: "" # required with them, as is the next
  outputTopic: ""
  keep: [] # fields to copy to each prediction, such as [id]
  settings: {} # on top of `settings`, such as `dead-letter-topic: unscored`
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}

serviceAccountName: "" # the worker's and the scorers', for a cloud identity such as AWS_MSK_IAM
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

# `labels` are the ones by which your Prometheus Operator or Grafana sidecar selects objects.
serviceMonitor:
  enabled: false
  interval: 15s
  labels: {}
prometheusRule:
  enabled: false # needs the ServiceMonitor
  labels: {}
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
