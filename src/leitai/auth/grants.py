"""Creating, listing and revoking invitations and grants."""

from dataclasses import dataclass
from datetime import UTC, datetime
from urllib.parse import quote

from sqlalchemy import Connection

from leitai.auth.tokens import issue_invitation_token
from leitai.config.file import Config
from leitai.config.schema import DEFAULT_ARENA_NAME
from leitai.core.errors import NotFoundError
from leitai.core.votes import Role
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.catalog import increment_catalog_revision
from leitai.store.voters import (
    list_active_grants,
    list_unrevoked_invitations,
    mark_grant_revoked,
    mark_invitation_revoked,
)


@dataclass(frozen=True)
class NewInvitation:
    """A new invitation, shown once. `link` has the token in its fragment, which is never sent."""

    id: str
    link: str
    token: str


@dataclass(frozen=True)
class Invitation:
    """An invitation. Revoking it also revokes every grant that it created."""

    id: str
    role: Role
    name: str | None
    uses_left: int
    expires: datetime


@dataclass(frozen=True)
class Grant:
    """A role from a token or an accepted invitation. With `everywhere`, it covers every arena."""

    id: str
    voter: str
    name: str | None
    role: Role
    everywhere: bool
    expires: datetime


def create_invitation_link(
    transaction: Transaction,
    config: Config,
    secret: str,
    arena: StoredArena,
    role: Role,
    name: str | None,
    uses: int,
    days: float,
    request_url: str,
) -> NewInvitation:
    """Create an invitation, with a link under `config.url`, or else under `request_url`."""
    invitation_id, token = issue_invitation_token(
        transaction, secret, arena, role, name, uses, days
    )
    base_url = str(config.url or request_url).rstrip("/")
    query = "" if arena.name == DEFAULT_ARENA_NAME else f"?arena={quote(arena.name)}"
    return NewInvitation(invitation_id, f"{base_url}/join{query}#{token}", token)


def list_arena_invitations(connection: Connection, arena: StoredArena) -> list[Invitation]:
    """Return the invitations to `arena` that are not revoked."""
    return [
        Invitation(
            row.id, row.role, row.name, row.uses_left, datetime.fromtimestamp(row.expires_at, UTC)
        )
        for row in list_unrevoked_invitations(connection, arena.id)
    ]


def list_arena_grants(
    transaction: Transaction, arena: StoredArena, *, is_owner: bool
) -> list[Grant]:
    """Return the active grants in `arena`, and with `is_owner` also those for every arena."""
    return [
        Grant(
            row.id,
            row.voter,
            row.voter_name,
            row.role,
            row.arena_id is None,
            datetime.fromtimestamp(row.expires_at, UTC),
        )
        for row in list_active_grants(
            transaction.connection, _list_grant_arena_ids(arena, is_owner), transaction.now
        )
    ]


def revoke_invitation_or_grant(
    connection: Connection, arena: StoredArena, admission_id: str, *, is_owner: bool
) -> None:
    """Revoke the invitation or grant `admission_id`. A grant for every arena needs `is_owner`."""
    increment_catalog_revision(connection)
    if not (
        mark_invitation_revoked(connection, arena.id, admission_id)
        or mark_grant_revoked(connection, _list_grant_arena_ids(arena, is_owner), admission_id)
    ):
        raise NotFoundError(
            "The arena {arena!r} has no invitation or token with the id {id!r}.",
            code="admission_not_found",
            arena=arena.name,
            id=admission_id,
        )


def _list_grant_arena_ids(arena: StoredArena, is_owner: bool) -> list[int | None]:
    return [arena.id, None] if is_owner else [arena.id]
