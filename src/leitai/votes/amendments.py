"""Turning logged votes into the votes that are rated, for both snapshots and exports."""

from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

import polars as pl

from leitai.rating.screening import Suspicion
from leitai.store.vote_blocks import VOTE_FRAME_SCHEMA

_REQUIRED_COLUMNS: Final = ("position", "version_a", "version_b", "winner")


class AmendedVotes(NamedTuple):
    """The result of `build_amended_votes`."""

    votes: pl.DataFrame
    exclusion_reason_by_voter: Mapping[str, str]


def build_amended_votes(
    logged_votes: pl.DataFrame,
    amendments: pl.DataFrame,
    rated_name_by_version_id: Mapping[int, str],
    find_voter_exclusions: Callable[[pl.DataFrame], Mapping[str, str]],
) -> AmendedVotes:
    """Apply `amendments`, model names and voter exclusions to the consecutive `logged_votes`.

    `find_voter_exclusions` receives the amended votes, which screening needs, and returns the
    exclusion reason by voter. Columns that are all null are dropped.
    """
    votes = _apply_vote_amendments(logged_votes, amendments)
    votes = _add_model_names(votes, rated_name_by_version_id)
    reason_by_voter = find_voter_exclusions(votes)
    return AmendedVotes(
        _apply_voter_exclusions(votes, reason_by_voter, amendments), reason_by_voter
    )


def list_trusted_voters(votes: pl.DataFrame) -> set[str]:
    """Return the voters exempt from screening: experts, admins, and those of imported votes."""
    return set(votes["voter"].filter(votes["role"].ne_missing("voter")).unique().drop_nulls())


def compute_voter_exclusions(
    flag_by_voter: Mapping[str, Suspicion], amendments: pl.DataFrame
) -> dict[str, str]:
    """Return the exclusion reason by voter. An admin's amendment overrides a screening flag."""
    overrides = dict(amendments.drop_nulls("voter").select("voter", "value").iter_rows())
    reason_by_voter = {voter: flag.reason for voter, flag in flag_by_voter.items()} | overrides
    return {voter: reason for voter, reason in reason_by_voter.items() if reason}


def _apply_vote_amendments(votes: pl.DataFrame, amendments: pl.DataFrame) -> pl.DataFrame:
    """Set each amended field of `votes` to the value of its latest amendment."""
    latest = amendments.drop_nulls("position").unique(["position", "field"], keep="last")
    for (field,), changes in latest.filter(pl.col("field") != "vouched").group_by("field"):
        row_indices = changes["position"] - votes["position"][0]
        column = votes[field].cast(pl.String).scatter(row_indices, changes["value"])
        votes = votes.with_columns(column.cast(VOTE_FRAME_SCHEMA[field]))
    return votes


def _add_model_names(votes: pl.DataFrame, name_by_version_id: Mapping[int, str]) -> pl.DataFrame:
    """Prepend the columns `model_a` and `model_b`, and drop optional columns that are all null."""
    version_ids = range(max(name_by_version_id, default=0) + 1)
    names = pl.Series(list(map(name_by_version_id.get, version_ids)), dtype=pl.Categorical)
    model_columns = [names.gather(votes[f"version_{side}"]).alias(f"model_{side}") for side in "ab"]
    log_columns = [
        column
        for column in votes
        if column.name in _REQUIRED_COLUMNS or column.null_count() < votes.height
    ]
    return pl.DataFrame([*model_columns, *log_columns])


def _apply_voter_exclusions(
    votes: pl.DataFrame, reason_by_voter: Mapping[str, str], amendments: pl.DataFrame
) -> pl.DataFrame:
    """Exclude the votes of the voters in `reason_by_voter`, except those with an override.

    A vote's own exclusion reason takes precedence over its voter's.
    """
    if not reason_by_voter or "voter" not in votes.columns:
        return votes
    override_positions = amendments.filter(pl.col("field") == "vouched")["position"]
    voter_reason = pl.when(~pl.col("position").is_in(override_positions.implode())).then(
        pl.col("voter").replace_strict(reason_by_voter, default=None, return_dtype=pl.Categorical)
    )
    # The pattern selects nothing if the column is absent.
    return votes.with_columns(excluded=pl.coalesce(pl.col("^excluded$"), voter_reason))
