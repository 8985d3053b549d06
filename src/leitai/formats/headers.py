"""Matching of a table's source columns to Leitai's canonical column names."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

from leitai.core.errors import InputError
from leitai.core.vote_table import STYLE_COLUMNS
from leitai.formats.table import Table, quote_value

ColumnAliases = Mapping[str, Sequence[str]]
"""The aliases of each canonical name, in order of precedence."""


VOTE_COLUMNS: ColumnAliases = {
    "model_a": ("model_1", "left", "left_model", "model_left", "generator_1"),
    "model_b": ("model_2", "right", "right_model", "model_right", "generator_2"),
    "winner": ("vote", "verdict"),
    "winner_model_a": (),
    "winner_model_b": (),
    "winner_tie": (),
    "outcome": (),
    "count": (),
    "weight": (),
    "battle_id": ("id",),
    "voter": ("voter_id", "worker", "worker_id", "user_id", "annotator", "rater"),
    "judge": (),
    "prompt_id": ("question_id",),
    "category": (),
    "language": (),
    "time": ("tstamp", "timestamp", "created_at"),
    "source": ("judge_model",),
    "excluded": (),
    "doubt": (),
    "anony": (),
    "selection_probability": (),
    "seconds": (),
    "prompt": ("question", "instruction"),
    "response_a": ("answer_a", "output_a", "response_1", "answer_1", "output_1"),
    "response_b": ("answer_b", "output_b", "response_2", "answer_2", "output_2"),
    **dict.fromkeys(STYLE_COLUMNS, ()),
}

PROMPT_COLUMNS: ColumnAliases = {
    "prompt": ("turns", "messages", "question", "instruction", "input", "text", "prompts"),
    "id": ("prompt_id", "question_id", "uid", "task_id", "realidx"),
    "system": ("system_prompt",),
    "context": (),
    "choices": ("options",),
    "category": ("categories",),
    "reference": ("reference_answer", "answer_idx", "expected", "expected_answer"),
    "language": (),
    "expectation": (),
    "rules": (),
    "tests": (),
}

ANSWER_COLUMNS: ColumnAliases = {
    "model": ("model_id", "model_name", "generator"),
    "answer": ("response", "output", "completion"),
}


@lru_cache(maxsize=1024)
def normalize_header(name: str) -> str:
    """Casefold `name` and remove its spaces and punctuation, so that its spellings are equal."""
    return re.sub(r"[\W_]+", "", name).casefold()


def map_columns(
    table: Table,
    aliases: ColumnAliases,
    column_overrides: Mapping[str, str],
    reserved_columns: Iterable[str] = (),
) -> dict[str, str]:
    """Map canonical names to source columns of `table`, by `column_overrides` or else `aliases`.

    An empty override leaves its canonical name unmapped, so that an unrelated column with that
    name is ignored. No alias matches one of `reserved_columns`.
    """
    column_mapping = {
        canonical_name: _resolve_override(table, source_column, canonical_name)
        for canonical_name, source_column in column_overrides.items()
        if source_column
    }
    used_columns = {*column_mapping.values(), *reserved_columns}
    columns_by_header: dict[str, list[str]] = {}
    for column in table.columns:
        if column not in used_columns:
            columns_by_header.setdefault(normalize_header(column), []).append(column)
    for canonical_name, alias_names in aliases.items():
        headers = map(normalize_header, (canonical_name, *alias_names))
        matches = next(filter(None, map(columns_by_header.get, headers)), None)
        if matches and canonical_name not in column_overrides:
            column_mapping[canonical_name] = _require_single_column(table, matches, canonical_name)
    return column_mapping


def resolve_covariate_column(table: Table, covariate: str) -> str:
    """Return the source column of `table` that holds `covariate`."""
    if matches := _find_matching_columns(table, covariate):
        return _require_single_column(table, matches, covariate)
    raise InputError(
        "{origin} has no column {column} for the covariate. Its columns are {columns}.",
        code="covariate_column_not_found",
        origin=table.origin,
        column=quote_value(covariate),
        columns=format_names(table.columns),
    )


def validate_column_mapping(column_overrides: Mapping[str, str], aliases: ColumnAliases) -> None:
    """Raise unless every key of `column_overrides` is a canonical name in `aliases`."""
    if unknown_names := column_overrides.keys() - aliases.keys():
        raise InputError(
            "A column cannot be mapped to {names}. Put the canonical name first and the source "
            "column second, as in --column model_a=COLUMN. The canonical names are "
            "{canonical_names}.",
            code="canonical_name_unknown",
            names=format_names(sorted(unknown_names)),
            canonical_names=list(aliases),
        )


def build_missing_column_error(table: Table, missing_names: Sequence[str]) -> InputError:
    """Build the error for required canonical names that match no column of `table`."""
    return InputError(
        "{origin} has no column for {missing_names}. Its columns are {columns}. "
        "Rename one, or map it with --column {first_name}=COLUMN.",
        code="required_column_missing",
        origin=table.origin,
        missing_names=list(missing_names),
        columns=format_names(table.columns),
        first_name=missing_names[0],
    )


def format_names(names: Iterable[str]) -> str:
    """Format the first 20 non-empty `names` as a quoted list for a message."""
    quoted_names = [quote_value(name) for name in names if name]
    return ", ".join(quoted_names[:20] + ["..."] * (len(quoted_names) > 20)) or "none"


def score_header_row(cells: Sequence[str], mapped_columns: Iterable[str]) -> int:
    """Score `cells` as a header row: 2 with two recognized names, 1 with a prompt column, else 0.

    The source columns in `mapped_columns` are recognized in addition to the built-in names.
    """
    headers = set(map(normalize_header, cells))
    recognized_names = _collect_column_names(VOTE_COLUMNS, PROMPT_COLUMNS, ANSWER_COLUMNS)
    if len(headers & set(map(normalize_header, {*recognized_names, *mapped_columns}))) >= 2:
        return 2
    return int(not headers.isdisjoint(("prompt", *PROMPT_COLUMNS["prompt"])))


def _collect_column_names(*alias_tables: ColumnAliases) -> set[str]:
    return {
        name
        for aliases in alias_tables
        for canonical_name, alias_names in aliases.items()
        for name in (canonical_name, *alias_names)
    }


def _resolve_override(table: Table, source_column: str, canonical_name: str) -> str:
    """Return the spelling in `table` of the `source_column` that the user mapped."""
    if matches := _find_matching_columns(table, source_column):
        return _require_single_column(table, matches, canonical_name)
    raise InputError(
        "{origin} has no column {column} for {canonical_name}. Its columns are {columns}.",
        code="mapped_column_not_found",
        origin=table.origin,
        column=quote_value(source_column),
        canonical_name=canonical_name,
        columns=format_names(table.columns),
    )


def _find_matching_columns(table: Table, name: str) -> list[str]:
    """Return the columns that equal `name`, or else those that equal it after normalization."""
    return [column for column in table.columns if column == name] or [
        column for column in table.columns if normalize_header(column) == normalize_header(name)
    ]


def _require_single_column(table: Table, matches: Sequence[str], name: str) -> str:
    if len(matches) > 1:
        raise InputError(
            "the columns {columns} all match {name}. Keep one, and remove or rename the others.",
            code="column_ambiguous",
            columns=format_names(matches),
            name=name,
        ).add_location(table.origin)
    return matches[0]
