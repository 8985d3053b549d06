"""The reader for HumanEval and MBPP, whose prompts have unit tests."""

from pathlib import Path

from leitai.core.records import Prompt, UnitTests
from leitai.formats.cells import parse_json_cell
from leitai.formats.containers import open_table
from leitai.formats.contents import Contents
from leitai.formats.files import InputFile
from leitai.formats.prompt_sets import collect_prompts, parse_name
from leitai.formats.table import Record


def read_code_tasks(path: Path) -> Contents | None:
    """Read the HumanEval or MBPP tasks at `path` (JSON or Parquet). Return None for other files."""
    file = InputFile(path, str(path))
    if file.suffix not in (".json", ".jsonl", ".parquet"):
        return None
    table = open_table(file)
    if "completion" in table.columns:
        return None
    if {"task_id", "test_list"}.issubset(table.columns):
        return Contents(prompts=collect_prompts(table, _parse_mbpp_task))
    if {"task_id", "entry_point", "test"}.issubset(table.columns):
        return Contents(prompts=collect_prompts(table, _parse_humaneval_task))
    return None


def _parse_humaneval_task(task: Record) -> Prompt:
    stub, entry_point = task["prompt"], task["entry_point"]
    case = f"{task['test']}\n\ncheck({entry_point})\n"
    tests = UnitTests((case,), stub=stub, entry_point=entry_point)
    return Prompt((stub,), id=parse_name(task["task_id"]), tests=tests)


def _parse_mbpp_task(task: Record) -> Prompt:
    """Build a prompt that includes the tests of `task`, since only they name the function."""
    cases = tuple(parse_json_cell(task["test_list"]))
    question = "\n".join(
        [task.get("text") or task["prompt"], "", "Answer in Python. The code has to pass:", *cases]
    )
    setup = "\n".join([*(task.get("test_imports") or ()), task.get("test_setup_code") or ""])
    return Prompt(
        (question,), id=parse_name(task["task_id"]), tests=UnitTests(cases, setup=setup.strip())
    )
