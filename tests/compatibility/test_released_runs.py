"""A store with runs, written by release 0.1.0, keeps its results and repeats no provider call."""

import json

import pytest

from tests.compatibility.reference_store import (
    execute_sql,
    get_last_message,
    judge_by_checksum,
    restore_released_store,
    write_inputs,
)
from tests.support.servers import ThreadedServer, wait_until

pytestmark = pytest.mark.sqlite

# By the options of `leitai rank`: each model's rating, lower bound, upper bound and vote count.
RELEASED_LEADERBOARDS = {
    "": {
        "alpha": (1048.1333, 832.746, 1263.5206, 15),
        "beta": (951.8667, 736.4794, 1167.254, 14),
        "legacy": (904.5333, 396.5248, 1412.5417, 7),
    },
    "--judge human": {
        "alpha": (1060.0962, 755.6684, 1364.524, 15),
        "beta": (939.9038, 635.476, 1244.3316, 14),
        "legacy": (871.9972, 356.1665, 1387.8278, 7),
    },
    "--judge referee": {
        "beta": (1020.4391, 897.6076, 1143.2707, 7),
        "alpha": (979.5609, 856.7293, 1102.3924, 7),
    },
    "--judge human --method elo": {
        "alpha": (1076.3968, 771.6149, 1381.1786, 15),
        "beta": (947.461, 641.3746, 1253.5475, 14),
        "legacy": (963.9159, 431.0839, 1496.7479, 7),
    },
}


@pytest.fixture(autouse=True)
def released_store(tmp_path, mock_provider):
    restore_released_store(tmp_path)
    write_inputs(tmp_path, mock_provider.url)
    mock_provider.set_responses("acme/judge", judge_by_checksum)


def assert_released_leaderboard(output, options):
    expected = RELEASED_LEADERBOARDS[options]
    rows = json.loads(output)["models"]
    assert [row["model"] for row in rows] == list(expected)
    for row in rows:
        actual = row["rating"], row["lower"], row["upper"], row["votes"]
        assert actual == pytest.approx(expected[row["model"]], abs=1e-3)


@pytest.mark.parametrize("options", RELEASED_LEADERBOARDS)
def test_leaderboard_is_unchanged(run_cli, options):
    assert_released_leaderboard(
        run_cli("rank", "--format", "json", *options.split()).stdout, options
    )


def test_repeating_the_finished_run_makes_no_call(run_cli, mock_provider, tmp_path):
    vote_query = "SELECT * FROM votes ORDER BY position"
    votes_before = execute_sql(tmp_path, vote_query)

    result = run_cli("run", "prompts.jsonl", "--judge", "referee", "--format", "json")

    assert mock_provider.requests == []
    assert execute_sql(tmp_path, vote_query) == votes_before
    assert_released_leaderboard(result.stdout, "--judge referee")


def test_unfinished_tasks_complete_without_repeating_a_call(mock_provider, tmp_path):
    statuses = execute_sql(tmp_path, "SELECT status FROM tasks ORDER BY status")
    assert statuses == [("queued",), ("running",), ("running",)]
    # Expire the leases even if this machine's clock is behind the dump's timestamps.
    execute_sql(tmp_path, "UPDATE tasks SET due = 1")

    with ThreadedServer(tmp_path) as server:
        admin = server.create_client("admin")
        wait_until(
            lambda: all(run["status"] != "running" for run in admin.request_json("GET", "/runs")),
            60,
        )
        runs = admin.request_json("GET", "/runs")

    progress = sorted((run["prompt_set"], run["status"], run["judged"]) for run in runs)
    assert progress == [
        ("pending", "done", 2),
        ("prompts.jsonl", "done", 7),
        ("prompts.jsonl", "done", 7),
        ("queued.jsonl", "done", 1),
    ]
    calls = [(request["model"], get_last_message(request)) for request in mock_provider.requests]
    assert sorted(call for call in calls if call[0] != "acme/judge") == [
        ("acme/beta", "Queued prompt."),
        ("alpha", "Interrupted turn."),
        ("alpha", "Queued prompt."),
    ]
    judge_messages = [message for model, message in calls if model == "acme/judge"]
    expected_call_counts = {"Interrupted judgment.": 1, "Interrupted turn.": 2, "Queued prompt.": 2}
    assert len(judge_messages) == 5
    for prompt, expected_count in expected_call_counts.items():
        assert sum(prompt in message for message in judge_messages) == expected_count
