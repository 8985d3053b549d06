"""Flag voters who always pick one side, vote too fast to have read the answers, or favor a model.

Each check is a one-sided binomial test. Its null hypothesis includes a wide tolerance, so that a
genuine preference or a slight bias is not flagged, however many votes show it. Where the votes'
probabilities differ, the binomial at their mean has the heavier tail (Hoeffding 1956), so the test
stays valid.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Final, Literal

import numpy as np
import polars as pl
lazy from scipy.special import betainc

from leitai.core.notes import Note
from leitai.core.votes import HUMAN_SOURCE, WINNERS, ExclusionReason
from leitai.rating.bradley_terry import fit_bradley_terry
from leitai.rating.encoding import (
    encode_models,
    encode_names,
    encode_votes,
    encode_winners,
    factorize_keys,
    get_column_or_ones,
    has_values,
)
from leitai.rating.options import RankOptions
from leitai.rating.scale import (
    POINTS_PER_LOGIT,
    BoolArray,
    FloatArray,
    IntArray,
    compute_win_probability,
    sum_by_index,
)
from leitai.rating.selection import drop_excluded_votes, filter_by_source

FlagReason = Literal["one_sided", "too_fast", "pushes_model"]

MIN_SCREENING_VOTES: Final = 20
"""No test is run on fewer votes."""
SIGNIFICANCE_LEVEL: Final = 0.001
MODEL_BIAS_TOLERANCE: Final = 0.2
"""How far a model's win rate with an honest voter may differ from the consensus."""
SIDE_BIAS_TOLERANCE: Final = 0.15
"""The same for a side. It is smaller, because a side is less a matter of preference."""
FAST_VOTE_TOLERANCE: Final = 0.5
"""The fraction of an honest voter's votes that may be too fast."""
_MAX_VOTER_WEIGHT: Final = 10
"""The maximum weight, in votes, of one voter on one model in the consensus."""
_BASE_VOTE_SECONDS: Final = 0.5
"""The minimum duration of a vote on empty answers."""
_CHARACTERS_PER_SECOND: Final = 1000
_MAX_FAST_VOTE_SECONDS: Final = 3.0
"""A slower vote is never too fast, because voters read while the answers stream, and skim."""
_DEFAULT_ANSWER_LENGTH: Final = 1000
"""The assumed length of both answers together, if it is unknown."""


@dataclass(frozen=True)
class Suspicion:
    """A failed test: `found` of a voter's `votes` show the pattern, against `expected`."""

    reason: FlagReason
    found: int
    votes: int
    expected: float
    p_value: float
    side: Literal["model_a", "model_b"] | None = None
    model: str | None = None
    against: bool = False
    """Whether the bias is against `model`. If so, `found` counts its losses."""


@dataclass(frozen=True)
class _DecisiveVotes:
    """The human votes that have a winner, and the result of the speed test on all human votes."""

    voters: list[str]
    fast_voters: dict[str, Suspicion]
    models: tuple[str, ...]
    voter_indices: IntArray
    """Indices into `voters`, with -1 for an unknown or trusted voter."""
    a: IntArray
    b: IntArray
    a_won: BoolArray
    count: FloatArray


def screen_voters(votes: pl.DataFrame, trusted: Collection[str] = ()) -> dict[str, Suspicion]:
    """Return the flagged voters, never those in `trusted`. Ignore verdicts and excluded votes."""
    if not has_values(votes, "voter"):
        return {}
    decisive_votes = _encode_decisive_votes(votes, trusted)
    return _flag_voters(lambda: [decisive_votes])


def screen_partitions(
    partitions: Iterable[pl.DataFrame],
    get_trusted_voters: Callable[[pl.DataFrame], Collection[str]],
) -> dict[str, Suspicion]:
    """Run `screen_voters` on a table that is partitioned by voter.

    `partitions` is iterated several times, and one partition is processed at a time.
    """
    return _flag_voters(
        lambda: (_encode_decisive_votes(votes, get_trusted_voters(votes)) for votes in partitions)
    )


def exclude_flagged_voters(
    votes: pl.DataFrame, suspicion_by_voter: Mapping[str, Suspicion]
) -> pl.DataFrame:
    """Set `excluded` on the flagged voters' human votes, keeping any existing reason."""
    if not suspicion_by_voter:
        return votes
    reasons = {voter: suspicion.reason for voter, suspicion in suspicion_by_voter.items()}
    reason = pl.col("voter").replace_strict(reasons, default=None, return_dtype=pl.Categorical)
    if "source" in votes.columns:
        reason = pl.when(pl.col("source").eq(HUMAN_SOURCE).fill_null(True)).then(reason)
    stored_reason = pl.col("excluded").cast(pl.Categorical) if "excluded" in votes.columns else None
    return votes.with_columns(excluded=pl.coalesce(stored_reason, reason))


def build_screening_note(votes: pl.DataFrame, flagged_count: int) -> Note:
    """Return the leaderboard note with the result of screening. It names no voter."""
    if not has_values(votes, "voter"):
        return Note(
            "Screening was skipped, because no vote has a voter.", code="screening_without_voters"
        )
    return Note(
        "Screening excluded {count:,} {count:voter|voters}.",
        code="screening_excluded_voters",
        count=flagged_count,
    )


def _encode_decisive_votes(votes: pl.DataFrame, trusted: Collection[str]) -> _DecisiveVotes:
    votes, _ = drop_excluded_votes(filter_by_source(votes, HUMAN_SOURCE))
    voters, (voter_indices,) = encode_names(votes["voter"])
    if trusted:
        is_trusted = votes["voter"].is_in(list(trusted)).fill_null(False)
        voter_indices = np.where(is_trusted, -1, voter_indices)
    fast_voters = {}
    if len(votes):
        fast_counts, timed_counts = _count_fast_votes(votes, voter_indices, len(voters))
        for i, statistics in _find_significant_excess(
            fast_counts, timed_counts, 0 * timed_counts, FAST_VOTE_TOLERANCE
        ):
            fast_voters[voters[i]] = Suspicion(ExclusionReason.TOO_FAST, *statistics)
    models, a, b = encode_models(votes)
    winner = encode_winners(votes)
    is_decisive = winner < 2
    return _DecisiveVotes(
        voters=voters,
        fast_voters=fast_voters,
        models=models,
        voter_indices=voter_indices[is_decisive],
        a=a[is_decisive],
        b=b[is_decisive],
        a_won=(winner == 0)[is_decisive],
        count=get_column_or_ones(votes, "count")[is_decisive],
    )


def _flag_voters(iter_partitions: Callable[[], Iterable[_DecisiveVotes]]) -> dict[str, Suspicion]:
    """Run all tests. Each call of `iter_partitions` starts a new pass over the votes."""
    fast_voters: dict[str, Suspicion] = {}
    max_vote_count = 0.0
    for votes in iter_partitions():
        fast_voters |= votes.fast_voters
        vote_counts = sum_by_index(votes.voter_indices + 1, votes.count, len(votes.voters) + 1)[1:]
        max_vote_count = vote_counts.max(initial=max_vote_count)
    flagged_voters = fast_voters
    # Biased voters distort the consensus, which can mask them or implicate honest voters. So a
    # second iteration refits the consensus without those that the first one flagged.
    for _ in range(2 if max_vote_count >= MIN_SCREENING_VOTES else 0):
        predict_consensus = _fit_consensus_model(iter_partitions(), flagged_voters)
        flagged_voters = dict(fast_voters)
        for votes in iter_partitions():
            flagged_voters |= _find_biased_voters(votes, predict_consensus(votes))
        if flagged_voters.keys() == fast_voters.keys():
            break
    return dict(sorted(flagged_voters.items()))


def _count_voter_model_votes(votes: _DecisiveVotes) -> tuple[IntArray, IntArray, FloatArray]:
    """Group `votes` into (voter, model) cells.

    Return the cells' keys, the cell index of every side A followed by that of every side B, and
    each cell's vote count. A key is `(voter index + 1) * model count + model index`.
    """
    n, voter_rows = len(votes.models), votes.voter_indices.astype(np.int64) + 1
    keys = np.r_[voter_rows * n + votes.a, voter_rows * n + votes.b]
    cells, cell_indices = factorize_keys(keys, (len(votes.voters) + 1) * n)
    return cells, cell_indices, sum_by_index(cell_indices, np.tile(votes.count, 2), len(cells))


def _find_biased_voters(votes: _DecisiveVotes, win_probability: FloatArray) -> dict[str, Suspicion]:
    """Test each voter for model and side bias against side A's consensus `win_probability`."""
    n, voter_count = len(votes.models), len(votes.voters)
    cells, cell_indices, totals = _count_voter_model_votes(votes)
    counts = np.tile(votes.count, 2)
    wins = sum_by_index(cell_indices, counts * np.r_[votes.a_won, ~votes.a_won], len(cells))
    expected_wins = sum_by_index(
        cell_indices, counts * np.r_[win_probability, 1 - win_probability], len(cells)
    )
    cell_voters = cells // n - 1
    totals *= cell_voters >= 0
    is_tested = totals >= MIN_SCREENING_VOTES
    test_counts = sum_by_index(cell_voters + 1, is_tested, voter_count + 1)[cell_voters + 1]
    model_biases = [
        (
            int(cell_voters[i]),
            Suspicion(
                ExclusionReason.PUSHES_MODEL, *statistics, None, votes.models[cells[i] % n], against
            ),
        )
        for against, observed, expected in (
            (False, wins, expected_wins),
            (True, totals - wins, totals - expected_wins),
        )
        for i, statistics in _find_significant_excess(
            observed, totals, expected, MODEL_BIAS_TOLERANCE, test_counts
        )
    ]
    # A voter with several model biases keeps the smallest p-value, which is sorted last.
    suspicion_by_index = dict(
        sorted(model_biases, key=lambda item: (-item[1].p_value, not item[1].against))
    )

    voter_totals, a_wins, expected_a_wins = (
        sum_by_index(votes.voter_indices + 1, votes.count * values, voter_count + 1)[1:]
        for values in (1, votes.a_won, win_probability)
    )
    for i, statistics in _find_significant_excess(
        a_wins, voter_totals, expected_a_wins, SIDE_BIAS_TOLERANCE
    ):
        suspicion_by_index[i] = Suspicion(ExclusionReason.ONE_SIDED, *statistics, "model_a")
    for i, statistics in _find_significant_excess(
        voter_totals - a_wins, voter_totals, voter_totals - expected_a_wins, SIDE_BIAS_TOLERANCE
    ):
        suspicion_by_index[i] = Suspicion(ExclusionReason.ONE_SIDED, *statistics, "model_b")
    return {votes.voters[i]: suspicion for i, suspicion in suspicion_by_index.items()}


def _fit_consensus_model(
    partitions: Iterable[_DecisiveVotes], excluded_voters: Collection[str]
) -> Callable[[_DecisiveVotes], FloatArray]:
    """Return a predictor of side A's win probability: Bradley-Terry with a position effect."""
    totals = pl.DataFrame()
    for votes in partitions:
        totals = pl.concat([totals, _build_consensus_votes(votes, excluded_voters)], how="diagonal")
        totals = totals.group_by("model_a", "model_b", "winner").agg(pl.col("count").sum())
    if totals.is_empty():
        return lambda votes: np.full(len(votes.a), 0.5)
    encoded_votes = encode_votes(totals)
    encoded_votes = replace(encoded_votes, covariates=np.ones((1, len(encoded_votes.a))))
    fit = fit_bradley_terry(encoded_votes, RankOptions(), ["position"])
    rating_by_model = dict(zip(fit.models, fit.ratings, strict=True))

    def predict_consensus(votes: _DecisiveVotes) -> FloatArray:
        ratings = [rating_by_model.get(model, fit.ratings.mean()) for model in votes.models]
        strengths = np.array(ratings) / POINTS_PER_LOGIT
        position_effect = fit.effects["position"].coefficient
        return compute_win_probability(strengths[votes.a] - strengths[votes.b] + position_effect)

    return predict_consensus


def _build_consensus_votes(votes: _DecisiveVotes, excluded_voters: Collection[str]) -> pl.DataFrame:
    """Sum `votes` into a vote table, applying `_MAX_VOTER_WEIGHT`, without `excluded_voters`."""
    n = len(votes.models)
    cells, cell_indices, totals = _count_voter_model_votes(votes)
    cell_weights = np.where(cells < n, 1, _MAX_VOTER_WEIGHT / totals).clip(max=1)
    weights = cell_weights[cell_indices].reshape(2, -1).min(axis=0)
    # The last element is for the voter index -1.
    is_included = np.array([*(voter not in excluded_voters for voter in votes.voters), True])
    cells, cell_indices = factorize_keys((votes.a * n + votes.b) * 2 + ~votes.a_won, 2 * n * n)
    models = pl.Series(votes.models, dtype=pl.String)
    a, b = np.divmod(cells // 2, max(n, 1))
    weighted_counts = weights * votes.count * is_included[votes.voter_indices]
    return pl.DataFrame(
        {
            "model_a": models.gather(a),
            "model_b": models.gather(b),
            "winner": pl.Series(WINNERS).gather(cells % 2),
            "count": sum_by_index(cell_indices, weighted_counts, len(cells)),
        }
    ).filter(pl.col("count") > 0)


def _find_significant_excess(
    observed: FloatArray,
    totals: FloatArray,
    expected: FloatArray,
    tolerance: float,
    test_counts: FloatArray | None = None,
) -> Iterator[tuple[int, tuple[int, int, float, float]]]:
    """Yield each index where `observed` significantly exceeds `expected + tolerance * totals`.

    The index comes with (observed, total, expected, p-value). The p-value is the binomial upper
    tail, multiplied by `test_counts` as a Bonferroni correction.
    """
    allowed = expected + tolerance * totals
    indices = np.flatnonzero((totals >= MIN_SCREENING_VOTES) & (observed > allowed))
    p_values = betainc(
        observed[indices],
        totals[indices] - observed[indices] + 1,
        allowed[indices] / totals[indices],
    )
    if test_counts is not None:
        p_values *= test_counts[indices]
    for i, p_value in zip(indices.tolist(), p_values.tolist(), strict=True):
        if p_value < SIGNIFICANCE_LEVEL:
            yield i, (int(observed[i]), int(totals[i]), float(expected[i]), p_value)


def _count_fast_votes(
    votes: pl.DataFrame, voter_indices: IntArray, voter_count: int
) -> tuple[FloatArray, FloatArray]:
    """Return each voter's number of too-fast votes, and of votes with a known duration.

    A vote's duration is its `seconds` or, in a table without that column, the interval since the
    voter's previous vote.
    """
    has_durations = "seconds" in votes.columns
    if not (has_durations or has_values(votes, "time")):
        return np.zeros(voter_count), np.zeros(voter_count)
    seconds = (
        votes["seconds"].cast(pl.Float64).to_numpy()
        if has_durations
        else _compute_vote_intervals(votes, voter_indices)
    )
    length = pl.repeat(_DEFAULT_ANSWER_LENGTH, pl.len())
    if has_values(votes, "length_a") and has_values(votes, "length_b"):
        length = (pl.col("length_a") + pl.col("length_b")).fill_null(_DEFAULT_ANSWER_LENGTH)
    min_seconds = (
        _BASE_VOTE_SECONDS + votes.select(length).to_series().to_numpy() / _CHARACTERS_PER_SECOND
    )
    counts = get_column_or_ones(votes, "count")
    fast_counts, timed_counts = (
        sum_by_index(voter_indices + 1, mask * counts, voter_count + 1)[1:]
        for mask in (seconds < min_seconds.clip(max=_MAX_FAST_VOTE_SECONDS), ~np.isnan(seconds))
    )
    fast_voter_count = np.sum(2 * fast_counts > timed_counts)
    if not has_durations and 2 * fast_voter_count > np.count_nonzero(timed_counts):
        # If most voters appear too fast, `time` is when the rows were written, not the voting time.
        fast_counts[:] = 0
    return fast_counts, timed_counts


def _compute_vote_intervals(votes: pl.DataFrame, voter_indices: IntArray) -> FloatArray:
    """Return the seconds since the voter's previous vote for each row, or NaN if there is none.

    Votes with the same timestamp are a batch, such as a page submitted at once, and divide the
    interval before it equally.
    """
    timestamps = votes["time"].dt.epoch("us").cast(pl.Float64).to_numpy() / 1e6
    sort_keys = pl.DataFrame({"voter": voter_indices, "time": timestamps})
    order = sort_keys.select(pl.arg_sort_by("voter", "time")).to_series().to_numpy()
    is_same_voter = np.diff(voter_indices[order], prepend=-2) == 0
    sorted_intervals = np.where(is_same_voter, np.diff(timestamps[order], prepend=0), np.nan)
    batch_indices = np.cumsum(sorted_intervals != 0) - 1
    seconds_per_vote = sorted_intervals[sorted_intervals != 0] / sum_by_index(
        batch_indices, get_column_or_ones(votes, "count")[order], batch_indices[-1] + 1
    )
    intervals = np.empty(len(order))
    intervals[order] = seconds_per_vote[batch_indices]
    return intervals
