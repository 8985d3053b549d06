"""Publishing each arena's leaderboards and live Elo to Redis, and reading them back.

The publisher is stateless. The Elo state is in Redis, and the votes come from the log, since
screening and merges need more than a Kafka message holds. A redelivered message thus has no effect.

An arena's snapshot in Redis is a hash with these fields:

- `bt` and `elo`: the leaderboards as JSON.
- `state`: the Elo state, with the log `length` that it covers and its validation digest `basis`.
- `stamp`: the revision that was published, from `encode_revision`.
- `rested`: the earliest time of the next publication.
- `due`: the time until which readers accept this snapshot although the log has advanced.
"""

import asyncio
import json
from collections.abc import Hashable
from contextlib import suppress
from heapq import nlargest
from importlib.metadata import version
from operator import itemgetter
from time import monotonic
from typing import Final

import polars as pl
from pydantic_core import to_json

from leitai.core.digest import digest
from leitai.core.errors import InputError, UnavailableError
from leitai.rating.elo import Elo
from leitai.rating.options import RankOptions
from leitai.rating.selection import select_source
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.relays import find_last_correction_revision, load_arena_revisions
from leitai.votes.leaderboard import compute_arena_leaderboard, resolve_rank_options
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import Revision, ViewCache, get_snapshot_revision
lazy from leitai.brokers.kafka import KafkaSubscription
lazy from leitai.brokers.redis import RedisCache

MAX_PUBLISHED_ELO_RATINGS: Final = 100
_PUBLISHER_LOCK_SECONDS: Final = 10
# Flushing Redis or renaming a model produces no Kafka message, so the publisher also polls.
_PUBLISHER_IDLE_POLL_SECONDS: Final = 1
_ELO_RANK_OPTIONS: Final = RankOptions(method="elo")
_CACHE_FIELD_BY_RANK_OPTIONS: Final[dict[Hashable, str]] = {
    RankOptions(): "bt",
    _ELO_RANK_OPTIONS: "elo",
}
_PACKAGE_VERSION: Final = version("leitai")


class LeaderboardPublisher:
    """Publishes the arenas whose partitions are assigned to `vote_subscription`.

    Without Kafka, it publishes every arena that no other publisher has locked.
    """

    def __init__(
        self,
        datastore: Datastore,
        view_cache: ViewCache,
        cache: RedisCache,
        vote_subscription: KafkaSubscription | None,
    ) -> None:
        self._datastore = datastore
        self._view_cache = view_cache
        self._cache = cache
        self._vote_subscription = vote_subscription
        self._next_poll_at = 0.0

    async def poll_once(self) -> None:
        """Update Redis. If an arena fails, publish the others and then raise its error."""
        subscription = self._vote_subscription
        if subscription:
            if not await subscription.poll_batch() and monotonic() < self._next_poll_at:
                return
            subscription.acknowledge_batch()
            self._next_poll_at = monotonic() + _PUBLISHER_IDLE_POLL_SECONDS
        revision_by_arena_id = await self._datastore.database.read(load_arena_revisions)
        errors = []
        for arena in self._datastore.catalog.arenas.values():
            revision = revision_by_arena_id.get(arena.id)
            if revision and (
                not subscription or await subscription.is_partition_assigned(arena.id)
            ):
                try:
                    await asyncio.to_thread(self._publish_leaderboards, arena, revision)
                except Exception as error:
                    errors.append(error)
        if errors:
            raise errors[0]

    def _publish_leaderboards(self, arena: StoredArena, latest_revision: Revision) -> None:
        cache, datastore = self._cache, self._datastore
        published_revision, next_publish_at = cache.read_snapshot(arena.name, "stamp", "rested")
        is_current = published_revision == encode_revision(datastore.catalog, latest_revision)
        if is_current or datastore.clock() < float(next_publish_at or 0):
            return
        lock_key = f"leaderboard:rating:{arena.name}"
        with cache.try_lock(lock_key, _PUBLISHER_LOCK_SECONDS) as is_acquired:
            if not is_acquired:
                return
            published_revision, elo_state = cache.read_snapshot(arena.name, "stamp", "state")
            snapshot = self._view_cache.get_vote_log_cache(arena.name).get_snapshot()
            started_at = monotonic()
            fields, ratings = self._compute_leaderboards(snapshot, elo_state)
            compute_seconds, now = monotonic() - started_at, datastore.clock()
            # The publisher pauses for one compute time, and needs another for the next result.
            fields |= {
                "stamp": encode_revision(datastore.catalog, get_snapshot_revision(snapshot)),
                "rested": to_json(now + compute_seconds),
                "due": to_json(now + 2 * compute_seconds),
            }
            cache.publish_snapshot(arena.name, fields, ratings, published_revision)

    def _compute_leaderboards(
        self, snapshot: ArenaSnapshot, elo_state: bytes | None
    ) -> tuple[dict[str, bytes], dict[str, float]]:
        """Return the snapshot fields and the top Elo ratings.

        A leaderboard that raises `InputError` is omitted. The replica that is asked for it then
        computes it, and reports that error.
        """
        fields, ratings = {}, {}
        with suppress(InputError):
            fields["bt"] = _compute_leaderboard_json(snapshot, RankOptions())
        with suppress(InputError):
            elo, fields["state"] = self._update_elo(snapshot, elo_state)
            fields["elo"] = _compute_leaderboard_json(snapshot, _ELO_RANK_OPTIONS, elo)
            ratings = dict(nlargest(MAX_PUBLISHED_ELO_RATINGS, elo.ratings.items(), itemgetter(1)))
        return fields, ratings

    def _update_elo(self, snapshot: ArenaSnapshot, elo_state: bytes | None) -> tuple[Elo, bytes]:
        """Resume from `elo_state`, or replay the log if the votes that it covers have changed.

        Return the updated Elo and its serialized state.
        """
        head = snapshot.head
        options = resolve_rank_options(snapshot.arena.settings, _ELO_RANK_OPTIONS)
        source = select_source(snapshot.votes, options.judge)
        with self._datastore.database.connect() as connection:
            correction_revision = find_last_correction_revision(
                connection, snapshot.arena.id, head.revision
            )
        revision = (correction_revision or 0, snapshot.catalog.revision)
        replay_inputs = [
            encode_revision(self._datastore.catalog, revision).decode(),
            source.name,
            sorted(snapshot.exclusion_reason_by_voter),
        ]

        def compute_state_digest(log_length: int) -> str:
            # The last votes distinguish this log from one that was restored and has since diverged.
            last_votes = snapshot.votes.head(log_length).tail(16)
            last_votes_csv = last_votes.select("^(version_.|winner|time)$").write_csv()
            return digest([*replay_inputs, log_length, last_votes_csv])

        elo, rated_length = Elo(options), 0
        state = json.loads(elo_state or "{}")
        if (
            state
            and state["length"] <= head.length
            and state["basis"] == compute_state_digest(state["length"])
        ):
            elo, rated_length = Elo.from_dict(state["elo"], options), state["length"]
        elo.update(source.votes.filter(pl.col("position") > rated_length))
        return elo, to_json(
            {
                "length": head.length,
                "basis": compute_state_digest(head.length),
                "elo": elo.to_dict(),
            }
        )


def encode_revision(catalog: Catalog, revision: Revision) -> bytes:
    """Encode `revision` for Redis, with a prefix that distinguishes sites and releases."""
    log_revision, catalog_revision = revision
    prefix = catalog.compute_pseudonym(_PACKAGE_VERSION)
    return f"{prefix} {catalog_revision} {log_revision}".encode()


def find_published_leaderboard(
    datastore: Datastore, cache: RedisCache | None, arena: StoredArena, key: Hashable
) -> tuple[Revision, bytes] | None:
    """Return the revision and JSON of the published leaderboard for the rank options `key`.

    Return None unless it is current, or its replacement is not yet due.
    """
    if cache is None or key not in _CACHE_FIELD_BY_RANK_OPTIONS:
        return None
    with suppress(UnavailableError):
        encoded_revision, due_at, body = cache.read_snapshot(
            arena.name, "stamp", "due", _CACHE_FIELD_BY_RANK_OPTIONS[key]
        )
        if encoded_revision and due_at and body:
            with datastore.database.connect() as connection:
                latest_log_revision, catalog_revision = load_arena_revisions(connection)[arena.id]
            log_revision = int(encoded_revision.split()[-1])
            is_fresh = log_revision == latest_log_revision or (
                log_revision < latest_log_revision and datastore.clock() < float(due_at)
            )
            revision = log_revision, catalog_revision
            if is_fresh and encoded_revision == encode_revision(datastore.catalog, revision):
                return revision, body
    return None


def _compute_leaderboard_json(
    snapshot: ArenaSnapshot, options: RankOptions, elo: Elo | None = None
) -> bytes:
    return to_json(compute_arena_leaderboard(snapshot, options, elo).to_dict(), inf_nan_mode="null")
