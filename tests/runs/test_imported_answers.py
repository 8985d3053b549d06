"""Externally generated answers, through `import`, `run` and `rank`, with no configuration."""

import gzip
import json

import pytest

from tests.support.runs import build_prompt_rows, write_jsonl

RULES_RUN_COMMAND = ("run", "--judge", "rules", "--format", "json")


def get_score_by_model(leaderboard, score_name):
    return {standing["model"]: standing["scores"][score_name] for standing in leaderboard["models"]}


def build_answer_rows(model, *texts):
    return [{"id": f"q{index}", "model": model, "answer": text} for index, text in enumerate(texts)]


@pytest.fixture
def input_files(tmp_path):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(2, reference="4"))
    write_jsonl(tmp_path / "x.jsonl", build_answer_rows("x", "4", "4"))
    write_jsonl(tmp_path / "y.jsonl", build_answer_rows("y", "4", "5"))


def test_helm_answers_reproduce_helms_accuracies(invoke_cli, reference_data_directory):
    invoke_cli("import", reference_data_directory / "helm")
    assert "different sampling settings" in invoke_cli(*RULES_RUN_COMMAND).stderr
    accuracy_by_model = get_score_by_model(invoke_cli("rank", "--format", "json").json, "accuracy")
    assert {model: round(accuracy * 19) for model, accuracy in accuracy_by_model.items()} == {
        "groq/llama3-70b-8192": 13,
        "together/Llama-3-8b-chat-hf": 12,
        "together/Llama-3-70b-chat-hf": 11,
        "huggingface/Meta-Llama-3-8B": 11,
        "groq/llama3-8b-8192": 7,
    }


@pytest.mark.slow
def test_humaneval_answers_reproduce_the_known_pass_rates(
    invoke_cli, reference_data_directory, tmp_path
):
    directory = reference_data_directory / "humaneval"
    lines = gzip.decompress((directory / "HumanEval.jsonl.gz").read_bytes()).splitlines()
    rows = [
        {"task_id": task["task_id"], "completion": task["canonical_solution"]}
        for task in map(json.loads, lines)
    ]
    invoke_cli("import", directory, write_jsonl(tmp_path / "canonical.jsonl", rows))
    invoke_cli("run", "--judge", "tests")
    rate_by_model = get_score_by_model(invoke_cli("rank", "--format", "json").json, "pass_rate")
    pass_counts = {model: round(rate * 164) for model, rate in rate_by_model.items()}
    assert pass_counts == {"canonical": 164, "gpt-4": 134, "text-davinci-003": 93}


def test_two_turn_answers_are_matched_to_their_prompts(invoke_cli, reference_data_directory):
    directory = reference_data_directory / "mt-bench"
    invoke_cli("import", directory / "model_answer")
    leaderboard = invoke_cli(*RULES_RUN_COMMAND, directory / "question.jsonl").json
    assert leaderboard["votes"] == 80


@pytest.mark.parametrize(
    "order", ["prompts, x y", "x y, prompts", "x, prompts y", "y prompts x", "x x, x y prompts"]
)
def test_answers_can_be_imported_before_with_or_after_their_prompts(invoke_cli, input_files, order):
    for file_stems in order.split(","):
        invoke_cli("import", *(f"{stem}.jsonl" for stem in file_stems.split()))
    repeated_import = invoke_cli("import", "x.jsonl", "y.jsonl", "prompts.jsonl")
    assert "Added 0 answers and 0 prompts" in repeated_import.stdout
    leaderboard = invoke_cli(*RULES_RUN_COMMAND).json
    assert leaderboard["votes"] == 2
    assert get_score_by_model(leaderboard, "accuracy") == {"x": 1, "y": 0.5}


@pytest.mark.parametrize("first_files", [["x.jsonl"], ["x.jsonl", "prompts.jsonl"]])
def test_a_changed_answer_is_rejected_and_nothing_is_stored(
    invoke_cli, input_files, tmp_path, first_files
):
    invoke_cli("import", *first_files)
    write_jsonl(tmp_path / "x.jsonl", build_answer_rows("x", "4", "7"))
    error = invoke_cli("import", "y.jsonl", "x.jsonl", status=2).stderr
    assert "Model 'x' already has another answer to the prompt 'q1'" in error
    assert "Added 2 answers" in invoke_cli("import", "y.jsonl").stdout


def test_a_corrected_reference_replaces_verdicts_and_scores(invoke_cli, input_files, tmp_path):
    invoke_cli("import", "prompts.jsonl", "x.jsonl", "y.jsonl")
    invoke_cli(*RULES_RUN_COMMAND)
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(2, reference="5"))
    assert "2 judge votes" in invoke_cli("import", "prompts.jsonl").stderr
    leaderboard = invoke_cli(*RULES_RUN_COMMAND).json
    assert leaderboard["votes"] == 2
    assert get_score_by_model(leaderboard, "accuracy") == {"x": 0, "y": 0.5}


def test_an_unpaired_answer_is_scored_and_reported(invoke_cli, input_files, tmp_path):
    write_jsonl(tmp_path / "x.jsonl", build_answer_rows("x", "4"))
    invoke_cli("import", "prompts.jsonl", "x.jsonl", "y.jsonl")
    result = invoke_cli(*RULES_RUN_COMMAND)
    assert "x has answers to only 1 of the 2 prompts" in result.stderr
    assert result.json["votes"] == 1
    assert get_score_by_model(result.json, "accuracy") == {"x": 1, "y": 0.5}


def test_columns_can_be_mapped_and_every_sample_is_in_a_battle(invoke_cli, tmp_path):
    (tmp_path / "all.csv").write_text("frage,wer,was\nHi,x,one\nHi,x,two\nHi,y,three\n")
    mapping = ("--column", "prompt=frage", "--column", "model=wer", "--column", "answer=was")
    assert "Added 3 answers and 1 prompt " in invoke_cli("import", "all.csv", *mapping).stdout
    assert invoke_cli(*RULES_RUN_COMMAND).json["votes"] == 2


def test_a_prompt_id_that_two_sets_share_is_ambiguous(invoke_cli, input_files, tmp_path):
    write_jsonl(tmp_path / "other.jsonl", [{"id": "q0", "prompt": "Something else"}])
    invoke_cli("import", "prompts.jsonl", "other.jsonl")
    assert "other.jsonl, prompts.jsonl" in invoke_cli("import", "x.jsonl", status=2).stderr
    invoke_cli("import", "x.jsonl", "prompts.jsonl")


def test_a_run_reports_answers_whose_prompts_are_missing(invoke_cli, input_files):
    invoke_cli("import", "x.jsonl", "y.jsonl")
    error = invoke_cli(*RULES_RUN_COMMAND, status=2).stderr
    assert "4 answers refer to prompts that are not stored" in error
