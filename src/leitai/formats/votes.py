"""The reader that converts files, directories and in-memory tables to the vote table."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.formats.cells import RESPONSE_COLUMNS, TEXT_COLUMNS, replace_turn_separators
from leitai.formats.containers import DataFrameTable, RecordListTable, open_table
from leitai.formats.files import InputFile, iter_data_files
from leitai.formats.headers import (
    VOTE_COLUMNS,
    build_missing_column_error,
    format_names,
    map_columns,
    normalize_header,
    resolve_covariate_column,
    validate_column_mapping,
)
from leitai.formats.table import Record, RowBatch, Table, batch_records, locate_errors
from leitai.formats.vote_layouts import VOTE_LAYOUTS, VoteLayout, extract_conversation_texts
from leitai.formats.vote_rows import JUDGE_MODEL_PATTERN, build_vote_table

_REQUIRED_COLUMNS = ("model_a", "model_b", "winner")
# In AutoArena's files, `judge` is the source. In Chatbot Arena's, it is the voter.
_AUTOARENA_COLUMNS = ["prompt", "model_a", "model_b", "response_a", "response_b", "judge", "winner"]
# Published layouts in which only the file name distinguishes a judge's verdicts from human votes.
_JUDGE_IN_FILENAME_SCHEMAS = (
    {"num", "question_id", "model_a", "model_b", "winner"},
    {"id", "prompt", "model_x", "model_y", "winner", "left", "right"},
)


def read_votes(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    covariates: Sequence[str] = (),
    baseline: str | None = None,
    text: bool = True,
) -> pl.DataFrame:
    """Read the vote table from `source`.

    `source` is a file, a directory, `-`, a list of paths, a table or a list of dicts. `columns`
    maps canonical names to source columns. `covariates` names additional numeric columns to keep.
    `baseline` is the opponent in files that omit it. If `text` is false, prompts and responses are
    omitted. The first invalid value raises an `InputError` with its file, row and column.
    """
    return concat_votes(
        read_vote_batches(
            source, columns=columns, covariates=covariates, baseline=baseline, text=text
        )
    )


def read_vote_batches(
    source: Any,
    *,
    columns: Mapping[str, str] | None = None,
    covariates: Sequence[str] = (),
    baseline: str | None = None,
    text: bool = True,
) -> Iterator[pl.DataFrame]:
    """Yield the result of `read_votes` in batches of bounded size.

    The batches may have different columns; `concat_votes` combines them.
    """
    column_overrides = columns or {}
    validate_column_mapping(column_overrides, VOTE_COLUMNS)
    has_votes = False
    origins = []
    for table, file in _open_tables(source, list(column_overrides.values())):
        origins.append(table.origin)
        for votes in read_table_votes(table, file, column_overrides, covariates, baseline, text):
            has_votes = True
            yield replace_turn_separators(votes)
    if not has_votes:
        raise InputError(
            "There are no votes in {origins}.", code="input_without_votes", origins=origins[:5]
        )


def concat_votes(batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Concatenate `batches` into one vote table, and drop the columns that are entirely null."""
    votes = pl.concat(batches, how="diagonal")
    ordered_names = dict.fromkeys(
        [name for name in VOTE_TABLE_SCHEMA if name in votes.columns] + votes.columns
    )
    return pl.DataFrame([votes[name] for name in ordered_names if votes[name].count()])


def is_vote_table(table: Table, column_overrides: Mapping[str, str]) -> bool:
    """Return whether `table` has a known vote layout, or at least one required vote column."""
    required_aliases = {name: VOTE_COLUMNS[name] for name in _REQUIRED_COLUMNS}
    mapped_names = map_columns(table, required_aliases, column_overrides).keys()
    return _detect_layout(table) is not None or not mapped_names.isdisjoint(_REQUIRED_COLUMNS)


def read_table_votes(
    table: Table,
    file: InputFile | None,
    column_overrides: Mapping[str, str],
    covariates: Sequence[str],
    baseline: str | None,
    include_text: bool,
) -> Iterator[pl.DataFrame]:
    """Yield the votes of `table` in batches, with `TURN_SEPARATOR` between the turns of a text.

    `file` is the table's file, if any, whose name may identify the judge.
    """
    if not table.columns:
        return
    covariate_mapping = {name: resolve_covariate_column(table, name) for name in covariates}
    if reserved_names := covariate_mapping.keys() & VOTE_TABLE_SCHEMA.keys():
        raise InputError(
            "{names} is a column of the vote table, so it cannot be a covariate.",
            code="covariate_name_reserved",
            names=format_names(reserved_names),
        )
    layout = None if column_overrides else _detect_layout(table)
    if layout:
        mapping = {name: name for name in (*_REQUIRED_COLUMNS, *layout.optional_columns)}
    else:
        mapping = _map_vote_columns(table, column_overrides, covariate_mapping)
    needs_conversations = "conversation_a" in table.columns and (
        include_text or "prompt_id" not in mapping
    )
    if needs_conversations:
        mapping = {name: name for name in TEXT_COLUMNS} | mapping
    skipped_names: tuple[str, ...] = ()
    if not include_text:
        # Without a `prompt_id` column, the prompt is still needed to derive the id.
        skipped_names = TEXT_COLUMNS if "prompt_id" in mapping else RESPONSE_COLUMNS
    mapping = {name: column for name, column in mapping.items() if name not in skipped_names}
    name_by_unsampled_column = (
        {}
        if layout or table.has_all_columns
        else _map_unsampled_columns(table, {*mapping, *skipped_names, *column_overrides})
    )
    source_columns = list(
        dict.fromkeys([*mapping.values(), *covariate_mapping.values(), *name_by_unsampled_column])
    )
    if layout or needs_conversations:
        records = _flatten_records(table, layout, baseline)
        batches = batch_records(records, source_columns, table.origin)
    else:
        batches = table.iter_batches(source_columns)
    judge = _infer_judge_from_filename(file, table)
    for batch in batches:
        unsampled_mapping = {
            name: column
            for column, name in name_by_unsampled_column.items()
            if batch.frame[column].count()
        }
        batch = _drop_blank_rows(batch, mapping["model_a"])
        if batch.frame.height:
            votes = build_vote_table(
                batch,
                unsampled_mapping | mapping,
                covariate_mapping,
                decimal_mark=table.decimal_mark,
                include_text=include_text,
            )
            if layout and not layout.is_chronological:
                votes = votes.sort("time", maintain_order=True)
            yield votes.with_columns(source=pl.lit(judge, pl.Categorical)) if judge else votes


def _open_tables(
    source: Any, mapped_columns: Sequence[str]
) -> Iterator[tuple[Table, InputFile | None]]:
    """Yield each table in `source` with its file, which is None for an in-memory table."""
    if isinstance(source, str | os.PathLike):
        source = [source]
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if hasattr(source, "columns") or (
        hasattr(source, "__arrow_c_stream__") and hasattr(source, "schema")
    ):
        yield DataFrameTable(source), None
    elif not isinstance(source, Iterable) or isinstance(source, Mapping | bytes):
        raise InputError(
            "Votes cannot be read from {type_name}. "
            "Pass a path, a pandas, Polars or Arrow table, or a list of dicts.",
            code="vote_source_type_unsupported",
            type_name=type(source).__name__,
        )
    elif (items := list(source)) and all(isinstance(item, str | os.PathLike) for item in items):
        for path in items:
            for file in iter_data_files(Path(path).expanduser()):
                yield open_table(file, mapped_columns), file
    else:
        yield RecordListTable(items), None


def _detect_layout(table: Table) -> VoteLayout | None:
    if "winner" in table.columns:
        return None
    return next(
        (layout for layout in VOTE_LAYOUTS if layout.required_keys.issubset(table.columns)), None
    )


def _map_vote_columns(
    table: Table, column_overrides: Mapping[str, str], covariate_mapping: Mapping[str, str]
) -> dict[str, str]:
    """Map canonical names to the source columns of `table`. Raise if a required one is missing."""
    mapping = map_columns(table, VOTE_COLUMNS, column_overrides, covariate_mapping.values())
    if list(table.columns) == _AUTOARENA_COLUMNS:
        mapping.setdefault("source", mapping.pop("judge", "judge"))
    if "winner" in mapping or "winner_model_b" not in mapping:
        mapping.pop("winner_model_a", None)
    derived_names = {"winner"} if mapping.keys() & {"winner_model_a", "outcome"} else set()
    available_names = mapping.keys() | derived_names
    if missing_names := [name for name in _REQUIRED_COLUMNS if name not in available_names]:
        raise build_missing_column_error(table, missing_names)
    return mapping


def _map_unsampled_columns(table: Table, resolved_names: set[str]) -> dict[str, str]:
    """Map each key that could first occur after the sampled records to its canonical name.

    The canonical names in `resolved_names` are skipped.
    """
    sampled_headers = set(map(normalize_header, table.columns))
    return {
        column: canonical_name
        for canonical_name, alias_names in VOTE_COLUMNS.items()
        if canonical_name not in resolved_names and not canonical_name.startswith("winner")
        for column in (canonical_name, *alias_names)
        if normalize_header(column) not in sampled_headers
    }


def _flatten_records(
    table: Table, layout: VoteLayout | None, baseline: str | None
) -> Iterator[tuple[int, Record]]:
    """Yield one flat record per vote, from the records of a `layout` or from conversations."""
    for row_number, record in table.iter_records():
        with locate_errors(table.origin, row_number, layout.name if layout else "battle"):
            votes = (
                list(layout.parse_votes(record, baseline))
                if layout
                else [extract_conversation_texts(record)]
            )
        for vote in votes:
            yield row_number, {**record, **vote}


def _drop_blank_rows(batch: RowBatch, required_column: str) -> RowBatch:
    """Drop the all-null rows of an in-memory table. Any such row is null in `required_column`."""
    if not batch.frame[required_column].has_nulls() or batch.origin != DataFrameTable.origin:
        return batch
    return batch.filter_rows(
        batch.frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series()
    )


def _infer_judge_from_filename(file: InputFile | None, table: Table) -> str | None:
    if (
        file
        and set(table.columns) in _JUDGE_IN_FILENAME_SCHEMAS
        and re.match(JUDGE_MODEL_PATTERN, file.stem)
    ):
        return re.sub(r"(-crowd)?-comparisons$", "", file.stem)
    return None
