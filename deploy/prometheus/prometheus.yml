global:
  scrape_interval: 2s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: logitd
    static_configs:
      - targets: ["worker:9464"]
