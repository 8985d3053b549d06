"""Stopping advice for a leaderboard.

The advice says which ratings have converged, which adjacent models differ significantly, how many
more votes would resolve the rest, and how many removed votes would change the leader.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import NormalDist
from typing import Final

import numpy as np

from leitai.core.notes import Note
from leitai.rating.encoding import EncodedVotes
from leitai.rating.leaderboard import Advice, FirstPlace, Neighbours, Standing
from leitai.rating.likelihood import Observations, Predictions, predict_outcomes
from leitai.rating.scale import POINTS_PER_LOGIT, Z95, BoolArray, FloatArray, take_rows
from leitai.rating.solver import Fit

CONVERGED_HALF_WIDTH: Final = 25.0
"""A rating has converged once the half-width of its interval is below this many points."""
MAX_LISTED_NAMES: Final = 3
"""The maximum number of names that one sentence lists."""
_MAX_CHALLENGERS: Final = 3
_MIN_RELATIVE_SHIFT: Final = 0.15
"""A model's votes are considered for removal if closing the leader's gap moves its strength by at
least this fraction of the gap.
"""


@dataclass(frozen=True)
class _VoteSubset:
    """Rows of identical votes. `observations.total_weight` holds each row's vote count."""

    observations: Observations
    outcome: FloatArray
    weight: FloatArray
    predictions: Predictions
    is_complete: bool
    """Whether the subset contains all the votes."""


def build_advice(
    standings: Sequence[Standing],
    covariance: FloatArray,
    effective_vote_count: int,
    first_place: FirstPlace | None,
    clustered: bool,
) -> Advice:
    """Build the stopping advice for `standings`, whose ratings have `covariance`.

    `effective_vote_count` is the number of unassisted votes that would give the same intervals, and
    `clustered` is whether repeated voters or prompts have widened them. The forecasts assume normal
    errors whose variance is inversely proportional to the number of votes.
    """
    if not effective_vote_count:
        return Advice(unsettled=tuple(standing.model for standing in standings))
    half_width_by_model = {
        standing.model: (standing.upper - standing.lower) / 2
        for standing in standings
        if not standing.provisional
    }
    converged = tuple(
        model
        for model, half_width in half_width_by_model.items()
        if half_width < CONVERGED_HALF_WIDTH
    )
    unconverged = tuple(
        standing.model
        for standing in standings
        if half_width_by_model.get(standing.model, CONVERGED_HALF_WIDTH) >= CONVERGED_HALF_WIDTH
    )
    # A model that has only verdicts is skipped: more votes on the same pairs would not narrow it.
    max_half_width = max(
        (half_width_by_model.get(standing.model, 0) for standing in standings if standing.votes),
        default=0,
    )
    required_votes = None
    if max_half_width:
        growth = (max_half_width / CONVERGED_HALF_WIDTH) ** 2 - 1
        required_votes = _round_up_estimate(effective_vote_count * growth)

    # Ties make outcomes vary less than the likelihood assumes, so each vote adds more precision.
    vote_count = sum(standing.votes for standing in standings)
    decisive_count = sum(standing.wins + standing.losses for standing in standings)
    dispersion = max((1 + decisive_count) / (1 + vote_count), 0.25)
    adjacent_pairs = tuple(
        _compare_adjacent_pair(above, below, covariance[i : i + 2, i : i + 2].tolist(), dispersion)
        for i, (above, below) in enumerate(pairwise(standings))
        if above.group == below.group and not (above.provisional or below.provisional)
    )
    notes = [
        *_describe_convergence(converged, unconverged, required_votes),
        *_describe_adjacent_pairs(adjacent_pairs, len(standings)),
    ]
    if clustered and (required_votes or any(pair.more_votes for pair in adjacent_pairs)):
        notes.append(
            Note(
                "Votes on new prompts and from new voters add the most precision.",
                code="advice_vary_prompts_and_voters",
            )
        )
    if first_place:
        notes.append(
            Note(
                "Removing about {count:,} {count:vote|votes} would put {rival} ahead of {model}, "
                "which is ranked first.",
                code="advice_leader_sensitivity",
                count=first_place.votes,
                rival=first_place.rival,
                model=first_place.model,
            )
        )
    return Advice(converged, unconverged, required_votes, adjacent_pairs, first_place, tuple(notes))


def compute_leader_sensitivity(
    fit: Fit, votes: EncodedVotes, is_established: BoolArray
) -> FirstPlace | None:
    """Find the rival that the fewest removed votes would put ahead of the leader.

    Only established models in the largest connected group are considered. Like the approximate
    maximum influence perturbation (Broderick, Giordano and Meager, 2020), this ranks votes by how
    much they widen the leader's gap, without refitting. Their influence is evaluated where that gap
    is zero and not at the fit, which is exact for two models and approximate for more.
    """
    candidates = np.flatnonzero(is_established & (fit.groups == 0))
    if fit.optimum is None or len(candidates) < 2:
        return None
    leader = int(candidates[fit.ratings[candidates].argmax()])
    inverse_information = fit.optimum.inverse_information
    # The model-based variance of the gap between the leader and each other model.
    gap_variances = (
        inverse_information[leader, leader]
        + inverse_information.diagonal()[candidates]
        - 2 * inverse_information[leader, candidates]
    )
    is_free = gap_variances > 1e-12
    candidates, gap_variances = candidates[is_free], gap_variances[is_free]
    if not len(candidates):
        return None
    parameters = fit.optimum.parameters
    multipliers = (parameters[leader] - parameters[candidates]) / gap_variances
    rivals = candidates[np.argsort(multipliers, kind="stable")[:_MAX_CHALLENGERS]]
    # The direction in which all strengths move when the leader's gap to each rival changes.
    directions = inverse_information[leader] - inverse_information[rivals]
    shifts = np.abs(directions - np.median(directions, axis=1, keepdims=True))
    min_shifts = _MIN_RELATIVE_SHIFT * np.ptp(directions, axis=1, keepdims=True)
    is_affected = (shifts >= min_shifts).any(axis=0)
    is_affected[leader] = is_affected[rivals] = True
    ordered_pairs = votes.ordered_pairs
    is_pair_affected = is_affected[ordered_pairs.a] | is_affected[ordered_pairs.b]
    row_indices = np.flatnonzero(is_pair_affected.take(ordered_pairs.index_by_row))
    tie_weights = None if fit.tie_rate is None else votes.count
    observations = Observations(
        votes.a, votes.b, votes.count, votes.count, votes.covariates, tie_weights
    ).select_rows(row_indices)
    predictions = predict_outcomes(observations, parameters, len(is_affected))
    affected_votes = _VoteSubset(
        observations,
        votes.outcome[row_indices],
        take_rows(votes.weight, row_indices),
        predictions,
        len(row_indices) == len(votes.a),
    )
    removals = [
        (_count_required_removals(affected_votes, parameters, direction, leader, rival), rival)
        for direction, rival in zip(directions, rivals.tolist(), strict=True)
    ]
    removal_count, rival = min((removal for removal in removals if removal[0]), default=(0, leader))
    return (
        FirstPlace(fit.models[leader], fit.models[rival], removal_count) if removal_count else None
    )


def truncate_names(names: Sequence[str]) -> list[str]:
    """Return the first `MAX_LISTED_NAMES` of `names`, followed by "..." if there are more."""
    return [*names[:MAX_LISTED_NAMES], "..."] if len(names) > MAX_LISTED_NAMES else list(names)


def _compare_adjacent_pair(
    above: Standing, below: Standing, covariance: list[list[float]], dispersion: float
) -> Neighbours:
    """Test the rating difference at 95%, and estimate the direct votes needed to resolve it.

    It is resolved once it is significant, or known to within `CONVERGED_HALF_WIDTH`.
    """
    gap = above.rating - below.rating
    variance = max(covariance[0][0] + covariance[1][1] - 2 * covariance[0][1], 1e-12)
    missing_precision = (Z95 / max(gap, CONVERGED_HALF_WIDTH)) ** 2 - 1 / variance
    outcome_variance = 1 / (2 + 2 * math.cosh(min(gap / POINTS_PER_LOGIT, 20)))
    precision_per_vote = outcome_variance / POINTS_PER_LOGIT**2 / dispersion
    probability = NormalDist().cdf(gap / variance**0.5)
    is_significant = gap**2 > Z95**2 * variance + 1e-9
    required_votes = _round_up_estimate(missing_precision / precision_per_vote)
    return Neighbours(above.model, below.model, is_significant, probability, required_votes)


def _round_up_estimate(vote_count: float) -> int:
    """Round `vote_count` up to two significant digits, the precision of a forecast."""
    if vote_count <= 0:
        return 0
    step: int = 10 ** max(int(math.log10(vote_count)) - 1, 0)
    return math.ceil(vote_count / step) * step


def _describe_convergence(
    converged: Sequence[str], unconverged: Sequence[str], required_votes: int | None
) -> Iterator[Note]:
    if not unconverged:
        yield Note(
            "Every rating has converged to within {points:.0f} points.",
            code="advice_all_converged",
            points=CONVERGED_HALF_WIDTH,
        )
        return
    if not converged:
        yield Note(
            "No rating has converged to within {points:.0f} points yet.",
            code="advice_none_converged",
            points=CONVERGED_HALF_WIDTH,
        )
    elif len(unconverged) < len(converged):
        yield Note(
            "{count:,} of {total:,} ratings have converged to within {points:.0f} points "
            "(all except {models}).",
            code="advice_most_converged",
            count=len(converged),
            total=len(converged) + len(unconverged),
            points=CONVERGED_HALF_WIDTH,
            models=truncate_names(unconverged),
        )
    else:
        yield Note(
            "{count:,} of {total:,} ratings {count:has|have} converged to within {points:.0f} "
            "points ({models}).",
            code="advice_some_converged",
            count=len(converged),
            total=len(converged) + len(unconverged),
            points=CONVERGED_HALF_WIDTH,
            models=truncate_names(converged),
        )
    if required_votes:
        yield Note(
            "The unconverged ratings need about {count:,} more {count:vote|votes}.",
            code="advice_votes_to_converge",
            count=required_votes,
        )


def _describe_adjacent_pairs(pairs: Sequence[Neighbours], model_count: int) -> Iterator[Note]:
    """Summarize the significant `pairs`, and describe the highest-ranked one that is not."""
    significant = [f"{pair.above} > {pair.below}" for pair in pairs if pair.told_apart]
    if pairs and len(significant) == len(pairs) == model_count - 1:
        yield Note(
            "All adjacent pairs differ significantly (95%).", code="advice_all_pairs_significant"
        )
    elif significant:
        yield Note(
            "{count:,} of {total:,} adjacent {total:pair|pairs} {count:differs|differ} "
            "significantly at 95% ({pairs}).",
            code="advice_some_pairs_significant",
            count=len(significant),
            total=len(pairs),
            pairs=truncate_names(significant),
        )
    unresolved = next((pair for pair in pairs if not pair.told_apart), None)
    if unresolved is None:
        return
    if unresolved.more_votes:
        yield Note(
            "{above} and {below} do not differ significantly. About {count:,} more "
            "{count:vote|votes} between them should show which is better, or that they are "
            "nearly equal.",
            code="advice_pair_needs_votes",
            above=unresolved.above,
            below=unresolved.below,
            count=unresolved.more_votes,
        )
    else:
        yield Note(
            "{above} and {below} are nearly equal, and do not differ significantly.",
            code="advice_pair_nearly_equal",
            above=unresolved.above,
            below=unresolved.below,
        )


def _count_required_removals(
    votes: _VoteSubset, parameters: FloatArray, direction: FloatArray, leader: int, rival: int
) -> int:
    """Count the most influential `votes` whose removal puts `rival` ahead of `leader`.

    Return 0 if no vote favors `rival`, since no removal can then put it ahead.
    """
    observations, weight, n = votes.observations, votes.weight, len(direction)
    count = observations.total_weight
    gap = parameters[leader] - parameters[rival]
    multiplier = gap / (direction[leader] - direction[rival])
    logit_slopes = direction[observations.a] - direction[observations.b]
    fitted = votes.predictions
    at_zero_gap = predict_outcomes(
        observations, np.r_[parameters[:n] - multiplier * direction, parameters[n:]], n
    )

    influence = weight * logit_slopes * (votes.outcome - at_zero_gap.win_probability)
    if not (influence < -1e-9).any():
        return 0
    # To first order, the influence of all votes sums to `gap`. These rows add a nonlinear term.
    nonlinearity = (
        fitted.win_probability
        - at_zero_gap.win_probability
        - fitted.variance * multiplier * logit_slopes
    )
    total_influence = (
        count @ influence
        if votes.is_complete
        else gap + (count * weight * logit_slopes) @ nonlinearity
    )
    order = np.flatnonzero(influence > 0)
    order = order[np.argsort(-influence[order])]
    influence, count = influence[order], count[order]
    removed_influence = np.cumsum(influence * count) - influence * count
    return int(
        np.clip(np.floor((total_influence - removed_influence) / influence + 1.1), 0, count).sum()
    )
