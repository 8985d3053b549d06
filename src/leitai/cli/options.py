"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from leitai.core.errors import InputError

ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The configuration file. [default: leitai.toml]"),
]
ArenaOption = Annotated[str, typer.Option("--arena", metavar="NAME", help="The arena to use.")]
ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="NAME=COLUMN",
        help="Read a canonical name from a source column, as in model_a=left, answer=output or "
        "source=rater. Repeatable.",
    ),
]


def parse_column_mapping(assignments: Iterable[str] | None) -> dict[str, str]:
    """Return the source column for each canonical name in `--column NAME=COLUMN` options."""
    source_column_by_name = {}
    for assignment in assignments or ():
        canonical_name, _, source_column = assignment.partition("=")
        if not source_column:
            raise InputError(
                "--column {value}: write NAME=COLUMN, such as model_a=left.",
                code="invalid_column_option",
                value=assignment,
            )
        source_column_by_name[canonical_name.strip()] = source_column
    return source_column_by_name
