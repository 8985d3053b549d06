"""Slow work in the same process delays neither the database's queries nor its commits."""

import asyncio
import threading

from leitai.store.vote_log import LogHead, advance_log, get_log_head
from leitai.votes.view_cache import ViewCache

BLOCKING_CALL_COUNT = 40


def run_with_blocked_threads(start_blocking_call, start_operation):
    """Return the result of `start_operation()` while many other calls each block a thread.

    `start_blocking_call(index, release_event)` must block until `release_event` is set.
    """

    async def run_operation():
        release_event = threading.Event()
        blocking_calls = asyncio.gather(
            *(start_blocking_call(index, release_event) for index in range(BLOCKING_CALL_COUNT))
        )
        await asyncio.sleep(0.1)
        try:
            return await asyncio.wait_for(start_operation(), 10)
        finally:
            release_event.set()
            await blocking_calls

    return asyncio.run(run_operation())


def test_slow_views_do_not_block_a_query(start_server):
    with start_server().open_test_site() as site:
        arena_id = site.datastore.catalog.get_arena("main").id
        view_cache = ViewCache(site.datastore)
        log_head = run_with_blocked_threads(
            lambda index, event: view_cache.get_view("main", index, lambda _: event.wait()),
            lambda: site.datastore.database.read(get_log_head, arena_id),
        )
    assert log_head == LogHead(0, 0)


def test_a_saturated_default_executor_does_not_block_a_commit(start_server):
    with start_server().open_test_site() as site:
        arena_id = site.datastore.catalog.get_arena("main").id
        log_head = run_with_blocked_threads(
            lambda _, event: asyncio.to_thread(event.wait),
            lambda: site.datastore.database.write(advance_log, arena_id),
        )
    assert log_head == LogHead(0, 1)
