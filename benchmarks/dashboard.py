"""Measure the HTTP latency of the dashboard and the battle browser in a large arena.

python -m benchmarks.dashboard [--votes 1000000] [--models 100]

The votes have voters, prompts, categories, languages, times and answer lengths, and one in ten has
text. No request is made twice, so none is served from a cache.
On a loaded machine, compare the CPU times.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import httpx
import numpy as np
import polars as pl
import psutil

from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.votes.file_import import import_votes
from tests.support.servers import SubprocessServer

START_TIME = datetime(2026, 1, 1, tzinfo=UTC)
CATEGORIES = ["chat", "coding", "math", "writing", "reasoning", "translation", "medical", "legal"]
LANGUAGES = ["en", "zh", "ru", "de", "ja"]
Query = Mapping[str, Any]


def build_votes(vote_count: int, model_count: int) -> pl.DataFrame:
    """Simulate `vote_count` votes on `model_count` models, spread over a year."""
    design = Design(
        vote_count, model_count, voters=5000, prompts=20_000, activity_spread=1, length_effect=0.25
    )
    rng = np.random.default_rng(0)
    row_index = pl.int_range(vote_count)
    return simulate_arena_votes(design, seed=0)[0].with_columns(
        pl.col("length_a", "length_b").cast(pl.Int32),
        **{
            f"{count}_{side}": rng.poisson(2, vote_count)
            for count in ("headers", "lists", "bold")
            for side in "ab"
        },
        category=pl.Series(CATEGORIES, dtype=pl.Categorical).gather(rng.zipf(1.5, vote_count) % 8),
        language=pl.Series(LANGUAGES, dtype=pl.Categorical).gather(rng.zipf(2, vote_count) % 5),
        time=START_TIME + pl.duration(milliseconds=row_index * (365 * 86_400_000 // vote_count)),
        prompt=pl.when(row_index % 10 == 0).then(
            pl.format("问题 {}: how would you explain it?", row_index)
        ),
    )


def time_requests(client: httpx.Client, paths: Iterable[str], query: Query) -> float:
    """Request all `paths` concurrently, as a browser does, and return the milliseconds taken."""
    start_time = time.perf_counter()
    with ThreadPoolExecutor() as executor:
        list(executor.map(lambda path: client.get(path, params=query).raise_for_status(), paths))
    return (time.perf_counter() - start_time) * 1000


def iter_cases(vote_count: int) -> Iterable[tuple[str, list[str], Sequence[Query]]]:
    """Yield each case's name, its request paths, and one query for each repetition."""

    def build_since_queries(day: int) -> list[Query]:
        return [{"since": START_TIME + timedelta(days=day, hours=hour)} for hour in range(5)]

    chart_paths = ["/dashboard"]
    secondary_paths = ["/dashboard/style", "/dashboard/elo", "/dashboard/categories"]
    yield "First after a start, which reads the log", chart_paths, [{}]
    for name, queries in (
        ("a category", [{"category": name} for name in CATEGORIES]),
        ("a language", [{"language": name} for name in LANGUAGES]),
        ("a model tag", [{"tag": f"family={family}"} for family in range(4)]),
        ("the last 30 days", build_since_queries(335)),
        ("a time range that keeps 99% of the votes", build_since_queries(3)),
    ):
        yield f"New filter: {name}", chart_paths, queries
        yield "… and then its style control, Elo and category boards", secondary_paths, queries
    pairs = [{"model": f"model-00{n}", "opponent": f"model-01{n}"} for n in range(9)]
    yield "A model's page", ["/dashboard/profiles"], [{"model": pair["model"]} for pair in pairs]
    yield "Page of battles", ["/votes"], [{"start": vote_count * n // 9 + 1} for n in range(9)]
    yield "Page of battles: one pair", ["/votes"], [pair | {"status": "rated"} for pair in pairs]
    losses = [{"model": pair["model"], "result": "loss", "category": "coding"} for pair in pairs]
    yield "Page of battles: a model's losses in a category", ["/votes"], losses
    yield "Page of battles: a new search", ["/votes"], [{"search": f"问题 {n}7"} for n in range(9)]
    later_pages = [{"search": "问题 17", "start": vote_count * n // 9 + 1} for n in range(9)]
    yield "Page of battles: a later page of a search", ["/votes"], later_pages


def main() -> None:
    """Run the benchmark, and print its results as a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--models", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        model_tables = [
            f'[models.model-{n:03}]\nprovider = "unused"\ntags.family = "{n % 4}"\n'
            for n in range(arguments.models)
        ]
        provider_table = '[providers.unused]\nbase_url = "http://127.0.0.1:9/v1"\n'
        Path(directory, "leitai.toml").write_text("".join([provider_table, *model_tables]))
        server = SubprocessServer(Path(directory))
        with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
            votes = build_votes(arguments.votes, arguments.models)
            import_votes(transaction, site.datastore.catalog.get_arena("main"), votes)
        with server:
            client = server.create_client("admin")
            process = psutil.Process(server.process.pid)
            print(
                "| Request | Median, ms | Slowest, ms | Server's mean CPU, ms |\n|---|--:|--:|--:|"
            )
            for name, paths, queries in iter_cases(arguments.votes):
                cpu_seconds_before = sum(process.cpu_times()[:2])
                latencies = [time_requests(client, paths, query) for query in queries]
                cpu_milliseconds = (
                    (sum(process.cpu_times()[:2]) - cpu_seconds_before) * 1000 / len(latencies)
                )
                figures = statistics.median(latencies), max(latencies), cpu_milliseconds
                print(f"| {name} | {' | '.join(f'{figure:,.0f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
