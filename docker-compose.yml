# Kafka, the granulator, the worker and a demo feed. See docs/kafka.md.
name: fifg-stream

x-fifg: &fifg
  build: .
  init: true
  depends_on:
    kafka:
      condition: service_healthy

x-service: &service
  <<: *fifg
  restart: unless-stopped
  healthcheck:
    test:
      - CMD
      - python
      - -c
      - import os, http.client as h; c = h.HTTPConnection("127.0.0.1", os.environ["FIFG_METRICS_PORT"]);
        c.request("GET", "/health"); r = c.getresponse(); print(r.read().decode()); exit(r.status != 200)
    interval: 10s
    timeout: 5s
    retries: 3
    start_period: 60s

services:
  kafka:
    image: apache/kafka:${KAFKA_VERSION:-4.2.2}  # 4.3 and 4.4 can leave transactions hanging
    restart: unless-stopped
    ports:
      - 127.0.0.1:9092:9092
    volumes:
      - kafka:/var/lib/kafka/data
    # The image drops all its defaults once one KAFKA_ variable is set, so this is the full set.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: HOST://0.0.0.0:9092,SERVICES://0.0.0.0:19092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,SERVICES://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,SERVICES:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: SERVICES
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "kafka:19092"]
      interval: 10s
      timeout: 20s
      retries: 12

  granulator:
    <<: *service
    command: [granulate]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092
      FIFG_MAX_AGE: 10s
      FIFG_METRICS_PORT: 9464

  worker:
    <<: *service
    command: [worker]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092
      FIFG_STORE: /data/fifg.db
      FIFG_INTERVAL: 5s
      FIFG_METRICS_PORT: 9465
    volumes:
      - store:/data

  feed:
    <<: *fifg
    restart: "no"  # each run adds its baskets again
    command: [replay, --synthetic, "1000000", --rate, "500"]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092

volumes:
  kafka:
  store:
