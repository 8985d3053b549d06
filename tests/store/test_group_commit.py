"""Batching, ordering and failure isolation in `Batcher`."""

import asyncio

from leitai.core.errors import UnavailableError
from leitai.store.group_commit import Batcher


def create_batcher(error_by_item):
    """Return a batcher that negates its items, and the list of batches that it has committed."""
    committed_batches = []

    def commit_batch(items):
        for item in items:
            if item in error_by_item:
                raise error_by_item[item]
        committed_batches.append(items)
        return [-item for item in items]

    return Batcher(commit_batch), committed_batches


async def test_concurrent_submissions_share_one_batch():
    batcher, committed_batches = create_batcher({})
    submissions = batcher.submit(1), batcher.submit_many([2, 3]), batcher.submit(4)
    assert await asyncio.gather(*submissions) == [-1, [-2, -3], -4]
    assert committed_batches == [[1, 2, 3, 4]]


async def test_a_faulty_item_fails_alone_and_the_others_commit_in_order():
    error = KeyError("faulty")
    batcher, committed_batches = create_batcher({2: error})
    results = await asyncio.gather(*map(batcher.submit, range(8)), return_exceptions=True)
    assert results == [0, -1, error, -3, -4, -5, -6, -7]
    assert committed_batches == [[0, 1], [3], [4, 5, 6, 7]]


async def test_an_outage_fails_the_whole_batch_without_retries():
    outage = UnavailableError("down")
    batcher, committed_batches = create_batcher({2: outage})
    assert await batcher.submit_many(range(4)) == [outage] * 4
    assert committed_batches == []


async def test_an_outage_during_bisection_keeps_earlier_results_and_skips_later_items():
    error, outage = KeyError("faulty"), UnavailableError("down")
    batcher, committed_batches = create_batcher({1: error, 2: outage})
    assert await batcher.submit_many(range(8)) == [0, error, *[outage] * 6]
    assert committed_batches == [[0]]
