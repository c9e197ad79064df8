x-palate: &palate
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment:
    PALATE_HOME: /data
    PALATE_DATABASE_URL: postgresql://palate@postgres:5432/palate
    PALATE_DATABASE_PASSWORD_FILE: /secrets/postgres-password
  volumes:
    - data:/data
    - secrets:/secrets:ro
  depends_on:
    postgres:
      condition: service_healthy

services:
  password:
    build: .
    command: [palate, secret, /secrets/postgres-password]
    volumes:
      - secrets:/secrets

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: palate
      POSTGRES_DB: palate
      POSTGRES_PASSWORD_FILE: /secrets/postgres-password
    volumes:
      - postgres:/var/lib/postgresql/data
      - secrets:/secrets:ro
    depends_on:
      password:
        condition: service_completed_successfully
    healthcheck:
      # Over TCP, which the image's temporary first-start server does not listen on.
      test: [CMD, pg_isready, --host, 127.0.0.1, --port, "5432", --username, palate]
      interval: 2s
      retries: 60

  api:
    <<: *palate
    command: [palate, serve, --host, 0.0.0.0, --port, "8000", --no-trainer]
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      test: [CMD, python, -c, "from palate import Client; Client('http://127.0.0.1:8000').ready()"]
      interval: 10s
      start_period: 60s

  trainer:
    <<: *palate
    command: [palate, worker]
    cpu_shares: 64
    healthcheck:
      test: [CMD, palate, worker, --check]
      interval: 30s
      start_period: 60s

volumes:
  data:
  postgres:
  secrets:
