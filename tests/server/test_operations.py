"""Metrics, logs, draining, `leitai doctor`, and the files in deploy/."""

import json
import logging
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from leitai.config.file import load_config
from leitai.runtime.logs import configure_logging
from tests.support.mock_provider import MockResponse
from tests.support.servers import build_arena_toml, wait_until
from tests.support.services import (
    DEPLOY_DIRECTORY,
    INSTALL_DIRECTORY,
    Nginx,
    Postgres,
    Redis,
    require_executable,
)
from tests.support.traffic import generate_votes

LONG_ANSWER = "A long answer, in many pieces. " * 10


def fetch_metric(server, name, **labels):
    """Return the sum of the samples of the metric `name` that have `labels`."""
    families = text_string_to_metric_families(httpx.get(f"{server.url}/metrics").text)
    samples = (sample for family in families for sample in family.samples if sample.name == name)
    return sum(sample.value for sample in samples if sample.labels.items() >= labels.items())


def test_metrics_count_by_route_and_contain_no_user_defined_names(start_server):
    server = start_server(top_level='access = "invite"', tables="[arenas.hidden]")
    admin = server.create_client("admin", arena="hidden")
    battle_id = admin.create_answered_battle("A private prompt")
    admin.submit_vote(battle_id)
    for _ in range(5):
        admin.fetch_leaderboard()
    admin.request("PRIVATE", "/private")

    text = httpx.get(f"{server.url}/metrics").text

    metric_name = "leitai_request_seconds_count"
    assert fetch_metric(server, metric_name, route="/leaderboard", status="200") == 5
    assert fetch_metric(server, metric_name, route="/battles/{battle_id}/vote", method="POST") == 1
    assert (
        fetch_metric(server, "leitai_votes_total") == fetch_metric(server, "leitai_service_up") == 1
    )
    assert not any(
        word in text.lower() for word in ("hidden", "alpha", "private", battle_id.lower())
    )


@pytest.mark.slow
def test_each_process_of_a_server_reports_the_requests_of_all(start_server):
    server = start_server("--workers", "2")
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(httpx.get, [f"{server.url}/readyz"] * 60))

    counts = {
        fetch_metric(server, "leitai_request_seconds_count", route="/readyz") for _ in range(5)
    }
    assert counts == {60}


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_a_logged_error_has_its_traceback_but_not_its_message(monkeypatch, capsys, log_format):
    monkeypatch.setenv("LEITAI_LOG_FORMAT", log_format)
    monkeypatch.setattr(logging.root, "handlers", [])
    configure_logging()
    prompt = "my secret"
    try:
        int(prompt)
    except ValueError:
        logging.getLogger("uvicorn.error").exception("It failed.\x1b[2J")
    logging.captureWarnings(False)

    log = capsys.readouterr().err
    assert "ValueError" in log and "int(prompt)" in log
    assert prompt not in log and "\x1b" not in log
    if log_format == "json":
        assert json.loads(log).keys() >= {"time", "level", "message", "error"}


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["1", "2"])
def test_nginx_does_not_buffer_streams_and_a_replica_drains_without_errors(
    start_server, mock_provider, workers
):
    resume_event = threading.Event()
    for model in ("alpha", "beta"):
        mock_provider.set_responses(model, MockResponse(LONG_ANSWER, resume_event=resume_event))
    first_replica, second_replica = (
        start_server("--workers", workers),
        start_server("--workers", "1"),
    )
    second_replica.stop()
    with Nginx(first_replica.url, second_replica.url) as nginx:
        admin = first_replica.create_client("admin")
        admin.base_url, admin.headers["Origin"] = f"{nginx.url}/api/v1", nginx.url
        battle_id = admin.start_battle()
        events = admin.iter_battle_events(battle_id)
        # The models are paused mid-reply, so this event proves that nginx does not buffer.
        first_events = [next(events)]
        second_replica.start()

        first_replica.process.terminate()
        with pytest.raises(httpx.TransportError):
            wait_until(lambda: not httpx.get(f"{first_replica.url}/readyz"))
        assert first_replica.process.poll() is None
        for vote in generate_votes(10):
            admin.request_json("POST", "/votes", vote)
        resume_event.set()

        *deltas, last_event = [*first_events, *events]
        assert last_event == ("done", {})
        assert (
            "".join(delta["text"] for _, delta in deltas if delta["side"] == "a").strip()
            == LONG_ANSWER.strip()
        )
        first_replica.process.wait(30)
        admin.submit_vote(battle_id)
        admin.wait_for_leaderboard(11)
        assert len(mock_provider.requests) == 2
        assert httpx.get(f"{nginx.url}/metrics").status_code == 404


def parse_check_statuses(output):
    """Return `ok` or `FAILED` by subject, from the `output` of `leitai doctor`."""
    return {line[8:28].strip(): line.split()[0] for line in output.splitlines()}


def test_doctor_checks_each_model_and_judge(run_cli, mock_provider, tmp_path):
    judges = (
        '[judges.rules]\n[judges.unparsable]\nkind = "llm"\nprovider = "lab"\nmodel = "no-verdict"'
    )
    (tmp_path / "leitai.toml").write_text(build_arena_toml(mock_provider.url, tables=judges))
    mock_provider.set_responses("beta", MockResponse("", status=404))
    mock_provider.set_responses("no-verdict", "Hm.")

    assert parse_check_statuses(run_cli("doctor", status=2).stdout) == {
        **dict.fromkeys(
            ["configuration", "database", "secret", "model alpha", "judge rules"], "ok"
        ),
        **dict.fromkeys(["model beta", "judge unparsable"], "FAILED"),
    }
    (tmp_path / "leitai.toml").write_text(build_arena_toml(mock_provider.url, models=["alpha"]))
    assert set(parse_check_statuses(run_cli("doctor").stdout).values()) == {"ok"}


def test_doctor_names_every_invalid_setting_and_prints_no_password(run_cli, tmp_path):
    (tmp_path / "leitai.toml").write_text("acess = 1")
    invalid_urls = {
        f"LEITAI_{name}_URL": "mysql://me:hunter2@" for name in ("DATABASE", "REDIS", "AMQP")
    }

    result = run_cli(
        "doctor", status=2, env=os.environ | invalid_urls | {"LEITAI_SECRET": "hunter2"}
    )

    assert list(parse_check_statuses(result.stdout).values()) == ["FAILED"] * 5
    assert all(name in result.stdout for name in invalid_urls)
    assert "hunter2" not in result.stdout + result.stderr


@pytest.mark.slow
def test_doctor_distinguishes_a_running_service_from_a_stopped_one(run_cli):
    with Postgres() as postgres, Redis() as redis:
        env = os.environ | postgres.create_site_environment() | redis.create_site_environment()
        assert parse_check_statuses(run_cli("doctor", env=env).stdout)["Redis"] == "ok"
        postgres.kill()
        statuses = parse_check_statuses(run_cli("doctor", status=2, env=env).stdout)
    assert (statuses["database"], statuses["Redis"]) == ("FAILED", "ok")


@pytest.mark.slow
def test_the_compose_file_is_valid_and_consistent_with_the_other_files():
    plugin_directories = (INSTALL_DIRECTORY / "docker-compose").glob("**/cli-plugins")
    compose = require_executable(
        "docker-compose", INSTALL_DIRECTORY / "docker-compose/bin", *plugin_directories
    )
    secrets = dict.fromkeys(["LEITAI_SECRET", "SERVICE_PASSWORD"], "x" * 32)
    command = [compose, "-f", DEPLOY_DIRECTORY / "compose.yaml", "config", "--format", "json"]
    stack = json.loads(subprocess.check_output(command, env=os.environ | secrets))

    services = stack["services"]
    assert all(
        f"{name}:8000" in (DEPLOY_DIRECTORY / "nginx.conf").read_text()
        for name in services
        if "replica" in name
    )
    assert [name for name, service in services.items() if "ports" in service] == ["nginx"]
    [network] = stack["networks"]["default"]["ipam"]["config"]
    assert [*map(str, load_config(DEPLOY_DIRECTORY / "leitai.toml").trusted_proxies)] == [
        network["subnet"]
    ]
