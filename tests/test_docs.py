"""The manual's examples run, and the commands, settings and links that it names exist."""

import gzip
import json
import random
import re
import shlex
import shutil
import tomllib

import polars as pl
import pytest
import typer
from pydantic import TypeAdapter

import leitai
from leitai.cli.app import app
from leitai.config.file import Config
from leitai.server.app import create_api
from tests.support.manual import (
    DEFAULT_PROVIDER_URL,
    DEFAULT_SERVER_URL,
    REPOSITORY_ROOT,
    parse_code_blocks,
    read_page,
    replace_placeholder,
    run_python_examples,
    run_shell_examples,
)
from tests.support.runs import JUDGE_TOML, generate_mock_reply, write_config, write_jsonl

PAGE_PATHS = sorted(
    str(path.relative_to(REPOSITORY_ROOT))
    for pattern in ("*.md", "docs/*.md", "examples/*.md")
    for path in REPOSITORY_ROOT.glob(pattern)
)
parametrize_by_page = pytest.mark.parametrize("page_path", PAGE_PATHS)


def find_command_lines(page_path):
    """Return the arguments of each `leitai` command on the page, up to a pipe or a comment."""
    markdown = read_page(page_path).replace("\\\n", "")
    return re.findall(r"^(?: {4}|\$ )?leitai ([^|<>#&\n]*)", markdown, re.MULTILINE)


def find_config_entries(page_path):
    """Return the top-level (key, value) pairs of the page's `leitai.toml` examples."""
    return [
        entry
        for block in parse_code_blocks(read_page(page_path))
        if block.language == "toml" and "entry-points" not in block.code
        for entry in tomllib.loads(block.code).items()
    ]


def find_relative_links(page_path):
    """Return the (path, anchor) of each relative link on the page. Either may be empty."""
    return re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", read_page(page_path))


def parse_ranked_models(output):
    """Return the model names in the leaderboard table that `output` contains, best first."""
    return re.findall(r"^ *\d+ +(\S+)(?: \(provisional\))? +\d+ +\d+ to ", output, re.MULTILINE)


def judge_by_quality(request):
    """Return a verdict for the answer with the higher "Quality N"."""
    qualities = re.findall(r"Quality (\d)", request["messages"][-1]["content"])
    return "[[B]]" if qualities == sorted(qualities) else "[[A]]"


def simulate_votes(count, rng):
    """Return `count` votes in which x is stronger than y, and y is stronger than z."""
    strength_by_model = {"x": 1.0, "y": 0.0, "z": -1.0}
    votes = []
    for _ in range(count):
        a, b = rng.sample(sorted(strength_by_model), 2)
        a_wins = rng.gauss(strength_by_model[a] - strength_by_model[b], 1.5) > 0
        votes.append({"model_a": a, "model_b": b, "winner": "model_a" if a_wins else "model_b"})
    return votes


@pytest.mark.slow
def test_the_getting_started_commands_run(tmp_path, mock_provider):
    for quality, model in enumerate(("base", "tuned", "tuned-2")):
        mock_provider.set_responses(model, f"Quality {quality}")
    mock_provider.set_responses("large", judge_by_quality)
    page = read_page("docs/getting-started.md")
    page = replace_placeholder(page, DEFAULT_PROVIDER_URL, mock_provider.url)

    outputs = run_shell_examples(page, tmp_path)

    assert "/join#" in "".join(outputs)
    assert "tuned-2" in (tmp_path / "report.html").read_text()
    assert len((tmp_path / "pairs.jsonl").read_text().splitlines()) == 6


def test_the_command_examples_run_and_every_command_is_listed(tmp_path):
    page = read_page("docs/commands.md")
    assert '"method": "elo"' in "".join(run_shell_examples(page, tmp_path))
    command_names = typer.main.get_command(app).commands
    assert "rank" in command_names
    assert [name for name in command_names if f"`{name}`" not in page] == []


def test_the_http_example_runs_and_every_listed_endpoint_exists(start_server, tmp_path):
    page = replace_placeholder(read_page("docs/http.md"), DEFAULT_SERVER_URL, start_server().url)
    assert '"added":1' in "".join(run_shell_examples(page, tmp_path))
    served_endpoints = {
        (method.upper(), re.sub(r"\{.*?\}", "{}", path.removeprefix("/api/v1")))
        for path, methods in create_api().openapi()["paths"].items()
        for method in methods
    }
    listed_endpoints = re.findall(r"`(GET|POST|DELETE) (/\S+?)`", re.sub(r"/\{.*?\}", "/{}", page))
    assert len(listed_endpoints) > 15
    assert set(listed_endpoints) <= served_endpoints


@pytest.mark.parametrize("page_path", ["README.md", "README.zh.md"])
def test_the_readme_python_example_prints_a_leaderboard(page_path, capsys):
    run_python_examples(read_page(page_path), {})
    assert parse_ranked_models(capsys.readouterr().out) == ["tuned", "base"]


def test_the_python_api_examples_run():
    namespaces = []
    for block in parse_code_blocks(read_page("docs/python.md")):
        if block.language == "python":
            # Each block on this page is self-contained.
            namespaces.append({})
            exec(block.code, namespaces[-1])

    rank_example, arena_example, elo_example = namespaces
    ranked_models = [standing.model for standing in rank_example["board"].models]
    assert ranked_models == ["tuned", "base", "small"]
    assert len(arena_example["arena"].votes) == 200
    assert elo_example["elo"].ratings["tuned"] > elo_example["elo"].ratings["base"]


@pytest.mark.slow
def test_the_runs_page_commands_run(tmp_path, mock_provider):
    mock_provider.set_responses("tuned", "Quality 90")
    mock_provider.set_responses("base", "Quality 10")
    mock_provider.set_responses("referee", generate_mock_reply)
    write_config(tmp_path, mock_provider, models=("tuned", "base"))
    shutil.copytree(REPOSITORY_ROOT / "examples", tmp_path / "examples")
    task = {
        "task_id": "HumanEval/0",
        "prompt": 'def double(x):\n    """Return twice x."""\n',
        "entry_point": "double",
        "canonical_solution": "    return 2 * x\n",
        "test": "def check(candidate):\n    assert candidate(2) == 4\n",
    }
    (tmp_path / "HumanEval.jsonl.gz").write_bytes(gzip.compress(json.dumps(task).encode()))
    for model, completion in (("gpt-4", "    return x + x\n"), ("my-model", "    return x\n")):
        answer = {"task_id": task["task_id"], "completion": completion}
        write_jsonl(tmp_path / f"{model}.jsonl", [answer])
    page = read_page("docs/runs.md")

    estimate, judged_run, import_summary, tests_run, tricky_run, failures = run_shell_examples(
        page, tmp_path
    )

    assert "Calls: 42 (22 for answers, 20 for the judge)." in estimate
    assert "from 10 votes (source: referee)" in judged_run
    assert parse_ranked_models(judged_run) == ["tuned", "base"]
    assert "Added 2 answers and 1 prompt " in import_summary
    assert "from 1 vote (source: tests)" in tests_run
    assert parse_ranked_models(tests_run)[:2] == ["gpt-4", "my-model"]
    assert "from 82 votes (source: referee)" in tricky_run
    assert parse_ranked_models(tricky_run) == ["tuned", "base"]
    assert "72 of 72 failed" in failures
    assert "reason: Too poor." in failures


def test_the_runs_page_python_example_runs(start_server, mock_provider):
    mock_provider.set_responses("tuned-v3", "Quality 2. The answer is 42.")
    mock_provider.set_responses("base", "Quality 1. The answer is 41.")
    mock_provider.set_responses("referee", judge_by_quality)
    server = start_server(models=("tuned-v3", "base"), tables=JUDGE_TOML)
    page = replace_placeholder(read_page("docs/runs.md"), "http://localhost:8000", server.url)
    namespace = {"leitai": leitai, "token": server.create_token("admin")}

    run, leaderboard, task_winner = run_python_examples(page, namespace)

    assert run["status"] == "done"
    assert leaderboard["source"] == "referee"
    wins_by_model = {standing["model"]: standing["wins"] for standing in leaderboard["models"]}
    assert wins_by_model == {"tuned-v3": 1, "base": 0}
    assert task_winner == "model_a"


def test_the_screening_page_examples_run(tmp_path, monkeypatch):
    rng = random.Random(0)
    votes = [
        vote | {"voter": f"honest-{index}"}
        for index in range(20)
        for vote in simulate_votes(30, rng)
    ]
    for voter in ("spammer", "dr-lee"):
        votes += [vote | {"voter": voter, "winner": "model_a"} for vote in simulate_votes(50, rng)]
    pl.DataFrame(votes).write_csv(tmp_path / "votes.csv")
    monkeypatch.chdir(tmp_path)
    page = read_page("docs/screening.md")

    [output] = run_shell_examples(page, tmp_path)
    leaderboard, suspicion_by_voter = run_python_examples(page, {"leitai": leitai, "votes": votes})

    assert (leaderboard.votes, leaderboard.excluded) == (600, {"one_sided": 100})
    assert "from 600 votes" in output
    assert parse_ranked_models(output) == ["x", "y", "z"]
    # The example trusts dr-lee.
    assert list(suspicion_by_voter) == ["spammer"]
    suspicion = suspicion_by_voter["spammer"]
    assert (suspicion.reason, suspicion.found, suspicion.votes) == ("one_sided", 50, 50)


def test_the_fewer_votes_page_examples_run(tmp_path):
    verdicts = [
        vote | {"battle_id": f"battle-{index}"}
        for index, vote in enumerate(simulate_votes(600, random.Random(0)))
    ]
    # The humans vote on the first 100 battles, and disagree with the judge on every tenth.
    opposite_winner = {"model_a": "model_b", "model_b": "model_a"}
    human_votes = [
        vote | {"winner": opposite_winner[vote["winner"]]} if index % 10 == 0 else vote
        for index, vote in enumerate(verdicts[:100])
    ]
    pl.DataFrame(human_votes).write_csv(tmp_path / "people.csv")
    pl.DataFrame(verdicts).write_csv(tmp_path / "judge.csv")
    all_votes = [vote | {"source": "human"} for vote in human_votes]
    all_votes += [vote | {"source": "referee"} for vote in verdicts]
    namespace = {"leitai": leitai, "people": human_votes, "judge": verdicts, "both": all_votes}
    page = read_page("docs/fewer-votes.md")

    [output] = run_shell_examples(page, tmp_path)
    assisted, human_only, judge_only, agreement, report_card = run_python_examples(page, namespace)

    assert "from 100 votes (source: assisted)" in output
    assert parse_ranked_models(output) == ["x", "y", "z"]
    leaderboards = (namespace["board"], assisted, human_only, judge_only)
    assert [(leaderboard.source, leaderboard.votes) for leaderboard in leaderboards] == [
        ("assisted", 100),
        ("assisted", 100),
        ("human", 100),
        ("referee", 600),
    ]
    assert namespace["board"]["x"].rating == pytest.approx(assisted["x"].rating)
    assert assisted["x"].upper - assisted["x"].lower < human_only["x"].upper - human_only["x"].lower
    agreement_rate, lower, upper = agreement
    assert lower < agreement_rate < upper
    assert agreement_rate == report_card["agreement"]["value"] == pytest.approx(0.9)
    assert len({namespace["a"], namespace["b"]} & {"x", "y", "z"}) == 2


def test_the_patterns_match_the_commands_settings_and_links_of_the_manual():
    """The per-page tests below would also pass if their patterns matched nothing."""
    links = [link for page_path in PAGE_PATHS for link in find_relative_links(page_path)]
    assert sum(len(find_command_lines(page_path)) for page_path in PAGE_PATHS) >= 50
    assert sum(len(find_config_entries(page_path)) for page_path in PAGE_PATHS) >= 15
    assert len(links) >= 100
    assert sum(bool(anchor) for _, anchor in links) >= 50


@parametrize_by_page
def test_the_commands_and_options_on_a_page_exist(page_path):
    for command_line in find_command_lines(page_path):
        command, arguments = typer.main.get_command(app), shlex.split(command_line)
        while hasattr(command, "commands"):
            command = command.commands[arguments.pop(0)]
        valid_options = {option for parameter in command.params for option in parameter.opts}
        used_options = {argument for argument in arguments if argument.startswith("--")}
        assert used_options <= valid_options, command_line


@parametrize_by_page
def test_the_settings_on_a_page_are_valid(page_path):
    # Each entry is validated alone, because an example may refer to a table of another example.
    for key, value in find_config_entries(page_path):
        TypeAdapter(Config.model_fields[key].annotation).validate_python(value)


@parametrize_by_page
def test_the_relative_links_on_a_page_resolve(page_path):
    page = REPOSITORY_ROOT / page_path
    for relative_path, anchor in find_relative_links(page_path):
        target = page.parent / relative_path if relative_path else page
        assert target.exists(), relative_path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ]
