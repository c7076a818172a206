apiVersion: 1
providers:
  - name: logitd
    type: file
    options: {path: /etc/grafana/dashboards}
