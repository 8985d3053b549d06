"""Writers for CSV, JSON Lines and Parquet, which use bounded memory."""

import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

import polars as pl

from leitai.core.errors import InputError

OutputFormat = Literal["csv", "jsonl", "parquet"]
MEDIA_TYPES: dict[OutputFormat, str] = {
    "csv": "text/csv; charset=utf-8",
    "jsonl": "application/x-ndjson",
    "parquet": "application/vnd.apache.parquet",
}

_CSV_DATETIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.6fZ"
_FORMULA_PREFIX_PATTERN = r"'*(?:\s*[=+\-@＝＋－＠]|[\t\r])"


def infer_output_format(path: Path) -> OutputFormat:
    """Return the output format that the suffix of `path` names."""
    for output_format in MEDIA_TYPES:
        if path.suffix.lower() == f".{output_format}":
            return output_format
    raise InputError(
        "{path}: the file name must end in .csv, .jsonl or .parquet.",
        code="output_suffix_unsupported",
        path=path,
    )


def format_csv(frame: pl.DataFrame, *, header: bool = True) -> str:
    """Format `frame` as CSV, with formulas escaped and with lists and structs encoded as JSON."""
    nested_columns = [name for name, dtype in frame.schema.items() if dtype.is_nested()]
    # Polars encodes only structs as JSON, so wrap each value in one and strip `{"v":` and `}`.
    flat_frame = frame.with_columns(
        pl.struct(pl.col(name).alias("v"))
        .struct.json_encode()
        .str.slice(5)
        .str.head(-1)
        .replace("null", None)
        .alias(name)
        for name in nested_columns
    )
    return escape_formulas(flat_frame).write_csv(
        include_header=header, datetime_format=_CSV_DATETIME_FORMAT
    )


def stream_batches(batches: Iterable[pl.DataFrame], output_format: OutputFormat) -> Iterator[bytes]:
    """Yield the bytes of a file that holds `batches`, which must share one schema.

    An empty first batch still produces the header.
    """
    if output_format == "parquet":
        with (
            tempfile.TemporaryDirectory(prefix="leitai-") as directory,
            _write_parquet(batches, Path(directory)).open("rb") as file,
        ):
            yield from iter(lambda: file.read(2**20), b"")
        return
    for index, batch in enumerate(batches):
        if output_format == "csv":
            yield format_csv(batch, header=index == 0).encode()
        else:
            yield batch.write_ndjson().encode()


def write_batches(
    batches: Iterable[pl.DataFrame], path: Path, output_format: OutputFormat | None = None
) -> None:
    """Write `batches` to `path` atomically. By default, its suffix selects `output_format`."""
    write_file(stream_batches(batches, output_format or infer_output_format(path)), path)


def write_file(chunks: Iterable[bytes], path: Path) -> None:
    """Write `chunks` to `path` atomically, so that a failure leaves an existing file unchanged.

    A device or a pipe is written directly.
    """
    try:
        if path.exists() and not path.is_file():
            _write_chunks(chunks, path)
            return
        with tempfile.TemporaryDirectory(prefix=".leitai-", dir=path.resolve().parent) as directory:
            _write_chunks(chunks, temporary_path := Path(directory, "partial"))
            if path.exists():
                shutil.copymode(path, temporary_path)
            temporary_path.replace(path.resolve())
    except OSError as error:
        raise InputError(
            "{path} cannot be written: {reason}.",
            code="file_unwritable",
            path=path,
            reason=error.strerror or str(error),
        ) from None


def escape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Escape the strings and column names of `frame` that a spreadsheet would run as formulas.

    Such a string is prefixed with an apostrophe. So is one that already looks escaped, which makes
    `unescape_formulas` the exact inverse.
    """
    pattern, replacement = f"^({_FORMULA_PREFIX_PATTERN})", "'${1}"
    string_columns = pl.col(pl.String, pl.Categorical, pl.Enum).cast(pl.String)
    escaped_names = pl.Series(frame.columns, dtype=pl.String).str.replace(pattern, replacement)
    escaped_frame = frame.with_columns(string_columns.str.replace(pattern, replacement))
    return escaped_frame.rename(dict(zip(frame.columns, escaped_names, strict=True)))


def unescape_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    """Reverse `escape_formulas` in the cells of `frame`, whose columns must all be strings."""
    escaped_columns = [column.name for column in frame if column.str.starts_with("'").any()]
    return frame.with_columns(
        pl.col(escaped_columns).str.replace(f"^'({_FORMULA_PREFIX_PATTERN})", "${1}")
    )


def _write_chunks(chunks: Iterable[bytes], path: Path) -> None:
    with path.open("wb") as file:
        file.writelines(chunks)


def _write_parquet(batches: Iterable[pl.DataFrame], directory: Path) -> Path:
    """Write `batches` to a Parquet file in `directory`, and return its path.

    Polars cannot append to Parquet, so each batch is first spooled to an Arrow file.
    """
    batch_paths = []
    for index, batch in enumerate(batches):
        batch_paths.append(directory / f"{index}.arrow")
        batch.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String)).write_ipc(
            batch_paths[-1], compression="lz4"
        )
    parquet_path = directory / "output.parquet"
    rows = pl.scan_ipc(batch_paths, glob=False) if batch_paths else pl.LazyFrame()
    rows.sink_parquet(parquet_path, row_group_size=20_000)
    return parquet_path
