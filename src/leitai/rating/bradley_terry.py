"""Bradley-Terry and Davidson ratings, with closed-form or bootstrap confidence intervals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np
import polars as pl

from leitai.rating.covariance import Meat, compute_sandwich_covariance
from leitai.rating.encoding import (
    EncodedVotes,
    PairTotals,
    compute_pair_totals,
    find_connected_components,
    multiply_columns,
)
from leitai.rating.leaderboard import Effect
from leitai.rating.likelihood import CHUNK_ROWS, Observations
from leitai.rating.options import RankOptions
from leitai.rating.scale import (
    MEAN_RATING,
    MIN_ESTABLISHED_VOTES,
    POINTS_PER_LOGIT,
    Z95,
    BoolArray,
    FloatArray,
    IntArray,
    sum_by_index,
)
from leitai.rating.solver import Fit, Optimum, Posterior, compute_pseudo_counts

_SUBSAMPLE_THRESHOLD_CHUNKS: Final = 8
"""With more chunks of rows than this, the effects are first fitted to a subsample."""
_MAX_REFIT_ITERATIONS: Final = 200


def fit_bradley_terry(
    votes: EncodedVotes, options: RankOptions, covariate_names: Sequence[str] = ()
) -> Fit:
    """Fit Bradley and Terry's (1952) model to `votes`, or Davidson's (1970) if `options` say so.

    Both assume that one constant strength per model, with the covariates, explains the votes, so
    the order of the votes has no effect. The estimate is the posterior mode under the prior of
    `compute_pseudo_counts`. `covariate_names` name the rows of `votes.covariates`, which should
    have a root mean square of 1.
    """
    n, is_davidson = len(votes.models), options.method == "davidson"
    pairs = compute_pair_totals(votes)
    groups = find_connected_components(n, pairs.a, pairs.b)
    start, fixed, centering_weights = _build_constraints(votes, groups, options.anchors)

    total_weight = votes.total_weight
    tie_weight = total_weight * (votes.winner >= 2) if is_davidson else None
    win_weight = multiply_columns(total_weight, votes.outcome)
    rows = Observations(votes.a, votes.b, total_weight, win_weight, votes.covariates, tie_weight)
    pseudo_counts = compute_pseudo_counts(votes, pairs)
    prior = _build_pair_observations(pairs, pseudo_counts, pseudo_counts / 2)
    pair_rows = _build_pair_observations(pairs, pairs.total_weight, pairs.win_weight)
    if tie_weight is not None:
        pair_rows = replace(pair_rows, tie_weight=pairs.sum_by_pair(tie_weight))

    # The prior's standard deviation, in log-odds, is 1 for an effect and 2 for the tie parameter.
    ridge = np.r_[np.zeros(n), np.ones(len(covariate_names)), [0.25] * is_davidson]
    extra_count = len(ridge) - n
    fixed = np.r_[fixed, np.zeros(extra_count, bool)]
    posterior = Posterior(n, pair_rows, prior, ridge, fixed)
    parameters, information = posterior.solve_parameters(np.r_[start, np.zeros(extra_count)])
    if covariate_names:
        if (stride := len(rows.a) // CHUNK_ROWS) > _SUBSAMPLE_THRESHOLD_CHUNKS:
            # Starting from the effects of a subsample saves passes over all the rows.
            subsample_posterior = replace(
                posterior,
                observations=rows.select_rows(np.arange(0, len(rows.a), stride)),
                fixed=np.r_[np.ones(n, bool), fixed[n:]],
            )
            parameters, _ = subsample_posterior.solve_parameters(parameters)
        posterior = replace(posterior, observations=rows)
        parameters, information = posterior.solve_parameters(parameters)

    def center_rows(matrix: FloatArray) -> FloatArray:
        return _center_by_group(matrix, groups, centering_weights)

    inverse_information = np.asarray(np.linalg.inv(information), np.float64)
    inverse_information[fixed, fixed] = 0
    bread = center_rows(center_rows(inverse_information).T)
    sandwich = compute_sandwich_covariance(Meat(votes, rows, parameters), pairs, posterior, bread)
    covariance = sandwich.covariance
    estimate = center_rows(parameters[:, None])[:, 0]
    half_width = Z95 * np.sqrt(covariance.diagonal().clip(0))
    lower, upper = estimate - half_width, estimate + half_width
    bounds = None
    if options.intervals == "bootstrap":
        cluster_codes = votes.clusters.get(sandwich.clustered_by or "")
        replicates = _run_bootstrap(
            votes, pairs, cluster_codes, posterior, parameters, inverse_information, options
        )
        errors = center_rows(replicates) - estimate[:, None]
        if cluster_codes is not None:
            # Resampling one kind of cluster accounts neither for the other kind nor for a small
            # cluster count, so the errors are inflated to at least the closed-form standard error.
            errors *= (half_width / Z95 / errors.std(axis=1).clip(1e-12)).clip(1)[:, None]
        covariance = errors @ errors.T / options.rounds
        lower, upper = estimate + np.quantile(errors, [0.025, 0.975], axis=1, method="weibull")
        bounds = (
            MEAN_RATING + POINTS_PER_LOGIT * lower[:n],
            MEAN_RATING + POINTS_PER_LOGIT * upper[:n],
        )

    return Fit(
        models=votes.models,
        ratings=MEAN_RATING + POINTS_PER_LOGIT * estimate[:n],
        covariance=POINTS_PER_LOGIT**2 * covariance[:n, :n],
        groups=groups,
        clustered=bool(votes.clusters),
        optimum=Optimum(estimate, bread[:n, :n]),
        bounds=bounds,
        effects={
            name: Effect(
                *map(float, (estimate[i], lower[i], upper[i], POINTS_PER_LOGIT * estimate[i]))
            )
            for i, name in enumerate(covariate_names, n)
        },
        tie_rate=float(1 / (1 + 2 * np.exp(-estimate[-1]))) if is_davidson else None,
    )


def _build_pair_observations(
    pairs: PairTotals, total_weight: FloatArray, win_weight: FloatArray
) -> Observations:
    no_covariates = np.empty((0, len(total_weight)))
    return Observations(pairs.a, pairs.b, total_weight, win_weight, no_covariates)


def _build_constraints(
    votes: EncodedVotes, groups: IntArray, anchors: Mapping[str, float]
) -> tuple[FloatArray, BoolArray, FloatArray]:
    """Return the initial strengths, which are fixed, and each model's weight in its group's mean.

    Votes identify only differences, and `anchors` set a group's offset. In a group without an
    anchor, the model with the most votes is fixed during the fit. That group is then centered on
    the mean of its established models, or of all its models if fewer than two are established.
    """
    n = len(groups)
    anchor_ratings = np.array([anchors.get(model, np.nan) for model in votes.models])
    fixed = ~np.isnan(anchor_ratings)
    anchor_strengths = np.nan_to_num(anchor_ratings - MEAN_RATING) / POINTS_PER_LOGIT
    anchor_counts = sum_by_index(groups, fixed, n)[groups]
    anchor_means = sum_by_index(groups, anchor_strengths, n)[groups] / anchor_counts.clip(1)
    start = np.where(fixed, anchor_strengths, anchor_means)

    vote_counts = votes.result_counts.sum(axis=1)
    order = np.argsort(-vote_counts, kind="stable")
    reference_models = order[np.unique(groups[order], return_index=True)[1]]
    fixed[reference_models] |= anchor_counts[reference_models] == 0
    is_established = vote_counts >= MIN_ESTABLISHED_VOTES
    established_counts = sum_by_index(groups, is_established, n)[groups]
    is_in_mean = (is_established | (established_counts < 2)) & (anchor_counts == 0)
    return start, fixed, is_in_mean / sum_by_index(groups, is_in_mean, n)[groups].clip(1)


def _center_by_group(matrix: FloatArray, groups: IntArray, weights: FloatArray) -> FloatArray:
    """Subtract from each model's row of `matrix` the weighted mean of its group's rows."""
    n = len(groups)
    averaging_matrix = np.zeros((groups.max() + 1, n))
    averaging_matrix[groups, np.arange(n)] = weights
    centered = matrix.copy()
    centered[:n] -= (averaging_matrix @ matrix[:n])[groups]
    return centered


def _run_bootstrap(
    votes: EncodedVotes,
    pairs: PairTotals,
    cluster_codes: IntArray | None,
    posterior: Posterior,
    parameters: FloatArray,
    inverse_information: FloatArray,
    options: RankOptions,
) -> FloatArray:
    """Return one column of parameters per replicate of the Bayesian bootstrap (Rubin 1981).

    A replicate gives an exponential weight to each vote, or to each cluster of `cluster_codes`,
    which are assumed independent. Unlike sampling with replacement, this never omits a model. The
    weights of identical votes sum to one gamma variate, so the cost depends on the number of
    distinct votes only. `parameters` and `inverse_information` are those of the original fit.
    """
    is_davidson = posterior.observations.tie_weight is not None
    cells = _aggregate_cells(votes, pairs, cluster_codes, is_davidson)
    pair_indices, cell_clusters, count, weight, outcome, is_tie = (
        cells[name].to_numpy()
        for name in ("pair", "cluster", "count", "weight", "outcome", "is_tie")
    )
    covariates = cells.select(pl.selectors.starts_with("x")).to_numpy().T.copy()
    # The cells are sorted by cluster, so those without one (-1) come first.
    split_index = int((cell_clusters < 0).sum())
    independent_counts, clustered_counts = count[:split_index], count[split_index:]
    cluster_indices = cell_clusters[split_index:]
    a, b, prior = pairs.a[pair_indices], pairs.b[pair_indices], posterior.pseudo_observations
    pair_count = len(pairs.a)
    # Where the prior has decayed, its variance is negligible, so it is not resampled.
    has_strong_prior = pairs.sum_by_model(prior.total_weight, prior.total_weight) > 0.2
    resampled_pairs = np.flatnonzero(has_strong_prior[pairs.a] | has_strong_prior[pairs.b])
    tolerance = 0.02 * np.sqrt(inverse_information.diagonal()) + 1e-12

    rng = np.random.default_rng(options.seed)
    replicates = np.empty((len(parameters), options.rounds))
    for replicate in replicates.T:
        cluster_weights = rng.standard_exponential(cell_clusters.max() + 1)
        clustered_weights = cluster_weights[cluster_indices] * clustered_counts
        total_weight = (
            np.concatenate([rng.standard_gamma(independent_counts), clustered_weights]) * weight
        )
        tie_weight = total_weight * is_tie if is_davidson else None
        if len(votes.covariates):
            sample = Observations(
                a, b, total_weight, total_weight * outcome, covariates, tie_weight
            )
        else:
            sample = replace(
                posterior.observations,
                total_weight=sum_by_index(pair_indices, total_weight, pair_count),
                win_weight=sum_by_index(pair_indices, total_weight * outcome, pair_count),
                tie_weight=(
                    None
                    if tie_weight is None
                    else sum_by_index(pair_indices, tie_weight, pair_count)
                ),
            )
        prior_wins, prior_losses = prior.win_weight.copy(), prior.win_weight.copy()
        prior_wins[resampled_pairs], prior_losses[resampled_pairs] = rng.standard_gamma(
            prior.win_weight[resampled_pairs], (2, len(resampled_pairs))
        )
        prior_sample = replace(prior, total_weight=prior_wins + prior_losses, win_weight=prior_wins)
        if tie_weight is None and not len(covariates):
            # Votes and pseudo-votes then have the same rows, and merging them halves the work.
            sample = replace(
                sample,
                total_weight=sample.total_weight + prior_sample.total_weight,
                win_weight=sample.win_weight + prior_wins,
            )
            prior_sample = prior_sample.select_rows(slice(0))
        replicate[:] = _refit_replicate(
            replace(posterior, observations=sample, pseudo_observations=prior_sample),
            parameters,
            inverse_information,
            tolerance,
        )
    return replicates


def _aggregate_cells(
    votes: EncodedVotes, pairs: PairTotals, cluster_codes: IntArray | None, is_davidson: bool
) -> pl.DataFrame:
    """Merge identical votes into sorted cells, oriented so that side A has the lower index."""
    sign = np.where(votes.a < votes.b, 1, -1)
    keys = {
        "cluster": (
            np.full(len(sign), -1) if cluster_codes is None else cluster_codes.astype(np.intp)
        ),
        "pair": pairs.index_by_row.astype(np.intp),
        "outcome": 0.5 + sign * (votes.outcome - 0.5),
        "is_tie": (votes.winner >= 2) & is_davidson,
        "weight": np.array(votes.weight),
        **{f"x{i}": sign * covariate for i, covariate in enumerate(votes.covariates)},
    }
    rows = pl.DataFrame({**keys, "count": np.array(votes.count)})
    return rows.group_by(*keys).agg(pl.col("count").sum()).sort(*keys)


def _refit_replicate(
    posterior: Posterior, start: FloatArray, inverse_information: FloatArray, tolerance: FloatArray
) -> FloatArray:
    """Maximize `posterior` by gradient ascent, preconditioned with `inverse_information`.

    Reusing the original fit's matrix avoids an inversion per replicate. The step size is that of
    Barzilai and Borwein (1988), halved whenever the value decreases. Newton's method is the
    fallback.
    """
    parameters, step_size = start, 1.0
    value, gradient = posterior.compute_value_and_gradient(parameters, None)
    direction: FloatArray = inverse_information @ gradient
    for _ in range(_MAX_REFIT_ITERATIONS):
        if (np.abs(direction) < tolerance).all():
            return parameters + direction
        step = step_size * direction
        new_value, new_gradient = posterior.compute_value_and_gradient(parameters + step, None)
        if not new_value >= value:
            step_size /= 2
            continue
        new_direction, gradient_change = inverse_information @ new_gradient, gradient - new_gradient
        curvature = float((direction - new_direction) @ gradient_change)
        step_size = min(float(step @ gradient_change) / curvature, 100) if curvature > 0 else 1.0
        parameters, value = parameters + step, new_value
        gradient, direction = new_gradient, new_direction
    return posterior.solve_parameters(parameters)[0]
