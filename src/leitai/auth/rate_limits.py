"""Rate limits per voter and per IP address. They apply unless `access` is "local"."""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv6Address, IPv6Network, ip_address
from math import ceil
from typing import Final, Literal

from limits import RateLimitItem, RateLimitItemPerDay, RateLimitItemPerMinute
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import FixedWindowRateLimiter

from leitai.auth.principals import ArenaMember
from leitai.config.file import Config
from leitai.core.errors import RateLimitedError, UnavailableError
from leitai.core.votes import Role
lazy from leitai.brokers.redis import RedisCache

_UNCACHED_VIEW_RATE_LIMIT: Final = RateLimitItemPerMinute(240)


class RateLimiter:
    """Counts costly requests in fixed windows: in this process, and in Redis while it is up.

    The Redis storage of `limits` is not used. It has its own key format, in place of the documented
    `rate:*`, and its own connections, which would bypass the circuit breaker of `RedisCache`.
    """

    def __init__(
        self, config: Config, secret: str, cache: RedisCache | None, clock: Callable[[], float]
    ) -> None:
        self._is_enabled = config.access != "local"
        self._secret = secret
        self._cache = cache
        self._clock = clock
        self._local_limiter = FixedWindowRateLimiter(MemoryStorage())
        limits = config.limits
        self._voter_limits = (
            RateLimitItemPerMinute(limits.voter_per_minute),
            RateLimitItemPerDay(limits.voter_per_day),
        )
        self._address_limits = (
            RateLimitItemPerMinute(limits.address_per_minute),
            RateLimitItemPerDay(limits.address_per_day),
        )

    async def consume_request_quota(self, member: ArenaMember, address: str) -> None:
        """Count one request for model answers by `member` at `address`, and raise over a limit."""
        if not self._is_enabled or member.role == "admin":
            return
        for limit in self._voter_limits:
            await self._count_request(limit, "voter", member.voter)
        for limit in self._address_limits:
            await self._count_request(limit, "address", self._hash_address(address))

    async def consume_view_quota(self, role: Role, address: str) -> None:
        """Count one request for an uncached view from `address`, and raise over the limit."""
        if self._is_enabled and role != "admin":
            await self._count_request(
                _UNCACHED_VIEW_RATE_LIMIT, "reader", self._hash_address(address)
            )

    async def _count_request(
        self, limit: RateLimitItem, scope: Literal["voter", "address", "reader"], identifier: str
    ) -> None:
        retry_after = 0
        if not await self._local_limiter.hit(limit, scope, identifier):
            window = await self._local_limiter.get_window_stats(limit, scope, identifier)
            retry_after = max(1, ceil(window.reset_time - self._clock()))
        elif cache := self._cache:
            key = f"rate:{scope}:{limit.GRANULARITY.name}:{identifier}"
            with suppress(UnavailableError):
                request_count, ttl_seconds = await asyncio.to_thread(
                    cache.increment_counter, key, limit.get_expiry()
                )
                retry_after = max(1, ttl_seconds) if request_count > limit.amount else 0
        if retry_after:
            raise RateLimitedError(
                "The limit is {limit:,} {limit:request|requests} per {period} for each {scope}. "
                "Try again in {seconds} {seconds:second|seconds}.",
                retry_after,
                code="rate_limit_exceeded",
                limit=limit.amount,
                period=limit.GRANULARITY.name,
                scope=scope,
                seconds=retry_after,
            )

    def _hash_address(self, address: str) -> str:
        return hmac.digest(
            self._secret.encode(), _normalize_client_address(address).encode(), "sha256"
        ).hex()


def _normalize_client_address(address: str) -> str:
    """Reduce an IPv6 `address` to its /64 network, since one client usually controls all of it."""
    try:
        parsed_address = ip_address(address)
    except ValueError:
        return address
    if isinstance(parsed_address, IPv6Address):
        return str(
            parsed_address.ipv4_mapped or IPv6Network((int(parsed_address), 64), strict=False)
        )
    return address
