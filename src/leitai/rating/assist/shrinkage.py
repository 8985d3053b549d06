"""Shrinkage of the human strengths toward the judges' prediction, as far as the two agree.

This is the small-area model of Fay and Herriot (1979), in log-odds:

    true human strength = intercept + sum of slope * judge's true strength + deviation

Both sides are assumed to be measured with known, correlated normal errors. The slopes and the
standard deviation of the deviations (sigma) are integrated out, so a judge that predicts nothing
has no influence. A few deviations may be far larger than the rest (Chakraborty, Datta and Mandal,
2016), so one misjudged model neither keeps the judge's error nor reduces the gain for the others.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from leitai.rating.scale import FloatArray

DIFFUSE_VARIANCE: Final = 1e3
"""The prior variance of a quantity that no vote measures."""
_MIN_VARIANCE: Final = 1e-9
"""A smaller variance is lost to rounding when it is added to `DIFFUSE_VARIANCE`."""
_SLOPE_MEAN: Final = 0.75
"""The prior mean of the slope. Judges tend to give the human order with wider gaps. The votes soon
outweigh this prior.
"""
_SLOPE_VARIANCE: Final = 0.75**2
_MIN_JUDGE_VARIANCE: Final = 0.25
_SIGMA_GRID: Final = np.geomspace(0.01, 3, 28)
"""The values of sigma that are integrated over: 2 to 520 rating points."""
_SIGMA_PRIOR_SCALE: Final = 0.3
_OUTLIER_ODDS: Final = 0.25
"""The prior odds that one of the models is an outlier."""
_OUTLIER_VARIANCE: Final = 1.0
_OUTLIER_FLAG_ODDS: Final = 2.0
"""The posterior odds of being an outlier above which a model is reported."""
_OUTLIER_EXCLUSION_ODDS: Final = 10.0
"""The posterior odds from which the judges are ignored for a model and another outlier is sought.
"""
_MAX_OUTLIERS: Final = 10


@dataclass(frozen=True)
class Estimate:
    """Strengths in log-odds, and the covariance of their errors."""

    mean: FloatArray
    covariance: FloatArray


@dataclass(frozen=True)
class ShrinkageResult:
    """The human strengths, up to a common constant, and each judge's posterior mean slope."""

    estimate: Estimate
    slopes: FloatArray
    outliers: tuple[int, ...]
    """The indices of the models on which the human votes clearly disagree with the judges."""


def denoise_estimate(judge: Estimate, diffuse_covariance: FloatArray) -> Estimate:
    """Shrink the strengths in `judge` toward their mean, so that they can serve as regressors.

    The result is the posterior under independent normal priors whose variance is estimated from the
    strengths. `diffuse_covariance` covers what the judge's votes do not measure, such as the mean.
    """
    identity = np.eye(len(judge.mean))
    observed_variance = np.average(judge.mean**2, weights=1 / (1 + judge.covariance.diagonal()))
    prior_variance = max(float(observed_variance), _MIN_JUDGE_VARIANCE)
    gain = prior_variance * np.linalg.inv(
        judge.covariance + diffuse_covariance + prior_variance * identity
    )
    return Estimate(gain @ judge.mean, prior_variance * (identity - gain))


def shrink_estimate(
    human: Estimate,
    diffuse_covariance: FloatArray,
    judges: Sequence[Estimate],
    error_loadings: Sequence[FloatArray],
) -> ShrinkageResult:
    """Compute the posterior of the human strengths from `human` and the denoised `judges`.

    `diffuse_covariance` covers what the human votes do not measure. In addition to its own error,
    `human.mean` contains `error_loadings[j]` times the error of judge j.
    """
    # A variance far above the diffuse one adds nothing, and causes rounding errors in the rest.
    excess = np.sqrt(human.covariance.diagonal().clip(DIFFUSE_VARIANCE**2)) / DIFFUSE_VARIANCE
    human = Estimate(human.mean, human.covariance / np.outer(excess, excess) + diffuse_covariance)
    predictors = np.column_stack([judge.mean for judge in judges])
    prior_slope, slope_variance = _SLOPE_MEAN / len(judges), _SLOPE_VARIANCE / len(judges)
    residual = human.mean - prior_slope * predictors.sum(axis=1)

    # The judges' errors scale with the slopes, so the first iteration only estimates the slopes.
    slopes = np.full(len(judges), prior_slope)
    outliers: list[int] = []
    for iteration in range(_MAX_OUTLIERS + 1):
        error_covariance, cross_covariance, residual_covariance = _compute_error_covariances(
            human, judges, error_loadings, slopes
        )
        residual_covariance += slope_variance * predictors @ predictors.T
        residual_covariance[outliers, outliers] += DIFFUSE_VARIANCE
        mixture = _Mixture(residual_covariance, residual)
        slopes = prior_slope + slope_variance * predictors.T @ mixture.negative_gradient
        if iteration == 0:
            continue
        if mixture.outlier_odds > _OUTLIER_FLAG_ODDS:
            outliers.append(mixture.outlier_index)
        if mixture.outlier_odds < _OUTLIER_EXCLUSION_ODDS:
            break

    covariance = (
        error_covariance
        - cross_covariance @ mixture.compute_information_matrix() @ cross_covariance.T
        + _MIN_VARIANCE * np.eye(len(error_covariance))
    )
    return ShrinkageResult(
        Estimate(human.mean - cross_covariance @ mixture.negative_gradient, covariance),
        slopes,
        tuple(outliers),
    )


def _compute_error_covariances(
    human: Estimate,
    judges: Sequence[Estimate],
    error_loadings: Sequence[FloatArray],
    slopes: FloatArray,
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return Var(e), Cov(e, r) and Var(r) for the human error e and the regression residual r.

    The judges' errors may be correlated. Dividing each judge's covariance by its share of the
    summed errors gives an upper bound that holds for any correlation.
    """
    error_judge_covariances = [
        matrix @ judge.covariance for matrix, judge in zip(error_loadings, judges, strict=True)
    ]
    loaded_covariances = [
        covariance @ matrix.T
        for covariance, matrix in zip(error_judge_covariances, error_loadings, strict=True)
    ]
    judge_variances = slopes**2 * [judge.covariance.trace() for judge in judges]
    error_sizes = np.sqrt(
        judge_variances + [matrix.trace() for matrix in loaded_covariances] + 1e-12
    )
    error_covariance, cross_covariance, residual_covariance = (
        human.covariance.copy() for _ in range(3)
    )
    for j, (slope, inflation) in enumerate(
        zip(slopes, error_sizes.sum() / error_sizes, strict=True)
    ):
        cross_term = loaded_covariances[j] - slope * error_judge_covariances[j]
        error_covariance += inflation * loaded_covariances[j]
        cross_covariance += inflation * cross_term
        residual_covariance += inflation * (
            cross_term - slope * error_judge_covariances[j].T + slope**2 * judges[j].covariance
        )
    return error_covariance, cross_covariance, residual_covariance


class _Mixture:
    """The density of a normal `residual` with `covariance` + sigma² I and at most one outlier.

    One eigendecomposition serves every sigma, and each outlier is a rank-one update of it. The
    negative gradient and negative Hessian of the log density at `residual` give the posterior mean
    and covariance, as in Tweedie's formula. `outlier_odds` are the posterior odds of
    `outlier_index`, the most probable outlier, against there being none.
    """

    def __init__(self, covariance: FloatArray, residual: FloatArray) -> None:
        eigenvalues, self._eigenvectors = np.linalg.eigh(covariance)
        self._inverse_eigenvalues = 1 / (eigenvalues.clip(0) + _SIGMA_GRID[:, None] ** 2)
        self._gradients = (
            self._inverse_eigenvalues * (residual @ self._eigenvectors)
        ) @ self._eigenvectors.T
        variance_ratios = (
            1 + _OUTLIER_VARIANCE * self._inverse_eigenvalues @ (self._eigenvectors**2).T
        )
        self._outlier_means = _OUTLIER_VARIANCE * self._gradients / variance_ratios
        self._outlier_variances = _OUTLIER_VARIANCE / variance_ratios

        log_density = (
            np.log(self._inverse_eigenvalues).sum(axis=1) - self._gradients @ residual
        ) / 2
        log_density += _compute_log_sigma_prior(len(residual))
        outlier_log_odds = (
            np.log(_OUTLIER_ODDS / len(residual))
            + (self._outlier_means * self._gradients - np.log(variance_ratios)) / 2
        )
        log_probabilities = log_density[:, None] + np.column_stack(
            [outlier_log_odds, np.zeros(len(log_density))]
        )
        probabilities = np.exp(log_probabilities - log_probabilities.max())
        probabilities /= probabilities.sum()
        self._sigma_probabilities = probabilities.sum(axis=1)
        self._outlier_probabilities = probabilities[:, :-1]

        rotated_outlier_means = (
            self._outlier_probabilities * self._outlier_means
        ) @ self._eigenvectors
        self._gradient_corrections = (
            self._inverse_eigenvalues * rotated_outlier_means
        ) @ self._eigenvectors.T
        self.negative_gradient: FloatArray = (
            self._sigma_probabilities @ self._gradients - self._gradient_corrections.sum(axis=0)
        )

        probability_by_model = self._outlier_probabilities.sum(axis=0)
        self.outlier_index = int(probability_by_model.argmax())
        self.outlier_odds = float(
            probability_by_model[self.outlier_index] / (probabilities[:, -1].sum() + 1e-300)
        )

    def compute_information_matrix(self) -> FloatArray:
        """Compute the negative Hessian of the log density at the residual."""
        information = np.outer(self.negative_gradient, self.negative_gradient)
        for k in np.flatnonzero(self._sigma_probabilities > 1e-9):
            precision = (self._eigenvectors * self._inverse_eigenvalues[k]) @ self._eigenvectors.T
            gradient, correction = self._gradients[k], self._gradient_corrections[k]
            second_moments = self._outlier_probabilities[k] * (
                self._outlier_means[k] ** 2 + self._outlier_variances[k]
            )
            information += self._sigma_probabilities[k] * (precision - np.outer(gradient, gradient))
            information += (
                np.outer(gradient, correction)
                + np.outer(correction, gradient)
                - (precision * second_moments) @ precision
            )
        return information


def _compute_log_sigma_prior(model_count: int) -> FloatArray:
    """Evaluate a log half-Cauchy prior on `_SIGMA_GRID`, wider if `model_count` is below 8."""
    scale = _SIGMA_PRIOR_SCALE * max(1.0, 8 / model_count) ** 2
    return np.log(_SIGMA_GRID / (scale**2 + _SIGMA_GRID**2))
