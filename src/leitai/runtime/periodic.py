"""Periodic background tasks, and waiting for the signal that stops a process."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager, suppress
from time import monotonic
from typing import Final

from leitai.core.errors import LeitaiError

logger = logging.getLogger(__name__)

_FAILURE_LOG_INTERVAL_SECONDS: Final = 60

PeriodicTask = tuple[float, Callable[[], Awaitable[object]]]
"""The seconds to sleep before each call, and the function to call."""


@asynccontextmanager
async def run_periodic_tasks(periodic_tasks: Iterable[PeriodicTask]) -> AsyncIterator[None]:
    """Run each of `periodic_tasks` at its interval, and cancel them at the end of the block."""
    tasks = [asyncio.create_task(_run_at_interval(*task)) for task in periodic_tasks]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def wait_for_sigterm() -> None:
    """Return when the process receives SIGTERM."""
    received = asyncio.Event()
    with suppress(NotImplementedError):  # Windows has no such signal.
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, received.set)
    await received.wait()


async def _run_at_interval(
    interval_seconds: float, callback: Callable[[], Awaitable[object]]
) -> None:
    """Call `callback` until cancelled. Its failures are logged at most once a minute."""
    next_log_time = 0.0
    while True:
        await asyncio.sleep(interval_seconds)
        try:
            await callback()
        except Exception as error:
            if monotonic() < next_log_time:
                continue
            next_log_time = monotonic() + _FAILURE_LOG_INTERVAL_SECONDS
            if isinstance(error, LeitaiError):
                logger.warning("A background task failed and will be retried. %s", error)
            else:
                logger.exception("A background task failed.")
