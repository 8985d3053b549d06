"""The `leitai` command: its subcommands, and the mapping of errors to exit statuses."""

import os
import sys
import traceback
from typing import Annotated
lazy from importlib.metadata import version

import typer

from leitai.cli.admin import admin_app, token
from leitai.cli.data import backup, export, import_, restore
from leitai.cli.gate import gate
from leitai.cli.help_format import PlainHelpCommand
from leitai.cli.processes import demo, rater, serve, worker
from leitai.cli.ranking import judges, rank, report
from leitai.cli.runs import failures, run
from leitai.cli.setup import doctor, init
from leitai.core.errors import LeitaiError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
# In the order in which `--help` lists them.
for command in (
    demo,
    init,
    serve,
    token,
    import_,
    rank,
    run,
    worker,
    rater,
    gate,
    failures,
    judges,
    report,
    export,
    backup,
    restore,
    doctor,
):
    app.command(command.__name__.rstrip("_"))(command)
app.add_typer(admin_app, name="admin")
for command_info in (*app.registered_commands, *admin_app.registered_commands):
    command_info.cls = PlainHelpCommand


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"leitai {version('leitai')}")
        raise typer.Exit


@app.callback()
def declare_global_options(
    _: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Show the version and exit."
        ),
    ] = False,
) -> None:
    """Blind battles between models, and leaderboards with honest uncertainty."""


def main() -> None:
    """Run the command line. Any error exits with status 2."""
    try:
        _run_app()
    except BrokenPipeError:
        # The reader closed the pipe, as `head` does. Shells report that as 128 + SIGPIPE.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except (LeitaiError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except Exception:
        # Python would exit with 1, which a pipeline reads as a gate that failed.
        traceback.print_exc()
        sys.exit(2)


def _run_app() -> None:
    try:
        app(prog_name="leitai")
    except SystemExit as exit_request:
        # Typer and Rich turn a closed pipe into the status 1.
        if isinstance(exit_request.__context__, BrokenPipeError):
            raise exit_request.__context__ from None
        sys.stdout.flush()
        raise
