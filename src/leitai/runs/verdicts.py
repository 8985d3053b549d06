"""Stores judges' verdicts with their votes, and connects battles to the review queue."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from leitai.battles.vote_rows import build_vote_rows
from leitai.core.records import Verdict
from leitai.core.text import sanitize_text
from leitai.core.votes import Winner
from leitai.datasets.prompt_sets import hash_criteria
from leitai.review.selection import build_review_candidate, enqueue_review_candidates
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.battles import Battle, insert_battles
from leitai.store.review import find_expert_winner, load_review_items
from leitai.store.verdicts import (
    VerdictRow,
    list_verdicts,
    load_judge_versions,
    supersede_battle_verdicts,
    upsert_verdicts,
)
from leitai.store.vote_log import advance_log, append_votes


@dataclass(frozen=True)
class JudgedBattle:
    """A battle with the verdict of one version of a judge."""

    battle: Battle
    judge: str
    judge_version: str
    verdict: Verdict


@dataclass(frozen=True)
class ReviewOutcome:
    """The result of the experts' review of a battle. `winner` refers to the battle's sides."""

    winner: Winner | None
    is_pending: bool = False
    """Whether a mandatory review is outstanding. A randomly sampled review is never pending."""


def record_verdicts(
    transaction: Transaction, arena: StoredArena, judged_battles: Sequence[JudgedBattle]
) -> None:
    """Store `judged_battles` with their verdicts, and a vote for each verdict that has a winner.

    A verdict that is already stored is ignored. One from a judge version that is not active in
    `arena` is stored without a vote.
    """
    connection, now = transaction.connection, transaction.now
    # The log's lock makes the duplicate check and the insert atomic across processes.
    advance_log(connection, arena.id)
    insert_battles(connection, [judged.battle for judged in judged_battles])
    active_version_by_judge = load_judge_versions(connection, arena.id)

    def is_current(judged: JudgedBattle) -> bool:
        return active_version_by_judge.get(judged.judge) == judged.judge_version

    new_battles = _reconcile_with_stored_verdicts(
        transaction, arena, judged_battles, active_version_by_judge
    )
    current_battles = list(filter(is_current, new_battles))
    position_by_verdict_key = _append_judge_votes(
        transaction, arena, [judged for judged in current_battles if judged.verdict.winner]
    )
    rows = [
        VerdictRow(
            battle_id=judged.battle.id,
            judge=judged.judge,
            judge_version=judged.judge_version,
            criteria_hash=hash_criteria(judged.battle.prompt),
            arena_id=arena.id,
            prompt_id=judged.battle.prompt_id,
            winner=judged.verdict.winner,
            reason=sanitize_text(judged.verdict.reason),
            confidence=judged.verdict.confidence,
            doubt=judged.verdict.doubt,
            is_current=is_current(judged),
            position=position_by_verdict_key.get(_get_verdict_key(judged)),
            created_at=now,
        )
        for judged in new_battles
    ]
    upsert_verdicts(connection, rows)
    review_candidates = [
        build_review_candidate(arena.settings.review, judged.battle, judged.verdict)
        for judged in current_battles
    ]
    enqueue_review_candidates(transaction, arena, review_candidates)


def enqueue_for_review(transaction: Transaction, arena: StoredArena, battle: Battle) -> None:
    """Store `battle` without a verdict and queue it for review. This is idempotent."""
    insert_battles(transaction.connection, [battle])
    review_candidate = build_review_candidate(arena.settings.review, battle, None)
    enqueue_review_candidates(transaction, arena, [review_candidate])


def get_review_outcome(connection: Connection, arena: StoredArena, battle_id: str) -> ReviewOutcome:
    """Return the outcome by the first non-excluded vote of an expert or admin on `battle_id`."""
    winner = find_expert_winner(connection, arena.id, battle_id)
    needs_review = any(
        item.selection_probability == 1 and item.remaining_review_count > 0
        for item in load_review_items(connection, [battle_id])
    )
    return ReviewOutcome(winner, is_pending=needs_review and winner is None)


def _get_verdict_key(judged: JudgedBattle) -> tuple[str, str, str]:
    return judged.battle.id, judged.judge, judged.judge_version


def _reconcile_with_stored_verdicts(
    transaction: Transaction,
    arena: StoredArena,
    judged_battles: Sequence[JudgedBattle],
    active_version_by_judge: Mapping[str, str],
) -> list[JudgedBattle]:
    """Return the `judged_battles` that change the store, and supersede what they replace."""
    connection = transaction.connection
    # Of two verdicts with one key, the one with a winner sorts last and is kept.
    winners_last = sorted(judged_battles, key=lambda judged: judged.verdict.winner is not None)
    judged_by_key = {_get_verdict_key(judged): judged for judged in winners_last}
    for stored in list_verdicts(connection, {judged.battle.id for judged in judged_battles}):
        key = stored.battle_id, stored.judge, stored.judge_version
        if (judged := judged_by_key.get(key)) is None:
            continue
        if stored.criteria_hash != hash_criteria(judged.battle.prompt):
            if stored.is_current:
                reason = "The prompt was changed."
                supersede_battle_verdicts(
                    connection, arena.id, stored.battle_id, stored.judge, reason, transaction.now
                )
            continue
        is_active_version = active_version_by_judge.get(stored.judge) == stored.judge_version
        is_reactivated = is_active_version and not stored.is_current
        adds_winner = judged.verdict.winner and not stored.winner
        if not (is_reactivated or adds_winner):
            del judged_by_key[key]
    return list(judged_by_key.values())


def _append_judge_votes(
    transaction: Transaction, arena: StoredArena, judged_battles: Sequence[JudgedBattle]
) -> dict[tuple[str, str, str], int | None]:
    """Append a vote for each of `judged_battles`, and return the log positions by verdict key."""
    votes = build_vote_rows([judged.battle for judged in judged_battles], transaction.now)
    for vote, judged in zip(votes, judged_battles, strict=True):
        verdict = judged.verdict
        vote |= {"winner": verdict.winner, "doubt": verdict.doubt, "source": judged.judge}
    positions = append_votes(transaction.connection, arena.id, votes)
    return dict(zip(map(_get_verdict_key, judged_battles), positions, strict=True))
