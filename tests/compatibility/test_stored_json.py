"""Released JSON loads and serializes again with no field lost or renamed.

Unknown keys are ignored on load, so every field here has a value other than its default.
"""

import json
from dataclasses import asdict

import pytest
from pydantic import TypeAdapter

from leitai.core.records import Answer, Prompt, Verdict
from leitai.formats.votes import read_votes
from leitai.rating.elo import Elo
from leitai.runs.jobs import Job
from leitai.runs.lifecycle import RunSummary
from leitai.runs.planner import RunPlan
from leitai.runtime.site import open_site
from leitai.votes.kafka import VoteRelay
from tests.compatibility.reference_store import execute_sql, restore_released_store, write_inputs

PLAN = {
    "request": {
        "judge": "referee",
        "prompt_set": "prompts.jsonl",
        "models": ["beta", "alpha"],
        "baseline": "alpha",
        "samples": 2,
        "fresh": True,
        "battles": 10,
        "max_calls": 100,
        "max_cost": 1.5,
    },
    "version": "2817ad38c2fdaa2aca0a8d0e15240c41",
    "prompt_ids": [3, 1, 2],
    "models": [1, 2],
    "asked": [2],
    "pairs": [[1, 2]],
    "first_sample": 4,
    "grading": True,
    "gate": {"candidate": "beta", "baseline": "alpha", "margin": 20.0, "categories": ["math"]},
}
SUMMARY = {
    "judge": "referee",
    "judge_version": "2817ad38c2fdaa2aca0a8d0e15240c41",
    "prompt_set": "prompts.jsonl",
    "prompt_hash": "9955ba0af2004101743225265b64999d",
    "prompts": 7,
    "models": ["alpha", "beta"],
    "baseline": "alpha",
    "notes": ["A stored note."],
}
JOB = {
    "judge": "referee",
    "version": "2817ad38c2fdaa2aca0a8d0e15240c41",
    "battles": [[[2, 0], [1, 3]]],
    "loners": [[3, 1]],
    "grading": True,
}
PROMPT = {
    "turns": ["第一", "Second"],
    "id": "p1",
    "system": "Be brief.",
    "context": "Context.",
    "choices": ["Yes", "No"],
    "categories": ["math", "chat"],
    "language": "zh",
    "reference": "A",
    "expectation": "Says yes.",
    "rules": [{"kind": "regex", "value": "^A"}],
    "tests": {"cases": ["assert f()"], "stub": "def f():", "setup": "x = 1", "entry_point": "f"},
}
ANSWER = {
    "replies": [
        {
            "text": "巴黎",
            "thinking": "Hmm.",
            "finish_reason": "length",
            "prompt_tokens": 3,
            "completion_tokens": 4,
            "first_token": 0.25,
            "latency": 0.5,
            "starts_thinking": True,
            "refused": ["temperature"],
        }
    ]
}


@pytest.mark.parametrize(
    ("record_type", "stored_json"),
    [(RunPlan, PLAN), (RunSummary, SUMMARY), (Job, JOB), (Prompt, PROMPT), (Answer, ANSWER)],
    ids=["runs.plan", "runs.summary", "tasks.job", "prompts.body", "answers.body"],
)
def test_stored_json_round_trips(record_type, stored_json):
    adapter = TypeAdapter(record_type)

    assert adapter.dump_python(adapter.validate_python(stored_json), mode="json") == stored_json


def test_verdict_fields_keep_their_names_and_order():
    verdict = Verdict("tie", "Equal.", 0.5, "no_rule", {"accuracy": 1.0}, {"accuracy": 0.0})

    assert asdict(verdict) == {
        "winner": "tie",
        "reason": "Equal.",
        "confidence": 0.5,
        "doubt": "no_rule",
        "scores_a": {"accuracy": 1.0},
        "scores_b": {"accuracy": 0.0},
    }


ELO_STATE = {
    "ratings": {"base": 984.0, "tuned": 1016.0},
    "votes": {"base": 1, "tuned": 1},
    "trials": {"tuned": [("base", 1.0, 1.0)], "base": [("tuned", 0.0, 1.0)]},
}


def test_elo_state_is_written_as_released():
    elo = Elo()
    elo.update(read_votes([{"model_a": "tuned", "model_b": "base", "winner": "model_a"}]))

    assert elo.to_dict() == ELO_STATE


def test_released_elo_state_round_trips():
    assert Elo.from_dict(ELO_STATE, Elo().options).to_dict() == ELO_STATE


class RecordingStream:
    """A replacement for the Kafka producer that records each message."""

    def __init__(self):
        self.messages = []

    async def send_messages(self, topic, partition, key, values):
        self.messages += [(topic, key, json.loads(value)) for value in values]


@pytest.mark.sqlite
async def test_kafka_messages_are_written_as_released(tmp_path, mock_provider):
    restore_released_store(tmp_path)
    write_inputs(tmp_path, mock_provider.url)
    execute_sql(
        tmp_path,
        "INSERT INTO amendments (arena_id, revision, position, field, value, reason, time) "
        "SELECT id, revision, 13, 'excluded', 'withdrawn', 'Private text.', 0 FROM arenas",
    )
    stream = RecordingStream()

    with open_site(tmp_path / "leitai.toml") as site:
        await VoteRelay(site.datastore, stream).poll_once()

    assert {(topic, key) for topic, key, _ in stream.messages} == {("votes", "main")}
    messages = [message for _, _, message in stream.messages]
    assert [message["position"] for message in messages] == [*range(1, 16), 13]
    assert messages[12] == {
        "type": "vote",
        "arena": "main",
        "position": 13,
        "version_a": 1,
        "version_b": 2,
        "winner": "both_bad",
        "voter": "f70646354e90a887ab59",
        "category": "math",
        "time": "2026-01-02T03:04:05.000000Z",
        "source": "human",
        "length_a": 6,
        "length_b": 4,
        "headers_a": 0,
        "headers_b": 1,
        "lists_a": 0,
        "lists_b": 0,
        "bold_a": 1,
        "bold_b": 0,
        "model_a": "alpha",
        "model_b": "beta",
    }
    assert messages[13] == {
        "type": "vote",
        "arena": "main",
        "position": 14,
        "version_a": 2,
        "version_b": 1,
        "winner": "tie",
        "weight": 0.5,
        "battle_id": "084574c3a7f6d219450a853d",
        "voter": "8c1644eaf1ba4e2d51bc",
        "role": "voter",
        "prompt_id": "80046221561e5e2b2529",
        "time": "2027-01-08T14:23:04.614493Z",
        "source": "human",
        "seconds": 0.0719900131225586,
        "length_a": 33,
        "length_b": 33,
        "headers_a": 0,
        "headers_b": 0,
        "lists_a": 0,
        "lists_b": 0,
        "bold_a": 0,
        "bold_b": 0,
        "model_a": "beta",
        "model_b": "alpha",
    }
    assert messages[-1] == {
        "type": "amendment",
        "arena": "main",
        "id": 1,
        "position": 13,
        "voter": None,
        "field": "excluded",
        "value": "withdrawn",
    }
