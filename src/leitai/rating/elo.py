"""Online Elo ratings, which are updated after each vote in the order of voting (Elo 1978).

A vote adds `K * weight * (score - expected score)` to a rating, where the expected score is the
logistic function of the rating difference. Unlike a Bradley-Terry fit, Elo does not assume constant
strengths, and depends on the order of the votes. A model's provisional votes do not move its
established opponents. After the last of them, the model is set to its performance rating.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Final

import numpy as np
import polars as pl

from leitai.core.errors import TooLargeError
from leitai.rating.encoding import encode_models, get_column_or_ones, get_outcomes
from leitai.rating.options import RankOptions
from leitai.rating.scale import POINTS_PER_LOGIT, FloatArray, IntArray, compute_win_probability
from leitai.rating.selection import is_ratable

MAX_VOTES: Final = 200_000_000
"""The limit per batch. With `count`, a small table can hold more votes than can be replayed."""
MAX_WEIGHT: Final = 10
"""A weight multiplies K, so one vote with a larger weight would far overshoot the true rating."""
HISTORY_COLUMNS: Final = ("elo_a_before", "elo_b_before", "elo_a_after", "elo_b_after")
_CHUNK_VOTES: Final = 4096
_HALF_SLOPE: Final = 0.5 / POINTS_PER_LOGIT


@dataclass
class Elo:
    """The current Elo ratings. A batch update gives exactly the result of single updates.

    Excluded votes and self-battles are skipped. Update a state with the votes of one source only,
    and keep a separate state for each category that needs its own ratings.
    """

    options: RankOptions = field(default_factory=RankOptions)
    ratings: dict[str, float] = field(default_factory=dict)
    votes: dict[str, int] = field(default_factory=dict)
    """Each model's vote count."""
    trials: dict[str, list[tuple[str, float, float]]] = field(default_factory=dict)
    """Each provisional model's votes so far, as (opponent, the model's score, weight)."""

    def update(self, votes: pl.DataFrame) -> None:
        """Apply the rows of the vote table `votes`, in order."""
        self._replay_votes(votes.filter(is_ratable(votes)), None)

    def history(self, votes: pl.DataFrame) -> pl.DataFrame:
        """Apply `votes` as `update` does, and return both ratings before and after each row.

        A skipped row has nulls.
        """
        is_rated = votes.select(is_ratable(votes)).to_series()
        rated_history = np.full((int(is_rated.sum()), 4), np.nan)
        self._replay_votes(votes.filter(is_rated), rated_history)
        history = np.full((len(votes), 4), np.nan)
        history[is_rated.to_numpy()] = rated_history
        return pl.DataFrame(history, schema=HISTORY_COLUMNS, orient="row", nan_to_null=True)

    def to_dict(self) -> dict[str, Any]:
        """Return a JSON-serializable copy of the state, for `from_dict`."""
        trials = {model: list(results) for model, results in self.trials.items()}
        return {"ratings": dict(self.ratings), "votes": dict(self.votes), "trials": trials}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any], options: RankOptions) -> Elo:
        """Restore the `state` that `to_dict` returned. `options` must be the same as before."""
        trials = {model: list(map(tuple, results)) for model, results in state["trials"].items()}
        return cls(options, dict(state["ratings"]), dict(state["votes"]), trials)

    def _replay_votes(self, votes: pl.DataFrame, history: FloatArray | None) -> None:
        """Apply the ratable `votes`, and write their `HISTORY_COLUMNS` to `history` if passed."""
        options = self.options
        models, a, b = encode_models(votes)
        n = len(models)
        outcome, weight = get_outcomes(votes), get_column_or_ones(votes, "weight")
        chunks = _iter_vote_chunks(get_column_or_ones(votes, "count"))
        for model in models:
            self.ratings.setdefault(model, options.initial.get(model, float(options.start)))
        ratings = [self.ratings[model] for model in models]
        vote_counts = np.array([self.votes.get(model, 0) for model in models], np.int64)
        constant_k_threshold = max(
            options.provisional, options.threshold * (options.k != options.k_new)
        )
        for rows in chunks:
            chunk_counts = np.bincount(a[rows], None, n) + np.bincount(b[rows], None, n)
            columns = a[rows].tolist(), b[rows].tolist(), outcome[rows].tolist()
            has_constant_k = (
                vote_counts[chunk_counts > 0].min() >= constant_k_threshold
                and (weight[rows] == 1).all()
            )
            if has_constant_k and history is None and not options.closeness:
                _apply_votes_with_constant_k(ratings, options.k, *columns)
            else:
                chunk = zip(*columns, weight[rows].clip(max=MAX_WEIGHT).tolist(), strict=True)
                chunk_history = self._apply_votes(models, ratings, vote_counts.tolist(), chunk)
                if history is not None:
                    _record_history(history, rows, np.reshape(chunk_history, (-1, 4)))
            vote_counts += chunk_counts
        self.ratings.update(zip(models, ratings, strict=True))
        self.votes.update(zip(models, vote_counts.tolist(), strict=True))

    def _apply_votes(
        self,
        models: tuple[str, ...],
        ratings: list[float],
        vote_counts: list[int],
        votes: Iterator[tuple[int, int, float, float]],
    ) -> list[float]:
        """Apply each (a, b, outcome, weight) to `ratings`, and return the flattened history."""
        options = self.options
        history: list[float] = []
        k, k_new, threshold = options.k, options.k_new, options.threshold
        provisional, closeness = options.provisional, options.closeness
        for a, b, outcome, weight in votes:
            rating_a, rating_b = ratings[a], ratings[b]
            count_a, count_b = vote_counts[a], vote_counts[b]
            # Side A's expected score minus side B's.
            margin = math.tanh((rating_a - rating_b) * _HALF_SLOPE)
            residual = (outcome - 0.5 - 0.5 * margin) * weight * (1 + closeness * (1 - abs(margin)))
            a_is_provisional, b_is_provisional = count_a < provisional, count_b < provisional
            if a_is_provisional or not b_is_provisional:
                ratings[a] += (k_new if count_a < threshold else k) * residual
            if b_is_provisional or not a_is_provisional:
                ratings[b] -= (k_new if count_b < threshold else k) * residual
            vote_counts[a], vote_counts[b] = count_a + 1, count_b + 1
            if a_is_provisional or b_is_provisional:
                for side, opponent, score in ((a, b, outcome), (b, a, 1 - outcome)):
                    if vote_counts[side] <= provisional:
                        results = self.trials.setdefault(models[side], [])
                        results.append((models[opponent], score, weight))
                if completed := [side for side in (a, b) if vote_counts[side] == provisional]:
                    self._set_performance_ratings(completed, models, ratings)
            history += (rating_a, rating_b, ratings[a], ratings[b])
        return history

    def _set_performance_ratings(
        self, model_indices: list[int], models: tuple[str, ...], ratings: list[float]
    ) -> None:
        """Set the performance ratings of `model_indices`, whose provisional period has ended.

        The opponents' current ratings are used. Two models that end with the same vote are each
        other's opponents, so they are solved together by fixed-point iteration with half steps.
        """
        rating_by_model = self.ratings | dict(zip(models, ratings, strict=True))
        results_by_model = {models[i]: self.trials.pop(models[i]) for i in model_indices}
        for _ in range(1 if len(model_indices) == 1 else 30):
            rating_by_model |= {
                model: rating_by_model[model]
                + (_compute_performance_rating(results, rating_by_model) - rating_by_model[model])
                / len(model_indices)
                for model, results in results_by_model.items()
            }
        for i in model_indices:
            ratings[i] = rating_by_model[models[i]]


def validate_replay_size(vote_count: int) -> None:
    """Raise `TooLargeError` if `vote_count` exceeds `MAX_VOTES`."""
    if vote_count > MAX_VOTES:
        raise TooLargeError(
            "Elo replays votes sequentially, and {count:,} votes exceed its limit of {limit:,}. "
            "Use the method bt.",
            code="too_many_votes_for_elo",
            count=vote_count,
            limit=MAX_VOTES,
        )


def _iter_vote_chunks(counts: FloatArray) -> Iterator[slice | IntArray]:
    """Yield the row index of every single vote, in chunks. Row `i` repeats `counts[i]` times."""
    vote_count = int(counts.sum())
    validate_replay_size(vote_count)
    starts = range(0, vote_count, _CHUNK_VOTES)
    if vote_count == len(counts):
        return (slice(start, start + _CHUNK_VOTES) for start in starts)
    row_ends = counts.astype(np.int64).cumsum()
    return (
        row_ends.searchsorted(np.arange(start, min(start + _CHUNK_VOTES, vote_count)), "right")
        for start in starts
    )


def _apply_votes_with_constant_k(
    ratings: list[float], k: float, a: list[int], b: list[int], outcomes: list[float]
) -> None:
    """Apply votes that all use `k`: a fast path with bit-identical results to `_apply_votes`."""
    tanh, half_slope = math.tanh, _HALF_SLOPE
    for i, j, outcome in zip(a, b, outcomes, strict=True):
        change = k * (outcome - 0.5 - 0.5 * tanh((ratings[i] - ratings[j]) * half_slope))
        ratings[i] += change
        ratings[j] -= change


def _record_history(history: FloatArray, rows: slice | IntArray, chunk_history: FloatArray) -> None:
    """Write `chunk_history` to `history[rows]`.

    A row of several votes gets the ratings before its first vote and after its last.
    """
    if isinstance(rows, slice):
        history[rows] = chunk_history
        return
    rows, first_indices, counts = np.unique(rows, return_index=True, return_counts=True)
    history[rows, :2] = np.where(
        np.isnan(history[rows, :2]), chunk_history[first_indices, :2], history[rows, :2]
    )
    history[rows, 2:] = chunk_history[first_indices + counts - 1, 2:]


def _compute_performance_rating(
    results: list[tuple[str, float, float]], rating_by_model: Mapping[str, float]
) -> float:
    """Return the rating whose expected score in `results` equals the observed score.

    This is the maximum-likelihood rating if the opponents' ratings are exact. A perfect or zero
    score is moved by half a vote, so that the result is finite.
    """
    opponent_ratings = np.array([rating_by_model[opponent] for opponent, _, _ in results])
    scores, weights = np.array([result[1:] for result in results]).T
    weights /= weights.sum()
    half_vote = 0.5 / max(len(results), 2)
    mean_score = np.clip(weights @ scores, half_vote, 1 - half_vote)
    difference = POINTS_PER_LOGIT * math.log(mean_score / (1 - mean_score))
    low, high = opponent_ratings.min() + difference, opponent_ratings.max() + difference
    # Bisection, not `scipy.optimize.brentq`: that would import SciPy for every Elo leaderboard, and
    # its different rounding would change all later ratings.
    while high - low > 1e-6 * max(1, abs(high) / 1e6):
        middle = (low + high) / 2
        logits = (middle - opponent_ratings) / POINTS_PER_LOGIT
        if weights @ compute_win_probability(logits) < mean_score:
            low = middle
        else:
            high = middle
    return float(low + high) / 2
