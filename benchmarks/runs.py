"""Measures how fast a run turns prompts into stored verdicts.

    python -m benchmarks.runs [--only slow|instant|humaneval]

A run is timed from its start until its end is stored. The mock provider runs in a separate process.
The HumanEval case needs LEITAI_REFERENCE_DATA, the directory of public reference data.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from leitai.core.records import Prompt
from leitai.datasets.file_import import import_contents
from leitai.datasets.tagging import detect_language
from leitai.formats.contents import read_path
from leitai.runs.foreground import run_in_foreground
from leitai.runs.lifecycle import Run
from leitai.runs.spec import RunRequest, RunSpec
from leitai.runtime.site import open_site
from tests.support.runs import JUDGE_TOML
from tests.support.servers import build_arena_toml

CONCURRENCY = 64
SLOW_CALL_SECONDS = 0.2


class TimedRun(NamedTuple):
    run: Run
    seconds: float
    cpu_seconds: float
    """The CPU time of this process only."""


@contextmanager
def open_temporary_site(toml=""):
    with tempfile.TemporaryDirectory() as directory:
        (config_path := Path(directory, "leitai.toml")).write_text(toml)
        with open_site(config_path) as site:
            yield site


def time_run(site, spec):
    """Execute the run of `spec`, which must judge all of its battles."""
    arena = site.datastore.catalog.get_arena("main")
    start_time, start_cpu_time = time.perf_counter(), time.process_time()
    run = asyncio.run(run_in_foreground(site.datastore, site.config, site.environment, arena, spec))
    assert run.status == "done" and run.judged == run.battles, run
    return TimedRun(run, time.perf_counter() - start_time, time.process_time() - start_cpu_time)


def time_mock_run(delay_seconds, model_count, prompt_count):
    """Time a run in which every call returns the same reply, which as a verdict is a tie."""
    command = [sys.executable, "-m", "tests.support.mock_provider", "--delay", str(delay_seconds)]
    command += ["--text", "Both will do.\n[[C]]", "--chunk-size", "64"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as mock_provider:
        try:
            toml = build_arena_toml(
                mock_provider.stdout.readline().strip(),
                provider=f"concurrency = {CONCURRENCY}",
                tables=JUDGE_TOML,
                models=[f"model-{index}" for index in range(model_count)],
            )
            prompts = [Prompt((f"What is {index} times seven?",)) for index in range(prompt_count)]
            request = RunRequest(judge="referee", prompt_set="benchmark")
            with open_temporary_site(toml) as site:
                return time_run(site, RunSpec(request, prompts, foreground=True))
        finally:
            mock_provider.terminate()


def measure_slow_provider():
    run, seconds, cpu_seconds = time_mock_run(SLOW_CALL_SECONDS, model_count=3, prompt_count=700)
    efficiency = run.calls / seconds / (CONCURRENCY / SLOW_CALL_SECONDS)
    workload = f"{run.calls:,} calls of 200 ms, 64 at once"
    return workload, f"{efficiency:.1%} of the ideal", seconds, cpu_seconds


def measure_instant_provider():
    run, seconds, cpu_seconds = time_mock_run(0, model_count=5, prompt_count=500)
    workload = f"{run.judged:,} verdicts of two calls each, and their answers"
    return workload, f"{run.judged / seconds:,.0f} verdicts/s", seconds, cpu_seconds


def measure_humaneval():
    directory = Path(os.environ["LEITAI_REFERENCE_DATA"]) / "humaneval"
    with open_temporary_site() as site:
        with site.datastore.begin_transaction() as transaction:
            arena = transaction.catalog.get_arena("main")
            contents_by_path = {directory: read_path(directory)}
            import_contents(transaction, site.config_directory, arena, contents_by_path)
        spec = RunSpec(RunRequest(judge="tests"), foreground=True)
        _, seconds, cpu_seconds = time_run(site, spec)
    return "Two models' 164 HumanEval answers", f"{seconds / 2:.1f} s a model", seconds, cpu_seconds


CASE_BY_NAME = {
    "slow": measure_slow_provider,
    "instant": measure_instant_provider,
    "humaneval": measure_humaneval,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=CASE_BY_NAME, help="run only this case")
    case_name = parser.parse_args().only
    detect_language("Loading the language model is start-up time, so it is not measured.")
    print("| Work | Result | Seconds | CPU seconds in Leitai |\n|---|--:|--:|--:|")
    for measure_case in [CASE_BY_NAME[case_name]] if case_name else CASE_BY_NAME.values():
        print("| {} | {} | {:.1f} | {:.1f} |".format(*measure_case()))


if __name__ == "__main__":
    main()
