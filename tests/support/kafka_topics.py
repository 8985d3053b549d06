"""A client of a site's Kafka topics, as an external system would use them."""

import json
import secrets
from contextlib import closing

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.servers import wait_until


class KafkaTopicClient:
    def __init__(self, settings):
        self._prefix = settings["LEITAI_KAFKA_PREFIX"]
        self._settings = {"bootstrap.servers": settings["LEITAI_KAFKA_SERVERS"], "log_level": 0}

    def produce_votes(self, *values):
        """Send `values`, which are dicts or raw bytes, to one partition of the inbound topic."""
        large_message_settings = {"message.max.bytes": 10**7, "compression.type": "gzip"}
        producer, topic = (
            Producer(self._settings | large_message_settings),
            f"{self._prefix}.votes.inbound",
        )
        wait_until(lambda: topic in producer.list_topics(timeout=10).topics)
        for value in values:
            encoded = json.dumps(value) if isinstance(value, dict) else value
            producer.produce(topic, encoded, partition=0)
        assert producer.flush(20) == 0

    def consume_messages(self, name, is_complete):
        """Return all messages of the topic `name`, once `is_complete` accepts them."""
        topic, messages = f"{self._prefix}.{name}", []
        with closing(Consumer(self._settings | {"group.id": secrets.token_hex(4)})) as consumer:
            metadata = wait_until(lambda: consumer.list_topics(timeout=10).topics.get(topic))
            consumer.assign(
                [TopicPartition(topic, partition, 0) for partition in metadata.partitions]
            )

            def poll_messages():
                batch = consumer.consume(10_000, 0.2)
                messages.extend(message for message in batch if not message.error())
                return is_complete(messages)

            wait_until(poll_messages, 60)
        return messages


def parse_message_bodies(messages):
    return [json.loads(message.value()) for message in messages]
