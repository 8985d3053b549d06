"""Queries on the `tasks` table, which is the durable task queue."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any, Final, Literal, NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from leitai.store.bulk import batch_values, select_where_in
from leitai.store.tables import tasks

SHARED_QUEUE_NAME: Final = ""
"""The queue that every `serve` and `worker` process consumes."""

_BLOCKED_TASK_DELAY_SECONDS: Final = 0.5
# In the order of the fields of `TaskRow`.
_TASK_COLUMNS: Final = tasks.c[
    "id",
    "arena_id",
    "run_id",
    "prompt_id",
    "job",
    "status",
    "attempt",
    "failures",
    "error",
    "battle_id",
    "swapped",
]


class NewTask(NamedTuple):
    """A task to insert. Without `prompt_id`, it plans the next tasks of the run `run_id`."""

    arena_id: int
    queue_name: str
    job: dict[str, Any]
    due_at: float
    run_id: str | None = None
    prompt_id: int | None = None
    battle_id: str | None = None
    swapped: bool | None = None


class TaskRow(NamedTuple):
    """A stored task. Only a single evaluation has `battle_id` and `swapped`."""

    id: str
    arena_id: int
    run_id: str | None
    prompt_id: int | None
    job: dict[str, Any]
    status: Literal["queued", "running", "done", "failed"]
    attempt: int
    """The number of the latest lease. Only its holder may complete the task."""
    failure_count: int
    """The number of consecutive attempts that stored no new result."""
    error: str | None
    battle_id: str | None
    swapped: bool | None
    """Whether the first model of the request is on side B."""


class FailedTaskRow(NamedTuple):
    """A task with the status `failed`."""

    id: str
    run_id: str | None
    attempt_count: int
    error: str | None
    created_at: float


def insert_tasks(connection: Connection, new_tasks: Sequence[NewTask], now: float) -> list[str]:
    """Queue `new_tasks` and return their ids. With equal `due_at`, they keep this order."""
    id_prefix = secrets.token_hex(8)
    task_ids = [f"{id_prefix}{index:08x}" for index in range(len(new_tasks))]
    rows = [
        {
            "id": task_id,
            "arena_id": task.arena_id,
            "run_id": task.run_id,
            "prompt_id": task.prompt_id,
            "job": task.job,
            "lane": task.queue_name,
            "status": "queued",
            "due": task.due_at,
            "battle_id": task.battle_id,
            "swapped": task.swapped,
            "created": now,
        }
        for task_id, task in zip(task_ids, new_tasks, strict=True)
    ]
    connection.execute(insert(tasks), rows)
    return task_ids


def find_task_row(connection: Connection, arena_id: int, task_id: str) -> TaskRow | None:
    """Return the task `task_id`, if it exists in the arena `arena_id`."""
    query = select(*_TASK_COLUMNS).where(tasks.c.id == task_id, tasks.c.arena_id == arena_id)
    row = connection.execute(query).first()
    return TaskRow._make(row) if row else None


def count_unfinished_tasks(connection: Connection) -> dict[str, int]:
    """Count the queued, running and failed tasks of all arenas, by status."""
    query = select(tasks.c.status, func.count()).where(tasks.c.status != "done")
    status_counts = connection.execute(query.group_by(tasks.c.status)).all()
    return {"queued": 0, "running": 0, "failed": 0} | dict(status_counts)


def list_due_task_ids(
    connection: Connection, queue_name: str, now: float, limit: int
) -> Sequence[str]:
    """Return the ids of the tasks in `queue_name` that are ready, or whose lease has expired."""
    query = select(tasks.c.id).where(tasks.c.lane == queue_name, tasks.c.due <= now)
    return connection.scalars(query.order_by(tasks.c.due, tasks.c.id).limit(limit)).all()


def list_unpublished_task_ids(
    connection: Connection, now: float, since: float, limit: int
) -> Sequence[str]:
    """Return the ids of the shared queue's due tasks that were not published after `since`."""
    query = select(tasks.c.id).where(
        tasks.c.lane == SHARED_QUEUE_NAME,
        tasks.c.due <= now,
        func.coalesce(tasks.c.published, 0) < since,
    )
    return connection.scalars(query.order_by(tasks.c.due, tasks.c.id).limit(limit)).all()


def mark_tasks_published(
    connection: Connection, now: float, since: float, limit: int
) -> Sequence[str]:
    """Claim the tasks of `list_unpublished_task_ids`. The caller must publish the returned ids."""
    task_ids = list_unpublished_task_ids(connection, now, since, limit)
    _update_tasks(connection, task_ids, published=now)
    return task_ids


def acquire_task_leases(
    connection: Connection, task_ids: Collection[str], now: float, expires_at: float
) -> list[TaskRow]:
    """Lease the due tasks among `task_ids` until `expires_at`, and postpone the blocked ones."""
    _update_tasks(
        connection,
        _list_blocked_task_ids(connection, task_ids, now),
        status="queued",
        due=now + _BLOCKED_TASK_DELAY_SECONDS,
        published=None,
    )
    statement = (
        update(tasks)
        .where(tasks.c.due <= now)
        .values(status="running", due=expires_at, published=None, attempt=tasks.c.attempt + 1)
        .returning(*_TASK_COLUMNS)
    )
    return [
        TaskRow._make(row)
        for id_batch in batch_values(task_ids)
        for row in connection.execute(statement.where(tasks.c.id.in_(id_batch))).all()
    ]


def lock_leased_tasks(connection: Connection, attempt_by_task_id: Mapping[str, int]) -> set[str]:
    """Lock the running tasks in `attempt_by_task_id`, and return the ids whose attempt matches."""
    query = select(*tasks.c["id", "attempt"]).where(tasks.c.status == "running").with_for_update()
    rows = select_where_in(connection, query.order_by(tasks.c.id), tasks.c.id, attempt_by_task_id)
    return {task_id for task_id, attempt in rows if attempt_by_task_id[task_id] == attempt}


def set_task_due_time(connection: Connection, task_ids: Collection[str], due_at: float) -> None:
    """Set when `task_ids` may next be leased. For a running task, that is its lease's expiry."""
    _update_tasks(connection, task_ids, due=due_at)


def requeue_task(connection: Connection, task_id: str, due_at: float, failure_count: int) -> None:
    """Queue `task_id` for another attempt at `due_at`."""
    _update_tasks(connection, [task_id], status="queued", due=due_at, failures=failure_count)


def close_task(connection: Connection, task_id: str, error: str | None) -> None:
    """Mark `task_id` as `failed` if there is an `error`, and as `done` otherwise."""
    status = "failed" if error else "done"
    _update_tasks(connection, [task_id], status=status, due=None, error=error)


def delete_tasks(connection: Connection, task_ids: Collection[str]) -> None:
    """Delete the tasks `task_ids`."""
    for id_batch in batch_values(task_ids):
        connection.execute(delete(tasks).where(tasks.c.id.in_(id_batch)))


def delete_open_tasks(connection: Connection, run_id: str) -> None:
    """Delete the tasks of the run `run_id`, except the failed ones."""
    connection.execute(delete(tasks).where(tasks.c.run_id == run_id, tasks.c.status != "failed"))


def list_failed_tasks(connection: Connection, arena_id: int, limit: int) -> list[FailedTaskRow]:
    """Return up to `limit` failed tasks of the arena `arena_id`, newest first."""
    query = (
        select(*tasks.c["id", "run_id", "attempt", "error", "created"])
        .filter_by(arena_id=arena_id, status="failed")
        .order_by(tasks.c.created.desc(), tasks.c.id)
        .limit(limit)
    )
    return list(map(FailedTaskRow._make, connection.execute(query)))


def requeue_failed_tasks(
    connection: Connection, arena_id: int, task_id: str | None, now: float
) -> int:
    """Reset the attempts of the failed evaluation `task_id`, or of all, and return their count."""
    statement = update(tasks).filter_by(arena_id=arena_id, status="failed", run_id=None)
    if task_id is not None:
        statement = statement.filter_by(id=task_id)
    statement = statement.values(status="queued", due=now, attempt=0, failures=0, error=None)
    return connection.execute(statement).rowcount


def _list_blocked_task_ids(
    connection: Connection, task_ids: Collection[str], now: float
) -> list[str]:
    """Return those of `task_ids` whose prompt another run's task has leased, or is about to.

    Concurrent runs process a prompt one at a time, so that the later run reuses the stored calls.
    """
    run_tasks_query = select(tasks.c.id, tasks.c.prompt_id).where(
        tasks.c.run_id.is_not(None), tasks.c.prompt_id.is_not(None)
    )
    due_query = run_tasks_query.where(tasks.c.due <= now)
    due_tasks = select_where_in(connection, due_query, tasks.c.id, task_ids)
    leased_query = run_tasks_query.where(tasks.c.status == "running", tasks.c.due > now)
    prompt_ids = {task.prompt_id for task in due_tasks}
    leased_tasks = select_where_in(connection, leased_query, tasks.c.prompt_id, prompt_ids)
    first_task_id_by_prompt_id = {
        task.prompt_id: task.id for task in reversed([*leased_tasks, *due_tasks])
    }
    return [task.id for task in due_tasks if first_task_id_by_prompt_id[task.prompt_id] != task.id]


def _update_tasks(connection: Connection, task_ids: Collection[str], **values: object) -> None:
    for id_batch in batch_values(task_ids):
        connection.execute(update(tasks).where(tasks.c.id.in_(id_batch)).values(values))
