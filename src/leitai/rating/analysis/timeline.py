"""The history of the ratings, refitted on growing prefixes of the votes."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

import numpy as np
import polars as pl

from leitai.rating.analysis.dataset import RatedVotes, encode_rated_votes, to_nullable_list
from leitai.rating.encoding import (
    OUTCOME_BY_WINNER,
    EncodedVotes,
    compute_pair_totals,
    factorize_keys,
    find_connected_components,
)
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.likelihood import Observations
from leitai.rating.scale import (
    MIN_ESTABLISHED_VOTES,
    POINTS_PER_LOGIT,
    FloatArray,
    IntArray,
    sum_by_index,
)
from leitai.rating.solver import (
    Posterior,
    compute_pseudo_counts,
    limit_blas_threads,
    solve_strengths,
)


@dataclass(frozen=True)
class Timeline:
    """Bradley-Terry ratings without controls at each step, aligned with the leaderboard's."""

    axis: Literal["time", "votes"] | None
    """The order of the steps. None, with no steps, if there are no votes or only undated totals."""
    votes: list[int]
    """The cumulative number of votes at each step."""
    times: list[str]
    """The time of each step's last vote, in ISO 8601. Empty unless `axis` is `time`."""
    models: list[str]
    ratings: list[list[float | None]]
    """A row for each model. None while it is provisional or not connected to most of its group."""


def compute_timeline(
    votes: pl.DataFrame, leaderboard: Leaderboard, step_count: int = 20
) -> Timeline:
    """Refit the ratings after each of up to `step_count` equal shares of `votes`.

    The votes are ordered by time, undated ones first, if most have a time, and otherwise by row.
    """
    rated_votes = encode_rated_votes(votes, leaderboard, columns=["time"])
    time, row_count = rated_votes.table.get_column("time", default=None), len(rated_votes.table)
    if time is not None and time.count() * 2 > row_count and time.min() != time.max():
        sort_keys = time.dt.epoch("us").fill_null(strategy="min").to_numpy()
    elif row_count and rated_votes.count.sum() < 2 * row_count:
        time, sort_keys = None, np.arange(row_count)
    else:
        return Timeline(None, [], [], rated_votes.models, [[] for _ in rated_votes.models])
    step_ends = np.unique(
        np.sort(sort_keys)[(np.arange(1, step_count + 1) * row_count - 1) // step_count]
    )
    step_indices = step_ends.searchsorted(sort_keys)
    with limit_blas_threads():
        ratings = _fit_steps(rated_votes, leaderboard, step_indices, len(step_ends)).T
    epoch = datetime.fromtimestamp(0, UTC)
    vote_counts = sum_by_index(step_indices, rated_votes.count, len(step_ends))
    return Timeline(
        axis="votes" if time is None else "time",
        votes=vote_counts.cumsum().astype(np.int64).tolist(),
        times=[
            (epoch + timedelta(microseconds=end)).isoformat()
            for end in ([] if time is None else step_ends.tolist())
        ],
        models=rated_votes.models,
        ratings=to_nullable_list(ratings, ~np.isnan(ratings)),
    )


def _fit_steps(
    rated_votes: RatedVotes, leaderboard: Leaderboard, step_indices: IntArray, step_count: int
) -> FloatArray:
    """Return a row of ratings for each step. Each fit starts from the solution of the next step."""
    n, total_weight = len(rated_votes.models), rated_votes.total_weight
    lower_index = np.minimum(rated_votes.a, rated_votes.b)
    higher_index = np.maximum(rated_votes.a, rated_votes.b)
    pair_keys, pair_indices = factorize_keys(lower_index * n + higher_index, n * n)
    a, b = np.divmod(pair_keys, n)
    cell_indices = step_indices * len(pair_keys) + pair_indices
    signed_weight = total_weight * np.where(
        rated_votes.a == lower_index, 2 * rated_votes.outcome - 1, 1 - 2 * rated_votes.outcome
    )
    count, total_weight, win_weight, loss_weight = (
        sum_by_index(cell_indices, values, step_count * len(pair_keys))
        .reshape(step_count, -1)
        .cumsum(axis=0)
        for values in (
            rated_votes.count,
            total_weight,
            signed_weight.clip(0),
            (-signed_weight).clip(0),
        )
    )
    final_ratings = np.array([standing.rating for standing in leaderboard])
    final_groups = np.array([standing.group for standing in leaderboard])
    ratings, strengths = np.full((step_count, n), np.nan), final_ratings / POINTS_PER_LOGIT
    for step in reversed(range(step_count)):
        outcome_weights = np.array(
            [
                win_weight[step],
                loss_weight[step],
                total_weight[step] - win_weight[step] - loss_weight[step],
            ]
        )
        outcome_weights *= count[step].sum() / total_weight[step].sum()
        strengths, groups = _fit_strengths(rated_votes.models, a, b, outcome_weights, strengths)
        vote_counts = sum_by_index(a, count[step], n) + sum_by_index(b, count[step], n)
        is_established = vote_counts >= MIN_ESTABLISHED_VOTES
        for group in np.unique(final_groups[is_established]):
            is_member = is_established & (final_groups == group)
            is_member &= groups == groups[is_member].min()
            # Aligning on the models present keeps a new model from shifting the others.
            shift = np.average(
                final_ratings[is_member] - POINTS_PER_LOGIT * strengths[is_member],
                weights=vote_counts[is_member],
            )
            ratings[step, is_member] = POINTS_PER_LOGIT * strengths[is_member] + shift
    return ratings


def _fit_strengths(
    models: list[str],
    a: IntArray,
    b: IntArray,
    outcome_weights: FloatArray,
    initial_strengths: FloatArray,
) -> tuple[FloatArray, IntArray]:
    """Fit Bradley-Terry with the leaderboard's prior but no intervals; return strengths and groups.

    `outcome_weights` has three rows: the wins, losses and ties of `a` against `b`.
    """
    winner, pair_indices = np.nonzero(outcome_weights > 1e-9)
    n = len(models)
    weights = outcome_weights[winner, pair_indices]
    no_covariates = np.empty((0, len(pair_indices)))
    ones = np.ones(len(pair_indices))
    encoded = EncodedVotes(
        tuple(models),
        a[pair_indices],
        b[pair_indices],
        winner,
        OUTCOME_BY_WINNER[winner],
        weights,
        ones,
        no_covariates,
        {},
    )
    pairs = compute_pair_totals(encoded)
    groups = find_connected_components(n, pairs.a, pairs.b)
    # A model without votes causes a division by zero, in a value that no pair uses.
    with np.errstate(divide="ignore"):
        pseudo_counts = compute_pseudo_counts(encoded, pairs)
    total_weight = pairs.total_weight + pseudo_counts
    win_weight = pairs.win_weight + pseudo_counts / 2
    observations = Observations(
        pairs.a, pairs.b, total_weight, win_weight, np.empty((0, len(total_weight)))
    )
    is_fixed = np.zeros(n, bool)
    is_fixed[np.unique(groups, return_index=True)[1]] = True
    posterior = Posterior(
        n, observations, observations.select_rows(slice(0)), np.zeros(n), is_fixed
    )
    return solve_strengths(posterior, initial_strengths), groups
