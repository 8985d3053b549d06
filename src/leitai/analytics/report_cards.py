"""The report cards of an arena's judges."""

from dataclasses import replace
from typing import Final

import polars as pl

from leitai.rating.agreement import ReportCard, compute_report_cards
from leitai.runtime.datastore import Datastore
from leitai.store.review import count_review_items_by_pair
from leitai.votes.snapshots import ArenaSnapshot

_PAIR_COLUMNS: Final = ("min_version_id", "max_version_id")
_QUEUE_SIZE_SCHEMA: Final = dict.fromkeys(_PAIR_COLUMNS, pl.Int32) | {"queued_count": pl.Int64}


def compute_arena_report_cards(datastore: Datastore, snapshot: ArenaSnapshot) -> list[ReportCard]:
    """Compute a report card for each judge that has verdicts in `snapshot`."""
    report_cards = compute_report_cards(snapshot.votes)
    if not report_cards or not {"role", "selection_probability"} <= set(snapshot.votes.columns):
        return list(report_cards.values())
    with datastore.database.connect() as connection:
        rows = list(map(tuple, count_review_items_by_pair(connection, snapshot.arena.id)))
    queue_sizes = pl.DataFrame(rows, schema=_QUEUE_SIZE_SCHEMA, orient="row")
    adjusted_cards = compute_report_cards(_adjust_selection_probabilities(snapshot, queue_sizes))
    # The ratings use the stored probabilities, so `worth`, which describes them, does too.
    return [
        replace(adjusted_cards[judge], worth=report_card.worth)
        for judge, report_card in report_cards.items()
    ]


def _adjust_selection_probabilities(
    snapshot: ArenaSnapshot, queue_sizes: pl.DataFrame
) -> pl.DataFrame:
    """Scale each review's selection probability by the reviewed share of its model pair's queue.

    The sampler serves close pairs first, where judges and humans agree least. That does not bias
    ratings, which are fitted pair by pair, but it would bias a share of all battles. A battle with
    two reviews counts as one. `queue_sizes` holds each pair's `queued_count`.
    """
    version_ids = pl.col("version_a", "version_b")
    votes = snapshot.get_votes_with_columns("excluded").with_columns(
        min_version_id=pl.min_horizontal(version_ids), max_version_id=pl.max_horizontal(version_ids)
    )
    probability = pl.col("selection_probability")
    is_review = (
        probability.is_not_null() & pl.col("role").is_not_null() & pl.col("excluded").is_null()
    )
    reviewed_count = pl.col("battle_id").n_unique().over(is_review, *_PAIR_COLUMNS)
    reviewed_share = reviewed_count / pl.col("queued_count")
    reviews_per_battle = pl.len().over(is_review, "battle_id")
    adjusted_probability = (
        pl.when(is_review)
        .then(probability * reviewed_share * reviews_per_battle)
        .otherwise(probability)
    )
    return (
        votes.join(queue_sizes, on=_PAIR_COLUMNS, how="left", maintain_order="left")
        .with_columns(selection_probability=adjusted_probability)
        .drop(*_QUEUE_SIZE_SCHEMA)
    )
