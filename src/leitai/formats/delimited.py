"""The reader for delimited text: comma-, tab-, semicolon- and pipe-separated files."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice
from typing import IO

import polars as pl

from leitai.core.errors import InputError
from leitai.formats.files import InputFile
from leitai.formats.headers import score_header_row
from leitai.formats.table import Record, RowBatch, Table, batch_records, format_row_location
from leitai.formats.writers import unescape_formulas

MAX_HEADER_SEARCH_ROWS = 30

_BLOCK_CHARACTERS = 8_000_000
_NO_SEPARATOR = "\x1f"
"""The separator for a single-column file: a character that does not occur in text."""


class DelimitedTable(Table):
    """A CSV file with any common separator. Rows are numbered as a spreadsheet shows them."""

    def __init__(self, file: InputFile, mapped_columns: Sequence[str]) -> None:
        self._file = file
        self.origin = file.name
        csv.field_size_limit(2**31 - 1)
        with file.open_text() as text:
            lines = list(islice(text, MAX_HEADER_SEARCH_ROWS))
        # The header has the highest score, then the earliest line, then the most cells.
        candidates = [
            (score_header_row(cells, mapped_columns), -line_index, len(cells), separator, cells)
            for line_index, line in enumerate(lines)
            for separator in "\t;|,"
            if any(cells := [cell.strip() for cell in _split_line(line[:20_000], separator)])
        ]
        if not candidates:
            raise file.build_empty_error()
        _, negated_index, column_count, separator, self.columns = max(
            candidates, key=lambda candidate: candidate[:3]
        )
        header_index = -negated_index
        header_line = lines[header_index]
        self._skip_line_count = header_index + 1
        self._separator = separator if column_count > 1 else _NO_SEPARATOR
        self._skip_initial_space = f"{separator} " in header_line
        self._can_use_polars = header_line.endswith("\n") and not self._skip_initial_space
        self.decimal_mark = "." if separator == "," else None

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        name_by_index = {str(self.columns.index(name)): name for name in columns if name}
        with self._file.open_text() as text:
            for _ in range(self._skip_line_count):
                text.readline()
            for raw_batch in self._iter_raw_batches(text):
                batch = filter_data_rows(raw_batch, self.columns)
                frame = batch.frame.select(list(name_by_index)).rename(name_by_index)
                yield replace(batch, frame=unescape_formulas(frame))

    def _iter_raw_batches(self, text: IO[str]) -> Iterator[RowBatch]:
        """Yield all columns of `text`, each named by its index.

        Polars parses well-formed blocks. From the first other block on, the `csv` module parses
        the rest of the file or locates the error.
        """
        schema = {str(index): pl.String for index in range(len(self.columns))}
        row_number = self._skip_line_count + 1
        while block := _read_row_block(text):
            frame = None
            if self._can_use_polars and _has_valid_quoting(block, self._separator):
                with suppress(pl.exceptions.PolarsError):
                    frame = pl.read_csv(
                        # The header row prevents Polars from skipping leading blank rows.
                        f"{self._separator.join(schema)}\n{block}".encode(),
                        schema=schema,
                        separator=self._separator,
                    )
            if frame is None:
                remaining_lines = chain(io.StringIO(block, newline=""), text)
                records = self._parse_with_stdlib_csv(remaining_lines, row_number)
                yield from batch_records(records, list(schema), self.origin)
                return
            yield RowBatch(frame, range(row_number, row_number + frame.height), self.origin)
            row_number += frame.height

    def _parse_with_stdlib_csv(
        self, lines: Iterable[str], row_number: int
    ) -> Iterator[tuple[int, Record]]:
        """Yield the records in `lines`, numbered from `row_number` and keyed by column index."""
        keys = [str(index) for index in range(len(self.columns))]
        rows = csv.reader(
            lines, delimiter=self._separator, skipinitialspace=self._skip_initial_space, strict=True
        )
        try:
            for cells in rows:
                if any(cell.strip() for cell in cells[len(keys) :]):
                    raise InputError(
                        "found {cell_count} cells, but the header has {column_count} "
                        "{column_count:column|columns}. Put double quotes around a value that "
                        "contains {separator!r}.",
                        code="csv_too_many_cells",
                        cell_count=len(cells),
                        column_count=len(keys),
                        separator=self._separator,
                    ).add_location(format_row_location(self.origin, row_number))
                yield (
                    row_number,
                    {key: cell for key, cell in zip(keys, cells, strict=False) if cell},
                )
                row_number += 1
        except csv.Error:
            raise InputError(
                "a quoted value does not end at the end of its cell. "
                'Close the quote, and write a quote inside it as "".',
                code="csv_quoting_invalid",
            ).add_location(format_row_location(self.origin, row_number)) from None


def filter_data_rows(batch: RowBatch, header: Sequence[str]) -> RowBatch:
    """Remove blank rows from `batch`, and the repeats of `header` in concatenated files."""
    first_column = batch.frame.to_series().str.strip_chars().fill_null("")
    if not (first_column == "").any() and not first_column.str.ends_with(header[0]).any():
        return batch
    cells = [pl.col(name).str.strip_chars().fill_null("") for name in batch.frame.columns]
    is_blank = pl.all_horizontal(cell == "" for cell in cells)
    is_header = pl.all_horizontal(
        cell.str.strip_prefix("\ufeff") == name for cell, name in zip(cells, header, strict=True)
    )
    return batch.filter_rows(batch.frame.select(~(is_blank | is_header)).to_series())


def _split_line(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _has_valid_quoting(block: str, separator: str) -> bool:
    """Return whether `block` has no misplaced quotes, which Polars would silently drop."""
    cell_pattern = f'(?:"(?:[^"]|"")*"|[^"\n{separator}]*)'
    block_pattern = rf"\A(?:{cell_pattern}(?:[{separator}]|\r?\n))*{cell_pattern}\z"
    return '"' not in block or bool(pl.Series([block]).str.contains(block_pattern).item())


def _read_row_block(text: IO[str]) -> str:
    """Read the next block of lines from `text`, extended so that it does not end inside quotes."""
    chunks = [text.read(_BLOCK_CHARACTERS) + text.readline()]
    quote_count, extension_length = chunks[0].count('"'), 0
    while quote_count % 2 and extension_length < _BLOCK_CHARACTERS and (line := text.readline()):
        chunks.append(line)
        quote_count += line.count('"')
        extension_length += len(line)
    return "".join(chunks)
