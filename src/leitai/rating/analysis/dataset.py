"""The input of the analyses: vote filters, the votes that a leaderboard rated, and win rates."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Final

import numpy as np
import polars as pl

from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.encoding import (
    compute_vote_weights,
    encode_models,
    get_column_or_ones,
    get_outcomes,
    multiply_columns,
)
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.likelihood import Observations, predict_outcomes
from leitai.rating.scale import POINTS_PER_LOGIT, BoolArray, FloatArray, IntArray, sum_by_index
from leitai.rating.selection import is_ratable

_OUTCOME_COLUMNS: Final = (
    "model_a",
    "model_b",
    "winner",
    "outcome",
    "count",
    "weight",
    "selection_probability",
)


@dataclass(frozen=True)
class VoteFilter:
    """Conditions that a vote must all meet. A filter is hashable, so it can be a cache key."""

    since: datetime | None = None
    until: datetime | None = None
    """The exclusive end of the time range. A naive datetime is taken as UTC."""
    category: str | None = None
    language: str | None = None
    models: frozenset[str] | None = None
    """Both models of a vote must be in this set."""
    source: str | None = None
    """`human` or a judge's name."""

    def filter_votes(self, votes: pl.DataFrame) -> pl.DataFrame:
        """Return the matching `votes`, even if excluded. A vote with no time matches no range."""
        conditions = []
        if self.since is not None:
            conditions.append(_get_column_or_nulls(votes, "time") >= _to_utc_literal(self.since))
        if self.until is not None:
            conditions.append(_get_column_or_nulls(votes, "time") < _to_utc_literal(self.until))
        for name, value in (("category", self.category), ("language", self.language)):
            if value is not None:
                conditions.append(_get_column_or_nulls(votes, name) == value)
        if self.models is not None:
            conditions += [
                pl.col(side).is_in(sorted(self.models)) for side in ("model_a", "model_b")
            ]
        if self.source is not None:
            conditions.append(_is_from_source(votes, self.source))
        return votes.filter(conditions) if conditions else votes


@dataclass(frozen=True)
class RatedVotes:
    """Arrays with one entry for each row of `table`. `a` and `b` are indices into `models`."""

    models: list[str]
    table: pl.DataFrame
    a: IntArray
    b: IntArray
    outcome: FloatArray
    count: FloatArray
    weight: FloatArray

    @property
    def total_weight(self) -> FloatArray:
        """Each row's `count` times its `weight`."""
        return multiply_columns(self.count, self.weight)

    def sum_by_ordered_pair(self, values: FloatArray) -> FloatArray:
        """Sum the rows' `values` into a square matrix indexed by side A's model, then side B's."""
        n = len(self.models)
        return sum_by_index(self.a * n + self.b, values, n * n).reshape(n, n)


def filter_rated_votes(
    votes: pl.DataFrame, leaderboard: Leaderboard, columns: Collection[str] | None = None
) -> pl.DataFrame:
    """Return the `votes` that `leaderboard` counts: its source's, or the human ones if assisted.

    `columns` lists the columns to keep besides the outcomes and weights. None keeps all.
    """
    source = HUMAN_SOURCE if leaderboard.assist else leaderboard.source
    is_rated = votes.select(is_ratable(votes) & _is_from_source(votes, source)).to_series()
    if columns is not None:
        votes = votes.select(
            name for name in (*_OUTCOME_COLUMNS, *columns) if name in votes.columns
        )
    return votes if is_rated.all() else votes.filter(is_rated)


def encode_rated_votes(
    votes: pl.DataFrame,
    leaderboard: Leaderboard,
    models: Sequence[str] | None = None,
    columns: Collection[str] = (),
) -> RatedVotes:
    """Encode the rated `votes` among `models` (default: all), indexed in leaderboard order.

    `columns` lists the columns to keep in `table` besides the outcomes and weights.
    """
    selected_models = [
        standing.model for standing in leaderboard if models is None or standing.model in models
    ]
    table = filter_rated_votes(votes, leaderboard, columns)
    names, a, b = encode_models(table)
    index_by_model = {model: index for index, model in enumerate(selected_models)}
    model_indices = np.array([index_by_model.get(name, -1) for name in names], np.int32)
    a, b = model_indices[a], model_indices[b]
    if (model_indices < 0).any():
        is_selected = (a >= 0) & (b >= 0)
        table, a, b = table.filter(is_selected), a[is_selected], b[is_selected]
    return RatedVotes(
        selected_models,
        table,
        a,
        b,
        get_outcomes(table),
        get_column_or_ones(table, "count"),
        compute_vote_weights(table),
    )


def predict_win_rates(leaderboard: Leaderboard, models: Sequence[str]) -> FloatArray:
    """Predict the win rate of each of `models` against each, with a tie as half a win.

    The model is Bradley-Terry, or Davidson's if `leaderboard` has a tie rate, without covariates.
    The diagonal and pairs that no chain of votes connects are NaN.
    """
    standing_by_model = {standing.model: standing for standing in leaderboard}
    n, groups = len(models), np.array([standing_by_model[model].group for model in models])
    parameters = [standing_by_model[model].rating / POINTS_PER_LOGIT for model in models]
    a, b = np.divmod(np.arange(n * n), max(n, 1))
    ones, tie_weights = np.ones(n * n), None
    if leaderboard.tie_rate:
        tie_weights = ones
        parameters.append(np.log(2 * leaderboard.tie_rate / (1 - leaderboard.tie_rate)))
    predictions = predict_outcomes(
        Observations(a, b, ones, ones, np.empty((0, n * n)), tie_weights), np.array(parameters), n
    )
    is_comparable = (groups[a] == groups[b]) & (a != b)
    return np.where(is_comparable, predictions.win_probability, np.nan).reshape(n, n)


def compute_win_rates(win_weight: FloatArray, total_weight: FloatArray) -> list[Any]:
    """Return `win_weight / total_weight` as nested lists, with None where `total_weight` is 0."""
    return to_nullable_list(
        (win_weight / np.where(total_weight > 0, total_weight, 1)).clip(0, 1), total_weight > 0
    )


def to_nullable_list(values: FloatArray, is_valid: BoolArray) -> list[Any]:
    """Convert `values` to nested lists, with None where `is_valid` is false."""
    nested_list: list[Any] = np.where(is_valid, values, np.array(None)).tolist()
    return nested_list


def _is_from_source(votes: pl.DataFrame, source: str) -> pl.Expr:
    return (_get_column_or_nulls(votes, "source") == source).fill_null(source == HUMAN_SOURCE)


def _get_column_or_nulls(votes: pl.DataFrame, name: str) -> pl.Expr:
    return (
        pl.col(name)
        if name in votes.columns
        else pl.repeat(None, pl.len(), dtype=VOTE_TABLE_SCHEMA[name])
    )


def _to_utc_literal(time: datetime) -> pl.Expr:
    # Subtract the epoch, since a time zone conversion overflows near `datetime.min` and `max`.
    since_epoch = time.replace(tzinfo=time.tzinfo or UTC) - datetime.fromtimestamp(0, UTC)
    return pl.lit(since_epoch // datetime.resolution).cast(pl.Datetime("us", "UTC"))
