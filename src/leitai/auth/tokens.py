"""Tokens and invitations issued by Leitai, which are JWTs signed with the site's secret."""

from collections.abc import Iterable, Mapping
from typing import Any, Final

import jwt

from leitai.auth.principals import Principal
from leitai.core.errors import ForbiddenError, UnauthenticatedError
from leitai.core.votes import ROLES, Role
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.voters import (
    VoterRow,
    consume_invitation,
    ensure_voter,
    find_voter,
    generate_random_id,
    get_or_create_voter_key,
    insert_grant,
    insert_invitation,
    list_active_grants_by_ids,
    update_voter_row,
)

TOKEN_ALGORITHM: Final = "HS256"
SECONDS_PER_DAY: Final = 86_400
SESSION_TTL_DAYS: Final = 90
INVITATION_TTL_DAYS: Final = 7


def issue_token(
    transaction: Transaction,
    secret: str,
    name: str,
    role: Role,
    arena: StoredArena | None,
    days: float,
) -> str:
    """Return a token that grants `role` for `days` in `arena`, or in every arena if it is None.

    All tokens with the same `name` belong to one voter.
    """
    now = transaction.now
    voter = get_or_create_voter_key(transaction.connection, f"name:{name}", name, now)
    expires_at = now + days * SECONDS_PER_DAY
    arena_id = arena.id if arena else None
    grant_id = insert_grant(transaction.connection, voter, arena_id, role, expires_at)
    return _sign_session_token(secret, voter, [grant_id], expires_at)


def issue_anonymous_token(secret: str, now: float) -> tuple[str, Principal]:
    """Return a token and principal for a new voter, who is not stored until their first battle."""
    voter = generate_random_id()
    expires_at = now + SESSION_TTL_DAYS * SECONDS_PER_DAY
    return _sign_session_token(secret, voter, [], expires_at), Principal(voter, expires=expires_at)


def issue_invitation_token(
    transaction: Transaction,
    secret: str,
    arena: StoredArena,
    role: Role,
    name: str | None,
    uses: int,
    days: float,
) -> tuple[str, str]:
    """Store an invitation that is valid for `uses` and `days`, and return its id and token."""
    expires_at = transaction.now + days * SECONDS_PER_DAY
    invitation_id = insert_invitation(
        transaction.connection, arena.id, role, name, uses, expires_at
    )
    return invitation_id, _sign_claims(secret, {"invitation": invitation_id}, expires_at)


def accept_invitation(
    transaction: Transaction, secret: str, invitation_id: str, principal: Principal
) -> str:
    """Consume one use of an invitation, and return a token with its role and `principal`'s grants.

    Accepting the same invitation again consumes nothing.
    """
    connection, now = transaction.connection, transaction.now
    voter = principal.voter or generate_random_id()
    grant_ids = list(principal.grants)
    expires_at = now + SESSION_TTL_DAYS * SECONDS_PER_DAY
    if invitation_id not in principal.grants.values():
        invitation = consume_invitation(connection, invitation_id, now)
        if invitation is None:
            raise UnauthenticatedError(
                "This invitation has been used or revoked, or has expired. Ask for a new one.",
                code="invitation_invalid",
            )
        ensure_voter(connection, voter, None, now)
        update_voter_row(connection, voter, name=principal.name or invitation.name)
        grant_id = insert_grant(
            connection, voter, invitation.arena_id, invitation.role, expires_at, invitation_id
        )
        grant_ids.append(grant_id)
    return _sign_session_token(secret, voter, grant_ids, expires_at)


def decode_token_claims(secret: str, token: str) -> dict[str, Any]:
    """Verify a token or invitation that was signed with `secret`, and return its claims."""
    try:
        return jwt.decode(token, _build_signing_key(secret), options={"require": ["exp"]})
    except jwt.ExpiredSignatureError:
        raise UnauthenticatedError(
            "This token has expired. Ask for a new one.", code="token_expired"
        ) from None
    except jwt.InvalidTokenError:
        raise UnauthenticatedError(
            "This token was not issued by this server.", code="token_invalid"
        ) from None


def resolve_principal(transaction: Transaction, claims: Mapping[str, Any]) -> Principal:
    """Return the principal for a token's `claims`, with the grants that are still active."""
    if "sub" not in claims:
        raise UnauthenticatedError(
            "This token is an invitation. Open its link to sign in.", code="token_is_invitation"
        )
    voter = find_voter(transaction.connection, key=claims["sub"])
    require_not_blocked(voter)
    grant_ids = claims.get("grants", [])
    grants = (
        list_active_grants_by_ids(transaction.connection, grant_ids, transaction.now)
        if grant_ids
        else []
    )
    if (grant_ids and not grants) or (voter and voter.erased):
        raise UnauthenticatedError(
            "This token has been revoked. Ask for a new one.", code="token_revoked"
        )
    # In ascending order, so that the highest role in each arena is kept.
    sorted_grants = sorted(grants, key=lambda grant: ROLES.index(grant.role))
    roles = {grant.arena_id: grant.role for grant in sorted_grants}
    invitation_id_by_grant_id = {grant.id: grant.invitation_id for grant in grants}
    expires_at = min([claims["exp"], *(grant.expires_at for grant in grants)])
    return Principal(
        claims["sub"], voter.name if voter else None, roles, invitation_id_by_grant_id, expires_at
    )


def require_not_blocked(voter: VoterRow | None) -> None:
    """Raise if `voter` is blocked. None stands for a voter who is not stored yet."""
    if voter and voter.blocked:
        raise ForbiddenError("An admin has blocked you.", code="voter_blocked")


def _sign_session_token(
    secret: str, voter: str, grant_ids: Iterable[str], expires_at: float
) -> str:
    return _sign_claims(secret, {"sub": voter, "grants": list(grant_ids)}, expires_at)


def _sign_claims(secret: str, claims: dict[str, Any], expires_at: float) -> str:
    return jwt.encode(claims | {"exp": int(expires_at)}, _build_signing_key(secret))


def _build_signing_key(secret: str) -> jwt.Key:
    return jwt.Key.from_secret(secret, TOKEN_ALGORITHM)
