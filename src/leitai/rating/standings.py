"""Build a leaderboard from a fit: each model's record, interval, rank and rank range."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from leitai.core.notes import Note
from leitai.rating.encoding import EncodedVotes
from leitai.rating.leaderboard import Leaderboard, Standing
from leitai.rating.options import RankOptions
from leitai.rating.scale import (
    MEAN_RATING,
    MIN_ESTABLISHED_VOTES,
    UNRATED_STANDARD_ERROR,
    Z95,
    BoolArray,
    FloatArray,
    IntArray,
    sum_by_index,
)
from leitai.rating.solver import Fit


@dataclass(frozen=True)
class ModelRecord:
    """One model's unweighted vote counts, and its weighted win rate."""

    votes: int = 0
    wins: int = 0
    losses: int = 0
    ties: int = 0
    both_bad: int = 0
    win_rate: float | None = None
    judge_votes: int = 0
    flagged: bool = False


def compute_model_records(
    votes: EncodedVotes, baseline: str | None = None
) -> dict[str, ModelRecord]:
    """Return each model's record. With a `baseline`, win rates count only battles against it."""
    n, pairs = len(votes.models), votes.ordered_pairs
    result_counts = votes.result_counts.astype(np.int64).tolist()
    total_weight, win_weight = pairs.total_weight, pairs.win_weight
    if baseline is not None:
        baseline_index = votes.models.index(baseline) if baseline in votes.models else -1
        has_baseline = (pairs.a == baseline_index) | (pairs.b == baseline_index)
        total_weight, win_weight = total_weight * has_baseline, win_weight * has_baseline
    side_a_weight = sum_by_index(pairs.a, total_weight, n)
    side_b_weight = sum_by_index(pairs.b, total_weight, n)
    scores = (
        sum_by_index(pairs.a, win_weight, n) + side_b_weight - sum_by_index(pairs.b, win_weight, n)
    )
    record_by_model = {}
    for model, counts, score, weight in zip(
        votes.models, result_counts, scores, side_a_weight + side_b_weight, strict=True
    ):
        win_rate = min(max(float(score / weight), 0.0), 1.0) if weight else None
        if model == baseline:
            win_rate = 0.5
        wins, losses, ties, both_bad = counts
        record_by_model[model] = ModelRecord(sum(counts), wins, losses, ties, both_bad, win_rate)
    return record_by_model


def build_leaderboard(
    fit: Fit,
    records: Mapping[str, ModelRecord],
    options: RankOptions,
    *,
    source: str,
    excluded: Mapping[str, int],
    models: Iterable[str] = (),
    scores: Mapping[str, Mapping[str, float]] | None = None,
    controlled: Fit | None = None,
) -> Leaderboard:
    """Rank the models of `fit`, followed by those of `models` that have no votes.

    `controlled` is a style-controlled fit of the same models, whose ratings are reported as well.
    """
    notes = (*fit.notes, *_build_scale_notes(fit, options))
    rated_count = len(fit.models)
    fit = _append_unrated_models(fit, sorted(set(models) - set(fit.models)), options)
    model_records = [records.get(model, ModelRecord()) for model in fit.models]
    is_provisional = np.array(
        [record.votes + record.judge_votes < MIN_ESTABLISHED_VOTES for record in model_records],
        bool,
    )
    columns: dict[str, Any] = {"rating": fit.ratings, "provisional": is_provisional}
    columns["lower"], columns["upper"] = _compute_interval_bounds(fit)
    columns["rank"], columns["rank_best"], columns["rank_worst"] = _compute_ranks(
        fit, is_provisional, rated_count
    )
    columns["group"] = fit.groups + 1
    if controlled is not None:
        columns["controlled_rating"] = controlled.ratings
        columns["controlled_lower"], columns["controlled_upper"] = _compute_interval_bounds(
            controlled
        )
    values_by_field = {name: column.tolist() for name, column in columns.items()}

    order = np.lexsort((columns["rank"], fit.groups, is_provisional))
    standings = tuple(
        Standing(
            model=fit.models[i],
            scores=_filter_finite_scores((scores or {}).get(fit.models[i], {})),
            **{name: values[i] for name, values in values_by_field.items() if i < len(values)},
            **vars(model_records[i]),
        )
        for i in order.tolist()
    )
    return Leaderboard(
        method=options.method,
        source=source,
        votes=sum(record.votes for record in model_records) // 2,
        excluded=excluded,
        notes=notes,
        models=standings,
        covariance=fit.covariance[np.ix_(order, order)],
        control=(*options.control, *options.covariates),
        effects=(controlled or fit).effects,
        tie_rate=fit.tie_rate,
    )


def _build_scale_notes(fit: Fit, options: RankOptions) -> list[Note]:
    """Return the notes on ratings that are not comparable with each other or with the anchors."""
    notes = []
    if (group_count := len(set(fit.groups.tolist()))) > 1:
        notes.append(
            Note(
                "The models form {count:,} groups with no votes between them. Ratings and ranks "
                "are comparable only within a group.",
                code="disconnected_model_groups",
                count=group_count,
            )
        )
    if options.anchors and fit.models and options.anchors.keys().isdisjoint(fit.models):
        notes.append(
            Note(
                "No anchor has votes on this leaderboard, so its ratings are not on the anchors' "
                "scale.",
                code="anchors_without_votes",
            )
        )
    return notes


def _compute_interval_bounds(fit: Fit) -> tuple[FloatArray, FloatArray]:
    """Return the bounds of the 95% intervals: `fit.bounds`, or else the normal approximation."""
    half_width = Z95 * np.sqrt(fit.covariance.diagonal().clip(0))
    return fit.bounds or (fit.ratings - half_width, fit.ratings + half_width)


def _filter_finite_scores(scores: Mapping[str, float]) -> dict[str, float]:
    return {name: float(score) for name, score in scores.items() if math.isfinite(score)}


def _append_unrated_models(fit: Fit, models: Sequence[str], options: RankOptions) -> Fit:
    """Append `models`, which have no votes, each in its own group with `UNRATED_STANDARD_ERROR`."""
    if not models:
        return fit
    default_rating = options.start if options.method == "elo" else MEAN_RATING
    configured_ratings = {**(options.initial if options.method == "elo" else {}), **options.anchors}
    ratings = np.array([configured_ratings.get(model, default_rating) for model in models])
    covariance = np.pad(fit.covariance, (0, len(models)))
    np.fill_diagonal(covariance[len(fit.models) :, len(fit.models) :], UNRATED_STANDARD_ERROR**2)
    lower, upper = _compute_interval_bounds(fit)
    return replace(
        fit,
        models=(*fit.models, *models),
        ratings=np.r_[fit.ratings, ratings],
        covariance=covariance,
        groups=np.r_[fit.groups, fit.groups.max(initial=-1) + 1 + np.arange(len(models))],
        bounds=(
            np.r_[lower, ratings - Z95 * UNRATED_STANDARD_ERROR],
            np.r_[upper, ratings + Z95 * UNRATED_STANDARD_ERROR],
        ),
    )


def _compute_ranks(
    fit: Fit, is_provisional: BoolArray, rated_count: int
) -> tuple[IntArray, IntArray, IntArray]:
    """Return each model's rank in its group, and its best and worst plausible rank.

    The range is bounded by the models that are significantly better or worse, by a z-test of each
    pairwise difference at 95% confidence. Provisional models rank after the established ones, and
    do not affect their ranges. Only the first `rated_count` models have votes.
    """
    # Element [i, j] of each matrix describes model j relative to model i.
    difference = fit.ratings - fit.ratings[:, None]
    variance = fit.covariance.diagonal()
    is_significant = (
        difference**2 > Z95**2 * (variance + variance[:, None] - 2 * fit.covariance) + 1e-9
    )
    is_compared = (fit.groups == fit.groups[:, None]) & (is_provisional[:, None] | ~is_provisional)
    is_above = np.where(
        is_provisional == is_provisional[:, None], difference > 1e-6, ~is_provisional
    )
    rank = 1 + (is_compared & is_above).sum(axis=1)
    best_rank = 1 + (is_compared & is_significant & (difference > 0)).sum(axis=1)
    worst_rank = (is_compared & ~(is_significant & (difference < 0))).sum(axis=1)
    rank[rated_count:], worst_rank[rated_count:] = rated_count + 1, len(rank)
    return rank, np.minimum(best_rank, rank), np.maximum(worst_rank, rank)
