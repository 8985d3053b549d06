"""Select the votes that a leaderboard rates, by source, category and exclusion."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Final

import polars as pl

from leitai.core.errors import InputError
from leitai.core.notes import Note
from leitai.core.votes import HUMAN_SOURCE, ExclusionReason
from leitai.rating.options import RankOptions

ASSISTED: Final = "assisted"
"""The `source` of a leaderboard that combines human votes with judges' verdicts."""


@dataclass(frozen=True)
class VoteSource:
    """The votes of one source or, if `assisted`, of all sources. Excluded votes are still in it."""

    name: str
    votes: pl.DataFrame
    notes: tuple[Note, ...] = ()
    assisted: bool = False


def list_sources(votes: pl.DataFrame) -> list[str]:
    """Return the sorted sources of the ratable votes: `human` and the judges' names."""
    if "source" not in votes.columns:
        return [HUMAN_SOURCE] if len(votes) else []
    sources = votes.lazy().filter(is_ratable(votes)).select(pl.col("source").unique()).collect()
    return sorted({name or HUMAN_SOURCE for name in sources["source"]})


def select_source(votes: pl.DataFrame, judge: str | None, assisted: bool = False) -> VoteSource:
    """Select the votes of `judge`. If it is None, select the human votes, or else the only judge's.

    With `assisted` and no `judge`, human votes are selected together with all judges' verdicts.
    """
    if "source" not in votes.columns and judge in (None, HUMAN_SOURCE):
        return VoteSource(HUMAN_SOURCE, votes)
    sources = list_sources(votes)
    judges = [name for name in sources if name != HUMAN_SOURCE]
    notes = []
    if judge is not None:
        if sources and judge not in (HUMAN_SOURCE, *sources):
            raise build_unknown_name_error("judge", judge, sources)
    elif assisted and judges and HUMAN_SOURCE in sources:
        return VoteSource(ASSISTED, votes, assisted=True)
    elif HUMAN_SOURCE in sources or not judges:
        judge = HUMAN_SOURCE
        if judges:
            notes.append(
                Note(
                    "Only human votes are rated, not the verdicts of {judges}.",
                    code="only_human_votes_rated",
                    judges=judges,
                )
            )
    elif len(judges) == 1:
        judge = judges[0]
    else:
        raise InputError(
            "The votes come from several judges ({judges}), which are never pooled. Select one "
            "with the judge option.",
            code="vote_source_ambiguous",
            judges=judges,
        )
    return VoteSource(judge, filter_by_source(votes, judge), tuple(notes))


def filter_by_source(votes: pl.DataFrame, source: str) -> pl.DataFrame:
    """Return the votes of `source`. A vote without a source is a human vote."""
    if "source" not in votes.columns:
        return votes if source == HUMAN_SOURCE else votes.clear()
    is_from_source = (votes["source"] == source).fill_null(source == HUMAN_SOURCE)
    return votes if is_from_source.all() else votes.filter(is_from_source)


def get_category_names(votes: pl.DataFrame) -> set[str]:
    """Return the categories that occur in `votes`."""
    return set(votes["category"].unique().drop_nulls()) if "category" in votes.columns else set()


def split_by_category(votes: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Return each category's votes, sorted by name. Votes without a category are omitted."""
    if "category" not in votes.columns:
        return {}
    partitions = votes.partition_by("category", as_dict=True)
    names = sorted(name for (name,) in partitions if name is not None)
    return {name: partitions[name,] for name in names}


def filter_by_category(votes: pl.DataFrame, category: str) -> pl.DataFrame:
    """Return the votes of `category`, which may be none."""
    if "category" not in votes.columns:
        return votes.clear()
    return votes.filter(pl.col("category") == category)


def is_ratable(votes: pl.DataFrame) -> pl.Expr:
    """Return an expression that is true for each row of `votes` that can affect a rating."""
    predicate = ~_is_self_battle()
    if "excluded" in votes.columns:
        predicate &= pl.col("excluded").is_null()
    for name in {"count", "weight"} & set(votes.columns):
        predicate &= pl.col(name).ne_missing(0)
    return predicate


def drop_excluded_votes(
    votes: pl.DataFrame, category_weights: Mapping[str, float] | None = None
) -> tuple[pl.DataFrame, dict[str, int]]:
    """Return the ratable votes, and the number of the others by exclusion reason.

    The votes of a category whose entry in `category_weights` is 0 are excluded as `zero_weight`.
    """
    predicate = is_ratable(votes)
    ignored_categories = [name for name, weight in (category_weights or {}).items() if not weight]
    if ignored_categories and "category" in votes.columns:
        predicate &= ~pl.col("category").cast(pl.String).is_in(ignored_categories).fill_null(False)
    is_rated = votes.select(predicate).to_series()
    if is_rated.all():
        return votes, {}
    stored_reason = pl.col("excluded").cast(pl.String) if "excluded" in votes.columns else None
    derived_reason = (
        pl.when(_is_self_battle())
        .then(pl.lit(ExclusionReason.SELF_BATTLE))
        .otherwise(pl.lit(ExclusionReason.ZERO_WEIGHT))
    )
    vote_count = pl.col("count").fill_null(1).sum() if "count" in votes.columns else pl.len()
    counts = (
        votes.filter(~is_rated)
        .group_by(reason=pl.coalesce(stored_reason, derived_reason))
        .agg(vote_count)
    )
    count_by_reason = {reason: count for reason, count in sorted(counts.rows()) if count}
    return votes.filter(is_rated), count_by_reason


def validate_option_names(votes: pl.DataFrame, options: RankOptions, models: Iterable[str]) -> None:
    """Raise `InputError` if `options` name a model or category not in `votes` or `models`."""
    names_by_setting = {
        "anchors": list(options.anchors),
        "baseline": [] if options.baseline is None else [options.baseline],
        "initial": list(options.initial),
        "category_weights": list(options.category_weights),
    }
    for setting, names in names_by_setting.items():
        if names and len(votes):
            if setting == "category_weights":
                valid_names = get_category_names(votes)
            else:
                valid_names = {*models, *votes["model_a"].unique(), *votes["model_b"].unique()}
            if unknown_names := [name for name in names if name not in valid_names]:
                raise build_unknown_name_error(setting, unknown_names[0], valid_names)


def require_category(votes: pl.DataFrame, category: str | None) -> None:
    """Raise `InputError` if `category` is not None and no vote has it."""
    if category is not None and category not in get_category_names(votes):
        raise build_unknown_name_error("category", category, get_category_names(votes))


def build_unknown_name_error(setting: str, name: str, valid_names: Iterable[str]) -> InputError:
    """Return the error for a `setting` whose value `name` is not one of `valid_names`."""
    if matches := get_close_matches(str(name), sorted(valid_names), n=5, cutoff=0):
        return InputError(
            "{setting}: no vote has {name!r}. Closest matches: {matches}.",
            code="name_not_in_votes_with_matches",
            setting=setting,
            name=name,
            matches=matches,
        )
    return InputError(
        "{setting}: no vote has {name!r}.", code="name_not_in_votes", setting=setting, name=name
    )


def _is_self_battle() -> pl.Expr:
    return pl.col("model_a") == pl.col("model_b")
