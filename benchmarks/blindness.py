"""Measures whether the arrival times of a battle's events identify the faster model.

    python -m benchmarks.blindness [BATTLES]

One mock model starts immediately and writes 2,000 characters per second; the other starts late and
writes about 130, at a varying rate. Both sample their lengths from the same range. Each classifier
predicts the side from one timing feature. Its threshold is fitted on half of the battles, and its
accuracy is measured on the other half.
"""

import asyncio
import json
import random
import sys
import tempfile
import time
from pathlib import Path

import aiohttp
import numpy as np

from tests.support.mock_provider import MockProviderServer, MockResponse
from tests.support.servers import SubprocessServer, build_arena_toml

CONCURRENCY = 50


def set_model_responses(provider, rng):
    def build_fast_response(_):
        return MockResponse("f" * rng.randint(40, 240), chunk_size=8, chunk_delay=0.004)

    def build_slow_response(_):
        delays = {"delay": rng.uniform(0.1, 0.4), "chunk_delay": rng.uniform(0.02, 0.06)}
        return MockResponse("s" * rng.randint(40, 240), chunk_size=5, **delays)

    provider.set_responses("fast", build_fast_response)
    provider.set_responses("slow", build_slow_response)


async def record_battle_events(session, semaphore):
    """Run one battle. Return each side's (time, length) events, and whether side A is fast."""
    async with semaphore:
        async with session.post("/api/v1/battles", json={"prompt": "Go"}) as response:
            battle_id = (await response.json())["id"]
        events = {"a": [], "b": []}
        async with session.get(f"/api/v1/battles/{battle_id}/stream") as response:
            async for line in response.content:
                if line.startswith(b"data: ") and (delta := json.loads(line[6:])):
                    events[delta["side"]].append((time.perf_counter(), len(delta["text"])))
                    if delta["side"] == "a":
                        a_is_fast = delta["text"][0] == "f"
    return np.array(events["a"]), np.array(events["b"]), a_is_fast


def compute_features(shorter_events, longer_events):
    """Return the timing features of the longer side relative to the shorter side, by label."""

    def compute_speed(events):
        return events[1:, 1].sum() / max(np.ptp(events[:, 0]), 1e-3)

    def compute_gaps(events):
        return np.diff(events[:, 0]) if len(events) > 1 else np.zeros(1)

    shared_events, remainder_events = (
        longer_events[: len(shorter_events)],
        longer_events[len(shorter_events) - 1 :],
    )
    return {
        "Which side starts first": longer_events[0, 0] - shorter_events[0, 0],
        "Which side ends first": longer_events[-1, 0] - shorter_events[-1, 0],
        "Characters per second": compute_speed(longer_events)
        / max(compute_speed(shorter_events), 1),
        "Mean event size": longer_events[:, 1].mean() / shorter_events[:, 1].mean(),
        "Speed after the other side has ended": compute_speed(remainder_events)
        / max(compute_speed(shared_events), 1),
        "Longest pause after it": compute_gaps(remainder_events).max()
        / compute_gaps(shared_events).mean(),
        "First pause after it": compute_gaps(remainder_events)[0]
        / compute_gaps(shared_events).mean(),
        "Jitter after it": compute_gaps(remainder_events).std() - compute_gaps(shared_events).std(),
    }


def compute_holdout_accuracy(values, labels):
    """Fit a threshold on the first half of `values`, and return its accuracy on the second."""
    train_count = len(values) // 2
    thresholds = np.quantile(values[:train_count], np.linspace(0.05, 0.95, 19))
    candidate_predictions = [
        (values > threshold) == polarity for threshold in thresholds for polarity in (True, False)
    ]
    best_predictions = max(
        candidate_predictions,
        key=lambda predictions: (predictions[:train_count] == labels[:train_count]).mean(),
    )
    return (best_predictions[train_count:] == labels[train_count:]).mean()


async def run_battles(url, battle_count):
    semaphore, cookie_jar = asyncio.Semaphore(CONCURRENCY), aiohttp.CookieJar(unsafe=True)
    async with aiohttp.ClientSession(url, cookie_jar=cookie_jar) as session:
        await session.get("/api/v1/session")
        return await asyncio.gather(
            *(record_battle_events(session, semaphore) for _ in range(battle_count))
        )


def main(battle_count=2000):
    with MockProviderServer(record=False) as provider, tempfile.TemporaryDirectory() as directory:
        set_model_responses(provider, random.Random(0))
        toml = build_arena_toml(provider.url, provider="concurrency = 200", models=("fast", "slow"))
        Path(directory, "leitai.toml").write_text(toml)
        with SubprocessServer(Path(directory)) as arena_server:
            recordings = asyncio.run(run_battles(arena_server.url, battle_count))
    feature_rows, labels = [], []
    for events_a, events_b, a_is_fast in recordings:
        a_is_longer = events_a[:, 1].sum() > events_b[:, 1].sum()
        feature_rows.append(
            compute_features(events_b, events_a)
            if a_is_longer
            else compute_features(events_a, events_b)
        )
        labels.append(a_is_longer == a_is_fast)
    print(f"| Feature | Accuracy on {battle_count - battle_count // 2:,} battles |\n|---|---:|")
    for name in feature_rows[0]:
        values = np.array([row[name] for row in feature_rows])
        print(f"| {name} | {compute_holdout_accuracy(values, np.array(labels)):.1%} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
