"""Validation and group commit of the votes that other systems send by HTTP or Kafka."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, NamedTuple

import polars as pl
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from leitai.core.limits import VOTE_FIELD_RANGES
from leitai.core.validation import BoundedName, BoundedText
from leitai.core.votes import HUMAN_SOURCE, Winner
from leitai.rating.style import count_style_features
from leitai.runtime.catalog import StoredArena
from leitai.runtime.catalog_sync import ensure_version_ids
from leitai.runtime.datastore import Datastore
from leitai.store.group_commit import Batcher
from leitai.store.vote_log import append_votes


def _to_utc(time: datetime) -> datetime:
    """Convert `time` to UTC. A time without a zone is taken as UTC."""
    try:
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except OverflowError:
        raise ValueError("must be in the years 1 to 9999 when converted to UTC") from None


def _build_range_constraint(field_name: str) -> Any:
    """Build the pydantic constraint for the HTTP range of the vote field `field_name`."""
    field_range = VOTE_FIELD_RANGES[field_name].http
    return Field(ge=field_range.minimum, le=field_range.maximum)


class SentVote(BaseModel):
    """A row of a vote file, with an optional idempotency key `id`."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    id: BoundedName | None = None
    model_a: BoundedName
    model_b: BoundedName
    winner: Winner
    outcome: Annotated[float, _build_range_constraint("outcome")] | None = None
    count: Annotated[int, _build_range_constraint("count")] | None = None
    weight: Annotated[float, _build_range_constraint("weight")] | None = None
    battle_id: BoundedName | None = None
    voter: BoundedName | None = None
    prompt_id: BoundedName | None = None
    category: BoundedName | None = None
    language: BoundedName | None = None
    time: Annotated[datetime, AfterValidator(_to_utc)] | None = None
    source: BoundedName | None = None
    excluded: BoundedName | None = None
    doubt: BoundedName | None = None
    selection_probability: (
        Annotated[float, _build_range_constraint("selection_probability")] | None
    ) = None
    seconds: Annotated[float, _build_range_constraint("seconds")] | None = None
    prompt: BoundedText | None = None
    response_a: BoundedText | None = None
    response_b: BoundedText | None = None


class _IngestRequest(NamedTuple):
    """Votes that are stored atomically."""

    arena_id: int
    votes: Sequence[SentVote]


class VoteIngestor:
    """Appends the votes of all pending requests in one transaction.

    A request that fails does not affect the others in its group commit.
    """

    def __init__(self, datastore: Datastore) -> None:
        self._datastore = datastore
        self._batcher = Batcher(self._store_requests)

    async def ingest_votes(self, arena: StoredArena, votes: Sequence[SentVote]) -> int:
        """Store `votes` atomically. Once they are on disk, return how many were new."""
        return await self._batcher.submit(_IngestRequest(arena.id, votes))

    async def ingest_votes_independently(
        self, arena: StoredArena, votes: Sequence[SentVote]
    ) -> list[Exception | None]:
        """Store each of `votes` that can be stored, in order, and return each one's error."""
        requests = [_IngestRequest(arena.id, (vote,)) for vote in votes]
        results = await self._batcher.submit_many(requests)
        return [result if isinstance(result, Exception) else None for result in results]

    def _store_requests(self, requests: list[_IngestRequest]) -> list[int]:
        """Store `requests` in one transaction, and return the number of new votes in each."""
        now = self._datastore.clock()
        indexed_rows_by_arena: dict[int, list[tuple[int, dict[str, Any]]]] = defaultdict(list)
        for request_index, (arena_id, votes) in enumerate(requests):
            indexed_rows_by_arena[arena_id] += [
                (request_index, self._build_log_row(vote, now)) for vote in votes
            ]
        rows = [row for indexed_rows in indexed_rows_by_arena.values() for _, row in indexed_rows]
        _add_style_counts(rows)
        model_names = {row[side] for row in rows for side in ("model_a", "model_b")}
        added_counts = [0] * len(requests)
        with self._datastore.database.begin_transaction() as connection:
            version_ids = ensure_version_ids(connection, self._datastore.catalog, model_names, now)
            for row in rows:
                row["version_a"] = version_ids[row["model_a"]]
                row["version_b"] = version_ids[row["model_b"]]
            # Arenas are locked in id order, so that two processes cannot deadlock.
            for arena_id, indexed_rows in sorted(indexed_rows_by_arena.items()):
                positions = append_votes(connection, arena_id, [row for _, row in indexed_rows])
                for (request_index, _), position in zip(indexed_rows, positions, strict=True):
                    added_counts[request_index] += position is not None
        return added_counts

    def _build_log_row(self, vote: SentVote, now: float) -> dict[str, Any]:
        row = vote.model_dump(exclude_none=True)
        if vote.id:
            row["key"] = f"sent:{vote.id}"
        if vote.voter:
            row["voter"] = self._datastore.catalog.compute_pseudonym(vote.voter)
        if vote.source and vote.source.lower() == HUMAN_SOURCE:
            del row["source"]
        time = vote.time or datetime.fromtimestamp(now, UTC)
        row["time"] = (time - datetime.fromtimestamp(0, UTC)) // timedelta(microseconds=1)
        return row


def _add_style_counts(rows: list[dict[str, Any]]) -> None:
    """Add `length_a` and the other style counts, in place, to the `rows` that have answer text."""
    for side in "ab":
        column = f"response_{side}"
        if rows_with_text := [row for row in rows if column in row]:
            counts = count_style_features(pl.Series([row[column] for row in rows_with_text]))
            for row, row_counts in zip(rows_with_text, counts.iter_rows(named=True), strict=True):
                row.update({f"{name}_{side}": count for name, count in row_counts.items()})
