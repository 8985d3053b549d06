"""Load test of the server, with a million stored votes on 50 models. Requires `wrk`.

python -m benchmarks.load [--stack] [--votes N] [--soak SECONDS] [--only SCENARIO ...]
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import polars as pl
import psutil

from benchmarks.load.requests import measure_vote_load, run_wrk, serve_bare_route
from benchmarks.load.streams import measure_first_token_overhead, serve_mock_provider
from benchmarks.simulated_arena import Design, simulate_arena_votes
from tests.support.servers import SubprocessServer, build_arena_toml
from tests.support.stack import DeploymentStack

LOAD_DURATION_SECONDS = 10


def print_row(measurement, result):
    print(f"| {measurement} | {result} |", flush=True)


def get_rss_megabytes(server):
    return psutil.Process(server.process.pid).memory_info().rss / 1e6


def import_votes(directory, vote_count):
    """Time the import of a CSV file with voters, categories and times, as arenas publish it."""
    row_index = pl.int_range(pl.len())
    simulate_arena_votes(Design(vote_count, models=50), seed=1)[0].with_columns(
        pl.col("model_a", "model_b").cast(pl.String).str.replace(r"^\D*0*(\d+)$", "model-$1"),
        voter=pl.format("voter-{}", row_index.shuffle(1) % 20_000),
        category=pl.format("topic-{}", row_index.shuffle(2) % 12),
        time=1_700_000_000 + row_index,
    ).write_csv(directory / "votes.csv")
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "leitai", "import", "votes.csv"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    elapsed_seconds = time.perf_counter() - start_time
    print_row(f"Import of {vote_count:,} votes from CSV", f"{elapsed_seconds:.1f} s")


def benchmark_reads(server):
    with serve_bare_route() as bare_url:
        bare_rate = run_wrk(server.directory, bare_url, LOAD_DURATION_SECONDS)["rate"]
    leaderboard_url = f"{server.url}/api/v1/leaderboard"
    rate = run_wrk(server.directory, leaderboard_url, LOAD_DURATION_SECONDS)["rate"]
    print_row("A bare FastAPI route", f"{bare_rate:,.0f}/s")
    print_row("Leaderboard reads", f"{rate:,.0f}/s, {rate / bare_rate:.0%} of the bare route")


def benchmark_battles(server):
    p50, p99 = asyncio.run(measure_first_token_overhead(server.url))
    print_row(
        "Added first-token latency, 200 concurrent battles", f"p50 {p50:.0f} ms, p99 {p99:.0f} ms"
    )


def benchmark_votes(server):
    result, max_lag_seconds = measure_vote_load(server, LOAD_DURATION_SECONDS)
    print_row(
        "Durable votes, one per request", f"{result['rate']:,.0f}/s, p99 {result['p99']:.0f} ms"
    )
    print_row("Leaderboard lag under that load", f"{max_lag_seconds:.1f} s at most")


BENCHMARK_BY_SCENARIO = {
    "reads": benchmark_reads,
    "battles": benchmark_battles,
    "votes": benchmark_votes,
}


def run_soak_test(server, duration_seconds):
    """Sample memory use under reads at the maximum rate, plus 20 votes and a battle per second."""
    admin, voter = server.create_client("admin"), server.create_client()
    vote = {"model_a": "model-0", "model_b": "model-1", "winner": "tie"}
    rss_samples, battle_futures = [], []

    def complete_battle():
        voter.submit_vote(voter.create_answered_battle(str(time.time())))

    with ThreadPoolExecutor(20) as pool:
        leaderboard_url = f"{server.url}/api/v1/leaderboard"
        wrk_future = pool.submit(run_wrk, server.directory, leaderboard_url, duration_seconds)
        voter.get("/session")
        while not wrk_future.done():
            battle_futures.append(pool.submit(complete_battle))
            for _ in range(20):
                admin.request_json("POST", "/votes", vote)
                time.sleep(0.05)
            rss_samples.append(get_rss_megabytes(server))
        for future in (wrk_future, *battle_futures):
            future.result()
    sample_count = len(rss_samples)
    fifths = [rss_samples[sample_count * n // 5 : sample_count * (n + 1) // 5] for n in range(5)]
    means = ", ".join(f"{sum(samples) / len(samples):.0f}" for samples in fifths)
    print_row(f"Mean memory in each fifth of a {duration_seconds} s soak test", f"{means} MB")


@contextmanager
def start_seeded_server(directory, options):
    """Import the votes, time the server's start, and yield it. With `--stack`, `url` is nginx's."""
    with ExitStack() as exit_stack:
        if options.stack:
            stack = exit_stack.enter_context(
                DeploymentStack(directory, lambda: import_votes(directory, options.votes))
            )
            server = stack.replicas[0]
            server.stop()
            start_time = time.perf_counter()
            server.start()
        else:
            import_votes(directory, options.votes)
            start_time = time.perf_counter()
            server = exit_stack.enter_context(SubprocessServer(directory))
        assert server.create_client().fetch_leaderboard()["votes"] == options.votes
        elapsed_seconds = time.perf_counter() - start_time
        print_row(
            "Startup to first leaderboard",
            f"{elapsed_seconds:.1f} s, {get_rss_megabytes(server):.0f} MB",
        )
        if options.stack:
            stack.replicas[1].create_client().fetch_leaderboard()
            server.url = stack.url
        yield server


def run_benchmarks(directory, options):
    with serve_mock_provider() as provider_url:
        config = build_arena_toml(
            provider_url, provider="concurrency = 500", models=("model-0", "model-1")
        )
        (directory / "leitai.toml").write_text(config)
        with start_seeded_server(directory, options) as server:
            for scenario in options.only:
                BENCHMARK_BY_SCENARIO[scenario](server)
            if options.soak:
                run_soak_test(server, options.soak)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, default=1_000_000)
    parser.add_argument("--stack", action="store_true")
    parser.add_argument("--soak", type=int, default=0)
    parser.add_argument(
        "--only", nargs="*", choices=BENCHMARK_BY_SCENARIO, default=BENCHMARK_BY_SCENARIO
    )
    options = parser.parse_args()
    print("| Measurement | Result |\n|---|---|")
    with tempfile.TemporaryDirectory() as directory:
        run_benchmarks(Path(directory), options)


if __name__ == "__main__":
    main()
