"""Encode a vote table as NumPy arrays, sum it by pair of models, and find connected components."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final

import numpy as np
import polars as pl
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components

from leitai.core.errors import TooLargeError
from leitai.core.vote_table import WINNER_DTYPE
from leitai.rating.scale import FloatArray, IntArray, sum_by_index

MAX_MODELS: Final = 5000
OUTCOME_BY_WINNER: Final = np.array([1.0, 0.0, 0.5, 0.5])
"""Side A's score for each of `WINNERS`."""
_MAX_SEARCH_DEPTH: Final = 20


@dataclass(frozen=True)
class EncodedVotes:
    """Votes as arrays. A row is `count` identical votes; `a` and `b` index the sorted `models`."""

    models: tuple[str, ...]
    a: IntArray
    b: IntArray
    winner: IntArray
    """An index into `WINNERS`."""
    outcome: FloatArray
    """Side A's score, from 0 to 1."""
    count: FloatArray
    weight: FloatArray
    """The weight of each single vote, normalized to a mean of 1."""
    covariates: FloatArray
    """One row per covariate."""
    clusters: Mapping[str, IntArray]
    """Each row's cluster index for `voter` and for `prompt`, or -1 if it is in no cluster."""

    @property
    def total_weight(self) -> FloatArray:
        """The summed weight of each row's votes."""
        return multiply_columns(self.count, self.weight)

    @cached_property
    def ordered_pairs(self) -> OrderedPairTotals:
        """The votes summed by (side A, side B)."""
        n, row_weight = len(self.models), self.total_weight
        keys, index_by_row = factorize_keys(self.a * n + self.b, n * n)
        a, b = np.divmod(keys.astype(np.intp), max(n, 1))
        win_weight = sum_by_index(index_by_row, multiply_columns(row_weight, self.outcome), len(a))
        total_weight = sum_by_index(index_by_row, row_weight, len(a))
        return OrderedPairTotals(a, b, total_weight, win_weight, index_by_row)

    @cached_property
    def result_counts(self) -> FloatArray:
        """One row per model, with its unweighted counts of wins, losses, ties and both-bad."""
        side_a_counts, side_b_counts = (
            sum_by_index(side * 4 + self.winner, self.count, 4 * len(self.models)).reshape(-1, 4)
            for side in (self.a, self.b)
        )
        return side_a_counts + side_b_counts[:, [1, 0, 2, 3]]


@dataclass(frozen=True)
class OrderedPairTotals:
    """Weighted vote totals for each (side A, side B) pair that has votes."""

    a: IntArray
    b: IntArray
    total_weight: FloatArray
    win_weight: FloatArray
    """The part of `total_weight` that side A won."""
    index_by_row: IntArray
    """The ordered pair's index for each row of the votes."""


@dataclass(frozen=True)
class PairTotals:
    """Weighted vote totals for each unordered pair that has votes, with `a < b`."""

    model_count: int
    a: IntArray
    b: IntArray
    total_weight: FloatArray
    win_weight: FloatArray
    """The part of `total_weight` that model `a` won."""
    ordered_pairs: OrderedPairTotals
    index_by_ordered_pair: IntArray

    @property
    def index_by_row(self) -> IntArray:
        """The pair's index for each row of the votes."""
        return self.index_by_ordered_pair[self.ordered_pairs.index_by_row]

    def sum_by_pair(self, values: FloatArray) -> FloatArray:
        """Sum `values`, which has one element per row of the votes, by pair."""
        ordered_pair_sums = sum_by_index(
            self.ordered_pairs.index_by_row, values, len(self.index_by_ordered_pair)
        )
        return sum_by_index(self.index_by_ordered_pair, ordered_pair_sums, len(self.a))

    def sum_by_model(self, values_a: FloatArray, values_b: FloatArray) -> FloatArray:
        """Sum per-pair values by model: `values_a` for model `a`, and `values_b` for model `b`."""
        n = self.model_count
        return sum_by_index(self.a, values_a, n) + sum_by_index(self.b, values_b, n)


def encode_votes(
    votes: pl.DataFrame,
    weight_factors: FloatArray | None = None,
    covariates: FloatArray | None = None,
    clusters: Mapping[str, IntArray] | None = None,
) -> EncodedVotes:
    """Encode `votes`, which must all be ratable, multiplying their weights by `weight_factors`.

    Identical rows are merged, unless there are weights, covariates, clusters or fractional
    outcomes.
    """
    models, a, b = encode_models(votes)
    winner = encode_winners(votes)
    count = get_column_or_ones(votes, "count")
    weight = compute_vote_weights(votes)
    if weight_factors is not None:
        weight = weight * weight_factors
    if covariates is None:
        covariates = np.empty((0, len(votes)))
    is_uniform = _is_broadcast_ones(weight) or len(weight) == 0 or weight.min() == weight.max()
    weight = (
        np.broadcast_to(1.0, len(a)) if is_uniform else weight * (count.sum() / (weight @ count))
    )
    if not is_uniform or len(covariates) or clusters or _has_fractional_outcomes(votes):
        outcome = get_outcomes(votes)
        return EncodedVotes(
            models, a, b, winner, outcome, count, weight, covariates, clusters or {}
        )

    n = len(models)
    keys, index_by_row = factorize_keys((a * n + b) * 4 + winner, 4 * n * n)
    count = sum_by_index(index_by_row, count if has_values(votes, "count") else None, len(keys))
    a, b = np.divmod(keys // 4, max(n, 1))
    winner, weight = keys % 4, np.ones(len(keys))
    return EncodedVotes(
        models, a, b, winner, OUTCOME_BY_WINNER[winner], count, weight, np.empty((0, len(a))), {}
    )


def encode_names(*columns: pl.Series) -> tuple[list[str], list[IntArray]]:
    """Return the sorted names in `columns`, and each column as indices into them (-1 for null)."""
    columns = tuple(column.cast(pl.Categorical) for column in columns)
    # Polars shares category codes across the process, so the codes of these columns have gaps.
    physical_columns = (column.to_physical() for column in columns)
    code_arrays = [
        (column.cast(pl.Int32).fill_null(-1) if column.has_nulls() else column).to_numpy()
        for column in physical_columns
    ]
    is_used = np.zeros(max(int(codes.max(initial=0)) for codes in code_arrays) + 2, bool)
    for codes in code_arrays:
        is_used[codes.astype(np.intp)] = True
    used_codes = np.flatnonzero(is_used[:-1])
    names = pl.Series(used_codes, dtype=pl.UInt32).cat.to(pl.Categorical()).cast(pl.String)
    order = names.arg_sort().to_numpy()
    index_by_code = np.full(len(is_used), -1, np.int32)
    index_by_code[used_codes[order]] = np.arange(len(used_codes))
    return names.gather(order).to_list(), [index_by_code.take(codes) for codes in code_arrays]


def encode_models(votes: pl.DataFrame) -> tuple[tuple[str, ...], IntArray, IntArray]:
    """Return the sorted model names, and sides A and B of each vote as indices into them."""
    models, (a, b) = encode_names(votes["model_a"], votes["model_b"])
    if len(models) > MAX_MODELS:
        raise TooLargeError(
            "The votes have {count:,} models; the limit is {limit:,}. Check that the columns "
            "model_a and model_b contain model names.",
            code="too_many_models_in_votes",
            count=len(models),
            limit=MAX_MODELS,
        )
    return tuple(models), a, b


def encode_winners(votes: pl.DataFrame) -> IntArray:
    """Return each vote's winner as an index into `WINNERS`."""
    return votes["winner"].cast(WINNER_DTYPE).to_physical().to_numpy()


def get_outcomes(votes: pl.DataFrame) -> FloatArray:
    """Return side A's score in each vote: its `outcome` if set, or else the score of `winner`."""
    winner_outcomes: FloatArray = OUTCOME_BY_WINNER[encode_winners(votes)]
    if not has_values(votes, "outcome"):
        return winner_outcomes
    explicit_outcomes = votes["outcome"].cast(pl.Float64).to_numpy()
    return np.where(np.isnan(explicit_outcomes), winner_outcomes, explicit_outcomes)


def compute_vote_weights(votes: pl.DataFrame) -> FloatArray:
    """Return each vote's `weight` over its `selection_probability` (inverse probability weight)."""
    weight = get_column_or_ones(votes, "weight")
    if has_values(votes, "selection_probability"):
        return weight / get_column_or_ones(votes, "selection_probability")
    return weight


def has_values(votes: pl.DataFrame, name: str) -> bool:
    """Return whether the column `name` exists and has a non-null value."""
    return name in votes.columns and votes[name].count() > 0


def get_column_or_ones(votes: pl.DataFrame, name: str) -> FloatArray:
    """Return the column `name` with 1 for null. A missing column is broadcast, not allocated."""
    if has_values(votes, name):
        return votes[name].cast(pl.Float64).fill_null(1).to_numpy()
    return np.broadcast_to(1.0, len(votes))


def multiply_columns(first: FloatArray, second: FloatArray) -> FloatArray:
    """Return the elementwise product, which the caller must not modify.

    If one argument is the broadcast ones of `get_column_or_ones`, the other is returned uncopied.
    """
    if _is_broadcast_ones(first):
        return second
    return first if _is_broadcast_ones(second) else first * second


def compute_dot_product(first: FloatArray, second: FloatArray) -> float:
    """Return `first @ second`, avoiding NumPy's slow path where `first` is broadcast ones."""
    return float(second.sum() if _is_broadcast_ones(first) else first @ second)


def factorize_keys(keys: IntArray, size: int) -> tuple[IntArray, IntArray]:
    """Return the sorted distinct `keys`, all below `size`, and each key's index among them."""
    if size > 8 * len(keys) + 1000:
        return np.unique(keys, return_inverse=True)
    # NumPy indexes twice as fast with `intp` as with other integer types.
    keys, is_used = keys.astype(np.intp, copy=False), np.zeros(size, bool)
    is_used[keys] = True
    return np.flatnonzero(is_used), (np.cumsum(is_used, dtype=np.int32) - 1).take(keys)


def compute_pair_totals(votes: EncodedVotes) -> PairTotals:
    """Sum `votes` by unordered pair of models."""
    n, ordered = len(votes.models), votes.ordered_pairs
    keys, pair_indices = factorize_keys(
        np.minimum(ordered.a, ordered.b) * n + np.maximum(ordered.a, ordered.b), n * n
    )
    a, b = np.divmod(keys, max(n, 1))
    win_weight = np.where(
        ordered.a < ordered.b, ordered.win_weight, ordered.total_weight - ordered.win_weight
    )
    return PairTotals(
        model_count=n,
        a=a,
        b=b,
        total_weight=sum_by_index(pair_indices, ordered.total_weight, len(a)),
        win_weight=sum_by_index(pair_indices, win_weight, len(a)),
        ordered_pairs=ordered,
        index_by_ordered_pair=pair_indices,
    )


def find_connected_components(size: int, a: IntArray, b: IntArray) -> IntArray:
    """Return the component of each of `size` nodes with edges `a`-`b`. The largest is 0."""
    labels = _label_strong_components(size, np.r_[a, b], np.r_[b, a])
    _, first_nodes, component_sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first_nodes, -component_sizes)))[labels]


def find_strong_components(pairs: PairTotals) -> IntArray:
    """Return each model's strongly connected component in the graph of wins and ties.

    Between two components one side is unbeaten, so the likelihood alone has no maximum
    (Ford 1957).
    """
    a_scored = pairs.win_weight > 0
    b_scored = pairs.win_weight < pairs.total_weight * (1 - 1e-12)
    winners = np.r_[pairs.a[a_scored], pairs.b[b_scored]]
    losers = np.r_[pairs.b[a_scored], pairs.a[b_scored]]
    return _label_strong_components(pairs.model_count, winners, losers)


def _is_broadcast_ones(column: FloatArray) -> bool:
    return column.strides == (0,) and bool((column[:1] == 1).all())


def _has_fractional_outcomes(votes: pl.DataFrame) -> bool:
    return has_values(votes, "outcome") and bool(
        (get_outcomes(votes) != OUTCOME_BY_WINNER[encode_winners(votes)]).any()
    )


def _label_strong_components(size: int, tails: IntArray, heads: IntArray) -> IntArray:
    """Label the strongly connected components of the graph with edges `tails` to `heads`.

    Most arenas have one component. That case is detected first, to avoid importing SciPy.
    """
    if not size or (
        _can_reach_all_nodes(size, tails, heads) and _can_reach_all_nodes(size, heads, tails)
    ):
        return np.zeros(size, np.intp)
    graph = coo_array((np.ones(len(tails)), (tails, heads)), shape=(size, size))
    return np.asarray(connected_components(graph, connection="strong")[1], np.intp)


def _can_reach_all_nodes(size: int, tails: IntArray, heads: IntArray) -> bool:
    """Return whether every node is within `_MAX_SEARCH_DEPTH` edges of node 0."""
    is_reached = np.arange(size) == 0
    for _ in range(_MAX_SEARCH_DEPTH):
        is_reached[heads[is_reached[tails]]] = True
        if is_reached.all():
            return True
    return False
