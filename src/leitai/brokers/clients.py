"""Factories for the optional services that the environment configures.

Each client library is an extra, so its module is imported lazily, inside `require_extra`.
"""

from leitai.config.environment import Environment
from leitai.core.plugins import require_extra
lazy from leitai.brokers.kafka import KafkaStream
lazy from leitai.brokers.rabbitmq import RabbitQueue
lazy from leitai.brokers.redis import RedisCache


def open_cache(environment: Environment) -> RedisCache | None:
    """Return a Redis client that connects on first use, or None if Redis is not configured."""
    if environment.redis_url is None:
        return None
    with require_extra("redis", "LEITAI_REDIS_URL"):
        return RedisCache(environment.redis_url.get_secret_value())


def open_queue(environment: Environment) -> RabbitQueue | None:
    """Return a RabbitMQ client that connects on first use, or None if it is not configured."""
    if environment.amqp_url is None:
        return None
    with require_extra("rabbitmq", "LEITAI_AMQP_URL"):
        return RabbitQueue(environment.amqp_url.get_secret_value())


def open_stream(environment: Environment) -> KafkaStream | None:
    """Return a Kafka client that connects in the background, or None if it is not configured."""
    if environment.kafka_servers is None:
        return None
    with require_extra("kafka", "LEITAI_KAFKA_SERVERS"):
        return KafkaStream(
            environment.kafka_servers, environment.kafka_prefix, environment.kafka_options
        )
