"""Reading the votes that an `ArenaSnapshot` would hold, one batch at a time."""

from collections.abc import Iterator, Mapping
from typing import Final

import polars as pl

from leitai.analytics.exports.conversations import split_imported_turns
from leitai.analytics.exports.partitions import partition_on_disk
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.screening import MIN_SCREENING_VOTES, Suspicion, screen_partitions
from leitai.runtime.datastore import Datastore
from leitai.store.vote_blocks import VOTE_FRAME_SCHEMA, VOTES_PER_BLOCK, read_vote_frame
from leitai.store.vote_log import get_log_head, read_vote_amendments, read_voter_amendments
from leitai.store.vote_texts import VoteText, count_arena_votes, load_vote_texts
from leitai.votes.amendments import (
    build_amended_votes,
    compute_voter_exclusions,
    list_trusted_voters,
)

# Strings replace categoricals, since Polars would retain every category that it has seen.
EXPORT_VOTE_SCHEMA: Final = {
    name: pl.String() if dtype == pl.Categorical else dtype
    for name, dtype in {"model_a": pl.String(), "model_b": pl.String(), **VOTE_FRAME_SCHEMA}.items()
}
# The approximate amount of answer text in memory at a time.
_TEXT_BATCH_CHARACTERS: Final = 2_000_000
_MAX_TEXT_BATCH_ROWS: Final = 4000
_SCREENING_COLUMNS: Final = (
    *("model_a", "model_b", "winner", "count", "weight", "voter", "role", "source", "excluded"),
    *("seconds", "length_a", "length_b"),
)

VoteTexts = list[VoteText | None]


class VoteLogReader:
    """Reads an arena's log up to the head that it had when the reader was created."""

    def __init__(self, datastore: Datastore, arena_name: str) -> None:
        self._database = datastore.database
        self.arena = datastore.refresh_catalog().get_arena(arena_name)
        with self._database.connect() as connection:
            self.head = get_log_head(connection, self.arena.id)
            self.vote_count, self._voter_role_vote_count = count_arena_votes(
                connection, self.arena.id
            )
            self._voter_amendments = read_voter_amendments(
                connection, self.arena.id, self.head.revision
            )
        # Refreshed after reading the head, so that it has every model that has a vote.
        self._rated_name_by_version_id = datastore.refresh_catalog().rated_name_by_version_id

    def iter_batches(self) -> Iterator[pl.DataFrame]:
        """Yield the votes in order, in `EXPORT_VOTE_SCHEMA`. An empty log gives one empty batch."""
        return self._iter_amended_batches(
            compute_voter_exclusions(self._screen_voters(), self._voter_amendments)
        )

    def iter_slices_with_text(
        self, votes: pl.DataFrame
    ) -> Iterator[tuple[pl.DataFrame, VoteTexts]]:
        """Yield slices of `votes`, which must be in log order, with the text of each vote."""
        # A fixed cost per row limits a slice to `_MAX_TEXT_BATCH_ROWS` votes.
        row_size = (
            pl.sum_horizontal("length_a", "length_b").cast(pl.Int64)
            + _TEXT_BATCH_CHARACTERS // _MAX_TEXT_BATCH_ROWS
        )
        slice_index = row_size.cum_sum() // _TEXT_BATCH_CHARACTERS
        slice_lengths = votes.select(slice_index.rle().struct.field("len")).to_series().to_list()
        offset = 0
        for slice_length in slice_lengths or [0]:
            vote_slice = votes.slice(offset, slice_length)
            offset += slice_length
            positions = vote_slice["position"].to_list()
            with self._database.connect() as connection:
                text_by_position = load_vote_texts(connection, self.arena.id, positions)
            texts = map(text_by_position.get, positions)
            yield vote_slice, [split_imported_turns(text) if text else None for text in texts]

    def _iter_amended_batches(self, reason_by_voter: Mapping[str, str]) -> Iterator[pl.DataFrame]:
        for after_position in range(0, self.head.length or 1, VOTES_PER_BLOCK):
            last_position = min(after_position + VOTES_PER_BLOCK, self.head.length)
            yield self._read_batch(after_position, last_position, reason_by_voter)

    def _read_batch(
        self, after_position: int, last_position: int, reason_by_voter: Mapping[str, str]
    ) -> pl.DataFrame:
        with self._database.connect() as connection:
            logged_votes = read_vote_frame(connection, self.arena.id, after_position, last_position)
            amendments = read_vote_amendments(
                connection, self.arena.id, self.head.revision, after_position, last_position
            )
        votes = build_amended_votes(
            logged_votes, amendments, self._rated_name_by_version_id, lambda _: reason_by_voter
        ).votes
        return votes.select(
            (pl.col(name) if name in votes.columns else pl.lit(None)).cast(dtype).alias(name)
            for name, dtype in EXPORT_VOTE_SCHEMA.items()
        ).with_columns(
            pl.col("count", "weight").fill_null(1), pl.col("source").fill_null(HUMAN_SOURCE)
        )

    def _screen_voters(self) -> dict[str, Suspicion]:
        """Screen the voters in an extra pass over the log, partitioned on disk by voter."""
        if not self.arena.settings.screen or self._voter_role_vote_count < MIN_SCREENING_VOTES:
            return {}
        schema = {name: EXPORT_VOTE_SCHEMA[name] for name in _SCREENING_COLUMNS}
        key = pl.coalesce("voter", pl.col("position").cast(pl.String))
        batches = self._iter_amended_batches({})
        with partition_on_disk(batches, key, schema, self.head.length) as partitions:
            return screen_partitions(partitions, list_trusted_voters)
