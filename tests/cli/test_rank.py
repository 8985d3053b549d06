"""`leitai rank`: its options, output formats and errors."""

import csv
import json
import os
import subprocess
import sys

import pytest

import leitai

VOTES_CSV = "first,model_b,winner,count,category\n" + "".join(
    f"通义千问,=a|*b*,{winner},{count},{category}\n"
    for winner, count, category in [("A", 30, "code"), ("B", 10, "code"), ("tie", 5, "chat")]
)


@pytest.fixture
def run_rank(run_cli, tmp_path):
    """Return a function that runs `leitai rank` on `VOTES_CSV` with additional flags."""
    (tmp_path / "votes.csv").write_text(VOTES_CSV, encoding="utf-8")
    return lambda *flags, **options: run_cli(
        "rank", "votes.csv", "--column", "model_a=first", *flags, **options
    )


def test_json_output_equals_the_python_result(run_rank, tmp_path):
    flags = "--method elo --k 8 --provisional 0 --by category --anchor =a|*b*=1200 --format json"
    expected = leitai.rank(
        tmp_path / "votes.csv",
        columns={"model_a": "first"},
        method="elo",
        k=8,
        provisional=0,
        by="category",
        anchors={"=a|*b*": 1200},
    )
    assert json.loads(run_rank(*flags.split()).stdout) == expected.to_dict()


def test_the_table_for_standard_input_aligns_double_width_characters(run_cli):
    lines = run_cli("rank", "-", "--column", "model_a=first", input=VOTES_CSV).stdout.splitlines()
    assert lines[0] == "Bradley-Terry ratings from 45 votes (source: human)"
    assert lines[3].split()[:2] == ["1", "通义千问"]
    assert len(lines[2]) == len(lines[3]) + len("通义千问") == len(lines[4])


def test_csv_output_includes_every_category_and_escapes_formulas(run_rank):
    rows = list(csv.DictReader(run_rank("--format", "csv", "--by", "category").stdout.splitlines()))
    assert [row["category"] for row in rows] == ["", "", "chat", "chat", "code", "code"]
    assert not any(row["model"].startswith("=") for row in rows)


def test_markdown_output_escapes_model_names(run_rank):
    assert r"| 2 | =a\|\*b\* | " in run_rank("--format", "markdown").stdout


@pytest.mark.parametrize(
    ("flags", "expected_message"),
    [
        (["--anchor", "通义千问"], "NAME=NUMBER"),
        (["--baseline", "通义"], "Closest matches: 通义千问"),
    ],
)
def test_an_invalid_option_is_named_in_the_error(run_rank, flags, expected_message):
    result = run_rank(*flags, status=2)
    assert expected_message in result.stderr
    assert result.stdout == ""


def test_a_misspelled_stored_category_gets_a_suggestion(run_cli, tmp_path):
    (tmp_path / "votes.csv").write_text("model_a,model_b,winner,category\nx,y,a,billing\n")
    run_cli("import", "votes.csv")
    assert "Closest matches: billing" in run_cli("rank", "--category", "biling", status=2).stderr


@pytest.mark.parametrize("command", ["rank", "judges"])
def test_a_closed_pipe_exits_with_141_and_prints_nothing(tmp_path, command):
    (tmp_path / "votes.csv").write_text("model_a,model_b,winner,source\nx,y,a,referee\n")
    read_fd, write_fd = os.pipe()
    os.close(read_fd)
    arguments = [sys.executable, "-m", "leitai", command, tmp_path / "votes.csv"]
    result = subprocess.run(arguments, stdout=write_fd, stderr=subprocess.PIPE, check=False)
    os.close(write_fd)
    assert (result.returncode, result.stderr) == (141, b"")
