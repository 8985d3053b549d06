"""Routes for signing in, signing out and reading the current session."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from leitai.analytics.arena_overview import SessionArena, list_accessible_arenas
from leitai.auth.principals import Principal
from leitai.auth.tokens import issue_anonymous_token
from leitai.core.validation import BoundedText
from leitai.server.dependencies import (
    SESSION_COOKIE_NAME,
    AppStateDep,
    PrincipalDep,
    set_session_cookie,
)
from leitai.server.state import AppState

router = APIRouter(prefix="/session", tags=["session"])


class SessionVoter(BaseModel):
    """A voter, identified to admins by `key`. An `owner` administers all arenas and models."""

    key: str
    name: str | None
    owner: bool


class Session(BaseModel):
    """The current session. If `voter` is null, an invitation is required."""

    access: Literal["local", "invite", "public"]
    voter: SessionVoter | None
    arenas: list[SessionArena]


class SignIn(BaseModel):
    """An invitation, a token from `leitai token`, or a token from the OIDC issuer."""

    token: BoundedText


@router.get("")
async def get_session(
    request: Request, response: Response, app_state: AppStateDep, principal: PrincipalDep
) -> Session:
    """Return the session. If the site admits anonymous voters, a new one receives a cookie."""
    if principal.voter is None and app_state.site.config.access != "invite":
        token, principal = issue_anonymous_token(app_state.site.secret, app_state.datastore.clock())
        set_session_cookie(request, response, app_state, token)
    return await _build_session(app_state, principal)


@router.post("")
async def sign_in(
    request: Request,
    response: Response,
    app_state: AppStateDep,
    principal: PrincipalDep,
    body: SignIn,
) -> Session:
    """Exchange an invitation or a token for a session cookie."""
    token = await app_state.token_cache.exchange_for_session_token(body.token.strip(), principal)
    principal = await app_state.token_cache.authenticate_token(token)
    set_session_cookie(request, response, app_state, token)
    return await _build_session(app_state, principal)


@router.delete("", status_code=204)
async def sign_out(response: Response) -> None:
    """Delete the session cookie."""
    response.delete_cookie(SESSION_COOKIE_NAME)


async def _build_session(app_state: AppState, principal: Principal) -> Session:
    config = app_state.site.config
    arenas = await list_accessible_arenas(
        app_state.datastore.catalog, app_state.view_cache, config, principal
    )
    key = principal.voter
    voter = SessionVoter(key=key, name=principal.name, owner=principal.is_owner) if key else None
    return Session(access=config.access, voter=voter, arenas=arenas)
