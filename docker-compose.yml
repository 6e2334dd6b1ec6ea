# docker compose up              serves ./models at http://127.0.0.1:8000
# docker compose run --rm train  trains a model into ./models
# docker compose up proxy        runs three replicas behind nginx at http://127.0.0.1:8080
# docker compose up prometheus   serves ./models, with Prometheus and its alerts at port 9090
# docs/deployment.md has the rest.

x-confined: &confined
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 35s # the service gives requests in flight 30 s

x-server: &server
  <<: *confined
  build: .
  command: [serve, /models]
  environment: # passed on from the shell or from .env, where set
    - CREDBAND_HTTP_API_KEY
    - CREDBAND_HTTP_DEFAULT
    - CREDBAND_HTTP_WORKERS
  volumes: ["./models:/models:ro"]
  restart: unless-stopped

services:
  credband:
    <<: *server
    ports: ["127.0.0.1:8000:8000"]

  train:
    <<: *confined
    profiles: [train]
    build: .
    entrypoint: [entrypoint, train]
    command: [/opt/credband/diabetes.csv, --target, progression]
    working_dir: /models
    volumes: ["./models:/models", "${TABLES:-.}:/tables:ro"]
    network_mode: none
    healthcheck: { disable: true }

  replica:
    <<: *server
    profiles: [replicas]
    deploy:
      replicas: ${REPLICAS:-3}

  proxy:
    <<: *confined
    profiles: [replicas]
    image: nginx:stable-alpine
    user: nginx
    entrypoint: [nginx, -e, stderr]
    command: [-g, "daemon off;"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/nginx.conf:ro"]
    ports: ["127.0.0.1:8080:8080"]
    restart: unless-stopped
    depends_on:
      # nginx looks the replicas up once, as it starts.
      replica: { condition: service_healthy, restart: true }

  prometheus:
    <<: *confined
    profiles: [monitor]
    image: prom/prometheus
    entrypoint: [sh, /etc/prometheus/start]
    command: [--storage.tsdb.path=/prometheus]
    environment: [CREDBAND_HTTP_API_KEY]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    ports: ["127.0.0.1:9090:9090"]
    restart: unless-stopped
    depends_on: [credband]

volumes:
  metrics:
