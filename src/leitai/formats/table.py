"""The interface that all input formats share: named columns, read in batches or as records."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import polars as pl

from leitai.core.errors import InputError

Record = Mapping[str, Any]

_MAX_BATCH_ROWS = 100_000
_MAX_BATCH_CHARACTERS = 16_000_000


class InvalidCell(NamedTuple):
    """A cell that failed validation, formatted for an error message."""

    location: str
    quoted_value: str


@dataclass(frozen=True)
class RowBatch:
    """Rows of the table named `origin`, with the `row_numbers` that the user sees in it."""

    frame: pl.DataFrame
    row_numbers: Sequence[int]
    origin: str

    def find_invalid_cell(self, is_invalid: pl.Series, column: str) -> InvalidCell | None:
        """Return the cell of `column` in the first row where `is_invalid` is true, if any."""
        if not is_invalid.any():
            return None
        index = is_invalid.arg_true()[0]
        value = self.frame[column][index]
        value = value.to_list() if isinstance(value, pl.Series) else value
        row_location = format_row_location(self.origin, self.row_numbers[index])
        return InvalidCell(
            f"{row_location}, column {quote_value(column)}",
            quote_value("" if value is None else value),
        )

    def filter_rows(self, mask: pl.Series) -> RowBatch:
        """Return the rows where `mask` is true, with their original row numbers."""
        if mask.all():
            return self
        row_numbers = [self.row_numbers[index] for index in mask.arg_true()]
        return replace(self, frame=self.frame.filter(mask), row_numbers=row_numbers)


class Table(ABC):
    """The rows of a file or an in-memory object, which are read on demand."""

    origin: str
    """The name of the table in messages."""
    columns: Sequence[str]
    decimal_mark: str | None = "."
    """The decimal separator of numbers stored as text. None if the format does not define one."""
    has_all_columns = True
    """False if later rows may have columns that `columns` does not list."""

    def scan_all_columns(self) -> None:  # noqa: B027
        """Make `columns` complete, at the cost of reading every row."""

    @abstractmethod
    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        """Yield the values of `columns` in batches of bounded size."""

    def iter_records(self) -> Iterator[tuple[int, Record]]:
        """Yield the row number and the values of each row."""
        for batch in self.iter_batches(self.columns):
            yield from zip(batch.row_numbers, batch.frame.iter_rows(named=True), strict=True)


def batch_records(
    records: Iterable[tuple[int, Record]], columns: Sequence[str], origin: str
) -> Iterator[RowBatch]:
    """Group the numbered `records` into batches that hold `columns` as strings."""
    row_numbers: list[int] = []
    values_by_column: dict[str, list[Any]] = {column: [] for column in columns}
    character_count = 0
    for row_number, record in records:
        row_numbers.append(row_number)
        for column, values in values_by_column.items():
            values.append(value := record.get(column))
            if type(value) is str:
                character_count += len(value)
        if len(row_numbers) == _MAX_BATCH_ROWS or character_count > _MAX_BATCH_CHARACTERS:
            yield RowBatch(build_string_frame(values_by_column), row_numbers, origin)
            row_numbers, character_count = [], 0
            values_by_column = {column: [] for column in columns}
    if row_numbers:
        yield RowBatch(build_string_frame(values_by_column), row_numbers, origin)


def build_string_frame(values_by_column: Mapping[str, Sequence[Any]]) -> pl.DataFrame:
    """Build a frame of string columns from Python values of any types."""
    return pl.DataFrame(
        [build_string_column(values).alias(name) for name, values in values_by_column.items()]
    )


def build_string_column(values: Sequence[Any]) -> pl.Series:
    """Build a string column from `values`, which may have mixed types."""
    # Polars infers the type from the first value, and raises for a later one that is not a string.
    if isinstance(next((value for value in values if value is not None), ""), str):
        with suppress(TypeError, ValueError):
            return pl.Series(values, dtype=pl.String)
    return pl.Series([to_cell_text(value) for value in values], dtype=pl.String)


def to_cell_text(value: Any) -> str | None:
    """Convert `value` to the text of a CSV cell, or to None if it is None or NaN.

    A lone surrogate becomes "?", not U+FFFD as in `sanitize_text`: stored prompt ids are hashes of
    this text.
    """
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return None
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict | bool):
        value = json.dumps(value, ensure_ascii=False, default=str)
    text = str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def quote_value(value: object) -> str:
    """Quote `value` for a message, in at most 80 characters, with control characters escaped."""
    text = repr(value if isinstance(value, int | float | list | dict) else str(value))
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def format_row_location(origin: str, row_number: int | None) -> str:
    """Format the location of a row of `origin`, or of all of it if `row_number` is None."""
    return origin if row_number is None else f"{origin}, row {row_number}"


@contextmanager
def locate_errors(origin: str, row_number: int | None, record_type: str) -> Iterator[None]:
    """Raise any error from parsing one record as an `InputError` with the record's location.

    `record_type` names the expected structure, such as "prompt" or "FastChat log".
    """
    try:
        yield
    except InputError as error:
        raise error.add_location(format_row_location(origin, row_number)) from None
    except KeyError as error:
        raise InputError(
            "this {record_type} lacks the field {field}.",
            code="record_field_missing",
            record_type=record_type,
            field=str(error),
        ).add_location(format_row_location(origin, row_number)) from None
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InputError(
            "this {record_type} has a malformed field ({reason}).",
            code="record_field_malformed",
            record_type=record_type,
            reason=str(error),
        ).add_location(format_row_location(origin, row_number)) from None
