"""What a job sends to models and judges, and how it handles their failures."""

import json

import pytest
from sqlalchemy import select

from leitai.runtime.site import open_site
from leitai.store.tables import answers
from tests.support.mock_provider import MockResponse
from tests.support.runs import (
    RUN_COMMAND,
    build_prompt_rows,
    generate_mock_reply,
    pop_call_counts,
    write_jsonl,
)

pytestmark = pytest.mark.usefixtures("run_inputs")

TWO_MODEL_OPTIONS = ("--model", "alpha", "--model", "beta")


def test_turns_context_and_samples_are_sent_to_the_model(invoke_cli, mock_provider, tmp_path):
    row = {"prompt": ["One", "Two"], "system": "Be kind.", "context": "A leaflet."}
    write_jsonl(tmp_path / "prompts.jsonl", [row])
    assert invoke_cli(*RUN_COMMAND, "--samples", 2, *TWO_MODEL_OPTIONS).json["votes"] == 2
    messages = [body["messages"] for body in mock_provider.requests if body["model"] == "alpha"][-1]
    assert [message["role"] for message in messages] == ["system", "user", "assistant", "user"]
    assert messages[1]["content"] == "A leaflet.\n\nOne"
    assert pop_call_counts(mock_provider) == (8, 4)


def test_the_judge_receives_no_model_name_and_no_thinking(invoke_cli, mock_provider):
    mock_provider.set_responses(
        "alpha", MockResponse("I am alpha. Quality 5", thinking="a secret thought")
    )
    invoke_cli(*RUN_COMMAND)
    judge_requests = json.dumps(
        [body for body in mock_provider.requests if body["model"] == "referee"]
    )
    assert "I am [hidden]" in judge_requests
    assert "alpha" not in judge_requests
    assert "secret" not in judge_requests


def test_a_rejected_temperature_is_not_recorded_as_used(invoke_cli, mock_provider):
    rejection = MockResponse("Unsupported value: 'temperature' does not support 0.", status=400)
    mock_provider.set_responses(
        "gamma", lambda body: rejection if "temperature" in body else generate_mock_reply(body)
    )
    invoke_cli(*RUN_COMMAND)
    assert "temperature: alpha 0.0, beta 0.0, gamma default." in invoke_cli(*RUN_COMMAND).stderr
    with open_site() as site, site.datastore.database.connect() as connection:
        samplings = connection.scalars(select(answers.c.sampling).order_by(answers.c.version_id))
        assert samplings.all() == [{"temperature": 0}] * 12 + [{}] * 6


def test_failed_battles_give_no_vote_and_the_next_run_retries_them(invoke_cli, mock_provider):
    mock_provider.set_responses("gamma", MockResponse(status=500))
    mock_provider.set_responses(
        "referee", lambda body: "Hmm." if "Question 0" in str(body) else generate_mock_reply(body)
    )
    failed_run = invoke_cli(*RUN_COMMAND, status=2)
    assert failed_run.json["votes"] == 5
    assert "13 failed" in failed_run.stderr
    assert "HTTP 500" in failed_run.stderr
    pop_call_counts(mock_provider)
    mock_provider.set_responses("gamma", generate_mock_reply)
    mock_provider.set_responses("referee", generate_mock_reply)
    assert invoke_cli(*RUN_COMMAND).json["votes"] == 18
    assert pop_call_counts(mock_provider) == (6, 26)


def test_a_judge_that_always_selects_side_a_gives_only_ties_and_no_pass(
    invoke_cli, mock_provider, tmp_path
):
    mock_provider.set_responses("referee", "[[A]]")
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(50))
    standings = invoke_cli(*RUN_COMMAND, *TWO_MODEL_OPTIONS).json["models"]
    assert [(row["wins"], row["ties"]) for row in standings if row["votes"]] == [(0, 50), (0, 50)]
    for options in ((), ("--judge", "referee", "--prompts", "prompts.jsonl")):
        report = invoke_cli("gate", "alpha", "beta", *options, status=3).stdout
        assert "only 0% of the prompts" in report


def test_tricky_prompts_are_graded_and_give_failure_rates_by_kind(invoke_cli, mock_provider):
    mock_provider.set_responses(
        "alpha", lambda body: "Quality 0" if "Sydney" in str(body) else "Quality 99"
    )
    command = ("run", "--tricky", "--judge", "referee", "--model", "alpha")
    invoke_cli(*command)
    [report] = invoke_cli("failures", "--format", "json").json
    graded_count = report["overall"]["graded"]
    assert pop_call_counts(mock_provider) == (graded_count, graded_count)
    assert graded_count >= 60
    failed_kinds = [(rate["kind"], rate["failed"]) for rate in report["kinds"] if rate["rate"]]
    assert failed_kinds == [("false_premise", 1)]
    assert "Sydney" in invoke_cli("failures", "alpha").stdout
    mock_provider.set_responses("alpha", "Quality 99")
    invoke_cli(*command)
    assert pop_call_counts(mock_provider) == (0, 0)
    invoke_cli(*command, "--fresh", "--max-calls", 30, status=2)
    invoke_cli(*command, "--fresh")
    assert pop_call_counts(mock_provider) == (graded_count, graded_count)
    assert invoke_cli("failures", "--format", "json").json[0]["failures"] == []
