# The gate on a hospital network: keys are required, and the only way in is TLS (docs/guides/deployment.md).
services:
  gate:
    ports: !reset []
    environment:
      VQAGATE_PUBLISHED_ON: 0.0.0.0
      VQAGATE_API_KEYS: ${VQAGATE_API_KEYS:?set caller keys in .env}
      VQAGATE_REVIEWER_KEYS: ${VQAGATE_REVIEWER_KEYS:?set reviewer keys in .env}

  proxy:
    image: caddy:2.11
    environment:
      GATE_NAME: ${GATE_NAME:?set the name that clients will use in .env}
      GATE_TLS: ${GATE_TLS:-internal}
    ports:
      - ${GATE_TLS_PORT:-443}:8443
    volumes:
      - ./docker/Caddyfile:/etc/caddy/Caddyfile:ro
      - ./certs:/certs:ro
      - proxy:/data
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped

volumes:
  proxy:
