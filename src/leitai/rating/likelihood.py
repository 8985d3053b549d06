"""The Bradley-Terry and Davidson likelihoods, and the sums that form their derivatives.

Side A's logit is `d = strength[a] - strength[b] + effects @ covariates`. In Davidson's (1970)
model, a win, a loss and a tie have the odds `exp(d/2) : exp(-d/2) : exp(t)`. Bradley and Terry's
(1952) model has no third term, and counts a tie as half a win. The parameter vector holds the
strengths, then the effects, then `t`. Below, `z` is the gradient of `d` in the parameters.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Final

import numpy as np

from leitai.rating.encoding import compute_dot_product
from leitai.rating.scale import FloatArray, IntArray, sum_by_index, take_rows

CHUNK_ROWS: Final = 1 << 15
"""The number of rows processed at once, which is small enough to fit the CPU cache."""
_MAX_SAFE_LOGIT: Final = 300
"""Below this logit, `exp` cannot overflow, and the odds need no rescaling."""


@dataclass(frozen=True)
class Observations:
    """The rows of a likelihood. Of each row's `total_weight`, side A scored `win_weight`."""

    a: IntArray
    b: IntArray
    total_weight: FloatArray
    win_weight: FloatArray
    covariates: FloatArray
    tie_weight: FloatArray | None = None
    """The tied part of `total_weight`. Set only for Davidson's model."""

    def select_rows(self, rows: slice | IntArray) -> Observations:
        """Return the observations at `rows`."""
        a, b = (take_rows(side, rows).astype(np.intp, copy=False) for side in (self.a, self.b))
        return Observations(
            a,
            b,
            take_rows(self.total_weight, rows),
            take_rows(self.win_weight, rows),
            take_rows(self.covariates, rows),
            None if self.tie_weight is None else take_rows(self.tie_weight, rows),
        )

    def iter_chunks(self) -> Iterator[Observations]:
        """Yield the observations in chunks of `CHUNK_ROWS`."""
        return (
            self.select_rows(slice(start, start + CHUNK_ROWS))
            for start in range(0, len(self.a), CHUNK_ROWS)
        )


@dataclass(frozen=True)
class Predictions:
    """The predicted outcome of each row of some observations."""

    logit: FloatArray
    win_probability: FloatArray
    """Side A's expected score, with a tie worth 0.5."""
    loss_probability: FloatArray
    """Side B's expected score. `1 - win_probability` would round a tiny value to zero."""
    tie_probability: FloatArray | float
    normalizer: FloatArray
    """The summed odds of all outcomes, in units of `exp(log_scale)`."""
    log_scale: FloatArray | None
    """None if the unit is the odds of a loss."""

    @property
    def variance(self) -> FloatArray:
        """The variance of side A's score."""
        binomial_variance = self.win_probability * self.loss_probability
        if isinstance(self.tie_probability, float):
            return binomial_variance
        return binomial_variance - self.tie_probability / 4

    def compute_log_likelihood(self, observations: Observations) -> float:
        """Return the log-likelihood of the predicted `observations`, without `tie_weight * t`."""
        total_weight = observations.total_weight
        value = observations.win_weight @ self.logit - compute_dot_product(
            total_weight, np.log(self.normalizer)
        )
        if self.log_scale is not None:
            value -= compute_dot_product(total_weight, self.log_scale + self.logit / 2)
        return float(value)


def predict_outcomes(
    observations: Observations, parameters: FloatArray, model_count: int
) -> Predictions:
    """Predict each row of `observations`, by Davidson's model if they have a `tie_weight`."""
    logit = parameters.take(observations.a) - parameters.take(observations.b)
    if effect_count := len(observations.covariates):
        logit += parameters[model_count : model_count + effect_count] @ observations.covariates
    if observations.tie_weight is None and logit.max(initial=0) < _MAX_SAFE_LOGIT:
        win_probability = np.exp(logit)
        normalizer = 1 + win_probability
        loss_probability = 1 / normalizer
        win_probability *= loss_probability
        return Predictions(logit, win_probability, loss_probability, 0.0, normalizer, None)
    half_logit = logit / 2
    log_tie_odds = -np.inf if observations.tie_weight is None else parameters[-1]
    # Dividing the three odds by their maximum prevents overflow.
    log_scale = np.maximum(np.abs(half_logit), log_tie_odds)
    win_odds = np.exp(half_logit - log_scale)
    loss_odds = np.exp(-half_logit - log_scale)
    tie_odds = np.exp(log_tie_odds - log_scale)
    normalizer = win_odds + loss_odds + tie_odds
    return Predictions(
        logit,
        (win_odds + tie_odds / 2) / normalizer,
        (loss_odds + tie_odds / 2) / normalizer,
        tie_odds / normalizer,
        normalizer,
        log_scale,
    )


def sum_logit_gradients(
    observations: Observations, weights: FloatArray, model_count: int, size: int
) -> FloatArray:
    """Return the sum over rows of `weights * z`, for `size` parameters."""
    sums = sum_by_index(observations.a, weights, size) - sum_by_index(observations.b, weights, size)
    covariates = observations.covariates
    sums[model_count : model_count + len(covariates)] = covariates @ weights
    return sums


def sum_outer_products(
    observations: Observations, weights: FloatArray, model_count: int, size: int
) -> FloatArray:
    """Return the sum over rows of `weights * z z'`, for `size` parameters."""
    matrix = np.zeros((size, size))
    add_half_outer_products(matrix, observations, weights, model_count)
    return complete_symmetric_matrix(matrix, model_count)


def add_half_outer_products(
    matrix: FloatArray, observations: Observations, weights: FloatArray, model_count: int
) -> None:
    """Add half of the sum over rows of `weights * z z'` to `matrix`.

    `complete_symmetric_matrix` adds the other half, once for all chunks.
    """
    size = len(matrix)
    np.subtract.at(matrix.reshape(-1), observations.a * size + observations.b, weights)
    for index, covariate in enumerate(observations.covariates):
        weighted, row = weights * covariate, matrix[model_count + index]
        np.add.at(row, observations.a, weighted)
        np.subtract.at(row, observations.b, weighted)
        row[model_count : model_count + index] += observations.covariates[:index] @ weighted
        row[model_count + index] += covariate @ weighted / 2


def add_tie_terms(
    matrix: FloatArray,
    observations: Observations,
    cross_weights: FloatArray,
    diagonal_term: float,
    model_count: int,
) -> None:
    """Add the row of Davidson's tie parameter to `matrix`, which is still a sum of halves."""
    matrix[-1] += sum_logit_gradients(observations, cross_weights, model_count, len(matrix))
    matrix[-1, -1] += diagonal_term / 2


def complete_symmetric_matrix(matrix: FloatArray, model_count: int) -> FloatArray:
    """Complete a sum of halves in place, and return it.

    The result is symmetric, and each row of its block of strengths sums to zero.
    """
    matrix += matrix.T
    matrix[np.diag_indices(model_count)] -= matrix[:model_count, :model_count].sum(axis=1)
    return matrix
