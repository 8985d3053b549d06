"""The estimate of human strengths that the shrinkage model takes as its measurement.

`compute_working_estimate` turns the human votes into an approximately normal estimate, and
`apply_residual_correction` reduces its sampling error with the verdicts on the same battles.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np
import polars as pl

from leitai.rating.assist.matching import match_shared_battles
from leitai.rating.assist.shrinkage import DIFFUSE_VARIANCE, Estimate
from leitai.rating.encoding import (
    EncodedVotes,
    compute_vote_weights,
    encode_names,
    get_column_or_ones,
    get_outcomes,
)
from leitai.rating.likelihood import (
    Observations,
    predict_outcomes,
    sum_logit_gradients,
    sum_outer_products,
)
from leitai.rating.scale import (
    MEAN_RATING,
    POINTS_PER_LOGIT,
    UNRATED_STANDARD_ERROR,
    BoolArray,
    FloatArray,
    IntArray,
    compute_win_probability,
    sum_by_index,
)
from leitai.rating.solver import Fit

_PRIOR_VOTES: Final = 3
"""The number of pseudo-votes, between equal models and without ties, in the dispersion estimate."""
_MAX_STEP_STANDARD_ERRORS: Final = 1.5
"""The maximum distance of the working estimate from the unassisted fit. A step from poor initial
strengths would otherwise overshoot.
"""
_MIN_SHARED_BATTLES: Final = 20
"""With fewer shared battles, the correlation of votes and verdicts cannot be estimated."""
_REGULARIZATION_VOTES: Final = 5
"""A judge's coefficient is shrunk as if this many more votes were uncorrelated with it."""


@dataclass(frozen=True)
class JudgeVotes:
    """A judge's votes, and the strengths and bias toward side A that predict them, in log-odds."""

    votes: pl.DataFrame
    strengths: FloatArray
    position_bias: float


@dataclass(frozen=True)
class _OrientedVotes:
    """Votes with `a < b`, regardless of the side on which each model was shown."""

    a: IntArray
    b: IntArray
    is_swapped: BoolArray
    outcome: FloatArray
    count: FloatArray
    weight: FloatArray
    """The weight of each vote, normalized to a mean of 1."""


def compute_working_estimate(
    votes: EncodedVotes, fit: Fit, initial_strengths: FloatArray
) -> Estimate:
    """Estimate the strengths by one Fisher scoring step from `initial_strengths`.

    The result is the working response of penalized quasi-likelihood (Breslow and Clayton, 1993). It
    assumes that `votes`, whose unassisted fit is `fit`, are independent.

    With few votes for each model, `fit` itself is not a normal measurement: its prior shrinks it,
    and its standard errors depend on its own errors. A regression on it would attenuate the judge's
    slope and hide the deviations. One step from good initial strengths has neither problem.
    """
    assert fit.optimum is not None
    n, total_weight = len(initial_strengths), votes.total_weight
    parameter_count = n + len(votes.covariates)
    tie_weights = None if fit.tie_rate is None else total_weight
    observations = Observations(
        votes.a, votes.b, total_weight, total_weight, votes.covariates, tie_weights
    )
    predicted = predict_outcomes(
        observations, np.r_[initial_strengths, fit.optimum.parameters[n:]], n
    )
    residual = votes.outcome - predicted.win_probability
    variance = predicted.variance.clip(1e-6 / (total_weight / 1e5).clip(1))

    information = sum_outer_products(observations, total_weight * variance, n, parameter_count)
    covariate_scales = (
        np.array([(x * x) @ total_weight for x in votes.covariates]) / total_weight.sum()
    )
    centering = _build_centering_matrix(fit.groups)
    # Centering removes each group's mean, which would amplify rounding errors if unconstrained.
    information[:n, :n] += np.eye(n) - centering
    bread = np.linalg.inv(
        information + np.diag(np.r_[np.zeros(n), covariate_scales] + 1 / DIFFUSE_VARIANCE**2)
    )
    bread = centering @ bread[:n]
    step = bread @ sum_logit_gradients(observations, total_weight * residual, n, parameter_count)
    mean = centering @ initial_strengths + step

    # Residuals are taken after the step, so that the initial error does not count as noise.
    residual -= variance * (step[votes.a] - step[votes.b])
    a, b = votes.a, votes.b
    leverage = votes.weight * variance * (bread[a, a] + bread[b, b] - bread[a, b] - bread[b, a])
    squared_weights = total_weight * votes.weight
    prior_squares = _PRIOR_VOTES * 0.25 * squared_weights.sum() / votes.count.sum()
    expected_squares = squared_weights @ (variance * (1 - leverage).clip(0))
    dispersion = (squared_weights @ residual**2 + prior_squares) / (
        expected_squares + prior_squares
    )
    # An unbeaten model has no residuals, but only ties and fractions can reduce the dispersion.
    tie_variance = squared_weights @ (votes.outcome * (1 - votes.outcome))
    dispersion = max(dispersion, 1 - tie_variance / (squared_weights @ variance))
    meat = sum_outer_products(
        observations, dispersion * squared_weights * variance, n, parameter_count
    )

    unassisted_mean = centering @ (fit.ratings - MEAN_RATING) / POINTS_PER_LOGIT
    standard_errors = (
        np.sqrt(((centering @ fit.covariance) * centering).sum(axis=1)) / POINTS_PER_LOGIT
    )
    standard_errors = standard_errors.clip(max=UNRATED_STANDARD_ERROR / POINTS_PER_LOGIT)
    max_distance = _MAX_STEP_STANDARD_ERRORS * standard_errors
    return Estimate(
        mean.clip(unassisted_mean - max_distance, unassisted_mean + max_distance),
        bread @ meat @ bread.T,
    )


def apply_residual_correction(
    models: tuple[str, ...],
    votes: pl.DataFrame,
    human_estimate: Estimate,
    initial_strengths: FloatArray,
    judges: Sequence[JudgeVotes],
) -> tuple[Estimate, list[FloatArray]]:
    """Reduce the sampling error of `human_estimate`, using judges' residuals as control variates.

    If a judge rates a model higher on the battles that have human votes than on all of its battles,
    the human votes probably overrate that model too. This is prediction-powered inference with a
    tuned coefficient (Angelopoulos, Duchi and Zrnic, 2023), taken as one Newton step. It assumes
    that the weighted `votes` are a random sample of the judged battles. A judge whose residuals are
    uncorrelated with the human residuals gets a coefficient near zero.

    `human_estimate` is the working estimate from `votes` at `initial_strengths`. Return the
    corrected estimate, and for each judge the matrix that maps that judge's error into it.
    """
    model_count, human_votes = len(models), _orient_votes(votes, models)
    judge_residuals, slopes, is_shared = np.zeros((3, len(judges), len(votes)))
    max_battle_count = 0
    for j, judge in enumerate(judges):
        human_indices, judge_indices, battle_count = match_shared_battles(votes, judge.votes)
        if battle_count >= _MIN_SHARED_BATTLES:
            is_shared[j] = human_indices >= 0
            max_battle_count = max(max_battle_count, battle_count)
            battle_residuals = _compute_battle_residuals(judge, judge_indices, battle_count, models)
            judge_residuals[j], slopes[j] = battle_residuals[:, human_indices] * is_shared[j]
    if not max_battle_count:
        return human_estimate, [np.zeros((model_count, model_count))] * len(judges)

    expected = compute_win_probability(
        initial_strengths[human_votes.a] - initial_strengths[human_votes.b]
    )
    residual, total_weight = human_votes.outcome - expected, human_votes.count * human_votes.weight
    squared_weights = total_weight * human_votes.weight * is_shared.any(axis=0)
    effective_size = min(
        float(squared_weights.sum() ** 2 / (squared_weights @ human_votes.weight**2)),
        max_battle_count,
    )
    moments = judge_residuals * squared_weights
    coefficients = np.linalg.lstsq(moments @ judge_residuals.T, moments @ residual, rcond=1e-6)[0]
    coefficients *= effective_size / (effective_size + _REGULARIZATION_VOTES * len(judges))
    explained = coefficients @ judge_residuals

    unexplained_share = float(
        squared_weights @ (residual - explained) ** 2 / (squared_weights @ residual**2 + 1e-12)
    )
    unexplained_share = min(unexplained_share * (1 + 2 * len(judges) / effective_size), 1)
    model_squared_weights = _sum_by_model(
        human_votes, total_weight * human_votes.weight, model_count
    ).clip(1e-12)
    shared_squared_weights = _sum_by_model(human_votes, squared_weights, model_count)
    explained_share = 1 - max(unexplained_share, 0.02)
    error_scale = np.sqrt(1 - explained_share * shared_squared_weights / model_squared_weights)

    vote_information = total_weight * expected * (1 - expected)
    information = _compute_information_matrix(human_votes, vote_information, model_count)
    bread = np.linalg.inv(information + np.eye(model_count) / 20)
    explained_as_a = sum_by_index(human_votes.a, total_weight * explained, model_count)
    explained_as_b = sum_by_index(human_votes.b, total_weight * explained, model_count)
    return (
        Estimate(
            human_estimate.mean - bread @ (explained_as_a - explained_as_b),
            error_scale * human_estimate.covariance * error_scale[:, None],
        ),
        [
            bread @ _compute_information_matrix(human_votes, judge_weights, model_count)
            for judge_weights in coefficients[:, None] * total_weight * slopes
        ],
    )


def _orient_votes(votes: pl.DataFrame, models: tuple[str, ...]) -> _OrientedVotes:
    """Encode `votes` as arrays whose model indices refer to the sorted tuple `models`."""
    names, (a, b) = encode_names(votes["model_a"], votes["model_b"])
    model_indices = np.searchsorted(models, names)
    a, b, outcome = model_indices[a], model_indices[b], get_outcomes(votes)
    count, weight = get_column_or_ones(votes, "count"), compute_vote_weights(votes)
    outcome = np.where(a < b, outcome, 1 - outcome)
    weight = weight * (count.sum() / (count @ weight))
    return _OrientedVotes(np.minimum(a, b), np.maximum(a, b), a > b, outcome, count, weight)


def _build_centering_matrix(groups: IntArray) -> FloatArray:
    is_same_group = groups == groups[:, None]
    centering: FloatArray = np.eye(len(groups)) - is_same_group / is_same_group.sum(axis=1)
    return centering


def _compute_battle_residuals(
    judge: JudgeVotes, battle_indices: IntArray, battle_count: int, models: tuple[str, ...]
) -> FloatArray:
    """Return two rows: each shared battle's mean judge residual, and its slope in the strengths."""
    verdicts = _orient_votes(judge.votes.filter(battle_indices >= 0), models)
    battle_indices = battle_indices[battle_indices >= 0]
    position_bias = np.where(verdicts.is_swapped, -judge.position_bias, judge.position_bias)
    expected = compute_win_probability(
        judge.strengths[verdicts.a] - judge.strengths[verdicts.b] + position_bias
    )
    total_weight = verdicts.count * verdicts.weight
    terms = (verdicts.outcome - expected, expected * (1 - expected))
    return np.array(
        [
            sum_by_index(battle_indices, total_weight * term, battle_count)
            / sum_by_index(battle_indices, total_weight, battle_count)
            for term in terms
        ]
    )


def _sum_by_model(votes: _OrientedVotes, values: FloatArray, model_count: int) -> FloatArray:
    return sum_by_index(votes.a, values, model_count) + sum_by_index(votes.b, values, model_count)


def _compute_information_matrix(
    votes: _OrientedVotes, values: FloatArray, model_count: int
) -> FloatArray:
    observations = Observations(votes.a, votes.b, values, values, np.empty((0, 0)))
    return sum_outer_products(observations, values, model_count, model_count)
