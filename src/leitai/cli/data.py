"""`leitai import`, `export`, `backup` and `restore`: moving data into and out of the store."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Annotated, Literal

import typer

from leitai.cli.options import ArenaOption, ColumnOption, ConfigOption, parse_column_mapping
from leitai.cli.output import print_to_stderr
from leitai.core.text import format_count
lazy from leitai.analytics.exports.kinds import iter_export_batches
lazy from leitai.datasets.file_import import import_files
lazy from leitai.formats.contents import read_path
lazy from leitai.formats.writers import infer_output_format, stream_batches, write_batches
lazy from leitai.runtime.backups import create_backup, restore_backup
lazy from leitai.runtime.site import open_site


def import_(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH", help="Files or directories.")],
    column: ColumnOption = None,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="The opponent in judgments that do not name one."),
    ] = None,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Store votes, answers or prompts atomically. Importing a file again adds nothing."""
    columns = parse_column_mapping(column)
    contents_by_path = {path: read_path(path, columns=columns, baseline=baseline) for path in paths}
    with open_site(config) as site:
        stored_arena = site.datastore.ensure_arena(arena)
        summary = import_files(
            site.datastore, site.config_directory, stored_arena, contents_by_path
        )
    print_to_stderr(*summary.notes)
    counts = []
    if any(contents.votes for contents in contents_by_path.values()):
        counts.append(format_count(summary.vote_count, "vote"))
    if any(contents.answers for contents in contents_by_path.values()):
        counts.append(format_count(summary.answer_count, "answer"))
    if summary.prompt_count or any(contents.prompts for contents in contents_by_path.values()):
        counts.append(format_count(summary.prompt_count, "prompt"))
    print(f"Added {' and '.join(counts)} to the arena {arena}.")


def export(
    kind: Annotated[
        Literal["votes", "battles", "preferences"],
        typer.Argument(
            metavar="KIND",
            help="A vote file, battles with text and Elo, or pairs for DPO training.",
        ),
    ],
    output: Annotated[
        Path,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .jsonl or .parquet file; - is standard output.",
        ),
    ],
    format_: Annotated[
        Literal["csv", "jsonl", "parquet"] | None,
        typer.Option("--format", help="The file format. [default: by extension; jsonl for -]"),
    ] = None,
    judge: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Preferences: use this judge's verdicts on battles that have no human vote.",
        ),
    ] = None,
    plain: Annotated[
        bool, typer.Option("--plain", help="Preferences: write strings, not lists of messages.")
    ] = False,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Write an arena's votes, battles or preference pairs to a file."""
    is_stdout = str(output) == "-"
    format_ = format_ or ("jsonl" if is_stdout else infer_output_format(output))
    with open_site(config, create=False) as site:
        batches = iter_export_batches(
            site.datastore, arena, kind, format_, judge, plain, print_to_stderr
        )
        if is_stdout:
            sys.stdout.buffer.writelines(stream_batches(batches, format_))
        else:
            write_batches(batches, output, format_)
            print_to_stderr(f"Wrote {output}.")


def backup(
    output: Annotated[
        Path | None,
        typer.Option(
            "--output", "-o", metavar="FILE", help="The new file. [default: leitai-DATE-TIME.db]"
        ),
    ] = None,
    config: ConfigOption = None,
) -> None:
    """Copy the whole store to one file. The server may keep running."""
    path = output or Path(f"leitai-{datetime.now():%Y%m%d-%H%M%S}.db")
    with open_site(config, create=False) as site:
        create_backup(site.datastore.database, path)
    print(path)


def restore(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A backup, or another site's leitai.db.")
    ],
    config: ConfigOption = None,
) -> None:
    """Restore a backup into an empty store. Stop the server first."""
    with open_site(config) as site:
        restore_backup(site.datastore.database, file)
    print_to_stderr(f"Restored {file}.")
