"""Queries on the state of live battles, and on the confirmations of their outcome."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final, Literal, TypedDict, Unpack

from sqlalchemy import Connection, bindparam, exists, insert, select, update

from leitai.core.records import Answer, Prompt
from leitai.store.battles import (
    Battle,
    insert_battle,
    load_battle,
    serialize_answer,
    serialize_prompt,
)
from leitai.store.database import build_upsert
from leitai.store.tables import answers, confirmations, conversations, prompts

ConversationStatus = Literal["answering", "ready", "failed", "voted"]

_SELECT_CONVERSATION: Final = select(conversations).where(
    conversations.c.battle_id == bindparam("id")
)
_SELECT_CONVERSATION_FOR_UPDATE: Final = _SELECT_CONVERSATION.with_for_update()
_UPDATE_CONVERSATION: Final = update(conversations).where(
    conversations.c.battle_id == bindparam("id")
)
_INSERT_PROMPT: Final = insert(prompts).returning(prompts.c.id)
_INSERT_ANSWER: Final = insert(answers).returning(answers.c.id)


@dataclass(frozen=True)
class Conversation:
    """A live battle and its state. The fields follow the columns of the `conversations` table."""

    battle: Battle
    voter: str
    status: ConversationStatus
    attempt: int
    leased_until: float
    stopped: bool
    regenerated: bool
    first_shown_at: float | None
    fingerprint: str | None


class ConversationChanges(TypedDict, total=False):
    """The mutable fields of a `Conversation`."""

    status: ConversationStatus
    attempt: int
    leased_until: float
    stopped: bool
    regenerated: bool
    first_shown_at: float
    fingerprint: str | None


def insert_conversation(
    connection: Connection,
    arena_id: int,
    voter: str,
    prompt: Prompt,
    sides: Sequence[tuple[int, Mapping[str, Any]]],
    now: float,
) -> str:
    """Insert a live battle with two empty answers, and return its id.

    `sides` holds the version id and the sampling settings of side A and side B.
    """
    prompt_row = {"arena_id": arena_id, **serialize_prompt(prompt)}
    prompt_id = connection.execute(_INSERT_PROMPT, prompt_row).scalar_one()
    answer_row = {"prompt_id": prompt_id, "origin": "live", "body": serialize_answer(Answer(()))}
    answer_id_a, answer_id_b = (
        connection.execute(
            _INSERT_ANSWER, answer_row | {"version_id": version_id, "sampling": sampling}
        ).scalar_one()
        for version_id, sampling in sides
    )
    # The id is random, so that it does not identify the models.
    battle_id = secrets.token_hex(12)
    insert_battle(connection, battle_id, arena_id, prompt_id, (answer_id_a, answer_id_b), now)
    conversation_row = {"battle_id": battle_id, "voter": voter, "status": "answering"}
    connection.execute(insert(conversations), conversation_row)
    return battle_id


def load_conversation(
    connection: Connection, battle_id: str, *, lock: bool = False
) -> Conversation | None:
    """Return the live battle `battle_id`, if it exists. `lock` locks its row until the commit."""
    query = _SELECT_CONVERSATION_FOR_UPDATE if lock else _SELECT_CONVERSATION
    row = connection.execute(query, {"id": battle_id}).first()
    if row is None or (battle := load_battle(connection, battle_id)) is None:
        return None
    return Conversation(battle, *row[1:])


def update_conversation(
    connection: Connection, battle_id: str, **changes: Unpack[ConversationChanges]
) -> None:
    """Apply `changes` to the live battle `battle_id`."""
    parameters = {"id": battle_id, **changes}
    if "first_shown_at" in parameters:
        parameters["shown"] = parameters.pop("first_shown_at")
    connection.execute(_UPDATE_CONVERSATION, parameters)


def renew_conversation_leases(
    connection: Connection, battle_ids: Collection[str], leased_until: float
) -> set[str]:
    """Renew the leases of those `battle_ids` that are answering, and return the stopped ones."""
    renewed_rows = connection.execute(
        update(conversations)
        .where(conversations.c.battle_id.in_(battle_ids), conversations.c.status == "answering")
        .values(leased_until=leased_until)
        .returning(conversations.c.battle_id, conversations.c.stopped)
    )
    return {battle_id for battle_id, stopped in renewed_rows if stopped}


def has_voted_on_fingerprint(connection: Connection, voter: str, fingerprint: str) -> bool:
    """Return whether `voter` has a vote with `fingerprint`, the hash of a prompt and a pair."""
    has_match = exists().where(
        conversations.c.voter == voter, conversations.c.fingerprint == fingerprint
    )
    return bool(connection.scalar(select(has_match)))


def find_confirmation(connection: Connection, battle_id: str) -> bool | None:
    """Return the latest `solved` value that was reported for `battle_id`, if any."""
    query = select(confirmations.c.solved).filter_by(battle_id=battle_id)
    solved: bool | None = connection.scalar(query)
    return solved


def upsert_confirmation(connection: Connection, battle_id: str, solved: bool) -> None:
    """Store `solved` for `battle_id`, replacing any earlier value."""
    statement = build_upsert(connection, confirmations).values(battle_id=battle_id, solved=solved)
    connection.execute(
        statement.on_conflict_do_update(index_elements=["battle_id"], set_={"solved": solved})
    )
