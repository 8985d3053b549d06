"""Starts the runs of `[schedules]`, each once per interval across all processes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Final

from leitai.config.file import Config
from leitai.config.schema import ScheduleConfig
from leitai.core.errors import LeitaiError, UnavailableError
from leitai.datasets.prompt_sets import TRICKY_SET_NAME, derive_prompt_set_name
from leitai.formats.contents import read_prompts
from leitai.runs.lifecycle import start_run
from leitai.runs.spec import RunRequest, RunSpec
from leitai.runs.worker import Worker
from leitai.runtime.datastore import Datastore
from leitai.runtime.periodic import run_periodic_tasks
from leitai.store.runs import claim_schedule, list_active_run_rows, load_schedule_start_times

logger = logging.getLogger(__name__)

_SCHEDULE_POLL_SECONDS: Final = 1
_TASK_DRAIN_SECONDS: Final = 5


@asynccontextmanager
async def run_worker_and_scheduler(
    datastore: Datastore, config: Config, config_directory: Path, worker: Worker
) -> AsyncIterator[None]:
    """Run `worker` and start due schedules in the background, for the duration of the block."""

    async def poll_schedules() -> None:
        await asyncio.to_thread(start_due_runs, datastore, config, config_directory)

    async with (
        worker.run_in_background(_TASK_DRAIN_SECONDS),
        run_periodic_tasks([(_SCHEDULE_POLL_SECONDS, poll_schedules)]),
    ):
        yield


def start_due_runs(datastore: Datastore, config: Config, config_directory: Path) -> None:
    """Start a run for each due schedule. One whose last run is still active skips an interval."""
    if not config.schedules:
        return
    with datastore.database.connect() as connection:
        start_time_by_name = load_schedule_start_times(connection)
    now = datastore.clock()
    for name, schedule in config.schedules.items():
        interval_seconds = schedule.interval_seconds
        if name in start_time_by_name and start_time_by_name[name] > now - interval_seconds:
            continue
        try:
            # An idle worker refreshes its catalog nowhere else.
            arena = datastore.refresh_catalog().get_arena(schedule.arena)
            spec = _build_scheduled_run_spec(config_directory, name, schedule)
            with datastore.begin_transaction() as transaction:
                if claim_schedule(transaction.connection, name, interval_seconds, now):
                    active_runs = list_active_run_rows(transaction.connection, arena.id)
                    if all(run.schedule != name for run in active_runs):
                        start_run(transaction, config, arena, spec)
        except UnavailableError:
            raise
        except (LeitaiError, OSError) as error:
            with datastore.database.begin_transaction() as connection:
                if claim_schedule(connection, name, interval_seconds, now):
                    logger.warning(
                        "schedules.%s: the run of this interval is skipped. %s", name, error
                    )


def _build_scheduled_run_spec(
    config_directory: Path, name: str, schedule: ScheduleConfig
) -> RunSpec:
    path = config_directory / schedule.prompts if schedule.prompts else None
    request = RunRequest(
        prompt_set=derive_prompt_set_name(config_directory, path) if path else TRICKY_SET_NAME,
        **schedule.model_dump(exclude={"every", "prompts", "arena"}),
    )
    return RunSpec(request, read_prompts(path) if path else None, schedule=name)
