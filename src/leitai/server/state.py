"""The long-lived services of a server process, and their background tasks."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Final

import numpy as np

from leitai.auth.rate_limits import RateLimiter
from leitai.auth.token_cache import TokenCache
from leitai.battles.matchmaking import Matchmaker
from leitai.battles.service import LiveBattleService
from leitai.datasets.categorizer import Categorizer
from leitai.providers import Providers
from leitai.review.service import ReviewService
from leitai.runs.schedules import run_worker_and_scheduler
from leitai.runs.worker import Worker
from leitai.runtime.health import HealthMonitor
from leitai.runtime.periodic import PeriodicTask, run_periodic_tasks
from leitai.runtime.site import Site
from leitai.votes.exclusions import detect_exclusion_spike
from leitai.votes.ingestion import VoteIngestor
from leitai.votes.snapshots import write_parquet_blocks
from leitai.votes.streaming import run_stream_consumers
from leitai.votes.view_cache import ViewCache

logger = logging.getLogger(__name__)

TURN_DRAIN_SECONDS: Final = 30
# Tasks may use this fraction of each provider's concurrency, so that runs cannot starve battles.
_TASK_CONCURRENCY_FRACTION: Final = 0.75


class AppState:
    """The services that all requests of one process share.

    Without `background`, tasks are left to `leitai worker` and the vote stream to `leitai rater`.
    """

    def __init__(self, site: Site, *, background: bool = True) -> None:
        self.site = site
        self.datastore = site.datastore
        self._runs_background_work = background
        self.health = HealthMonitor(
            site.datastore.database, site.environment, site.cache, site.stream
        )
        self.providers = Providers(site.config.providers)
        self.worker = Worker(
            site.datastore,
            site.config,
            site.environment,
            self.providers,
            concurrency_fraction=_TASK_CONCURRENCY_FRACTION,
        )
        self.view_cache = ViewCache(site.datastore)
        self.token_cache = TokenCache(site.datastore, site.config, site.secret, site.cache)
        self.rate_limiter = RateLimiter(site.config, site.secret, site.cache, site.datastore.clock)
        self.vote_ingestor = VoteIngestor(site.datastore)
        rng = np.random.default_rng()
        matchmaker = Matchmaker(self.view_cache, rng)
        self.live_battles = LiveBattleService(
            site.datastore, site.config, self.providers, matchmaker
        )
        self.review_service = ReviewService(site.datastore, site.config, matchmaker, rng)
        self._warned_arena_names: set[str] = set()

    @asynccontextmanager
    async def run_lifespan(self) -> AsyncIterator[None]:
        """Run the background tasks for the duration of the block, then drain the active turns."""
        periodic_tasks: list[PeriodicTask] = [
            (0.5, lambda: asyncio.to_thread(self.datastore.refresh_catalog)),
            (0.5, self.live_battles.renew_turn_leases),
            (15, self.live_battles.send_keepalives),
            (1, Categorizer(self.datastore, self.site.config, self.providers).poll_once),
            (2, lambda: asyncio.to_thread(write_parquet_blocks, self.datastore)),
            (5, self.review_service.finalize_reviews),
            (60, self._log_exclusion_spikes),
        ]
        async with (
            self.providers,
            run_periodic_tasks(periodic_tasks),
            AsyncExitStack() as exit_stack,
        ):
            if self._runs_background_work:
                await exit_stack.enter_async_context(
                    run_stream_consumers(
                        self.datastore,
                        self.site.cache,
                        self.site.stream,
                        self.view_cache,
                        self.vote_ingestor,
                    )
                )
                await exit_stack.enter_async_context(
                    run_worker_and_scheduler(
                        self.datastore,
                        self.site.config,
                        self.site.config_directory,
                        self.worker,
                    )
                )
            try:
                yield
            finally:
                await self.live_battles.drain_turns(TURN_DRAIN_SECONDS)

    async def _log_exclusion_spikes(self) -> None:
        """Log a warning once for each arena whose exclusion rate has spiked."""
        for arena_name in self.datastore.catalog.arenas:
            spike = await self.view_cache.get_view(
                arena_name, detect_exclusion_spike, detect_exclusion_spike
            )
            if not spike:
                self._warned_arena_names.discard(arena_name)
            elif arena_name not in self._warned_arena_names:
                logger.warning("Arena %s: %s See `leitai admin exclusions`.", arena_name, spike)
                self._warned_arena_names.add(arena_name)
