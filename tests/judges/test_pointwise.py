"""The cache of pointwise scores."""

import asyncio

from leitai.judges.pointwise import AsyncLRUCache


async def test_the_cache_is_bounded_and_stores_no_error():
    cache, computed_keys = AsyncLRUCache(max_size=2), []

    async def get_reciprocal(key):
        async def compute_reciprocal():
            computed_keys.append(key)
            await asyncio.sleep(0)
            return 1 / int(key)

        return await cache.get_or_compute(key, compute_reciprocal)

    assert await asyncio.gather(*map(get_reciprocal, "1121")) == [1, 1, 0.5, 1]
    for key in "00412":
        await asyncio.gather(get_reciprocal(key), return_exceptions=True)
    assert "".join(computed_keys) == "120042"
