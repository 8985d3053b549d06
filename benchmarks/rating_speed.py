"""Compare the speed of the rating engine with arena-rank, arenakit and evalica, on 200 models.

python -m benchmarks.rating_speed [--votes 10000 1000000 10000000] [--runs N] [--jobs ...]

Each job starts from a pandas table of strings and is timed on its second call (a bootstrap on its
first), except `command`, which times a whole process that reads Parquet. The peers are installed in
a separate virtual environment.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

lazy import polars as pl

from benchmarks.rating_engines import STYLE_COLUMNS
lazy from benchmarks.simulated_arena import Design, simulate_arena_votes

BENCHMARK_DIRECTORY = Path(__file__).parent
JOBS = {
    "ratings": ("Ratings with intervals", "arena-rank"),
    "style": ("With four style covariates", "arena-rank"),
    "command": ("Whole command, from Parquet", "arena-rank"),
    "bootstrap": ("1,000 bootstrap rounds", "arenakit"),
    "elo": ("Elo, constant K", "evalica"),
}
"""Each job's label, and the peer that it is compared with."""
MAX_ARENAKIT_VOTES = 2_000_000
"""arenakit allocates an object per vote, so ten million votes would take over 5 GB."""


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    centered_ratings: dict[str, float]


def write_votes(vote_count: int, directory: Path) -> None:
    """Write simulated votes to `plain.parquet`, and with style covariates to `style.parquet`."""
    style_effects = dict(zip(STYLE_COLUMNS, [0.25, 0.02, 0.03, 0.02], strict=True))
    for name, effects in (("plain", {}), ("style", style_effects)):
        table, _ = simulate_arena_votes(Design(vote_count, models=200, effects=effects), seed=0)
        table.cast(dict.fromkeys(["model_a", "model_b", "winner"], pl.String)).write_parquet(
            directory / f"{name}.parquet"
        )


def measure_command(command: list[str | Path], time_process: bool) -> Measurement:
    """Run `command`, which prints JSON. With `time_process`, time the process and not its job."""
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"The command failed: {' '.join(map(str, command))}")
    result = json.loads(output)
    if time_process:
        result["seconds"] = time.perf_counter() - start
        result["cpu_seconds"] = usage.ru_utime + usage.ru_stime
    standings = result["models"]
    mean = sum(standing["rating"] for standing in standings) / len(standings)
    ratings = {standing["model"]: standing["rating"] - mean for standing in standings}
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return Measurement(result["seconds"], result["cpu_seconds"], megabytes, ratings)


def measure_median(command: list[str | Path], time_process: bool, run_count: int) -> Measurement:
    """Run `command` `run_count` times, and return the measurement with the median wall time."""
    measurements = [measure_command(command, time_process) for _ in range(run_count)]
    return sorted(measurements, key=lambda measurement: measurement.seconds)[run_count // 2]


def compare_engines(
    job: str, vote_count: int, directory: Path, peer_python: Path, run_count: int
) -> str:
    """Measure `job` on Leitai and on its peer, and return a row of the Markdown table."""
    label, peer = JOBS[job]
    path = directory / f"{'style' if job == 'style' else 'plain'}.parquet"
    script = BENCHMARK_DIRECTORY / "rating_engines.py"
    leitai_command = [sys.executable, script, "leitai", job, path]
    peer_command = [peer_python, script, peer, job, path]
    if time_process := job == "command":
        leitai_command = [sys.executable, "-m", "leitai", "rank", path, "--format", "json"]
        # Warm up the bytecode and file caches.
        measure_command(leitai_command, time_process)
        measure_command(peer_command, time_process)
    leitai_run = measure_median(leitai_command, time_process, run_count)
    row = f"| {label} | {vote_count:,} | {peer} | {leitai_run.seconds:.3g} |"
    if peer == "arenakit" and vote_count > MAX_ARENAKIT_VOTES:
        return f"{row} not run | | | | |"
    peer_run = measure_median(peer_command, time_process, run_count)
    max_difference = max(
        abs(rating - peer_run.centered_ratings[model])
        for model, rating in leitai_run.centered_ratings.items()
    )
    memory = f"{leitai_run.peak_megabytes:,.0f} / {peer_run.peak_megabytes:,.0f}"
    return (
        f"{row} {peer_run.seconds:.3g} | {peer_run.seconds / leitai_run.seconds:.1f}x "
        f"| {peer_run.cpu_seconds / leitai_run.cpu_seconds:.1f}x "
        f"| {memory if time_process else ''} | {max_difference:.2f} |"
    )


def install_peers(directory: Path) -> Path:
    """Create the peers' virtual environment in `directory` if needed, and return its Python."""
    python = directory / "bin" / "python"
    if not python.exists():
        # arena-rank pins a NumPy version that has no build for a later Python.
        base_python = shutil.which("python3.14") or sys.exit("The peers need `python3.14` on PATH.")
        subprocess.run([base_python, "-m", "venv", directory], check=True)
        requirements = BENCHMARK_DIRECTORY / "peers.txt"
        subprocess.run([python, "-m", "pip", "install", "-qr", requirements], check=True)
    return python


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--votes", type=int, nargs="+", default=[10_000, 1_000_000, 10_000_000])
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--runs", type=int, default=1, help="report the median of this many runs")
    parser.add_argument("--peers", type=Path, help="directory of the peers' virtual environment")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        peer_python = install_peers(arguments.peers or directory / "peers")
        # Measure with cached bytecode, which some installers and shell settings do not write.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = str(directory / "bytecode")
        print(
            "| Job | Votes | Peer | Leitai, s | Peer, s | Speed-up | CPU speed-up "
            "| Peak MB, Leitai / peer | Max rating difference |\n"
            "|---|--:|---|--:|--:|--:|--:|--:|--:|"
        )
        for vote_count in arguments.votes:
            # A child inherits its parent's peak memory, so this process must not load the votes.
            with get_context("spawn").Pool(1) as pool:
                pool.apply(write_votes, (vote_count, directory))
            for job in arguments.jobs:
                row = compare_engines(job, vote_count, directory, peer_python, arguments.runs)
                print(row, flush=True)


if __name__ == "__main__":
    main()
