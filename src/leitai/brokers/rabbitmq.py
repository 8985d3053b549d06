"""The task queue in RabbitMQ, which all workers of a site share."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from typing import Final

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractConnection, AbstractIncomingMessage, AbstractQueue
from aio_pika.exceptions import AMQPError, ChannelInvalidStateError
from yarl import URL

from leitai.brokers.task_queue import TaskHandler
from leitai.core.errors import ConfigError, UnavailableError

TASK_QUEUE_NAME: Final = "leitai.tasks"

_AMQP_TIMEOUT_SECONDS: Final = 5
_AMQP_RETRY_DELAY_SECONDS: Final = 1
_AMQP_ERRORS: Final = (AMQPError, ChannelInvalidStateError, OSError)


class RabbitQueue:
    """A durable queue of task ids, with publisher confirms and acknowledgement after handling."""

    def __init__(self, url: str) -> None:
        try:
            self._url = URL(url)
            if self._url.scheme not in ("amqp", "amqps") or not self._url.host:
                raise ValueError
        except ValueError:
            raise ConfigError(
                "LEITAI_AMQP_URL is not a URL of the form amqp://USER:PASSWORD@HOST/VHOST.",
                code="invalid_amqp_url",
            ) from None
        self._url = self._url.with_query({"heartbeat": "10", **self._url.query})
        self._connection: AbstractConnection | None = None
        self._channel: AbstractChannel | None = None
        self._connect_lock = asyncio.Lock()

    async def count_pending_tasks(self) -> int:
        """Return the number of ids that are waiting for a consumer."""
        async with self._use_channel() as channel:
            return (await _declare_task_queue(channel)).declaration_result.message_count or 0

    async def publish_tasks(self, task_ids: Iterable[str]) -> None:
        """Publish `task_ids`, and return once the broker has persisted all of them."""
        messages = (
            aio_pika.Message(task_id.encode(), delivery_mode=aio_pika.DeliveryMode.PERSISTENT)
            for task_id in task_ids
        )
        async with self._use_channel() as channel:
            exchange = channel.default_exchange
            publications = (exchange.publish(message, TASK_QUEUE_NAME) for message in messages)
            for result in await asyncio.gather(*publications, return_exceptions=True):
                if isinstance(result, BaseException):
                    raise ConnectionError("the broker did not confirm a message")

    async def consume_tasks(self, handle_task: TaskHandler, concurrency: int) -> None:
        """Call `handle_task` for up to `concurrency` ids at a time, until cancelled.

        Running handlers continue when the connection is lost.
        """
        semaphore = asyncio.Semaphore(concurrency)
        active_ids: set[str] = set()

        async def process_message(message: AbstractIncomingMessage) -> None:
            task_id = message.body.decode(errors="replace")
            should_acknowledge = True
            if task_id not in active_ids:
                active_ids.add(task_id)
                try:
                    async with semaphore:
                        should_acknowledge = await handle_task(task_id)
                finally:
                    active_ids.discard(task_id)
            if not should_acknowledge:
                await asyncio.sleep(_AMQP_RETRY_DELAY_SECONDS)
            with suppress(*_AMQP_ERRORS):
                await (message.ack() if should_acknowledge else message.nack())

        async def receive_message(message: AbstractIncomingMessage) -> None:
            task_group.create_task(process_message(message))

        async with asyncio.TaskGroup() as task_group:
            while True:
                # Outages are reported by the callers of `count_pending_tasks`.
                with suppress(UnavailableError):
                    async with self._use_channel() as channel:
                        await channel.set_qos(prefetch_count=concurrency)
                        queue = await _declare_task_queue(channel)
                        consumer_tag = await queue.consume(receive_message)
                        consumers = (await channel.get_underlay_channel()).consumers  # type: ignore[attr-defined]
                    # The broker cancels a consumer whose queue is deleted.
                    while not channel.is_closed and consumer_tag in consumers:  # noqa: ASYNC110
                        await asyncio.sleep(_AMQP_RETRY_DELAY_SECONDS)
                await asyncio.sleep(_AMQP_RETRY_DELAY_SECONDS)

    async def close(self) -> None:
        """Disconnect. The broker requeues unacknowledged messages."""
        connection, self._connection, self._channel = self._connection, None, None
        if connection:
            with suppress(*_AMQP_ERRORS):
                async with asyncio.timeout(_AMQP_RETRY_DELAY_SECONDS):
                    await connection.close()

    @asynccontextmanager
    async def _use_channel(self) -> AsyncIterator[AbstractChannel]:
        """Yield the channel under a timeout. On failure, close it and raise `UnavailableError`."""
        try:
            async with asyncio.timeout(_AMQP_TIMEOUT_SECONDS):
                yield await self._ensure_channel()
        except (*_AMQP_ERRORS, asyncio.CancelledError) as error:
            # aio-pika also cancels the calls that are waiting on a lost connection.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            await self.close()
            raise _build_unavailable_error(str(error)) from None

    async def _ensure_channel(self) -> AbstractChannel:
        async with self._connect_lock:
            if self._channel is None or self._channel.is_closed:
                await self.close()
                self._connection = connection = await aio_pika.connect(self._url)
                self._channel = channel = await connection.channel(on_return_raises=True)
                await _declare_task_queue(channel)
                return channel
            return self._channel


async def _declare_task_queue(channel: AbstractChannel) -> AbstractQueue:
    """Declare the queue with the virtual host's default type.

    On a single node, a quorum queue may never recover from a crash soon after its creation
    (rabbitmq-server#15725 has the same symptom).
    """
    return await channel.declare_queue(TASK_QUEUE_NAME, durable=True)


def _build_unavailable_error(cause: str) -> UnavailableError:
    if not cause:
        return UnavailableError(
            "RabbitMQ is not available: the broker did not respond.", code="rabbitmq_unresponsive"
        )
    return UnavailableError(
        "RabbitMQ is not available: {cause}", code="rabbitmq_unavailable", cause=cause
    )
