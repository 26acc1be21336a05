apiVersion: 1
providers:
  - name: vqagate
    type: file
    options: {path: /etc/grafana/provisioning/dashboards}
