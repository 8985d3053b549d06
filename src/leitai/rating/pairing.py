"""Adaptive pairing: sample the next pair of models by the expected information of its vote.

`WinMatrix` keeps a running Bradley-Terry fit, `compute_pair_utilities` scores every pair, and
`PairSampler` samples from those scores. The sampling depends only on earlier votes, so it leaves
the likelihood unchanged and the ratings need no correction for it.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Final, Literal, get_args

import numpy as np
import polars as pl

from leitai.core.errors import InputError
from leitai.core.votes import WINNERS, Winner
from leitai.rating.encoding import OUTCOME_BY_WINNER, encode_votes
from leitai.rating.likelihood import Observations
from leitai.rating.scale import (
    POINTS_PER_LOGIT,
    UNRATED_STANDARD_ERROR,
    FloatArray,
    IntArray,
    sum_by_index,
)
from leitai.rating.selection import drop_excluded_votes
from leitai.rating.solver import Posterior, limit_blas_threads

Goal = Literal["order", "best", "uniform"]
GOALS: Final[tuple[Goal, ...]] = get_args(Goal)

EXPLORATION_RATE: Final = 0.1
"""The share of samples that is uniform whatever the goal, so that every model gets battles."""
NEW_MODEL_VOTE_THRESHOLD: Final = 30
"""A model counts as new until it has this many votes."""
MIN_NEW_MODEL_SHARE: Final = 0.3
"""The minimum share of samples that include a new model, while there is one."""
_UTILITY_EXPONENT_BY_GOAL: Final = {"order": 3, "best": 2}
"""A pair's probability is proportional to its utility raised to this power, which favors the best
pairs without excluding the others.
"""

_PRIOR_PRECISION: Final = (POINTS_PER_LOGIT / UNRATED_STANDARD_ERROR) ** 2
_REFIT_GROWTH_FACTOR: Final = 1.1
"""The fit is stale once a model's vote count grows by this factor plus `_REFIT_MIN_NEW_VOTES`."""
_REFIT_MIN_NEW_VOTES: Final = 3


@dataclass(frozen=True)
class SampledPair:
    """Two models on random sides, and the probability of sampling them in either order."""

    model_a: str
    model_b: str
    probability: float


@dataclass(frozen=True)
class _PairDistribution:
    """The model indices of the pairs that can be sampled, and their probabilities."""

    a: IntArray
    b: IntArray
    probabilities: FloatArray
    cumulative_probabilities: FloatArray


class WinMatrix:
    """The weighted wins of each model against each other, and whether their fit is stale."""

    def __init__(self, votes: pl.DataFrame | None) -> None:
        self.names: list[str] = []
        self.vote_counts: FloatArray = np.zeros(0)
        """The number of votes of each model."""
        self.is_stale = True
        self._index_by_name: dict[str, int] = {}
        self._win_weights: FloatArray = np.zeros((0, 0))
        self._strengths: FloatArray = np.zeros(0)
        self._refit_thresholds: FloatArray = np.zeros(0)
        self._tie_weight = 0.0
        if votes is not None and len(votes):
            encoded = encode_votes(drop_excluded_votes(votes)[0])
            n = len(self.get_or_create_indices(encoded.models))
            a, b, count, outcome = encoded.a, encoded.b, encoded.count, encoded.outcome
            self.vote_counts = sum_by_index(a, count, n) + sum_by_index(b, count, n)
            np.add.at(self._win_weights, (a, b), encoded.total_weight * outcome)
            np.add.at(self._win_weights, (b, a), encoded.total_weight * (1 - outcome))
            self._tie_weight = float(encoded.total_weight @ (4 * outcome * (1 - outcome)))

    def get_or_create_indices(self, names: Sequence[str]) -> IntArray:
        """Return the index in `self.names` of each of `names`, appending those that are missing."""
        if new_names := sorted(set(names) - self._index_by_name.keys()):
            self._index_by_name.update(
                (name, index) for index, name in enumerate(new_names, len(self.names))
            )
            self.names += new_names
            self._win_weights, self._strengths, self._refit_thresholds, self.vote_counts = (
                np.pad(array, (0, len(new_names)))
                for array in (
                    self._win_weights,
                    self._strengths,
                    self._refit_thresholds,
                    self.vote_counts,
                )
            )
            self.is_stale = True
        return np.array([self._index_by_name[name] for name in names], np.intp)

    def record_vote(self, model_a: str, model_b: str, winner: Winner) -> None:
        """Add one vote. A vote between a model and itself is ignored."""
        if winner not in WINNERS:
            raise InputError(
                "winner is {winner!r}. Use one of: {choices}.",
                code="invalid_recorded_winner",
                winner=winner,
                choices=WINNERS,
            )
        a, b = self.get_or_create_indices((model_a, model_b)).tolist()
        if a == b:
            return
        outcome = OUTCOME_BY_WINNER[WINNERS.index(winner)]
        self._tie_weight += outcome == 0.5
        for model, opponent, win_weight in ((a, b, outcome), (b, a, 1 - outcome)):
            self._win_weights[model, opponent] += win_weight
            self.vote_counts[model] += 1
            self.is_stale |= bool(self.vote_counts[model] >= self._refit_thresholds[model])

    def mark_current(self) -> None:
        """Clear `is_stale`, and set the vote counts at which the fit next becomes stale."""
        self._refit_thresholds = _REFIT_GROWTH_FACTOR * self.vote_counts + _REFIT_MIN_NEW_VOTES
        self.is_stale = False

    def fit_strengths(self) -> tuple[FloatArray, FloatArray]:
        """Fit Bradley-Terry, and return the strengths in log-odds and their covariance.

        Votes are assumed to be independent. A wide normal prior covers models with few or no votes.
        """
        model_count, pair_weights = len(self.names), self._win_weights + self._win_weights.T
        a, b = np.nonzero(np.triu(pair_weights))
        # Ties make a vote's outcome vary less than the likelihood assumes.
        inverse_dispersion = 1 / max(1 - self._tie_weight / (self._win_weights.sum() + 10), 0.25)
        observations = Observations(
            a,
            b,
            inverse_dispersion * pair_weights[a, b],
            inverse_dispersion * self._win_weights[a, b],
            np.empty((0, len(a))),
        )
        pseudo_observations = Observations(a[:0], b[:0], np.zeros(0), np.zeros(0), np.empty((0, 0)))
        ridge, is_fixed = np.full(model_count, _PRIOR_PRECISION), np.zeros(model_count, bool)
        posterior = Posterior(model_count, observations, pseudo_observations, ridge, is_fixed)
        self._strengths, information = posterior.solve_parameters(self._strengths)
        self.mark_current()
        return self._strengths, np.linalg.inv(information).astype(np.float64, copy=False)


class PairSampler:
    """Samples pairs of `models` for a `goal`: learn their `order`, find the `best`, or `uniform`.

    `weights` maps a model to its sampling weight, and `votes` is the initial vote table. Models
    that appear only in `votes` inform the fit but are not sampled. A sampler is not thread-safe.
    """

    def __init__(
        self,
        models: Iterable[str] = (),
        goal: Goal = "order",
        weights: Mapping[str, float] | None = None,
        votes: pl.DataFrame | None = None,
    ) -> None:
        if goal not in GOALS:
            raise InputError(
                "goal is {goal!r}. Use one of: {choices}.",
                code="invalid_pairing_goal",
                goal=goal,
                choices=GOALS,
            )
        self._goal: Goal = goal
        self._win_matrix = WinMatrix(votes)
        self._models: dict[str, None] = {}
        self._weights: dict[str, float] = {}
        self._utilities: FloatArray | None = None
        self._cached_distribution: tuple[tuple[str, ...], _PairDistribution] | None = None
        for model in models:
            self.add_model(model)
        for model, weight in (weights or {}).items():
            self.set_weight(model, weight)

    @property
    def models(self) -> tuple[str, ...]:
        """The models that are sampled when a call specifies neither `models` nor `pairs`."""
        return tuple(self._models)

    def add_model(self, model: str) -> None:
        """Add `model` to the models that are sampled."""
        if model in self._models:
            raise InputError(
                "The model {model!r} has already been added.",
                code="model_already_added",
                model=model,
            )
        self._models[model] = None

    def set_weight(self, model: str, weight: float) -> None:
        """Sample `model` about `weight` times as often as a typical model, or never if it is 0."""
        if not (isinstance(weight, Real) and 0 <= float(weight) < math.inf):
            raise InputError(
                "The weight of {model!r} is {weight!r}. Use a finite number of 0 or more.",
                code="invalid_sampling_weight",
                model=model,
                weight=weight,
            )
        self._weights[model] = float(weight)
        self._cached_distribution = None

    def record_vote(self, model_a: str, model_b: str, winner: Winner) -> None:
        """Update the fit's data with one vote."""
        self._win_matrix.record_vote(model_a, model_b, winner)

    def sample_pair(
        self,
        rng: np.random.Generator,
        models: Iterable[str] | None = None,
        pairs: Iterable[tuple[str, str]] | None = None,
    ) -> SampledPair:
        """Sample a pair, restricted to `models` and to `pairs` if they are not None."""
        distribution = self._get_distribution(models, pairs)
        cumulative = distribution.cumulative_probabilities
        index = cumulative.searchsorted(rng.random() * cumulative[-1], side="right")
        names = self._win_matrix.names
        a, b = names[distribution.a[index]], names[distribution.b[index]]
        sides = (a, b) if rng.random() < 0.5 else (b, a)
        return SampledPair(*sides, float(distribution.probabilities[index]))

    def get_probabilities(
        self, models: Iterable[str] | None = None, pairs: Iterable[tuple[str, str]] | None = None
    ) -> dict[tuple[str, str], float]:
        """Return each pair's current probability in `sample_pair`, keyed by its sorted names."""
        distribution, names = self._get_distribution(models, pairs), self._win_matrix.names
        return {
            (min(names[a], names[b]), max(names[a], names[b])): probability
            for a, b, probability in zip(
                distribution.a, distribution.b, distribution.probabilities.tolist(), strict=True
            )
        }

    def _get_distribution(
        self, models: Iterable[str] | None, pairs: Iterable[tuple[str, str]] | None
    ) -> _PairDistribution:
        if pairs is not None:
            return self._build_distribution(*self._encode_pairs(pairs, models))
        names = tuple(self._models if models is None else models)
        if (
            self._cached_distribution is None
            or self._cached_distribution[0] != names
            or self._win_matrix.is_stale
        ):
            model_indices = np.unique(self._win_matrix.get_or_create_indices(names))
            first, second = np.triu_indices(len(model_indices), 1)
            self._cached_distribution = (
                names,
                self._build_distribution(model_indices[first], model_indices[second]),
            )
        return self._cached_distribution[1]

    def _encode_pairs(
        self, pairs: Iterable[tuple[str, str]], models: Iterable[str] | None
    ) -> tuple[IntArray, IntArray]:
        """Return the model indices of the distinct unordered `pairs` that are among `models`."""
        pair_indices = self._win_matrix.get_or_create_indices(
            [name for pair in pairs for name in pair]
        ).reshape(-1, 2)
        if models is not None:
            pair_indices = pair_indices[
                np.isin(pair_indices, self._win_matrix.get_or_create_indices(list(models))).all(
                    axis=1
                )
            ]
        model_count = max(len(self._win_matrix.names), 1)
        a, b = np.divmod(
            np.unique(pair_indices.min(axis=1) * model_count + pair_indices.max(axis=1)),
            model_count,
        )
        return a[a != b], b[a != b]

    def _build_distribution(self, a: IntArray, b: IntArray) -> _PairDistribution:
        weights = np.array([self._weights.get(name, 1.0) for name in self._win_matrix.names])
        if not weights.all():
            is_eligible = (weights[a] > 0) & (weights[b] > 0)
            a, b = a[is_eligible], b[is_eligible]
        if not len(a):
            raise InputError(
                "A battle needs two models, and fewer than two are available.",
                code="no_pair_available",
            )
        probabilities = self._compute_goal_probabilities(a, b)
        if self._weights:
            probabilities = _apply_model_weights(probabilities, a, b, weights)
        return _PairDistribution(a, b, probabilities, probabilities.cumsum())

    def _compute_goal_probabilities(self, a: IntArray, b: IntArray) -> FloatArray:
        if self._goal == "uniform":
            self._win_matrix.mark_current()
            return np.full(len(a), 1 / len(a))
        if self._utilities is None or self._win_matrix.is_stale:
            with limit_blas_threads():
                strengths, covariance = self._win_matrix.fit_strengths()
                self._utilities = compute_pair_utilities(strengths, covariance, self._goal)
            self._cached_distribution = None
        utilities = self._utilities[a, b].clip(1e-200)
        utilities = (utilities / utilities.max()).clip(1e-30)
        scores = utilities ** _UTILITY_EXPONENT_BY_GOAL[self._goal]
        floor = EXPLORATION_RATE / len(a)
        probabilities: FloatArray = (1 - EXPLORATION_RATE) * scores / scores.sum() + floor
        is_new = self._win_matrix.vote_counts < NEW_MODEL_VOTE_THRESHOLD
        new_model_utilities = utilities * (is_new[a] | is_new[b])
        new_model_share = probabilities @ (new_model_utilities > 0)
        if 0 < new_model_share < MIN_NEW_MODEL_SHARE:
            # Only the probability above the exploration floor is redistributed.
            above_floor = probabilities - floor
            moved_fraction = (MIN_NEW_MODEL_SHARE - new_model_share) / (
                1 - EXPLORATION_RATE - above_floor @ (new_model_utilities > 0)
            )
            probabilities += moved_fraction * (
                (1 - EXPLORATION_RATE) * new_model_utilities / new_model_utilities.sum()
                - above_floor
            )
        return probabilities


def compute_pair_utilities(
    strengths: FloatArray, covariance: FloatArray, goal: Literal["order", "best"]
) -> FloatArray:
    """Compute the utility of one more vote on each pair of models, for `goal`.

    This is sequential L-optimal design (Chaloner and Verdinelli, 1995). The true strengths are
    assumed to be normal with mean `strengths` and `covariance`. The goal weights each difference
    between two strengths by how uncertain its sign is. A pair's utility is the weighted variance
    that one vote on it would remove from all differences, including those that involve other
    models.

    The result is symmetric with a zero diagonal, and only the ratios of its entries are meaningful.
    """
    differences = strengths[:, None] - strengths
    variances = _compute_pairwise_quadratic_form(covariance) + np.eye(len(strengths))
    log_weights = -(differences**2) / (2 * variances)
    np.fill_diagonal(log_weights, -np.inf)
    if goal == "best":
        # How fast the expected loss from picking the leader falls with each difference's variance.
        is_leader = np.arange(len(strengths)) == strengths.argmax()
        log_weights = np.where(
            is_leader[:, None] | is_leader, log_weights - np.log(variances) / 2, -np.inf
        )
    else:
        log_weights -= np.log(variances)
    # The floor keeps the products below out of the slow range of subnormal numbers.
    weights = np.exp((log_weights - log_weights.max()).clip(-50))

    weighted_covariance = covariance @ (np.diag(weights.sum(axis=1)) - weights) @ covariance
    information = 1 / (2 + 2 * np.cosh(differences))
    utilities: FloatArray = (
        _compute_pairwise_quadratic_form(weighted_covariance)
        * information
        / (1 + information * variances)
    )
    return utilities


def _compute_pairwise_quadratic_form(matrix: FloatArray) -> FloatArray:
    """Evaluate the quadratic form of `matrix` at every difference of two unit vectors."""
    diagonal = np.diag(matrix)
    form: FloatArray = (diagonal[:, None] + diagonal - matrix - matrix.T).clip(0)
    np.fill_diagonal(form, 0)
    return form


def _apply_model_weights(
    probabilities: FloatArray, a: IntArray, b: IntArray, weights: FloatArray
) -> FloatArray:
    """Multiply each model's odds of being sampled by its entry in `weights`.

    A goal alone would soon cancel that, because it avoids models with many votes. So a model with a
    weight above the median gets at least its weight times its odds under uniform sampling, and one
    below the median gets at most that.
    """
    model_count = len(weights)
    uniform_share = (sum_by_index(a, None, model_count) + sum_by_index(b, None, model_count)) / len(
        a
    )
    goal_share = sum_by_index(a, probabilities, model_count) + sum_by_index(
        b, probabilities, model_count
    )
    weights = (weights / np.median(weights[uniform_share > 0])).clip(1e-50, 1e50)
    odds_ratio = (uniform_share * (1 - goal_share)).clip(1e-12) / (
        goal_share * (1 - uniform_share)
    ).clip(1e-12)
    factors = weights * np.select(
        [weights > 1, weights < 1], [odds_ratio.clip(1), odds_ratio.clip(max=1)], 1
    )
    weighted: FloatArray = probabilities * factors[a] * factors[b]
    return weighted / float(weighted.sum())
