"""Resolving tokens to principals, with a cache that lasts until the catalog's revision changes.

Revoking, blocking and erasing all increment the revision, so every process applies them at its next
catalog refresh.
"""

import asyncio
import hmac
import json
from contextlib import suppress
from typing import Final

import jwt

from leitai.auth.oidc import OIDCVerifier
from leitai.auth.principals import Principal
from leitai.auth.tokens import (
    TOKEN_ALGORITHM,
    accept_invitation,
    decode_token_claims,
    resolve_principal,
)
from leitai.config.file import Config
from leitai.core.errors import UnavailableError
from leitai.runtime.datastore import Datastore
lazy from leitai.brokers.redis import RedisCache

_MAX_CACHED_TOKENS: Final = 50_000
_PRINCIPAL_CACHE_TTL_SECONDS: Final = 60
_SIGNATURE_BYTES: Final = 32


class TokenCache:
    """A per-process cache of principals by token, backed by the shared `cache` if there is one."""

    def __init__(
        self, datastore: Datastore, config: Config, secret: str, cache: RedisCache | None
    ) -> None:
        self._datastore = datastore
        self._secret = secret
        self._cache = cache
        self._oidc_verifier = config.oidc and OIDCVerifier(datastore, config.oidc)
        self._reset_cache()

    def invalidate_all(self) -> None:
        """Clear the cache, and bypass Redis until the next catalog revision is loaded."""
        self._reset_cache()
        self._use_shared_cache = False

    async def authenticate_token(self, token: str) -> Principal:
        """Return the principal of `token`, which Leitai or the OIDC issuer has signed."""
        if (
            self._catalog_revision != self._datastore.catalog.revision
            or len(self._principal_by_token) > _MAX_CACHED_TOKENS
        ):
            self._reset_cache()
        # Bound locally, so that a result from before a reset cannot enter the new cache.
        principals = self._principal_by_token
        if token not in principals or principals[token].expires <= self._datastore.clock():
            if self._oidc_verifier and _is_external_token(token):
                principals[token] = await self._oidc_verifier.resolve_principal(token)
            elif self._use_shared_cache and (cache := self._cache):
                principals[token] = await asyncio.to_thread(
                    resolve_cached_principal,
                    self._datastore,
                    self._secret,
                    cache,
                    token,
                    self._catalog_revision,
                )
            else:
                claims = decode_token_claims(self._secret, token)
                principals[token] = await self._datastore.read(resolve_principal, claims)
        return principals[token]

    async def exchange_for_session_token(self, token: str, principal: Principal) -> str:
        """Return the token for the session cookie. If `token` is an invitation, accept it first."""
        if _is_external_token(token):
            return token
        invitation_id = decode_token_claims(self._secret, token).get("invitation")
        if invitation_id is None:
            return token
        return await self._datastore.write(
            accept_invitation, self._secret, invitation_id, principal
        )

    def _reset_cache(self) -> None:
        self._use_shared_cache = True
        self._principal_by_token: dict[str, Principal] = {}
        self._catalog_revision = self._datastore.catalog.revision


def resolve_cached_principal(
    datastore: Datastore, secret: str, cache: RedisCache, token: str, revision: int
) -> Principal:
    """Return the principal of a Leitai `token`, as of the catalog's `revision` or later.

    The Redis key is an HMAC of the token and the entry is signed, so access to Redis gives no
    access to an arena.
    """
    claims = decode_token_claims(secret, token)
    signing_key = secret.encode()
    key = "session:" + hmac.digest(signing_key, f"{revision} {token}".encode(), "sha256").hex()

    def sign_body(body: bytes) -> bytes:
        return hmac.digest(signing_key, key.encode() + body, "sha256") + body

    with suppress(UnavailableError):
        entry = cache.get_value(key) or b""
        if hmac.compare_digest(entry, sign_body(entry[_SIGNATURE_BYTES:])):
            fields = json.loads(entry[_SIGNATURE_BYTES:])
            principal = Principal(**fields | {"roles": dict(fields["roles"])})
            if principal.expires > datastore.clock():
                return principal
    with datastore.connect() as transaction:
        principal = resolve_principal(transaction, claims)
    body = json.dumps(vars(principal) | {"roles": list(principal.roles.items())}).encode()
    with suppress(UnavailableError):
        cache.set_value(key, sign_body(body), _PRINCIPAL_CACHE_TTL_SECONDS)
    return principal


def _is_external_token(token: str) -> bool:
    try:
        return jwt.get_unverified_header(token).get("alg") != TOKEN_ALGORITHM
    except jwt.InvalidTokenError:
        return False
