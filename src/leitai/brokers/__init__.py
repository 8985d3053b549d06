"""Clients for Kafka, RabbitMQ and Redis, and the in-process task queue."""
