"""The sections of a report, built from a leaderboard and its votes."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Final

import polars as pl

from leitai.core.errors import InputError
from leitai.core.text import format_count
from leitai.core.votes import ExclusionReason
from leitai.rating import analysis
from leitai.rating.agreement import Rate, ReportCard, compute_report_cards
from leitai.rating.leaderboard import (
    MODEL_COLUMN,
    Advice,
    Leaderboard,
    format_leaderboard_notes,
    format_leaderboard_rows,
    format_leaderboard_title,
)
from leitai.rating.options import RankOptions
from leitai.rating.screening import exclude_flagged_voters, screen_voters
from leitai.reports.charts import (
    MAX_CHART_MODELS,
    MAX_LABELED_HEAT_MAP_MODELS,
    MAX_NETWORK_MODELS,
    MAX_RADAR_MODELS,
    draw_frontier_chart,
    draw_heat_maps,
    draw_intervals_chart,
    draw_network_chart,
    draw_radar_chart,
    draw_timeline_chart,
)
from leitai.reports.document import Block, ChartBlock, Document, Paragraph, Section, Table
from leitai.reports.narrative import describe_method, format_conclusion, format_findings

_ROWS_PER_PAGE: Final = 44
_MAX_CATEGORIES: Final = 8
_AXIS_LABEL_BY_SCORE: Final = {
    "cost": "Mean cost per answer",
    "latency": "Mean seconds per answer",
}
_DESCRIPTION_BY_EXCLUSION_REASON: Final = {
    ExclusionReason.ADMIN: "An admin excluded the vote or its voter",
    ExclusionReason.IDENTITY_REVEALED: "An answer revealed which model wrote it",
    ExclusionReason.JUDGE_FAILED: "The judge returned no readable verdict",
    ExclusionReason.NOT_AN_EXPERT: "Only experts' votes count in this arena",
    ExclusionReason.NOT_BLIND: "The voter knew the models",
    ExclusionReason.ONE_SIDED: "The voter almost always picks the same side",
    ExclusionReason.PUSHES_MODEL: "The voter systematically favors or penalizes one model",
    ExclusionReason.REGENERATED: "The voter regenerated the answers",
    ExclusionReason.REPEATED_PROMPT: "The voter had already voted on this prompt and pair",
    ExclusionReason.SELF_BATTLE: "The same model was on both sides",
    ExclusionReason.SUPERSEDED: "The judge or the prompt changed after the verdict",
    ExclusionReason.TOO_FAST: "The voter votes too fast to have read the answers",
    ExclusionReason.UNCONFIRMED: "The customer's problem is not confirmed as solved",
    ExclusionReason.UNDOABLE: "The expert can still undo the review",
    ExclusionReason.UNDONE: "The expert undid the review",
    ExclusionReason.WITHDRAWN: "The voter withdrew the vote",
    ExclusionReason.ZERO_WEIGHT: "The vote or its category has a weight of zero",
}


def build_report(
    title: str, subject: str, votes: pl.DataFrame, leaderboard: Leaderboard, options: RankOptions
) -> Document:
    """Build the report on `leaderboard`, which was computed from `votes` with `options`.

    `subject` names the files or the arena that the votes came from. Empty sections are omitted.
    """
    if not leaderboard.votes and not leaderboard.assist:
        raise InputError("There are no rated votes to report on.", code="no_votes_to_report")
    if options.screen:
        votes = exclude_flagged_voters(votes, screen_voters(votes))
    votes = analysis.VoteFilter(category=options.category).filter_votes(votes)
    conclusion = [
        Paragraph(format_conclusion(leaderboard), is_lead=True),
        *map(Paragraph, format_findings(leaderboard)),
    ]
    blocks_by_heading = {
        "Conclusion": conclusion,
        "Leaderboard": _build_leaderboard_blocks(leaderboard),
        "Over time": _build_timeline_blocks(votes, leaderboard),
        "Head to head": _build_head_to_head_blocks(votes, leaderboard),
        "By category": _build_category_blocks(votes, leaderboard),
        "Who beats whom": _build_network_blocks(votes, leaderboard),
        "Cost and latency": _build_frontier_blocks(leaderboard),
        "Judges": _build_judge_blocks(votes),
        "Excluded votes": _build_exclusion_blocks(leaderboard),
        "Method": map(Paragraph, describe_method(leaderboard, options)),
    }
    sections = [Section(heading, list(blocks)) for heading, blocks in blocks_by_heading.items()]
    subtitle = f"{format_leaderboard_title(leaderboard)}. Data: {subject}."
    return Document(title, subtitle, [section for section in sections if section.blocks])


def _build_leaderboard_blocks(leaderboard: Leaderboard) -> Iterator[Block]:
    yield Table(format_leaderboard_rows(leaderboard), text_columns=(MODEL_COLUMN,))
    yield from map(
        Paragraph, format_leaderboard_notes(replace(leaderboard, excluded={}, advice=Advice()))
    )
    standings = leaderboard.models[:MAX_CHART_MODELS]
    draw = partial(draw_intervals_chart, standings)
    part_size = ceil(len(standings) / ceil(len(standings) / _ROWS_PER_PAGE))
    parts = [
        partial(draw, slice(start, start + part_size))
        for start in range(0, len(standings), part_size)
    ]
    subset = _describe_model_subset(len(standings), leaderboard)
    caption = f"Ratings of {subset}. A shorter interval means a more precise rating."
    if len(parts) > 1:
        caption += " Each part of the chart has its own scale."
    if len({standing.group for standing in standings}) > 1:
        caption += " No votes connect the models on either side of a dashed line."
    yield ChartBlock("intervals", caption, draw, parts)


def _build_timeline_blocks(votes: pl.DataFrame, leaderboard: Leaderboard) -> Iterator[Block]:
    timeline = analysis.compute_timeline(votes, leaderboard)
    if timeline.axis is None:
        yield Paragraph("The votes are totals without timestamps, so there is no timeline.")
    elif any(None not in ratings[-2:] for ratings in timeline.ratings) and timeline.votes[1:]:
        caption = (
            "The top models' ratings, refitted at each point on all votes so far (Bradley-Terry "
            "without controls). Early points are based on few votes, so they vary more."
        )
        yield ChartBlock("timeline", caption, partial(draw_timeline_chart, timeline))


def _build_head_to_head_blocks(votes: pl.DataFrame, leaderboard: Leaderboard) -> Iterator[Block]:
    if not (models := _list_rated_models(leaderboard)):
        return
    top_matrices = analysis.compute_head_to_head(
        votes, leaderboard, models[:MAX_LABELED_HEAT_MAP_MODELS]
    )
    subset = _describe_model_subset(len(top_matrices.models), leaderboard)
    caption = (
        f"Each row's win rate against each column among {subset}, as observed and as the ratings "
        "predict. Blue is above 50%, red is below 50%, and gray pairs have no votes."
    )
    yield ChartBlock(
        "head-to-head", caption, partial(draw_heat_maps, top_matrices, ["observed", "predicted"])
    )
    if len(models) <= MAX_LABELED_HEAT_MAP_MODELS:
        draw = partial(draw_heat_maps, top_matrices, ["votes"])
        yield ChartBlock("votes", "The number of votes for each observed win rate.", draw)
    else:
        all_matrices = analysis.compute_head_to_head(votes, leaderboard, models)
        subset = _describe_model_subset(len(models), leaderboard)
        caption = f"Win rates among {subset}, and the number of votes for each."
        draw = partial(draw_heat_maps, all_matrices, ["observed", "votes"])
        yield ChartBlock("votes", caption, draw)


def _build_category_blocks(votes: pl.DataFrame, leaderboard: Leaderboard) -> Iterator[Block]:
    rates = analysis.compute_category_rates(votes, leaderboard, _MAX_CATEGORIES)
    if len(rates.categories) >= 3:
        subset = _describe_model_subset(MAX_RADAR_MODELS, leaderboard)
        caption = f"Win rates of {subset} in the categories with the most votes."
        yield ChartBlock("categories", caption, partial(draw_radar_chart, rates))
    if len(rates.categories) >= 2:
        rows = [
            [model, *map(_format_win_rate_cell, win_rates, vote_counts, strict=True)]
            for model, win_rates, vote_counts in zip(
                rates.models, rates.observed, rates.votes, strict=True
            )
        ]
        yield Table([["Model", *rates.categories], *rows], caption="Win rate (votes)")
    for category, category_leaderboard in leaderboard.categories.items():
        yield Table(
            format_leaderboard_rows(category_leaderboard),
            (MODEL_COLUMN,),
            f"{category}: {format_leaderboard_title(category_leaderboard)}",
        )


def _format_win_rate_cell(win_rate: float | None, vote_count: int) -> str:
    return "-" if win_rate is None else f"{win_rate:.0%} ({vote_count:,})"


def _build_network_blocks(votes: pl.DataFrame, leaderboard: Leaderboard) -> Iterator[Block]:
    models = _list_rated_models(leaderboard)
    cycles = analysis.build_network(votes, leaderboard, models).cycles
    first_cycle = cycles[0] if cycles else []
    chart_models = list(dict.fromkeys([*first_cycle, *models]))[:MAX_NETWORK_MODELS]
    network = analysis.build_network(votes, leaderboard, chart_models)
    if network.edges:
        subset = _describe_model_subset(len(chart_models), leaderboard)
        if set(chart_models) != set(models[: len(chart_models)]):
            subset = "the top models and those in the first cycle"
        caption = f"Arrows point from winner to loser among {subset}, clockwise by rank."
        yield ChartBlock("network", caption, partial(draw_network_chart, network, cycles))
    if cycles:
        yield Paragraph(
            "The votes contain statistically significant cycles of wins, which no single ranking "
            "can represent."
        )
        yield Table([["Cycle"], *([" beats ".join([*cycle, cycle[0]])] for cycle in cycles)])
    else:
        yield Paragraph(
            "The votes contain no statistically significant cycle, such as A beats B, B beats C "
            "and C beats A. Among many pairs, a few upsets are expected by chance."
        )


def _build_frontier_blocks(leaderboard: Leaderboard) -> Iterator[Block]:
    for score, axis_label in _AXIS_LABEL_BY_SCORE.items():
        if len(points := analysis.compute_pareto_frontier(leaderboard, score)) > 1:
            caption = (
                f"Rating against {score}. A model is on the frontier if no other is rated higher "
                f"at a lower {score}."
            )
            yield ChartBlock(score, caption, partial(draw_frontier_chart, points, axis_label))


def _build_judge_blocks(votes: pl.DataFrame) -> Iterator[Block]:
    """Yield a report card table for each judge in `votes`."""
    report_cards = compute_report_cards(votes).values()
    if report_cards:
        yield Paragraph(
            "Agreement is measured on the battles that have both a human vote and a verdict. "
            "Kappa is the agreement beyond chance, from 0 (none) to 1 (perfect). A judge without "
            "position bias picks side A half of the time. Parentheses show 95% intervals."
        )
    yield from map(_build_report_card_table, report_cards)


def _build_report_card_table(report_card: ReportCard) -> Table:
    measures = (
        ("Agreement with human votes", report_card.agreement, report_card.people_agreement, ".1%"),
        ("Kappa", report_card.kappa, report_card.people_kappa, ".2f"),
        ("Agreement where both pick a winner", report_card.decisive_agreement, None, ".1%"),
        ("Winners on side A", report_card.side_bias, report_card.people_side_bias, ".1%"),
        (
            "Winners that were longer",
            report_card.length_bias,
            report_card.people_length_bias,
            ".1%",
        ),
    )
    rows = [
        [
            name,
            _format_rate_cell(judge_rate, format_spec),
            _format_rate_cell(human_rate, format_spec),
        ]
        for name, judge_rate, human_rate, format_spec in measures
        if judge_rate or human_rate
    ]
    caption = f"{report_card.judge}: {format_count(report_card.verdicts, 'verdict')}"
    if report_card.battles:
        caption += f", {format_count(report_card.battles, 'battle')} with human votes"
    if report_card.worth is not None:
        caption += f", worth about {format_count(report_card.worth, 'human vote')}"
    return Table([["Measure", "This judge", "Human voters"], *rows], caption=caption)


def _format_rate_cell(rate: Rate | None, format_spec: str) -> str:
    return rate.format_with_interval(format_spec) if rate else "-"


def _build_exclusion_blocks(leaderboard: Leaderboard) -> Iterator[Block]:
    """Yield the number of excluded votes, in total and by reason."""
    excluded_count = sum(leaderboard.excluded.values())
    if not excluded_count:
        yield Paragraph("No votes were excluded.")
        return
    share = excluded_count / (excluded_count + leaderboard.votes)
    yield Paragraph(f"The ratings exclude {excluded_count:,} of the votes ({share:.1%}).")
    reasons = sorted(leaderboard.excluded.items(), key=lambda item: -item[1])
    rows = [
        [
            reason,
            _DESCRIPTION_BY_EXCLUSION_REASON.get(reason, "A reason supplied with the vote"),
            f"{count:,}",
        ]
        for reason, count in reasons
    ]
    yield Table([["Reason", "Meaning", "Votes"], *rows], text_columns=(0, 1))


def _list_rated_models(leaderboard: Leaderboard) -> list[str]:
    return [standing.model for standing in leaderboard if standing.votes][:MAX_CHART_MODELS]


def _describe_model_subset(count: int, leaderboard: Leaderboard) -> str:
    if count >= len(leaderboard.models):
        return "all models"
    return f"the top {count} models"
