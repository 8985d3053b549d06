"""Maximum a posteriori estimation of ratings: the prior, the Newton solvers, and their result."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import chain
from typing import Final

import numpy as np
from threadpoolctl import ThreadpoolController
lazy from scipy.optimize import minimize
lazy from scipy.sparse import csr_array, diags_array

from leitai.core.errors import InputError
from leitai.rating.encoding import (
    EncodedVotes,
    PairTotals,
    find_strong_components,
    multiply_columns,
)
from leitai.rating.leaderboard import Effect
from leitai.rating.likelihood import (
    CHUNK_ROWS,
    Observations,
    add_half_outer_products,
    add_tie_terms,
    complete_symmetric_matrix,
    predict_outcomes,
    sum_logit_gradients,
)
from leitai.rating.scale import BoolArray, FloatArray, IntArray, sum_by_index

PRIOR_HALF_LIFE_VOTES: Final = 10
"""A model's pseudo-count is halved once it has this many wins and this many losses."""
_MAX_NEWTON_ITERATIONS: Final = 1000
_STEP_TOLERANCE: Final = 3e-5
"""Newton's method converges quadratically, so the error after a step this small is negligible."""
_GAIN_TOLERANCE: Final = 1e-6
"""A step with a smaller predicted gain is shorter than a thousandth of a standard error."""
_GRADIENT_TOLERANCE: Final = 1e-5
"""The gradient norm at which Newton-CG stops, with each strength in units of its standard error."""
_RELATIVE_ROUNDING_ERROR: Final = 1e-15
"""The rounding error of a sum, relative to the size of its terms."""


@dataclass(frozen=True)
class Optimum:
    """The fitted parameters, and the strengths' block of the inverse information matrix."""

    parameters: FloatArray
    inverse_information: FloatArray


@dataclass(frozen=True)
class Fit:
    """The result of any rating method: ratings in points for the sorted `models`."""

    models: tuple[str, ...]
    ratings: FloatArray
    covariance: FloatArray
    """Already inflated for a small number of voters or prompts, so normal quantiles apply."""
    groups: IntArray
    """Each model's connected component, from 0. Ratings are comparable only within one."""
    bounds: tuple[FloatArray, FloatArray] | None = None
    """The lower and upper bounds of the 95% intervals, if not derived from `covariance`."""
    effects: Mapping[str, Effect] = field(default_factory=dict)
    tie_rate: float | None = None
    notes: tuple[str, ...] = ()
    clustered: bool = False
    """Whether `covariance` is clustered by voter or prompt."""
    optimum: Optimum | None = None
    """Set only if `ratings` are the fitted strengths themselves, unlike Elo ratings."""


@dataclass(frozen=True)
class Posterior:
    """The posterior density: the likelihood of the votes and of the prior's pseudo-votes."""

    model_count: int
    observations: Observations
    pseudo_observations: Observations
    ridge: FloatArray
    """The precision of each parameter's zero-mean normal prior. It is 0 for the strengths."""
    fixed: BoolArray
    """Which parameters keep their initial value."""

    def compute_value_and_gradient(
        self, parameters: FloatArray, information: FloatArray | None
    ) -> tuple[float, FloatArray]:
        """Return the log-posterior and its gradient at `parameters`.

        `information`, if passed, must be all zeros, and is filled with the negative Hessian.
        """
        size, model_count = len(parameters), self.model_count
        gradient = -self.ridge * parameters
        value = gradient @ parameters / 2
        for chunk in chain(self.observations.iter_chunks(), self.pseudo_observations.iter_chunks()):
            weight = chunk.total_weight
            predictions = predict_outcomes(chunk, parameters, model_count)
            value += predictions.compute_log_likelihood(chunk)
            residuals = (
                chunk.win_weight * predictions.loss_probability
                - (weight - chunk.win_weight) * predictions.win_probability
            )
            gradient += sum_logit_gradients(chunk, residuals, model_count, size)
            if information is not None:
                add_half_outer_products(
                    information, chunk, multiply_columns(weight, predictions.variance), model_count
                )
            if chunk.tie_weight is not None:
                expected_ties = weight * predictions.tie_probability
                value += chunk.tie_weight.sum() * parameters[-1]
                gradient[-1] += chunk.tie_weight.sum() - expected_ties.sum()
                if information is not None:
                    cross_weights = expected_ties * (0.5 - predictions.win_probability)
                    diagonal_term = (expected_ties * (1 - predictions.tie_probability)).sum()
                    add_tie_terms(information, chunk, cross_weights, diagonal_term, model_count)
        gradient[self.fixed] = 0
        if information is not None:
            complete_symmetric_matrix(information, model_count)
            information[self.fixed] = information[:, self.fixed] = 0
            jitter = 1e-12 + _RELATIVE_ROUNDING_ERROR * information.diagonal()
            information[np.diag_indices(size)] += self.ridge + self.fixed + jitter
        return float(value), gradient

    def solve_parameters(self, start: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the parameters that maximize the posterior, and the information matrix there.

        Runs Newton's method from `start`, with step halving and damping. The log-posterior is
        concave, so the maximum is global.
        """
        size = len(start)
        parameters, step = start, np.zeros(size)
        best_value, previous_gain, trust_radius, rounding_error = -np.inf, np.inf, 20.0, 0.0
        for _ in range(_MAX_NEWTON_ITERATIONS):
            information = np.zeros((size, size))
            value, gradient = self.compute_value_and_gradient(parameters + step, information)
            if not value >= best_value - rounding_error:
                step /= 2
                trust_radius = np.abs(step).max() / 2
                continue
            parameters, best_value = parameters + step, value
            step[:] = np.linalg.solve(information, gradient)
            step_norm, gain = np.abs(step).max(), float(step @ gradient)
            if step_norm < _STEP_TOLERANCE:
                return parameters + step, information
            if _GAIN_TOLERANCE > gain > 0.9 * previous_gain:
                return parameters, information
            previous_gain = gain
            # With billions of votes, the rounding error of the value exceeds a short step's gain.
            total_weight = self.observations.total_weight.sum()
            magnitude = abs(best_value) + total_weight * (1 + np.ptp(parameters))
            rounding_error = 10 * _RELATIVE_ROUNDING_ERROR * magnitude
            if gain < 10 * rounding_error:
                # A step of this length is guaranteed to increase the value (Bach 2010).
                step *= np.log1p(2 * step_norm) / (2 * step_norm)
            elif step_norm > trust_radius:
                # Damping (Levenberg 1944) shortens the step only in directions of low curvature.
                damping = np.abs(gradient).max() / trust_radius * np.eye(size)
                step[:] = np.linalg.solve(information + damping, gradient)
                trust_radius *= 2
                continue
            if len(self.observations.a) > size**2 + CHUNK_ROWS:
                step = self._refine_step(parameters, step, information)
        raise InputError(
            "The ratings did not converge. Check anchors, weights and covariates for extreme "
            "values.",
            code="ratings_not_converged",
        )

    def _refine_step(
        self, parameters: FloatArray, step: FloatArray, information: FloatArray
    ) -> FloatArray:
        """Extend `step` with iterations that reuse `information`, which is slow for many rows."""
        previous_norm = predicted_norm = np.abs(step).max()
        while predicted_norm > _STEP_TOLERANCE / 4 and previous_norm > 4 * _STEP_TOLERANCE:
            _, gradient = self.compute_value_and_gradient(parameters + step, None)
            increment = np.linalg.solve(information, gradient)
            if not (norm := np.abs(increment).max()) < previous_norm / 4:
                break
            # Convergence is linear here: each increment shrinks by about the same factor.
            step, previous_norm, predicted_norm = step + increment, norm, norm**2 / previous_norm
        return step


def compute_pseudo_counts(votes: EncodedVotes, pairs: PairTotals) -> FloatArray:
    """Return the prior's number of tied pseudo-votes for each of `pairs`.

    Each model has one pseudo-vote, divided among its opponents in proportion to their votes. This
    approximates Firth's (1993) bias correction, and decays as the model gains both wins and losses.
    An unbeaten or winless set of models keeps one whole pseudo-vote against the other models.

    The prior shrinks opponents towards each other, not towards a mean. So a model with a single
    opponent carries no information about the other models, and does not change their ratings.
    """
    n = pairs.model_count
    margin = votes.outcome - 0.5
    decisive_weight = 2 * pairs.sum_by_pair(
        multiply_columns(votes.total_weight, np.abs(margin, out=margin))
    )
    net_wins = 2 * pairs.win_weight - pairs.total_weight
    min_of_wins_and_losses = (
        pairs.sum_by_model(decisive_weight, decisive_weight)
        - np.abs(pairs.sum_by_model(net_wins, -net_wins))
    ) / 2
    count_per_vote = (
        1
        / (1 + min_of_wins_and_losses / PRIOR_HALF_LIFE_VOTES)
        / pairs.sum_by_model(pairs.total_weight, pairs.total_weight)
    )
    pseudo_counts: FloatArray = pairs.total_weight * (
        count_per_vote[pairs.a] + count_per_vote[pairs.b]
    )

    components = find_strong_components(pairs)
    cut_pairs = np.flatnonzero(components[pairs.a] != components[pairs.b])
    component_a, component_b = components[pairs.a[cut_pairs]], components[pairs.b[cut_pairs]]
    weight = pairs.total_weight[cut_pairs]
    cut_weight = sum_by_index(component_a, weight, n) + sum_by_index(component_b, weight, n)
    min_counts = weight / np.minimum(cut_weight[component_a], cut_weight[component_b])
    pseudo_counts[cut_pairs] = np.maximum(pseudo_counts[cut_pairs], min_counts)
    return pseudo_counts


def solve_strengths(posterior: Posterior, start: FloatArray) -> FloatArray:
    """Maximize a `posterior` whose only parameters are strengths, by the faster of two solvers.

    Any pseudo-votes must already be merged into `posterior.observations`.
    """
    # The approximate cost of dense Newton against that of Newton-CG, including importing SciPy.
    if posterior.model_count**3 < 10**8 + 4000 * len(posterior.observations.a):
        return posterior.solve_parameters(start)[0]
    return _solve_newton_cg(posterior, start)


def limit_blas_threads() -> AbstractContextManager[object]:
    """Return a context manager that limits BLAS to one thread."""
    limiter: AbstractContextManager[object] = _get_blas_controller().limit(limits=1)
    return limiter


@cache
def _get_blas_controller() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _solve_newton_cg(posterior: Posterior, start: FloatArray) -> FloatArray:
    """Maximize `posterior` by trust-region Newton-CG with a sparse Hessian.

    The variables are offsets from `start`, in units of each strength's approximate standard error.
    """
    n, observations = posterior.model_count, posterior.observations
    a, b, total_weight = observations.a, observations.b, observations.total_weight
    model_weight = sum_by_index(a, total_weight, n) + sum_by_index(b, total_weight, n)
    scale = np.where(posterior.fixed, 0, 2 / np.sqrt(model_weight.clip(1e-12)))

    def compute_loss(offsets: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = posterior.compute_value_and_gradient(start + scale * offsets, None)
        return -value, -scale * gradient

    @lru_cache(1)
    def compute_hessian(offset_bytes: bytes) -> csr_array:
        strengths = start + scale * np.frombuffer(offset_bytes)
        weight = total_weight * predict_outcomes(observations, strengths, n).variance
        diagonal = (sum_by_index(a, weight, n) + sum_by_index(b, weight, n)) * scale**2
        off_diagonal = csr_array((weight * scale[a] * scale[b], (a, b)), (n, n))
        return diags_array(diagonal) - off_diagonal - off_diagonal.T

    result = minimize(
        compute_loss,
        np.zeros(n),
        method="trust-ncg",
        jac=True,
        hessp=lambda offsets, direction: compute_hessian(offsets.tobytes()) @ direction,
        tol=_GRADIENT_TOLERANCE,
    )
    return np.asarray(start + scale * result.x)
