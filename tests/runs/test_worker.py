"""Concurrent workers, provider faults and killed processes."""

import json
import random
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from leitai.runtime.site import open_site
from leitai.store.runs import find_run_row
from leitai.store.tables import runs
from tests.support.mock_provider import MockProviderServer, MockResponse
from tests.support.runs import (
    MODELS,
    RUN_COMMAND,
    build_prompt_rows,
    extract_rating_summary,
    generate_mock_reply,
    pop_call_counts,
    write_config,
    write_jsonl,
)
from tests.support.servers import wait_until


def build_faulty_responder(rng):
    """Return a responder that rate-limits, drops the stream or is unparsable in 20% of calls."""

    def generate_response(body):
        text = generate_mock_reply(body)
        if rng.random() >= 0.2:
            return MockResponse(text, delay=0.01)
        faults = [
            MockResponse(status=429, headers={"retry-after-ms": "5"}),
            MockResponse(text, drop_after=1),
            "Bananas." if body["model"] == "referee" else MockResponse(raw=["data: {]\n\n"]),
        ]
        return rng.choice(faults)

    return generate_response


def test_two_concurrent_runs_make_each_call_once(run_inputs, mock_provider, tmp_path, run_cli):
    resume_event = threading.Event()
    for model in MODELS:
        mock_provider.set_responses(
            model, lambda body: MockResponse(generate_mock_reply(body), resume_event=resume_event)
        )
    with ThreadPoolExecutor() as executor, open_site(tmp_path / "leitai.toml") as site:
        futures = [executor.submit(run_cli, *RUN_COMMAND) for _ in range(2)]

        def has_planned_both_runs():
            with site.datastore.database.connect() as connection:
                return connection.scalars(select(runs.c.open_tasks)).all() == [6, 6]

        try:
            wait_until(has_planned_both_runs, timeout_seconds=90)
            time.sleep(0.5)
        finally:
            resume_event.set()
        results = [future.result() for future in futures]
    assert pop_call_counts(mock_provider) == (18, 36)
    assert [json.loads(result.stdout)["votes"] for result in results] == [18, 18]
    assert all("18 of 18 battles judged" in result.stderr for result in results)


@pytest.mark.slow
@pytest.mark.parametrize("stop_signal", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.sqlite
def test_faults_and_a_signal_do_not_change_the_leaderboard(
    invoke_cli, run_inputs, tmp_path, stop_signal
):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(40))
    expected_leaderboard = invoke_cli(*RUN_COMMAND).json
    (faulty_directory := tmp_path / "faulty").mkdir()
    with MockProviderServer(build_faulty_responder(random.Random(0))) as faulty_provider:
        write_config(faulty_directory, faulty_provider, provider="concurrency = 16")
        config_path = faulty_directory / "leitai.toml"
        config_path.write_text(config_path.read_text().replace("retries = 0", ""))
        arguments = [*RUN_COMMAND, "--config", config_path]
        command = [sys.executable, "-m", "leitai", *arguments]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            wait_until(lambda: len(faulty_provider.requests) > 250, timeout_seconds=90)
            process.send_signal(stop_signal)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == (2 if stop_signal == signal.SIGINT else -signal.SIGKILL)
        assert 0 < invoke_cli(*arguments, "--dry-run").json["calls"] < 250
        leaderboard = invoke_cli(*arguments).json
    assert leaderboard["votes"] == 120
    assert extract_rating_summary(leaderboard) == extract_rating_summary(expected_leaderboard)


@pytest.mark.slow
def test_workers_share_a_run_and_killing_one_loses_no_battle(invoke_cli, tmp_path, mock_provider):
    for model in (*MODELS, "referee"):
        mock_provider.set_responses(
            model, lambda body: MockResponse(generate_mock_reply(body), delay=0.1)
        )
    write_config(tmp_path, mock_provider, provider="concurrency = 8")
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(100))
    run_id = invoke_cli("run", "prompts.jsonl", "--judge", "referee", "--detach").stdout.strip()
    command = [sys.executable, "-m", "leitai", "worker"]
    with subprocess.Popen(command) as killed_worker, subprocess.Popen(command) as remaining_worker:
        try:
            wait_until(
                lambda: mock_provider.peak_request_count > 8 and len(mock_provider.requests) > 200,
                timeout_seconds=90,
            )
            killed_worker.kill()
            with open_site() as site, site.datastore.database.connect() as connection:
                wait_until(lambda: find_run_row(connection, run_id).finished_at, timeout_seconds=90)
                run = find_run_row(connection, run_id)
        finally:
            killed_worker.kill()
            remaining_worker.terminate()
    assert (run.status, run.judged_count, remaining_worker.returncode) == ("done", 300, 0)
    assert invoke_cli("rank", "--format", "json").json["votes"] == 300
    assert len(mock_provider.requests) < 900 + 40
