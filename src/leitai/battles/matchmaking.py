"""Samples the two models of a live battle."""

import asyncio
from collections import defaultdict
from time import monotonic
from typing import Final

import numpy as np

from leitai.core.circuit_breaker import CircuitBreaker
from leitai.core.errors import ConflictError
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.pairing import PairSampler
from leitai.rating.selection import filter_by_source
from leitai.runtime.catalog import Catalog, StoredArena, StoredModelVersion
from leitai.votes.snapshots import ArenaSnapshot
from leitai.votes.view_cache import ViewCache

MODEL_COOLDOWN_SECONDS: Final = 60
_SAMPLER_REFRESH_SECONDS: Final = 5


class Matchmaker:
    """Keeps a pair sampler for each arena and a circuit breaker for each model version.

    Each process has one.
    """

    def __init__(self, view_cache: ViewCache, rng: np.random.Generator) -> None:
        self._view_cache = view_cache
        self._rng = rng
        self._breaker_by_version_id: defaultdict[int, CircuitBreaker] = defaultdict(
            lambda: CircuitBreaker(MODEL_COOLDOWN_SECONDS)
        )
        self._sampler_by_arena: dict[str, PairSampler] = {}
        self._refresh_by_arena: dict[str, tuple[float, asyncio.Task[None]]] = {}

    def record_model_failure(self, version_id: int) -> None:
        """Exclude the model version `version_id` from sampling for `MODEL_COOLDOWN_SECONDS`."""
        self._breaker_by_version_id[version_id].record_failure()

    async def pick_pair(
        self, catalog: Catalog, arena: StoredArena
    ) -> tuple[StoredModelVersion, StoredModelVersion]:
        """Sample the models of side A and side B from the active models of `arena`."""
        active_versions = catalog.list_active_models(arena)
        if len(active_versions) < 2:
            raise ConflictError(
                "A battle needs two active models, but arena {arena!r} has {count}. "
                "Its owner can add models to leitai.toml.",
                code="too_few_models_for_battle",
                arena=arena.name,
                count=len(active_versions),
            )
        healthy_versions = [
            version
            for version in active_versions
            if not self._breaker_by_version_id[version.version_id].is_open
        ]
        # With fewer than two healthy models, one that may have recovered is better than no battle.
        candidates = healthy_versions if len(healthy_versions) > 1 else active_versions
        version_by_name = {version.name: version for version in candidates}
        sampler = await self.get_sampler(arena.name)
        pair = sampler.sample_pair(self._rng, models=list(version_by_name))
        return version_by_name[pair.model_a], version_by_name[pair.model_b]

    async def get_sampler(self, arena_name: str) -> PairSampler:
        """Return the cached sampler of `arena_name`, and refresh a stale one in the background.

        Only the arena's first call waits for a sampler to be built.
        """
        refresh_started_at, task = self._refresh_by_arena.get(arena_name, (0.0, None))
        is_missing = arena_name not in self._sampler_by_arena
        is_stale = monotonic() - refresh_started_at > _SAMPLER_REFRESH_SECONDS
        if task is None or (task.done() and (is_stale or is_missing)):
            task = asyncio.create_task(self._refresh_sampler(arena_name))
            self._refresh_by_arena[arena_name] = (monotonic(), task)
        if is_missing:
            await asyncio.shield(task)
        return self._sampler_by_arena[arena_name]

    async def _refresh_sampler(self, arena_name: str) -> None:
        self._sampler_by_arena[arena_name] = await self._view_cache.get_view(
            arena_name, _build_human_vote_sampler, _build_human_vote_sampler
        )


def _build_human_vote_sampler(snapshot: ArenaSnapshot) -> PairSampler:
    """Build a sampler from the human votes in `snapshot` and the models' `weight` settings."""
    versions = snapshot.catalog.list_active_models(snapshot.arena)
    return PairSampler(
        [version.name for version in versions],
        goal=snapshot.arena.settings.goal,
        weights={version.name: version.settings.weight for version in versions if version.settings},
        votes=filter_by_source(snapshot.votes, HUMAN_SOURCE),
    )
