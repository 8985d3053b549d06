"""Detection of a file's format, and the readers for Parquet files and in-memory tables."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl
lazy import pandas as pd

from leitai.formats.delimited import DelimitedTable
from leitai.formats.files import InputFile
from leitai.formats.json_files import JsonTable, validate_records
from leitai.formats.table import Record, RowBatch, Table, build_string_column, build_string_frame
lazy from leitai.formats.workbooks import WorkbookTable

_EXCEL_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_PARQUET_BATCH_ROWS = 250_000
_CARDINALITY_SAMPLE_ROWS = 20_000


def open_table(file: InputFile, mapped_columns: Sequence[str] = ()) -> Table:
    """Open `file` in the format that its first bytes indicate, regardless of its name.

    The source columns in `mapped_columns` help to locate the header row.
    """
    with file.open_binary() as stream:
        prefix = stream.read(4096)
    if prefix.startswith(b"PAR1"):
        return ParquetTable(file)
    if prefix.startswith(_EXCEL_SIGNATURES):
        return WorkbookTable(file, mapped_columns)
    if b"\0" in prefix[:4]:
        raise file.build_encoding_error()
    compact_prefix = b"".join(prefix.removeprefix(b"\xef\xbb\xbf").split())
    if compact_prefix.startswith((b"{", b"[{", b"[]", b'["')) or file.suffix in (".jsonl", ".json"):
        return JsonTable(file)
    return DelimitedTable(file, mapped_columns)


class ParquetTable(Table):
    """A Parquet file, of which only the requested columns are read."""

    def __init__(self, file: InputFile) -> None:
        self._file = file
        self.origin = file.name
        with file.open_binary() as stream:
            self._scan = pl.scan_parquet(
                stream.read() if file.is_gzipped else file.path, glob=False, hive_partitioning=False
            )
        try:
            self.columns = self._scan.collect_schema().names()
        except pl.exceptions.PolarsError as error:
            raise file.build_corruption_error(error) from None

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        row_number = 1
        try:
            for frame in self._scan.select(pl.selectors.by_name(columns)).collect_batches(
                chunk_size=_PARQUET_BATCH_ROWS
            ):
                yield RowBatch(frame, range(row_number, row_number + frame.height), self.origin)
                row_number += frame.height
        except pl.exceptions.PolarsError as error:
            raise self._file.build_corruption_error(error) from None


class DataFrameTable(Table):
    """A pandas, Polars or Arrow table. Rows are numbered from 1, regardless of its index."""

    origin = "the table"

    def __init__(self, table: Any) -> None:
        self._is_pandas = hasattr(table, "iloc")
        self._table: Any = table if self._is_pandas else pl.DataFrame(table)
        self.columns = [str(name) for name in self._table.columns]

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        if self._is_pandas:
            pandas_columns = [self._table.iloc[:, self.columns.index(name)] for name in columns]
            # Encoding names takes most of the time of a fit, and Arrow releases the GIL for it.
            with ThreadPoolExecutor() as pool:
                map_function = pool.map if len(self._table) > _CARDINALITY_SAMPLE_ROWS else map
                polars_columns = map_function(_convert_pandas_column, pandas_columns)
                cells = dict(zip(columns, polars_columns, strict=True))
        else:
            cells = {name: self._table[name] for name in columns}
        yield RowBatch(pl.DataFrame(cells), range(1, len(self._table) + 1), self.origin)


class RecordListTable(Table):
    """A list of dicts. Rows are numbered from 1."""

    origin = "the list"

    def __init__(self, rows: Sequence[Any]) -> None:
        self._rows = rows
        if set(map(type, rows)) != {dict}:
            self._rows = [row for _, row in validate_records(enumerate(rows, 1), self.origin)]
        self.columns = sorted(key for key in set().union(*rows) if isinstance(key, str))

    def iter_records(self) -> Iterator[tuple[int, Record]]:
        return enumerate(self._rows, 1)

    def iter_batches(self, columns: Sequence[str]) -> Iterator[RowBatch]:
        cells = {name: [row.get(name) for row in self._rows] for name in columns}
        yield RowBatch(build_string_frame(cells), range(1, len(self._rows) + 1), self.origin)


def _convert_pandas_column(column: Any) -> pl.Series:
    """Convert the pandas `column` to Polars, as a categorical if it is long and repetitive."""
    if column.dtype.name == "category":
        return _decode_categorical(column.cat.codes.to_numpy(), column.cat.categories.tolist())
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return pl.Series(column.to_numpy())
    if column.dtype != object and getattr(column.dtype, "storage", None) != "python":
        # Arrow dictionary-encodes the strings in its own buffers, which avoids a copy.
        if (
            column.dtype.name in ("str", "string")
            and len(column)
            > _CARDINALITY_SAMPLE_ROWS
            > 4 * column.iloc[:_CARDINALITY_SAMPLE_ROWS].nunique()
        ):
            codes, distinct_values = column.factorize()
            return _decode_categorical(codes, distinct_values.tolist())
        return pl.Series(column)
    objects = np.asarray(column, dtype=object)
    # A name column usually repeats a few objects, whose addresses hash much faster than strings.
    addresses = np.frombuffer(objects.tobytes(), dtype=np.intp)
    if (
        len(objects) > _CARDINALITY_SAMPLE_ROWS
        and len(np.unique(addresses[:_CARDINALITY_SAMPLE_ROWS])) < _CARDINALITY_SAMPLE_ROWS // 4
    ):
        codes, distinct_addresses = pd.factorize(addresses)
        row_index_by_code = np.empty(len(distinct_addresses), dtype=np.intp)
        row_index_by_code[codes] = np.arange(len(codes))
        return _decode_categorical(codes, objects[row_index_by_code].tolist())
    return _convert_pandas_objects(objects.tolist())


def _decode_categorical(codes: Any, values: list[Any]) -> pl.Series:
    """Build a categorical column from `codes`, which are indices into `values`, or -1 for null."""
    categories = _convert_pandas_objects(values).cast(pl.Categorical)
    if len(codes) and codes.min() < 0:
        # Added only if needed: `gather` is several times slower on a column that contains a null.
        categories = categories.extend_constant(None, 1)
    return categories.gather(codes)


def _convert_pandas_objects(values: list[Any]) -> pl.Series:
    """Convert `values` to a string column, in which pandas' missing values are null."""
    if pd.api.types.infer_dtype(values, skipna=False) != "string":
        cells = (value.tolist() if isinstance(value, np.ndarray) else value for value in values)
        values = [None if cell is pd.NA or cell is pd.NaT else cell for cell in cells]
    return build_string_column(values)
