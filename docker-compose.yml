# docs/jobs.md explains it. It needs two secrets in .env, each from `openssl rand -hex 32`.
x-cluster: &cluster
  DWELLWISE_SCHEDULER: scheduler:8786
  DWELLWISE_CLUSTER_SECRET: ${DWELLWISE_CLUSTER_SECRET:?put the output of `openssl rand -hex 32` in .env}

x-store: &store
  DWELLWISE_DATA_DIR: /data
  DWELLWISE_DATABASE_URL: postgresql://dwellwise@database:5432/dwellwise
  PGPASSWORD: &password ${POSTGRES_PASSWORD:?put the output of `openssl rand -hex 32` in .env}
  # Left empty, pixels stay in the volume `data`.
  DWELLWISE_S3_ENDPOINT: ${DWELLWISE_S3_ENDPOINT:-}
  DWELLWISE_S3_BUCKET: ${DWELLWISE_S3_BUCKET:-}
  DWELLWISE_S3_REGION: ${DWELLWISE_S3_REGION:-}
  DWELLWISE_S3_ACCESS_KEY: ${DWELLWISE_S3_ACCESS_KEY:-}
  DWELLWISE_S3_SECRET_KEY: ${DWELLWISE_S3_SECRET_KEY:-}

x-confined: &confined
  restart: unless-stopped
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-dwellwise: &dwellwise
  <<: *confined
  build: .
  user: dwellwise
  init: true

x-health: &health
  interval: 30s
  timeout: 20s
  start_period: 60s
  start_interval: 3s

services:
  server:
    <<: *dwellwise
    command: [dwellwise, serve]
    environment:
      <<: [*store, *cluster]
      DWELLWISE_HOST: 0.0.0.0
      DWELLWISE_PORT: 8000
      # Left empty, the server makes a key: `docker compose exec server cat /data/api-key`.
      DWELLWISE_API_KEY: ${DWELLWISE_API_KEY:-}
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["data:/data"]
    stop_grace_period: 30s
    depends_on:
      database: {condition: service_healthy}
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')

  database:
    <<: *confined
    image: postgres:17
    user: postgres
    environment:
      POSTGRES_USER: dwellwise
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, because the image's first start listens on a socket file alone for a while.
      test: [CMD, pg_isready, --host=127.0.0.1, --port=5432, --username=dwellwise]

  scheduler:
    <<: *dwellwise
    command: [dwellwise, scheduler]
    environment: *cluster
    healthcheck:
      <<: *health
      test: [CMD, dwellwise, scheduler, --check]

  worker:
    <<: *dwellwise
    command: [dwellwise, worker]
    environment:
      <<: [*store, *cluster]
    volumes: ["data:/data"]
    # Niceness does not reach across containers. The server has the default of 1024.
    cpu_shares: 128
    depends_on:
      database: {condition: service_healthy}
      scheduler: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, dwellwise, worker, --check]

volumes:
  data:
  database:
