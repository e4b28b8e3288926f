# The back office in workers/: `docker compose up --build`, then open http://127.0.0.1:5555/flows (office, office).
name: celeryflow-back-office

x-environment: &environment
  CELERY_BROKER_URL: redis://redis:6379/0
  CELERYFLOW_DATABASE: postgresql://office:${POSTGRES_PASSWORD:-office}@postgres:5432/flows
  BACK_OFFICE_DATABASES: >-
    postgresql+psycopg://office:${POSTGRES_PASSWORD:-office}@postgres:5432/accounts_0
    postgresql+psycopg://office:${POSTGRES_PASSWORD:-office}@postgres:5432/accounts_1

x-service-defaults: &service-defaults
  build: .
  init: true
  restart: unless-stopped
  environment: *environment
  volumes: [files:/home/office/back-office]
  depends_on:
    redis: {condition: service_healthy}
    prepare: {condition: service_completed_successfully}

x-healthcheck-timing: &healthcheck-timing
  interval: 30s
  timeout: 20s
  start_period: 60s

services:
  postgres:
    image: postgres:18
    restart: unless-stopped
    environment:
      POSTGRES_USER: office
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-office}
      POSTGRES_DB: flows
    configs:
      - {source: accounts, target: /docker-entrypoint-initdb.d/accounts.sql}
    volumes: [postgres:/var/lib/postgresql]
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    healthcheck:
      # Over TCP, which the image listens on only after it has created the databases.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=office, --dbname=flows]
      interval: 2s
      retries: 30

  redis:
    image: redis:8
    restart: unless-stopped
    ports: ["127.0.0.1:${REDIS_PORT:-6379}:6379"]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 30

  prepare:
    <<: *service-defaults
    command: sh -c "python -m workers.prepare && celeryflow -A workers db upgrade"
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  worker:
    <<: *service-defaults
    command: celery -A workers worker --hostname=worker@%h --concurrency=2 --loglevel=INFO
    stop_grace_period: 1m
    healthcheck:
      <<: *healthcheck-timing
      test: celery -A workers inspect ping --destination=worker@$$(hostname) --timeout=10

  urgent:
    <<: *service-defaults
    command: celery -A workers worker --hostname=urgent@%h --queues=urgent --concurrency=1 --loglevel=INFO
    stop_grace_period: 1m
    healthcheck:
      <<: *healthcheck-timing
      test: celery -A workers inspect ping --destination=urgent@$$(hostname) --timeout=10

  beat:
    <<: *service-defaults
    command: celery -A beat_schedule beat --loglevel=INFO
    healthcheck:
      <<: *healthcheck-timing
      # Beat saves its schedule every three minutes.
      test: find . -maxdepth 1 -name 'celerybeat-schedule*' -mmin -5 | grep -q .

  flower:
    <<: *service-defaults
    command: celery -A workers flower
    environment:
      <<: *environment
      FLOWER_ADDRESS: 0.0.0.0
      FLOWER_PORT: "5555"
      FLOWER_BASIC_AUTH: office:${FLOWER_PASSWORD:-office}
    ports: ["127.0.0.1:${FLOWER_PORT:-5555}:5555"]
    healthcheck:
      <<: *healthcheck-timing
      test: python -c "import urllib.request as web; web.urlopen('http://127.0.0.1:$$FLOWER_PORT/healthcheck')"

configs:
  accounts:
    content: |
      CREATE DATABASE accounts_0;
      CREATE DATABASE accounts_1;

volumes:
  files:
  postgres:
