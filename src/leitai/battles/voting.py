"""The vote on a live battle: casting, withdrawing and confirming it, and what it reveals."""

from typing import Final

from sqlalchemy import Connection

from leitai.auth.principals import ArenaMember
from leitai.battles.anonymization import reveals_model_name
from leitai.battles.conversations import get_owned_battle, require_status
from leitai.battles.schemas import BattleView, Reveal, build_turn_views
from leitai.battles.vote_rows import (
    build_vote_rows,
    compute_answer_scores,
    count_vote_and_build_voter_columns,
)
from leitai.core.errors import ConflictError, NotFoundError
from leitai.core.prompt_identity import normalize_live_prompt
from leitai.core.votes import ExclusionReason, Winner
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.battles import Battle, upsert_answer_scores
from leitai.store.conversations import (
    Conversation,
    find_confirmation,
    has_voted_on_fingerprint,
    load_conversation,
    update_conversation,
    upsert_confirmation,
)
from leitai.store.vote_log import (
    Amendment,
    append_amendments,
    append_votes,
    find_exclusion_reason,
    find_vote_by_key,
)
from leitai.store.voters import try_record_withdrawal

WITHDRAWAL_WINDOW_SECONDS: Final = 60
MIN_VOTES_BETWEEN_WITHDRAWALS: Final = 50


def load_battle_view(transaction: Transaction, member: ArenaMember, battle_id: str) -> BattleView:
    """Return `member`'s battle `battle_id`, with its models and thinking only after the vote."""
    conversation = get_owned_battle(transaction.connection, member, battle_id)
    battle = conversation.battle
    result = _find_vote_result(transaction, battle)
    answer_a, answer_b = (side.answer for side in battle.sides)
    return BattleView(
        id=battle_id,
        status=conversation.status,
        turns=build_turn_views(battle.prompt, answer_a, answer_b, voted=result is not None),
        stopped=conversation.stopped,
        regenerated=conversation.regenerated,
        winner=result.winner if result else None,
        model_a=result.model_a if result else None,
        model_b=result.model_b if result else None,
        excluded=result.excluded if result else None,
    )


def cast_live_vote(
    transaction: Transaction, member: ArenaMember, battle_id: str, winner: Winner
) -> Reveal:
    """Record the battle's only vote, and return the model names. It is idempotent."""
    conversation = get_owned_battle(transaction.connection, member, battle_id, lock=True)
    if conversation.status != "voted":
        require_status(conversation, "ready")
        _append_live_vote(transaction, member, conversation, winner)
    result = _find_vote_result(transaction, conversation.battle)
    if result is None or result.winner != winner:
        raise build_vote_conflict_error()
    return result


def build_vote_conflict_error() -> ConflictError:
    """Return the error for a second vote on a battle that names a different winner."""
    return ConflictError(
        "You have already voted on this battle with a different winner.",
        code="vote_winner_conflict",
    )


def withdraw_live_vote(transaction: Transaction, member: ArenaMember, battle_id: str) -> None:
    """Exclude `member`'s accidental vote on `battle_id`. It is idempotent.

    The voter already knows the models, so withdrawals are limited in time and frequency.
    """
    connection, now = transaction.connection, transaction.now
    battle = get_owned_battle(connection, member, battle_id, lock=True).battle
    vote = find_vote_by_key(connection, member.arena.id, _format_live_vote_key(battle_id))
    if vote is None:
        raise ConflictError("You have not voted on this battle.", code="no_vote_to_withdraw")
    if find_exclusion_reason(connection, vote) == ExclusionReason.WITHDRAWN:
        return
    assert vote.time is not None
    if now - vote.time / 1e6 > WITHDRAWAL_WINDOW_SECONDS:
        raise ConflictError(
            "A vote can be withdrawn only within {seconds} seconds.",
            code="withdrawal_window_expired",
            seconds=WITHDRAWAL_WINDOW_SECONDS,
        )
    if not try_record_withdrawal(connection, member.voter, MIN_VOTES_BETWEEN_WITHDRAWALS):
        raise ConflictError(
            "You can withdraw at most one vote in {vote_count}.",
            code="withdrawal_limit_reached",
            vote_count=MIN_VOTES_BETWEEN_WITHDRAWALS,
        )
    amendment = Amendment(ExclusionReason.WITHDRAWN, "by the voter", now, vote.position)
    append_amendments(connection, member.arena.id, [amendment])
    if (solved := find_confirmation(connection, battle_id)) is not None:
        _save_resolution_scores(connection, battle, None, solved)


def confirm_resolution(
    transaction: Transaction, arena: StoredArena, battle_id: str, solved: bool
) -> None:
    """Record whether the customer's problem was `solved`, before or after the vote.

    The latest value applies, so a repeat has no effect, and a reopened case stops counting.
    """
    connection = transaction.connection
    conversation = load_conversation(connection, battle_id, lock=True)
    if conversation is None or conversation.battle.arena_id != arena.id:
        raise NotFoundError(
            "Arena {arena!r} has no live battle {battle_id!r}.",
            code="live_battle_not_found",
            arena=arena.name,
            battle_id=battle_id,
        )
    if not arena.settings.confirm:
        raise ConflictError(
            "Arena {arena!r} does not have `confirm = true`.",
            code="confirmation_disabled",
            arena=arena.name,
        )
    if find_confirmation(connection, battle_id) == solved:
        return
    upsert_confirmation(connection, battle_id, solved)
    vote = find_vote_by_key(connection, arena.id, _format_live_vote_key(battle_id))
    if vote is None:
        return
    exclusion_reason = find_exclusion_reason(connection, vote)
    winner = None if exclusion_reason == ExclusionReason.WITHDRAWN else vote.winner
    _save_resolution_scores(connection, conversation.battle, winner, solved)
    amendments = []
    if solved and exclusion_reason == ExclusionReason.UNCONFIRMED:
        amendments.append(Amendment(None, "solved", transaction.now, vote.position))
    elif not solved and exclusion_reason is None:
        amendments.append(
            Amendment(ExclusionReason.UNCONFIRMED, "not solved", transaction.now, vote.position)
        )
    # Even with no amendment, this invalidates the leaderboard, which shows the changed scores.
    append_amendments(connection, arena.id, amendments)


def _find_vote_result(transaction: Transaction, battle: Battle) -> Reveal | None:
    """Return the vote on the live `battle` with its model names, or None before the vote."""
    connection = transaction.connection
    vote = find_vote_by_key(connection, battle.arena_id, _format_live_vote_key(battle.id))
    if vote is None:
        return None
    model_a, model_b = (
        transaction.catalog.rated_name_by_version_id[side.version_id] for side in battle.sides
    )
    return Reveal(model_a, model_b, vote.winner, find_exclusion_reason(connection, vote))


def _append_live_vote(
    transaction: Transaction, member: ArenaMember, conversation: Conversation, winner: Winner
) -> None:
    """Append the vote with any exclusion reason, mark the battle as voted, and store its scores."""
    connection, catalog, now = transaction.connection, transaction.catalog, transaction.now
    battle = conversation.battle
    side_versions = [(side, catalog.version_by_id[side.version_id]) for side in battle.sides]
    voter_columns = count_vote_and_build_voter_columns(connection, member)
    prompt_id = catalog.compute_pseudonym(normalize_live_prompt(battle.prompt.turns[0]))
    version_ids = sorted(side.version_id for side in battle.sides)
    fingerprint = catalog.compute_pseudonym(f"{prompt_id} {version_ids}")
    solved = find_confirmation(connection, battle.id)
    exclusion_checks = {
        ExclusionReason.IDENTITY_REVEALED: any(
            reveals_model_name(side.answer, version) for side, version in side_versions
        ),
        ExclusionReason.REGENERATED: conversation.regenerated,
        ExclusionReason.REPEATED_PROMPT: has_voted_on_fingerprint(
            connection, member.voter, fingerprint
        ),
    }
    exclusion_reason = voter_columns["excluded"] or next(
        (reason for reason, applies in exclusion_checks.items() if applies), None
    )
    # Only a vote that counts makes a later vote on this prompt and pair a repeat.
    update_conversation(
        connection, battle.id, status="voted", fingerprint=None if exclusion_reason else fingerprint
    )
    if not exclusion_reason and member.arena.settings.confirm and not solved:
        exclusion_reason = ExclusionReason.UNCONFIRMED
    [row] = build_vote_rows([battle], now)
    row |= voter_columns | {
        "key": _format_live_vote_key(battle.id),
        "winner": winner,
        "prompt_id": prompt_id,
        "excluded": exclusion_reason,
        "seconds": now - (conversation.first_shown_at or now),
    }
    append_votes(connection, battle.arena_id, [row])
    # Scores are stored only now, because an earlier leaderboard change would identify the models.
    for side, version in side_versions:
        scores = compute_answer_scores(side.answer, version)
        upsert_answer_scores(connection, battle.arena_id, side, scores)
    if solved is not None:
        _save_resolution_scores(connection, battle, winner, solved)


def _save_resolution_scores(
    connection: Connection, battle: Battle, winner: Winner | None, solved: bool
) -> None:
    """Store `solved` as a score of the winning answer, or of both answers if neither won."""
    for side, opponent in zip(battle.sides, ("model_b", "model_a"), strict=True):
        if winner != opponent:
            upsert_answer_scores(
                connection, battle.arena_id, side, {"resolution_rate": float(solved)}
            )


def _format_live_vote_key(battle_id: str) -> str:
    return f"live:{battle_id}"
