"""Sampling a limited number of battles with `--battles`."""

import pytest

from tests.support.runs import RUN_COMMAND, build_prompt_rows, extract_rating_summary, write_jsonl


@pytest.mark.sqlite
def test_a_resumed_run_samples_the_same_battles(invoke_cli, run_inputs, tmp_path, monkeypatch):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(50))
    (resumed_directory := tmp_path / "resumed").mkdir()
    for name in ("leitai.toml", "prompts.jsonl"):
        (tmp_path / name).copy_into(resumed_directory)
    command = (*RUN_COMMAND, "--battles", 90)
    expected_leaderboard = invoke_cli(*command).json
    assert expected_leaderboard["votes"] == 90 == invoke_cli(*command).json["votes"]

    monkeypatch.chdir(resumed_directory)
    invoke_cli(*command, "--max-calls", 100, status=2)
    leaderboard = invoke_cli(*command).json

    assert extract_rating_summary(leaderboard) == extract_rating_summary(expected_leaderboard)
