"""The Redis client. Redis holds only data that can be rebuilt, so its timeouts are short."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Final, cast

from redis import Redis, RedisError, WatchError
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.retry import Retry

from leitai.core.circuit_breaker import CircuitBreaker
from leitai.core.errors import ConfigError, UnavailableError

_REDIS_TIMEOUT_SECONDS: Final = 0.5
_REDIS_COOLDOWN_SECONDS: Final = 2


class RedisCache:
    """A thread-safe client. After a failure, calls fail fast for `_REDIS_COOLDOWN_SECONDS`.

    Every method but `close` raises `UnavailableError` if Redis does not respond.
    """

    def __init__(self, url: str) -> None:
        try:
            self._redis = Redis.from_url(
                url,
                socket_timeout=_REDIS_TIMEOUT_SECONDS,
                socket_connect_timeout=_REDIS_TIMEOUT_SECONDS,
                # One retry, for a connection that was dropped while it was idle.
                retry=Retry(NoBackoff(), 1, (RedisConnectionError,)),
            )
        except ValueError:
            raise ConfigError(
                "LEITAI_REDIS_URL is not a URL of the form redis://:PASSWORD@HOST:6379/0.",
                code="invalid_redis_url",
            ) from None
        self._circuit_breaker = CircuitBreaker(_REDIS_COOLDOWN_SECONDS)

    def ping(self) -> None:
        """Check that Redis responds."""
        with self._use_client() as redis:
            redis.ping()

    def get_value(self, key: str) -> bytes | None:
        """Return the value of `key`, or None if it is absent or has expired."""
        with self._use_client() as redis:
            return cast(bytes | None, redis.get(key))

    def set_value(self, key: str, value: bytes, ttl_seconds: int) -> None:
        """Set `key` to `value` for `ttl_seconds`."""
        with self._use_client() as redis:
            redis.set(key, value, ex=ttl_seconds)

    def increment_counter(self, key: str, window_seconds: int) -> tuple[int, int]:
        """Increment `key` in a fixed window that starts with its first increment.

        Return the new count and the seconds that remain in the window.
        """
        with self._use_client() as redis, redis.pipeline() as pipeline:
            pipeline.set(key, 0, ex=window_seconds, nx=True)
            pipeline.incr(key)
            pipeline.ttl(key)
            _, count, remaining_seconds = pipeline.execute()
        return count, remaining_seconds

    @contextmanager
    def try_lock(self, key: str, ttl_seconds: int) -> Iterator[bool]:
        """Yield whether the lock `key` was acquired.

        The lock expires after `ttl_seconds`, so it only avoids duplicate work and does not
        guarantee mutual exclusion.
        """
        with self._use_client() as redis:
            is_acquired = bool(redis.set(key, 1, ex=ttl_seconds, nx=True))
        try:
            yield is_acquired
        finally:
            if is_acquired:
                with self._use_client() as redis:
                    redis.delete(key)

    def read_snapshot(self, arena_name: str, *fields: str) -> Sequence[bytes | None]:
        """Return `fields` of the published snapshot. All are None if any part has been evicted."""
        with self._use_client() as redis, redis.pipeline() as pipeline:
            pipeline.hmget(_format_snapshot_key(arena_name), ["ranked", *fields])
            pipeline.zcard(_format_ranking_key(arena_name))
            (expected_size, *values), ranking_size = pipeline.execute()
        return values if int(expected_size or 0) == ranking_size else [None] * len(fields)

    def publish_snapshot(
        self,
        arena_name: str,
        fields: Mapping[str, bytes],
        ratings: Mapping[str, float],
        expected_revision: bytes | None,
    ) -> None:
        """Atomically replace the arena's snapshot with `fields` and its sorted set with `ratings`.

        This is a compare-and-set: it does nothing if another publisher has changed the field
        `stamp` from `expected_revision`.
        """
        snapshot_key = _format_snapshot_key(arena_name)
        ranking_key = _format_ranking_key(arena_name)
        with self._use_client() as redis, redis.pipeline() as pipeline, suppress(WatchError):
            pipeline.watch(snapshot_key)  # type: ignore[no-untyped-call]
            if self.read_snapshot(arena_name, "stamp")[0] not in (expected_revision, None):
                return
            pipeline.multi()
            pipeline.delete(snapshot_key, ranking_key)
            pipeline.hset(snapshot_key, "ranked", len(ratings), mapping=dict(fields.items()))
            if ratings:
                pipeline.zadd(ranking_key, dict(ratings))
            pipeline.execute()

    def close(self) -> None:
        """Close all connections."""
        self._redis.close()

    @contextmanager
    def _use_client(self) -> Iterator[Redis]:
        if self._circuit_breaker.is_open:
            raise _build_unavailable_error(self._circuit_breaker.reason)
        try:
            yield self._redis
        except RedisError as error:
            self._circuit_breaker.record_failure(str(error))
            raise _build_unavailable_error(str(error)) from None


def _build_unavailable_error(cause: str) -> UnavailableError:
    return UnavailableError(
        "Redis is not available: {cause}", code="redis_unavailable", cause=cause
    )


def _format_snapshot_key(arena_name: str) -> str:
    return f"leaderboard:snapshot:{arena_name}"


def _format_ranking_key(arena_name: str) -> str:
    return f"leaderboard:current:{arena_name}"
