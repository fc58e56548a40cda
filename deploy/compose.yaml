# Three replicas behind nginx, on PostgreSQL. Beside this file, put
#   config.json   with `"store": "${WASM_EXEC_DATABASE}"` under `wasmExec`
#   .env          with WASM_EXEC_TOKEN, WASM_EXEC_STORE_KEY and POSTGRES_PASSWORD, each from `openssl rand -hex 32`
# and then run `docker compose up`.
services:
  nginx:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on:
      wasm-exec: { condition: service_started, restart: true }

  wasm-exec:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command: [serve, --http, "0.0.0.0:8080", --config, /etc/wasm-exec/config.json]
    deploy: { replicas: 3 }
    restart: unless-stopped
    stop_grace_period: 35s
    environment:
      WASM_EXEC_TOKEN: ${WASM_EXEC_TOKEN:?}
      WASM_EXEC_STORE_KEY: ${WASM_EXEC_STORE_KEY:?}
      # Without TLS, since this network does not leave the machine.
      WASM_EXEC_DATABASE: postgres://postgres:${POSTGRES_PASSWORD:?}@postgres/postgres?sslmode=disable
    volumes: ["./config.json:/etc/wasm-exec/config.json:ro"]
    depends_on:
      postgres: { condition: service_healthy }

  postgres:
    image: postgres:17-alpine
    restart: unless-stopped
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["data:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1]
      interval: 2s
      retries: 30

volumes:
  data:
