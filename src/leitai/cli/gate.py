"""`leitai gate`."""

from pathlib import Path
from typing import Annotated, Final, Literal

import typer

from leitai.cli.options import ArenaOption, ConfigOption
from leitai.cli.output import (
    escape_markdown,
    format_markdown_table,
    print_json,
    print_to_stderr,
    print_utf8,
)
from leitai.cli.runs import MaxCallsOption, MaxCostOption, SamplesOption, show_run_progress
lazy from leitai.api.gate import GateReport, GateRequest, decide_gate
lazy from leitai.core.text import escape_control_characters, format_count, format_text_table
lazy from leitai.rating.gate import GateCheck, GateResult
lazy from leitai.runtime.site import open_site

GateFormat = Literal["text", "json", "markdown"]

_EXIT_CODE_BY_DECISION: Final = {"pass": 0, "fail": 1, "undecided": 3}
_SUMMARY_TEMPLATE_BY_DECISION: Final = {
    "pass": "{candidate} is not worse than {baseline} by more than {margin:g} points",
    "fail": "{candidate} is worse than {baseline} by more than {margin:g} points",
    "undecided": "The votes do not show whether {candidate} is worse than {baseline} by more than "
    "{margin:g} points",
}
_TABLE_HEADER: Final = (
    "Check",
    "Decision",
    "Win rate",
    "Bounds",
    "Points",
    "Prompts",
    "Votes needed",
)


def gate(
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help="The model to test.")],
    baseline: Annotated[
        str, typer.Argument(metavar="BASELINE", help="The model to compare it with.")
    ],
    judge: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The source of the votes: human, or a judge's name."),
    ] = None,
    margin: Annotated[
        float,
        typer.Option(metavar="POINTS", help="The largest rating deficit that still passes."),
    ] = 35,
    category: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Also test this category separately. Repeatable."),
    ] = None,
    prompts: Annotated[
        Path | None,
        typer.Option(metavar="PATH", help="Decide on this prompt set, judging missing battles."),
    ] = None,
    samples: SamplesOption = 1,
    max_calls: MaxCallsOption = None,
    max_cost: MaxCostOption = None,
    format_: Annotated[GateFormat, typer.Option("--format", help="The output format.")] = "text",
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Test whether CANDIDATE is worse than BASELINE.

    The exit status is 0 for PASS, 1 for FAIL, 3 for UNDECIDED and 2 for an error.
    """
    request = GateRequest(
        candidate=candidate,
        baseline=baseline,
        judge=judge,
        margin=margin,
        categories=tuple(category or ()),
        prompts_path=prompts,
        run_options={"samples": samples, "max_calls": max_calls, "max_cost": max_cost},
    )
    with (
        open_site(config, create=False) as site,
        show_run_progress(expects_run=bool(prompts)) as on_progress,
    ):
        report = decide_gate(site, arena, request, on_progress=on_progress, on_note=print_to_stderr)
    _print_gate_report(report, format_)
    raise typer.Exit(_EXIT_CODE_BY_DECISION[report.result.decision])


def _print_gate_report(report: GateReport, format_: GateFormat) -> None:
    result = report.result
    if format_ == "json":
        print_json(result.to_dict() | {"source": report.source})
        return
    escape_text = escape_markdown if format_ == "markdown" else escape_control_characters
    rows = [_TABLE_HEADER, *map(_format_check_row, (result.overall, *result.categories))]
    summary = escape_text(_format_summary(result))
    notes = list(map(escape_text, _format_notes(report)))
    if format_ == "markdown":
        table = format_markdown_table(rows, left_aligned_columns=(0, 1))
        paragraphs = [f"### Gate: {result.decision}", summary, table, " ".join(notes)]
        print_utf8("\n\n".join(paragraphs) + "\n")
        return
    table = format_text_table(rows, left_aligned_columns=(0, 1))
    typer.echo("\n".join([f"{result.decision.upper()}: {summary}", "", table, "", *notes]))


def _format_summary(result: GateResult) -> str:
    """State the decision in one sentence, with the failed categories if only they failed."""
    summary = _SUMMARY_TEMPLATE_BY_DECISION[result.decision].format(**result.to_dict())
    if result.decision == "fail" and result.overall.decision != "fail":
        names = (check.category or "" for check in result.categories if check.decision == "fail")
        return f"{summary} in {', '.join(names)}."
    return f"{summary}."


def _format_check_row(check: GateCheck) -> list[str]:
    votes_needed = "too close" if check.votes_needed is None else f"{check.votes_needed:,}"
    return [
        check.category or "overall",
        check.decision,
        "-" if check.win_rate is None else f"{check.win_rate:.1%}",
        f"{check.lower:.1%} to {check.upper:.1%}",
        "-" if check.gap is None else f"{round(check.gap):+}",
        f"{check.prompts:,}",
        votes_needed if check.decision == "undecided" else "-",
    ]


def _format_notes(report: GateReport) -> list[str]:
    result = report.result
    notes = [
        f"Source: {report.source}. A pass requires the win rate's lower bound to exceed "
        f"{result.threshold:.1%}."
    ]
    if result.early:
        notes.append("Judging stopped early, because an interim test reached a decision.")
    checks = (result.overall, *result.categories)
    if low_coverage_check := next((check for check in checks if check.blind), None):
        category = low_coverage_check.category
        notes.append(
            f"The judge has conclusive verdicts on only {low_coverage_check.coverage:.0%} of the "
            f"prompts{f' in {category}' if category else ''}, which is too few for a pass."
        )
    elif result.decision == "undecided" and result.votes_needed:
        vote_count = format_count(result.votes_needed, "more vote")
        notes.append(f"A decision needs about {vote_count} on new prompts.")
    return notes
