"""The operations on the review queue: lease, submit, skip, undo, finalize and list notes.

Only `list_review_notes`, which is for admins, returns a model name or a verdict.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Unpack

from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember
from leitai.core.errors import ConflictError
from leitai.core.votes import ExclusionReason, Winner
from leitai.review.assignments import (
    append_assignment_vote,
    build_voter_filter,
    lock_owned_assignment,
)
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.assignments import (
    REVIEWED_STATUSES,
    Assignment,
    AssignmentChanges,
    AssignmentFilter,
    SubmittedReview,
    count_finished_assignments,
    list_review_note_rows,
    list_submitted_reviews,
    list_undoable_assignments,
    renew_assignment_leases,
    reopen_skipped_assignments,
    update_assignment_status,
    upsert_assignment,
)
from leitai.store.battles import load_battle
from leitai.store.review import (
    VersionIdPair,
    adjust_remaining_review_count,
    count_review_items,
    find_next_review_battle_id,
    lock_review_queue,
)
from leitai.store.verdicts import list_verdicts
from leitai.store.vote_log import (
    Amendment,
    append_amendments,
    find_exclusion_reason,
    get_vote_by_position,
)

REVIEW_PREFETCH_COUNT: Final = 3
"""An expert leases the item on screen and the next ones, which then display without a request."""
REVIEW_LEASE_SECONDS: Final = 600
UNDO_WINDOW_SECONDS: Final = 300
NOTES_PAGE_SIZE: Final = 50


@dataclass(frozen=True)
class Progress:
    """Item counts. `total` and `done` cover the whole queue; the others are the caller's."""

    total: int
    done: int
    left: int
    """The items that the caller could still review, including those leased by another expert."""
    ruled: int
    skipped: int


@dataclass(frozen=True)
class Note:
    """An expert's note on a battle. `winner` is null if the expert skipped the battle."""

    note: str
    expert: str | None
    time: float
    battle_id: str
    prompt: str
    model_a: str
    model_b: str
    winner: Winner | None
    verdicts: dict[str, Winner | None]


def get_review_progress(connection: Connection, member: ArenaMember) -> Progress:
    """Return the item counts of the arena's queue and of `member`."""
    item_counts = count_review_items(connection, member.arena.id, member.voter)
    finished_counts = count_finished_assignments(connection, build_voter_filter(member, "review"))
    return Progress(
        total=item_counts.total,
        done=item_counts.completed,
        left=item_counts.reviewable,
        ruled=finished_counts.reviewed,
        skipped=finished_counts.skipped,
    )


def acquire_review_leases(
    transaction: Transaction,
    member: ArenaMember,
    pair_orders: Sequence[Sequence[VersionIdPair]],
) -> list[Assignment]:
    """Renew `member`'s leases, add new ones up to `len(pair_orders)`, and return them all.

    Each new lease takes an item from the first pair of its order that has one. Within a pair, items
    come in random order. The reviews of a partly completed queue are therefore an unbiased sample
    of each pair's items, and the stored selection probabilities weight them correctly.
    """
    connection, now = transaction.connection, transaction.now
    voter_filter = build_voter_filter(member, "review")
    leased_until = now + REVIEW_LEASE_SECONDS
    lock_review_queue(connection, member.arena.id)
    assignments = renew_assignment_leases(connection, voter_filter, now, leased_until)
    for pairs in pair_orders[len(assignments) :]:
        battle_id = find_next_review_battle_id(
            connection, member.arena.id, member.voter, pairs, now
        )
        if battle_id is None:
            break
        # Leases are later sorted by this time, so each gets a distinct one.
        assigned_at = now + len(assignments) * 1e-6
        assignments.append(
            upsert_assignment(connection, voter_filter, battle_id, assigned_at, leased_until)
        )
    return assignments


def release_review_leases(transaction: Transaction, member: ArenaMember) -> None:
    """End `member`'s leases and finalize their reviews, so that other experts need not wait."""
    voter_filter = build_voter_filter(member, "review")
    lock_review_queue(transaction.connection, member.arena.id)
    renew_assignment_leases(transaction.connection, voter_filter, now=0, leased_until=0)
    finalize_undoable_reviews(transaction, voter_filter)


def submit_review(
    transaction: Transaction,
    member: ArenaMember,
    assignment_id: str,
    winner: Winner,
    note: str | None,
    second_opinion: bool,
    undoable: bool = False,
) -> None:
    """Record `member`'s review. It is idempotent, and counts even if the lease has expired.

    A rated review moves the leaderboard, which reveals the models. An `undoable` review is
    therefore logged as excluded, and keeps its item leased, until it is final. `second_opinion`
    makes the item require one more review.
    """
    connection, now = transaction.connection, transaction.now
    assignment = lock_owned_assignment(connection, member, "review", assignment_id)
    if assignment.status in REVIEWED_STATUSES:
        assert assignment.position is not None
        if get_vote_by_position(connection, member.arena.id, assignment.position).winner != winner:
            raise ConflictError(
                "You have already reviewed this battle with a different winner.",
                code="review_winner_conflict",
            )
        return
    selection_probability = adjust_remaining_review_count(
        connection, assignment.battle_id, int(second_opinion)
    )
    append_assignment_vote(
        transaction,
        member,
        assignment,
        winner,
        selection_probability=selection_probability,
        excluded=ExclusionReason.UNDOABLE if undoable else None,
    )
    changes = AssignmentChanges(note=note or None, second_opinion=second_opinion)
    if undoable:
        changes["leased_until"] = now + REVIEW_LEASE_SECONDS
        update_assignment_status(connection, assignment_id, "undoable", now, **changes)
    else:
        _record_final_review(transaction, assignment, now, **changes)


def finalize_undoable_reviews(
    transaction: Transaction, assignment_filter: AssignmentFilter
) -> None:
    """Make the undoable reviews that match `assignment_filter` final, so that they are rated."""
    connection = transaction.connection
    arena_ids = {
        assignment.arena_id
        for assignment in list_undoable_assignments(connection, assignment_filter)
    }
    for arena_id in sorted(arena_ids):
        lock_review_queue(connection, arena_id)
    for assignment in list_undoable_assignments(connection, assignment_filter):
        assert assignment.position is not None
        vote = get_vote_by_position(connection, assignment.arena_id, assignment.position)
        # An admin may have excluded the vote in the meantime.
        if find_exclusion_reason(connection, vote) == ExclusionReason.UNDOABLE:
            amendment = Amendment(None, "final", transaction.now, assignment.position)
            append_amendments(connection, assignment.arena_id, [amendment])
        _record_final_review(transaction, assignment, assignment.status_changed_at)


def skip_review(
    transaction: Transaction, member: ArenaMember, assignment_id: str, note: str | None
) -> None:
    """Mark `member`'s assignment as skipped, which releases its item to other experts."""
    connection = transaction.connection
    assignment = lock_owned_assignment(connection, member, "review", assignment_id)
    if assignment.status in REVIEWED_STATUSES:
        raise ConflictError("You have already reviewed this battle.", code="already_reviewed")
    update_assignment_status(
        connection, assignment_id, "skipped", transaction.now, note=note or None
    )


def undo_review(transaction: Transaction, member: ArenaMember, assignment_id: str) -> None:
    """Undo a skip or an undoable review, and lease the item to `member` again."""
    connection, now = transaction.connection, transaction.now
    assignment = lock_owned_assignment(connection, member, "review", assignment_id)
    if assignment.status == "open":
        return
    has_review = assignment.status == "undoable"
    is_undo_window_over = now - assignment.status_changed_at > UNDO_WINDOW_SECONDS
    if assignment.status == "voted" or (has_review and is_undo_window_over):
        raise ConflictError(
            "This review is final. A review can be undone only within {minutes} "
            "{minutes:minute|minutes}, and only until it is rated.",
            code="review_final",
            minutes=UNDO_WINDOW_SECONDS // 60,
        )
    update_assignment_status(
        connection,
        assignment_id,
        "open",
        now,
        leased_until=now + REVIEW_LEASE_SECONDS,
        position=None,
        note=None,
        second_opinion=False,
    )
    if has_review:
        adjust_remaining_review_count(connection, assignment.battle_id, -assignment.second_opinion)
        amendment = Amendment(ExclusionReason.UNDONE, "by the expert", now, assignment.position)
        append_amendments(connection, member.arena.id, [amendment])


def reopen_skipped_reviews(connection: Connection, member: ArenaMember) -> None:
    """Make the items that `member` skipped available to them again."""
    lock_review_queue(connection, member.arena.id)
    reopen_skipped_assignments(connection, build_voter_filter(member, "review"))


def list_review_notes(transaction: Transaction, arena: StoredArena, before: float) -> list[Note]:
    """Return one page of the notes that were written before the time `before`, newest first."""
    connection = transaction.connection
    rows = list_review_note_rows(connection, arena.id, before, NOTES_PAGE_SIZE)
    verdicts = list_verdicts(connection, {row.battle_id for row in rows})
    notes = []
    for row in rows:
        if (battle := load_battle(connection, row.battle_id)) is None:
            continue
        model_a, model_b = (
            transaction.catalog.rated_name_by_version_id[side.version_id] for side in battle.sides
        )
        winner_by_judge = {
            verdict.judge: verdict.winner
            for verdict in verdicts
            if verdict.is_current and verdict.battle_id == battle.id
        }
        notes.append(
            Note(
                note=row.note,
                expert=row.voter_name,
                time=row.written_at,
                battle_id=battle.id,
                prompt=battle.prompt.turns[0],
                model_a=model_a,
                model_b=model_b,
                winner=row.winner,
                verdicts=winner_by_judge,
            )
        )
    return notes


def _record_final_review(
    transaction: Transaction,
    assignment: Assignment,
    reviewed_at: float,
    **changes: Unpack[AssignmentChanges],
) -> None:
    """Mark `assignment` as voted, and update its item's remaining review count and vote weights."""
    connection = transaction.connection
    update_assignment_status(connection, assignment.id, "voted", reviewed_at, **changes)
    adjust_remaining_review_count(connection, assignment.battle_id, -1)
    reviews = list_submitted_reviews(connection, [assignment.battle_id])
    final_reviews = [review for review in reviews if review.status == "voted"]
    if len(final_reviews) > 1:
        amendments = _build_shared_weight_amendments(final_reviews, transaction.now)
        append_amendments(connection, assignment.arena_id, amendments)


def _build_shared_weight_amendments(
    reviews: Sequence[SubmittedReview], now: float
) -> list[Amendment]:
    """Return the amendments that divide the weight of one battle among its `reviews`.

    Second opinions are requested for close battles, so at full weight they would shrink the rating
    differences.
    """
    reason = f"one of {len(reviews)} rulings"
    return [
        Amendment(repr(review.weight / len(reviews)), reason, now, review.position, field="weight")
        for review in reviews
    ]
