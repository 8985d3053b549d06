"""Printing results as text, JSON, CSV or Markdown. Users' and models' text is always escaped."""

import json
import re
import sys
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime
from typing import Annotated, Literal

import typer
lazy import polars as pl

from leitai.core.text import escape_control_characters, format_text_table
lazy from leitai.formats.writers import format_csv
lazy from leitai.rating.leaderboard import (
    MODEL_COLUMN,
    Leaderboard,
    format_leaderboard,
    format_leaderboard_notes,
    format_leaderboard_rows,
    format_leaderboard_title,
)

LeaderboardFormat = Literal["table", "json", "csv", "markdown"]
LeaderboardFormatOption = Annotated[
    LeaderboardFormat, typer.Option("--format", help="The output format.")
]


def print_to_stderr(*lines: str) -> None:
    """Write `lines` to standard error, with control characters escaped."""
    for line in lines:
        print(escape_control_characters(line), file=sys.stderr)


def print_utf8(text: str) -> None:
    """Write `text` to standard output as UTF-8, whatever the terminal's encoding is."""
    typer.echo(text.encode(), nl=False)


def print_json(value: object) -> None:
    """Write `value` to standard output as indented JSON."""
    print_utf8(json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write `header` and `rows` to standard output as a left-aligned text table."""
    table = [header, *([_format_table_cell(value) for value in row] for row in rows)]
    typer.echo(format_text_table(table, left_aligned_columns=range(len(header))))


def print_leaderboard(leaderboard: Leaderboard, format_: LeaderboardFormat) -> None:
    """Write `leaderboard` to standard output. With CSV, its notes go to standard error."""
    match format_:
        case "table":
            typer.echo(format_leaderboard(leaderboard))
        case "json":
            print_json(leaderboard.to_dict())
        case "markdown":
            print_utf8(_format_leaderboard_markdown(leaderboard))
        case "csv":
            print_to_stderr(*format_leaderboard_notes(leaderboard))
            print_utf8(_format_leaderboard_csv(leaderboard))


def escape_markdown(text: str) -> str:
    """Escape `text` so that Markdown renders it literally."""
    return re.sub(r"[\\`*_\[\]<>|$&~#]", r"\\\g<0>", escape_control_characters(text))


def format_markdown_table(
    table: Sequence[Sequence[str]], left_aligned_columns: Collection[int]
) -> str:
    """Format `table`, whose first row is the header, as Markdown.

    Columns whose index is not in `left_aligned_columns` are right-aligned.
    """
    header, *rows = ([escape_markdown(cell) for cell in row] for row in table)
    delimiters = ["---" if i in left_aligned_columns else "---:" for i in range(len(header))]
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, delimiters, *rows))


def _format_leaderboard_csv(leaderboard: Leaderboard) -> str:
    """Return one table. With categories, a first column names them; it is empty for the total."""
    if not leaderboard.categories:
        return format_csv(leaderboard.to_polars())
    frames = [
        section.to_polars().select(pl.lit(category, pl.String).alias("category"), pl.all())
        for category, section in [(None, leaderboard), *leaderboard.categories.items()]
    ]
    return format_csv(pl.concat(frames, how="diagonal"))


def _format_leaderboard_markdown(leaderboard: Leaderboard) -> str:
    paragraphs = [
        escape_markdown(format_leaderboard_title(leaderboard)),
        format_markdown_table(format_leaderboard_rows(leaderboard), (MODEL_COLUMN,)),
        *map(escape_markdown, format_leaderboard_notes(leaderboard)),
    ]
    category_sections = "".join(
        f"\n## {escape_markdown(category)}\n\n{_format_leaderboard_markdown(section)}"
        for category, section in leaderboard.categories.items()
    )
    return "\n\n".join(paragraphs) + "\n" + category_sections


def _format_table_cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M}"
    if isinstance(value, bool):
        return "yes" if value else ""
    return "" if value is None else str(value)
