"""Readiness and health of a site. The results name no arena, model or voter."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic
from typing import Final

from sqlalchemy import Connection

from leitai.brokers.clients import open_queue
from leitai.config.environment import Environment
from leitai.core.errors import UnavailableError
from leitai.store.catalog import find_site_row
from leitai.store.database import Database
from leitai.store.relays import count_logged_and_relayed_votes
from leitai.store.tasks import count_unfinished_tasks
lazy from leitai.brokers.kafka import KafkaStream
lazy from leitai.brokers.redis import RedisCache

_READINESS_TIMEOUT_SECONDS: Final = 2
_PROBE_TIMEOUT_SECONDS: Final = 4
_HEALTH_STATUS_TTL_SECONDS: Final = 2


@dataclass(frozen=True)
class SiteTotals:
    """Counts over all arenas."""

    vote_count: int
    relayed_vote_count: int
    task_count_by_status: dict[str, int]
    """The number of unfinished tasks by status."""


@dataclass(frozen=True)
class HealthStatus:
    """The result of probing each service. `totals` is None while the database is down."""

    is_up_by_service: dict[str, bool]
    totals: SiteTotals | None


class HealthMonitor:
    """Probes the database and each configured service. A process has one instance."""

    def __init__(
        self,
        database: Database,
        environment: Environment,
        cache: RedisCache | None,
        stream: KafkaStream | None,
    ) -> None:
        self._database = database
        self._probes: dict[str, Callable[[], Awaitable[object]]] = {}
        if cache:
            self._probes["redis"] = partial(asyncio.to_thread, cache.ping)
        if environment.amqp_url:
            self._probes["rabbitmq"] = partial(ping_queue, environment)
        if stream:
            self._probes["kafka"] = stream.ping
        self._status_task: asyncio.Task[HealthStatus] | None = None
        self._probed_at = 0.0

    async def check_ready(self) -> None:
        """Raise unless the database responds. It is the only service that requests require."""
        try:
            await asyncio.wait_for(self._database.read(find_site_row), _READINESS_TIMEOUT_SECONDS)
        except TimeoutError:
            raise UnavailableError(
                "The database did not respond within {seconds} seconds.",
                code="database_not_ready",
                seconds=_READINESS_TIMEOUT_SECONDS,
            ) from None

    async def get_status(self) -> HealthStatus:
        """Return the status. Concurrent and closely spaced calls share one round of probes."""
        is_stale = monotonic() > self._probed_at + _HEALTH_STATUS_TTL_SECONDS
        if self._status_task is None or (is_stale and self._status_task.done()):
            self._status_task = asyncio.create_task(self._run_probes())
            self._probed_at = monotonic()
        return await asyncio.shield(self._status_task)

    async def _run_probes(self) -> HealthStatus:
        totals: list[SiteTotals] = []

        async def load_totals() -> None:
            totals.append(await self._database.read(_load_site_totals))

        probes = {"database": load_totals, **self._probes}
        results = await asyncio.gather(*map(_is_service_up, probes.values()))
        return HealthStatus(dict(zip(probes, results, strict=True)), totals[0] if totals else None)


async def ping_queue(environment: Environment) -> None:
    """Raise if RabbitMQ is configured, but does not respond or lacks the queue."""
    if queue := open_queue(environment):
        try:
            await queue.count_pending_tasks()
        finally:
            await queue.close()


async def _is_service_up(probe: Callable[[], Awaitable[object]]) -> bool:
    with suppress(UnavailableError, TimeoutError):
        await asyncio.wait_for(probe(), _PROBE_TIMEOUT_SECONDS)
        return True
    return False


def _load_site_totals(connection: Connection) -> SiteTotals:
    return SiteTotals(
        *count_logged_and_relayed_votes(connection), count_unfinished_tasks(connection)
    )
