# From this folder; docs/operations.md has the rest.
#
#   cp .env.example .env
#   docker compose run --rm api keys create operator --right admin
#   docker compose up --detach --wait

name: storymark

x-service: &service
  # Storymark exits if it cannot reach Redis or Qdrant at start, as may happen after a reboot.
  restart: unless-stopped
  logging:
    driver: local  # Unlike the default, it rotates.

x-storymark: &storymark
  <<: *service
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file: .env
  environment:
    STORYMARK_REDIS_URL: redis://redis:6379
    STORYMARK_QDRANT_URL: http://qdrant:6333
    STORYMARK_COMPACT_REDIS: ${STORYMARK_COMPACT_REDIS:-true}
    STORYMARK_DRAIN_SECONDS: ${STORYMARK_DRAIN_SECONDS:-20}
  # The parts of a duration are added up: this is the drain, and 15 seconds more.
  stop_grace_period: ${STORYMARK_DRAIN_SECONDS:-20}s15s
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  depends_on:
    redis: {condition: service_healthy}
    qdrant: {condition: service_healthy}

services:
  api:
    <<: *storymark
    command: [api, --host, 0.0.0.0]
    ports:
      - ${API_ADDRESS:-127.0.0.1}:${API_PORT:-8470}:8470
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - >-
          from http.client import HTTPConnection;
          api = HTTPConnection('127.0.0.1', 8470);
          api.request('GET', '/healthz');
          raise SystemExit(api.getresponse().status != 200)
      interval: 10s
      timeout: 5s
      start_period: 60s

  # It has no port to check. The metric storymark_workers counts those that are alive.
  worker:
    <<: *storymark
    command: [worker]
    scale: ${WORKERS:-1}

  redis:
    <<: *service
    image: redis:8
    command:
      - redis-server
      - /etc/redis/redis.conf
      - --bind
      - 0.0.0.0
      - --maxmemory
      - ${REDIS_MAXMEMORY:-2gb}
      - --save  # No snapshots beside the append-only file: they would keep erased text.
      - ""
    volumes:
      - ./redis.conf:/etc/redis/redis.conf:ro
      - ./restore.sh:/usr/local/bin/restore:ro
      - redis:/data
    healthcheck:
      test: [CMD, redis-cli, -e, ping]  # With -e it fails while Redis is loading.
      interval: 5s
      timeout: 5s
      start_period: 10m

  qdrant:
    <<: *service
    image: qdrant/qdrant:v1.19.0
    environment:
      QDRANT__TELEMETRY_DISABLED: "true"
    volumes:
      - qdrant:/qdrant/storage
    healthcheck:
      # The image has bash, but neither curl nor wget.
      test:
        - CMD
        - bash
        - -c
        - >-
          exec 3<>/dev/tcp/127.0.0.1/6333
          && printf 'GET /readyz HTTP/1.0\r\n\r\n' >&3
          && head -n 1 <&3 | grep -q ' 200 '
      interval: 5s
      timeout: 5s
      start_period: 10m

volumes:
  redis:
  qdrant:
