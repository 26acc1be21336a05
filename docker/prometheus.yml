global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # /metrics needs no key: it holds no patient data.
  - job_name: vqagate
    static_configs:
      - targets: ["gate:8000"]
