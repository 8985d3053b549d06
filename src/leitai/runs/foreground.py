"""Executes a run in the calling process, so that model calls stop when that process stops."""

import asyncio
from collections.abc import Callable
from typing import Final

from leitai.config.environment import Environment
from leitai.config.file import Config
from leitai.providers import Providers
from leitai.runs.lifecycle import Run, load_run, start_run
from leitai.runs.spec import RunSpec
from leitai.runs.worker import Worker
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.runs import close_run, record_run_heartbeat

type ProgressCallback = Callable[[Run], None]
"""Called repeatedly while a run's status is `running`, and then once with the ended run."""

_PROGRESS_POLL_SECONDS: Final = 0.1
_HEARTBEAT_INTERVAL_SECONDS: Final = 5
_CALLS_PER_TASK: Final = 40


async def run_in_foreground(
    datastore: Datastore,
    config: Config,
    environment: Environment,
    arena: StoredArena,
    spec: RunSpec,
    on_progress: ProgressCallback | None = None,
) -> Run:
    """Start the run of `spec`, execute its tasks, and return it once it has ended.

    `spec.foreground` must be set. On cancellation or an error, the run is marked `interrupted`.
    """
    providers = Providers(config.providers)
    run_id = await datastore.write(start_run, config, arena, spec)
    # With a small `max_calls`, process few prompts at a time, so that the calls yield verdicts and
    # not only answers.
    max_calls = spec.request.max_calls
    max_concurrent_tasks = max_calls // _CALLS_PER_TASK + 1 if max_calls else None
    try:
        async with providers:
            worker = Worker(
                datastore,
                config,
                environment,
                providers,
                queue_name=run_id,
                max_concurrent_tasks=max_concurrent_tasks,
            )
            async with worker.run_in_background():
                await _wait_for_run(datastore, arena, run_id, on_progress)
    finally:
        with datastore.begin_transaction() as transaction:
            close_run(transaction.connection, run_id, "interrupted", transaction.now)
    run = await datastore.read(load_run, arena, run_id)
    if on_progress:
        on_progress(run)
    return run


async def _wait_for_run(
    datastore: Datastore, arena: StoredArena, run_id: str, on_progress: ProgressCallback | None
) -> None:
    """Send heartbeats and report progress until the run `run_id` has ended."""
    heartbeat_at = 0.0
    while True:
        if (now := datastore.clock()) > heartbeat_at + _HEARTBEAT_INTERVAL_SECONDS:
            heartbeat_at = now
            await datastore.database.write(record_run_heartbeat, run_id, heartbeat_at)
        run = await datastore.read(load_run, arena, run_id)
        if run.status != "running":
            return
        if on_progress:
            on_progress(run)
        await asyncio.sleep(_PROGRESS_POLL_SECONDS)
