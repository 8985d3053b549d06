"""`leitai.rank` and `leitai.report_cards`: statistics from a file or table of votes."""

from collections.abc import Mapping, Sequence, Sized
from dataclasses import dataclass
from pathlib import Path
from typing import Final, Unpack

import polars as pl

from leitai.core.errors import InputError
from leitai.core.votes import HUMAN_SOURCE
from leitai.formats.votes import concat_votes, read_vote_batches
from leitai.rating.agreement import ReportCard, compute_report_cards
from leitai.rating.engine import rank_votes
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.options import RankKeywords, RankOptions
from leitai.rating.selection import filter_by_source, list_sources, require_category
from leitai.rating.style import add_style_counts

_MAX_FILE_NAMES_IN_SUBJECT: Final = 3


@dataclass(frozen=True)
class Ranking:
    """A leaderboard with its inputs. `subject` names the files or the arena, for a report."""

    subject: str
    votes: pl.DataFrame
    options: RankOptions
    leaderboard: Leaderboard


def rank(
    votes: object,
    *,
    assist: object = None,
    columns: Mapping[str, str] | None = None,
    **options: Unpack[RankKeywords],
) -> Leaderboard:
    """Rate the models in `votes`, with 95% intervals.

    `votes` is a path, a list of paths, a pandas, Polars or Arrow table, or a list of dicts, with
    `model_a`, `model_b` and `winner`. `columns` maps those canonical names to source columns. The
    `options` are the fields of `RankOptions`. `assist` holds a judge's votes, in any of the same
    forms, which narrow the intervals of the human ratings:

        rank("votes.csv", control=["style"], by="category", anchors={"base": 1000})
        rank("human.csv", assist="judge.csv")
        rank(table, method="elo", k=4, k_new=4, provisional=0)
    """
    rank_options = RankOptions(**options)
    return rank_votes(_load_validated_votes(votes, assist, rank_options, columns), rank_options)


def rank_files(
    paths: Sequence[Path],
    assist_paths: Sequence[Path],
    options: RankOptions,
    columns: Mapping[str, str],
) -> Ranking:
    """Rank the votes in `paths` as `rank` does, and return the votes with the leaderboard."""
    votes = _load_validated_votes(paths, assist_paths or None, options, columns)
    names = [path.absolute().name for path in paths[:_MAX_FILE_NAMES_IN_SUBJECT]]
    subject = ", ".join(names if len(names) == len(paths) else [*names, "…"])
    return Ranking(subject, votes, options, rank_votes(votes, options))


def report_cards(
    votes: object, judge_votes: object = None, *, columns: Mapping[str, str] | None = None
) -> dict[str, ReportCard]:
    """Return each judge's agreement with humans, biases and value in votes, by judge name.

    The verdicts are `judge_votes` or, by default, the rows of `votes` whose `source` is a judge.
    """
    return compute_report_cards(
        _load_votes_with_verdicts(votes, judge_votes, RankOptions(), columns)
    )


def _load_validated_votes(
    source: object, judge_source: object, options: RankOptions, columns: Mapping[str, str] | None
) -> pl.DataFrame:
    """Load the vote table, and raise `InputError` if `options` cannot apply to it."""
    if judge_source is not None and options.method == "elo":
        raise InputError(
            "Elo cannot be assisted by a judge. Choose the method bt or davidson.",
            code="elo_with_assist",
        )
    votes = _load_votes_with_verdicts(source, judge_source, options, columns)
    if options.by and "category" not in votes.columns:
        raise InputError(
            "The votes have no category column to rank by.", code="category_column_missing"
        )
    require_category(votes, options.category)
    return votes


def _load_votes_with_verdicts(
    source: object, judge_source: object, options: RankOptions, columns: Mapping[str, str] | None
) -> pl.DataFrame:
    """Load `source` or, given `judge_source`, the human votes of one and the verdicts of the other.

    If `judge_source` names no judge, all its rows are taken as those of a judge called "judge".
    """
    if judge_source is None:
        return load_votes(source, options, columns)
    verdicts = load_votes(judge_source, options, columns)
    if set(list_sources(verdicts)) <= {HUMAN_SOURCE}:
        verdicts = verdicts.with_columns(source=pl.lit("judge", pl.Categorical))
    verdicts = verdicts.filter(pl.col("source") != HUMAN_SOURCE)
    if isinstance(source, Sized) and len(source) == 0:
        return verdicts
    votes = load_votes(source, options, columns)
    if (source_names := list_sources(votes)) and HUMAN_SOURCE not in source_names:
        raise InputError(
            "The main input has no human votes, only those of {judges}. Pass the human votes "
            "first, and the judge's votes as the assist.",
            code="assist_without_human_votes",
            judges=source_names,
        )
    return concat_votes([filter_by_source(votes, HUMAN_SOURCE), verdicts])


def load_votes(
    source: object, options: RankOptions, columns: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """Read the columns of `source` that `options` needs.

    Answer text is reduced to style counts batch by batch, so it is never all in memory.
    """
    batches = read_vote_batches(
        source,
        columns=columns,
        covariates=options.covariates,
        baseline=options.baseline,
        text=options.method != "elo",
    )
    return concat_votes(add_style_counts(batch).drop("prompt", strict=False) for batch in batches)
