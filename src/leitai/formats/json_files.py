"""The reader for JSON arrays and JSON Lines, which uses bounded memory.

The streaming parser is not replaced by `ijson`, which rejects the `NaN` that Python's `json` module
writes. It also builds one dict per record, so even its C backend takes about twice as long as
Polars to turn an array of a million votes into columns.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import IO, Any

import polars as pl

from leitai.core.errors import InputError
from leitai.formats.files import InputFile
from leitai.formats.table import (
    Record,
    RowBatch,
    Table,
    batch_records,
    format_row_location,
    quote_value,
)

_BLOCK_BYTES = 8_000_000
_SCHEMA_SAMPLE_ROWS = 200
_VALUE_SEPARATOR_PATTERN = re.compile(r"[\s,\ufeff]*")


class JsonTable(Table):
    """A JSON array of records, JSON Lines, or one object that contains a table.

    `columns` holds the keys of the first records; `iter_batches` also finds keys that occur later.
    A record's row number is the line on which it starts, or its 1-based position in an array.
    """

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self.origin = file.name
        sample = list(islice(self.iter_records(), _SCHEMA_SAMPLE_ROWS + 1))
        self.columns = list({key: None for _, record in sample for key in record})
        self.has_all_columns = len(sample) <= _SCHEMA_SAMPLE_ROWS

    def scan_all_columns(self) -> None:
        if not self.has_all_columns:
            self.columns = list({key: None for _, record in self.iter_records() for key in record})
            self.has_all_columns = True

    def iter_records(self) -> Iterator[tuple[int, Record]]:
        with self._file.open_text() as text:
            values = _iter_json_values(text, self.origin)
            head = list(islice(values, 2))
            if len(head) == 1 and (nested_rows := _find_nested_rows(head[0][1])) is not None:
                head = list(enumerate(nested_rows, 1))
            yield from validate_records(head, self.origin)
            yield from validate_records(values, self.origin)

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        """Parse blocks with Polars until it rejects one, and the remaining rows with `json`."""
        parsed_line_count = 0
        if not self.has_all_columns:
            with self._file.open_binary() as stream:
                for block in _iter_ndjson_blocks(stream, self.columns[0]):
                    batch = self._parse_with_polars(block, columns, parsed_line_count)
                    if batch is None:
                        break
                    yield batch
                    parsed_line_count += block.count(b"\n")
                else:
                    return
        remaining_records = (
            (row_number, record)
            for row_number, record in self.iter_records()
            if row_number > parsed_line_count
        )
        yield from batch_records(remaining_records, columns, self.origin)

    def _parse_with_polars(
        self, block: bytes, columns: Sequence[str], line_offset: int
    ) -> RowBatch | None:
        """Parse the JSON Lines `block` that follows `line_offset` lines, or return None."""
        try:
            # An absent key costs Polars as much time as a present one, so search for them first.
            unsampled_columns = [name for name in columns if name not in self.columns]
            quoted_keys = (
                pl.Series([block])
                .cast(pl.String)
                .str.extract_many([f'"{name}"' for name in unsampled_columns])
            )
            block_keys = {key[1:-1] for key in quoted_keys.explode().drop_nulls().unique()}
            present_columns = [
                name for name in columns if name in block_keys or name not in unsampled_columns
            ]
            frame = pl.read_ndjson(block, schema=dict.fromkeys(present_columns, pl.String))
        except pl.exceptions.PolarsError:
            return None
        row_numbers: Sequence[int] = range(line_offset + 1, line_offset + 1 + frame.height)
        if frame.height != block.count(b"\n") + (not block.endswith(b"\n")):
            lines = enumerate(block.split(b"\n"), line_offset + 1)
            row_numbers = [line_number for line_number, line in lines if line.strip()]
        if len(row_numbers) != frame.height or line_offset + frame.height < 2:
            return None
        if b"\\ud" in block and b"\\u0000" not in block:
            # Polars decodes a lone surrogate as NUL, whereas `to_cell_text` gives "?".
            frame = frame.select(pl.all().str.replace_all("\0", "?", literal=True))
        null_columns = [
            pl.lit(None, pl.String).alias(name) for name in columns if name not in present_columns
        ]
        return RowBatch(frame.with_columns(null_columns), row_numbers, self.origin)


def validate_records(
    values: Iterable[tuple[int, Any]], origin: str
) -> Iterator[tuple[int, Record]]:
    """Yield the numbered `values` of the table `origin`. Raise for one that is not a mapping."""
    for row_number, value in values:
        if not isinstance(value, Mapping):
            raise InputError(
                "found {value}. Each row must be a record with named fields, such as "
                '{{"prompt": "..."}}.',
                code="row_not_a_record",
                value=quote_value(value),
            ).add_location(format_row_location(origin, row_number))
        yield row_number, value


def _iter_ndjson_blocks(stream: IO[bytes], first_key: str) -> Iterator[bytes]:
    """Yield `stream` as blocks of JSON Lines. An array is rewritten with one item per line.

    An item is assumed to start wherever an object starts with `first_key`. If that is wrong, the
    lines are invalid JSON, so the caller detects it and falls back to the `json` module.
    """
    block = stream.read(_BLOCK_BYTES).removeprefix(b"\xef\xbb\xbf")
    if not block.lstrip().startswith(b"["):
        while block := block + stream.readline(_BLOCK_BYTES):
            yield block
            block = stream.read(_BLOCK_BYTES)
        return
    encoded_key = json.dumps(first_key).encode()
    remainder = block.lstrip()[1:].replace(b"\n", b"\r")
    item_boundary = re.search(rb"\}\s*,\s*\{\s*" + re.escape(encoded_key), remainder)
    while item_boundary:
        block = stream.read(_BLOCK_BYTES).replace(b"\n", b"\r")
        lines = (remainder + block).replace(item_boundary[0], b"}\n{" + encoded_key)
        if not block:
            if lines.rstrip().endswith(b"]"):
                yield lines.rstrip()[:-1]
                return
            break
        last_line_start = lines.rfind(b"\n") + 1
        yield lines[:last_line_start]
        remainder = lines[last_line_start:]
    yield b"["  # An invalid block, which triggers the fallback.


def _iter_json_values(text: IO[str], origin: str) -> Iterator[tuple[int, Any]]:
    """Yield the items of a top-level array, or else the top-level values, with row numbers."""
    decode_value = json.JSONDecoder().raw_decode
    buffer, offset, line_number, value_count = "", 0, 1, 0
    is_in_array: bool | None = None
    has_more_input = True
    while True:
        start = _VALUE_SEPARATOR_PATTERN.match(buffer, offset).end()  # type: ignore[union-attr]
        line_number, offset = line_number + buffer.count("\n", offset, start), start
        next_character = buffer[offset : offset + 1]
        if next_character and is_in_array is None:
            is_in_array = next_character == "["
            offset += is_in_array
            continue
        if is_in_array and next_character == "]":
            is_in_array, offset = None, offset + 1
            continue
        if not next_character and not has_more_input and not is_in_array:
            return
        try:
            value, end = decode_value(buffer, offset)
        except json.JSONDecodeError as error:
            may_be_incomplete = error.msg.startswith("Unterminated") or error.pos > len(buffer) - 12
            if not (may_be_incomplete and has_more_input):
                line_number += buffer.count("\n", offset, min(error.pos, len(buffer.rstrip())))
                location = f"{origin}, line {line_number}"
                raise _build_syntax_error(error, offset).add_location(location) from None
            block = text.read(max(2**18, 3 * (len(buffer) - offset)))
            buffer, offset, has_more_input = buffer[offset:] + block, 0, bool(block)
        except RecursionError, ValueError:
            raise InputError(
                "a JSON value is nested too deeply or is too long.", code="json_value_too_large"
            ).add_location(f"{origin}, line {line_number}") from None
        else:
            value_count += 1
            yield value_count if is_in_array else line_number, value
            line_number, offset = line_number + buffer.count("\n", offset, end), end


def _build_syntax_error(error: json.JSONDecodeError, value_offset: int) -> InputError:
    """Build the error for the invalid value that starts at `value_offset` in `error.doc`."""
    excerpt = quote_value(error.doc[max(value_offset, error.pos - 30) : error.pos + 30])
    if error.pos >= len(error.doc):
        return InputError(
            "this is not valid JSON (it is truncated), near {excerpt}.",
            code="json_truncated",
            excerpt=excerpt,
        )
    return InputError(
        "this is not valid JSON ({reason}), near {excerpt}.",
        code="json_syntax_invalid",
        reason=error.msg.lower().removesuffix(" at"),
        excerpt=excerpt,
    )


def _find_nested_rows(value: Any) -> list[Any] | None:
    """Return the rows of `{"votes": [...]}`, or of pandas' "split" or "columns" orientation."""
    if not isinstance(value, dict) or not value:
        return None
    if isinstance(rows := value.get("data"), list) and isinstance(value.get("columns"), list):
        return [
            dict(zip(value["columns"], row, strict=False)) if isinstance(row, list) else row
            for row in rows
        ]
    for key in ("votes", "battles", "prompts", "questions", "answers", "data", "rows"):
        if isinstance(rows := value.get(key), list) and all(isinstance(row, dict) for row in rows):
            return rows
    if all(isinstance(cells, dict) and "".join(cells).isdigit() for cells in value.values()):
        row_labels = next(iter(value.values()))
        return [{name: cells.get(label) for name, cells in value.items()} for label in row_labels]
    return None
