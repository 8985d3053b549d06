"""Text handling that every package shares: sanitizing, escaping, matching and formatting."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import Final
lazy from difflib import get_close_matches

lazy from rich.cells import cell_len

REPLACEMENT_CHARACTER: Final = "\ufffd"
_NUL_OR_SURROGATE: Final = re.compile("[\0\ud800-\udfff]")


def sanitize_text(text: str) -> str:
    """Replace NUL and lone surrogates in `text` with U+FFFD.

    JSON can carry both, but PostgreSQL rejects NUL and UTF-8 cannot encode a surrogate.
    """
    if not _NUL_OR_SURROGATE.search(text):
        return text
    paired_text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return paired_text.replace("\0", REPLACEMENT_CHARACTER)


def escape_control_characters(text: str) -> str:
    """Replace control characters with escape sequences, so that `text` cannot drive a terminal."""
    return "".join(
        char if char.isprintable() or unicodedata.category(char) == "Zs" else ascii(char)[1:-1]
        for char in text
    )


def build_whole_word_pattern(words: list[str]) -> str:
    """Return a regular expression that matches any of `words`, but not inside a Latin word.

    Other scripts get no word boundary, because Chinese has no spaces.
    """
    longest_first = sorted(words, key=len, reverse=True)
    return "|".join(
        ("(?<![A-Za-z0-9])" if word[0].isascii() and word[0].isalnum() else "")
        + re.escape(word)
        + ("(?![A-Za-z0-9])" if word[-1].isascii() and word[-1].isalnum() else "")
        for word in longest_first
        if word
    )


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun`, which takes an "s" unless `count` is 1: "1,200 votes"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_suggestion(name: str, valid_names: Iterable[str]) -> str:
    """Return a sentence that suggests the closest of `valid_names` to `name`, or lists them all."""
    names = sorted(valid_names)
    if close_matches := get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {close_matches[0]!r}?"
    return f"Use one of: {', '.join(names)}." if names else "None is declared; add its table."


def format_text_table(table: Sequence[Sequence[str]], left_aligned_columns: Collection[int]) -> str:
    """Format the rows of `table` as plain text, with control characters escaped.

    Columns whose index is not in `left_aligned_columns` are right-aligned.
    """
    rows = [[escape_control_characters(cell) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def pad_cell(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column in left_aligned_columns else padding + cell

    return "\n".join("  ".join(pad_cell(*cell) for cell in enumerate(row)).rstrip() for row in rows)
