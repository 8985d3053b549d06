"""Caching of GET responses: a short-lived middleware cache, and cached JSON views with ETags."""

import hashlib
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Final

from fastapi import Request, Response
from pydantic_core import to_json
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from leitai.auth.principals import ArenaMember
from leitai.server.dependencies import get_app_state, get_client_address
from leitai.votes.publisher import find_published_leaderboard
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import Revision

CACHEABLE_SCOPE_KEY: Final = "leitai.cacheable"
"""A route sets this ASGI scope key if its response depends only on the URL and `_VARY_HEADERS`."""

_VARY_HEADERS: Final = (b"authorization", b"cookie", b"host", b"if-none-match", b"origin")
_RESPONSE_TTL_SECONDS: Final = 0.1


class ResponseCacheMiddleware:
    """Caches responses for `_RESPONSE_TTL_SECONDS`, or until this process handles a non-GET."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._messages_by_key: dict[object, list[Message]] = {}
        self._expires_at = 0.0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") != "GET":
            try:
                await self._app(scope, receive, send)
            finally:
                self._expires_at = 0
            return
        if (now := monotonic()) > self._expires_at:
            self._messages_by_key, self._expires_at = {}, now + _RESPONSE_TTL_SECONDS
        # Bound locally, so that a response from before an expiry cannot enter the new cache.
        messages_by_key = self._messages_by_key
        key = (
            scope["path"],
            scope["query_string"],
            *(header for header in scope["headers"] if header[0] in _VARY_HEADERS),
        )
        if key in messages_by_key:
            for message in messages_by_key[key]:
                await send(message)
            return
        messages: list[Message] = []

        async def record_and_send(message: Message) -> None:
            if CACHEABLE_SCOPE_KEY in scope:
                messages.append(message)
            await send(message)

        await self._app(scope, receive, record_and_send)
        if messages:
            messages_by_key[key] = messages


async def build_cached_json_response(
    request: Request, member: ArenaMember, key: Hashable, compute: Callable[[ArenaSnapshot], object]
) -> Response:
    """Return `compute(snapshot)` for `member.arena` as JSON, encoded once for all readers.

    `key` identifies `compute` in the view cache. A cache miss counts toward the rate limit.
    """

    def encode_view(snapshot: ArenaSnapshot) -> tuple[bytes, str]:
        return _attach_etag(to_json(compute(snapshot), inf_nan_mode="null"))

    def find_published_view() -> tuple[Revision, tuple[bytes, str]] | None:
        published = find_published_leaderboard(
            app_state.datastore, app_state.site.cache, member.arena, key
        )
        if published is None:
            return None
        revision, body = published
        return revision, _attach_etag(body)

    app_state = await get_app_state(request)
    if not app_state.view_cache.has_view(member.arena.name, key):
        await app_state.rate_limiter.consume_view_quota(member.role, get_client_address(request))
    body, etag = await app_state.view_cache.get_view(
        member.arena.name, key, encode_view, find_published_view
    )
    request.scope[CACHEABLE_SCOPE_KEY] = True
    headers = {"ETag": etag, "Cache-Control": "private, no-cache"}
    if etag in request.headers.get("if-none-match", ""):
        return Response(status_code=304, headers=headers)
    return Response(body, headers=headers, media_type="application/json")


def _attach_etag(body: bytes) -> tuple[bytes, str]:
    return body, f'"{hashlib.blake2b(body, digest_size=12).hexdigest()}"'
