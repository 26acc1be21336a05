# The gate on a hospital network: keys are required, and the only way in is TLS (docs/guides/deployment.md).
services:
  gate:
    ports: !reset []
    environment:
      # So the gate does not start without caller keys, from .env or from its settings file.
      VQAGATE_PUBLISHED_ON: 0.0.0.0
      VQAGATE_ALLOW_NO_KEYS: "false"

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
