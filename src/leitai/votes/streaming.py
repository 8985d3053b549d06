"""Running the background consumers of the vote log."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Final

from leitai.runtime.datastore import Datastore
from leitai.runtime.periodic import run_periodic_tasks
from leitai.votes.ingestion import VoteIngestor
from leitai.votes.publisher import LeaderboardPublisher
from leitai.votes.view_cache import ViewCache
lazy from leitai.brokers.kafka import VOTES_TOPIC, KafkaStream
lazy from leitai.brokers.redis import RedisCache
lazy from leitai.votes.kafka import InboundVoteConsumer, VoteRelay

_STREAM_POLL_SECONDS: Final = 0.2


@asynccontextmanager
async def run_stream_consumers(
    datastore: Datastore,
    cache: RedisCache | None,
    stream: KafkaStream | None,
    view_cache: ViewCache,
    vote_ingestor: VoteIngestor,
) -> AsyncIterator[None]:
    """Run the consumers until the end of the block.

    With a `stream`, these are the Kafka relay and the inbound consumer. With a `cache`, they
    include the leaderboard publisher.
    """
    poll_functions: list[Callable[[], Awaitable[None]]] = []
    vote_subscription = None
    async with AsyncExitStack() as exit_stack:
        if stream:
            inbound_consumer = InboundVoteConsumer(datastore, stream, vote_ingestor)
            exit_stack.push_async_callback(inbound_consumer.subscription.close)
            poll_functions += [VoteRelay(datastore, stream).poll_once, inbound_consumer.poll_once]
            if cache:
                vote_subscription = stream.subscribe(VOTES_TOPIC, "raters")
                exit_stack.push_async_callback(vote_subscription.close)
        if cache:
            publisher = LeaderboardPublisher(datastore, view_cache, cache, vote_subscription)
            poll_functions.append(publisher.poll_once)
        async with run_periodic_tasks([(_STREAM_POLL_SECONDS, poll) for poll in poll_functions]):
            yield
