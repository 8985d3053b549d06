"""The in-process task queue. A queue only signals tasks; the database holds their state."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable

TaskHandler = Callable[[str], Awaitable[bool]]
"""Attempts the task with the given id, and returns whether the outcome was committed."""


class LocalQueue:
    """A queue of task ids within one process, with the same methods as `RabbitQueue`."""

    def __init__(self) -> None:
        self._pending_ids: asyncio.Queue[str] = asyncio.Queue()
        self._unfinished_ids: set[str] = set()

    async def count_pending_tasks(self) -> int:
        """Return the number of ids that are waiting for a consumer."""
        return self._pending_ids.qsize()

    async def publish_tasks(self, task_ids: Iterable[str]) -> None:
        """Enqueue those of `task_ids` that are neither pending nor being handled."""
        for task_id in task_ids:
            if task_id not in self._unfinished_ids:
                self._unfinished_ids.add(task_id)
                self._pending_ids.put_nowait(task_id)

    async def consume_tasks(self, handle_task: TaskHandler, concurrency: int) -> None:
        """Call `handle_task` for up to `concurrency` ids at a time, until cancelled."""

        async def run_consumer() -> None:
            while True:
                task_id = await self._pending_ids.get()
                try:
                    await handle_task(task_id)
                finally:
                    self._unfinished_ids.discard(task_id)

        async with asyncio.TaskGroup() as task_group:
            for _ in range(concurrency):
                task_group.create_task(run_consumer())

    async def close(self) -> None:
        """Do nothing. Pending tasks are not lost, since they are still due in the database."""
