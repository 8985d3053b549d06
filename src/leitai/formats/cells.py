"""Parsing of cell values: names, booleans, numbers, timestamps and chat messages.

The column functions accept any dtype, since a file may store typed values or text.
"""

import ast
import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Final

import numpy as np
import polars as pl
from numpy.typing import NDArray

from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.formats.table import RowBatch, build_string_column, to_cell_text

RESPONSE_COLUMNS: Final = ("response_a", "response_b")
TEXT_COLUMNS: Final = ("prompt", *RESPONSE_COLUMNS)
TURN_SEPARATOR: Final = "\n \t\t \t  \t\n"
"""Joins the turns in an imported vote's text. It renders as a blank line; exports split on it."""

_NULL_STRINGS = ("", "na", "n/a", "#n/a", "nan", "null", "none")
_TRUE_STRINGS = ("true", "yes", "y", "1", "1.0")
_FALSE_STRINGS = ("false", "no", "n", "0", "0.0", "-", *_NULL_STRINGS)

_YEAR_LAST_DATE_PATTERN = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b,?"
_DATE_FORMATS = ("%Y-%m-%d", "%d %B %Y", "%B %d, %Y", "%B %d %Y", "%d-%b-%y", "%d-%b-%Y")
_TIME_FORMATS = (
    " %H:%M:%S%.f",
    "",
    " %H:%M",
    " %I:%M:%S %p",
    " %I:%M %p",
    " %H:%M:%S%.f%#z",
    " %H:%M%#z",
)
_DATETIME_FORMATS = (
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M:%S%.f",
    *(date_format + time_format for date_format in _DATE_FORMATS for time_format in _TIME_FORMATS),
)
_SPREADSHEET_EPOCH_OFFSET_DAYS = 25_569

_ROLE_BY_ALIAS = {"human": "user", "gpt": "assistant", "model": "assistant", "developer": "system"}


def to_string_column(column: pl.Series) -> pl.Series:
    """Convert `column` to strings. An integer that pandas stored as a float loses its ".0"."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        texts = [to_cell_text(value) for value in column.to_list()]
        return build_string_column(texts).alias(column.name)
    if column.dtype.is_float():
        return column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return column.cast(pl.String)


def to_categorical_column(column: pl.Series) -> pl.Series:
    """Convert `column` to a categorical column of its values as strings."""
    if column.dtype == pl.Categorical():
        return column
    if column.dtype.is_integer():
        distinct_values = column.drop_nulls().unique()
        return column.replace_strict(
            distinct_values, to_string_column(distinct_values).cast(pl.Categorical), default=None
        )
    return to_string_column(column).cast(pl.Categorical)


def map_distinct_values(
    column: pl.Series, transform: Callable[[pl.Series], pl.Series]
) -> pl.Series:
    """Apply `transform` to the strings of `column`, once per distinct value. Nulls stay null."""
    column = to_categorical_column(column)
    codes, distinct_values = column.to_physical(), get_distinct_values(column)
    used_codes = distinct_values.to_physical().to_numpy()
    mapped_values = transform(distinct_values.cast(pl.String))
    if mapped_values.dtype == pl.String:
        mapped_values = mapped_values.cast(pl.Categorical)
        if mapped_values.equals(distinct_values):
            return column
    index_by_code = np.zeros(used_codes[-1] + 1 if len(used_codes) else 0, dtype=np.uint32)
    index_by_code[used_codes] = np.arange(len(used_codes))
    return mapped_values.gather(index_by_code).gather(codes).alias(column.name)


def get_distinct_values(column: pl.Series) -> pl.Series:
    """Return the distinct values of the categorical `column`, possibly with some unused ones."""
    used_codes = _get_used_codes(column.to_physical().drop_nulls().to_numpy())
    return pl.Series(used_codes, dtype=pl.UInt32).cat.to(pl.Categorical())


def strip_to_null(text: pl.Series) -> pl.Series:
    """Strip whitespace from each string in `text`, and replace empty strings with null."""
    text = text.str.strip_chars()
    is_empty = text == ""
    return text.set(is_empty, None) if is_empty.any() else text


def parse_names(column: pl.Series) -> pl.Series:
    """Parse `column` as normalized names. They are strings, so `1.10` and `NA` are unchanged."""
    return map_distinct_values(column, _normalize_names)


def parse_booleans(batch: RowBatch, column: str) -> pl.Series:
    """Parse `column` of `batch` as booleans. An empty cell is null."""
    cells = parse_names(batch.frame[column])
    value_by_text = dict.fromkeys(_TRUE_STRINGS, True) | dict.fromkeys(_FALSE_STRINGS, False)
    values = map_distinct_values(
        cells, lambda text: text.str.to_lowercase().replace_strict(value_by_text, default=None)
    )
    if cell := batch.find_invalid_cell(values.is_null() & cells.is_not_null(), column):
        raise InputError(
            "found {value}. Use true or false, or 1 or 0.",
            code="cell_not_boolean",
            value=cell.quoted_value,
        ).add_location(cell.location)
    return values


def parse_reasons(column: pl.Series, default_reason: str) -> pl.Series:
    """Parse `column` as reasons. True becomes `default_reason`, and false becomes null."""
    reason_by_text = dict.fromkeys(_TRUE_STRINGS, default_reason) | dict.fromkeys(_FALSE_STRINGS)
    return map_distinct_values(
        parse_names(column),
        lambda text: text.str.to_lowercase().replace_strict(reason_by_text, default=text),
    )


def parse_numbers(
    batch: RowBatch, column: str, decimal_mark: str | None, is_integer: bool = False
) -> pl.Series:
    """Parse `column` of `batch` as finite floats. An empty cell is null.

    With `is_integer`, the separator in a value such as `1.200` is a thousands separator.
    """
    cells = batch.frame[column]
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        values = cells.cast(pl.Float64)
        if values.is_finite().all():
            return values
        values = values.fill_nan(None)
    else:
        text = to_string_column(cells)
        values = text.cast(pl.Float64, strict=False).fill_nan(None)
        has_dotted_integer = is_integer and text.str.contains(".", literal=True).any()
        if has_dotted_integer or values.null_count() > text.null_count():
            values = _parse_localized_numbers(batch, column, text, decimal_mark, is_integer)
    if cell := batch.find_invalid_cell(values.is_infinite(), column):
        raise InputError(
            "found {value}. Use a finite number.", code="cell_not_finite", value=cell.quoted_value
        ).add_location(cell.location)
    return values


def parse_datetimes(batch: RowBatch, column: str) -> pl.Series:
    """Parse `column` of `batch` as timestamps. One without a time zone is interpreted as UTC."""
    cells = batch.frame[column]
    if isinstance(cells.dtype, pl.Datetime | pl.Date):
        return cells.cast(VOTE_TABLE_SCHEMA["time"])
    if cells.dtype.is_numeric():
        cells = cells.cast(pl.Float64).fill_nan(None)
        timestamps = _parse_numeric_timestamps(cells)
    else:
        cells = strip_to_null(to_string_column(cells))
        timestamps = _parse_numeric_timestamps(
            cells.str.replace(",", ".").cast(pl.Float64, strict=False)
        )
        timestamps = _parse_datetime_strings(cells, timestamps, _DATETIME_FORMATS[:3])
        if timestamps.null_count() > cells.null_count():
            timestamps = _parse_datetime_strings(
                _normalize_date_order(batch, column, cells), timestamps, _DATETIME_FORMATS
            )
    if cell := batch.find_invalid_cell(timestamps.is_null() & cells.is_not_null(), column):
        raise InputError(
            "found {value}. Write times as 2024-08-13 or 2024-08-13T14:30:00Z, or in Unix seconds.",
            code="cell_not_timestamp",
            value=cell.quoted_value,
        ).add_location(cell.location)
    return timestamps


def parse_json_cell(value: Any) -> Any:
    """Parse a string `value` that holds a list or dict, and return any other `value` unchanged.

    The string may be JSON, or a Python literal as pandas writes it to CSV.
    """
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parser in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(parsed_value := parser(value.strip()), list | dict):
                    return parsed_value
    return value


def extract_message_text(content: Any) -> str:
    """Return the text of a message's `content`: a scalar, a wrapper object or a list of parts."""
    if isinstance(content, list):
        return "".join(map(extract_message_text, content))
    if isinstance(content, dict):
        keys = ("content", "answer", "text", "value")
        return extract_message_text(next((content[key] for key in keys if key in content), None))
    return to_cell_text(content) or ""


def group_by_role(messages: Any) -> dict[str, list[str]]:
    """Group the texts of `messages` by role. `system`, `user` and `assistant` are always keys."""
    texts_by_role: dict[str, list[str]] = {"system": [], "user": [], "assistant": []}
    for message in parse_json_cell(messages):
        role = str(message.get("role") or message["from"]).lower()
        role = _ROLE_BY_ALIAS.get(role, role)
        texts_by_role.setdefault(role, []).append(extract_message_text(message))
    return texts_by_role


def join_turns(column: pl.Series) -> pl.Series:
    """Join each JSON list of turns in `column`, as in Kaggle's files, with `TURN_SEPARATOR`."""
    parsed_cells = [parse_json_cell(cell) for cell in column]
    return build_string_column(
        [
            TURN_SEPARATOR.join(map(extract_message_text, parsed_cell))
            if isinstance(parsed_cell, list)
            else cell
            for parsed_cell, cell in zip(parsed_cells, column, strict=True)
        ]
    )


def replace_turn_separators(votes: pl.DataFrame) -> pl.DataFrame:
    """Replace `TURN_SEPARATOR` in `votes` with a plain blank line, as in the text that is rated."""
    texts = pl.selectors.by_name(*TEXT_COLUMNS, require_all=False)
    return votes.with_columns(texts.str.replace_all(TURN_SEPARATOR, "\n\n", literal=True))


def _get_used_codes(codes: NDArray[np.uint32]) -> NDArray[np.intp]:
    """Return the sorted distinct `codes`, or their whole range if it is narrow, which is faster."""
    if len(codes):
        min_code, max_code = int(codes.min()), int(codes.max())
        if max_code - min_code < len(codes) // 500:
            return np.arange(min_code, max_code + 1)
    return np.flatnonzero(np.bincount(codes))


def _normalize_names(text: pl.Series) -> pl.Series:
    """Remove the invisible differences that would split one pasted name into several models."""
    if (text.str.len_bytes() != text.str.len_chars()).any():
        text = text.str.normalize("NFC").str.replace_all("\u00a0", " ")
        text = text.str.replace_all("[\u00ad\u200b\u200e\u200f\u2060\ufeff]", "")
    return strip_to_null(text.str.strip_chars("\0"))


def _parse_localized_numbers(
    batch: RowBatch, column: str, text: pl.Series, decimal_mark: str | None, is_integer: bool
) -> pl.Series:
    """Parse `text` with decimal commas, thousands separators, percentages, and true or false.

    An ambiguous value such as `1,234` follows the convention of the column's other values.
    """
    text = text.str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    text = text.str.replace("−", "-").replace({"true": "1", "false": "0"})
    text = text.str.replace_all(r"(\d)[ '’](\d{3})", "${1}${2}")
    is_percentage = text.str.ends_with("%")
    text = text.str.strip_suffix("%").str.strip_chars()
    is_comma_grouped = text.str.contains(r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$")
    is_point_grouped = text.str.contains(r"^[+-]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$")
    has_point, has_comma = text.str.contains(r"\."), text.str.contains(",")
    is_ambiguous = text.str.contains(r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$")
    uses_decimal_comma = (
        ~is_ambiguous & (is_point_grouped | (has_comma & ~is_comma_grouped))
    ).any()
    uses_decimal_point = (
        ~is_ambiguous & (is_comma_grouped | (has_point & ~is_point_grouped))
    ).any()
    if is_integer:
        # Only values such as 1.000 and 1,000 are integers under both interpretations.
        has_zero_fraction = text.str.ends_with("000")
        if (
            not (uses_decimal_comma or uses_decimal_point)
            and (decimal_mark is None or (is_ambiguous & has_point).any())
            and (cell := batch.find_invalid_cell(is_ambiguous & has_zero_fraction, column))
        ):
            raise InputError(
                "found {value}. Write it without a thousands separator.",
                code="cell_integer_ambiguous",
                value=cell.quoted_value,
            ).add_location(cell.location)
        is_grouped = is_ambiguous & ~has_zero_fraction
        text = text.str.replace(r"[.,]", "").zip_with(is_grouped.fill_null(False), text)
    elif uses_decimal_comma == uses_decimal_point and (
        cell := batch.find_invalid_cell(is_ambiguous & has_comma, column)
    ):
        raise InputError(
            "found {value}. The comma could be a decimal or a thousands separator. "
            "Write 1.234 or 1234.",
            code="cell_comma_ambiguous",
            value=cell.quoted_value,
        ).add_location(cell.location)
    is_grouped = is_point_grouped & (
        ~is_ambiguous | (uses_decimal_comma and not uses_decimal_point)
    )
    text = text.str.replace_all(r"\.", "").zip_with(is_grouped.fill_null(False), text)
    is_grouped = is_comma_grouped & (~is_ambiguous | (uses_decimal_point or not uses_decimal_comma))
    text = text.str.replace_all(",", "").zip_with(is_grouped.fill_null(False), text)
    values = text.str.replace(",", ".").cast(pl.Float64, strict=False).fill_nan(None)
    if cell := batch.find_invalid_cell(values.is_null() & ~text.is_in(_NULL_STRINGS), column):
        raise InputError(
            "found {value}. Use a number.", code="cell_not_number", value=cell.quoted_value
        ).add_location(cell.location)
    return values / (is_percentage.cast(pl.Float64) * 99 + 1)


def _parse_numeric_timestamps(numbers: pl.Series) -> pl.Series:
    """Convert `numbers` to timestamps. The magnitude implies the unit, for times from 1973 on."""
    number = pl.first()
    microseconds = (
        pl.when(number.is_between(36_526, 73_051))  # Spreadsheet serial days, from 2000 to 2100.
        .then((number - _SPREADSHEET_EPOCH_OFFSET_DAYS).mul(86_400).round() * 1e6)
        .when(number.abs() < 1e11)
        .then(number * 1e6)
        .when(number.is_between(0, 1e14))
        .then(number * 1e3)
        .when(number.is_between(0, 1e17))
        .then(number)
        .when(number.is_between(0, 1e20))
        .then(number / 1e3)
    )
    timestamps = microseconds.round().cast(pl.Int64).cast(VOTE_TABLE_SCHEMA["time"])
    return numbers.to_frame().select(timestamps).to_series()


def _parse_datetime_strings(
    text: pl.Series, timestamps: pl.Series, formats: tuple[str, ...]
) -> pl.Series:
    """Fill the nulls in `timestamps` by parsing `text` with each of `formats` in order."""
    for datetime_format in formats:
        if timestamps.null_count() == text.null_count():
            break
        parsed_times = text.str.to_datetime(
            datetime_format, time_unit="us", time_zone="UTC", strict=False
        )
        timestamps = timestamps.zip_with(
            timestamps.is_not_null() | (parsed_times.dt.year() < 100).fill_null(True), parsed_times
        )
    return timestamps


def _normalize_date_order(batch: RowBatch, column: str, text: pl.Series) -> pl.Series:
    """Rewrite the numeric dates in `text` as year-month-day.

    A date such as 01/02/2024 is an error unless another row determines the order.
    """
    text = text.str.normalize("NFKC").str.replace(r"(\d)T(\d)", "${1} ${2}")
    text = text.str.replace(r" ?(UTC|GMT)$", "").str.replace(r" ([+-]\d\d:?\d\d)$", "${1}")
    text = text.str.replace(r"^(\d{4})[./年](\d{1,2})[./月](\d{1,2})日?", "${1}-${2}-${3}")
    first_field, second_field = (
        text.str.extract(_YEAR_LAST_DATE_PATTERN, group_index).cast(pl.Int8, strict=False)
        for group_index in (1, 2)
    )
    is_day_first = (first_field > 12).any() or text.str.contains(r"^\d{1,2}\.\d{1,2}\.").any()
    if is_day_first == (second_field > 12).any() and (
        cell := batch.find_invalid_cell(first_field != second_field, column)
    ):
        raise InputError(
            "found {value}. The day or the month could be first. "
            "Write times as 2024-08-13 or 2024-08-13T14:30:00Z, or in Unix seconds.",
            code="cell_date_order_ambiguous",
            value=cell.quoted_value,
        ).add_location(cell.location)
    replacement = "${3}-${2}-${1}" if is_day_first else "${3}-${1}-${2}"
    text = text.str.replace(_YEAR_LAST_DATE_PATTERN, replacement)
    return text.str.replace(r"^(\d\d-\d+-)", "20${1}")
