"""The state transitions of a live battle. Each is one transaction, so any process can run it."""

from dataclasses import replace
from typing import Final

from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember
from leitai.config.file import Config
from leitai.core import limits
from leitai.core.errors import ConflictError, InputError, NotFoundError, TooLargeError
from leitai.core.records import Answer, Prompt, Reply
from leitai.runtime.catalog import StoredModelVersion
from leitai.runtime.datastore import Transaction
from leitai.runtime.token_budget import estimate_token_count, require_token_budget
from leitai.store.answers import update_answer_sampling
from leitai.store.battles import update_answer, update_prompt
from leitai.store.conversations import (
    Conversation,
    ConversationStatus,
    insert_conversation,
    load_conversation,
    update_conversation,
)
from leitai.store.token_usage import add_daily_token_usage
from leitai.store.voters import ensure_voter

TURN_LEASE_SECONDS: Final = 10
# Reserved from the daily budget for the output of each running turn, until its usage is known.
_RESERVED_TOKENS_PER_TURN: Final = 2000


def get_owned_battle(
    connection: Connection, member: ArenaMember, battle_id: str, *, lock: bool = False
) -> Conversation:
    """Return `member`'s live battle `battle_id`. Another voter's battle is reported as not found.

    `lock` locks the battle until the commit.
    """
    conversation = load_conversation(connection, battle_id, lock=lock)
    if (
        conversation is None
        or conversation.voter != member.voter
        or conversation.battle.arena_id != member.arena.id
    ):
        raise NotFoundError(
            "You have no battle with this id in arena {arena!r}.",
            code="own_battle_not_found",
            arena=member.arena.name,
        )
    return conversation


def require_status(conversation: Conversation, *allowed_statuses: ConversationStatus) -> None:
    """Raise `ConflictError` unless the status of `conversation` is one of `allowed_statuses`."""
    if conversation.status not in allowed_statuses:
        raise _build_status_error(conversation.status)


def validate_prompt_text(text: str) -> None:
    """Raise `InputError` if `text`, the prompt of one turn, is blank or too long."""
    if not text.strip():
        raise InputError("The prompt is empty.", code="live_prompt_empty")
    if len(text) > limits.MAX_PROMPT_CHARACTERS:
        raise TooLargeError(
            "The prompt has {length:,} characters; the limit is {limit:,}.",
            code="prompt_too_long",
            length=len(text),
            limit=limits.MAX_PROMPT_CHARACTERS,
        )


def create_battle(
    transaction: Transaction,
    config: Config,
    member: ArenaMember,
    prompt: Prompt,
    versions: tuple[StoredModelVersion, StoredModelVersion],
) -> str:
    """Store a new battle between `versions`, which are sides A and B, and return its id."""
    connection, now = transaction.connection, transaction.now
    require_token_budget(transaction, config)
    ensure_voter(connection, member.voter, None, now)
    sides = [(version.version_id, version.model.sampling) for version in versions]
    return insert_conversation(connection, member.arena.id, member.voter, prompt, sides, now)


def append_turn(
    transaction: Transaction, config: Config, member: ArenaMember, battle_id: str, text: str
) -> None:
    """Append a turn with the prompt `text`, and set the battle to "answering"."""
    connection = transaction.connection
    validate_prompt_text(text)
    conversation = get_owned_battle(connection, member, battle_id, lock=True)
    require_status(conversation, "ready")
    require_token_budget(transaction, config)
    battle = conversation.battle
    prompt = replace(battle.prompt, turns=(*battle.prompt.turns, text))
    max_answer_length = max(len(side.answer.text) for side in battle.sides)
    character_count = sum(map(len, prompt.turns)) + max_answer_length
    if len(prompt.turns) > limits.MAX_TURNS or character_count > limits.MAX_CONVERSATION_CHARACTERS:
        raise TooLargeError(
            "A battle is limited to {max_turns} turns and {max_characters:,} characters. "
            "Vote on this battle, and start a new one.",
            code="conversation_too_long",
            max_turns=limits.MAX_TURNS,
            max_characters=limits.MAX_CONVERSATION_CHARACTERS,
        )
    update_prompt(connection, battle.prompt_id, prompt)
    update_conversation(connection, battle_id, status="answering", stopped=False, leased_until=0)


def regenerate_turn(
    transaction: Transaction, config: Config, member: ArenaMember, battle_id: str
) -> None:
    """Discard the replies of the last turn, and set the battle to "answering".

    If the turn had not failed, the battle is marked as regenerated, and its vote is not rated.
    """
    connection = transaction.connection
    conversation = get_owned_battle(connection, member, battle_id, lock=True)
    require_status(conversation, "ready", "failed")
    require_token_budget(transaction, config)
    last_turn_index = len(conversation.battle.prompt.turns) - 1
    for side in conversation.battle.sides:
        update_answer(connection, side.answer_id, Answer(side.answer.replies[:last_turn_index]))
    update_conversation(
        connection,
        battle_id,
        status="answering",
        stopped=False,
        leased_until=0,
        regenerated=conversation.regenerated or conversation.status == "ready",
    )


def request_turn_stop(transaction: Transaction, member: ArenaMember, battle_id: str) -> None:
    """Set the stop flag for the holder of the turn's lease. With no lease, the turn fails."""
    conversation = get_owned_battle(transaction.connection, member, battle_id, lock=True)
    if conversation.status == "answering":
        is_leased = conversation.leased_until > transaction.now
        update_conversation(
            transaction.connection,
            battle_id,
            stopped=True,
            status="answering" if is_leased else "failed",
        )


def lease_turn(
    transaction: Transaction, config: Config, member: ArenaMember, battle_id: str
) -> tuple[Conversation, bool]:
    """Lease the last turn and reserve its tokens, if it is unanswered and has no current lease.

    Return the battle, and whether the lease was acquired.
    """
    connection, now = transaction.connection, transaction.now
    conversation = get_owned_battle(connection, member, battle_id, lock=True)
    if conversation.status != "answering" or conversation.leased_until > now:
        return conversation, False
    require_token_budget(transaction, config)
    add_daily_token_usage(connection, now, _estimate_token_reservation(conversation))
    attempt = conversation.attempt + 1
    leased_until = now + TURN_LEASE_SECONDS
    update_conversation(connection, battle_id, attempt=attempt, leased_until=leased_until)
    return replace(conversation, attempt=attempt, leased_until=leased_until), True


def complete_turn(
    transaction: Transaction,
    leased_conversation: Conversation,
    replies: tuple[Reply, Reply] | None,
    token_count: int,
    first_shown_at: float,
) -> bool:
    """Store the outcome of a turn, and return whether the battle is ready for a vote.

    `leased_conversation` is the result of `lease_turn`, and `replies` is None if the turn failed.
    `token_count` replaces the reservation, even if a later attempt has superseded this one.
    """
    connection, battle = transaction.connection, leased_conversation.battle
    current_conversation = load_conversation(connection, battle.id, lock=True)
    reserved_at = leased_conversation.leased_until - TURN_LEASE_SECONDS
    reserved_token_count = _estimate_token_reservation(leased_conversation)
    add_daily_token_usage(connection, reserved_at, token_count - reserved_token_count)
    if (
        current_conversation is None
        or current_conversation.status != "answering"
        or current_conversation.attempt != leased_conversation.attempt
    ):
        return False
    for side, reply in zip(battle.sides, replies or (), strict=False):
        answer = Answer((*side.answer.replies, reply))
        update_answer(connection, side.answer_id, answer)
        if reply.refused:
            sampling = transaction.catalog.version_by_id[side.version_id].model.sampling
            update_answer_sampling(connection, side.answer_id, answer.sampled_with(sampling))
    update_conversation(
        connection,
        battle.id,
        status="ready" if replies else "failed",
        first_shown_at=leased_conversation.first_shown_at or first_shown_at,
    )
    return replies is not None


def _build_status_error(status: ConversationStatus) -> ConflictError:
    """Return the error for a request that is not allowed while a battle has `status`."""
    match status:
        case "answering":
            return ConflictError("The models have not finished answering.", code="battle_answering")
        case "ready":
            return ConflictError("This battle is waiting for your vote.", code="battle_ready")
        case "failed":
            return ConflictError(
                "This battle has no complete answers. Regenerate it, or start a new one.",
                code="battle_failed",
            )
        case "voted":
            return ConflictError(
                "This battle has ended, and its models are revealed. Start a new one.",
                code="battle_ended",
            )


def _estimate_token_reservation(conversation: Conversation) -> int:
    """Estimate the input and output tokens of both models for the last turn."""
    battle = conversation.battle
    input_texts = [*battle.prompt.turns * 2, *(side.answer.text for side in battle.sides)]
    return estimate_token_count("".join(input_texts)) + _RESERVED_TOKENS_PER_TURN
