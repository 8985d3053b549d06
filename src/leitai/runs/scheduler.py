"""Schedules a run's battles: all at once, or in batches that depend on the verdicts so far.

A batch depends only on the battles of the earlier batches. A restarted run therefore selects the
same batches, and reuses their stored verdicts until it reaches an unjudged battle.
"""

from dataclasses import dataclass
from typing import Any, Final

import numpy as np
from sqlalchemy import Connection

from leitai.battles.sides import assign_sides
from leitai.core.errors import NotFoundError
from leitai.rating.pairing import PairSampler
from leitai.runs.battle_matrix import PlannedBattle, RunState
from leitai.runs.gate import evaluate_gate_from_run_state
from leitai.runs.jobs import JOB_ADAPTER
from leitai.runs.planner import RunPlan
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.runs import (
    close_run,
    find_planned_run,
    increment_run_counters,
    set_judged_count,
    set_scheduled_counts,
)
from leitai.store.tasks import NewTask, insert_tasks
from leitai.votes.snapshots import VoteLogCache

_MIN_BATCH_SIZE: Final = 64
_BATCH_GROWTH_RATE: Final = 0.25


@dataclass(frozen=True)
class TaskBatch:
    """The next tasks of a run. A batch without jobs ends the run."""

    job_by_prompt_id: dict[int, dict[str, Any]]
    """Serialized in advance, so that this is not done under the write lock."""
    scheduled_counts: list[int]
    """The number of scheduled battles for each pair of models, including this batch."""
    reused_count: int
    """The number of this batch's battles that already have a verdict."""


def plan_next_batch(
    datastore: Datastore, arena: StoredArena, run_id: str, vote_log_cache: VoteLogCache
) -> TaskBatch:
    """Select the next batch of the run `run_id` from its stored results. Nothing is written."""
    with datastore.connect() as transaction:
        planned_run = find_planned_run(transaction.connection, run_id)
        if planned_run is None:
            raise NotFoundError(
                "There is no run {run_id!r}.", code="planned_run_not_found", run_id=run_id
            )
        plan = RunPlan.model_validate(planned_run.plan)
        is_adaptive = bool(plan.gate or plan.request.battles)
        has_started = planned_run.scheduled_counts is not None
        scheduled_counts = planned_run.scheduled_counts or [0] * len(plan.pairs)
        if planned_run.run.over_budget or (has_started and not is_adaptive):
            return TaskBatch({}, scheduled_counts, 0)
        state = RunState(transaction, arena, plan)
    reused_count = 0
    while True:
        if plan.gate:
            next_counts = _schedule_gate_battles(state, scheduled_counts, vote_log_cache)
        elif battle_limit := plan.request.battles:
            next_counts = _schedule_sampled_battles(state, scheduled_counts, battle_limit, arena)
        else:
            next_counts = list(map(len, state.battles_by_pair))
        spans = zip(state.battles_by_pair, scheduled_counts, next_counts, strict=True)
        battles = [
            battle for pair_battles, start, end in spans for battle in pair_battles[start:end]
        ]
        reused_count += sum(map(state.has_vote, battles))
        jobs = state.build_jobs(battles, {} if is_adaptive else state.list_unpaired_answers())
        if jobs or next_counts == scheduled_counts:
            serialized_jobs = {
                prompt_id: JOB_ADAPTER.dump_python(job) for prompt_id, job in jobs.items()
            }
            return TaskBatch(serialized_jobs, next_counts, reused_count)
        scheduled_counts = next_counts


def enqueue_batch(connection: Connection, run_id: str, batch: TaskBatch, now: float) -> None:
    """Queue a task for each job in `batch`, or end the run `run_id` if it has none."""
    run = increment_run_counters(
        connection,
        run_id,
        {"judged": batch.reused_count, "open_tasks": len(batch.job_by_prompt_id)},
    )
    set_scheduled_counts(connection, run_id, batch.scheduled_counts)
    if batch.job_by_prompt_id:
        new_tasks = [
            NewTask(run.arena_id, run.queue_name, job, now, run_id, prompt_id)
            for prompt_id, job in batch.job_by_prompt_id.items()
        ]
        insert_tasks(connection, new_tasks, now)
    elif run.over_budget:
        close_run(connection, run_id, "stopped", now)
    else:
        # The incremental count omits the battles that a concurrent run judged.
        set_judged_count(connection, run_id, sum(batch.scheduled_counts) - run.failed_count)
        close_run(connection, run_id, "failed" if run.error else "done", now)


def _compute_batch_size(scheduled_count: int) -> int:
    return max(_MIN_BATCH_SIZE, round(scheduled_count * _BATCH_GROWTH_RATE))


def _schedule_gate_battles(
    state: RunState, scheduled_counts: list[int], vote_log_cache: VoteLogCache
) -> list[int]:
    """Return `scheduled_counts` after one more batch, or unchanged if the gate has a decision.

    A batch holds whole prompts, because the gate treats all samples of a prompt as one cluster.
    """
    [battles], [scheduled_count] = state.battles_by_pair, scheduled_counts
    if scheduled_count:
        result = evaluate_gate_from_run_state(state, scheduled_count, vote_log_cache.get_snapshot())
        if result.decision != "undecided":
            return scheduled_counts
    end = min(scheduled_count + _compute_batch_size(scheduled_count), len(battles))
    while end < len(battles) and battles[end].prompt_id == battles[end - 1].prompt_id:
        end += 1
    return [end]


def _schedule_sampled_battles(
    state: RunState, scheduled_counts: list[int], battle_limit: int, arena: StoredArena
) -> list[int]:
    """Return `scheduled_counts` after sampling one more batch, up to `battle_limit` in total."""
    version_by_id = state.catalog.version_by_id
    weight_by_model_name = {
        version.name: version.settings.weight if version.settings else 1.0
        for version in (version_by_id[version_id] for version_id in state.plan.models)
    }
    sampler = PairSampler(
        list(weight_by_model_name), goal=arena.settings.goal, weights=weight_by_model_name
    )
    for battles, scheduled_count in zip(state.battles_by_pair, scheduled_counts, strict=True):
        for battle in filter(state.has_vote, battles[:scheduled_count]):
            winner = state.verdict_by_battle_id[battle.id].winner
            assert winner is not None
            sampler.record_vote(*_get_side_model_names(state, battle), winner)
    next_counts, scheduled_total = list(scheduled_counts), sum(scheduled_counts)
    index_by_open_pair = {
        tuple(sorted(version_by_id[version_id].name for version_id in pair)): pair_index
        for pair_index, pair in enumerate(state.plan.pairs)
        if next_counts[pair_index] < len(state.battles_by_pair[pair_index])
    }
    rng = np.random.default_rng(scheduled_total)
    for _ in range(min(_compute_batch_size(scheduled_total), battle_limit - scheduled_total)):
        if not index_by_open_pair:
            break
        open_pairs = [(first, second) for first, second in index_by_open_pair]
        sampled_pair = sampler.sample_pair(rng, pairs=open_pairs)
        model_names = tuple(sorted((sampled_pair.model_a, sampled_pair.model_b)))
        pair_index = index_by_open_pair[model_names]
        next_counts[pair_index] += 1
        if next_counts[pair_index] == len(state.battles_by_pair[pair_index]):
            del index_by_open_pair[model_names]
    return next_counts


def _get_side_model_names(state: RunState, battle: PlannedBattle) -> tuple[str, str]:
    """Return the names of the models on side A and side B of `battle`."""
    prompt_key = state.prompt_by_id[battle.prompt_id].key
    key_a, key_b = assign_sides(state.catalog, prompt_key, battle.answer_keys)
    version_by_id = state.catalog.version_by_id
    return version_by_id[key_a.version_id].name, version_by_id[key_b.version_id].name
