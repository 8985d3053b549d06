"""Assigns review items and stored battles. The arena's sampler picks each pair of models."""

import asyncio
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from leitai.auth.principals import ArenaMember
from leitai.battles.matchmaking import Matchmaker
from leitai.config.file import Config
from leitai.review.assignments import (
    ShownBattle,
    build_blind_battle,
    build_voter_filter,
    sample_pair_order,
)
from leitai.review.queue import (
    REVIEW_PREFETCH_COUNT,
    UNDO_WINDOW_SECONDS,
    Progress,
    acquire_review_leases,
    finalize_undoable_reviews,
    get_review_progress,
)
from leitai.review.selection import enqueue_review_candidates, find_changed_review_candidates
from leitai.review.stored_battles import (
    assign_stored_battle,
    find_open_stored_assignment,
    has_eligible_answers,
    sample_stored_answers,
)
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore, Transaction
from leitai.store.assignments import AgeFilter, Assignment, list_undoable_assignments
from leitai.store.prompts import count_prompts_by_category
from leitai.store.review import list_pending_review_pairs
from leitai.votes.snapshots import ArenaSnapshot


@dataclass(frozen=True)
class Hand:
    """The items that an expert has leased, in the order in which to review them."""

    items: list[ShownBattle]
    progress: Progress


class ReviewService:
    """The operations on assignments that span several transactions. Each process has one."""

    def __init__(
        self, datastore: Datastore, config: Config, matchmaker: Matchmaker, rng: np.random.Generator
    ) -> None:
        self._datastore = datastore
        self._config = config
        self._matchmaker = matchmaker
        self._rng = rng
        self._backfill_key_by_arena: dict[str, Hashable] = {}

    async def get_progress(self, expert: ArenaMember) -> Progress:
        """Return the item counts of the review queue and of `expert`."""
        await self._backfill_queue(expert.arena)
        return await self._datastore.database.read(get_review_progress, expert)

    async def lease_items(self, expert: ArenaMember) -> Hand:
        """Lease up to `REVIEW_PREFETCH_COUNT` items to `expert`, renewing those already leased."""
        datastore = self._datastore
        await self._backfill_queue(expert.arena)
        pairs = await datastore.database.read(list_pending_review_pairs, expert.arena.id)
        await asyncio.to_thread(datastore.refresh_catalog)
        sampler = await self._matchmaker.get_sampler(expert.arena.name)
        pair_orders = [
            sample_pair_order(sampler, self._rng, datastore.catalog, pairs)
            for _ in range(REVIEW_PREFETCH_COUNT)
        ]
        assignments = await datastore.write(acquire_review_leases, expert, pair_orders)
        return await datastore.read(_build_leased_items, expert, assignments)

    async def finalize_reviews(self, member: ArenaMember | None = None) -> None:
        """Finalize `member`'s reviews or, without `member`, all whose undo window has ended."""
        assignment_filter = (
            build_voter_filter(member, "review")
            if member
            else AgeFilter(changed_before=self._datastore.clock() - UNDO_WINDOW_SECONDS)
        )
        if await self._datastore.database.read(list_undoable_assignments, assignment_filter):
            await self._datastore.write(finalize_undoable_reviews, assignment_filter)

    def has_stored_battles(self, snapshot: ArenaSnapshot) -> bool:
        """Return whether a new voter would get a stored battle. This blocks on the database."""
        with self._datastore.database.connect() as connection:
            return has_eligible_answers(connection, self._config, snapshot.catalog, snapshot.arena)

    async def find_next_stored_battle(self, voter: ArenaMember) -> ShownBattle | None:
        """Return `voter`'s open stored battle, assigning a new one if needed and available."""
        assignment = await self._datastore.database.read(find_open_stored_assignment, voter)
        if assignment is None:
            assignment = await self._assign_random_battle(voter)
        if assignment is None:
            return None
        return await self._datastore.read(build_blind_battle, voter, assignment)

    async def _assign_random_battle(self, voter: ArenaMember) -> Assignment | None:
        """Sample two answers that `voter` has not seen, and assign their battle."""
        datastore = self._datastore
        await asyncio.to_thread(datastore.refresh_catalog)
        [rng] = self._rng.spawn(1)
        answer_by_version_id = await datastore.read(sample_stored_answers, self._config, voter, rng)
        if not answer_by_version_id:
            return None
        sampler = await self._matchmaker.get_sampler(voter.arena.name)
        pairs = combinations(answer_by_version_id, 2)
        first_id, second_id = sample_pair_order(sampler, rng, datastore.catalog, pairs)[0]
        answers = answer_by_version_id[first_id], answer_by_version_id[second_id]
        return await datastore.write(assign_stored_battle, voter, answers)

    async def _backfill_queue(self, arena: StoredArena) -> None:
        """Apply changed review settings and late categories to the battles judged earlier."""
        review_config = arena.settings.review
        critical_prompt_count = 0
        if review_config.critical:
            counts = await self._datastore.database.read(count_prompts_by_category, arena.id)
            critical_prompt_count = sum(
                count for category, count in counts.items() if review_config.is_critical([category])
            )
        backfill_key = (review_config.model_dump_json(), critical_prompt_count)
        if self._backfill_key_by_arena.get(arena.name) != backfill_key:
            if candidates := await self._datastore.read(find_changed_review_candidates, arena):
                await self._datastore.write(enqueue_review_candidates, arena, candidates)
            self._backfill_key_by_arena[arena.name] = backfill_key


def _build_leased_items(
    transaction: Transaction, expert: ArenaMember, assignments: list[Assignment]
) -> Hand:
    items = [build_blind_battle(transaction, expert, assignment) for assignment in assignments]
    return Hand(items, get_review_progress(transaction.connection, expert))
