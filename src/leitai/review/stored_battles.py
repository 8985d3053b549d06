"""Voting on battles between stored answers, which needs no model call.

A vote reveals the two models, so no voter is shown the same answer twice.
"""

from collections import defaultdict

import numpy as np
from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember, Principal
from leitai.battles.schemas import Reveal
from leitai.battles.sides import AnswerKey, assign_sides, compute_battle_id
from leitai.battles.voting import build_vote_conflict_error
from leitai.config.file import Config
from leitai.core.errors import ConflictError
from leitai.core.votes import Winner
from leitai.review.assignments import (
    append_assignment_vote,
    build_voter_filter,
    lock_owned_assignment,
)
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.assignments import (
    Assignment,
    UnseenAnswer,
    find_assignment,
    list_unseen_answers,
    update_assignment_status,
    upsert_assignment,
)
from leitai.store.battles import insert_battle
from leitai.store.review import lock_review_queue
from leitai.store.vote_log import find_exclusion_reason, get_vote_by_position
from leitai.store.voters import ensure_voter


def find_open_stored_assignment(connection: Connection, member: ArenaMember) -> Assignment | None:
    """Return the stored battle assignment that `member` has yet to vote on or skip, if any."""
    return find_assignment(connection, build_voter_filter(member, "stored"), status="open")


def has_eligible_answers(
    connection: Connection, config: Config, catalog: Catalog, arena: StoredArena
) -> bool:
    """Return whether `arena` has a pair of stored answers to offer to a new voter."""
    version_ids = _list_eligible_version_ids(config, catalog, arena)
    answer_groups = list_unseen_answers(
        connection, arena.id, voter="", version_ids=version_ids, start_key="", only_unjudged=False
    )
    return bool(answer_groups)


def sample_stored_answers(
    transaction: Transaction, config: Config, member: ArenaMember, rng: np.random.Generator
) -> dict[int, UnseenAnswer]:
    """Sample a prompt, and one answer of each version that `member` has not seen, by version id.

    The result is empty if no prompt has two such answers.
    """
    connection = transaction.connection
    version_ids = _list_eligible_version_ids(config, transaction.catalog, member.arena)
    # The review queue takes the hard cases, so the judged battles that remain for a reviewer are a
    # biased sample.
    is_reviewer = find_assignment(connection, build_voter_filter(member, "review")) is not None
    answer_groups = list_unseen_answers(
        connection,
        member.arena.id,
        member.voter,
        version_ids,
        start_key=rng.bytes(8).hex(),
        only_unjudged=is_reviewer,
    )
    if not answer_groups:
        return {}
    answers_by_version_id = defaultdict(list)
    for answer in answer_groups[rng.integers(len(answer_groups))]:
        answers_by_version_id[answer.version_id].append(answer)
    return {
        version_id: answers[rng.integers(len(answers))]
        for version_id, answers in answers_by_version_id.items()
    }


def assign_stored_battle(
    transaction: Transaction, member: ArenaMember, answers: tuple[UnseenAnswer, UnseenAnswer]
) -> Assignment | None:
    """Assign the battle between `answers` to `member`, unless they have an open assignment.

    Return the open assignment, or None if `member` has already seen the battle in the review queue.
    """
    connection, now = transaction.connection, transaction.now
    lock_review_queue(connection, member.arena.id)
    if assignment := find_open_stored_assignment(connection, member):
        return assignment
    battle_id = _save_stored_battle(transaction, member.arena.id, answers)
    ensure_voter(connection, member.voter, None, now)
    assignment = upsert_assignment(connection, build_voter_filter(member, "stored"), battle_id, now)
    return assignment if (assignment.kind, assignment.status) == ("stored", "open") else None


def cast_stored_vote(
    transaction: Transaction, member: ArenaMember, assignment_id: str, winner: Winner
) -> Reveal:
    """Record `member`'s only vote on the battle, and return the model names. It is idempotent."""
    connection = transaction.connection
    assignment = lock_owned_assignment(connection, member, "stored", assignment_id)
    if assignment.status == "skipped":
        raise ConflictError("You have skipped this battle.", code="battle_skipped")
    position = assignment.position or append_assignment_vote(
        transaction, member, assignment, winner
    )
    vote = get_vote_by_position(connection, member.arena.id, position)
    if vote.winner != winner:
        raise build_vote_conflict_error()
    name_by_version_id = transaction.catalog.rated_name_by_version_id
    return Reveal(
        model_a=name_by_version_id[vote.version_a],
        model_b=name_by_version_id[vote.version_b],
        winner=winner,
        excluded=find_exclusion_reason(connection, vote),
    )


def skip_stored_battle(transaction: Transaction, member: ArenaMember, assignment_id: str) -> None:
    """Skip `member`'s assignment permanently, without revealing its models."""
    assignment = lock_owned_assignment(transaction.connection, member, "stored", assignment_id)
    if assignment.status == "voted":
        raise ConflictError("You have already voted on this battle.", code="already_voted")
    update_assignment_status(transaction.connection, assignment_id, "skipped", transaction.now)


def _list_eligible_version_ids(config: Config, catalog: Catalog, arena: StoredArena) -> list[int]:
    """Return the model versions whose stored answers `arena` offers.

    There are none if votes need confirmation, since these votes could never count, or if the arena
    is open to anonymous voters and does not have `public_prompts`.
    """
    allows_anonymous_voters = config.access == "public" and Principal().find_role(arena, config)
    if arena.settings.confirm or (allows_anonymous_voters and not arena.settings.public_prompts):
        return []
    return [
        version.version_id
        for version in catalog.version_by_id.values()
        if version.is_current and version.state == "active" and version.merged_into is None
    ]


def _save_stored_battle(
    transaction: Transaction, arena_id: int, answers: tuple[UnseenAnswer, UnseenAnswer]
) -> str:
    """Store the battle between `answers`, and return its id.

    Its id and sides are the ones that a run would give it, so that verdicts join with the votes.
    """
    prompt_id, prompt_key = answers[0].prompt_id, answers[0].prompt_key
    first_key, second_key = (AnswerKey(answer.version_id, answer.sample) for answer in answers)
    answer_keys = assign_sides(transaction.catalog, prompt_key, (first_key, second_key))
    answer_a, answer_b = answers if answer_keys[0] == first_key else reversed(answers)
    battle_id = compute_battle_id(transaction.catalog, prompt_id, answer_keys)
    answer_ids = answer_a.id, answer_b.id
    insert_battle(
        transaction.connection, battle_id, arena_id, prompt_id, answer_ids, transaction.now
    )
    return battle_id
