"""Verifying tokens from an OpenID Connect issuer."""

import asyncio
from time import monotonic
from typing import Any, Final

import aiohttp
import jwt

from leitai.auth.principals import Principal
from leitai.auth.tokens import require_not_blocked
from leitai.config.schema import OIDCConfig
from leitai.core.errors import UnauthenticatedError, UnavailableError
from leitai.core.votes import ROLES, Role
from leitai.runtime.datastore import Datastore
from leitai.store.voters import find_voter, get_or_create_voter_key

_OIDC_ALGORITHMS: Final = ["RS256", "RS384", "RS512", "PS256", "ES256", "ES384", "ES512", "EdDSA"]
_JWKS_TTL_SECONDS: Final = 600
# An unknown key id triggers a refetch, since the keys may have been rotated. This interval stops
# forged ids from flooding the issuer.
_MIN_JWKS_REFETCH_SECONDS: Final = 10


class OIDCVerifier:
    """Verifies tokens against the issuer's JSON Web Key Set (JWKS), which it caches.

    `jwt.PyJWKClient` is not used, because this cache also has to use OIDC discovery, keep the last
    keys while the issuer is down, and fetch without blocking the event loop.
    """

    def __init__(self, datastore: Datastore, settings: OIDCConfig) -> None:
        self._datastore = datastore
        self._settings = settings
        self._key_by_id: dict[str | None, jwt.PyJWK] = {}
        self._keys_fetched_at = float("-inf")
        self._lock = asyncio.Lock()

    async def resolve_principal(self, token: str) -> Principal:
        """Verify `token` and return its principal. The voter is stored on their first request."""
        datastore, settings = self._datastore, self._settings
        claims = await self._verify_token(token)
        identity = f"oidc:{claims['iss']} {claims['sub']}"
        name = str(claims.get("email") or claims.get("name") or claims["sub"])
        voter = await datastore.database.read(find_voter, identity=identity)
        require_not_blocked(voter)
        voter_key = (
            voter.key
            if voter
            else await datastore.database.write(
                get_or_create_voter_key, identity, name, datastore.clock()
            )
        )
        groups = claims.get(settings.groups_claim)
        groups = groups if isinstance(groups, list) else [groups]
        group_roles: list[Role] = [
            role for group, role in settings.roles.items() if group in groups
        ]
        highest_role: Role = max(group_roles, key=ROLES.index, default="voter")
        roles: dict[int | None, Role] = {
            arena.id: highest_role
            for arena in datastore.catalog.arenas.values()
            if arena.name in settings.arenas
        }
        return Principal(voter_key, name, roles, expires=float(claims["exp"]))

    async def _verify_token(self, token: str) -> dict[str, Any]:
        try:
            header = jwt.get_unverified_header(token)
            if (algorithm := header.get("alg")) not in _OIDC_ALGORITHMS:
                raise jwt.InvalidAlgorithmError("its algorithm is not allowed")
            key = await self._get_signing_key(header.get("kid"))
            return jwt.decode(
                token,
                jwt.Key.load(key.key, algorithm),
                audience=self._settings.audience,
                issuer=self._settings.issuer,
                leeway=10,
                options={"require": ["exp", "sub"]},
            )
        except jwt.PyJWTError as error:
            raise UnauthenticatedError(
                "The OIDC token is invalid: {reason}.", code="oidc_token_invalid", reason=str(error)
            ) from None

    async def _get_signing_key(self, key_id: str | None) -> jwt.PyJWK:
        async with self._lock:
            is_cached = key_id in self._key_by_id
            max_age_seconds = _JWKS_TTL_SECONDS if is_cached else _MIN_JWKS_REFETCH_SECONDS
            if monotonic() - self._keys_fetched_at > max_age_seconds:
                self._keys_fetched_at = monotonic()
                self._key_by_id = await self._fetch_keys() or self._key_by_id
        if not self._key_by_id:
            raise UnavailableError(
                "Cannot fetch the signing keys of the OIDC issuer {issuer}.",
                code="oidc_keys_unavailable",
                issuer=self._settings.issuer,
            )
        if key_id not in self._key_by_id:
            raise jwt.InvalidKeyError("it is signed with an unknown key")
        return self._key_by_id[key_id]

    async def _fetch_keys(self) -> dict[str | None, jwt.PyJWK]:
        """Return the issuer's keys by id, or an empty dict if they cannot be fetched."""
        discovery_url = f"{self._settings.issuer.rstrip('/')}/.well-known/openid-configuration"
        timeout = aiohttp.ClientTimeout(total=10)
        async with aiohttp.ClientSession(timeout=timeout, raise_for_status=True) as session:

            async def fetch_json(url: object) -> Any:
                async with session.get(str(url)) as response:
                    return await response.json(content_type=None)

            try:
                jwks_url = self._settings.jwks_url or (await fetch_json(discovery_url))["jwks_uri"]
                key_set = jwt.PyJWKSet.from_dict(await fetch_json(jwks_url))
                return {key.key_id: key for key in key_set.keys}
            except aiohttp.ClientError, TimeoutError, ValueError, KeyError, jwt.PyJWTError:
                return {}
