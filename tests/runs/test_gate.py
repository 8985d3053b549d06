"""`leitai gate`."""

import pytest

from leitai.formats.votes import read_votes
from tests.support.mock_provider import MockResponse
from tests.support.runs import JUDGE_TOML, build_prompt_rows, write_config, write_jsonl

PROMPT_SET_OPTIONS = ("--judge", "referee", "--prompts", "prompts.jsonl")
JSON_FORMAT = ("--format", "json")


@pytest.fixture
def gate_inputs(tmp_path, mock_provider):
    write_config(tmp_path, mock_provider)
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(300))


def import_answers(invoke_cli, directory, build_candidate_answer, **fields):
    """Import answers of the models `new` and `old` to 100 prompts. `old` answers "4" to 60."""
    rows = [
        {**row, "model": model, "answer": answer, "category": "a|b" if index < 20 else "law"}
        for index, row in enumerate(build_prompt_rows(100, **fields))
        for model, answer in (
            ("new", build_candidate_answer(index)),
            ("old", "4" if index < 60 else "5"),
        )
    ]
    invoke_cli("import", write_jsonl(directory / "answers.jsonl", rows))


def assert_undecided_without_coverage(invoke_cli, *arguments):
    """Assert that the gate has battles, but no conclusive one. Without any, `blind` is false."""
    overall = invoke_cli("gate", *arguments, *JSON_FORMAT, status=3).json["overall"]
    assert (overall["coverage"], overall["blind"]) == (0, True)


def test_a_clear_difference_stops_early_and_repeating_the_gate_makes_no_call(
    invoke_cli, mock_provider, gate_inputs, tmp_path
):
    command = ("gate", "alpha", "gamma", *PROMPT_SET_OPTIONS, *JSON_FORMAT)
    result = invoke_cli(*command).json
    assert (result["decision"], result["early"], result["overall"]["prompts"]) == ("pass", True, 64)
    assert len(mock_provider.requests) == 64 * 4
    assert invoke_cli(*command).json == result
    for options in (PROMPT_SET_OPTIONS, ()):
        report = invoke_cli("gate", "gamma", "alpha", *options, status=1).stdout
        assert report.startswith("FAIL: gamma")
    assert len(mock_provider.requests) == 64 * 4
    write_config(tmp_path, mock_provider, tables=f'{JUDGE_TOML}rubric = "Prefer rhyme."')
    assert "has changed" in invoke_cli("gate", "alpha", "gamma", status=2).stderr


def test_an_incomplete_run_gives_no_decision(invoke_cli, mock_provider, gate_inputs):
    command = ("gate", "alpha", "gamma", *PROMPT_SET_OPTIONS)
    stopped_gate = invoke_cli(*command, "--max-calls", 200, status=2)
    assert stopped_gate.stdout == ""
    assert "budget" in stopped_gate.stderr
    mock_provider.set_responses("alpha", MockResponse(status=404))
    assert "HTTP 404" in invoke_cli(*command, status=2).stderr


def test_unparsable_verdicts_leave_the_gate_undecided(
    invoke_cli, mock_provider, gate_inputs, tmp_path
):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(3))
    mock_provider.set_responses("referee", "Who can say?")
    assert_undecided_without_coverage(invoke_cli, "alpha", "gamma", *PROMPT_SET_OPTIONS)
    assert_undecided_without_coverage(invoke_cli, "alpha", "gamma")


def test_a_category_can_fail_a_candidate_that_is_better_overall(invoke_cli, tmp_path):
    import_answers(invoke_cli, tmp_path, lambda index: "5" if index < 20 else "4", reference="4")
    invoke_cli("gate", "new", "old", "--judge", "rules")
    invoke_cli("run", "--judge", "rules")
    command = ("gate", "new", "old", "--category")
    report = invoke_cli(*command, "a|b", "--format", "markdown", status=1).stdout
    assert "| overall | pass | 60.0% |" in report
    assert r"| a\|b | fail | 0.0% |" in report
    assert "Did you mean 'law'" in invoke_cli(*command, "lwa", status=2).stderr


def test_ties_without_an_applicable_rule_are_not_evidence(invoke_cli, tmp_path):
    import_answers(invoke_cli, tmp_path, lambda _: "Something")
    assert_undecided_without_coverage(invoke_cli, "new", "old", "--judge", "rules")
    assert_undecided_without_coverage(invoke_cli, "new", "old")


def test_imported_human_and_judge_votes_decide_separately(invoke_cli, tmp_path):
    (tmp_path / "votes.csv").write_text(
        "model_a,model_b,winner,count,source\nx,y,model_a,70,human\nx,y,model_b,30,human\n"
        "x,y,model_b,500,oracle\nx,z,tie,2,human\n"
    )
    invoke_cli("import", "votes.csv")
    invoke_cli("gate", "x", "y", "--judge", "human")
    invoke_cli("gate", "x", "y", "--judge", "oracle", status=1)
    assert "more votes" in invoke_cli("gate", "x", "z", status=3).stdout
    overall = invoke_cli("gate", "y", "z", *JSON_FORMAT, status=3).json["overall"]
    assert (overall["prompts"], overall["blind"]) == (0, False)
    assert "no model 'w'" in invoke_cli("gate", "w", "z", status=2).stderr


def build_labelled_row(index, is_inconsistent):
    winner = "tie (inconsistent)" if is_inconsistent else "tie"
    return {"model_a": "new", "model_b": "old", "winner": winner, "judge": "gpt4_pair"}


def build_mt_bench_row(index, is_inconsistent):
    first_winner, second_winner = ("model_1", "model_2") if is_inconsistent else ("tie", "tie")
    winners = {"g1_winner": first_winner, "g2_winner": second_winner}
    return {"model_1": "new", "model_2": "old", **winners}


def build_arena_hard_row(index, is_inconsistent):
    games = [{"score": "A>B" if is_inconsistent else "A=B"}] * 2
    return {"uid": index, "model": "new", "baseline": "old", "games": games}


@pytest.mark.parametrize(
    "build_row", [build_labelled_row, build_mt_bench_row, build_arena_hard_row]
)
@pytest.mark.parametrize(("is_inconsistent", "status", "coverage"), [(True, 3, 0), (False, 0, 1)])
def test_imported_verdicts_that_change_with_the_answer_order_are_not_evidence(
    invoke_cli, tmp_path, build_row, is_inconsistent, status, coverage
):
    rows = [build_row(index, is_inconsistent) for index in range(60)]
    invoke_cli("import", write_jsonl(tmp_path / "votes.jsonl", rows))
    overall = invoke_cli("gate", "new", "old", *JSON_FORMAT, status=status).json["overall"]
    assert (overall["coverage"], overall["blind"]) == (coverage, is_inconsistent)


@pytest.mark.parametrize("file_name", ["votes.csv", "votes.jsonl", "votes.parquet"])
def test_an_export_preserves_doubt(invoke_cli, tmp_path, file_name):
    import_answers(invoke_cli, tmp_path, lambda _: "Something")
    invoke_cli("run", "--judge", "rules")
    invoke_cli("export", "votes", "-o", file_name)
    (tmp_path / "other").mkdir()
    (tmp_path / "other/leitai.toml").touch()
    invoke_cli("import", file_name, "--config", "other/leitai.toml")
    assert_undecided_without_coverage(invoke_cli, "new", "old", "--config", "other/leitai.toml")


def test_an_import_and_an_export_preserve_seconds(invoke_cli, tmp_path):
    (tmp_path / "in.csv").write_text("model_a,model_b,winner,seconds\nx,y,a,1.5\nx,y,b,\n")
    invoke_cli("import", "in.csv")
    invoke_cli("export", "votes", "-o", "out.csv")
    assert read_votes(tmp_path / "out.csv")["seconds"].to_list() == [1.5, None]
