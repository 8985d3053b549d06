"""Queries on runs and their schedules."""

from collections.abc import Mapping
from typing import Any, Final, Literal, NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from leitai.store.bulk import upsert_rows
from leitai.store.tables import runs, schedules
from leitai.store.tasks import SHARED_QUEUE_NAME, NewTask, delete_open_tasks, insert_tasks

RunStatus = Literal["running", "done", "failed", "stopped", "cancelled", "interrupted"]
type RunCounter = Literal[
    "open_tasks", "judged", "failed", "calls", "prompt_tokens", "completion_tokens", "cost"
]

_RECENT_RUN_LIMIT: Final = 50
# In the order of the fields of `RunRow`.
_RUN_COLUMNS: Final = runs.c[
    "id",
    "arena_id",
    "status",
    "summary",
    "schedule",
    "open_tasks",
    "battles",
    "judged",
    "failed",
    "calls",
    "prompt_tokens",
    "completion_tokens",
    "cost",
    "over_budget",
    "error",
    "created",
    "attended",
    "finished",
]


class NewRunRow(NamedTuple):
    """A run to insert. `summary` and `plan` are JSON documents."""

    id: str
    arena_id: int
    summary: dict[str, Any]
    plan: dict[str, Any]
    schedule: str | None
    battle_count: int
    heartbeat_at: float | None


class RunRow(NamedTuple):
    """A stored run without its plan, which can be large."""

    id: str
    arena_id: int
    status: RunStatus
    summary: dict[str, Any]
    schedule: str | None
    open_task_count: int
    battle_count: int
    judged_count: int
    failed_count: int
    call_count: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    over_budget: bool
    error: str | None
    created_at: float
    heartbeat_at: float | None
    """The last heartbeat of a foreground run's process. None if workers execute the run."""
    finished_at: float | None

    @property
    def queue_name(self) -> str:
        """The queue of the run's tasks. A foreground run has a private one."""
        return SHARED_QUEUE_NAME if self.heartbeat_at is None else self.id


class PlannedRunRow(NamedTuple):
    """A stored run with its plan."""

    run: RunRow
    plan: dict[str, Any]
    scheduled_counts: list[int] | None
    """The number of scheduled battles for each pair of models. None before the first batch."""


def insert_run(connection: Connection, run: NewRunRow, now: float) -> None:
    """Insert `run`, and queue the task that plans its first batch."""
    row = {
        "id": run.id,
        "arena_id": run.arena_id,
        "status": "running",
        "summary": run.summary,
        "plan": run.plan,
        "schedule": run.schedule,
        "open_tasks": 0,
        "battles": run.battle_count,
        "created": now,
        "attended": run.heartbeat_at,
    }
    connection.execute(insert(runs), row)
    adjust_open_task_count(connection, run.id, 0, now)


def find_run_row(connection: Connection, run_id: str) -> RunRow | None:
    """Return the run `run_id` without its plan, if it exists."""
    row = connection.execute(select(*_RUN_COLUMNS).where(runs.c.id == run_id)).first()
    return RunRow._make(row) if row else None


def find_planned_run(connection: Connection, run_id: str) -> PlannedRunRow | None:
    """Return the run `run_id` with its plan, if it exists."""
    query = select(runs.c.plan, runs.c.taken, *_RUN_COLUMNS).where(runs.c.id == run_id)
    if (row := connection.execute(query).first()) is None:
        return None
    plan, scheduled_counts, *run_values = row
    return PlannedRunRow(RunRow._make(run_values), plan, scheduled_counts)


def list_run_rows(connection: Connection, arena_id: int, limit: int) -> list[RunRow]:
    """Return the latest `limit` runs of the arena `arena_id`, newest first."""
    query = select(*_RUN_COLUMNS).where(runs.c.arena_id == arena_id)
    rows = connection.execute(query.order_by(runs.c.created.desc()).limit(limit))
    return list(map(RunRow._make, rows))


def list_active_run_rows(connection: Connection, arena_id: int) -> list[RunRow]:
    """Return the runs of the arena `arena_id` whose status is `running`."""
    query = select(*_RUN_COLUMNS).where(runs.c.arena_id == arena_id, runs.c.status == "running")
    return list(map(RunRow._make, connection.execute(query)))


def find_last_fresh_run(
    connection: Connection, arena_id: int, prompt_set: str | None
) -> PlannedRunRow | None:
    """Return the latest unscheduled run on `prompt_set` with `fresh`, among the recent runs."""
    for run in list_run_rows(connection, arena_id, _RECENT_RUN_LIMIT):
        if run.summary["prompt_set"] == prompt_set and run.schedule is None:
            planned_run = find_planned_run(connection, run.id)
            if planned_run and planned_run.plan["request"]["fresh"]:
                return planned_run
    return None


def increment_run_counters(
    connection: Connection, run_id: str, increments: Mapping[RunCounter, float]
) -> RunRow:
    """Add `increments` to the run's counters and return the run, which is locked until commit."""
    totals = {
        counter: func.coalesce(runs.c[counter], 0) + increment
        for counter, increment in increments.items()
    }
    statement = update(runs).where(runs.c.id == run_id).values(totals)
    return RunRow._make(connection.execute(statement.returning(*_RUN_COLUMNS)).one())


def adjust_open_task_count(connection: Connection, run_id: str, change: int, now: float) -> None:
    """Add `change` to the run's open task count. At zero, queue a task to plan the next batch."""
    run = increment_run_counters(connection, run_id, {"open_tasks": change})
    if run.open_task_count == 0 and run.status == "running":
        planning_task = NewTask(run.arena_id, run.queue_name, job={}, due_at=now, run_id=run_id)
        insert_tasks(connection, [planning_task], now)
        increment_run_counters(connection, run_id, {"open_tasks": 1})


def set_scheduled_counts(connection: Connection, run_id: str, scheduled_counts: list[int]) -> None:
    """Store the number of scheduled battles for each of the run's pairs of models."""
    _update_run(connection, run_id, taken=scheduled_counts)


def set_judged_count(connection: Connection, run_id: str, judged_count: int) -> None:
    """Overwrite the run's count of judged battles."""
    _update_run(connection, run_id, judged=judged_count)


def record_run_heartbeat(connection: Connection, run_id: str, now: float) -> None:
    """Record that the process of the foreground run `run_id` was alive at `now`."""
    _update_run(connection, run_id, attended=now)


def record_run_error(connection: Connection, run_id: str, error: str, *, over_budget: bool) -> None:
    """Store the run's latest `error`. Once `over_budget` is set, a later error leaves it set."""
    if over_budget:
        _update_run(connection, run_id, error=error, over_budget=True)
    else:
        _update_run(connection, run_id, error=error)


def close_run(connection: Connection, run_id: str, status: RunStatus, now: float) -> None:
    """Delete the run's open tasks, and end it with `status` unless it has already ended."""
    delete_open_tasks(connection, run_id)
    statement = update(runs).where(runs.c.id == run_id, runs.c.status == "running")
    connection.execute(statement.values(status=status, finished=now))


def load_schedule_start_times(connection: Connection) -> dict[str, float]:
    """Return the time at which each schedule was last claimed, by its name."""
    return {row.name: row.started for row in connection.execute(select(schedules))}


def claim_schedule(connection: Connection, name: str, interval_seconds: float, now: float) -> bool:
    """Claim the schedule `name` if it is due. Exactly one caller in each interval gets True."""
    upsert_rows(connection, schedules, [{"name": name, "started": now - 2 * interval_seconds}])
    statement = update(schedules).where(
        schedules.c.name == name, schedules.c.started <= now - interval_seconds
    )
    return connection.execute(statement.values(started=now)).rowcount == 1


def _update_run(connection: Connection, run_id: str, **values: object) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(values))
