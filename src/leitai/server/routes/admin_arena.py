"""Routes for an arena's admins: invitations, grants, voters and exclusions."""

import asyncio
from typing import Annotated, Self

from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field, model_validator

from leitai.auth.grants import (
    Grant,
    Invitation,
    NewInvitation,
    create_invitation_link,
    list_arena_grants,
    list_arena_invitations,
    revoke_invitation_or_grant,
)
from leitai.auth.tokens import INVITATION_TTL_DAYS
from leitai.core.validation import BoundedName
from leitai.core.votes import Role
from leitai.server.dependencies import AdminDep, AppStateDep, PrincipalDep
from leitai.votes.exclusions import (
    Exclusions,
    build_exclusions_page,
    set_vote_exclusion,
    set_voter_exclusion,
)
from leitai.votes.voters import VoterEntry, list_voter_entries

router = APIRouter(prefix="/admin", tags=["admin"])

VotePosition = Annotated[int, Field(ge=1, lt=2**63)]


class InvitationRequest(BaseModel):
    """`name` is the invitee's, `uses` how often it can be accepted, and `days` its lifetime."""

    role: Role = "voter"
    name: BoundedName | None = None
    uses: int = Field(1, ge=1, le=100_000)
    days: float = Field(INVITATION_TTL_DAYS, gt=0, le=365)


class Admissions(BaseModel):
    """The invitations and grants that give access to the arena."""

    invitations: list[Invitation]
    grants: list[Grant]


class ExclusionChange(BaseModel):
    """A change to the exclusion of the vote at `position`, or of all the votes of `voter`."""

    position: VotePosition | None = None
    voter: BoundedName | None = None
    excluded: bool
    reason: BoundedName

    @model_validator(mode="after")
    def _require_position_or_voter(self) -> Self:
        if (self.position is None) == (self.voter is None):
            raise ValueError("specify exactly one of `position` and `voter`")
        return self


@router.post("/invitations", status_code=201)
async def invite(
    request: Request, app_state: AppStateDep, admin: AdminDep, body: InvitationRequest
) -> NewInvitation:
    """Create an invitation link."""
    site = app_state.site
    return await site.datastore.write(
        create_invitation_link,
        site.config,
        site.secret,
        admin.arena,
        body.role,
        body.name,
        body.uses,
        body.days,
        str(request.base_url),
    )


@router.get("/admissions")
async def list_admissions(
    app_state: AppStateDep, admin: AdminDep, principal: PrincipalDep
) -> Admissions:
    """List the invitations and grants that can be revoked."""
    datastore = app_state.datastore
    return Admissions(
        invitations=await datastore.database.read(list_arena_invitations, admin.arena),
        grants=await datastore.read(list_arena_grants, admin.arena, is_owner=principal.is_owner),
    )


@router.delete("/admissions/{admission}", status_code=204)
async def revoke(
    app_state: AppStateDep, admin: AdminDep, principal: PrincipalDep, admission: str
) -> None:
    """Revoke an invitation or a grant."""
    await app_state.datastore.database.write(
        revoke_invitation_or_grant, admin.arena, admission, is_owner=principal.is_owner
    )
    app_state.token_cache.invalidate_all()


@router.get("/voters")
async def list_voters(
    app_state: AppStateDep, admin: AdminDep, search: str = ""
) -> list[VoterEntry]:
    """List the most active voters, or those whose key is `search` or whose name contains it."""
    snapshot = await app_state.view_cache.get_snapshot(admin.arena.name)
    return await app_state.datastore.read(list_voter_entries, snapshot, search)


@router.get("/exclusions")
async def list_exclusions(
    app_state: AppStateDep,
    admin: AdminDep,
    reason: str | None = None,
    before: Annotated[VotePosition | None, Query()] = None,
) -> Exclusions:
    """List the excluded votes, newest first."""
    snapshot = await app_state.view_cache.get_snapshot(admin.arena.name)
    return await asyncio.to_thread(build_exclusions_page, snapshot, reason, before)


@router.post("/exclusions", status_code=204)
async def rule(app_state: AppStateDep, admin: AdminDep, body: ExclusionChange) -> None:
    """Exclude a vote or a voter, or reverse an exclusion."""
    if body.position:
        await app_state.datastore.write(
            set_vote_exclusion, admin.arena, body.position, body.excluded, body.reason
        )
    elif body.voter:
        await app_state.datastore.write(
            set_voter_exclusion, admin.arena, body.voter, body.excluded, body.reason
        )
