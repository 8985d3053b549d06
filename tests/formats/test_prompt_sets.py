"""The readers for prompt sets and code tasks."""

import os
import subprocess
import sys

import pytest

from leitai.core.errors import InputError
from leitai.core.records import Prompt, Rule, UnitTests
from leitai.formats.contents import read_prompts

EXPECTED_PROMPTS = [Prompt(("One, two?",)), Prompt(("[1, 2]",))]


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("p.txt", "\ufeffOne, two?\r\n\r\n[1, 2]\r\nOne, two?"),
        ("p.csv", 'Prompt\n"One, two?"\n\n"[1, 2]"\n'),
        ("p.csv", "My prompts\nprompt\nOne, two?\n[1, 2]\n"),
        ("p.txt", "prompt\tcategory\nOne, two?\t\n[1, 2]\t\n"),
        ("p.jsonl", [{"prompt": "One, two?"}, {"turns": ["[1, 2]"]}]),
        ("p.json", {"prompts": [{"question": "One, two?"}, {"question": "[1, 2]"}]}),
    ],
)
def test_every_file_format_yields_the_same_prompts(write_input_file, name, contents):
    assert read_prompts(write_input_file(name, contents)) == EXPECTED_PROMPTS


def test_fields_that_first_occur_after_the_sampled_rows_are_read(write_input_file):
    messages = [("system", "Be brief."), ("user", "Q1"), ("assistant", "A1"), ("user", "Q2")]
    complete_record = {
        "id": 7,
        "messages": [{"role": role, "content": text} for role, text in messages],
        "context": ["One.", "Two."],
        "choices": ["yes", "no"],
        "reference": "no",
        "language": "en",
        "categories": ["a", "b"],
        "expectation": "Declines.",
        "tests": "assert f()",
        "rules": ["choice", {"contains": "no"}, {"kind": "number", "value": 0}],
    }
    prompts = read_prompts(
        write_input_file(
            "p.jsonl", [*({"prompt": f"p{index}"} for index in range(300)), complete_record]
        )
    )
    assert prompts[300] == Prompt(
        ("Q1", "Q2"),
        id="7",
        system="Be brief.",
        context="One.\n\nTwo.",
        choices=("yes", "no"),
        categories=("a", "b"),
        language="en",
        reference="B",
        expectation="Declines.",
        rules=(Rule("choice"), Rule("contains", "no"), Rule("number", 0)),
        tests=UnitTests(("assert f()",)),
    )


def test_csv_cells_are_parsed_as_lists(write_input_file):
    text = 'turns,choices,answer,categories\n"[""Q1"", ""Q2""]","A. yes\nB. no",b,x; y\n'
    assert read_prompts(write_input_file("p.csv", text)) == [
        Prompt(("Q1", "Q2"), choices=("yes", "no"), reference="B", categories=("x", "y"))
    ]


@pytest.mark.parametrize(
    ("invalid_record", "message"),
    [
        ({"prompt": " "}, "row 2: the prompt in column 'prompt' is empty"),
        ({"prompt": "q", "id": "1"}, "row 2: the id '1' belongs to another prompt, in row 1"),
        ({"prompt": "q", "rules": ["magic"]}, "row 2: found the rule 'magic'"),
        ({"prompt": "q", "choices": ["1", "2"], "reference": 1}, "row 2: found the reference 1"),
        ({"prompt": "q", "tests": {"code": "x"}}, "row 2: found tests with 'code'"),
        ({"messages": [{"role": "user"}, 3]}, "row 2: this prompt has a malformed field"),
    ],
)
def test_invalid_prompt_error_names_the_row(write_input_file, invalid_record, message):
    with pytest.raises(InputError, match=message):
        read_prompts(write_input_file("p.jsonl", [{"id": 1, "prompt": "p"}, invalid_record]))


@pytest.mark.parametrize(
    "fields",
    [
        {"text": "Add.", "test_setup_code": "import math"},
        {"prompt": "Add.", "test_imports": ["import math"]},
    ],
)
def test_mbpp_prompt_includes_its_tests(write_input_file, fields):
    (task,) = read_prompts(
        write_input_file(
            "mbpp.jsonl", [{"task_id": 2, "test_list": ["assert add(1) == 1"], **fields}]
        )
    )
    assert (task.id, task.tests) == ("2", UnitTests(("assert add(1) == 1",), setup="import math"))
    assert task.turns[0].startswith("Add.")
    assert task.turns[0].endswith("assert add(1) == 1")


def test_plugin_adds_a_format(write_input_file, tmp_path):
    write_input_file("site/quiz-1.dist-info/METADATA", "Name: quiz\nVersion: 1\n")
    write_input_file(
        "site/quiz-1.dist-info/entry_points.txt", "[leitai.formats]\nquiz = quiz:read\n"
    )
    write_input_file(
        "site/quiz.py",
        "from leitai.core.records import Prompt\n"
        "from leitai.formats.contents import Contents\n"
        "def read(path):\n"
        "    if path.suffix == '.quiz':\n"
        "        return Contents(prompts=[Prompt((q,)) for q in path.read_text().split('|')])\n",
    )
    program = "import sys, leitai.formats.contents as p; print(len(p.read_prompts(sys.argv[1])))"
    command = [sys.executable, "-c", program, write_input_file("my.quiz", "a|b|c")]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    assert subprocess.check_output(command, env=environment, text=True).strip() == "3"


def test_published_prompt_sets_are_parsed(reference_data_directory):
    mt_bench = read_prompts(reference_data_directory / "mt-bench/question.jsonl")
    assert (len(mt_bench), {len(prompt.turns) for prompt in mt_bench}) == (80, {2})
    assert (mt_bench[0].id, mt_bench[0].categories) == ("81", ("writing",))
    medqa = read_prompts(reference_data_directory / "medqa")
    assert (len(medqa), medqa[0].reference, medqa[0].choices[3]) == (
        50,
        "D",
        "Staphylococcus aureus",
    )
    tasks = read_prompts(reference_data_directory / "humaneval/HumanEval.jsonl.gz")
    assert (len(tasks), tasks[0].tests.stub) == (164, tasks[0].turns[0])
    assert tasks[0].tests.cases[0].endswith("check(has_close_elements)\n")
