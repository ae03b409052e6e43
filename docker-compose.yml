# The system that `spallwatch up` runs, in containers. docs/operations.md says how to start it.
name: spallwatch

x-spallwatch: &spallwatch
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  environment: &settings
    SPALLWATCH_KAFKA: kafka:19092
    SPALLWATCH_REDIS: redis://redis:6379/0
    SPALLWATCH_REDIS_PASSWORD: &redis-password ${SPALLWATCH_REDIS_PASSWORD:?set it in .env}
  volumes:
    - data:/data
  depends_on:
    kafka: { condition: service_healthy }
    redis: { condition: service_healthy }
  logging: &logging
    driver: local # rotates

services:
  kafka:
    image: apache/kafka:4.4.0
    restart: unless-stopped
    stop_grace_period: 30s
    logging: *logging
    ports:
      - 127.0.0.1:9092:9092
    environment:
      KAFKA_NODE_ID: 0
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 0@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_MESSAGE_MAX_BYTES: 20000000
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-cluster.sh, cluster-id, --bootstrap-server, kafka:19092]
      interval: 1m
      timeout: 30s
      start_period: 5m
      start_interval: 5s

  redis:
    image: redis:8.8.0
    command: [redis-server, /etc/redis/redis.conf]
    restart: unless-stopped
    logging: *logging
    ports:
      - 127.0.0.1:6379:6379
    configs:
      - { source: redis, target: /etc/redis/redis.conf }
    environment:
      REDISCLI_AUTH: *redis-password
    volumes:
      - redis:/data
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 10s
      start_period: 5m

  worker:
    <<: *spallwatch
    command: [worker]
    environment:
      <<: *settings
      SPALLWATCH_METRICS_PORT: 9470
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9470/health")
      interval: 15s
      start_period: 3m

  archive:
    <<: *spallwatch
    command: [archive]

  dashboard:
    <<: *spallwatch
    command: [dashboard, --host, 0.0.0.0, --port, "8470"]
    ports:
      - 127.0.0.1:8470:8470
    environment:
      <<: *settings
      SPALLWATCH_DASHBOARD_TOKEN: ${SPALLWATCH_DASHBOARD_TOKEN:?set it in .env}

  notify:
    <<: *spallwatch
    command: [alerts, notify]
    profiles: [notify]
    environment:
      <<: *settings
      SPALLWATCH_NOTIFY: ${SPALLWATCH_NOTIFY:-}
      SPALLWATCH_WEBHOOK_SECRET: ${SPALLWATCH_WEBHOOK_SECRET:-}

configs:
  redis: # a file, so that the password is on no command line
    content: |
      requirepass "${SPALLWATCH_REDIS_PASSWORD:?set it in .env}"
      appendonly yes
      appendfsync everysec
      save ""
      maxmemory-policy noeviction

volumes:
  data:
  kafka:
  redis:
