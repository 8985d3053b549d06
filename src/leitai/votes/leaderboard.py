"""An arena's leaderboard: its rank options, retired models and combined score."""

from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from typing import Final

import numpy as np

from leitai.config.schema import ArenaConfig
from leitai.core.notes import Note
from leitai.rating.advice import build_advice
from leitai.rating.elo import Elo
from leitai.rating.engine import rank_votes
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.options import RankOptions
from leitai.rating.solver import Fit
from leitai.rating.standings import ModelRecord, build_leaderboard
from leitai.votes.snapshots import ArenaSnapshot

# Every other score is a fraction from 0 to 1.
_UNBOUNDED_SCORE_NAMES: Final = ("length", "latency", "cost")


def resolve_rank_options(
    settings: ArenaConfig, options: RankOptions, explicit_options: Collection[str] = ()
) -> RankOptions:
    """Replace the defaults in `options` with the source and Elo settings in `settings`.

    An Elo option named in `explicit_options` is kept even if it equals its default.
    """
    defaults = RankOptions()
    elo_options = {
        name: value
        for name, value in settings.elo.model_dump(exclude_none=True).items()
        if name not in explicit_options and getattr(options, name) == getattr(defaults, name)
    }
    return replace(options, judge=options.judge or settings.source, **elo_options)


def compute_arena_leaderboard(
    snapshot: ArenaSnapshot,
    options: RankOptions,
    elo: Elo | None = None,
    explicit_options: Collection[str] = (),
) -> Leaderboard:
    """Compute the leaderboard as `compute_leaderboard_with_retired`, without retired models."""
    versions = snapshot.catalog.version_by_id.values()
    retired_names = {version.name for version in versions if version.state == "retired"}
    leaderboard = compute_leaderboard_with_retired(snapshot, options, elo, explicit_options)
    return _drop_retired_models(leaderboard, retired_names)


def compute_leaderboard_with_retired(
    snapshot: ArenaSnapshot,
    options: RankOptions,
    elo: Elo | None = None,
    explicit_options: Collection[str] = (),
) -> Leaderboard:
    """Rate the votes of `snapshot`. An `elo` that has already applied them avoids a replay."""
    settings = snapshot.arena.settings
    options = resolve_rank_options(settings, options, explicit_options)
    active_names = [model.name for model in snapshot.catalog.list_active_models(snapshot.arena)]
    leaderboard = rank_votes(
        snapshot.votes, options, models=active_names, scores=snapshot.scores, elo=elo
    )
    return _add_combined_score(leaderboard, settings.score_weights)


def _drop_retired_models(leaderboard: Leaderboard, retired_names: Set[str]) -> Leaderboard:
    """Recompute ranks and stopping advice without `retired_names`. Ratings do not change."""
    dropped_names = [standing.model for standing in leaderboard if standing.model in retired_names]
    if not dropped_names:
        return leaderboard
    standing_by_model = {
        standing.model: standing for standing in leaderboard if standing.model not in retired_names
    }
    rated_indices = [
        index
        for index, standing in enumerate(leaderboard)
        if standing.model in standing_by_model and (standing.votes or standing.judge_votes)
    ]
    rated_standings = [leaderboard.models[index] for index in rated_indices]
    fit = Fit(
        tuple(standing.model for standing in rated_standings),
        np.array([standing.rating for standing in rated_standings]),
        leaderboard.covariance[np.ix_(rated_indices, rated_indices)],
        np.array([standing.group - 1 for standing in rated_standings], np.int64),
    )
    records = {
        standing.model: ModelRecord(standing.votes, judge_votes=standing.judge_votes)
        for standing in rated_standings
    }
    reranked = build_leaderboard(
        fit, records, RankOptions(), source="", excluded={}, models=standing_by_model
    )
    standings = tuple(
        replace(
            standing_by_model[standing.model],
            rank=standing.rank,
            rank_best=standing.rank_best,
            rank_worst=standing.rank_worst,
        )
        for standing in reranked
    )
    first_place = leaderboard.advice.first_place
    if first_place and not retired_names.isdisjoint((first_place.model, first_place.rival)):
        first_place = None
    vote_count = leaderboard.votes + (leaderboard.assist.worth if leaderboard.assist else 0)
    note = Note(
        "Retired, with votes that still count: {models}.",
        code="retired_models_omitted",
        models=dropped_names,
    )
    return replace(
        leaderboard,
        models=standings,
        covariance=reranked.covariance,
        notes=(*leaderboard.notes, note),
        advice=build_advice(
            standings,
            reranked.covariance,
            vote_count if rated_standings else 0,
            first_place,
            clustered=False,
        ),
        categories={
            name: _drop_retired_models(category_leaderboard, retired_names)
            for name, category_leaderboard in leaderboard.categories.items()
        },
    )


def _add_combined_score(leaderboard: Leaderboard, weights: Mapping[str, float]) -> Leaderboard:
    """Add the score "combined", the mean of normalized scores weighted by `weights`.

    The rating is normalized to the probability of beating an average model, and an unbounded score
    to a fraction of its maximum on the leaderboard. A negative weight rewards a low value. A model
    that lacks one of the scores gets no combined score.
    """
    if not any(weights.values()) or not leaderboard.models:
        return leaderboard
    mean_rating = sum(standing.rating for standing in leaderboard.models) / len(leaderboard.models)
    max_by_score = {
        name: max(standing.scores.get(name, 0) for standing in leaderboard.models)
        for name in _UNBOUNDED_SCORE_NAMES
    }
    standings = []
    for standing in leaderboard.models:
        normalized = {
            name: value / (max_by_score.get(name) or 1) for name, value in standing.scores.items()
        }
        normalized["rating"] = 1 / (1 + 10 ** ((mean_rating - standing.rating) / 400))
        if weights.keys() <= normalized.keys():
            weighted_sum = sum(
                abs(weight) * (normalized[name] if weight > 0 else 1 - normalized[name])
                for name, weight in weights.items()
            )
            combined = weighted_sum / sum(map(abs, weights.values()))
            standing = replace(standing, scores={**standing.scores, "combined": combined})
        standings.append(standing)
    return replace(leaderboard, models=tuple(standings))
