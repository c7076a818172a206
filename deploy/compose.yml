# A whole stack on one machine, learning from the synthetic click stream:
#   docker compose -f deploy/compose.yml up --build
name: logitd

x-logitd: &logitd
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  environment:
    LOGITD_BOOTSTRAP_SERVERS: kafka:9092
    LOGITD_TOPIC: clicks

services:
  kafka:
    image: apache/kafka:4.1.0
    restart: unless-stopped
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      # The stream never ends, so the topic is held to about 2 GB.
      KAFKA_LOG_RETENTION_BYTES: "2000000000"
      KAFKA_LOG_SEGMENT_BYTES: "200000000"
    volumes: ["kafka:/var/lib/kafka/data"]
    healthcheck:
      # Healthy once the topic is there.
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:9092 --create --if-not-exists --topic clicks
      interval: 15s
      timeout: 30s
      start_period: 60s

  worker:
    <<: *logitd
    command: [run]
    depends_on:
      kafka: {condition: service_healthy}
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:9464/readyz')"]
      interval: 5s
      start_period: 5m
    volumes: ["worker:/var/lib/logitd"]
    ports: ["127.0.0.1:9464:9464"]

  producer:
    <<: *logitd
    command: [produce, --rate, "500"]
    # The stream starts once the worker is up, so that the dashboard shows the loss fall from the start.
    depends_on:
      worker: {condition: service_healthy}
    healthcheck: {disable: true} # it has no HTTP port

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    volumes:
      - ./prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ./helm/logitd/files/alerts.yml:/etc/prometheus/alerts.yml:ro
      - prometheus:/prometheus
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.1
    restart: unless-stopped
    depends_on: [prometheus]
    environment:
      # Anyone on this machine may look, and nobody can log in.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/logitd.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/logitd.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/logitd.yml:ro
      - ./helm/logitd/files/dashboard.json:/etc/grafana/dashboards/logitd.json:ro
    ports: ["127.0.0.1:3000:3000"]

volumes:
  kafka:
  worker:
  prometheus:
