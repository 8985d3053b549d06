"""An arena's vote log as an in-memory vote table that is updated incrementally."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Final

import polars as pl

from leitai.rating.screening import MIN_SCREENING_VOTES, screen_voters
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.battles import compute_mean_scores
from leitai.store.vote_blocks import (
    VOTE_FRAME_SCHEMA,
    insert_vote_block,
    read_unwritten_block,
    read_vote_frame,
)
from leitai.store.vote_log import LogHead, get_log_head, read_amendments
from leitai.votes.amendments import (
    build_amended_votes,
    compute_voter_exclusions,
    list_trusted_voters,
)

_MAX_FRAME_CHUNKS: Final = 64


@dataclass(frozen=True, eq=False)
class ArenaSnapshot:
    """The state of an arena at the log position and revision `head`."""

    arena: StoredArena
    catalog: Catalog
    head: LogHead
    votes: pl.DataFrame
    """The vote table after amendments and merges, without the columns that are all null.

    It also has `position`, `version_a` and `version_b`, and `role` and `seconds` once a person has
    voted on this site.
    """
    scores: Mapping[str, Mapping[str, float]]
    """The mean of each score, by model name and score name."""
    exclusion_reason_by_voter: Mapping[str, str]
    """The voters whose votes are excluded, by screening or by an admin."""

    def get_votes_with_columns(self, *names: str) -> pl.DataFrame:
        """Return `votes`, with a null column added for each of `names` that it lacks."""
        return self.votes.with_columns(
            pl.lit(None, VOTE_FRAME_SCHEMA[name]).alias(name)
            for name in names
            if name not in self.votes.columns
        )


class VoteLogCache:
    """A thread-safe cache of one arena's log, which reads each row from the database once."""

    def __init__(self, datastore: Datastore, arena_name: str) -> None:
        self._datastore = datastore
        self._arena_name = arena_name
        self._lock = threading.Lock()
        self._head = LogHead(0, 0)
        self._logged_votes: pl.DataFrame | None = None
        self._amendments: pl.DataFrame | None = None
        self._snapshot: ArenaSnapshot | None = None

    def get_snapshot(self) -> ArenaSnapshot:
        """Return the committed state. The same object is returned until that state changes."""
        with self._lock:
            if self._arena_name not in self._datastore.catalog.arenas:
                self._datastore.refresh_catalog()
            arena_id = self._datastore.catalog.get_arena(self._arena_name).id
            with self._datastore.database.connect() as connection:
                head = get_log_head(connection, arena_id)
            # Refreshed after reading the head, so that it has every model that has a vote.
            catalog = self._datastore.refresh_catalog()
            snapshot = self._snapshot
            if snapshot is None or snapshot.head != head or snapshot.catalog is not catalog:
                snapshot = self._snapshot = self._build_snapshot(catalog, head)
            return snapshot

    def _build_snapshot(self, catalog: Catalog, head: LogHead) -> ArenaSnapshot:
        arena = catalog.get_arena(self._arena_name)
        with self._datastore.database.connect() as connection:
            new_votes = read_vote_frame(connection, arena.id, self._head.length, head.length)
            new_amendments = read_amendments(
                connection, arena.id, self._head.revision, head.revision
            )
            scores = compute_mean_scores(connection, arena.id, catalog.rated_name_by_version_id)
        self._logged_votes = _append_frame(self._logged_votes, new_votes)
        self._amendments = _append_frame(self._amendments, new_amendments)
        self._head = head
        votes, exclusion_reason_by_voter = build_amended_votes(
            self._logged_votes,
            self._amendments,
            catalog.rated_name_by_version_id,
            partial(_find_voter_exclusions, arena, self._amendments),
        )
        return ArenaSnapshot(arena, catalog, head, votes, scores, exclusion_reason_by_voter)


def write_parquet_blocks(datastore: Datastore) -> None:
    """Write the next Parquet block of each arena that has enough votes, to speed up loading."""
    for arena in datastore.catalog.arenas.values():
        with datastore.database.connect() as connection:
            block = read_unwritten_block(connection, arena.id)
        if block is not None:
            with datastore.database.begin_transaction() as connection:
                insert_vote_block(connection, arena.id, block)


def _append_frame(frame: pl.DataFrame | None, new_rows: pl.DataFrame) -> pl.DataFrame:
    """Append `new_rows` to `frame` without copying, until it has `_MAX_FRAME_CHUNKS` chunks."""
    if frame is None:
        return new_rows.rechunk()
    if new_rows.is_empty():
        return frame
    return pl.concat([frame, new_rows], rechunk=frame.n_chunks() >= _MAX_FRAME_CHUNKS)


def _find_voter_exclusions(
    arena: StoredArena, amendments: pl.DataFrame, votes: pl.DataFrame
) -> dict[str, str]:
    """Screen the untrusted voters in `votes` if `arena` enables it, then apply `amendments`."""
    should_screen = (
        arena.settings.screen
        and "role" in votes.columns
        and (votes["role"] == "voter").sum() >= MIN_SCREENING_VOTES
    )
    flag_by_voter = screen_voters(votes, list_trusted_voters(votes)) if should_screen else {}
    return compute_voter_exclusions(flag_by_voter, amendments)
