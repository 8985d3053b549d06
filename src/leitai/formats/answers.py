"""The reader for externally generated answers.

It reads plain tables and the files of AlpacaEval, AutoArena, Arena-Hard, MT-Bench and HumanEval.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from leitai.core.errors import InputError
from leitai.core.records import Answer, ImportedAnswer, Prompt, Reply
from leitai.formats.cells import extract_message_text, group_by_role, parse_json_cell
from leitai.formats.headers import (
    ANSWER_COLUMNS,
    PROMPT_COLUMNS,
    build_missing_column_error,
    map_columns,
    normalize_header,
)
from leitai.formats.prompt_sets import parse_name, parse_prompt
from leitai.formats.table import Record, Table, locate_errors, quote_value

_COLUMN_ALIASES = {**PROMPT_COLUMNS, **ANSWER_COLUMNS, "category": ("categories", "dataset")}
_SAMPLING_TYPE_BY_KEY = {"temperature": float, "top_p": float, "max_tokens": int}
_LLMFAO_COLUMNS = {"name", "result", "prompt", "api_id"}


def find_answer_columns(table: Table, column_overrides: Mapping[str, str]) -> dict[str, str] | None:
    """Map canonical names to the columns of `table`, or return None if it holds no answers."""
    if _LLMFAO_COLUMNS.issubset(table.columns):
        return {"model": "name", "answer": "result", "id": "prompt"}
    column_mapping = map_columns(table, _COLUMN_ALIASES, column_overrides)
    if "answer" not in column_mapping:
        if "model" not in column_mapping:
            return None
        if "choices" in column_mapping:
            column_mapping["answer"] = column_mapping.pop("choices")
        elif normalize_header(column_mapping.get("prompt", "")) == "messages":
            column_mapping["answer"] = column_mapping["prompt"]
        elif "prompt" in column_mapping or "id" in column_mapping:
            raise build_missing_column_error(table, ["answer"])
        else:
            return None
    elif (
        normalize_header(column_mapping["answer"]) == "answer"
        and "choices" in column_mapping
        and "model" not in column_mapping
    ):
        return None  # `answer` is the correct option of a multiple-choice question.
    if "prompt" not in column_mapping and "id" not in column_mapping:
        raise build_missing_column_error(table, ["prompt"])
    if "prompt" in column_mapping and normalize_header(column_mapping.get("id", "")) == "id":
        # A plain `id` may identify the answer instead, and the text identifies the prompt.
        del column_mapping["id"]
    return column_mapping


def read_table_answers(
    table: Table, column_mapping: Mapping[str, str], default_model: str
) -> Iterator[ImportedAnswer]:
    """Yield the answers in `table`. They belong to `default_model` if it has no model column."""
    for row_number, record in table.iter_records():
        with locate_errors(table.origin, row_number, "answer"):
            model = (
                parse_name(record.get(column_mapping["model"]))
                if "model" in column_mapping
                else default_model
            )
            if model is None:
                raise InputError(
                    "column {column} is empty. Specify the model.",
                    code="answer_model_missing",
                    column=quote_value(column_mapping["model"]),
                )
            prompt = _parse_prompt_or_id(record, column_mapping)
            answers = [
                _build_answer(replies, prompt)
                for replies in _parse_samples(record, column_mapping["answer"], prompt)
            ]
            sampling = {
                name: value_type(float(value))
                for name, value_type in _SAMPLING_TYPE_BY_KEY.items()
                if (value := parse_name(record.get(name))) is not None
            }
        yield from (ImportedAnswer(model, prompt, answer, sampling=sampling) for answer in answers)


def _parse_prompt_or_id(record: Record, column_mapping: Mapping[str, str]) -> Prompt | str:
    if "prompt" not in column_mapping:
        if (prompt_id := parse_name(record.get(column_mapping["id"]))) is None:
            raise InputError(
                "column {column} is empty. Specify the prompt's id.",
                code="answer_prompt_id_missing",
                column=quote_value(column_mapping["id"]),
            )
        return prompt_id
    prompt = parse_prompt(record, column_mapping)
    # Arena-Hard's system message is a setting of the model, not part of the prompt.
    return replace(prompt, system=None) if "uid" in record else prompt


def _parse_samples(record: Record, column: str, prompt: Prompt | str) -> list[list[Any]]:
    """Return the replies of each answer in `column` of `record`, one per turn of `prompt`."""
    value = record[column]
    if normalize_header(column) == "messages":
        return [group_by_role(value)["assistant"]]
    if normalize_header(column) == "choices":
        return [choice["turns"] for choice in parse_json_cell(value)]
    if isinstance(prompt, Prompt) and len(prompt.turns) > 1:
        value = parse_json_cell(value)
    return [value if isinstance(value, list) else [value]]


def _build_answer(replies: list[Any], prompt: Prompt | str) -> Answer:
    if isinstance(prompt, Prompt) and len(replies) != len(prompt.turns):
        raise InputError(
            "found {reply_count} {reply_count:reply|replies} to a prompt of {turn_count} "
            "{turn_count:turn|turns}. Provide one reply per turn, and put each additional sample "
            "in a separate row.",
            code="answer_reply_count_mismatch",
            reply_count=len(replies),
            turn_count=len(prompt.turns),
        )
    return Answer(tuple(Reply(extract_message_text(reply)) for reply in replies))
