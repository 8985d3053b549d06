"""Comparisons of models: win rates by opponent and by category, and the Pareto frontier."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from leitai.rating.analysis.dataset import (
    compute_win_rates,
    encode_rated_votes,
    predict_win_rates,
    to_nullable_list,
)
from leitai.rating.encoding import encode_names, encode_winners
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.scale import FloatArray, sum_by_index


@dataclass(frozen=True)
class HeadToHead:
    """Square matrices in leaderboard order. Each cell is the row's result against the column."""

    models: list[str]
    votes: list[list[int]]
    wins: list[list[int]]
    """The transpose holds the losses. The remaining votes are ties or both bad."""
    observed: list[list[float | None]]
    """The win rate, with a tie as half a win. None for a pair without votes."""
    predicted: list[list[float | None]]
    """The win rate that the ratings predict. None for a pair that no chain of votes connects."""


@dataclass(frozen=True)
class CategoryRates:
    """Matrices with a row for each model, in leaderboard order, and a column for each category."""

    models: list[str]
    categories: list[str]
    """In descending order of vote count."""
    votes: list[list[int]]
    observed: list[list[float | None]]
    """The win rate, with a tie as half a win. None if the model has no vote in the category."""
    predicted: list[list[float | None]]
    """The win rate that the overall ratings predict against the same opponents. Comparing
    `observed` with it separates strength in a category from having had weak opponents.
    """


@dataclass(frozen=True)
class Offer:
    """One model's rating with its 95% interval, and its `amount` of a score such as cost."""

    model: str
    amount: float
    rating: float
    lower: float
    upper: float
    on_frontier: bool
    """Whether the model is Pareto-optimal: no other has at least its rating for a lower amount, or
    a higher rating for the same amount.
    """


def compute_head_to_head(
    votes: pl.DataFrame, leaderboard: Leaderboard, models: Sequence[str] | None = None
) -> HeadToHead:
    """Compute the head-to-head matrices of `models`, or of all models on `leaderboard`."""
    rated_votes = encode_rated_votes(votes, leaderboard, models)
    n, total_weight = len(rated_votes.models), rated_votes.total_weight
    cell_indices = (rated_votes.a * n + rated_votes.b) * 4 + encode_winners(rated_votes.table)
    outcome_counts = (
        sum_by_index(cell_indices, rated_votes.count, 4 * n * n).astype(np.int64).reshape(n, n, 4)
    )
    vote_counts = outcome_counts.sum(axis=2)
    pair_weights = rated_votes.sum_by_ordered_pair(total_weight)
    win_weights = rated_votes.sum_by_ordered_pair(total_weight * rated_votes.outcome)
    predicted = predict_win_rates(leaderboard, rated_votes.models)
    return HeadToHead(
        models=rated_votes.models,
        votes=(vote_counts + vote_counts.T).tolist(),
        wins=(outcome_counts[:, :, 0] + outcome_counts[:, :, 1].T).tolist(),
        observed=compute_win_rates(
            win_weights + (pair_weights - win_weights).T, pair_weights + pair_weights.T
        ),
        predicted=to_nullable_list(predicted, ~np.isnan(predicted)),
    )


def compute_category_rates(
    votes: pl.DataFrame, leaderboard: Leaderboard, max_categories: int = 50
) -> CategoryRates:
    """Compute each model's win rates in the `max_categories` categories with the most votes."""
    rated_votes = encode_rated_votes(votes, leaderboard, columns=["category"])
    null_categories = pl.Series([None], dtype=pl.Categorical).new_from_index(
        0, len(rated_votes.table)
    )
    names, (category_indices,) = encode_names(
        rated_votes.table.get_column("category", default=null_categories)
    )
    category_counts = sum_by_index(category_indices + 1, rated_votes.count, len(names) + 1)[1:]
    top_categories = np.argsort(-category_counts, kind="stable")[:max_categories]
    # An extra column collects the votes with no category or with a less frequent one.
    n, column_count = len(rated_votes.models), len(top_categories) + 1
    column_by_category = np.full(len(names) + 1, column_count - 1, np.int32)
    column_by_category[top_categories] = np.arange(column_count - 1)
    cells_by_side = [
        side * column_count + column_by_category[category_indices]
        for side in (rated_votes.a, rated_votes.b)
    ]

    def sum_by_side(values: FloatArray) -> list[FloatArray]:
        return [
            sum_by_index(side, values, n * column_count).reshape(n, column_count)[:, :-1]
            for side in cells_by_side
        ]

    total_weight, side_weights = rated_votes.total_weight, sum_by_side(rated_votes.total_weight)

    def compute_rates(outcome: FloatArray) -> list[list[float | None]]:
        won_as_a, lost_as_b = sum_by_side(total_weight * outcome)
        return compute_win_rates(
            won_as_a + side_weights[1] - lost_as_b, side_weights[0] + side_weights[1]
        )

    predicted = np.nan_to_num(predict_win_rates(leaderboard, rated_votes.models), nan=0.5)
    return CategoryRates(
        models=rated_votes.models,
        categories=[names[index] for index in top_categories],
        votes=np.add(*sum_by_side(rated_votes.count)).astype(np.int64).tolist(),
        observed=compute_rates(rated_votes.outcome),
        predicted=compute_rates(predicted.take(rated_votes.a * n + rated_votes.b)),
    )


def compute_pareto_frontier(leaderboard: Leaderboard, score_name: str) -> list[Offer]:
    """List the models that have the score `score_name`, such as `cost`, by ascending amount.

    Only the largest connected group is compared. A provisional model is never on the frontier.
    """
    standings = [
        standing
        for standing in leaderboard
        if score_name in standing.scores and standing.group == 1
    ]
    standings.sort(key=lambda standing: (standing.scores[score_name], -standing.rating))
    points, last_frontier_point = [], (-math.inf, -math.inf)
    for standing in standings:
        amount = standing.scores[score_name]
        is_on_frontier = not standing.provisional and (
            standing.rating > last_frontier_point[0]
            or (standing.rating, amount) == last_frontier_point
        )
        if is_on_frontier:
            last_frontier_point = standing.rating, amount
        points.append(
            Offer(
                standing.model,
                amount,
                standing.rating,
                standing.lower,
                standing.upper,
                is_on_frontier,
            )
        )
    return points
