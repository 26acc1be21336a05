# `docker compose up` starts the gate on the CPU. .env.example shows the one line that moves it to a GPU.
name: vqagate

services:
  gate:
    build: .
    image: vqagate:cpu
    pull_policy: build
    env_file:
      - path: .env
        required: false
    environment:
      VQAGATE_MODELS_DIR: /models
    ports:
      - ${GATE_ADDRESS:-127.0.0.1}:${GATE_PORT:-8000}:8000
    volumes:
      - ${GATE_MODELS:-weights}:/models
    init: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 30s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports:
      - 127.0.0.1:${PROMETHEUS_PORT:-9090}:9090
    volumes:
      - ./docker/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - metrics:/prometheus
    restart: unless-stopped

volumes:
  weights:
  metrics:
