"""The battle browser: filtering, searching and paging the vote log, and loading votes' text."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Final, Literal

import numpy as np
import polars as pl
from sqlalchemy import Connection

from leitai.analytics.dashboard import compute_leaderboard_without_style
from leitai.analytics.scope import AnalyticsScope
from leitai.battles.schemas import ReplyView, TurnView, build_reply_view
from leitai.core.errors import InputError, NotFoundError
from leitai.core.votes import HUMAN_SOURCE, ExclusionReason, Winner
from leitai.rating.selection import is_ratable
from leitai.runtime.datastore import Datastore
from leitai.store.battles import Battle
from leitai.store.verdicts import VerdictRow, list_verdicts
from leitai.store.vote_texts import (
    InlineTextRow,
    list_inline_texts,
    load_visible_battles,
    search_vote_positions,
)
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import ViewCache

BattleResult = Literal["win", "loss", "tie", "both_bad"]
RatingStatus = Literal["rated", "excluded"]

BATTLES_PAGE_SIZE: Final = 25
MAX_WORST_LOSSES: Final = 5
_EXCERPT_CHARACTERS: Final = 240
_FILTER_COLUMNS: Final = (
    *("position", "model_a", "model_b", "winner", "count", "weight", "excluded"),
    *("source", "category", "language", "time"),
)


@dataclass(frozen=True)
class BattleFilter:
    """Selects battles within a scope. `result` is that of `model`, which may be on either side."""

    model: str | None = None
    opponent: str | None = None
    result: BattleResult | None = None
    status: RatingStatus | None = None
    max_vote_count: int | None = None
    """Selects only the first this many rated votes, for a step of a timeline without dates."""

    def build_conditions(self, votes: pl.DataFrame) -> list[pl.Expr]:
        """Return the conditions on the rows of `votes`, except that of `max_vote_count`."""
        model_a, model_b, winner = pl.col("model_a"), pl.col("model_b"), pl.col("winner")
        conditions = [
            (model_a == name) | (model_b == name) for name in (self.model, self.opponent) if name
        ]
        if self.model and self.model == self.opponent:
            conditions.append(model_a == model_b)
        if self.result in ("tie", "both_bad"):
            conditions.append(winner == self.result)
        elif self.result:
            if not self.model:
                raise InputError(
                    "Filtering by the result {result!r} requires a model. Choose one.",
                    code="result_filter_requires_model",
                    result=self.result,
                )
            if_a_wins, if_b_wins = (
                (model_a, model_b) if self.result == "win" else (model_b, model_a)
            )
            conditions.append(
                ((if_a_wins == self.model) & (winner == "model_a"))
                | ((if_b_wins == self.model) & (winner == "model_b"))
            )
        if self.result and "excluded" in votes.columns:
            # A failed judgment is stored as a tie, but has no result.
            conditions.append(pl.col("excluded").ne_missing(ExclusionReason.JUDGE_FAILED))
        if self.status:
            conditions.append(is_ratable(votes) == (self.status == "rated"))
        return conditions


@dataclass(frozen=True)
class JudgeReason:
    """A judge's verdict on a battle. `winner` is null if its reply could not be parsed."""

    judge: str
    winner: Winner | None
    reason: str
    confidence: float


@dataclass(frozen=True)
class LoggedVote:
    """A row of the vote log, which represents `count` votes."""

    position: int
    model_a: str
    model_b: str
    winner: Winner
    count: int
    source: str
    excluded: str | None
    category: str | None
    language: str | None
    time: datetime | None
    prompt_id: str | None
    excerpt: str | None
    """The start of the prompt, or None if the vote has no text."""
    reasons: list[JudgeReason]


@dataclass(frozen=True)
class LoggedBattle:
    """A vote with all its text. An imported vote may have no turns."""

    vote: LoggedVote
    system: str | None
    reference: str | None
    turns: list[TurnView]


@dataclass(frozen=True)
class BattlePage:
    """Rows of the vote log, newest first. `older` and `newer` are the adjacent pages' `start`."""

    rows: int
    votes: int
    """Exceeds `rows` if a row has a count above 1."""
    skipped: int
    """The number of rows before this page."""
    older: int | None
    newer: int | None
    battles: list[LoggedVote]


async def load_battle_page(
    datastore: Datastore,
    view_cache: ViewCache,
    arena_name: str,
    scope: AnalyticsScope,
    battle_filter: BattleFilter,
    search_text: str,
    start_position: int | None,
) -> BattlePage:
    """Return a page of the votes in `scope` that pass `battle_filter` and contain `search_text`.

    The page starts at `start_position` or at the nearest match before it, and by default at the
    newest match. The search result is cached for the following pages.
    """

    def search_snapshot(snapshot: ArenaSnapshot) -> pl.Series:
        with datastore.database.connect() as connection:
            return _compute_search_mask(connection, snapshot, search_text)

    search_mask = None
    if search_text := search_text.strip():
        view_key = (load_battle_page, search_text)
        search_mask = await view_cache.get_view(arena_name, view_key, search_snapshot)
    snapshot = await view_cache.get_snapshot(arena_name)
    return await datastore.database.read(
        _build_battle_page, snapshot, scope, battle_filter, search_mask, start_position
    )


async def list_worst_losses(
    datastore: Datastore, view_cache: ViewCache, arena_name: str, scope: AnalyticsScope, model: str
) -> list[LoggedVote]:
    """Return up to `MAX_WORST_LOSSES` losses of `model` to the lowest-rated models in `scope`."""
    positions = await view_cache.get_view(
        arena_name,
        (list_worst_losses, scope, model),
        lambda snapshot: _list_worst_loss_positions(scope.filter_snapshot(snapshot), model),
    )
    snapshot = await view_cache.get_snapshot(arena_name)
    battles = await datastore.database.read(_load_logged_battles, snapshot, positions)
    return [battle.vote for battle in battles]


def load_logged_battle(
    connection: Connection, snapshot: ArenaSnapshot, position: int
) -> LoggedBattle:
    """Return the vote at `position` in the log, with its text."""
    if position > snapshot.votes.height:
        raise NotFoundError(
            "Arena {arena!r} has no vote at position {position}.",
            code="vote_position_not_found",
            arena=snapshot.arena.name,
            position=position,
        )
    return _load_logged_battles(connection, snapshot, [position])[0]


def _compute_search_mask(
    connection: Connection, snapshot: ArenaSnapshot, search_text: str
) -> pl.Series:
    """Return whether each vote contains `search_text`. At one bit per vote, it can be cached."""
    matching_positions = search_vote_positions(connection, snapshot.arena.id, search_text)
    positions = np.array(matching_positions, np.int64)
    mask = np.zeros(snapshot.votes.height, bool)
    mask[positions[positions <= len(mask)] - 1] = True
    return pl.Series(mask)


def _build_battle_page(
    connection: Connection,
    snapshot: ArenaSnapshot,
    scope: AnalyticsScope,
    battle_filter: BattleFilter,
    search_mask: pl.Series | None,
    start_position: int | None,
) -> BattlePage:
    votes = snapshot.votes.select(
        name for name in _FILTER_COLUMNS if name in snapshot.votes.columns
    )
    votes = scope.to_vote_filter(snapshot).filter_votes(votes)
    count = pl.col("count").fill_null(1) if "count" in votes.columns else pl.repeat(1, pl.len())
    if max_vote_count := battle_filter.max_vote_count:
        votes = votes.filter(is_ratable(votes)).filter(count.cum_sum() <= max_vote_count)
    if conditions := battle_filter.build_conditions(votes):
        votes = votes.filter(conditions)
    if search_mask is not None:
        # The cached mask may be slightly older, and so shorter, than the snapshot.
        votes = votes.filter(pl.col("position") <= len(search_mask))
        votes = votes.filter(search_mask.gather(votes["position"] - 1))
    positions, row_count = votes["position"], len(votes)
    end = row_count if start_position is None else int((positions <= start_position).sum())
    page_positions = positions[max(end - BATTLES_PAGE_SIZE, 0) : end].reverse().to_list()
    battles = _load_logged_battles(connection, snapshot, page_positions)
    return BattlePage(
        rows=row_count,
        votes=votes.select(count.sum()).item(),
        skipped=row_count - end,
        older=positions[end - BATTLES_PAGE_SIZE - 1] if end > BATTLES_PAGE_SIZE else None,
        newer=positions[min(end + BATTLES_PAGE_SIZE, row_count) - 1] if end < row_count else None,
        battles=[battle.vote for battle in battles],
    )


def _list_worst_loss_positions(snapshot: ArenaSnapshot, model: str) -> list[int]:
    """Return the positions of the worst losses of `model`. Those with answer text come first."""
    leaderboard = compute_leaderboard_without_style(snapshot)
    rating_by_model = {standing.model: standing.rating for standing in leaderboard}
    votes = snapshot.get_votes_with_columns("length_a", "battle_id", "prompt_id")
    loss_filter = BattleFilter(model, result="loss", status="rated")
    opponent = pl.when(pl.col("winner") == "model_a").then("model_a").otherwise("model_b")
    # One loss is kept per opponent and prompt, since a battle may have many votes. Rows without an
    # id are distinct only if they have text.
    text_position = pl.when(pl.col("length_a").is_not_null()).then(
        pl.col("position").cast(pl.String)
    )
    prompt_key = pl.coalesce(pl.col("prompt_id").cast(pl.String), "battle_id", text_position)
    return (
        votes.filter(loss_filter.build_conditions(votes))
        .with_columns(opponent=opponent.cast(pl.String))
        .with_columns(
            rating=pl.col("opponent").replace_strict(
                rating_by_model, default=None, return_dtype=pl.Float64
            ),
            loss_key=pl.struct("opponent", prompt_key),
        )
        .sort(pl.col("length_a").is_null(), "rating", -pl.col("position"), nulls_last=True)
        .unique("loss_key", keep="first", maintain_order=True)
        .head(MAX_WORST_LOSSES)["position"]
        .to_list()
    )


def _load_logged_battles(
    connection: Connection, snapshot: ArenaSnapshot, positions: Sequence[int]
) -> list[LoggedBattle]:
    """Return the votes at `positions`, a page at most, in that order and with their text."""
    arena_id = snapshot.arena.id
    rows = snapshot.votes[[position - 1 for position in positions]].to_dicts()
    battle_ids = {row["battle_id"] for row in rows if row.get("battle_id")}
    battle_by_id = load_visible_battles(connection, arena_id, battle_ids)
    inline_text_by_position = {
        text.position: text for text in list_inline_texts(connection, arena_id, sorted(positions))
    }
    verdicts = sorted(list_verdicts(connection, battle_by_id), key=lambda verdict: verdict.judge)
    verdicts_by_battle_id: dict[str, list[VerdictRow]] = defaultdict(list)
    for verdict in verdicts:
        verdicts_by_battle_id[verdict.battle_id].append(verdict)

    logged_battles = []
    for row in rows:
        battle = battle_by_id.get(row.get("battle_id") or "")
        # An imported vote can have any battle id, so the model versions must match as well.
        version_ids = [row["version_a"], row["version_b"]]
        if battle and [side.version_id for side in battle.sides] == version_ids:
            logged_battle = _build_from_stored_battle(row, battle, verdicts_by_battle_id[battle.id])
        elif inline_text := inline_text_by_position.get(row["position"]):
            logged_battle = _build_from_inline_text(row, inline_text)
        else:
            logged_battle = LoggedBattle(_build_logged_vote(row, None, []), None, None, [])
        logged_battles.append(logged_battle)
    return logged_battles


def _build_from_stored_battle(
    row: Mapping[str, Any], battle: Battle, verdicts: Sequence[VerdictRow]
) -> LoggedBattle:
    """Combine the vote `row` with `battle`, its current `verdicts`, and the vote's own verdict."""
    prompt = battle.prompt
    reasons = [
        JudgeReason(verdict.judge, verdict.winner, verdict.reason, verdict.confidence)
        for verdict in verdicts
        if verdict.is_current or verdict.position == row["position"]
    ]
    # Unlike `build_turn_views`, this shows the turns with their context and choices.
    turns = [
        TurnView(text, *(build_reply_view(side.answer, index, voted=True) for side in battle.sides))
        for index, text in enumerate(prompt.asked)
    ]
    vote = _build_logged_vote(row, prompt.turns[0], reasons)
    return LoggedBattle(vote, prompt.system, prompt.reference, turns)


def _build_from_inline_text(row: Mapping[str, Any], text: InlineTextRow) -> LoggedBattle:
    """Combine the vote `row` with the `text` that was submitted with it, as a single turn."""
    prompt_text = text.prompt or ""
    reply_a, reply_b = (
        None if response is None else ReplyView(response, None, False)
        for response in (text.response_a, text.response_b)
    )
    turns = [TurnView(prompt_text, reply_a, reply_b)]
    return LoggedBattle(_build_logged_vote(row, prompt_text, []), None, None, turns)


def _build_logged_vote(
    row: Mapping[str, Any], prompt_text: str | None, reasons: list[JudgeReason]
) -> LoggedVote:
    implicit_exclusion: str | None = None
    if row["model_a"] == row["model_b"]:
        implicit_exclusion = ExclusionReason.SELF_BATTLE
    elif 0 in (row.get("count"), row.get("weight")):
        implicit_exclusion = ExclusionReason.ZERO_WEIGHT
    return LoggedVote(
        position=row["position"],
        model_a=row["model_a"],
        model_b=row["model_b"],
        winner=row["winner"],
        count=1 if row.get("count") is None else row["count"],
        source=row.get("source") or HUMAN_SOURCE,
        excluded=row.get("excluded") or implicit_exclusion,
        category=row.get("category"),
        language=row.get("language"),
        time=row.get("time"),
        prompt_id=row.get("prompt_id"),
        excerpt=prompt_text and prompt_text[:_EXCERPT_CHARACTERS],
        reasons=reasons,
    )
