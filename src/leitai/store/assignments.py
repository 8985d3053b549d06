"""Queries on assignments, which record the stored battles that each voter was shown.

An assignment is a row of the `showings` table.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, TypedDict, Unpack

from sqlalchemy import ColumnElement, Connection, exists, func, select, union, update

from leitai.core.votes import Winner
from leitai.store.bulk import select_where_in
from leitai.store.database import build_upsert
from leitai.store.tables import (
    answers,
    battles,
    prompts,
    review_items,
    set_members,
    showings,
    verdicts,
    voters,
    votes,
)
from leitai.store.voters import generate_random_id

type AssignmentKind = Literal["review", "stored"]
type AssignmentStatus = Literal["open", "skipped", "undoable", "voted"]

REVIEWED_STATUSES: Final = ("undoable", "voted")
_MAX_CANDIDATE_PROMPTS: Final = 32
_ASSIGNMENT_VOTE_JOIN: Final = (votes.c.arena_id == showings.c.arena_id) & (
    votes.c.position == showings.c.position
)


class Assignment(NamedTuple):
    """A battle assigned to a voter. The fields are in the order of the table's columns."""

    id: str
    arena_id: int
    battle_id: str
    voter: str
    kind: AssignmentKind
    status: AssignmentStatus
    status_changed_at: float
    leased_until: float
    position: int | None
    """The position of its vote in the log, or None if it has no vote."""
    second_opinion: bool
    note: str | None


class AssignmentChanges(TypedDict, total=False):
    """The fields that a status change may also set."""

    leased_until: float
    position: int | None
    second_opinion: bool
    note: str | None


@dataclass(frozen=True)
class VoterFilter:
    """Matches the assignments of one `kind` that `voter` has in one arena."""

    arena_id: int
    voter: str
    kind: AssignmentKind


@dataclass(frozen=True)
class AgeFilter:
    """Matches the assignments, in any arena, whose status last changed before `changed_before`."""

    changed_before: float


type AssignmentFilter = VoterFilter | AgeFilter


class FinishedAssignmentCounts(NamedTuple):
    """The number of items that a voter reviewed, and skipped items that still need a review."""

    reviewed: int
    skipped: int


class SubmittedReview(NamedTuple):
    """A review that was not undone, with the `position` and original `weight` of its vote."""

    battle_id: str
    status: AssignmentStatus
    position: int
    weight: float


class ReviewNoteRow(NamedTuple):
    """A reviewer's note. `winner` is None if they skipped the battle."""

    battle_id: str
    note: str
    written_at: float
    voter_name: str | None
    winner: Winner | None


class UnseenAnswer(NamedTuple):
    """A stored answer that can be assigned to a voter."""

    id: int
    prompt_id: int
    version_id: int
    sample: int
    prompt_key: str


def upsert_assignment(
    connection: Connection,
    voter_filter: VoterFilter,
    battle_id: str,
    now: float,
    leased_until: float = 0,
) -> Assignment:
    """Insert an open assignment of `battle_id` that matches `voter_filter`, and return it.

    If the voter already has an assignment of that battle, such as one whose lease expired, only its
    timestamps are updated.
    """
    timestamps = {"since": now, "leased_until": leased_until}
    statement = build_upsert(connection, showings).values(
        id=generate_random_id(),
        arena_id=voter_filter.arena_id,
        battle_id=battle_id,
        voter=voter_filter.voter,
        kind=voter_filter.kind,
        status="open",
        **timestamps,
    )
    upsert = statement.on_conflict_do_update(index_elements=["battle_id", "voter"], set_=timestamps)
    return Assignment._make(connection.execute(upsert.returning(showings)).one())


def find_assignment(
    connection: Connection,
    voter_filter: VoterFilter,
    *,
    assignment_id: str | None = None,
    status: AssignmentStatus | None = None,
) -> Assignment | None:
    """Return an assignment that matches `voter_filter` and any `assignment_id` and `status`."""
    query = select(showings).where(_build_condition(voter_filter))
    if assignment_id is not None:
        query = query.filter_by(id=assignment_id)
    if status is not None:
        query = query.filter_by(status=status)
    row = connection.execute(query.limit(1)).first()
    return None if row is None else Assignment._make(row)


def update_assignment_status(
    connection: Connection,
    assignment_id: str,
    status: AssignmentStatus,
    changed_at: float,
    **changes: Unpack[AssignmentChanges],
) -> None:
    """Set `status` and `changes`. This ends the lease, unless `changes` has a `leased_until`."""
    values = {"status": status, "since": changed_at, "leased_until": 0, **changes}
    connection.execute(update(showings).filter_by(id=assignment_id).values(values))


def renew_assignment_leases(
    connection: Connection, voter_filter: VoterFilter, now: float, leased_until: float
) -> list[Assignment]:
    """Set `leased_until` on the open assignments leased at `now`, and return them, oldest first."""
    statement = update(showings).where(
        _build_condition(voter_filter), showings.c.status == "open", showings.c.leased_until > now
    )
    rows = connection.execute(statement.values(leased_until=leased_until).returning(showings))
    return sorted(
        map(Assignment._make, rows),
        key=lambda assignment: (assignment.status_changed_at, assignment.id),
    )


def reopen_skipped_assignments(connection: Connection, voter_filter: VoterFilter) -> None:
    """Set the voter's skipped assignments to "open", so that their items can be leased again."""
    statement = update(showings).where(_build_condition(voter_filter)).filter_by(status="skipped")
    connection.execute(statement.values(status="open"))


def get_last_assignment_finish_time(connection: Connection, voter_filter: VoterFilter) -> float:
    """Return the time of the voter's latest vote or skip, or 0 if there is none."""
    is_finished = showings.c.status.in_(("skipped", *REVIEWED_STATUSES))
    query = select(func.max(showings.c.since)).where(_build_condition(voter_filter), is_finished)
    return connection.scalar(query) or 0.0


def count_finished_assignments(
    connection: Connection, voter_filter: VoterFilter
) -> FinishedAssignmentCounts:
    """Count the review items that the voter has reviewed or skipped."""
    is_skipped_and_pending = (showings.c.status == "skipped") & (review_items.c.missing > 0)
    query = (
        select(
            func.count().filter(showings.c.status.in_(REVIEWED_STATUSES)),
            func.count().filter(is_skipped_and_pending),
        )
        .join_from(showings, review_items, review_items.c.battle_id == showings.c.battle_id)
        .where(_build_condition(voter_filter))
    )
    return FinishedAssignmentCounts._make(connection.execute(query).one())


def list_undoable_assignments(
    connection: Connection, assignment_filter: AssignmentFilter
) -> list[Assignment]:
    """Return the assignments that match `assignment_filter` and whose review is not final yet."""
    query = select(showings).where(_build_condition(assignment_filter)).filter_by(status="undoable")
    return list(map(Assignment._make, connection.execute(query)))


def list_submitted_reviews(
    connection: Connection, battle_ids: Collection[str]
) -> list[SubmittedReview]:
    """Return the final and the undoable reviews of `battle_ids`."""
    query = (
        select(*showings.c["battle_id", "status"], votes.c.position, votes.c.weight)
        .join_from(showings, votes, _ASSIGNMENT_VOTE_JOIN)
        .where(showings.c.kind == "review")
    )
    rows = select_where_in(connection, query, showings.c.battle_id, battle_ids)
    return list(map(SubmittedReview._make, rows))


def list_review_note_rows(
    connection: Connection, arena_id: int, before: float, limit: int
) -> list[ReviewNoteRow]:
    """Return up to `limit` notes that were written before the time `before`, newest first."""
    query = (
        select(*showings.c["battle_id", "note", "since"], voters.c.name, votes.c.winner)
        .join_from(showings, voters)
        .outerjoin(votes, _ASSIGNMENT_VOTE_JOIN)
        .where(showings.c.arena_id == arena_id, showings.c.since < before)
        .where(showings.c.note.is_not(None))
        .order_by(showings.c.since.desc())
        .limit(limit)
    )
    return list(map(ReviewNoteRow._make, connection.execute(query)))


def list_unseen_answers(
    connection: Connection,
    arena_id: int,
    voter: str,
    version_ids: Collection[int],
    start_key: str,
    *,
    only_unjudged: bool,
) -> list[list[UnseenAnswer]]:
    """Return answers by `version_ids` that `voter` has not seen in a stored battle, by prompt.

    Each prompt has such answers from at least two versions. The prompts are the first whose keys
    follow `start_key`, wrapping around. Keys are hashes, so a random `start_key` gives a random
    sample without a sort. `only_unjudged` omits prompts that have a verdict or a review item.
    """
    is_assigned = _build_condition(VoterFilter(arena_id, voter, "stored"))
    seen_answer_ids = union(
        *(
            select(answer_id).join_from(showings, battles).where(is_assigned)
            for answer_id in (battles.c.answer_a, battles.c.answer_b)
        )
    )
    is_eligible = answers.c.version_id.in_(version_ids) & answers.c.id.not_in(seen_answer_ids)
    version_count = select(func.count(answers.c.version_id.distinct())).where(
        answers.c.prompt_id == prompts.c.id, is_eligible
    )
    # A prompt in no set was typed live or sent for a single evaluation, and may be private.
    is_in_prompt_set = exists().where(set_members.c.prompt_id == prompts.c.id)
    prompt_query = select(prompts.c.id).where(
        prompts.c.arena_id == arena_id, is_in_prompt_set, version_count.scalar_subquery() > 1
    )
    if only_unjudged:
        has_verdict = exists().where(verdicts.c.prompt_id == prompts.c.id)
        queued_battles = (
            select(battles.c.id).join(review_items).where(battles.c.prompt_id == prompts.c.id)
        )
        prompt_query = prompt_query.where(~has_verdict, ~queued_battles.exists())

    prompt_ids: list[int] = []
    for key_range in (prompts.c.key >= start_key, prompts.c.key < start_key):
        range_query = prompt_query.where(key_range).order_by(prompts.c.key)
        prompt_ids += connection.scalars(
            range_query.limit(_MAX_CANDIDATE_PROMPTS - len(prompt_ids))
        )

    answer_query = (
        select(*answers.c["id", "prompt_id", "version_id", "sample"], prompts.c.key)
        .join_from(answers, prompts)
        .where(answers.c.prompt_id.in_(prompt_ids), is_eligible)
    )
    answers_by_prompt_id = defaultdict(list)
    for answer in map(UnseenAnswer._make, connection.execute(answer_query)):
        answers_by_prompt_id[answer.prompt_id].append(answer)
    return list(answers_by_prompt_id.values())


def _build_condition(assignment_filter: AssignmentFilter) -> ColumnElement[bool]:
    """Translate `assignment_filter` to SQL."""
    match assignment_filter:
        case VoterFilter(arena_id, voter, kind):
            return (
                (showings.c.voter == voter)
                & (showings.c.arena_id == arena_id)
                & (showings.c.kind == kind)
            )
        case AgeFilter(changed_before):
            return showings.c.since < changed_before
