"""Votes to and from Kafka: the relay of the vote log, and the consumer of inbound votes.

The relay delivers in order and at least once. The log is its outbox, so a vote cannot exist without
its message. Positions follow commit order without gaps, so a cursor misses nothing.
"""

import asyncio
import logging
import secrets
from collections import defaultdict
from collections.abc import Mapping
from typing import Final, NamedTuple

import polars as pl
from pydantic import ValidationError
from pydantic_core import to_json

from leitai.brokers.kafka import (
    INBOUND_VOTES_TOPIC,
    REJECTED_VOTES_TOPIC,
    VOTES_TOPIC,
    KafkaStream,
    ReceivedMessage,
)
from leitai.config.schema import DEFAULT_ARENA_NAME
from leitai.core.errors import LeitaiError, NotFoundError, UnavailableError
from leitai.core.text import format_count
from leitai.core.validation import BoundedName
from leitai.core.votes import HUMAN_SOURCE
from leitai.runtime.datastore import Datastore
from leitai.store.relays import (
    acquire_relay_lease,
    advance_relay_cursor,
    list_amendments_to_relay,
    list_lagging_arena_ids,
)
from leitai.store.vote_blocks import read_vote_frame
from leitai.store.vote_log import LogHead, get_log_head
from leitai.votes.ingestion import SentVote, VoteIngestor

logger = logging.getLogger(__name__)

_RELAY_LEASE_SECONDS: Final = 5
_RELAY_BATCH_SIZE: Final = 10_000
# Below Kafka's default size limit, which a message that arrived compressed may far exceed.
_MAX_REJECTED_MESSAGE_BYTES: Final = 900_000
_MAX_REJECTION_REASON_CHARACTERS: Final = 1000


class InboundVote(SentVote):
    """The body of `POST /votes`, plus the name of the target arena."""

    arena: BoundedName = DEFAULT_ARENA_NAME


class _ReceivedVote(NamedTuple):
    message: ReceivedMessage
    vote: InboundVote


class _Rejection(NamedTuple):
    message: ReceivedMessage
    reason: str


class VoteRelay:
    """Sends the vote log to Kafka. Of any number of relays, one holds each arena's lease."""

    def __init__(self, datastore: Datastore, stream: KafkaStream) -> None:
        self._datastore = datastore
        self._stream = stream
        self._lease_owner_id = secrets.token_hex(8)

    async def poll_once(self) -> None:
        """Send all unsent votes and amendments, one batch per arena in rotation."""
        has_backlog = True
        while has_backlog:
            arena_ids = await self._datastore.database.read(
                list_lagging_arena_ids, self._lease_owner_id, self._datastore.clock()
            )
            has_backlog = any([await self._send_batch(arena_id) for arena_id in arena_ids])

    async def _send_batch(self, arena_id: int) -> bool:
        """Send the arena's next batch if its lease is available. Return whether it was full."""
        database, now = self._datastore.database, self._datastore.clock()
        cursor = await database.write(
            acquire_relay_lease, arena_id, self._lease_owner_id, now, now + _RELAY_LEASE_SECONDS
        )
        if cursor is None:
            return False
        arena_name, messages, next_cursor = await asyncio.to_thread(
            self._read_next_batch, arena_id, cursor
        )
        await self._stream.send_messages(VOTES_TOPIC, arena_id, arena_name, messages)
        await database.write(advance_relay_cursor, arena_id, next_cursor)
        return next_cursor.length - cursor.length == _RELAY_BATCH_SIZE

    def _read_next_batch(self, arena_id: int, cursor: LogHead) -> tuple[str, list[bytes], LogHead]:
        """Return the arena's name, the messages after `cursor`, and the cursor after those."""
        with self._datastore.database.connect() as connection:
            head = get_log_head(connection, arena_id)
            if head.length > cursor.length + _RELAY_BATCH_SIZE:
                # Amendments wait for the last batch, so that none is sent before its vote.
                head = LogHead(cursor.length + _RELAY_BATCH_SIZE, cursor.revision)
            votes = read_vote_frame(connection, arena_id, cursor.length, head.length)
            amendments = list_amendments_to_relay(
                connection, arena_id, cursor.revision, head.revision
            )
        catalog = self._datastore.refresh_catalog()
        arena_name = next(arena.name for arena in catalog.arenas.values() if arena.id == arena_id)
        messages = _build_vote_messages(arena_name, votes, catalog.rated_name_by_version_id)
        messages += [
            to_json({"type": "amendment", "arena": arena_name, **amendment._asdict()})
            for amendment in amendments
        ]
        return arena_name, messages, head


class InboundVoteConsumer:
    """Stores the votes of the inbound topic.

    A message is acknowledged only once it is in the log, or in the rejected topic with its reason.
    """

    def __init__(
        self, datastore: Datastore, stream: KafkaStream, vote_ingestor: VoteIngestor
    ) -> None:
        self._datastore = datastore
        self._stream = stream
        self._vote_ingestor = vote_ingestor
        self.subscription = stream.subscribe(INBOUND_VOTES_TOPIC, "inbound")

    async def poll_once(self) -> None:
        """Process all messages that have arrived."""
        while messages := await self.subscription.poll_batch():
            votes_by_arena, rejections = await asyncio.to_thread(_parse_inbound_votes, messages)
            for arena_name, received_votes in votes_by_arena.items():
                rejections += await self._store_votes(arena_name, received_votes)
            for message, reason in rejections:
                await self._stream.send_messages(
                    REJECTED_VOTES_TOPIC,
                    0,
                    message.message_id,
                    [message.value[:_MAX_REJECTED_MESSAGE_BYTES]],
                    error=reason[:_MAX_REJECTION_REASON_CHARACTERS],
                )
            if rejections:
                logger.warning(
                    "Sent %s to the topic for rejected votes.",
                    format_count(len(rejections), "invalid inbound vote"),
                )
            self.subscription.acknowledge_batch()

    async def _store_votes(
        self, arena_name: str, received_votes: list[_ReceivedVote]
    ) -> list[_Rejection]:
        """Store `received_votes` and return the rejections. An outage raises, for redelivery."""
        try:
            arena = await self._datastore.get_arena(arena_name)
        except NotFoundError as error:
            return [_Rejection(message, str(error)) for message, _ in received_votes]
        failures = await self._vote_ingestor.ingest_votes_independently(
            arena, [vote for _, vote in received_votes]
        )
        rejections = []
        for (message, _), failure in zip(received_votes, failures, strict=True):
            if isinstance(failure, UnavailableError):
                raise failure
            if failure is not None:
                reason = failure if isinstance(failure, LeitaiError) else type(failure).__name__
                rejections.append(_Rejection(message, str(reason)))
        return rejections


def _build_vote_messages(
    arena_name: str, votes: pl.DataFrame, rated_name_by_version_id: Mapping[int, str]
) -> list[bytes]:
    """Serialize each of `votes` as JSON, with model names and without null fields."""
    if votes.is_empty():
        return []
    named_votes = votes.with_columns(
        pl.col("source").cast(pl.String).fill_null(HUMAN_SOURCE),
        pl.col("time").dt.to_string("%Y-%m-%dT%H:%M:%S%.6fZ"),
        model_a=pl.col("version_a").replace_strict(rated_name_by_version_id),
        model_b=pl.col("version_b").replace_strict(rated_name_by_version_id),
    )
    nonempty_columns = [column for column in named_votes if column.null_count() < votes.height]
    envelope = {"type": "vote", "arena": arena_name}
    return [
        to_json(envelope | {name: value for name, value in row.items() if value is not None})
        for row in pl.DataFrame(nonempty_columns).iter_rows(named=True)
    ]


def _parse_inbound_votes(
    messages: list[ReceivedMessage],
) -> tuple[dict[str, list[_ReceivedVote]], list[_Rejection]]:
    """Return the valid votes in `messages` by arena name, and a rejection for each invalid one."""
    votes_by_arena: dict[str, list[_ReceivedVote]] = defaultdict(list)
    rejections = []
    for message in messages:
        try:
            vote = InboundVote.model_validate_json(message.value)
        except ValidationError as error:
            field_errors = (
                f"{'.'.join(map(str, detail['loc'])) or 'vote'}: {detail['msg']}"
                for detail in error.errors()
            )
            rejections.append(_Rejection(message, "; ".join(field_errors)))
        else:
            # An idempotency key, so that a redelivered vote counts once.
            vote.id = vote.id or f"kafka:{message.message_id}"
            votes_by_arena[vote.arena].append(_ReceivedVote(message, vote))
    return votes_by_arena, rejections
