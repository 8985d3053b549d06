"""Lists and retries the tasks that exhausted their attempts.

They stay in the database, whichever broker delivered them.
"""

from dataclasses import dataclass

from sqlalchemy import Connection

from leitai.core.errors import ConflictError
from leitai.runs.evaluations import build_task_not_found_error
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.tasks import find_task_row, list_failed_tasks, requeue_failed_tasks


@dataclass(frozen=True)
class DeadLetter:
    """A failed task. If `run_id` is null, it is a single evaluation."""

    id: str
    run_id: str | None
    attempts: int
    error: str | None
    created: float


def load_dead_letters(connection: Connection, arena: StoredArena, limit: int) -> list[DeadLetter]:
    """Return the latest `limit` failed tasks of `arena`, newest first."""
    return [
        DeadLetter(task.id, task.run_id, task.attempt_count, task.error, task.created_at)
        for task in list_failed_tasks(connection, arena.id, limit)
    ]


def retry_failed_tasks(transaction: Transaction, arena: StoredArena, task_id: str | None) -> int:
    """Requeue the failed evaluation `task_id`, or all if it is None, and return their count."""
    if task_id is not None:
        task = find_task_row(transaction.connection, arena.id, task_id)
        if task is None:
            raise build_task_not_found_error(arena, task_id)
        if task.status != "failed":
            raise ConflictError(
                "The task {task_id} is {status}, not failed.",
                code="task_not_failed",
                task_id=task_id,
                status=task.status,
            )
        if task.run_id:
            raise ConflictError(
                "The task {task_id} belongs to the run {run_id} and is subject to its budget. "
                "Start that run again: it repeats only the missing work.",
                code="task_belongs_to_run",
                task_id=task_id,
                run_id=task.run_id,
            )
    return requeue_failed_tasks(transaction.connection, arena.id, task_id, transaction.now)
