"""Input files as byte or text streams: plain files, gzip files, pipes and standard input."""

import gzip
import io
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from leitai.core.errors import InputError

_IGNORED_FILES = re.compile(
    r"(licen[cs]e|readme|notice|copying)(\b.*\.(txt|md|rst)|[^.]*)|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_SUFFIX_PATTERN = re.compile(
    r"(\.(csv|tsv|txt|json|jsonl|ndjson|parquet|xlsx))?(\.gz)?$", re.IGNORECASE
)


@dataclass(frozen=True)
class InputFile:
    """A file that can be read repeatedly. `name` identifies it in messages."""

    path: Path
    name: str

    @property
    def stem(self) -> str:
        """The file name without its format suffixes: `gpt-3.5` for `gpt-3.5.jsonl.gz`."""
        return _SUFFIX_PATTERN.sub("", Path(self.name).name)

    @property
    def suffix(self) -> str:
        """The lowercase suffix that indicates the format: `.jsonl` for `gpt-3.5.jsonl.gz`."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @property
    def is_gzipped(self) -> bool:
        """Whether the file starts with the gzip signature."""
        with self.path.open("rb") as stream:
            return stream.read(2) == b"\x1f\x8b"

    @contextmanager
    def open_binary(self) -> Iterator[IO[bytes]]:
        """Open the decompressed contents. A read or decoding error becomes an `InputError`."""
        try:
            with gzip.open(self.path) if self.is_gzipped else self.path.open("rb") as stream:
                yield cast("IO[bytes]", stream)
        except UnicodeDecodeError:
            raise self.build_encoding_error() from None
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise self.build_corruption_error(error) from None
        except OSError as error:
            raise InputError(
                "{file} cannot be read: {reason}.",
                code="file_unreadable",
                file=self.name,
                reason=error.strerror or str(error),
            ) from None

    @contextmanager
    def open_text(self) -> Iterator[IO[str]]:
        """Open the contents as UTF-8 text, without a byte order mark or newline translation."""
        with (
            self.open_binary() as stream,
            io.TextIOWrapper(stream, "utf-8-sig", newline="") as text,
        ):
            yield text

    def build_encoding_error(self) -> InputError:
        """Build the error for contents that are in no supported encoding or binary format."""
        return InputError(
            "{file} is not UTF-8 text, Parquet or xlsx. Save it with the UTF-8 encoding "
            '(in Excel, as "CSV UTF-8" or as a workbook).',
            code="file_not_utf8",
            file=self.name,
        )

    def build_corruption_error(self, cause: Exception) -> InputError:
        """Build the error for contents that a decoder rejected with `cause`."""
        return InputError(
            "{file} is corrupt or truncated: {reason}.",
            code="file_corrupt",
            file=self.name,
            reason=str(cause),
        )

    def build_empty_error(self) -> InputError:
        """Build the error for a file that has no header row."""
        return InputError("{file} is empty.", code="file_empty", file=self.name)


def iter_data_files(path: Path) -> Iterator[InputFile]:
    """Yield the file at `path`, or a directory's data files, recursively and sorted by path.

    The path `-` means standard input.
    """
    if str(path) == "-":
        yield from _spool_to_temporary_file(sys.stdin.buffer, "standard input")
    elif path.is_dir():
        data_paths = [child for child in sorted(path.rglob("*")) if _is_data_file(child, path)]
        if not data_paths:
            raise InputError(
                "{path} is a directory with no data files.",
                code="directory_without_data_files",
                path=path,
            )
        yield from (InputFile(data_path, str(data_path)) for data_path in data_paths)
    elif path.is_fifo() or path.is_char_device():
        with path.open("rb") as pipe:
            yield from _spool_to_temporary_file(pipe, str(path))
    elif path.exists():
        yield InputFile(path, str(path))
    else:
        raise InputError(
            "{path}: there is no such file or directory.", code="input_path_not_found", path=path
        )


def _is_data_file(path: Path, root_directory: Path) -> bool:
    segments = path.relative_to(root_directory).parts
    is_hidden = any(segment.startswith(_HIDDEN_PREFIXES) for segment in segments)
    return path.is_file() and not is_hidden and not _IGNORED_FILES.fullmatch(path.name)


def _spool_to_temporary_file(pipe: IO[bytes], name: str) -> Iterator[InputFile]:
    """Yield a copy of `pipe` that can be read repeatedly, and then delete it."""
    with tempfile.TemporaryDirectory(prefix="leitai-") as directory:
        path = Path(directory, "input")
        with path.open("wb") as spool_file:
            shutil.copyfileobj(pipe, spool_file)
        yield InputFile(path, name)
