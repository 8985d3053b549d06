"""FastAPI dependencies that authenticate a request, authorize it and parse shared parameters.

A route states its minimum role by taking `ReaderDep`, `VoterDep`, `ExpertDep`, `AdminDep` or
`OwnerDep`. `PrincipalDep` identifies the caller without requiring a role.
"""

from datetime import datetime
from typing import Annotated, Final

from fastapi import Depends, Query, Request, Response
from fastapi.openapi.models import HTTPBearer
from fastapi.security.base import SecurityBase

from leitai.analytics.scope import AnalyticsScope, require_known_category
from leitai.auth.principals import ArenaMember, Principal
from leitai.auth.tokens import SECONDS_PER_DAY, SESSION_TTL_DAYS, issue_anonymous_token
from leitai.config.schema import DEFAULT_ARENA_NAME
from leitai.core.errors import UnauthenticatedError
from leitai.core.validation import BoundedName
from leitai.core.votes import Role
from leitai.server.state import AppState

SESSION_COOKIE_NAME: Final = "leitai_session"


async def get_app_state(request: Request) -> AppState:
    """Return the `AppState` of the app that received `request`."""
    app_state: AppState = request.app.state.app_state
    return app_state


def get_client_address(request: Request) -> str:
    """Return the client's IP address. Uvicorn has already applied a trusted proxy's headers."""
    return request.client.host if request.client else ""


def set_session_cookie(
    request: Request, response: Response, app_state: AppState, token: str
) -> None:
    """Store `token` in an HttpOnly session cookie, which is Secure if the site uses HTTPS."""
    url = app_state.site.config.url or request.url
    response.set_cookie(
        SESSION_COOKIE_NAME,
        token,
        max_age=SESSION_TTL_DAYS * SECONDS_PER_DAY,
        httponly=True,
        samesite="lax",
        secure=url.scheme == "https",
    )


async def authenticate_request(request: Request) -> Principal:
    """Return the principal of the bearer token, or else of the session cookie.

    An invalid bearer token raises. An invalid or expired cookie gives the anonymous principal.
    """
    token_cache = (await get_app_state(request)).token_cache
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return await token_cache.authenticate_token(token.strip())
    try:
        cookie = request.cookies.get(SESSION_COOKIE_NAME)
        return await token_cache.authenticate_token(cookie) if cookie else Principal()
    except UnauthenticatedError:
        return Principal()


class _AuthDependency(SecurityBase):
    """A dependency that appears in the OpenAPI document as a bearer token scheme.

    Each check is one flat dependency, because resolving nested ones costs more than storing a vote.
    """

    model = HTTPBearer(description="A token from `leitai token` or from the OIDC issuer.")
    scheme_name = "token"


class _PrincipalDependency(_AuthDependency):
    async def __call__(self, request: Request) -> Principal:
        return await authenticate_request(request)


class _OwnerDependency(_AuthDependency):
    async def __call__(self, request: Request) -> Principal:
        principal = await authenticate_request(request)
        principal.require_owner()
        return principal


class _MemberDependency(_AuthDependency):
    def __init__(self, required_role: Role, *, issues_anonymous_token: bool = False) -> None:
        self._required_role = required_role
        self._issues_anonymous_token = issues_anonymous_token

    async def __call__(
        self,
        request: Request,
        response: Response,
        arena: Annotated[str, Query()] = DEFAULT_ARENA_NAME,
    ) -> ArenaMember:
        app_state = await get_app_state(request)
        principal = await authenticate_request(request)
        site = app_state.site
        if site.config.access == "invite":
            principal.require_any_role()
        stored_arena = await site.datastore.get_arena(arena)
        role = principal.require_role(self._required_role, stored_arena, site.config)
        if self._issues_anonymous_token and principal.voter is None:
            token, principal = issue_anonymous_token(site.secret, site.datastore.clock())
            set_session_cookie(request, response, app_state, token)
        member = ArenaMember(principal.voter or "", role, stored_arena)
        if self._required_role == "admin" and request.method == "GET":
            # Admin-only responses reveal the models of pending reviews, so those become final.
            await app_state.review_service.finalize_reviews(member)
        return member


AppStateDep = Annotated[AppState, Depends(get_app_state)]
PrincipalDep = Annotated[Principal, Depends(_PrincipalDependency())]
ReaderDep = Annotated[ArenaMember, Depends(_MemberDependency("voter"))]
"""Needs no token in an open arena. Without one, `voter` is empty."""
VoterDep = Annotated[ArenaMember, Depends(_MemberDependency("voter", issues_anonymous_token=True))]
"""In an open arena, a request without a token receives an anonymous session cookie."""
ExpertDep = Annotated[ArenaMember, Depends(_MemberDependency("expert"))]
AdminDep = Annotated[ArenaMember, Depends(_MemberDependency("admin"))]
OwnerDep = Annotated[Principal, Depends(_OwnerDependency())]


async def _parse_scope(
    app_state: AppStateDep,
    reader: ReaderDep,
    since: Annotated[datetime | None, Query(description="Inclusive; UTC by default")] = None,
    until: Annotated[datetime | None, Query(description="Exclusive; UTC by default")] = None,
    category: BoundedName | None = None,
    language: BoundedName | None = None,
    tag: Annotated[list[BoundedName] | None, Query(description="KEY=VALUE", max_length=50)] = None,
    judge: Annotated[BoundedName | None, Query(description="`human`, or a judge's name")] = None,
) -> AnalyticsScope:
    await require_known_category(app_state.datastore, app_state.view_cache, reader.arena, category)
    return AnalyticsScope(since, until, category, language, frozenset(tag or ()), judge)


ScopeDep = Annotated[AnalyticsScope, Depends(_parse_scope)]
