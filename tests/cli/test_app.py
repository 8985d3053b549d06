"""`leitai --version`, `--help`, and the wording that every command shares."""

import re
from importlib.metadata import version

import pytest
import typer
from typer.testing import CliRunner

from leitai.cli.app import app

ROOT_COMMAND = typer.main.get_command(app)
COMMAND_BY_PATH = {
    name: command for name, command in ROOT_COMMAND.commands.items() if name != "admin"
} | {f"admin {name}": command for name, command in ROOT_COMMAND.commands["admin"].commands.items()}


def test_version_prints_the_installed_version(run_cli):
    assert run_cli("--version").stdout == f"leitai {version('leitai')}\n"


@pytest.mark.parametrize("path", COMMAND_BY_PATH)
def test_help_describes_every_parameter_and_shows_no_python_type(path):
    result = CliRunner().invoke(app, [*path.split(), "--help"])

    assert result.exit_code == 0
    assert re.findall(r"<(?:list|str|int|float|path)\b.*?>|\[\[|\{", result.stdout, re.I) == []
    assert [p.name for p in COMMAND_BY_PATH[path].params if not p.help] == []


@pytest.mark.parametrize("group", [[], ["admin"]])
def test_the_command_list_truncates_no_summary(group):
    command_list = CliRunner().invoke(app, [*group, "--help"]).stdout.partition("Commands:")[2]

    assert command_list
    assert "..." not in command_list


def test_import_reports_a_single_item_in_the_singular(run_cli, tmp_path):
    (tmp_path / "prompts.csv").write_text("prompt\nWhat is 2 + 2?\n")

    assert run_cli("import", "prompts.csv").stdout == "Added 1 prompt to the arena main.\n"
