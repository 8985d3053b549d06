"""Group commit: items that are submitted during one write are processed together in the next."""

import asyncio
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

from leitai.core.errors import UnavailableError


class Batcher[T, R]:
    """Calls `process_batch` in a thread with all pending items, in the order of submission.

    `process_batch` returns a result or an exception for each item. If it raises, it must have had
    no effect, because the failure is then isolated:

    - An `UnavailableError` fails every item that has no result yet.
    - After any other error, the batch is bisected and both halves are retried in order, until each
      faulty item fails alone.
    """

    def __init__(self, process_batch: Callable[[list[T]], Sequence[R | Exception]]) -> None:
        self._process_batch = process_batch
        # A dedicated thread, so that a saturated default executor cannot delay a commit or a lease.
        self._executor = ThreadPoolExecutor(1, "commit")
        self._pending: list[tuple[Sequence[T], asyncio.Future[list[R | Exception]]]] = []
        self._drain_task: asyncio.Task[None] | None = None

    async def submit(self, item: T) -> R:
        """Return the result for `item`, or raise its error. Cancelling does not withdraw it."""
        [result] = await self.submit_many([item])
        if isinstance(result, Exception):
            raise result
        return result

    async def submit_many(self, items: Sequence[T]) -> list[R | Exception]:
        """Return the result or error for each of `items`, which succeed or fail independently."""
        future: asyncio.Future[list[R | Exception]] = asyncio.get_running_loop().create_future()
        self._pending.append((items, future))
        if self._drain_task is None or self._drain_task.done():
            self._drain_task = asyncio.create_task(self._drain_pending())
        return await future

    async def _drain_pending(self) -> None:
        while self._pending:
            submissions, self._pending = self._pending, []
            batch = [item for items, _ in submissions for item in items]
            try:
                results = await asyncio.wrap_future(
                    self._executor.submit(self._process_with_failure_isolation, batch)
                )
            except Exception as error:
                results = [error] * len(batch)
            remaining_results = iter(results)
            for items, future in submissions:
                submission_results = list(islice(remaining_results, len(items)))
                if not future.cancelled():
                    future.set_result(submission_results)

    def _process_with_failure_isolation(self, items: list[T]) -> list[R | Exception]:
        results: list[R | Exception] = []
        batch_stack = [items]
        while batch_stack:
            batch = batch_stack.pop()
            try:
                results += self._process_batch(batch)
            except UnavailableError as error:
                # Later items are not attempted, so none overtakes one that will be sent again.
                return results + [error] * (len(items) - len(results))
            except Exception as error:
                if midpoint := len(batch) // 2:
                    batch_stack += [batch[midpoint:], batch[:midpoint]]
                else:
                    results.append(error)
        assert len(results) == len(items), "process_batch must return one result for each item"
        return results
