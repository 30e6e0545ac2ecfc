# Kafka, the granulator, the worker and a demo feed. See docs/kafka.md.
name: fifg-stream

x-fifg: &fifg
  build: .
  init: true
  depends_on:
    kafka:
      condition: service_healthy

services:
  kafka:
    image: apache/kafka:4.3.2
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
    <<: *fifg
    command: [granulate]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092
      FIFG_MAX_AGE: 10s

  worker:
    <<: *fifg
    command: [worker]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092
      FIFG_STORE: /data/fifg.db
      FIFG_INTERVAL: 5s
    volumes:
      - store:/data

  feed:
    <<: *fifg
    command: [replay, --synthetic, "1000000", --rate, "500"]
    environment:
      FIFG_BOOTSTRAP_SERVERS: kafka:19092

volumes:
  kafka:
  store:
