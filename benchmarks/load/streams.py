"""The latency that the server adds to the first token of many concurrent live battles."""

import asyncio
import subprocess
import sys
import time
from contextlib import contextmanager

import aiohttp
import numpy as np

CONCURRENT_BATTLE_COUNT = 200
FIRST_TOKEN_DELAY_SECONDS = 0.3
TOKENS_PER_ANSWER = 300
TOKENS_PER_SECOND = 30


@contextmanager
def serve_mock_provider():
    """Run a mock provider whose models all stream at `TOKENS_PER_SECOND`, and yield its URL."""
    options = [
        *("--text", "word" * TOKENS_PER_ANSWER),
        *("--delay", FIRST_TOKEN_DELAY_SECONDS),
        *("--chunk-delay", 1 / TOKENS_PER_SECOND),
        *("--chunk-size", 4),
    ]
    command = [sys.executable, "-m", "tests.support.mock_provider", *map(str, options)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


async def measure_first_token_overhead(url, battles_per_voter=3):
    """Return the p50 and p99, in ms, of the first token's latency minus the provider's delay.

    The latency starts at `POST /battles`. Each voter's first battle is ramp-up, and is not counted.
    """
    overheads = []

    async def simulate_voter(voter_index):
        # The starts are staggered over one answer's duration. After that, all voters are streaming.
        await asyncio.sleep(
            voter_index / CONCURRENT_BATTLE_COUNT * TOKENS_PER_ANSWER / TOKENS_PER_SECOND
        )
        async with aiohttp.ClientSession(url, cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
            for battle_index in range(battles_per_voter):
                start_time = time.perf_counter()
                async with session.post("/api/v1/battles", json={"prompt": "Go on"}) as response:
                    battle_id = (await response.json())["id"]
                async with session.get(f"/api/v1/battles/{battle_id}/stream") as response:
                    await response.content.readuntil(b"delta")
                    if battle_index > 0:
                        latency = time.perf_counter() - start_time
                        overheads.append(latency - FIRST_TOKEN_DELAY_SECONDS)
                    assert b"event: done" in await response.read()

    await asyncio.gather(*map(simulate_voter, range(CONCURRENT_BATTLE_COUNT)))
    return np.percentile(overheads, [50, 99]) * 1000
