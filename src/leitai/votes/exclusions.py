"""Listing excluded votes, detecting spikes in exclusions, and overriding exclusions."""

from dataclasses import dataclass, fields
from datetime import datetime
from math import sqrt
from typing import Final

import polars as pl

from leitai.core.errors import NotFoundError
from leitai.core.votes import ExclusionReason, Winner
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.vote_log import Amendment, append_amendments, get_log_head
from leitai.store.voters import has_voted
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.voters import resolve_voter_key

EXCLUSIONS_PAGE_SIZE: Final = 50
_SPIKE_WINDOW_VOTE_COUNT: Final = 100
_MIN_SPIKE_TOTAL_VOTE_COUNT: Final = 150
_MIN_SPIKE_RATE_INCREASE: Final = 0.1
_MIN_SPIKE_Z_SCORE: Final = 3
# These votes are only waiting to be rated, so they do not count towards a spike.
_PENDING_EXCLUSION_REASONS: Final = [ExclusionReason.UNCONFIRMED, ExclusionReason.UNDOABLE]


@dataclass(frozen=True)
class ExcludedVote:
    """The vote at `position` in the arena's log, which is excluded for the reason `excluded`."""

    position: int
    excluded: str
    model_a: str
    model_b: str
    winner: Winner
    voter: str | None
    battle_id: str | None
    time: datetime | None


@dataclass(frozen=True)
class Jump:
    """An exclusion spike: the exclusion rate of `recent` human votes is far above `earlier`."""

    recent: float
    earlier: float

    def __str__(self) -> str:
        return (
            f"{self.recent:.0%} of the last {_SPIKE_WINDOW_VOTE_COUNT} votes are excluded, "
            f"compared with {self.earlier:.0%} of earlier votes."
        )


@dataclass(frozen=True)
class Exclusions:
    """Counts by exclusion reason, and one page of `votes`, newest first.

    `more` is true if there is a further page.
    """

    counts: dict[str, int]
    jump: Jump | None
    votes: list[ExcludedVote]
    more: bool


def build_exclusions_page(
    snapshot: ArenaSnapshot, reason: str | None = None, before: int | None = None
) -> Exclusions:
    """Return the latest excluded votes with `reason` whose position is less than `before`."""
    votes = snapshot.get_votes_with_columns("excluded", "voter", "battle_id", "time", "count")
    votes = votes.drop_nulls("excluded")
    counts = votes.group_by("excluded").agg(pl.col("count").fill_null(1).sum())
    if reason:
        votes = votes.filter(pl.col("excluded") == reason)
    if before is not None:
        votes = votes.filter(pl.col("position") < before)
    column_names = [field.name for field in fields(ExcludedVote)]
    page = votes.tail(EXCLUSIONS_PAGE_SIZE).reverse().select(column_names)
    return Exclusions(
        counts=dict(sorted(counts.iter_rows())),
        jump=detect_exclusion_spike(snapshot),
        votes=[ExcludedVote(*row) for row in page.iter_rows()],
        more=votes.height > EXCLUSIONS_PAGE_SIZE,
    )


def detect_exclusion_spike(snapshot: ArenaSnapshot) -> Jump | None:
    """Compare the exclusion rates of the latest and the earlier votes cast on this site.

    This is a pooled two-proportion z-test, with a minimum increase.
    """
    reasons = snapshot.get_votes_with_columns("role", "excluded").drop_nulls("role")["excluded"]
    is_excluded = (~reasons.is_in(_PENDING_EXCLUSION_REASONS)).fill_null(False).to_numpy()
    if len(is_excluded) < _MIN_SPIKE_TOTAL_VOTE_COUNT:
        return None
    earlier = is_excluded[:-_SPIKE_WINDOW_VOTE_COUNT]
    recent = is_excluded[-_SPIKE_WINDOW_VOTE_COUNT:]
    pooled_rate = is_excluded.mean()
    standard_error = sqrt(pooled_rate * (1 - pooled_rate) * (1 / len(earlier) + 1 / len(recent)))
    min_increase = max(_MIN_SPIKE_RATE_INCREASE, _MIN_SPIKE_Z_SCORE * standard_error)
    if recent.mean() - earlier.mean() < min_increase:
        return None
    return Jump(float(recent.mean()), float(earlier.mean()))


def set_vote_exclusion(
    transaction: Transaction, arena: StoredArena, position: int, excluded: bool, reason: str
) -> None:
    """Exclude the vote at `position`, or include it despite any exclusion of it or its voter."""
    if not 1 <= position <= get_log_head(transaction.connection, arena.id).length:
        raise NotFoundError(
            "Arena {arena!r} has no vote at position {position}.",
            code="vote_position_not_found",
            arena=arena.name,
            position=position,
        )
    now = transaction.now
    changes = [Amendment(ExclusionReason.ADMIN if excluded else None, reason, now, position)]
    if not excluded:
        changes.append(Amendment(ExclusionReason.ADMIN, reason, now, position, field="vouched"))
    append_amendments(transaction.connection, arena.id, changes)


def set_voter_exclusion(
    transaction: Transaction, arena: StoredArena, key_or_name: str, excluded: bool, reason: str
) -> None:
    """Exclude a voter's past and future votes, or trust the voter, which overrides screening."""
    voter_key = resolve_voter_key(transaction, key_or_name)
    if not has_voted(transaction.connection, voter_key, arena.id):
        raise NotFoundError(
            "Voter {voter!r} has not voted in arena {arena!r}.",
            code="voter_has_no_votes",
            voter=key_or_name,
            arena=arena.name,
        )
    value = ExclusionReason.ADMIN if excluded else None
    change = Amendment(value, reason, transaction.now, voter=voter_key)
    append_amendments(transaction.connection, arena.id, [change])
