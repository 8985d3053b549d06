"""The data of the dashboard's charts, computed from a snapshot that a scope has filtered."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Final

import polars as pl

from leitai.analytics.scope import AnalyticsScope, drop_style_columns
from leitai.core.notes import NoteDetail, serialize_notes
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating import analysis
from leitai.rating.elo import Elo
from leitai.rating.leaderboard import Leaderboard, Standing
from leitai.rating.options import RankOptions
from leitai.rating.selection import drop_excluded_votes, filter_by_source
from leitai.rating.solver import limit_blas_threads
from leitai.rating.style import has_style_counts
from leitai.votes.leaderboard import compute_leaderboard_with_retired, resolve_rank_options
from leitai.votes.snapshots import ArenaSnapshot

MAX_DASHBOARD_CATEGORIES: Final = 24
_MAX_MODELS_WITH_ALL_EDGES: Final = 6


@dataclass(frozen=True)
class Dashboard:
    """The charts of one leaderboard. The pairwise charts hold only its top models."""

    source: str
    votes: int
    notes: list[str]
    note_details: list[NoteDetail]
    """The `notes` with their codes and parameters, in the same order."""
    standings: list[Standing]
    timeline: analysis.Timeline
    head_to_head: analysis.HeadToHead
    network: analysis.Network
    """Also holds every model that is part of a cycle."""
    categories: analysis.CategoryRates
    frontiers: dict[str, list[analysis.Offer]]
    """The Pareto frontiers of rating against `cost` and against `latency`."""


@dataclass(frozen=True)
class CategoryBoard:
    """The leaderboard of one category's votes."""

    category: str
    source: str
    votes: int
    standings: list[Standing]


def compute_leaderboard_without_style(snapshot: ArenaSnapshot) -> Leaderboard:
    """Compute the leaderboard with its retired models, but without style-controlled ratings."""
    return compute_leaderboard_with_retired(drop_style_columns(snapshot), RankOptions())


def build_dashboard(snapshot: ArenaSnapshot, top_model_count: int) -> Dashboard:
    """Compute every chart from one fit. The pairwise ones hold `top_model_count` models."""
    leaderboard = compute_leaderboard_without_style(snapshot)
    votes = snapshot.votes
    top_models = [standing.model for standing in leaderboard if standing.votes][:top_model_count]
    with limit_blas_threads(), ThreadPoolExecutor(1) as executor:
        # The timeline takes as long as all the other charts together.
        timeline_future = executor.submit(analysis.compute_timeline, votes, leaderboard)
        head_to_head = analysis.compute_head_to_head(votes, leaderboard, top_models)
        network = analysis.build_network(votes, leaderboard)
        categories = analysis.compute_category_rates(votes, leaderboard, MAX_DASHBOARD_CATEGORIES)
    return Dashboard(
        source=leaderboard.source,
        votes=leaderboard.votes,
        notes=list(leaderboard.notes),
        note_details=serialize_notes(leaderboard.notes),
        standings=list(leaderboard),
        timeline=timeline_future.result(),
        head_to_head=head_to_head,
        network=_prune_network(network, top_models),
        categories=categories,
        frontiers={
            score_name: analysis.compute_pareto_frontier(leaderboard, score_name)
            for score_name in ("cost", "latency")
        },
    )


def compute_style_controlled_standings(snapshot: ArenaSnapshot) -> list[Standing]:
    """Compute the style-controlled standings, or none if the rated votes have no style counts."""
    rated_votes, _ = drop_excluded_votes(_select_primary_source_votes(snapshot))
    if not has_style_counts(rated_votes):
        return []
    return list(compute_leaderboard_with_retired(snapshot, RankOptions(control=("style",))))


def compute_online_elo(snapshot: ArenaSnapshot) -> dict[str, float]:
    """Replay the votes of `snapshot`, and return each model's final Elo rating."""
    elo = Elo(resolve_rank_options(snapshot.arena.settings, RankOptions(method="elo")))
    elo.update(_select_primary_source_votes(snapshot))
    return elo.ratings


def compute_category_leaderboards(
    snapshot: ArenaSnapshot, scope: AnalyticsScope
) -> list[CategoryBoard]:
    """Compute a leaderboard for each of the categories with the most votes in `scope`.

    Each equals the result of adding that category to `scope`. `snapshot` must be unfiltered.
    """
    snapshot = drop_style_columns(snapshot)
    category_counts = (
        scope.filter_snapshot(snapshot)
        .get_votes_with_columns("category", "count")
        .drop_nulls("category")
        .group_by("category")
        .agg(pl.col("count").fill_null(1).sum())
        .sort("count", pl.col("category").cast(pl.String), descending=[True, False])
    )
    category_leaderboards = []
    for category in category_counts["category"].head(MAX_DASHBOARD_CATEGORIES):
        category_snapshot = replace(scope, category=category).filter_snapshot(snapshot)
        leaderboard = compute_leaderboard_without_style(category_snapshot)
        standings = [standing for standing in leaderboard if standing.votes or standing.judge_votes]
        if standings:
            category_leaderboards.append(
                CategoryBoard(category, leaderboard.source, leaderboard.votes, standings)
            )
    return category_leaderboards


def _select_primary_source_votes(snapshot: ArenaSnapshot) -> pl.DataFrame:
    """Return the votes of the rated source, which are the human votes if a judge only assists."""
    return filter_by_source(snapshot.votes, snapshot.arena.settings.source or HUMAN_SOURCE)


def _prune_network(network: analysis.Network, top_models: list[str]) -> analysis.Network:
    """Reduce `network` to `top_models` and the cycles.

    The network is built from all models, so that its cycles do not depend on how many are drawn.
    """
    top_model_set = set(top_models)
    drawn_models = top_model_set.union(*network.cycles)
    draws_all_edges = len(top_model_set) <= _MAX_MODELS_WITH_ALL_EDGES
    edges = [
        edge
        for edge in network.edges
        if edge.in_cycle
        or (
            (draws_all_edges or edge.backbone)
            and edge.winner in top_model_set
            and edge.loser in top_model_set
        )
    ]
    models = [model for model in network.models if model in drawn_models]
    return replace(network, models=models, edges=edges)
