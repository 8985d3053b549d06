"""An end-to-end run with real local models and MedQA questions."""

import json

import pytest


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_small_models_answer_medqa_and_a_model_judges_them(
    run_cli, tmp_path, reference_data_directory, real_models
):
    toml = real_models.toml.replace("max_tokens = 512", "max_tokens = 24")
    (tmp_path / "leitai.toml").write_text(toml)
    questions = (reference_data_directory / "medqa" / "sampled_50.jsonl").read_text().splitlines()
    (tmp_path / "medqa.jsonl").write_text("\n".join(sorted(questions, key=len)[:2]))

    llm_run = run_cli("run", "medqa.jsonl", "--judge", "referee", "--format", "json")
    leaderboard = json.loads(llm_run.stdout)
    assert (leaderboard["source"], leaderboard["votes"]) == ("referee", 2)
    assert "2 of 2 battles judged, 8 calls" in llm_run.stderr

    rules_run = run_cli("run", "medqa.jsonl", "--judge", "rules", "--format", "json")
    assert " 0 calls" in rules_run.stderr
    for standing in json.loads(rules_run.stdout)["models"]:
        assert standing["scores"]["length"] > 0
        assert standing["scores"]["accuracy"] in (0, 0.5, 1)
