"""The judge-assisted estimator, which combines the fits of the human votes and of each judge.

The judges reduce only the sampling error of individual votes. The error that comes from the sample
of voters and prompts may be shared by the judges, so it remains in the intervals.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

import numpy as np
import polars as pl

from leitai.core.notes import Note
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.advice import truncate_names
from leitai.rating.assist.correction import (
    JudgeVotes,
    apply_residual_correction,
    compute_working_estimate,
)
from leitai.rating.assist.shrinkage import (
    DIFFUSE_VARIANCE,
    Estimate,
    denoise_estimate,
    shrink_estimate,
)
from leitai.rating.bradley_terry import fit_bradley_terry
from leitai.rating.encoding import EncodedVotes, find_connected_components
from leitai.rating.estimation import fit_votes
from leitai.rating.leaderboard import Assistance, Assistant
from leitai.rating.options import RankOptions
from leitai.rating.scale import (
    MEAN_RATING,
    MIN_ESTABLISHED_VOTES,
    POINTS_PER_LOGIT,
    BoolArray,
    FloatArray,
    IntArray,
    sum_by_index,
)
from leitai.rating.selection import filter_by_source, list_sources
from leitai.rating.solver import Fit, limit_blas_threads
from leitai.rating.standings import ModelRecord, compute_model_records

_MAX_POSITION_BIAS_INTERVAL_WIDTH: Final = 1.0
"""In log-odds. A position bias with a wider interval is confounded with the models' strengths."""


@dataclass(frozen=True)
class SourceFit:
    """One source's votes, and their fit without anchors."""

    votes: pl.DataFrame
    fit: Fit
    encoded: EncodedVotes


@dataclass(frozen=True)
class AssistedFit:
    """The assisted fit, each judge's slope, the outlier models, and the gain in human votes."""

    fit: Fit
    slopes: dict[str, float]
    flagged: tuple[str, ...]
    equivalent_vote_count: int


@dataclass(frozen=True)
class _SourceEstimate:
    """One source's estimate for all models, in log-odds, with zeros for those it has no vote on."""

    model_indices: IntArray
    independent_fit: Fit
    """The source's fit without clustering by voter or prompt."""
    estimate: Estimate
    cluster_covariance: FloatArray
    """The covariance that repeated voters and prompts add to that of `estimate`."""
    diffuse_covariance: FloatArray
    """The covariance of what the source does not measure: group means and models without votes."""
    vote_counts: FloatArray


def fit_assisted_ratings(
    votes: pl.DataFrame, options: RankOptions
) -> tuple[Fit, dict[str, ModelRecord], Assistance]:
    """Fit `votes`, which must all be ratable and include human votes and at least one judge's."""
    closed_form_options = replace(options, intervals="closed")
    votes_by_source = {name: filter_by_source(votes, name) for name in list_sources(votes)}
    unanchored_options = replace(closed_form_options, anchors={})
    human_votes = votes_by_source.pop(HUMAN_SOURCE)
    human = SourceFit(human_votes, *fit_votes(human_votes, unanchored_options))
    judges = {
        name: _fit_judge(judge_votes, unanchored_options)
        for name, judge_votes in votes_by_source.items()
    }
    with limit_blas_threads():
        assisted = combine_source_fits(human, judges, closed_form_options)

    verdict_count_by_model: Counter[str] = Counter()
    for judge in judges.values():
        verdict_count_by_model.update(
            {model: record.votes for model, record in compute_model_records(judge.encoded).items()}
        )
    human_records = compute_model_records(human.encoded, options.baseline)
    records = {
        model: replace(
            human_records.get(model, ModelRecord()),
            judge_votes=verdict_count_by_model[model],
            flagged=model in assisted.flagged,
        )
        for model in assisted.fit.models
    }
    assistants = {
        name: Assistant(int(judge.encoded.count.sum()), assisted.slopes[name])
        for name, judge in judges.items()
    }
    assistance = Assistance(assistants, assisted.equivalent_vote_count)
    notes = (*_build_assist_notes(assistance, records, options), *human.fit.notes)
    return replace(assisted.fit, notes=notes), records, assistance


def combine_source_fits(
    human: SourceFit, judges: Mapping[str, SourceFit], options: RankOptions
) -> AssistedFit:
    """Estimate the human rating of every model that has a vote in `human` or in `judges`.

    A first shrinkage gives initial strengths. The working estimate at those strengths is corrected
    with the verdicts on shared battles (`correction`), and then shrunk toward the judges'
    prediction (`shrinkage`). The covariance from clustering and the anchors in `options` are
    applied last.
    """
    sources = [human, *judges.values()]
    models = tuple(sorted({model for source in sources for model in source.fit.models}))
    human_estimate, *judge_estimates = source_estimates = [
        _build_source_estimate(source, models, replace(options, anchors={})) for source in sources
    ]
    denoised_estimates = [
        denoise_estimate(judge.estimate, judge.diffuse_covariance) for judge in judge_estimates
    ]
    error_loadings = [np.zeros_like(human_estimate.diffuse_covariance)] * len(judges)
    initial_strengths = shrink_estimate(
        human_estimate.estimate,
        human_estimate.diffuse_covariance,
        denoised_estimates,
        error_loadings,
    ).estimate.mean

    working_estimate = compute_working_estimate(
        human.encoded,
        human_estimate.independent_fit,
        initial_strengths[human_estimate.model_indices],
    )
    unassisted = corrected = _expand_estimate(
        working_estimate, human_estimate.model_indices, len(models)
    )
    if _is_unadjusted(options):
        judge_votes = [
            JudgeVotes(judge.votes, estimate.mean, _get_position_bias(judge.fit))
            for judge, estimate in zip(judges.values(), denoised_estimates, strict=True)
        ]
        corrected, error_loadings = apply_residual_correction(
            models, human.votes, unassisted, initial_strengths, judge_votes
        )
    shrinkage = shrink_estimate(
        corrected, human_estimate.diffuse_covariance, denoised_estimates, error_loadings
    )

    groups = _find_joint_components(source_estimates)
    vote_counts = np.sum([source.vote_counts for source in source_estimates], axis=0)
    estimate = _center_estimate(shrinkage.estimate, groups, vote_counts >= MIN_ESTABLISHED_VOTES)
    relative_efficiency = _compute_relative_efficiency(unassisted, estimate, human_estimate)
    estimate = _add_cluster_covariance(
        estimate, unassisted, human_estimate, judge_estimates, shrinkage.slopes
    )
    estimate = _center_estimate(estimate, groups, vote_counts >= MIN_ESTABLISHED_VOTES)
    estimate = _condition_on_anchors(
        estimate, groups, np.array([options.anchors.get(model, np.nan) for model in models])
    )
    fit = replace(
        human.fit,
        models=models,
        ratings=MEAN_RATING + POINTS_PER_LOGIT * estimate.mean,
        covariance=POINTS_PER_LOGIT**2 * estimate.covariance,
        groups=groups,
        bounds=None,
        optimum=None,
    )
    # With few human votes the gain can be overestimated, so it is capped at the verdict count.
    verdict_count = sum(judge.encoded.count.sum() for judge in judges.values())
    return AssistedFit(
        fit,
        dict(zip(judges, shrinkage.slopes.tolist(), strict=True)),
        tuple(
            models[i]
            for i in shrinkage.outliers
            if vote_counts[i] - human_estimate.vote_counts[i] >= MIN_ESTABLISHED_VOTES
        ),
        round(min(max(relative_efficiency - 1, 0) * human.encoded.count.sum(), verdict_count)),
    )


def _is_unadjusted(options: RankOptions) -> bool:
    """Return whether the predicted outcome of a vote depends only on the two ratings."""
    has_adjustments = options.control or options.covariates or options.category_weights
    return options.method == "bt" and not has_adjustments


def _get_position_bias(fit: Fit) -> float:
    return fit.effects["position"].coefficient if "position" in fit.effects else 0.0


def _build_source_estimate(
    source: SourceFit, models: tuple[str, ...], options: RankOptions
) -> _SourceEstimate:
    model_count, encoded, independent_fit = len(models), source.encoded, source.fit
    model_indices = np.searchsorted(models, source.fit.models)
    if encoded.clusters:
        independent_fit = fit_bradley_terry(
            replace(encoded, clusters={}), options, tuple(source.fit.effects)
        )
    clustered = _expand_estimate(_convert_to_log_odds(source.fit), model_indices, model_count)
    unclustered = _expand_estimate(
        _convert_to_log_odds(independent_fit), model_indices, model_count
    )
    clustered_variances = clustered.covariance.diagonal().clip(1e-12)
    cluster_share = 1 - unclustered.covariance.diagonal() / clustered_variances
    groups = -1 - np.arange(model_count)
    groups[model_indices] = source.fit.groups
    return _SourceEstimate(
        model_indices,
        independent_fit,
        unclustered,
        _scale_variances(clustered.covariance, cluster_share.clip(0)),
        DIFFUSE_VARIANCE * (groups == groups[:, None]),
        sum_by_index(model_indices[encoded.a], encoded.count, model_count)
        + sum_by_index(model_indices[encoded.b], encoded.count, model_count),
    )


def _convert_to_log_odds(fit: Fit) -> Estimate:
    strengths = (fit.ratings - MEAN_RATING) / POINTS_PER_LOGIT
    return Estimate(strengths, fit.covariance / POINTS_PER_LOGIT**2)


def _expand_estimate(estimate: Estimate, model_indices: IntArray, model_count: int) -> Estimate:
    """Put `estimate` at `model_indices` in an otherwise zero estimate of `model_count` models."""
    mean, covariance = np.zeros(model_count), np.zeros((model_count, model_count))
    mean[model_indices] = estimate.mean
    covariance[np.ix_(model_indices, model_indices)] = estimate.covariance
    return Estimate(mean, covariance)


def _scale_variances(covariance: FloatArray, factors: FloatArray) -> FloatArray:
    """Multiply the variances in `covariance` by `factors`, keeping the correlations."""
    scaled: FloatArray = np.sqrt(factors) * covariance * np.sqrt(factors)[:, None]
    return scaled


def _add_cluster_covariance(
    estimate: Estimate,
    unassisted: Estimate,
    human: _SourceEstimate,
    judges: Sequence[_SourceEstimate],
    slopes: FloatArray,
) -> Estimate:
    """Add the cluster covariance of `human` and of `judges`, each by its share in a rating.

    The result is an upper bound for any correlation between the sources.
    """
    human_share = estimate.covariance.diagonal() / unassisted.covariance.diagonal().clip(1e-12)
    human_share = human_share.clip(0, 1) * (human.vote_counts > 0)
    absolute_slopes = np.abs(slopes)
    judge_covariance = absolute_slopes.sum() * np.tensordot(
        absolute_slopes, [judge.cluster_covariance for judge in judges], 1
    )
    cluster_covariance = _scale_variances(human.cluster_covariance, human_share)
    cluster_covariance += _scale_variances(judge_covariance, 1 - human_share)
    return Estimate(estimate.mean, estimate.covariance + cluster_covariance)


def _find_joint_components(sources: Sequence[_SourceEstimate]) -> IntArray:
    """Return each model's connected component in the graph of the votes of all `sources`."""
    members = np.concatenate([source.model_indices for source in sources])
    representatives = np.concatenate(
        [source.diffuse_covariance[source.model_indices].argmax(axis=1) for source in sources]
    )
    return find_connected_components(len(sources[0].vote_counts), representatives, members)


def _center_estimate(estimate: Estimate, groups: IntArray, is_established: BoolArray) -> Estimate:
    """Center each group on the mean of its established models, as an unassisted fit is centered."""
    is_reference = is_established | (sum_by_index(groups, is_established, len(groups))[groups] < 2)
    membership = (groups == groups[:, None]) * is_reference
    centering = np.eye(len(groups)) - membership / membership.sum(axis=1, keepdims=True)
    covariance = centering @ estimate.covariance @ centering.T
    return Estimate(centering @ estimate.mean, (covariance + covariance.T) / 2)


def _condition_on_anchors(estimate: Estimate, groups: IntArray, anchors: FloatArray) -> Estimate:
    """Condition the normal `estimate` on `anchors`, which is NaN for a model without one.

    The mean of each group that has an anchor is first made diffuse.
    """
    anchor_indices = np.flatnonzero(~np.isnan(anchors))
    if not len(anchor_indices):
        return estimate
    has_free_mean = (groups == groups[:, None]) & np.isin(groups, groups[anchor_indices])
    covariance = estimate.covariance + DIFFUSE_VARIANCE**2 * has_free_mean
    gain = np.linalg.solve(
        covariance[np.ix_(anchor_indices, anchor_indices)], covariance[anchor_indices]
    ).T
    anchor_strengths = (anchors[anchor_indices] - MEAN_RATING) / POINTS_PER_LOGIT
    mean = estimate.mean + gain @ (anchor_strengths - estimate.mean[anchor_indices])
    covariance -= gain @ covariance[anchor_indices]
    mean[anchor_indices] = anchor_strengths
    covariance[anchor_indices] = covariance[:, anchor_indices] = 0
    return Estimate(mean, covariance)


def _compute_relative_efficiency(
    unassisted: Estimate, assisted: Estimate, human: _SourceEstimate
) -> float:
    """Return the factor by which the judges reduce the variance of human-measured differences."""
    weights = np.outer(human.vote_counts, human.vote_counts) * (human.diffuse_covariance > 0)
    laplacian = np.diag(weights.sum(axis=1)) - weights
    return float(
        np.sum(laplacian * unassisted.covariance) / np.sum(laplacian * assisted.covariance)
    )


def _fit_judge(votes: pl.DataFrame, options: RankOptions) -> SourceFit:
    """Fit a judge's `votes`, controlling for position if the sides vary enough to estimate it."""
    fit, encoded = fit_votes(votes, replace(options, control=(*options.control, "position")))
    position_bias = fit.effects["position"]
    if (
        position_bias.upper - position_bias.lower > _MAX_POSITION_BIAS_INTERVAL_WIDTH
        and "position" not in options.control
    ):
        fit, encoded = fit_votes(votes, options)
    return SourceFit(votes, fit, encoded)


def _build_assist_notes(
    assistance: Assistance, records: Mapping[str, ModelRecord], options: RankOptions
) -> Iterator[Note]:
    judges = [f"{name} ({judge.verdicts:,})" for name, judge in assistance.judges.items()]
    yield Note(
        "Judge-assisted: human ratings, estimated with verdicts by {count:,} {count:judge|judges}: "
        "{judges}. Vote counts and win rates include only human votes.",
        code="ratings_judge_assisted",
        count=len(judges),
        judges=truncate_names(judges),
    )
    for model, record in records.items():
        if record.flagged:
            yield Note(
                "The human votes clearly disagree with the judge about {model}, so its rating "
                "follows the human votes.",
                code="assist_judge_disagrees",
                model=model,
            )
    if judge_only_models := [model for model, record in records.items() if not record.votes]:
        yield Note(
            "{count:,} {count:model has|models have} no human votes and {count:is|are} rated from "
            "verdicts alone ({models}).",
            code="assist_no_human_votes",
            count=len(judge_only_models),
            models=truncate_names(judge_only_models),
        )
    if options.intervals == "bootstrap":
        yield Note(
            "Judge-assisted intervals are computed in closed form. For a bootstrap, select one "
            "source of votes.",
            code="assist_ignores_bootstrap",
        )
