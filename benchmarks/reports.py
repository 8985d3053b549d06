"""Measure the time of a report, and how an export's memory depends on the number of votes.

LEITAI_REFERENCE_DATA=DIRECTORY python -m benchmarks.reports [--votes 100000 1000000]

Each figure covers a whole `leitai` command. The exported arena has 100 models and 5,000 voters, all
of whom are screened. Every vote has a distinct prompt, and one in ten has 1.5 kB of text.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

# Lazy, so that only the process that stores the votes loads them.
lazy import polars as pl

lazy from benchmarks.simulated_arena import Design, simulate_arena_votes
lazy from leitai.runtime.site import open_site
lazy from leitai.votes.file_import import import_votes

EXPORTS = (
    ("votes", "csv"),
    ("votes", "parquet"),
    ("battles", "jsonl"),
    ("battles", "parquet"),
    ("preferences", "jsonl"),
)


def store_votes(directory: str, vote_count: int) -> None:
    """Import `vote_count` simulated votes into a new site in `directory`.

    Call it in a separate process, because a child process inherits its parent's peak memory.
    """
    row_index = pl.int_range(vote_count)
    texts = {
        name: pl.when(row_index % 10 == 0).then(
            pl.format(f"{name} {{}}: {'a few words ' * 40}", row_index)
        )
        for name in ("prompt", "response_a", "response_b")
    }
    table = simulate_arena_votes(Design(vote_count, 100, voters=5000, activity_spread=1), seed=0)[
        0
    ].with_columns(
        **texts,
        battle_id=pl.format("battle-{}", row_index),
        prompt_id=pl.format("prompt-{}", row_index).cast(pl.Categorical),
        role=pl.lit("voter"),
        seconds=20.0,
    )
    os.chdir(directory)
    with open_site() as site, site.datastore.begin_transaction() as transaction:
        import_votes(transaction, transaction.catalog.get_arena("main"), table)


def measure_command(directory: str, *arguments: object) -> str:
    """Run `leitai` in `directory`; return table cells of its seconds, CPU seconds and peak MB."""
    start_time = time.perf_counter()
    command = [sys.executable, "-m", "leitai", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=directory, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed.")
    seconds, cpu_seconds = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return f"{seconds:.1f} | {cpu_seconds:.1f} | {megabytes:.0f}"


def main() -> None:
    """Print a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, nargs="*", default=[100_000, 1_000_000])
    vote_counts = parser.parse_args().votes
    counts_path = Path(os.environ["LEITAI_REFERENCE_DATA"], "arena-2024", "counts.csv").resolve()
    print("| Command | Votes | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as directory:
        for extension in ("html", "pdf"):
            cells = measure_command(directory, "report", counts_path, "-o", f"report.{extension}")
            print(f"| report on arena-2024, {extension} | 1,670,250 | {cells} |", flush=True)
    for vote_count in vote_counts:
        with tempfile.TemporaryDirectory() as directory:
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                pool.apply(store_votes, (directory, vote_count))
            for kind, extension in EXPORTS:
                cells = measure_command(directory, "export", kind, "-o", f"export.{extension}")
                print(f"| export {kind}, {extension} | {vote_count:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
