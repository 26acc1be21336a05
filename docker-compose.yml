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
      VQAGATE_DATA_DIR: /data
      # The gate listens on all of its container's addresses, so this is what decides whether it needs keys.
      VQAGATE_PUBLISHED_ON: ${GATE_ADDRESS:-127.0.0.1}
    ports:
      - ${GATE_ADDRESS:-127.0.0.1}:${GATE_PORT:-8000}:8000
    volumes:
      - ${GATE_MODELS:-weights}:/models
      - audit:/data
    extra_hosts: ["host.docker.internal:host-gateway"]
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
      - ./docker/alerts.yml:/etc/prometheus/alerts.yml:ro
      - metrics:/prometheus
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      # Anyone on this host may look, and there is no account to break into.
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/provisioning/dashboards/vqagate.json
      # Each of these would call out.
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
      GF_NEWS_NEWS_FEED_ENABLED: "false"
      GF_PLUGINS_PREINSTALL_DISABLED: "true"
      GF_PLUGINS_PUBLIC_KEY_RETRIEVAL_DISABLED: "true"
      GF_SECURITY_DISABLE_GRAVATAR: "true"
    ports:
      - 127.0.0.1:${GRAFANA_PORT:-3000}:3000
    volumes:
      - ./docker/grafana/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./docker/grafana/datasources:/etc/grafana/provisioning/datasources:ro
    restart: unless-stopped

volumes:
  weights:
  audit:
  metrics:
