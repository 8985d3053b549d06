"""The commands that create and check a configuration: `init` and `doctor`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated, Final, Literal
lazy import asyncio

import typer

from leitai.cli.options import ConfigOption
from leitai.core.errors import InputError
lazy from leitai.core.text import escape_control_characters
lazy from leitai.runtime.doctor import run_setup_checks
lazy from leitai.runtime.logs import configure_logging

_NEXT_STEP_BY_TEMPLATE: Final = {
    "basic": "run `leitai serve`",
    "medical": (
        "run `leitai run QUESTIONS --judge referee`, "
        "`leitai admin invite --role expert` and `leitai serve`"
    ),
    "support": (
        "run `leitai serve`. Your help desk confirms solved cases with a token from "
        "`leitai token --role admin --name helpdesk --arena main`"
    ),
    "code": "run `leitai run TASKS --judge tests`",
}


def init(
    template: Annotated[
        Literal["basic", "medical", "support", "code"],
        typer.Option(help="The template to start from."),
    ] = "basic",
    config: ConfigOption = None,
) -> None:
    """Write a leitai.toml from a template."""
    path = config or Path("leitai.toml")
    content = files("leitai.config").joinpath("templates", f"{template}.toml").read_bytes()
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(
            "{path} already exists. Edit it, or move it first.",
            code="config_file_exists",
            path=path,
        ) from None
    typer.echo(
        f"Wrote {path}. Add your models to it, then {_NEXT_STEP_BY_TEMPLATE[template]}.",
        err=True,
    )


def doctor(config: ConfigOption = None) -> None:
    """Check the configuration, services, models and judges. Each model and judge is tried once."""

    async def print_check_results() -> bool:
        all_passed = True
        async for result in run_setup_checks(config):
            status = "ok" if result.passed else "FAILED"
            line = f"{status:6}  {result.subject:20}  {result.detail}"
            print(escape_control_characters(line.rstrip()), flush=True)
            all_passed &= result.passed
        return all_passed

    configure_logging()
    if not asyncio.run(print_check_results()):
        raise typer.Exit(2)
