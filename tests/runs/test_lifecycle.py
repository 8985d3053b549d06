"""Starting, repeating, estimating and cancelling runs, from the command line and over HTTP."""

import threading

import pytest

from leitai import Client
from leitai.api.client_types import Estimate, Run
from leitai.core.errors import InputError, NotFoundError
from tests.support.mock_provider import MockResponse
from tests.support.runs import (
    JUDGE_TOML,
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


def test_a_run_prints_the_judges_leaderboard_and_repeating_it_makes_no_call(
    invoke_cli, run_inputs, mock_provider
):
    assert invoke_cli(*RUN_COMMAND, "--dry-run").json["calls"] == 18 + 36
    first_run = invoke_cli(*RUN_COMMAND)
    assert {body["temperature"] for body in mock_provider.requests} == {0}
    assert pop_call_counts(mock_provider) == (18, 36)
    assert "18 of 18 battles judged, 54 calls" in first_run.stderr
    assert (first_run.json["votes"], first_run.json["source"]) == (18, "referee")
    assert first_run.json["models"][0]["model"] == "alpha"
    assert invoke_cli(*RUN_COMMAND).json == first_run.json
    assert invoke_cli("rank", "--judge", "referee", "--format", "json").json == first_run.json
    assert invoke_cli(*RUN_COMMAND, "--dry-run").json["calls"] == 0
    assert pop_call_counts(mock_provider) == (0, 0)


def test_adding_a_model_makes_calls_only_for_its_answers_and_battles(
    invoke_cli, run_inputs, mock_provider, tmp_path
):
    invoke_cli(*RUN_COMMAND, "--baseline", "alpha")
    assert pop_call_counts(mock_provider) == (18, 24)
    write_config(tmp_path, mock_provider, (*MODELS, "delta"))
    assert invoke_cli(*RUN_COMMAND, "--baseline", "alpha").json["votes"] == 18
    assert pop_call_counts(mock_provider) == (6, 12)


def test_a_changed_system_prompt_creates_a_new_model_version(
    invoke_cli, run_inputs, mock_provider, tmp_path
):
    invoke_cli(*RUN_COMMAND)
    pop_call_counts(mock_provider)
    write_config(tmp_path, mock_provider, tables=f'system_prompt = "Be brief."\n{JUDGE_TOML}')
    leaderboard = invoke_cli(*RUN_COMMAND).json
    assert pop_call_counts(mock_provider) == (6, 24)
    assert {"gamma", "gamma@v1"} <= extract_rating_summary(leaderboard).keys()


def test_a_changed_rubric_supersedes_the_votes_and_reverting_it_makes_no_call(
    invoke_cli, run_inputs, mock_provider, tmp_path
):
    original_leaderboard = invoke_cli(*RUN_COMMAND).json
    pop_call_counts(mock_provider)
    write_config(tmp_path, mock_provider, tables=f'{JUDGE_TOML}rubric = "Prefer rhyme."')
    assert invoke_cli(*RUN_COMMAND, "--dry-run").json["calls"] == 36
    assert invoke_cli("rank", "--format", "json").json == original_leaderboard
    second_run = invoke_cli(*RUN_COMMAND, "--baseline", "alpha")
    assert pop_call_counts(mock_provider) == (0, 24)
    assert (second_run.json["votes"], second_run.json["excluded"]) == (12, {"superseded": 18})
    assert "18 of its votes are superseded" in second_run.stderr
    write_config(tmp_path, mock_provider)
    assert invoke_cli(*RUN_COMMAND, "--dry-run").json["calls"] == 0
    restored_summary = extract_rating_summary(invoke_cli(*RUN_COMMAND).json)
    assert restored_summary == extract_rating_summary(original_leaderboard)
    assert pop_call_counts(mock_provider) == (0, 0)


def test_editing_or_removing_a_prompt_supersedes_its_votes(
    invoke_cli, run_inputs, mock_provider, tmp_path
):
    invoke_cli(*RUN_COMMAND)
    pop_call_counts(mock_provider)
    rows = build_prompt_rows(5)
    rows[0]["prompt"], rows[1]["reference"], rows[2]["category"] = "Reworded", "42", "law"
    write_jsonl(tmp_path / "prompts.jsonl", rows)
    leaderboard = invoke_cli(*RUN_COMMAND).json
    assert pop_call_counts(mock_provider) == (3, 12)
    assert (leaderboard["votes"], leaderboard["excluded"]) == (15, {"superseded": 9})
    assert invoke_cli("rank", "--category", "law", "--format", "json").json["votes"] == 3
    write_jsonl(tmp_path / "more.jsonl", [{"id": "q0", "prompt": "Another set"}])
    assert invoke_cli("run", "more.jsonl", *RUN_COMMAND[2:]).json["votes"] == 18


@pytest.mark.parametrize(
    ("arguments", "expected_message"),
    [
        (("--judge", "refere"), "Did you mean 'referee'"),
        (("--model", "alpah"), "Did you mean 'alpha'"),
        (("--model", "alpha"), "needs two models"),
        (("--samples", "0"), "samples"),
        (("--arena", "nowhere"), "no arena"),
    ],
)
def test_an_invalid_option_is_reported_before_any_call(
    invoke_cli, run_inputs, mock_provider, arguments, expected_message
):
    assert expected_message in invoke_cli(*RUN_COMMAND, *arguments, status=2).stderr
    assert mock_provider.requests == []


def test_a_run_is_estimated_polled_cancelled_and_resumed_over_http(admin_client, mock_provider):
    resume_event = threading.Event()
    mock_provider.set_responses(
        "gamma", lambda body: MockResponse(generate_mock_reply(body), resume_event=resume_event)
    )
    estimate = admin_client.estimate_run(build_prompt_rows(4), judge="referee")
    assert estimate["calls"] == 36
    assert estimate.keys() == Estimate.__annotations__.keys()
    run = admin_client.start_run(build_prompt_rows(4), judge="referee", prompt_set="custom")
    wait_until(lambda: admin_client.run(run["id"])["judged"] == 4)
    assert admin_client.cancel_run(run["id"])["status"] == "cancelled"
    wait_until(lambda: mock_provider.active_request_count == 0)
    resume_event.set()
    resumed_id = admin_client.start_run(judge="referee", prompt_set="custom")["id"]
    resumed = admin_client.wait_for_run(resumed_id, 60)
    assert (resumed["status"], resumed["judged"], resumed["calls"]) == ("done", 12, 20)
    assert resumed["prompt_hash"] == run["prompt_hash"]
    assert resumed.keys() == Run.__annotations__.keys()
    assert [listed["status"] for listed in admin_client.runs()] == ["done", "cancelled"]


def test_estimates_and_stored_runs_carry_the_codes_of_their_notes(admin_client):
    estimate = admin_client.estimate_run(["Hello"], judge="rules", samples=2)
    run = admin_client.start_run(["Hello"], judge="rules", samples=2)

    [text] = estimate["notes"]
    expected = [{"code": "run_samples_at_zero_temperature", "params": {}, "text": text}]
    assert estimate["note_details"] == expected
    assert admin_client.run(run["id"])["note_details"] == expected


def test_an_arenas_admin_cannot_use_or_read_another_arenas_resources(
    server, admin_client, mock_provider, tmp_path
):
    small_admin = Client(server.url, server.create_token("admin", "other", "small"), arena="small")
    write_jsonl(tmp_path / "secret.jsonl", build_prompt_rows(1))
    for send_invalid_request in (
        lambda: small_admin.evaluate("alpha", "gamma", "Hello", "rule_based"),
        lambda: small_admin.evaluate("alpha", "beta", "Hello", "referee"),
        lambda: small_admin.evaluate("alpha", "beta", "Hello", "llm_judge"),
        lambda: small_admin.start_run(["Hello"], judge="rules", baseline="gamma"),
        lambda: small_admin.start_run(["Hello"], judge="referee"),
        lambda: small_admin.start_run(judge="rules", prompt_set="secret.jsonl"),
    ):
        with pytest.raises(InputError):
            send_invalid_request()
    small_admin.wait_for_run(small_admin.start_run(["Hello"], judge="rules")["id"], 60)
    assert {body["model"] for body in mock_provider.requests} == {"alpha", "beta"}
    run_id = admin_client.start_run(["Hello"], judge="rules")["id"]
    task_id = admin_client.evaluate("alpha", "beta", "Hello", "rules")
    for request_hidden_resource in (
        lambda: small_admin.run(run_id),
        lambda: small_admin.cancel_run(run_id),
        lambda: small_admin.task(task_id),
    ):
        with pytest.raises(NotFoundError):
            request_hidden_resource()
