global:
  scrape_interval: 5s

scrape_configs:
  - job_name: vqagate
    static_configs:
      - targets: ["gate:8000"]
