"""Detection of what a file holds, and the readers for answers and HELM runs."""

import re
from collections import Counter

import pytest

from leitai.core.errors import InputError
from leitai.core.records import Prompt
from leitai.formats.contents import read_path


def summarize_answers(contents):
    return [
        (imported.model, imported.prompt, imported.answer.text, imported.sample)
        for imported in contents.answers
    ]


def test_directory_yields_answers_prompts_and_votes(write_input_file, tmp_path):
    write_input_file("answers/gpt-3.5.csv", "prompt,response\np,one\np,\n")
    write_input_file(
        "answers/model_outputs.json", [{"instruction": "p", "output": "two", "generator": "y"}]
    )
    write_input_file(
        "answers/samples.jsonl", [{"task_id": 7, "model": "y", "completion": "", "temperature": 1}]
    )
    write_input_file("prompts.jsonl", [{"id": 7, "prompt": "q"}])
    write_input_file("votes.csv", "model_a,model_b,winner\nx,y,A\nx,y,A\n")
    write_input_file("LICENSE", "MIT")
    contents = read_path(tmp_path)
    prompt = Prompt(("p",))
    assert summarize_answers(contents) == [
        ("gpt-3.5", prompt, "one", 0),
        ("gpt-3.5", prompt, "", 1),
        ("y", prompt, "two", 0),
        ("y", "7", "", 0),
    ]
    assert contents.answers[3].sampling == {"temperature": 1}
    assert contents.prompts == [Prompt(("q",), id="7")]
    assert [votes.height for votes in contents.votes] == [2]
    assert "attributed to gpt-3.5" in contents.notes[0]


def test_column_mapping_applies_to_answers(write_input_file):
    path = write_input_file("a.csv", "ask,who,said\np,x,one\n")
    contents = read_path(path, columns={"prompt": "ask", "model": "who", "answer": "said"})
    assert summarize_answers(contents) == [("x", Prompt(("p",)), "one", 0)]


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("x.csv", "model,rating\nx,1\n", "x.csv is not a file of votes"),
        ("x.csv", "model_a,model_b\nx,y\n", "no column for winner"),
        ("x.csv", "prompt,model,answer\np,,a\n", "row 2: column 'model' is empty"),
        ("x.png", b"\x89PNG\r\n\x1a\n\0", "x.png is not UTF-8 text"),
        ("x.jsonl", [{"turns": ["1", "2"], "answer": "a"}], "1 reply to a prompt of 2 turns"),
    ],
)
def test_one_invalid_file_fails_the_directory(write_input_file, tmp_path, name, contents, message):
    write_input_file("valid.txt", "A prompt")
    write_input_file(name, contents)
    with pytest.raises(InputError, match=message):
        read_path(tmp_path)


def test_helm_skips_failed_calls_perturbations_and_summary_files(write_input_file, tmp_path):
    def build_state(text, success=True, **instance):
        references = [
            {"output": {"text": answer}, "tags": ["correct"]} for answer in ("U.S.", "USA")
        ]
        return {
            "instance": {
                "id": text,
                "input": {"text": text},
                "references": references,
                "split": "valid",
                **instance,
            },
            "request": {"temperature": 0.5},
            "result": {"success": success, "completions": [{"text": "usa"}]},
        }

    states = [
        build_state("p"),
        build_state("q", success=False),
        build_state("P", perturbation={"name": "upper"}),
    ]
    write_input_file(
        "runs/v1/qa/scenario_state.json",
        {"adapter_spec": {"method": "generation", "model": "x"}, "request_states": states},
    )
    write_input_file(
        "runs/v1/qa/run_spec.json", {"name": "qa:model=x", "scenario_spec": {"args": {}}}
    )
    write_input_file("runs/v1/groups/qa.json", [{"title": "QA"}])
    write_input_file("runs/v1/summary.json", {"suite": "v1"})
    contents = read_path(tmp_path)
    (answer,) = contents.answers
    assert (answer.prompt.id, answer.sampling) == ("qa/p", {"temperature": 0.5})
    assert re.search(answer.prompt.rules[0].value, answer.answer.text)
    assert "skipped 1 failed call to x" in contents.notes[1]
    assert contents.notes[1].code == "helm_failed_calls_skipped"


def test_helm_answers_reproduce_published_accuracy(reference_data_directory):
    contents = read_path(reference_data_directory / "helm")
    correct_count_by_model = Counter(
        imported.model
        for imported in contents.answers
        if imported.answer.text.strip() == imported.prompt.reference
    )
    assert len(contents.prompts) == 19
    assert correct_count_by_model == {
        "groq/llama3-70b-8192": 13,
        "together/Llama-3-8b-chat-hf": 12,
        "together/Llama-3-70b-chat-hf": 11,
        "huggingface/Meta-Llama-3-8B": 11,
        "groq/llama3-8b-8192": 7,
    }


@pytest.mark.parametrize(
    ("directory", "prompt_count", "turn_count"),
    [("arena-hard", 500, 1), ("mt-bench", 80, 2), ("humaneval", 164, 1)],
)
def test_published_answers_match_their_prompts(
    reference_data_directory, directory, prompt_count, turn_count
):
    contents = read_path(reference_data_directory / directory)
    prompt_identifiers = {prompt.id for prompt in contents.prompts} | {
        prompt.key for prompt in contents.prompts
    }
    assert (len(contents.prompts), len(contents.answers)) == (prompt_count, 2 * prompt_count)
    assert {
        getattr(imported.prompt, "key", imported.prompt) for imported in contents.answers
    } <= prompt_identifiers
    assert {(len(imported.answer.replies), imported.sample) for imported in contents.answers} == {
        (turn_count, 0)
    }
