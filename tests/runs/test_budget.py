"""`--max-calls` and `--max-cost`."""

import pytest

from tests.support.runs import (
    RUN_COMMAND,
    build_prompt_rows,
    pop_call_counts,
    write_config,
    write_jsonl,
)

pytestmark = pytest.mark.usefixtures("run_inputs")


def test_max_calls_is_exact_and_resuming_repeats_no_call(invoke_cli, mock_provider):
    for _ in range(4):
        stopped_run = invoke_cli(*RUN_COMMAND, "--max-calls", 13, status=2)
        assert "budget (max_calls or max_cost) is exhausted" in stopped_run.stderr
    assert len(mock_provider.requests) == 52
    assert invoke_cli(*RUN_COMMAND, "--max-calls", 13).json["votes"] == 18
    assert pop_call_counts(mock_provider) == (18, 36)


def test_max_cost_is_exceeded_by_at_most_one_call(invoke_cli, mock_provider, tmp_path):
    assert "needs prices" in invoke_cli(*RUN_COMMAND, "--max-cost", 1, status=2).stderr
    priced_model_toml = '[models.priced]\nprovider = "lab"\noutput_price = 1e6\n'
    write_config(tmp_path, mock_provider, ["alpha"], priced_model_toml)
    mock_provider.set_responses("priced", "Short")
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(40))
    stopped_run = invoke_cli(
        "run", "prompts.jsonl", "--judge", "rules", "--max-cost", 9.5, status=2
    )
    assert "cost 10.0000" in stopped_run.stderr
    assert sum(body["model"] == "priced" for body in mock_provider.requests) == 10
