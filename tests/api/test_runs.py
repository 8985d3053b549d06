"""The functions behind `leitai run` and `leitai gate`, called without the command line."""

import pytest

from leitai.api.gate import GateRequest, decide_gate
from leitai.api.runs import build_run_request, describe_incomplete_run, execute_and_rank_run
from leitai.core.errors import LeitaiError
from leitai.formats.contents import read_prompts
from leitai.runtime.site import open_site
from tests.support.mock_provider import MockProviderServer
from tests.support.runs import build_prompt_rows, generate_mock_reply, write_config, write_jsonl


@pytest.fixture
def site(tmp_path):
    with MockProviderServer(generate_mock_reply) as mock_provider:
        write_config(tmp_path, mock_provider, ["alpha", "gamma"])
        with open_site(tmp_path / "leitai.toml") as site:
            yield site


@pytest.fixture
def prompts_path(tmp_path):
    return write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(4))


def test_a_run_reports_to_its_callback_and_prints_nothing(site, prompts_path, capsys):
    request = build_run_request(site, {"judge": "referee"}, prompts_path)
    updates = []

    result = execute_and_rank_run(
        site, "main", request, read_prompts(prompts_path), on_progress=updates.append
    )

    assert (result.run.status, result.run.prompt_set) == ("done", "prompts.jsonl")
    assert result.leaderboard.votes == 4
    assert describe_incomplete_run(result.run) is None
    assert [run for run in updates if run.status != "running"] == [result.run] == updates[-1:]
    assert capsys.readouterr() == ("", "")
    report = decide_gate(site, "main", GateRequest("alpha", "gamma"))
    assert (report.source, report.result.overall.prompts) == ("referee", 4)


def test_a_gate_reports_why_its_run_stopped_before_it_raises(site, prompts_path):
    request = GateRequest(
        "alpha", "gamma", "referee", prompts_path=prompts_path, run_options={"max_calls": 3}
    )
    notes = []

    with pytest.raises(LeitaiError) as error_info:
        decide_gate(site, "main", request, on_note=notes.append)

    assert error_info.value.code == "gate_battles_incomplete"
    assert [note.code for note in notes] == ["run_ended_with_error"]
