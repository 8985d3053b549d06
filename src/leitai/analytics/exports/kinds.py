"""Selecting an export by its kind, for the command line and the HTTP API."""

from collections.abc import Callable, Iterator
from typing import Literal

import polars as pl

from leitai.analytics.exports.log_reader import VoteLogReader
from leitai.analytics.exports.preferences import iter_preference_batches
from leitai.analytics.exports.votes import iter_battle_batches, iter_vote_batches
from leitai.core.errors import InputError
from leitai.formats.writers import OutputFormat
from leitai.runtime.datastore import Datastore

ExportKind = Literal["votes", "battles", "preferences"]


def iter_export_batches(
    datastore: Datastore,
    arena_name: str,
    kind: ExportKind,
    format_: OutputFormat,
    judge: str | None = None,
    plain: bool = False,
    report_note: Callable[[str], None] = lambda _: None,
) -> Iterator[pl.DataFrame]:
    """Return the batches of the export `kind`. An invalid request raises by the first batch.

    `judge`, `plain` and `report_note` apply to preferences: see `iter_preference_batches`.
    """
    if kind == "preferences":
        # A trainer would read a list of messages in a CSV cell as one JSON string.
        plain = plain or format_ == "csv"
        reader = VoteLogReader(datastore, arena_name)
        return iter_preference_batches(reader, judge, plain, report_note)
    if judge is not None or plain:
        raise InputError(
            "The options judge and plain apply only to preferences. The {kind} export contains "
            "the votes of every source, and names each in the column source.",
            code="export_option_not_applicable",
            kind=kind,
        )
    reader = VoteLogReader(datastore, arena_name)
    return iter_vote_batches(reader) if kind == "votes" else iter_battle_batches(reader)
