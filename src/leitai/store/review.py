"""Queries on the review queue: its items, their availability to a reviewer, and their outcome."""

from collections.abc import Collection, Iterable, Sequence
from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, bindparam, exists, func, select, update

from leitai.core.votes import Winner
from leitai.store.bulk import select_where_in, upsert_rows
from leitai.store.tables import answers, arenas, battles, prompts, showings, verdicts
from leitai.store.tables import review_items as items
from leitai.store.vote_log import find_exclusion_reason, list_trusted_human_votes

type VersionIdPair = tuple[int, int]

_answer_a, _answer_b = answers.alias("a"), answers.alias("b")
_SELECT_CURRENT_VERDICTS: Final = (
    select(
        *verdicts.c["battle_id", "doubt", "confidence"],
        _answer_a.c.version_id.label("version_a"),
        _answer_b.c.version_id.label("version_b"),
        prompts.c.body["categories"].label("categories"),
    )
    .join_from(verdicts, battles, battles.c.id == verdicts.c.battle_id)
    .join(prompts, prompts.c.id == battles.c.prompt_id)
    .join(_answer_a, _answer_a.c.id == battles.c.answer_a)
    .join(_answer_b, _answer_b.c.id == battles.c.answer_b)
    .where(verdicts.c.current)
)


class ReviewItem(NamedTuple):
    """A battle in the review queue. The fields are in the order of the table's columns."""

    battle_id: str
    arena_id: int
    min_version_id: int
    max_version_id: int
    selection_probability: float
    sort_key: float
    required_review_count: int
    remaining_review_count: int


class VerdictSummary(NamedTuple):
    """The fields of a verdict and its battle that review selection reads."""

    battle_id: str
    doubt: str | None
    confidence: float
    version_id_a: int
    version_id_b: int
    categories: list[str] | None


class ReviewItemCounts(NamedTuple):
    """The number of items in a queue: all, completed, and still reviewable by one reviewer."""

    total: int
    completed: int
    reviewable: int


class PairItemCount(NamedTuple):
    """The number of review items between two model versions."""

    min_version_id: int
    max_version_id: int
    item_count: int


def lock_review_queue(connection: Connection, arena_id: int) -> None:
    """Hold the arena's vote log lock until the commit, without invalidating its leaderboard."""
    connection.execute(select(arenas.c.id).filter_by(id=arena_id).with_for_update(key_share=True))


def list_verdict_summaries(connection: Connection, arena_id: int) -> list[VerdictSummary]:
    """Return a summary of each current verdict in the arena."""
    query = _SELECT_CURRENT_VERDICTS.where(verdicts.c.arena_id == arena_id)
    return list(map(VerdictSummary._make, connection.execute(query).all()))


def load_review_items(connection: Connection, battle_ids: Collection[str]) -> list[ReviewItem]:
    """Return the review items of those `battle_ids` that are queued, including completed items."""
    rows = select_where_in(connection, select(items), items.c.battle_id, battle_ids)
    return list(map(ReviewItem._make, rows))


def upsert_review_items(connection: Connection, review_items: Iterable[ReviewItem]) -> None:
    """Insert `review_items`, replacing any existing item of the same battle."""
    column_names = items.c.keys()
    rows = [dict(zip(column_names, item, strict=True)) for item in review_items]
    upsert_rows(connection, items, rows, replace=True)


def adjust_remaining_review_count(connection: Connection, battle_id: str, delta: int) -> float:
    """Add `delta` to an item's remaining review count, and return its selection probability."""
    statement = update(items).filter_by(battle_id=battle_id).values(missing=items.c.missing + delta)
    probability: float = connection.execute(statement.returning(items.c.chance)).scalar_one()
    return probability


def list_pending_review_pairs(connection: Connection, arena_id: int) -> list[VersionIdPair]:
    """Return the pairs of model versions that have an item with reviews remaining."""
    query = select(items.c.low, items.c.high).where(items.c.arena_id == arena_id)
    return list(map(tuple, connection.execute(query.where(items.c.missing > 0).distinct())))


def find_next_review_battle_id(
    connection: Connection, arena_id: int, voter: str, pairs: Sequence[VersionIdPair], now: float
) -> str | None:
    """Return the next battle that `voter` can lease, from the first of `pairs` that has one."""
    query = (
        select(items.c.battle_id)
        .filter_by(arena_id=arena_id, low=bindparam("low"), high=bindparam("high"))
        .where(_build_leasable_condition(voter, now))
        .order_by(items.c.place)
        .limit(1)
    )
    for min_version_id, max_version_id in pairs:
        battle_id: str | None = connection.scalar(
            query, {"low": min_version_id, "high": max_version_id}
        )
        if battle_id:
            return battle_id
    return None


def count_review_items(connection: Connection, arena_id: int, voter: str) -> ReviewItemCounts:
    """Count the arena's items for `voter`. Undoable reviews count towards completing an item."""
    row_count = func.count()
    undoable_count = select(row_count).where(
        showings.c.battle_id == items.c.battle_id, showings.c.status == "undoable"
    )
    is_completed = (items.c.missing <= 0) | (items.c.missing <= undoable_count.scalar_subquery())
    query = select(
        row_count,
        row_count.filter(is_completed),
        row_count.filter(_build_reviewable_condition(voter)),
    ).where(items.c.arena_id == arena_id)
    return ReviewItemCounts._make(connection.execute(query).one())


def count_review_items_by_pair(connection: Connection, arena_id: int) -> list[PairItemCount]:
    """Count the arena's items, including completed ones, for each pair of model versions."""
    pair = items.c.low, items.c.high
    query = select(*pair, func.count()).where(items.c.arena_id == arena_id).group_by(*pair)
    return list(map(PairItemCount._make, connection.execute(query)))


def find_expert_winner(connection: Connection, arena_id: int, battle_id: str) -> Winner | None:
    """Return the winner of the first non-excluded vote on `battle_id` by an expert or admin."""
    expert_votes = list_trusted_human_votes(connection, arena_id, battle_id)
    return next(
        (vote.winner for vote in expert_votes if not find_exclusion_reason(connection, vote)), None
    )


def _build_reviewable_condition(voter: str) -> ColumnElement[bool]:
    """Match the items with reviews remaining that `voter` has neither reviewed nor skipped.

    A battle that was assigned to `voter` as a stored battle never matches, because they may know
    its models.
    """
    is_seen = (showings.c.status != "open") | (showings.c.kind == "stored")
    is_assigned_to_voter = showings.c.battle_id == items.c.battle_id, showings.c.voter == voter
    return (items.c.missing > 0) & ~exists().where(*is_assigned_to_voter, is_seen)


def _build_leasable_condition(voter: str, now: float) -> ColumnElement[bool]:
    """Match the reviewable items that have a free lease at `now`, and none held by `voter`."""
    is_leased = showings.c.battle_id == items.c.battle_id, showings.c.leased_until > now
    lease_count = select(func.count()).where(*is_leased).scalar_subquery()
    is_leased_by_voter = exists().where(*is_leased, showings.c.voter == voter)
    return (
        _build_reviewable_condition(voter) & (items.c.missing > lease_count) & ~is_leased_by_voter
    )
