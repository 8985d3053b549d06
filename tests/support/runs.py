"""Mock models and a mock judge for runs, and the input files that a user would write for them."""

import json
import re
import zlib

from tests.support.servers import build_arena_toml

MODELS = ("alpha", "beta", "gamma")
SKILL_BY_MODEL = {"alpha": 60, "beta": 30, "gamma": 0, "delta": 45}
JUDGE_TOML = '[judges.referee]\nkind = "llm"\nprovider = "lab"\nmodel = "referee"\n'
RUN_COMMAND = ("run", "prompts.jsonl", "--judge", "referee", "--format", "json")


def generate_mock_reply(body):
    """Reply to the request `body`. An answer states its quality, and the judge compares those."""
    model, message = body["model"], body["messages"][-1]["content"]
    if model != "referee":
        noise = zlib.crc32(f"{model} {message}".encode()) % 100
        return f"Quality {SKILL_BY_MODEL.get(model, 0) + noise} on {message}"
    qualities = [int(digits) for digits in re.findall(r"Quality (\d+)", message)]
    if "[[PASS]]" in message:
        return "Looked at.\n[[PASS]]" if qualities[0] >= 60 else "Too poor.\n[[FAIL]]"
    midpoint = len(qualities) // 2
    quality_a, quality_b = sum(qualities[:midpoint]), sum(qualities[midpoint:])
    marker = "A" if quality_a > quality_b else "B" if quality_b > quality_a else "C"
    return f"Compared.\n[[{marker}]]"


def pop_call_counts(mock_provider):
    """Return the numbers of answer calls and judge calls, and clear the recorded requests."""
    judge_call_count = sum(body["model"] == "referee" for body in mock_provider.requests)
    answer_call_count = len(mock_provider.requests) - judge_call_count
    mock_provider.requests.clear()
    return answer_call_count, judge_call_count


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
    return path


def build_prompt_rows(count, **fields):
    return [{"id": f"q{index}", "prompt": f"Question {index}", **fields} for index in range(count)]


def write_config(directory, mock_provider, models=MODELS, tables=JUDGE_TOML, **sections):
    """Write `leitai.toml` to `directory`. The keywords are those of `build_arena_toml`."""
    toml = build_arena_toml(mock_provider.url, tables=tables, models=models, **sections)
    (directory / "leitai.toml").write_text(toml, encoding="utf-8")


def extract_rating_summary(leaderboard):
    """Return the values of `leaderboard` that must not depend on retries or interruptions."""
    return {
        standing["model"]: (
            *(round(standing[key], 4) for key in ("rating", "lower", "upper")),
            *(standing[key] for key in ("wins", "losses", "ties")),
        )
        for standing in leaderboard["models"]
    }
