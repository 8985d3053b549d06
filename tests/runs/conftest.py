import json
import sys
from types import SimpleNamespace

import pytest

from leitai import Client
from leitai.cli.app import main
from tests.support.mock_provider import MockProviderServer
from tests.support.runs import (
    JUDGE_TOML,
    MODELS,
    build_prompt_rows,
    generate_mock_reply,
    write_config,
    write_jsonl,
)


@pytest.fixture
def mock_provider():
    with MockProviderServer(generate_mock_reply) as server:
        yield server


@pytest.fixture
def run_inputs(tmp_path, mock_provider):
    """The files of `RUN_COMMAND`: three models, the judge `referee`, and six prompts."""
    write_config(tmp_path, mock_provider)
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(6))


@pytest.fixture
def invoke_cli(tmp_path, monkeypatch, capsys, run_cli):
    """Run the command line in this process, which saves seconds of imports on each call.

    It depends on `run_cli` only so that `--postgres` applies.
    """
    monkeypatch.chdir(tmp_path)

    def invoke_command(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["leitai", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        stdout, stderr = capsys.readouterr()
        assert exit_info.value.code == status, stderr
        document = json.loads(stdout) if stdout.startswith(("{", "[")) else None
        return SimpleNamespace(stdout=stdout, stderr=stderr, json=document)

    return invoke_command


@pytest.fixture
def server(start_server):
    """A server with the arena `main`, and the arena `small` with two models and no LLM judge."""
    small_arena_toml = '[arenas.small]\nmodels = ["alpha", "beta"]\njudges = []\n'
    return start_server(models=MODELS, tables=JUDGE_TOML + small_arena_toml)


@pytest.fixture
def admin_client(server):
    return Client(server.url, server.create_token("admin"))
