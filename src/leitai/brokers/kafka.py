"""The Kafka client. librdkafka fetches in background threads, so polling never blocks."""

import asyncio
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, Final

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from leitai.core.errors import ConfigError, UnavailableError

VOTES_TOPIC: Final = "votes"
INBOUND_VOTES_TOPIC: Final = "votes.inbound"
REJECTED_VOTES_TOPIC: Final = "votes.rejected"

# The partition count and the settings with which a missing topic is created.
_TOPIC_DEFAULTS: Final[dict[str, tuple[int, dict[str, str]]]] = {
    VOTES_TOPIC: (12, {}),
    INBOUND_VOTES_TOPIC: (4, {}),
    REJECTED_VOTES_TOPIC: (1, {"retention.ms": "-1"}),
}
_KAFKA_TIMEOUT_SECONDS: Final = 5
_CONSUME_BATCH_SIZE: Final = 5_000
_KAFKA_CLIENT_SETTINGS: Final = {
    "client.id": "leitai",
    "enable.metrics.push": False,
    "log_level": 0,
    "reconnect.backoff.max.ms": 1000,
}
_KAFKA_PRODUCER_SETTINGS: Final = {
    # All in-sync replicas acknowledge, and no message is written after one that failed.
    "enable.idempotence": True,
    "enable.gapless.guarantee": True,
    "compression.type": "lz4",
    "message.timeout.ms": _KAFKA_TIMEOUT_SECONDS * 1000,
}
_KAFKA_CONSUMER_SETTINGS: Final = {
    "auto.offset.reset": "earliest",
    "enable.auto.offset.store": False,
    "auto.commit.interval.ms": 1000,
    "session.timeout.ms": 10_000,
    "heartbeat.interval.ms": 1000,
    "queued.max.messages.kbytes": 16_384,
    "fetch.queue.backoff.ms": 50,
}


@dataclass(frozen=True)
class ReceivedMessage:
    """A consumed message. Its `message_id` is the same on every redelivery."""

    value: bytes
    message_id: str


class KafkaStream:
    """A site's topics, which are created on first use. `prefix` starts topic and group names."""

    def __init__(self, servers: str, prefix: str, options: Mapping[str, Any]) -> None:
        self._prefix = prefix
        self._settings: dict[str, Any] = {
            **_KAFKA_CLIENT_SETTINGS,
            **options,
            "bootstrap.servers": servers,
        }
        self._last_error_message = ""
        callbacks: dict[str, Any] = {"error_cb": self._record_error}
        try:
            self._admin = AdminClient(self._settings | callbacks)
        except KafkaException as error:
            raise ConfigError(
                "LEITAI_KAFKA_OPTIONS: {cause}",
                code="invalid_kafka_options",
                cause=error.args[0].str(),
            ) from None
        self._producer_by_topic: dict[str, Producer] = {}
        self._partition_count_by_topic: dict[str, int] = {}

    async def ping(self) -> None:
        """Create any missing topics. Raise `UnavailableError` if Kafka does not respond."""
        await asyncio.to_thread(self._ensure_topics)

    async def get_partition(self, topic: str, shard: int) -> int:
        """Return the partition of `topic` for `shard`. Messages of one shard stay in order."""
        if not self._partition_count_by_topic:
            await self.ping()
        return shard % self._partition_count_by_topic[topic]

    async def send_messages(
        self, topic: str, shard: int, key: str, values: Sequence[bytes], **headers: str
    ) -> None:
        """Send `values`, and return once Kafka has acknowledged all of them.

        Only one task at a time may send to a given `topic`.
        """
        partition = await self.get_partition(topic, shard)
        await asyncio.to_thread(self._produce_messages, topic, partition, key, values, headers)

    def subscribe(self, topic: str, group: str) -> KafkaSubscription:
        """Create a member of the consumer group `group`, which shares the partitions of `topic`."""
        settings = _KAFKA_CONSUMER_SETTINGS | self._settings | {"group.id": self._add_prefix(group)}
        return KafkaSubscription(self, Consumer(settings), topic, self._add_prefix(topic))

    def _add_prefix(self, name: str) -> str:
        return f"{self._prefix}.{name}"

    def _record_error(self, error: KafkaError) -> None:
        """Save the message of `error`, unless it is the generic "all brokers down"."""
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            self._last_error_message = error.str()

    def _ensure_topics(self) -> None:
        try:
            existing_topics = self._admin.list_topics(timeout=2).topics
            if missing_topics := [
                NewTopic(self._add_prefix(topic), partition_count, config=settings)
                for topic, (partition_count, settings) in _TOPIC_DEFAULTS.items()
                if self._add_prefix(topic) not in existing_topics
            ]:
                future_by_topic = self._admin.create_topics(
                    missing_topics, request_timeout=_KAFKA_TIMEOUT_SECONDS
                )
                for error in (future.exception() for future in future_by_topic.values()):
                    if error and error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                        raise error
        except KafkaException as error:
            # Polling runs `_record_error`, whose message is more specific than a timeout.
            self._admin.poll(0)
            cause = self._last_error_message or error.args[0].str()
            self._last_error_message = ""
            raise _build_unavailable_error(cause) from None
        partition_counts = {name: len(topic.partitions) for name, topic in existing_topics.items()}
        self._partition_count_by_topic = {
            topic: partition_counts.get(self._add_prefix(topic)) or default_count
            for topic, (default_count, _) in _TOPIC_DEFAULTS.items()
        }

    def _produce_messages(
        self, topic: str, partition: int, key: str, values: Sequence[bytes], headers: dict[str, Any]
    ) -> None:
        # The producer is put back only on success, so one that has failed is never reused.
        producer = self._producer_by_topic.pop(topic, None)
        if producer is None:
            producer = Producer(self._settings | _KAFKA_PRODUCER_SETTINGS)
        delivery_results: list[KafkaError | None] = []
        produce_message = partial(
            producer.produce,
            self._add_prefix(topic),
            key=key,
            partition=partition,
            headers=headers,
            on_delivery=lambda error, _: delivery_results.append(error),
        )
        try:
            for value in values:
                produce_message(value=value)
            producer.flush(_KAFKA_TIMEOUT_SECONDS + 1)
        except KafkaException as error:
            delivery_results.append(error.args[0])
        if errors := [error for error in delivery_results if error is not None]:
            raise _build_unavailable_error(errors[0].str())
        if len(delivery_results) < len(values):
            raise UnavailableError(
                "Kafka is not available: it did not acknowledge the messages before the timeout.",
                code="kafka_delivery_timeout",
            )
        self._producer_by_topic[topic] = producer


class KafkaSubscription:
    """One member of a consumer group."""

    def __init__(
        self, stream: KafkaStream, consumer: Consumer, topic: str, prefixed_topic: str
    ) -> None:
        self._stream = stream
        self._consumer = consumer
        self._topic = topic
        self._prefixed_topic = prefixed_topic
        self._is_subscribed = False
        # `close` must wait for a poll that is still running in its thread after a cancellation.
        self._consumer_lock = threading.Lock()
        self._batch: list[Message] = []

    async def poll_batch(self) -> list[ReceivedMessage]:
        """Return the messages that have arrived. The batch repeats until `acknowledge_batch`."""
        if not self._is_subscribed:
            await self._stream.ping()
            self._consumer.subscribe([self._prefixed_topic])
            self._is_subscribed = True
        if not self._batch:
            messages = await asyncio.to_thread(self._consume_messages)
            self._batch = [message for message in messages if not message.error()]
            if messages and not self._batch:
                raise _build_unavailable_error(str(messages[0].error()))
        return [
            ReceivedMessage(
                message.value() or b"",
                f"{message.partition()}:{message.offset()}:{message.timestamp()[1]}",
            )
            for message in self._batch
        ]

    def acknowledge_batch(self) -> None:
        """Advance the group's offsets past the current batch."""
        last_message_by_partition = {message.partition(): message for message in self._batch}
        for message in last_message_by_partition.values():
            # The partition may have been reassigned, and its new owner then reads these again.
            with suppress(KafkaException):
                self._consumer.store_offsets(message)
        self._batch = []

    async def is_partition_assigned(self, shard: int) -> bool:
        """Return whether the partition for `shard` is assigned to this member."""
        partition = await self._stream.get_partition(self._topic, shard)
        return any(assigned.partition == partition for assigned in self._consumer.assignment())

    async def close(self) -> None:
        """Leave the group, so that its partitions are reassigned immediately."""
        await asyncio.to_thread(self._close_consumer)

    def _consume_messages(self) -> list[Message]:
        with self._consumer_lock:
            return self._consumer.consume(_CONSUME_BATCH_SIZE, 0)

    def _close_consumer(self) -> None:
        with self._consumer_lock:
            self._consumer.close()


def _build_unavailable_error(cause: str) -> UnavailableError:
    return UnavailableError(
        "Kafka is not available: {cause}", code="kafka_unavailable", cause=cause
    )
