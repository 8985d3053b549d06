"""`leitai run` and `leitai failures`, and the progress display that `leitai gate` shares."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from time import monotonic
from typing import Annotated, Final, Literal

import typer
lazy from rich.console import Console
lazy from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn

from leitai.cli.options import ArenaOption, ConfigOption
from leitai.cli.output import (
    LeaderboardFormatOption,
    print_json,
    print_leaderboard,
    print_to_stderr,
)
from leitai.core.errors import InputError, LeitaiError, NotFoundError
lazy from leitai.analytics.failures import ModelFailures, list_model_failures
lazy from leitai.api.runs import (
    build_run_request,
    describe_incomplete_run,
    estimate_run,
    execute_and_rank_run,
    submit_run,
)
lazy from leitai.core.text import escape_control_characters, format_count
lazy from leitai.formats.contents import read_prompts
lazy from leitai.runs.estimate import Estimate
lazy from leitai.runs.lifecycle import Run
lazy from leitai.runtime.site import open_site

_PROGRESS_LOG_INTERVAL_SECONDS: Final = 10

# `RunRequest` validates the values. Typer cannot read it, since `--help` must not load pydantic.
SamplesOption = Annotated[
    int, typer.Option(metavar="N", help="The number of answers per model and prompt.")
]
MaxCallsOption = Annotated[
    int | None, typer.Option(metavar="N", help="Stop after this many model calls.")
]
MaxCostOption = Annotated[
    float | None,
    typer.Option(metavar="AMOUNT", help="Stop at this cost, computed from the configured prices."),
]


def run(
    judge: Annotated[
        str, typer.Option(metavar="NAME", help="The judge: rules, tests, or a declared judge.")
    ],
    prompts: Annotated[
        Path | None,
        typer.Argument(metavar="PROMPTS", help="A prompt set. [default: the imported prompts]"),
    ] = None,
    tricky: Annotated[
        bool, typer.Option("--tricky", help="Use the built-in set of adversarial prompts.")
    ] = False,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="Include only these models. Repeatable."),
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Run only the battles against this model.")
    ] = None,
    samples: SamplesOption = 1,
    fresh: Annotated[
        bool, typer.Option("--fresh", help="Generate new answers in addition to the stored ones.")
    ] = False,
    battles: Annotated[
        int | None,
        typer.Option(metavar="N", help="Run only N battles, sampled by expected information gain."),
    ] = None,
    max_calls: MaxCallsOption = None,
    max_cost: MaxCostOption = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate the calls, tokens and cost.")
    ] = False,
    detach: Annotated[
        bool,
        typer.Option("--detach", help="Queue the run for `serve` or `worker`, and print its id."),
    ] = False,
    format_: LeaderboardFormatOption = "table",
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Generate answers, judge them, and print the leaderboard.

    Stored answers and verdicts are reused, so running the command again resumes the run.
    """
    if prompts and tricky:
        raise InputError("Specify PROMPTS or --tricky, not both.", code="run_prompts_and_tricky")
    file_prompts = read_prompts(prompts) if prompts else None
    options = {
        "judge": judge,
        "models": model or [],
        "baseline": baseline,
        "samples": samples,
        "fresh": fresh,
        "battles": battles,
        "max_calls": max_calls,
        "max_cost": max_cost,
    }
    with open_site(config) as site:
        request = build_run_request(site, options, prompts, tricky=tricky)
        if dry_run:
            estimate = estimate_run(site, arena, request, file_prompts)
            _print_estimate(estimate, as_json=format_ == "json")
            return
        if detach:
            print(submit_run(site, arena, request, file_prompts))
            return
        with show_run_progress() as on_progress:
            result = execute_and_rank_run(
                site, arena, request, file_prompts, on_progress=on_progress
            )
    if result.leaderboard is not None:
        print_leaderboard(result.leaderboard, format_)
    if tricky:
        print_to_stderr("Run `leitai failures` to see each model's failed answers.")
    if note := describe_incomplete_run(result.run):
        raise LeitaiError(escape_control_characters(note))


def failures(
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="Also list this model's failed answers.")
    ] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use only this judge's grades.")
    ] = None,
    format_: Annotated[
        Literal["text", "json"], typer.Option("--format", help="The output format.")
    ] = "text",
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Show each model's failure rates on the tricky prompts."""
    with open_site(config, create=False) as site, site.datastore.connect() as transaction:
        catalog = transaction.catalog
        model_name = model and catalog.get_model_version(model).name
        reports = list_model_failures(transaction, catalog.get_arena(arena), model_name, judge)
    if not reports:
        raise NotFoundError(
            "No matching answers are graded yet. Run `leitai run --tricky --judge NAME` first.",
            code="no_graded_answers",
        )
    if format_ == "json":
        print_json(list(map(asdict, reports)))
    else:
        sections = (_format_failures(report, include_answers=bool(model)) for report in reports)
        typer.echo("\n\n".join(sections))


@contextmanager
def show_run_progress(*, expects_run: bool = True) -> Iterator[Callable[[Run], None]]:
    """Yield a callback that shows a run's progress on standard error.

    A terminal gets a progress bar, and any other stream a line at intervals. Without `expects_run`,
    nothing is shown before the first call.
    """
    console = Console(stderr=True)
    columns = BarColumn(20), TextColumn("{task.description}"), TimeRemainingColumn()
    progress = Progress(*columns, console=console, transient=True, disable=not console.is_terminal)
    task_id = progress.add_task("Starting", total=None)
    logged_at: float | None = None

    def report_progress(run: Run) -> None:
        nonlocal logged_at
        if logged_at is None:
            progress.start()
            print_to_stderr(_format_run_header(run), *run.notes)
            logged_at = monotonic()
        description = _format_run_progress(run)
        progress.update(task_id, description=description, total=run.battles, completed=run.judged)
        if run.status != "running":
            progress.stop()
            print_to_stderr(f"{description}.")
        elif not console.is_terminal and monotonic() > logged_at + _PROGRESS_LOG_INTERVAL_SECONDS:
            print_to_stderr(description)
            logged_at = monotonic()

    if expects_run:
        progress.start()
    try:
        yield report_progress
    finally:
        if progress.live.is_started:
            progress.stop()


def _format_run_header(run: Run) -> str:
    prompt_count = format_count(run.prompts, "prompt")
    return f"{prompt_count} (hash {run.prompt_hash[:12]}). Models: {', '.join(run.models)}."


def _format_run_progress(run: Run) -> str:
    fields = [
        f"{run.judged:,} of {format_count(run.battles, 'battle')} judged",
        *([f"{run.failed:,} failed"] if run.failed else []),
        format_count(run.calls, "call"),
        format_count(run.prompt_tokens + run.completion_tokens, "token"),
        *([] if run.cost is None else [f"cost {run.cost:,.4f}"]),
    ]
    return ", ".join(fields)


def _print_estimate(estimate: Estimate, *, as_json: bool) -> None:
    if as_json:
        print_json(asdict(estimate))
        return
    print_to_stderr(*estimate.notes)
    cost_suffix = "" if estimate.cost is None else f", at a cost of about {estimate.cost:,.4f}"
    print(f"Battles: {estimate.battles:,} ({estimate.new_battles:,} new).")
    print(
        f"Calls: {estimate.calls:,} ({estimate.answer_calls:,} for answers, "
        f"{estimate.judge_calls:,} for the judge)."
    )
    print(f"Tokens: about {estimate.tokens:,}{cost_suffix}.")


def _format_failures(report: ModelFailures, *, include_answers: bool) -> str:
    """Format one model's failure rates by kind and, with `include_answers`, each failed answer."""
    rate_by_kind = {**{rate.kind: rate for rate in report.kinds}, "all kinds": report.overall}
    width = max(len(str(kind)) for kind in rate_by_kind)
    lines = [f"{report.model}, graded by {report.judge}"]
    for kind, rate in rate_by_kind.items():
        lines.append(f"  {kind:<{width}}  {rate.rate:>4.0%}  {rate.failed} of {rate.graded} failed")
    for failure in report.failures if include_answers else ():
        lines.append("")
        lines += [f"{name:>11}: {' '.join(text.split())}" for name, text in asdict(failure).items()]
    return "\n".join(map(escape_control_characters, lines))
