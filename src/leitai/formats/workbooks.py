"""The reader for Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import fastexcel
import polars as pl

from leitai.core.errors import InputError
from leitai.formats.delimited import MAX_HEADER_SEARCH_ROWS, filter_data_rows
from leitai.formats.files import InputFile
from leitai.formats.headers import score_header_row
from leitai.formats.table import RowBatch, Table

_FORMULA_ERROR_PATTERN = (
    rb'<c r="([A-Z]+)(\d+)"[^>]* t="e"[^>]*>(?:<f[^>]*>[^<]*(?:</f>)?)?<v>(#[A-Z/0]+[!?])'
)


class WorkbookTable(Table):
    """The sheet of an Excel workbook that holds data. It is an error if several sheets do."""

    decimal_mark = None

    def __init__(self, file: InputFile, mapped_columns: Sequence[str]) -> None:
        self.origin = file.name
        with file.open_binary() as stream:
            workbook_bytes = stream.read()
        try:
            workbook = fastexcel.read_excel(workbook_bytes)
            frame_by_sheet = {
                sheet_name: workbook.load_sheet(
                    sheet_name, header_row=None, skip_rows=0, dtypes="string"
                ).to_polars()
                for sheet_name in workbook.sheet_names
            }
        except fastexcel.FastExcelError:
            raise InputError(
                "{file} is an archive or a corrupt workbook. Extract it, or save it as xlsx.",
                code="workbook_unreadable",
                file=file.name,
            ) from None
        candidates = [
            (score_header_row(cells, mapped_columns), sheet_name, row_index, cells)
            for sheet_name, frame in frame_by_sheet.items()
            for row_index, row in enumerate(frame.head(MAX_HEADER_SEARCH_ROWS).rows())
            if any(cells := [(cell or "").strip() for cell in row])
        ]
        if not candidates:
            raise file.build_empty_error()
        best_score = max(score for score, *_ in candidates)
        # In reverse order, so that the earliest row wins and `popitem` returns the first sheet.
        header_by_sheet = {
            sheet_name: (row_index, cells)
            for score, sheet_name, row_index, cells in reversed(candidates)
            if score == best_score
        }
        if best_score and len(header_by_sheet) > 1:
            raise InputError(
                "the sheets {sheets} all hold data. Save each sheet to be read as a separate file.",
                code="workbook_multiple_data_sheets",
                sheets=list(map(repr, reversed(header_by_sheet))),
            ).add_location(file.name)
        sheet_name, (header_index, self.columns) = header_by_sheet.popitem()
        _raise_on_formula_error(workbook_bytes, workbook.sheet_names.index(sheet_name), self.origin)
        frame = frame_by_sheet[sheet_name].slice(header_index + 1)
        row_numbers = range(header_index + 2, header_index + 2 + frame.height)
        self._batch = filter_data_rows(RowBatch(frame, row_numbers, self.origin), self.columns)

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        cells = {name: self._batch.frame[:, self.columns.index(name)] for name in columns if name}
        yield replace(self._batch, frame=pl.DataFrame(cells))


def _raise_on_formula_error(workbook_bytes: bytes, sheet_index: int, origin: str) -> None:
    """Raise for a cell such as `#DIV/0!`. fastexcel reads it as empty, which means a default."""
    with (
        suppress(zipfile.BadZipFile, zlib.error, KeyError),
        zipfile.ZipFile(io.BytesIO(workbook_bytes)) as archive,
    ):
        sheet_xml = archive.read(f"xl/worksheets/sheet{sheet_index + 1}.xml")
        if b't="e"' in sheet_xml and (match := re.search(_FORMULA_ERROR_PATTERN, sheet_xml)):
            column, row, value = (group.decode() for group in match.groups())
            raise InputError(
                "found {value}. Fix the formula, or clear the cell.",
                code="workbook_formula_error",
                value=value,
            ).add_location(f"{origin}, row {row}, column {column}")
