"""Leaderboards and report cards of an arena in the store, for callers that have no open site."""

from collections.abc import Collection
from pathlib import Path

from leitai.api.ranking import Ranking
from leitai.rating.agreement import ReportCard
from leitai.rating.options import RankOptions
from leitai.rating.selection import require_category
from leitai.runtime.site import open_site
from leitai.votes.leaderboard import compute_arena_leaderboard
from leitai.votes.snapshots import ArenaSnapshot, VoteLogCache
lazy from leitai.analytics.report_cards import compute_arena_report_cards


def load_arena_snapshot(config_path: Path | None, arena_name: str) -> ArenaSnapshot:
    """Return the current state of `arena_name` in the existing site at `config_path`."""
    with open_site(config_path, create=False) as site:
        return VoteLogCache(site.datastore, arena_name).get_snapshot()


def rank_arena(
    config_path: Path | None,
    arena_name: str,
    options: RankOptions,
    explicit_options: Collection[str] = (),
) -> Ranking:
    """Rank the stored votes of `arena_name`.

    The arena's Elo settings override a default in `options`, unless `explicit_options` names it.
    """
    snapshot = load_arena_snapshot(config_path, arena_name)
    require_category(snapshot.votes, options.category)
    leaderboard = compute_arena_leaderboard(snapshot, options, explicit_options=explicit_options)
    subject = f"the arena {snapshot.arena.settings.title or arena_name}"
    return Ranking(subject, snapshot.votes, options, leaderboard)


def load_arena_report_cards(config_path: Path | None, arena_name: str) -> list[ReportCard]:
    """Return a report card for each judge that has verdicts in `arena_name`."""
    with open_site(config_path, create=False) as site:
        snapshot = VoteLogCache(site.datastore, arena_name).get_snapshot()
        return compute_arena_report_cards(site.datastore, snapshot)
