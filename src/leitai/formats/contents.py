"""The reader that detects whether each file holds votes, answers or prompts."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from importlib.metadata import entry_points
from pathlib import Path

import polars as pl

from leitai.core.errors import InputError
from leitai.core.notes import Note
from leitai.core.records import ImportedAnswer, Prompt
from leitai.formats.answers import find_answer_columns, read_table_answers
from leitai.formats.containers import open_table
from leitai.formats.files import InputFile, iter_data_files
from leitai.formats.headers import (
    ANSWER_COLUMNS,
    PROMPT_COLUMNS,
    VOTE_COLUMNS,
    format_names,
    map_columns,
    validate_column_mapping,
)
from leitai.formats.prompt_sets import read_table_prompts, read_text_prompts
from leitai.formats.votes import concat_votes, is_vote_table, read_table_votes


@dataclass(frozen=True)
class Contents:
    """The data read from files. `votes` has one vote table per file; `notes` are for the user."""

    prompts: list[Prompt] = field(default_factory=list)
    answers: list[ImportedAnswer] = field(default_factory=list)
    votes: list[pl.DataFrame] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


FormatReader = Callable[[Path], Contents | None]
"""An entry point of the group `leitai.formats`. It returns None for a file in another format."""


def read_path(
    path: Path, *, columns: Mapping[str, str] | None = None, baseline: str | None = None
) -> Contents:
    """Read the votes, answers and prompts in the file or directory tree at `path`.

    `columns` and `baseline` are as in `read_votes`. Any invalid file raises an `InputError`.
    """
    validate_column_mapping(columns or {}, {**VOTE_COLUMNS, **PROMPT_COLUMNS, **ANSWER_COLUMNS})
    contents = _read_files(path, lambda file: _detect_and_read_file(file, columns or {}, baseline))
    if contents.prompts or contents.answers or contents.votes:
        return contents
    if contents.notes:
        raise InputError(
            "There are no votes, answers or prompts in {path}. {notes}",
            code="input_without_data_with_notes",
            path=path,
            notes=" ".join(contents.notes),
        )
    raise InputError(
        "There are no votes, answers or prompts in {path}.", code="input_without_data", path=path
    )


def read_prompts(path: Path) -> list[Prompt]:
    """Read the prompts in the file or directory `path`. An `answer` column is the reference."""
    prompts = _read_files(path, _read_prompt_file).prompts
    if not prompts:
        raise InputError("There are no prompts in {path}.", code="input_without_prompts", path=path)
    return prompts


def _read_files(path: Path, fallback_reader: Callable[[InputFile], Contents]) -> Contents:
    """Read each file at `path` with the first plugin that accepts it, or `fallback_reader`."""
    # Third-party plugins come first, so that they can override a built-in format.
    plugins = sorted(
        entry_points(group="leitai.formats"), key=lambda entry: entry.module.startswith("leitai.")
    )
    readers: list[FormatReader] = [plugin.load() for plugin in plugins]
    results = []
    for file in iter_data_files(Path(path)):
        plugin_results = (reader(file.path) for reader in readers)
        results.append(next(filter(None, plugin_results), None) or fallback_reader(file))
    prompt_by_repr = {repr(prompt): prompt for result in results for prompt in result.prompts}
    return Contents(
        prompts=list(prompt_by_repr.values()),
        answers=_assign_sample_indices([answer for result in results for answer in result.answers]),
        votes=[votes for result in results for votes in result.votes],
        notes=list(dict.fromkeys(note for result in results for note in result.notes)),
    )


def _detect_and_read_file(
    file: InputFile, column_overrides: Mapping[str, str], baseline: str | None
) -> Contents:
    """Read `file` as votes, answers or prompts, according to its columns."""
    if not column_overrides and (prompts := read_text_prompts(file)) is not None:
        return Contents(prompts=prompts)
    table = open_table(file, list(column_overrides.values()))
    if not table.columns:
        return Contents(notes=[Note("{file} is empty.", code="file_empty", file=file.name)])
    if is_vote_table(table, column_overrides):
        if batches := list(
            read_table_votes(table, file, column_overrides, (), baseline, include_text=True)
        ):
            return Contents(votes=[concat_votes(batches)])
        note = Note("{file} holds no votes.", code="file_without_votes", file=file.name)
        return Contents(notes=[note])
    table.scan_all_columns()
    if column_mapping := find_answer_columns(table, column_overrides):
        answers = list(read_table_answers(table, column_mapping, default_model=file.stem))
        if "model" in column_mapping:
            return Contents(answers=answers)
        note = Note(
            "{file} has no model column, so its answers are attributed to {model}.",
            code="model_inferred_from_file_name",
            file=file.name,
            model=file.stem,
        )
        return Contents(answers=answers, notes=[note])
    if "prompt" in map_columns(table, PROMPT_COLUMNS, column_overrides):
        return Contents(prompts=read_table_prompts(table, column_overrides))
    raise InputError(
        "{file} is not a file of votes (model_a, model_b, winner), answers (prompt, model, "
        "answer) or prompts (prompt). Its columns are {columns}. "
        "Rename them, map them with --column NAME=COLUMN, or omit the file.",
        code="file_kind_unrecognized",
        file=file.name,
        columns=format_names(table.columns),
    )


def _read_prompt_file(file: InputFile) -> Contents:
    prompts = read_text_prompts(file)
    return Contents(
        prompts=read_table_prompts(open_table(file), {}) if prompts is None else prompts
    )


def _assign_sample_indices(answers: list[ImportedAnswer]) -> list[ImportedAnswer]:
    """Number each model's `answers` to the same prompt from 0, in input order."""
    sample_counts: Counter[tuple[str, str]] = Counter()
    indexed_answers = []
    for answer in answers:
        key = answer.model, answer.prompt if isinstance(answer.prompt, str) else answer.prompt.key
        indexed_answers.append(replace(answer, sample=sample_counts[key]))
        sample_counts[key] += 1
    return indexed_answers
