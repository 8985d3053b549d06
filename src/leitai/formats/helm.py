"""The reader for HELM's run directories."""

import re
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from leitai.core.errors import InputError
from leitai.core.notes import Note
from leitai.core.records import Answer, ImportedAnswer, Prompt, Reply, Rule
from leitai.formats.contents import Contents
from leitai.formats.files import InputFile
from leitai.formats.json_files import JsonTable
from leitai.formats.table import Record, locate_errors

_STATE_FILENAME, _SPEC_FILENAME = "scenario_state.json", "run_spec.json"
_RUN_METADATA_NAMES = {
    _SPEC_FILENAME, "scenario.json", "stats.json", "per_instance_stats.json", "instances.json",
    "display_predictions.json", "display_requests.json",
}  # fmt: skip
_SUITE_METADATA_NAMES = {
    "runs.json", "run_specs.json", "runs_to_run_suites.json", "groups.json", "groups_metadata.json",
    "schema.json", "summary.json", "costs.json", "groups", "eval_cache",
}  # fmt: skip
_ROOT_METADATA_NAMES = {"scenarios", "scenario_instances", "releases"}
_MAX_SHORT_ANSWER_CHARACTERS = 80
_SAMPLING_KEYS = ("temperature", "top_p", "max_tokens", "presence_penalty", "frequency_penalty")


def read_helm(path: Path) -> Contents | None:
    """Read the prompts and answers at `path`, if it is a `scenario_state.json`.

    Return empty contents for HELM's other files, which add nothing, and None for any other file.
    """
    if path.name == _STATE_FILENAME:
        with locate_errors(str(path), None, "HELM run"):
            return _read_run(path)
    if path.name == _SPEC_FILENAME and not path.with_name(_STATE_FILENAME).exists():
        note = Note(
            "{directory}: this HELM run has no {file}, so it has no answers.",
            code="helm_state_file_missing",
            directory=path.parent,
            file=_STATE_FILENAME,
        )
        return Contents(notes=[note])
    return Contents() if _is_metadata_file(path) else None


def _is_metadata_file(path: Path) -> bool:
    if path.name in _RUN_METADATA_NAMES:
        return path.with_name(_SPEC_FILENAME).exists()
    return any(
        (
            ancestor.name in _SUITE_METADATA_NAMES
            and any(ancestor.parent.glob(f"*/{_SPEC_FILENAME}"))
        )
        or (
            ancestor.name in _ROOT_METADATA_NAMES
            and any(ancestor.parent.glob(f"runs/*/*/{_SPEC_FILENAME}"))
        )
        for ancestor in (path, *path.parents)
    )


def _read_json_document(path: Path) -> Record:
    ((_, document),) = JsonTable(InputFile(path, str(path))).iter_records()
    return document


def _read_run(path: Path) -> Contents:
    run = _read_json_document(path)
    adapter = run["adapter_spec"]
    if adapter["method"].startswith(("multiple_choice_separate", "language_modeling", "ranking")):
        raise InputError(
            "the method {method} only scores existing text, so this run has no answers. "
            "Import the directories of the other runs.",
            code="helm_method_without_answers",
            method=adapter["method"],
        )
    states = [state for state in run["request_states"] if "perturbation" not in state["instance"]]
    splits = {state["instance"].get("split") for state in states}
    main_split = "test" if "test" in splits else "valid"
    scored_states = [
        state for state in states if state["instance"].get("split", main_split) == main_split
    ]
    scenario = _read_scenario_name(path)
    contents = Contents()
    prompts: dict[str, Prompt] = {}
    for state in sorted(scored_states, key=lambda state: state.get("train_trial_index", 0)):
        prompt = _parse_prompt(state, scenario)
        prompts[prompt.key] = prompt
        result = state.get("result", {})
        if result.get("success") and result.get("completions"):
            sampling = {
                key: state["request"][key] for key in _SAMPLING_KEYS if key in state["request"]
            }
            answer = Answer((_parse_reply(result),))
            contents.answers.append(ImportedAnswer(adapter["model"], prompt, answer, 0, sampling))
    contents.prompts.extend(prompts.values())
    if len(scored_states) < len(run["request_states"]):
        contents.notes.append(
            Note(
                "{scenario}: only unperturbed instances of the {split} split were read, as in "
                "HELM's tables.",
                code="helm_instances_skipped",
                scenario=scenario,
                split=main_split,
            )
        )
    if failure_count := len(scored_states) - len(contents.answers):
        contents.notes.append(
            Note(
                "{scenario}: skipped {count:,} failed {count:call|calls} to {model}.",
                code="helm_failed_calls_skipped",
                scenario=scenario,
                count=failure_count,
                model=adapter["model"],
            )
        )
    return contents


def _read_scenario_name(path: Path) -> str:
    """Return the scenario of the run at `path`, with its arguments: `mmlu:subject=anatomy`."""
    if not path.with_name(_SPEC_FILENAME).exists():
        return path.resolve().parent.name.partition(":")[0]
    spec = _read_json_document(path.with_name(_SPEC_FILENAME))
    argument_by_name = spec["scenario_spec"].get("args", {})
    arguments = ",".join(f"{name}={value}" for name, value in sorted(argument_by_name.items()))
    return f"{spec['name'].partition(':')[0]}:{arguments}".removesuffix(":")


def _parse_prompt(state: Record, scenario: str) -> Prompt:
    instance = state["instance"]
    correct_answers = [
        reference["output"]["text"]
        for reference in instance["references"]
        if "correct" in reference["tags"]
    ]
    choices = tuple(state.get("output_mapping", {}).values())
    if choices:
        correct_answers = [ascii_uppercase[choices.index(text)] for text in correct_answers]
    # A prompt has one reference, so several short correct answers need a regex rule.
    needs_rule = (
        len(set(correct_answers)) > 1
        and max(map(len, correct_answers)) <= _MAX_SHORT_ANSWER_CHARACTERS
    )
    alternatives = "|".join(re.escape(text.strip()) for text in correct_answers)
    return Prompt(
        turns=(instance["input"]["text"],),
        id=f"{scenario}/{instance['id']}",
        choices=choices,
        categories=(scenario,),
        reference=correct_answers[0] if correct_answers else None,
        rules=(Rule("regex", rf"(?i)^\W*(?:{alternatives})\W*$"),) if needs_rule else (),
    )


def _parse_reply(result: dict[str, Any]) -> Reply:
    """Parse the first completion in `result`, which is the one that HELM scores."""
    completion = result["completions"][0]
    is_truncated = completion.get("finish_reason", {}).get("reason") == "length"
    return Reply(
        completion["text"],
        thinking=completion.get("thinking", {}).get("text", ""),
        finish_reason="length" if is_truncated else "stop",
        latency=result.get("request_time"),
    )
