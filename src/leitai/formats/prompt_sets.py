"""The reader for prompt sets: tables, and text files with one prompt per line."""

import re
from collections.abc import Callable, Mapping
from dataclasses import fields
from string import ascii_uppercase
from typing import Any, get_args, get_type_hints

from leitai.core.errors import InputError
from leitai.core.records import Prompt, Rule, UnitTests
from leitai.formats.cells import extract_message_text, group_by_role, parse_json_cell
from leitai.formats.files import InputFile
from leitai.formats.headers import (
    ANSWER_COLUMNS,
    PROMPT_COLUMNS,
    format_names,
    map_columns,
    normalize_header,
    score_header_row,
)
from leitai.formats.table import Record, Table, locate_errors, quote_value, to_cell_text

_RULE_KINDS = get_args(get_type_hints(Rule)["kind"])


def read_text_prompts(file: InputFile) -> list[Prompt] | None:
    """Read each distinct line of a `.txt` file as a prompt.

    Return None if `file` has another suffix, or if it contains a table.
    """
    if file.suffix != ".txt":
        return None
    with file.open_text() as text:
        first_line = next((line for line in text if line.strip()), "")
        if "\0" in first_line:
            raise file.build_encoding_error()
        if first_line.lstrip().startswith('{"') or any(
            score_header_row(first_line.split(separator), ()) == 2 for separator in "\t,;"
        ):
            return None
        lines = dict.fromkeys(line.strip() for line in (first_line, *text))
    return [Prompt((line,)) for line in lines if line]


def read_table_prompts(table: Table, column_overrides: Mapping[str, str]) -> list[Prompt]:
    """Read the prompts in `table`: a plain table, or an MT-Bench, Arena-Hard or MedQA file."""
    table.scan_all_columns()
    aliases = dict(PROMPT_COLUMNS)
    if "model" not in map_columns(table, ANSWER_COLUMNS, {}):
        aliases["reference"] = (*aliases["reference"], "answer")
    column_mapping = map_columns(table, aliases, column_overrides)
    if "prompt" not in column_mapping:
        raise InputError(
            "{origin} has no column named prompt. Its columns are {columns}.",
            code="prompt_column_missing",
            origin=table.origin,
            columns=format_names(table.columns),
        )
    return collect_prompts(table, lambda record: parse_prompt(record, column_mapping))


def collect_prompts(table: Table, parse_record: Callable[[Record], Prompt]) -> list[Prompt]:
    """Convert each record of `table` with `parse_record`, and drop duplicate prompts."""
    first_occurrences: dict[object, tuple[int, Prompt]] = {}
    for row_number, record in table.iter_records():
        with locate_errors(table.origin, row_number, "prompt"):
            prompt = parse_record(record)
            first_row_number, first_prompt = first_occurrences.setdefault(
                prompt.id or (repr(prompt),), (row_number, prompt)
            )
            if first_prompt != prompt:
                raise InputError(
                    "the id {prompt_id} belongs to another prompt, in row {row_number}. "
                    "Use a unique id for each prompt.",
                    code="prompt_file_duplicate_id",
                    prompt_id=quote_value(prompt.id),
                    row_number=first_row_number,
                )
    return [prompt for _, prompt in first_occurrences.values()]


def parse_prompt(record: Record, column_mapping: Mapping[str, str]) -> Prompt:
    """Parse `record` as a prompt. `column_mapping` maps names of `PROMPT_COLUMNS` to its keys."""
    cells = {name: record.get(column) for name, column in column_mapping.items()}
    system, turns = _parse_turns(record, column_mapping["prompt"])
    choice_by_label = _parse_choices(parse_json_cell(cells.get("choices")))
    return Prompt(
        turns=turns,
        id=parse_name(cells.get("id")),
        system=_parse_text_cell(cells.get("system")) or system,
        context=_parse_text_cell(cells.get("context")),
        choices=tuple(choice_by_label.values()),
        categories=_parse_categories(cells.get("category"), column_mapping.get("category", "")),
        language=parse_name(cells.get("language")),
        reference=_parse_reference(cells.get("reference"), choice_by_label),
        expectation=_parse_text_cell(cells.get("expectation")),
        rules=tuple(map(_parse_rule, _parse_list_cell(cells.get("rules")))),
        tests=_parse_unit_tests(parse_json_cell(cells.get("tests"))),
    )


def parse_name(value: Any) -> str | None:
    """Convert an id or name `value` to stripped text, so that 81, 81.0 and "81" are equal."""
    return (to_cell_text(value) or "").strip() or None


def _parse_text_cell(value: Any) -> str | None:
    """Convert `value` to text. The items of a list, such as passages, become paragraphs."""
    paragraphs = map(to_cell_text, value if isinstance(value, list) else [value])
    return "\n\n".join(text for text in paragraphs if text and text.strip()) or None


def _parse_list_cell(value: Any) -> list[Any]:
    """Parse `value` as a list. A non-empty scalar becomes a list of one item."""
    value = parse_json_cell(value)
    return value if isinstance(value, list) else [value] if parse_name(value) else []


def _parse_turns(record: Record, prompt_column: str) -> tuple[str | None, tuple[str, ...]]:
    """Return the system message, if any, and the user turns of `record`."""
    # One file may mix single prompts and conversations, under different keys.
    candidate_columns = (prompt_column, "turns", "messages")
    column = next(
        (name for name in candidate_columns if record.get(name) not in (None, "")), prompt_column
    )
    value = record.get(column)
    if normalize_header(column) in ("turns", "messages"):
        value = parse_json_cell(value)
    items = value if isinstance(value, list) else [value]
    system = None
    if any(isinstance(item, dict) and item.keys() & {"role", "from"} for item in items):
        texts_by_role = group_by_role(items)
        system, items = _parse_text_cell(texts_by_role["system"]), texts_by_role["user"]
    turns = tuple(map(extract_message_text, items))
    if not turns or not all(turn.strip() for turn in turns):
        raise InputError(
            "the prompt in column {column} is empty. Fill it in, or remove the row.",
            code="prompt_cell_empty",
            column=quote_value(prompt_column),
        )
    return system, turns


def _parse_categories(value: Any, column: str) -> tuple[str, ...]:
    """Parse `value` as categories. A string is split only if `column` is named `categories`."""
    value = parse_json_cell(value)
    if isinstance(value, str) and normalize_header(column) == "categories":
        value = re.split("[,;|]", value)
    return tuple(dict.fromkeys(filter(None, map(parse_name, _parse_list_cell(value)))))


def _parse_choices(value: Any) -> dict[str, str]:
    """Parse `value` into choices by label. The labels are a dict's keys, or else A, B, C."""
    if isinstance(value, str):
        value = [line for line in value.splitlines() if line.strip()] or None
    if value is None or value in ([], {}):
        return {}
    if not isinstance(value, list | dict) or not 2 <= len(value) <= len(ascii_uppercase):
        raise InputError(
            'found the choices {value}. Provide 2 to 26, as ["one", "two"] or one per line.',
            code="prompt_choices_invalid",
            value=quote_value(value),
        )
    if isinstance(value, dict):
        return {
            label: extract_message_text(text) for label, text in value.items() if text is not None
        }
    choices = dict(zip(ascii_uppercase, map(extract_message_text, value), strict=False))
    unprefixed_choices = {
        label: re.sub(rf"^\s*\(?{label}[.)、]\s*", "", text) for label, text in choices.items()
    }
    are_all_prefixed = all(unprefixed_choices[label] != text for label, text in choices.items())
    return unprefixed_choices if are_all_prefixed else choices


def _parse_reference(value: Any, choice_by_label: Mapping[str, str]) -> str | None:
    """Parse the reference `value`. With choices, convert a choice's label or text to its letter."""
    text = _parse_text_cell(value)
    if not choice_by_label or text is None:
        return text
    # A small integer could also be a 0-based or 1-based index, so it matches only a label.
    could_be_index = isinstance(value, int) and 0 <= value <= len(choice_by_label)
    for candidates in (choice_by_label.keys(), () if could_be_index else choice_by_label.values()):
        normalized_candidates = [candidate.strip().casefold() for candidate in candidates]
        for reference in (text.strip().casefold(), text.strip(" ().").casefold()):
            if reference in normalized_candidates:
                return ascii_uppercase[normalized_candidates.index(reference)]
    raise InputError(
        "found the reference {value}. Use one of {labels}.",
        code="prompt_reference_not_a_choice",
        value=quote_value(value),
        labels=format_names(choice_by_label),
    )


def _parse_rule(spec: Any) -> Rule:
    """Parse `"exact"`, `{"contains": "Paris"}` or `{"kind": "contains", "value": "Paris"}`."""
    kind, value = spec.strip() if isinstance(spec, str) else None, None
    if isinstance(spec, dict):
        non_null_fields = {key: item for key, item in spec.items() if item is not None}
        if "kind" in non_null_fields and non_null_fields.keys() <= {"kind", "value"}:
            kind, value = non_null_fields["kind"], non_null_fields.get("value")
        elif len(non_null_fields) == 1:
            ((kind, value),) = non_null_fields.items()
    if kind not in _RULE_KINDS:
        raise InputError(
            'found the rule {value}. Write a rule as {{"kind": "contains", "value": "Paris"}}; '
            "the kinds are {kinds}.",
            code="prompt_rule_invalid",
            value=quote_value(spec),
            kinds=_RULE_KINDS,
        )
    return Rule(kind, value)  # type: ignore[arg-type]


def _parse_unit_tests(spec: Any) -> UnitTests | None:
    """Parse `spec`: one test case, a list of cases, or a dict of the fields of `UnitTests`."""
    if not isinstance(spec, dict):
        cases = tuple(map(extract_message_text, _parse_list_cell(spec)))
        return UnitTests(cases) if cases else None
    field_names = [field.name for field in fields(UnitTests)]
    if spec.keys() - field_names or not spec.get("cases"):
        raise InputError(
            "found tests with {keys}. Provide a list of cases, or an object with {field_names}, "
            "of which only cases is required.",
            code="prompt_tests_invalid",
            keys=format_names(spec),
            field_names=field_names,
        )
    texts = {
        key: extract_message_text(value) for key, value in spec.items() if value and key != "cases"
    }
    return UnitTests(tuple(map(extract_message_text, _parse_list_cell(spec["cases"]))), **texts)
