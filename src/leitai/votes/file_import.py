"""Appending the votes of a file to the log, skipping the rows that were already imported."""

import hashlib
from typing import Final

import polars as pl
from sqlalchemy import Connection

from leitai.core.votes import HUMAN_SOURCE
from leitai.formats.cells import replace_turn_separators
from leitai.rating.style import add_style_counts
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.catalog_sync import ensure_version_ids
from leitai.runtime.datastore import Transaction
from leitai.store.vote_log import (
    VOTE_TEXT_COLUMNS,
    append_vote_frame,
    insert_import_fingerprint,
    list_import_fingerprints,
)

# A shorter prefix of votes without ids or times could match another file by coincidence.
_MIN_PREFIX_MATCH_ROWS: Final = 20


class PreparedVotes:
    """One file's votes, converted and hashed before the write lock is acquired.

    A fingerprint identifies a prefix of the file. It consists of the digest of the first row, the
    row count, and the digest of those rows.
    """

    def __init__(self, catalog: Catalog, votes: pl.DataFrame) -> None:
        self._file_votes = votes
        self.log_rows = _to_log_columns(catalog, votes)
        self.first_row_digest = _compute_content_digest(votes.head(1))
        self._fingerprint_by_row_count: dict[int, str] = {}
        self.full_fingerprint = self.compute_fingerprint(votes.height)

    def compute_fingerprint(self, row_count: int) -> str:
        """Return the fingerprint of the first `row_count` rows, computing it only once."""
        if row_count not in self._fingerprint_by_row_count:
            prefix_digest = _compute_content_digest(self._file_votes.head(row_count))
            fingerprint = f"{self.first_row_digest} {row_count} {prefix_digest}"
            self._fingerprint_by_row_count[row_count] = fingerprint
        return self._fingerprint_by_row_count[row_count]


def import_votes(
    transaction: Transaction, arena: StoredArena, votes: pl.DataFrame | PreparedVotes
) -> int:
    """Append those of one file's `votes` that were not already imported, and return their count."""
    connection, catalog = transaction.connection, transaction.catalog
    prepared = votes if isinstance(votes, PreparedVotes) else PreparedVotes(catalog, votes)
    if prepared.log_rows.is_empty():
        return 0
    new_rows = prepared.log_rows.slice(_count_imported_rows(connection, arena.id, prepared))
    insert_import_fingerprint(connection, arena.id, prepared.full_fingerprint)
    if new_rows.is_empty():
        return 0
    model_names = {name for side in "ab" for name in new_rows[f"model_{side}"].unique()}
    version_ids = ensure_version_ids(connection, catalog, model_names, transaction.now)
    new_rows = new_rows.with_columns(
        version_a=pl.col("model_a").replace_strict(version_ids, return_dtype=pl.Int32),
        version_b=pl.col("model_b").replace_strict(version_ids, return_dtype=pl.Int32),
    )
    append_vote_frame(connection, arena.id, new_rows)
    return count_table_votes(new_rows)


def count_table_votes(votes: pl.DataFrame) -> int:
    """Return the number of votes that the rows of `votes` represent, using their `count`."""
    return int(votes["count"].fill_null(1).sum()) if "count" in votes.columns else votes.height


def _to_log_columns(catalog: Catalog, votes: pl.DataFrame) -> pl.DataFrame:
    """Convert `votes` to the columns of the log, except `version_a` and `version_b`."""
    conversions = {}
    if "voter" in votes.columns:
        voter_names = votes["voter"].drop_nulls().unique()
        pseudonym_by_name = {name: catalog.compute_pseudonym(name) for name in voter_names}
        conversions["voter"] = pl.col("voter").cast(pl.String).replace(pseudonym_by_name)
    if "source" in votes.columns:
        conversions["source"] = pl.when(pl.col("source") != HUMAN_SOURCE).then("source")
    if "time" in votes.columns:
        conversions["time"] = pl.col("time").dt.epoch("us")
    # Style is counted without the turn separators, but the text is stored with them.
    texts = votes.select(name for name in VOTE_TEXT_COLUMNS if name in votes.columns)
    return add_style_counts(replace_turn_separators(votes)).with_columns(*texts, **conversions)


def _count_imported_rows(connection: Connection, arena_id: int, prepared: PreparedVotes) -> int:
    """Return the row count of the longest earlier import that is a prefix of `prepared`, or 0."""
    rows = prepared.log_rows
    fingerprints = set(list_import_fingerprints(connection, arena_id, prepared.first_row_digest))
    has_id_or_time = any(
        rows[name][0] is not None for name in ("battle_id", "time") if name in rows
    )
    min_row_count = 1 if has_id_or_time else min(_MIN_PREFIX_MATCH_ROWS, rows.height)
    row_counts = {int(fingerprint.split()[1]) for fingerprint in fingerprints}
    for row_count in sorted(row_counts, reverse=True):
        is_candidate = min_row_count <= row_count <= rows.height
        if is_candidate and prepared.compute_fingerprint(row_count) in fingerprints:
            return row_count
    return 0


def _compute_content_digest(votes: pl.DataFrame) -> str:
    """Hash `votes` independently of the file's name, format and column order."""
    column_names = sorted(column.name for column in votes if column.null_count() < votes.height)
    hasher = hashlib.sha256()
    for chunk in votes.select(column_names).iter_slices(100_000):
        hasher.update(chunk.write_csv(float_precision=9, datetime_format="%s%.6f").encode())
    return hasher.hexdigest()
