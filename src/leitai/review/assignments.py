"""The logic that the review queue and stored battles share: pair order, blind view and vote."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Final

import numpy as np
from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember
from leitai.battles.anonymization import mask_model_names
from leitai.battles.schemas import TurnView, build_turn_views
from leitai.battles.vote_rows import build_vote_rows, count_vote_and_build_voter_columns
from leitai.core.errors import NotFoundError
from leitai.core.records import Answer
from leitai.core.votes import Winner
from leitai.rating.pairing import PairSampler
from leitai.runtime.catalog import Catalog
from leitai.runtime.datastore import Transaction
from leitai.store.assignments import (
    Assignment,
    AssignmentKind,
    VoterFilter,
    find_assignment,
    get_last_assignment_finish_time,
    update_assignment_status,
)
from leitai.store.battles import Battle, load_battle
from leitai.store.review import VersionIdPair, lock_review_queue
from leitai.store.vote_log import append_votes

_NEGLIGIBLE_PROBABILITY: Final = 1e-300


@dataclass(frozen=True)
class ShownBattle:
    """A blind battle, which reveals neither its models, its verdicts, nor why it was selected.

    Only the review queue sets `reference` and `expectation`.
    """

    id: str
    system: str | None
    context: str | None
    choices: tuple[str, ...]
    turns: list[TurnView]
    reference: str | None
    expectation: str | None


def build_voter_filter(member: ArenaMember, kind: AssignmentKind) -> VoterFilter:
    """Return the filter that matches the assignments of `kind` that belong to `member`."""
    return VoterFilter(member.arena.id, member.voter, kind)


def lock_owned_assignment(
    connection: Connection, member: ArenaMember, kind: AssignmentKind, assignment_id: str
) -> Assignment:
    """Lock the review queue until the commit, and return `member`'s assignment `assignment_id`."""
    lock_review_queue(connection, member.arena.id)
    assignment = find_assignment(
        connection, build_voter_filter(member, kind), assignment_id=assignment_id
    )
    if assignment is None:
        raise NotFoundError(
            "No battle {assignment_id!r} is assigned to you in this arena.",
            code="assignment_not_found",
            assignment_id=assignment_id,
        )
    return assignment


def build_blind_battle(
    transaction: Transaction, member: ArenaMember, assignment: Assignment
) -> ShownBattle:
    """Return the battle of `assignment` as `member` may see it before voting."""
    battle = _load_assigned_battle(transaction.connection, member, assignment)
    prompt = battle.prompt
    is_review = assignment.kind == "review"
    answer_a, answer_b = (
        mask_model_names(side.answer, transaction.catalog.version_by_id[side.version_id])
        for side in battle.sides
    )
    return ShownBattle(
        id=assignment.id,
        system=prompt.system,
        context=prompt.context,
        choices=prompt.choices,
        turns=build_turn_views(prompt, answer_a, answer_b, voted=False),
        reference=prompt.reference if is_review else None,
        expectation=prompt.expectation if is_review else None,
    )


def append_assignment_vote(
    transaction: Transaction,
    member: ArenaMember,
    assignment: Assignment,
    winner: Winner,
    **vote_columns: Any,
) -> int:
    """Append `member`'s vote to the log, mark `assignment` as voted, and return the position.

    `vote_columns` sets or overrides columns of the vote.
    """
    connection, now = transaction.connection, transaction.now
    # The page prefetches battles, so a battle is timed from when the previous one was finished.
    previous_finished_at = get_last_assignment_finish_time(
        connection, build_voter_filter(member, assignment.kind)
    )
    started_at = max(assignment.status_changed_at, previous_finished_at)
    [row] = build_vote_rows([_load_assigned_battle(connection, member, assignment)], now)
    row |= count_vote_and_build_voter_columns(connection, member)
    row |= {"winner": winner, "seconds": max(now - started_at, 0), **vote_columns}
    [position] = append_votes(connection, member.arena.id, [row])
    assert position is not None
    update_assignment_status(connection, assignment.id, "voted", now, position=position)
    return position


def sample_pair_order(
    sampler: PairSampler, rng: np.random.Generator, catalog: Catalog, pairs: Iterable[VersionIdPair]
) -> list[VersionIdPair]:
    """Order `pairs` by sampling them without replacement, with the probabilities of `sampler`.

    A pair of versions that are merged into one model carries no information, and comes last.
    """
    names_by_pair = {
        pair: tuple(sorted(catalog.rated_name_by_version_id[version_id] for version_id in pair))
        for pair in pairs
    }
    distinct_name_pairs = [(a, b) for a, b in names_by_pair.values() if a != b]
    probability_by_names = (
        sampler.get_probabilities(pairs=distinct_name_pairs) if distinct_name_pairs else {}
    )
    rates = np.array(
        [
            probability_by_names.get((a, b), _NEGLIGIBLE_PROBABILITY)
            for a, b in names_by_pair.values()
        ]
    )
    # Sorting exponential variates with these rates is equivalent to sequential weighted sampling.
    unique_pairs = list(names_by_pair)
    order = np.argsort(rng.exponential(size=len(unique_pairs)) / rates)
    return [unique_pairs[index] for index in order]


def _load_assigned_battle(
    connection: Connection, member: ArenaMember, assignment: Assignment
) -> Battle:
    """Load the battle of `assignment`, with its answers truncated if the arena has `equal_length`.

    A review is never truncated, because the expert must see everything that the judge read.
    """
    battle = load_battle(connection, assignment.battle_id)
    assert battle is not None
    if assignment.kind == "review" or not member.arena.settings.equal_length:
        return battle
    side_a, side_b = battle.sides
    truncated_sides = (
        replace(side_a, answer=_truncate_to_equal_length(side_a.answer, side_b.answer)),
        replace(side_b, answer=_truncate_to_equal_length(side_b.answer, side_a.answer)),
    )
    return replace(battle, sides=truncated_sides)


def _truncate_to_equal_length(answer: Answer, other_answer: Answer) -> Answer:
    """Truncate each reply of `answer` to the length of `other_answer`'s reply in the same turn."""
    return Answer(
        tuple(
            replace(reply, text=reply.text[: len(other_reply.text)], finish_reason="cut")
            if len(reply.text) > len(other_reply.text)
            else reply
            for reply, other_reply in zip(answer.replies, other_answer.replies, strict=False)
        )
    )
