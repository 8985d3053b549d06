"""`leitai rank`, `leitai report` and `leitai judges`: statistics from vote files or the store."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from leitai.api.rank_parameters import (
    RANK_PARAMETERS,
    RankParameter,
    format_flag,
    parse_rank_parameters,
)
from leitai.cli.options import ArenaOption, ColumnOption, ConfigOption, parse_column_mapping
from leitai.cli.output import (
    LeaderboardFormatOption,
    print_json,
    print_leaderboard,
    print_table,
    print_to_stderr,
)
from leitai.core.errors import InputError
from leitai.core.text import escape_control_characters, format_count
from leitai.rating.options import RankOptions
lazy from leitai.api.ranking import Ranking, rank_files, report_cards
lazy from leitai.api.stored_arenas import load_arena_report_cards, rank_arena
lazy from leitai.rating.agreement import Rate, ReportCard
lazy from leitai.reports.contents import build_report
lazy from leitai.reports.export import save_report

VoteFilesArgument = Annotated[
    list[Path] | None,
    typer.Argument(
        metavar="FILE",
        help="Vote files or directories; - is standard input. [default: the arena's stored votes]",
    ),
]
AssistOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="FILE", help="A judge's votes, to assist the human votes. Repeatable."),
]


@dataclass(frozen=True)
class _RankArguments:
    """The values of the options that `_add_rank_options` gives a command."""

    options: RankOptions
    explicit_options: list[str]
    """The names of the options that were written on the command line."""


def _add_rank_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the `rank_arguments` parameter of `command` with an option for each rank parameter.

    Typer reads options from a signature only, so the wrapper is given a generated one.
    """

    @wraps(command)
    def call_command(context: typer.Context, **arguments: Any) -> None:
        value_by_name = {p.name: arguments.pop(p.name) for p in RANK_PARAMETERS}
        explicit_options = [
            name
            for name in value_by_name
            if (source := context.get_parameter_source(name)) and source.name == "COMMANDLINE"
        ]
        options = parse_rank_parameters(value_by_name, as_flags=True)
        command(rank_arguments=_RankArguments(options, explicit_options), **arguments)

    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=typer.Context)]
    for parameter in signature(command).parameters.values():
        if parameter.name == "rank_arguments":
            parameters += map(_build_option_parameter, RANK_PARAMETERS)
        else:
            parameters.append(parameter.replace(kind=Parameter.KEYWORD_ONLY))
    call_command.__signature__ = signature(command).replace(parameters=parameters)  # type: ignore[attr-defined]
    call_command.__annotations__ = {p.name: p.annotation for p in parameters}
    return call_command


def _build_option_parameter(parameter: RankParameter) -> Parameter:
    value_type, default, help_text = parameter.value_type, parameter.default, parameter.description
    if parameter.item_type:
        value_type, default, help_text = list[str] | None, None, f"{help_text} Repeatable."
    option = typer.Option(format_flag(parameter.name), metavar=parameter.metavar, help=help_text)
    annotation = Annotated[value_type, option]  # type: ignore[valid-type]
    return Parameter(parameter.name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


@_add_rank_options
def rank(
    files: VoteFilesArgument = None,
    *,
    format_: LeaderboardFormatOption = "table",
    assist: AssistOption = None,
    column: ColumnOption = None,
    rank_arguments: _RankArguments,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Compute a leaderboard with 95% intervals from votes."""
    ranking = _compute_ranking(files, assist, column, rank_arguments, arena, config)
    print_leaderboard(ranking.leaderboard, format_)


@_add_rank_options
def report(
    files: VoteFilesArgument = None,
    *,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="An .html or .pdf file.")
    ],
    title: Annotated[
        str, typer.Option(metavar="TEXT", help="The report's heading.")
    ] = "Which model is best?",
    charts: Annotated[
        Path | None, typer.Option(metavar="DIRECTORY", help="Also save each chart here.")
    ] = None,
    chart_format: Annotated[
        Literal["png", "svg"], typer.Option(help="The format of the saved charts.")
    ] = "png",
    assist: AssistOption = None,
    column: ColumnOption = None,
    rank_arguments: _RankArguments,
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Write the leaderboard, a conclusion and charts to one HTML or PDF file."""
    if output.suffix.lower() not in (".html", ".htm", ".pdf"):
        raise InputError(
            "{path}: the report's file name must end in .html or .pdf.",
            code="unknown_report_format",
            path=output,
        )
    ranking = _compute_ranking(files, assist, column, rank_arguments, arena, config)
    document = build_report(
        title, ranking.subject, ranking.votes, ranking.leaderboard, ranking.options
    )
    if warning := save_report(document, output, charts, chart_format):
        print_to_stderr(f"Warning: {warning}")
    print_to_stderr(f"Wrote {output}.")


def judges(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Human votes and judges' verdicts. [default: the arena's stored votes]",
        ),
    ] = None,
    assist: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="A judge's verdicts, in a separate file. Repeatable."),
    ] = None,
    column: ColumnOption = None,
    format_: Annotated[
        Literal["table", "json"], typer.Option("--format", help="The output format.")
    ] = "table",
    arena: ArenaOption = "main",
    config: ConfigOption = None,
) -> None:
    """Print each judge's report card: agreement with humans, biases, and value in votes."""
    _require_files_for_assist(files, assist)
    if files:
        columns = parse_column_mapping(column)
        cards = list(report_cards(files, assist or None, columns=columns).values())
    else:
        cards = load_arena_report_cards(config, arena)
    if not cards:
        raise InputError(
            "No vote comes from a judge. Create verdicts with `leitai run`, put the judge's name "
            "in the file's `source` column, or pass the judge's file as --assist.",
            code="no_judge_votes",
        )
    if format_ == "json":
        print_json([card.to_dict() for card in cards])
        return
    for card in cards:
        _print_report_card(card)
    print("Ranges are 95% intervals. A judge with no side bias picks A half the time.")


def _compute_ranking(
    paths: list[Path] | None,
    assist_paths: list[Path] | None,
    column_options: list[str] | None,
    arguments: _RankArguments,
    arena_name: str,
    config_path: Path | None,
) -> Ranking:
    """Rank the files in `paths` or, with none, the stored votes of `arena_name`."""
    _require_files_for_assist(paths, assist_paths)
    if paths:
        columns = parse_column_mapping(column_options)
        return rank_files(paths, assist_paths or (), arguments.options, columns)
    return rank_arena(config_path, arena_name, arguments.options, arguments.explicit_options)


def _require_files_for_assist(paths: list[Path] | None, assist_paths: list[Path] | None) -> None:
    if assist_paths and not paths:
        raise InputError(
            "--assist needs a FILE of human votes. An arena's stored verdicts are used without it.",
            code="assist_without_files",
        )


def _print_report_card(card: ReportCard) -> None:
    typer.echo(
        f"{escape_control_characters(card.judge)}: {format_count(card.verdicts, 'verdict')}; "
        f"humans voted on {card.battles:,} of its battles"
    )
    measures = [
        ("Agrees with a human", card.agreement, card.people_agreement, ".1%"),
        ("  where both pick a winner", card.decisive_agreement, None, ".1%"),
        ("Kappa", card.kappa, card.people_kappa, ".2f"),
        ("Picks side A", card.side_bias, card.people_side_bias, ".1%"),
        ("Picks the longer answer", card.length_bias, card.people_length_bias, ".1%"),
    ]
    rows = [
        (name, _format_rate(judge_rate, format_spec), _format_rate(human_rate, format_spec))
        for name, judge_rate, human_rate, format_spec in measures
    ]
    print_table(("", "Judge", "Humans"), rows)
    if card.worth is not None:
        print(f"Its verdicts are worth about {format_count(card.worth, 'more human vote')}.")
    print()


def _format_rate(rate: Rate | None, format_spec: str) -> str:
    return rate.format_with_interval(format_spec) if rate else "-"
