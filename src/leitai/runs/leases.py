"""The lease protocol of tasks: acquire a lease, renew it, and complete it with an outcome."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Final

from sqlalchemy import Connection

from leitai.battles.sides import AnswerKey, compute_battle_id
from leitai.core.records import Prompt
from leitai.runs.jobs import JOB_ADAPTER, Job
from leitai.runs.scheduler import TaskBatch, enqueue_batch
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.answers import AnswerRow, delete_cached_calls, list_answers, list_cached_calls
from leitai.store.battles import ANSWER_ADAPTER, BattleSide
from leitai.store.prompts import load_prompts
from leitai.store.runs import (
    adjust_open_task_count,
    close_run,
    increment_run_counters,
    record_run_error,
)
from leitai.store.tasks import (
    TaskRow,
    acquire_task_leases,
    close_task,
    delete_tasks,
    lock_leased_tasks,
    requeue_task,
    set_task_due_time,
)
from leitai.store.verdicts import GradeKey, VerdictRow, list_grade_keys, list_verdicts

TASK_LEASE_SECONDS: Final = 10
MAX_CONSECUTIVE_TASK_FAILURES: Final = 3
"""A task fails after this many consecutive attempts that store no new result."""
MAX_TASK_ATTEMPTS: Final = 20
"""The limit on attempts of any kind, so that a task that crashes its worker also fails."""
_RETRY_BASE_DELAY_SECONDS: Final = 0.25


@dataclass(frozen=True)
class JobInput:
    """A job with its prompt and the results that are already stored for it."""

    job: Job
    prompt_id: int
    prompt: Prompt
    side_by_answer_key: dict[AnswerKey, BattleSide] = field(default_factory=dict)
    verdicts_by_battle_id: dict[str, list[VerdictRow]] = field(
        default_factory=lambda: defaultdict(list)
    )
    cached_calls: dict[str, Any] = field(default_factory=dict)
    graded_answer_ids: set[int] = field(default_factory=set)


@dataclass(frozen=True)
class TaskLease:
    """The right to make one attempt at the task `id`."""

    id: str
    attempt: int
    failure_count: int
    arena: StoredArena
    run_id: str | None
    job_input: JobInput | None
    """None for a task that plans its run's next batch."""


@dataclass(frozen=True)
class AttemptOutcome:
    """The result of one attempt."""

    lease: TaskLease
    judged_count: int = 0
    error: str | None = None
    should_retry: bool = False
    """Whether the task gets another attempt, so that `error` is not final."""
    has_progressed: bool = False
    """Whether the attempt produced a new result before it failed."""
    over_budget: bool = False
    batch: TaskBatch | None = None
    """The result of a planning task."""


def can_retry(lease: TaskLease, has_progressed: bool) -> bool:
    """Return whether the task has an attempt left if the attempt of `lease` fails."""
    return lease.attempt < MAX_TASK_ATTEMPTS and (
        has_progressed or lease.failure_count + 1 < MAX_CONSECUTIVE_TASK_FAILURES
    )


def lease_tasks(transaction: Transaction, task_ids: list[str]) -> list[TaskLease | None]:
    """Return a lease with its job's input for each of `task_ids`, or None if it is not due."""
    now = transaction.now
    tasks = acquire_task_leases(transaction.connection, task_ids, now, now + TASK_LEASE_SECONDS)
    arena_by_id = {arena.id: arena for arena in transaction.catalog.arenas.values()}
    job_input_by_task_id = _load_job_inputs(transaction, tasks)
    lease_by_task_id = {
        task.id: TaskLease(
            id=task.id,
            attempt=task.attempt,
            failure_count=task.failure_count,
            arena=arena_by_id[task.arena_id],
            run_id=task.run_id,
            job_input=job_input_by_task_id.get(task.id),
        )
        for task in tasks
    }
    # `pop`, so that an id that occurs twice is leased once.
    return [lease_by_task_id.pop(task_id, None) for task_id in task_ids]


def renew_task_leases(
    connection: Connection, attempt_by_task_id: Mapping[str, int], expires_at: float
) -> set[str]:
    """Move the expiry of the leases that are still valid to `expires_at`, and return their ids."""
    leased_task_ids = lock_leased_tasks(connection, attempt_by_task_id)
    set_task_due_time(connection, leased_task_ids, expires_at)
    return leased_task_ids


def complete_tasks(transaction: Transaction, outcomes: list[AttemptOutcome]) -> None:
    """Apply `outcomes` to their tasks and runs.

    An outcome is ignored if its task was cancelled, or has since been leased again.
    """
    connection, now = transaction.connection, transaction.now
    leased_task_ids = lock_leased_tasks(
        connection, {outcome.lease.id: outcome.lease.attempt for outcome in outcomes}
    )
    outcomes_by_run_id: dict[str, list[AttemptOutcome]] = defaultdict(list)
    obsolete_task_ids, completed_prompt_ids = [], set()
    for outcome in outcomes:
        lease, error = outcome.lease, outcome.error
        if lease.id not in leased_task_ids:
            continue
        if outcome.should_retry:
            failure_count = 0 if outcome.has_progressed else lease.failure_count + 1
            due_at = now + _RETRY_BASE_DELAY_SECONDS * 2**failure_count
            requeue_task(connection, lease.id, due_at, failure_count)
            continue
        if lease.run_id and (outcome.over_budget or not error):
            obsolete_task_ids.append(lease.id)
        else:
            close_task(connection, lease.id, error)
        if lease.job_input and not error:
            completed_prompt_ids.add(lease.job_input.prompt_id)
        if lease.run_id:
            outcomes_by_run_id[lease.run_id].append(outcome)
    delete_tasks(connection, obsolete_task_ids)
    delete_cached_calls(connection, completed_prompt_ids)
    for run_id, run_outcomes in sorted(outcomes_by_run_id.items()):
        _update_run_progress(connection, run_id, run_outcomes, now)


def build_battle_side(answer: AnswerRow) -> BattleSide:
    """Deserialize `answer`, which must include its body."""
    return BattleSide(answer.id, answer.version_id, ANSWER_ADAPTER.validate_python(answer.body))


def _load_job_inputs(transaction: Transaction, tasks: list[TaskRow]) -> dict[str, JobInput]:
    """Load, by task id, the inputs of the `tasks` that have a prompt, with one query per table."""
    connection = transaction.connection
    prompt_by_id = load_prompts(connection, {task.prompt_id for task in tasks if task.prompt_id})
    job_input_by_task_id = {
        task.id: JobInput(
            JOB_ADAPTER.validate_python(task.job), task.prompt_id, prompt_by_id[task.prompt_id]
        )
        for task in tasks
        if task.prompt_id
    }
    inputs_by_prompt_id, inputs_by_battle_id = defaultdict(list), defaultdict(list)
    for job_input in job_input_by_task_id.values():
        inputs_by_prompt_id[job_input.prompt_id].append((job_input, set(job_input.job.answer_keys)))
        for sides in job_input.job.battles:
            battle_id = compute_battle_id(transaction.catalog, job_input.prompt_id, sides)
            inputs_by_battle_id[battle_id].append(job_input)
    for answer in list_answers(connection, prompt_by_id):
        answer_key = AnswerKey(answer.version_id, answer.sample)
        for job_input, required_answer_keys in inputs_by_prompt_id[answer.prompt_id]:
            if answer_key in required_answer_keys:
                job_input.side_by_answer_key[answer_key] = build_battle_side(answer)
    for cached_call in list_cached_calls(connection, prompt_by_id):
        for job_input, _ in inputs_by_prompt_id[cached_call.prompt_id]:
            job_input.cached_calls[cached_call.key] = cached_call.body
    for verdict in list_verdicts(connection, inputs_by_battle_id):
        for job_input in inputs_by_battle_id[verdict.battle_id]:
            job_input.verdicts_by_battle_id[verdict.battle_id].append(verdict)
    grading_inputs = [
        job_input for job_input in job_input_by_task_id.values() if job_input.job.grading
    ]
    grade_keys = list_grade_keys(connection, {job_input.prompt_id for job_input in grading_inputs})
    for job_input in grading_inputs:
        job = job_input.job
        job_input.graded_answer_ids.update(
            side.answer_id
            for side in job_input.side_by_answer_key.values()
            if GradeKey(side.answer_id, job.judge, job.judge_version) in grade_keys
        )
    return job_input_by_task_id


def _update_run_progress(
    connection: Connection, run_id: str, outcomes: list[AttemptOutcome], now: float
) -> None:
    """Apply the final `outcomes` of tasks to their run `run_id`."""
    failed_battle_count = 0
    for outcome in outcomes:
        job_input = outcome.lease.job_input
        if outcome.error:
            record_run_error(connection, run_id, outcome.error, over_budget=outcome.over_budget)
        if outcome.batch:
            enqueue_batch(connection, run_id, outcome.batch, now)
        elif job_input is None:
            # The planning task failed.
            close_run(connection, run_id, "failed", now)
        elif not outcome.over_budget:
            failed_battle_count += len(job_input.job.battles) - outcome.judged_count
    increment_run_counters(connection, run_id, {"failed": failed_battle_count})
    adjust_open_task_count(connection, run_id, -len(outcomes), now)
