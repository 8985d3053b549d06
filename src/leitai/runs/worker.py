"""The worker, which leases and executes tasks concurrently with any number of other workers."""

import asyncio
import gc
import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from functools import lru_cache, partial
from typing import Final, NamedTuple

from sqlalchemy import Connection

from leitai.brokers.clients import open_queue
from leitai.brokers.task_queue import LocalQueue
from leitai.config.environment import Environment
from leitai.config.file import Config
from leitai.core.errors import LeitaiError, UnavailableError
from leitai.providers import Providers
from leitai.runs.attempt import JobAttempt, WorkerContext, build_failure_outcome
from leitai.runs.budget import BudgetedClient, ProviderSemaphores, RunBudget
from leitai.runs.judges import JudgeCache
from leitai.runs.leases import (
    MAX_TASK_ATTEMPTS,
    TASK_LEASE_SECONDS,
    AttemptOutcome,
    TaskLease,
    complete_tasks,
    lease_tasks,
    renew_task_leases,
)
from leitai.runs.planner import RunPlan
from leitai.runs.scheduler import plan_next_batch
from leitai.runs.writer import BatchWriter, ResultWriter
from leitai.runtime.datastore import Datastore
from leitai.store.runs import find_planned_run
from leitai.store.tasks import (
    SHARED_QUEUE_NAME,
    list_due_task_ids,
    list_unpublished_task_ids,
    mark_tasks_published,
)
from leitai.votes.snapshots import VoteLogCache

logger = logging.getLogger(__name__)

_TASK_POLL_SECONDS: Final = 0.25
_DRAIN_POLL_SECONDS: Final = 0.02
_LEASE_RENEWAL_SECONDS: Final = 1
# If the queue is nearly empty and a task is still unleased after this long, its message may have
# been lost.
_REPUBLISH_SECONDS: Final = 5
# With thousands of pending calls, the default threshold spends a third of the time on collection.
_GC_THRESHOLD: Final = 50_000
# More tasks than provider slots, so that the slots stay busy while results are being stored.
_TASKS_PER_PROVIDER_SLOT: Final = 3
_MIN_CONCURRENT_TASKS: Final = 32
_CONCURRENT_TASKS_WITHOUT_PROVIDERS: Final = 128


class _ActiveAttempt(NamedTuple):
    lease: TaskLease
    future: asyncio.Task[AttemptOutcome]


class Worker:
    """Executes the tasks in `queue_name`, with `concurrency_fraction` of each provider's slots."""

    def __init__(
        self,
        datastore: Datastore,
        config: Config,
        environment: Environment,
        providers: Providers,
        *,
        queue_name: str = SHARED_QUEUE_NAME,
        concurrency_fraction: float = 1,
        max_concurrent_tasks: int | None = None,
    ) -> None:
        self._datastore = datastore
        self._queue_name = queue_name
        self._semaphores = ProviderSemaphores(config, providers, concurrency_fraction)
        capacity = max(
            _TASKS_PER_PROVIDER_SLOT * self._semaphores.total_concurrency
            or _CONCURRENT_TASKS_WITHOUT_PROVIDERS,
            _MIN_CONCURRENT_TASKS,
        )
        self._max_concurrent_tasks = min(capacity, max_concurrent_tasks or capacity)
        broker_queue = open_queue(environment) if queue_name == SHARED_QUEUE_NAME else None
        self._queue = broker_queue or LocalQueue()
        self._batch_writer = BatchWriter(datastore.database)
        self._context = WorkerContext(
            datastore=datastore,
            judge_cache=JudgeCache(datastore, config),
            result_writer=ResultWriter(datastore, self._batch_writer),
            judging_semaphore=asyncio.Semaphore(capacity),
        )
        # The future is cached, so that all concurrent attempts of a run share one client.
        self._get_run_client = lru_cache(maxsize=64)(
            lambda run_id: asyncio.create_task(self._create_run_client(run_id))
        )
        self._get_vote_log_cache = lru_cache(maxsize=4)(partial(VoteLogCache, datastore))
        self._active_attempts: dict[str, _ActiveAttempt] = {}
        self._poll_requested = asyncio.Event()
        self._is_stopping = False

    def request_poll(self) -> None:
        """Poll for due tasks now, instead of at the next interval."""
        self._poll_requested.set()

    def cancel_run_attempts(self, run_id: str) -> None:
        """Cancel this worker's attempts for `run_id`. Other workers do so within a second."""
        for attempt in self._active_attempts.values():
            if attempt.lease.run_id == run_id:
                attempt.future.cancel()

    @asynccontextmanager
    async def run_in_background(self, drain_seconds: float = 0) -> AsyncIterator[None]:
        """Execute tasks for the duration of the block.

        On exit, active attempts get `drain_seconds` to finish. Unfinished tasks are requeued.
        """
        gc_thresholds = gc.get_threshold()
        gc.set_threshold(max(gc_thresholds[0], _GC_THRESHOLD))
        loops = (
            self._publish_due_tasks(),
            self._renew_leases_periodically(),
            self._queue.consume_tasks(self._handle_task, self._max_concurrent_tasks),
        )
        futures: list[asyncio.Task[object]] = [asyncio.create_task(loop) for loop in loops]
        try:
            yield
        finally:
            self._is_stopping = True
            gc.set_threshold(*gc_thresholds)
            with suppress(TimeoutError):
                async with asyncio.timeout(drain_seconds):
                    while self._active_attempts:  # noqa: ASYNC110
                        await asyncio.sleep(_DRAIN_POLL_SECONDS)
            attempt_by_task_id = self._get_attempt_numbers()
            futures += [attempt.future for attempt in self._active_attempts.values()]
            for future in futures:
                future.cancel()
            await asyncio.gather(*futures, return_exceptions=True)
            # Expire the remaining leases. This also waits for the pending writes to be committed.
            with suppress(UnavailableError):
                await self._renew_leases(attempt_by_task_id, self._datastore.clock())
            await self._queue.close()

    async def _publish_due_tasks(self) -> None:
        """Publish the ids of due tasks to the queue, until the worker stops."""
        is_unavailable = False
        while not self._is_stopping:
            self._poll_requested.clear()
            try:
                if await self._queue.count_pending_tasks() < self._max_concurrent_tasks:
                    await self._queue.publish_tasks(await self._fetch_due_task_ids())
                is_unavailable = False
            except UnavailableError as error:
                if not is_unavailable:
                    logger.warning("Task processing is paused. %s", error)
                is_unavailable = True
            with suppress(TimeoutError):
                async with asyncio.timeout(_TASK_POLL_SECONDS):
                    await self._poll_requested.wait()

    async def _fetch_due_task_ids(self) -> Sequence[str]:
        """Return the task ids to publish. On a broker's queue, only one worker publishes each."""
        database, now = self._datastore.database, self._datastore.clock()
        limit = 3 * self._max_concurrent_tasks
        if isinstance(self._queue, LocalQueue):
            return await database.read(list_due_task_ids, self._queue_name, now, limit)
        since = now - _REPUBLISH_SECONDS
        # Read first, so that an idle worker does not acquire the write lock.
        if not await database.read(list_unpublished_task_ids, now, since, 1):
            return []
        return await database.write(mark_tasks_published, now, since, limit)

    async def _renew_leases_periodically(self) -> None:
        """Renew the active leases, and cancel attempts whose task was cancelled or reassigned."""
        while True:
            await asyncio.sleep(_LEASE_RENEWAL_SECONDS)
            if attempts := dict(self._active_attempts):
                with suppress(UnavailableError):
                    renewed_task_ids = await self._renew_leases(
                        self._get_attempt_numbers(), self._datastore.clock() + TASK_LEASE_SECONDS
                    )
                    for task_id in attempts.keys() - renewed_task_ids:
                        attempts[task_id].future.cancel()

    def _get_attempt_numbers(self) -> dict[str, int]:
        return {task_id: lease.attempt for task_id, (lease, _) in self._active_attempts.items()}

    async def _renew_leases(
        self, attempt_by_task_id: dict[str, int], expires_at: float
    ) -> set[str]:
        return await self._batch_writer.write_item(
            lambda connection, _: [renew_task_leases(connection, attempt_by_task_id, expires_at)],
            None,
        )

    def _lease_tasks(self, connection: Connection, task_ids: list[str]) -> list[TaskLease | None]:
        # A task may refer to an arena or a model that another process has just added.
        self._datastore.update_catalog(connection)
        return lease_tasks(self._datastore.bind_connection(connection), task_ids)

    def _complete_tasks(self, connection: Connection, outcomes: list[AttemptOutcome]) -> None:
        complete_tasks(self._datastore.bind_connection(connection), outcomes)

    async def _handle_task(self, task_id: str) -> bool:
        """Lease, execute and complete `task_id`, and return whether to acknowledge its message.

        After an error here, the lease expires and the task is retried.
        """
        try:
            if self._is_stopping:
                return False
            if not (lease := await self._batch_writer.write_item(self._lease_tasks, task_id)):
                return True
            future = asyncio.create_task(self._execute_attempt(lease))
            self._active_attempts[task_id] = _ActiveAttempt(lease, future)
            await asyncio.wait([future])
            if not future.cancelled():
                await self._batch_writer.write_item(self._complete_tasks, future.result())
            return True
        except LeitaiError as error:
            logger.warning("The task %s will be retried. %s", task_id, error)
        except Exception:
            logger.exception("The task %s will be retried.", task_id)
        finally:
            self._active_attempts.pop(task_id, None)
            self.request_poll()
        return False

    async def _execute_attempt(self, lease: TaskLease) -> AttemptOutcome:
        """Execute the job or the planning step of `lease`. An error becomes a failure outcome."""
        if lease.attempt > MAX_TASK_ATTEMPTS:
            return AttemptOutcome(
                lease, error=f"The task reached the limit of {MAX_TASK_ATTEMPTS} attempts."
            )
        try:
            if lease.job_input is None:
                vote_log_cache = self._get_vote_log_cache(lease.arena.name)
                batch = await asyncio.to_thread(
                    plan_next_batch, self._datastore, lease.arena, str(lease.run_id), vote_log_cache
                )
                return AttemptOutcome(lease, batch=batch)
            if lease.run_id:
                client = await asyncio.shield(self._get_run_client(lease.run_id))
            else:
                client = self._create_client(budget=None)
            return await JobAttempt(self._context, client, lease, lease.job_input).execute_steps()
        except Exception as error:
            if isinstance(error, UnavailableError):
                # The cache may hold the failed future.
                self._get_run_client.cache_clear()
            return build_failure_outcome(lease, [error])

    async def _create_run_client(self, run_id: str) -> BudgetedClient:
        planned_run = await self._datastore.database.read(find_planned_run, run_id)
        assert planned_run is not None
        request = RunPlan.model_validate(planned_run.plan).request
        return self._create_client(RunBudget(run_id, request.max_calls, request.max_cost))

    def _create_client(self, budget: RunBudget | None) -> BudgetedClient:
        return BudgetedClient(self._datastore, self._semaphores, self._batch_writer, budget)
