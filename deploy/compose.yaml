# The full stack on one machine. See docs/deployment.md for the setup instructions.
name: leitai

x-leitai: &leitai
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  env_file:
    - path: .env
      required: false
  environment:
    LEITAI_SECRET: ${LEITAI_SECRET:?put LEITAI_SECRET in .env}
    LEITAI_DATABASE_URL: postgresql://leitai:${SERVICE_PASSWORD:?put SERVICE_PASSWORD in .env}@postgres/leitai
    LEITAI_REDIS_URL: redis://:${SERVICE_PASSWORD}@redis
    LEITAI_AMQP_URL: amqp://leitai:${SERVICE_PASSWORD}@rabbitmq/
    LEITAI_KAFKA_SERVERS: kafka:9092
  volumes:
    - ./leitai.toml:/site/leitai.toml:ro
  # Only PostgreSQL is required at startup. The other services may start or stop at any time.
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 70s

x-replica: &replica
  <<: *leitai
  command: [serve, --host, 0.0.0.0, --no-background]
  healthcheck:
    test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
    interval: 5s
    start_period: 30s

services:
  nginx:
    image: nginx:1.28-alpine
    ports:
      - ${PORT:-8000}:80
    volumes:
      - ./nginx.conf:/etc/nginx/conf.d/default.conf:ro
    # nginx resolves the replicas' host names only at startup, so it restarts when they are replaced.
    depends_on:
      replica-1: { condition: service_healthy, restart: true }
      replica-2: { condition: service_healthy, restart: true }
    restart: unless-stopped

  replica-1: *replica
  replica-2: *replica

  worker:
    <<: *leitai
    command: [worker]
    deploy:
      replicas: 2

  rater:
    <<: *leitai
    command: [rater]
    deploy:
      replicas: 2

  postgres:
    image: postgres:17
    command: [postgres, -c, max_connections=300]
    environment:
      POSTGRES_USER: leitai
      POSTGRES_PASSWORD: ${SERVICE_PASSWORD}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, leitai]
      interval: 2s
      start_period: 30s
    restart: unless-stopped

  redis:
    image: redis:7.2-alpine
    command: [redis-server, --save, "", --requirepass, "${SERVICE_PASSWORD}"]
    restart: unless-stopped

  rabbitmq:
    image: rabbitmq:4
    # RabbitMQ names its data directory after the host name, which must therefore be stable.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: leitai
      RABBITMQ_DEFAULT_PASS: ${SERVICE_PASSWORD}
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    restart: unless-stopped

  kafka:
    image: apache/kafka:4.4.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    restart: unless-stopped

networks:
  default:
    ipam:
      config:
        - subnet: 172.30.87.0/24

volumes:
  postgres:
  rabbitmq:
  kafka:
