"""Queries on voters, grants and invitations."""

import secrets
from collections.abc import Collection, Sequence
from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, exists, insert, select, tuple_, update

from leitai.core.records import Answer, Prompt
from leitai.core.votes import Role
from leitai.store.battles import serialize_answer, serialize_prompt
from leitai.store.database import build_upsert
from leitai.store.tables import (
    answers,
    battles,
    conversations,
    grants,
    invitations,
    prompts,
    showings,
    vote_texts,
    voters,
    votes,
)


class VoterRow(NamedTuple):
    """A voter. `identity` links their sign-ins: a token's name, or an OIDC issuer and subject."""

    key: str
    identity: str | None
    name: str | None
    blocked: bool
    erased: bool


class GrantRow(NamedTuple):
    """A role of `voter` in the arena `arena_id`, or in every arena if that is None."""

    id: str
    voter: str
    arena_id: int | None
    role: Role
    invitation_id: str | None
    expires_at: float


class NamedGrantRow(NamedTuple):
    """A grant with the name of its voter."""

    id: str
    voter: str
    arena_id: int | None
    role: Role
    expires_at: float
    voter_name: str | None


class InvitationRow(NamedTuple):
    """An invitation to the arena `arena_id`. `name` is the invitee's."""

    id: str
    arena_id: int
    role: Role
    name: str | None
    uses_left: int
    expires_at: float


_VOTER_COLUMNS: Final = tuple(voters.c[VoterRow._fields])
_GRANT_COLUMNS: Final = tuple(
    grants.c["id", "voter", "arena_id", "role", "invitation_id", "expires"]
)
_INVITATION_COLUMNS: Final = tuple(
    invitations.c["id", "arena_id", "role", "name", "uses_left", "expires"]
)


def generate_random_id() -> str:
    """Return a random id for a voter, grant, invitation or assignment."""
    return secrets.token_hex(10)


# Voters


def ensure_voter(connection: Connection, key: str, name: str | None, now: float) -> None:
    """Insert the voter `key`, unless they exist."""
    row = {"key": key, "name": name, "created": now}
    connection.execute(build_upsert(connection, voters).on_conflict_do_nothing(), row)


def get_or_create_voter_key(connection: Connection, identity: str, name: str, now: float) -> str:
    """Return the key of the voter with `identity`, inserting the voter if they do not exist."""
    row = {"key": generate_random_id(), "identity": identity, "name": name, "created": now}
    connection.execute(build_upsert(connection, voters).on_conflict_do_nothing(), row)
    key: str = connection.execute(select(voters.c.key).filter_by(identity=identity)).scalar_one()
    return key


def find_voter(connection: Connection, /, **column_values: str) -> VoterRow | None:
    """Return the voter who matches `column_values`, such as a `key` or an `identity`."""
    row = connection.execute(select(*_VOTER_COLUMNS).filter_by(**column_values)).first()
    return None if row is None else VoterRow._make(row)


def list_voters_by_keys(connection: Connection, keys: Collection[str]) -> list[VoterRow]:
    """Return the voters with `keys`. A key that appears only in the vote log has no row."""
    query = select(*_VOTER_COLUMNS).where(voters.c.key.in_(keys))
    return list(map(VoterRow._make, connection.execute(query)))


def search_voter_keys_by_name(connection: Connection, substring: str) -> Sequence[str]:
    """Return the keys of the voters whose name contains `substring`, ignoring case."""
    name_matches = voters.c.name.icontains(substring, autoescape=True)
    return connection.scalars(select(voters.c.key).where(name_matches)).all()


def has_voted(connection: Connection, key: str, arena_id: int | None = None) -> bool:
    """Return whether the voter `key` has a vote in `arena_id`, or in any arena. Scans the log."""
    has_vote = exists().where(votes.c.voter == key)
    if arena_id:
        has_vote = has_vote.where(votes.c.arena_id == arena_id)
    return bool(connection.scalar(select(has_vote)))


def update_voter_row(connection: Connection, key: str, **values: object) -> None:
    """Set the columns that `values` names in the voter `key`."""
    connection.execute(update(voters).where(voters.c.key == key).values(values))


def increment_vote_count(connection: Connection, key: str) -> int:
    """Increment the vote count of the voter `key` and return it. This locks the voter's row."""
    statement = update(voters).where(voters.c.key == key).values(votes=voters.c.votes + 1)
    vote_count: int = connection.execute(statement.returning(voters.c.votes)).scalar_one()
    return vote_count


def try_record_withdrawal(connection: Connection, key: str, min_votes_between: int) -> bool:
    """Record a withdrawal, or return False if the last was under `min_votes_between` votes ago."""
    last_vote_count = voters.c.withdrew_at
    is_allowed = last_vote_count.is_(None) | (voters.c.votes - last_vote_count >= min_votes_between)
    statement = (
        update(voters).where(voters.c.key == key, is_allowed).values(withdrew_at=voters.c.votes)
    )
    return connection.scalar(statement.returning(voters.c.key)) is not None


def erase_voter_data(connection: Connection, key: str) -> bool:
    """Erase the text and identity of the voter `key` in every arena, but keep their votes.

    Returns whether the voter has a row or a vote.
    """
    is_voter_conversation = conversations.c.voter == key
    # A turn in progress sees that its battle has failed, and stores nothing.
    connection.execute(
        update(conversations).where(is_voter_conversation).values(status="failed", fingerprint=None)
    )
    prompt_ids = select(battles.c.prompt_id).join(conversations).where(is_voter_conversation)
    empty_prompt = serialize_prompt(Prompt(("",)))
    del empty_prompt["category"]
    connection.execute(update(prompts).where(prompts.c.id.in_(prompt_ids)).values(empty_prompt))
    empty_answer = serialize_answer(Answer(()))
    connection.execute(
        update(answers).where(answers.c.prompt_id.in_(prompt_ids)).values(body=empty_answer)
    )

    vote_keys = select(votes.c.arena_id, votes.c.position).where(votes.c.voter == key)
    vote_text_key = tuple_(vote_texts.c.arena_id, vote_texts.c.position)
    connection.execute(delete(vote_texts).where(vote_text_key.in_(vote_keys)))

    connection.execute(update(showings).filter_by(voter=key).values(note=None, leased_until=0))

    invitation_ids = select(grants.c.invitation_id).where(grants.c.voter == key)
    connection.execute(
        update(invitations).where(invitations.c.id.in_(invitation_ids)).values(name=None)
    )
    connection.execute(update(grants).where(grants.c.voter == key).values(revoked=True))
    statement = update(voters).filter_by(key=key).values(name=None, identity=None, erased=True)
    erased_key = connection.scalar(statement.returning(voters.c.key))
    return bool(erased_key) or has_voted(connection, key)


# Grants


def insert_grant(
    connection: Connection,
    voter: str,
    arena_id: int | None,
    role: Role,
    expires_at: float,
    invitation_id: str | None = None,
) -> str:
    """Grant `role` to `voter` in `arena_id`, or in every arena, and return the grant's id."""
    grant_id = generate_random_id()
    row = {"id": grant_id, "voter": voter, "arena_id": arena_id, "role": role}
    connection.execute(
        insert(grants), row | {"expires": expires_at, "invitation_id": invitation_id}
    )
    return grant_id


def list_active_grants_by_ids(
    connection: Connection, grant_ids: Collection[str], now: float
) -> list[GrantRow]:
    """Return the grants among `grant_ids` that are neither revoked nor expired at `now`."""
    query = select(*_GRANT_COLUMNS).where(grants.c.id.in_(grant_ids), _filter_active_grants(now))
    return list(map(GrantRow._make, connection.execute(query)))


def list_active_grants(
    connection: Connection, arena_ids: Collection[int | None], now: float
) -> list[NamedGrantRow]:
    """Return the active grants in `arena_ids`, latest expiry first. None selects site-wide ones."""
    query = (
        select(*grants.c["id", "voter", "arena_id", "role", "expires"], voters.c.name)
        .join_from(grants, voters)
        .where(_filter_grants_by_arenas(arena_ids), _filter_active_grants(now))
        .order_by(grants.c.expires.desc())
    )
    return list(map(NamedGrantRow._make, connection.execute(query)))


def mark_grant_revoked(
    connection: Connection, arena_ids: Collection[int | None], grant_id: str
) -> bool:
    """Revoke `grant_id` if it belongs to one of `arena_ids`, and return whether it does."""
    statement = (
        update(grants)
        .where(grants.c.id == grant_id, _filter_grants_by_arenas(arena_ids))
        .values(revoked=True)
    )
    return connection.scalar(statement.returning(grants.c.id)) is not None


def _filter_active_grants(now: float) -> ColumnElement[bool]:
    return ~grants.c.revoked & (grants.c.expires > now)


def _filter_grants_by_arenas(arena_ids: Collection[int | None]) -> ColumnElement[bool]:
    condition = grants.c.arena_id.in_([arena_id for arena_id in arena_ids if arena_id])
    return condition | grants.c.arena_id.is_(None) if None in arena_ids else condition


# Invitations


def insert_invitation(
    connection: Connection,
    arena_id: int,
    role: Role,
    name: str | None,
    uses: int,
    expires_at: float,
) -> str:
    """Insert an invitation that can be accepted `uses` times, and return its id."""
    invitation_id = generate_random_id()
    row = {"id": invitation_id, "arena_id": arena_id, "role": role, "name": name}
    connection.execute(insert(invitations), row | {"uses_left": uses, "expires": expires_at})
    return invitation_id


def consume_invitation(
    connection: Connection, invitation_id: str, now: float
) -> InvitationRow | None:
    """Decrement the invitation's uses and return it, or None if used up, revoked or expired."""
    row = connection.execute(
        update(invitations)
        .where(invitations.c.id == invitation_id, ~invitations.c.revoked)
        .where(invitations.c.uses_left > 0, invitations.c.expires > now)
        .values(uses_left=invitations.c.uses_left - 1)
        .returning(*_INVITATION_COLUMNS)
    ).first()
    return None if row is None else InvitationRow._make(row)


def list_unrevoked_invitations(connection: Connection, arena_id: int) -> list[InvitationRow]:
    """Return the unrevoked invitations to `arena_id`, latest expiry first.

    Used and expired ones are included, because revoking one also revokes the grants it created.
    """
    query = select(*_INVITATION_COLUMNS).filter_by(arena_id=arena_id, revoked=False)
    rows = connection.execute(query.order_by(invitations.c.expires.desc()))
    return list(map(InvitationRow._make, rows))


def mark_invitation_revoked(connection: Connection, arena_id: int, invitation_id: str) -> bool:
    """Revoke an invitation and the grants it created, and return whether `arena_id` has it."""
    statement = (
        update(invitations).filter_by(id=invitation_id, arena_id=arena_id).values(revoked=True)
    )
    if connection.scalar(statement.returning(invitations.c.id)) is None:
        return False
    connection.execute(update(grants).filter_by(invitation_id=invitation_id).values(revoked=True))
    return True
