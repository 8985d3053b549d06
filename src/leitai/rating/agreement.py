"""Judge report cards: agreement with human votes, Cohen's kappa and biases, with 95% intervals."""

from dataclasses import asdict, dataclass
from typing import Any, Final

import numpy as np
import polars as pl

from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.assist.matching import (
    BATTLE_KEY_COLUMNS,
    hash_battle_keys,
    match_shared_battles,
)
from leitai.rating.encoding import (
    encode_names,
    encode_winners,
    factorize_keys,
    get_column_or_ones,
    has_values,
)
from leitai.rating.engine import rank_votes
from leitai.rating.scale import Z95, BoolArray, FloatArray, IntArray, sum_by_index
from leitai.rating.selection import drop_excluded_votes, filter_by_source, list_sources
from leitai.rating.style import add_style_counts

_TIE_LABEL: Final = 2
"""The label of a tie or a both-bad vote. A win is labeled 0 for side A and 1 for side B."""


@dataclass(frozen=True)
class Rate:
    """An estimate with its 95% interval and the number of votes that it is based on."""

    value: float
    lower: float
    upper: float
    votes: int

    def format_with_interval(self, format_spec: str) -> str:
        """Format the value and its bounds with `format_spec`: "61.2% (58.0% to 64.1%)"."""
        value, lower, upper = (format(x, format_spec) for x in (self.value, self.lower, self.upper))
        return f"{value} ({lower} to {upper})"


@dataclass(frozen=True)
class ReportCard:
    """One judge's metrics, beside those of the human voters. A metric without votes is None."""

    judge: str
    verdicts: int
    battles: int
    """The number of battles that have both a verdict and a human vote."""
    agreement: Rate | None
    """The share of human votes that the verdict matches: A wins, B wins, or neither."""
    kappa: Rate | None
    decisive_agreement: Rate | None
    """The agreement on battles in which both the judge and the voter pick a winner."""
    people_agreement: Rate | None
    """The agreement between two human voters on the same battle."""
    people_kappa: Rate | None
    side_bias: Rate | None
    """The share of the judge's winners that were on side A. An unbiased judge has 0.5."""
    people_side_bias: Rate | None
    length_bias: Rate | None
    """The share of the judge's winners that were the longer answer."""
    people_length_bias: Rate | None
    worth: int | None
    """The estimated number of additional human votes that would add as much precision."""

    def to_dict(self) -> dict[str, Any]:
        """Return the report card as JSON-serializable values."""
        return asdict(self)


def compute_report_cards(votes: pl.DataFrame) -> dict[str, ReportCard]:
    """Compute a report card for each judge in the vote table `votes`.

    Human votes are weighted by the inverse of their `selection_probability`.
    """
    votes, _ = drop_excluded_votes(add_style_counts(votes))
    human_votes = filter_by_source(votes, HUMAN_SOURCE)
    human_agreement = _compute_human_agreement(human_votes)
    human_side_bias, human_length_bias = _compute_biases(human_votes)
    card_by_judge = {}
    for name in list_sources(votes):
        if name == HUMAN_SOURCE:
            continue
        judge_votes = filter_by_source(votes, name)
        side_bias, length_bias = _compute_biases(judge_votes)
        assistance = (
            rank_votes(pl.concat([human_votes, judge_votes])).assist if len(human_votes) else None
        )
        card_by_judge[name] = ReportCard(
            name,
            int(get_column_or_ones(judge_votes, "count").sum()),
            *_compute_judge_agreement(human_votes, judge_votes),
            *human_agreement,
            side_bias=side_bias,
            people_side_bias=human_side_bias,
            length_bias=length_bias,
            people_length_bias=human_length_bias,
            worth=assistance.worth if assistance else None,
        )
    return card_by_judge


def estimate_rate(
    successes: FloatArray,
    count: FloatArray,
    weight: FloatArray,
    battle_indices: IntArray | None = None,
) -> Rate | None:
    """Estimate the weighted mean of `successes`, or return None if there are no votes.

    Each row stands for `count` votes, each with `weight`. Rows are assumed to be independent,
    except that those with the same value in `battle_indices` may be correlated.

    The interval is Wilson's at the effective sample size (Korn and Graubard, 1998). That size is
    the smaller of those implied by the weights and by the observed variance, so that a few heavily
    weighted votes that happen to agree do not narrow the interval.
    """
    total_weight = count * weight
    if not total_weight.sum():
        return None
    mean = float(np.clip(total_weight @ successes / total_weight.sum(), 0, 1))
    effective_size = total_weight.sum() ** 2 / (total_weight @ weight)
    sum_of_squares = float((total_weight * weight) @ (successes - mean) ** 2)
    if battle_indices is not None:
        residual_by_battle = sum_by_index(
            battle_indices, total_weight * (successes - mean), battle_indices.max() + 1
        )
        sum_of_squares = max(sum_of_squares, float(residual_by_battle @ residual_by_battle))
    if sum_of_squares > 1e-12:
        effective_size = min(
            effective_size, mean * (1 - mean) * total_weight.sum() ** 2 / sum_of_squares
        )
    wilson_term = Z95**2 / effective_size
    half_width = np.sqrt(wilson_term * mean * (1 - mean) + wilson_term**2 / 4)
    lower, upper = np.clip(
        (mean + wilson_term / 2 + np.array([-half_width, half_width])) / (1 + wilson_term), 0, 1
    ).tolist()
    return Rate(mean, min(lower, mean), max(upper, mean), int(count.sum()))


def compute_kappa(agreement: Rate | None, chance_agreement: float) -> Rate | None:
    """Compute Cohen's (1960) kappa: the agreement above `chance_agreement`, over its maximum.

    The interval treats `chance_agreement` as known, which is nearly exact and slightly
    conservative.
    """
    if agreement is None or chance_agreement > 1 - 1e-9:
        return None
    value, lower, upper = (
        max((rate - chance_agreement) / (1 - chance_agreement), -1.0)
        for rate in (agreement.value, agreement.lower, agreement.upper)
    )
    return Rate(value, lower, upper, agreement.votes)


def _compute_judge_agreement(
    human_votes: pl.DataFrame, judge_votes: pl.DataFrame
) -> tuple[int, Rate | None, Rate | None, Rate | None]:
    """Return the number of shared battles, the agreement, kappa and the decisive agreement."""
    human_indices, judge_indices, battle_count = match_shared_battles(human_votes, judge_votes)
    if not battle_count:
        return 0, None, None, None
    human_votes = human_votes.filter(human_indices >= 0)
    judge_votes = judge_votes.filter(judge_indices >= 0)
    human_indices = human_indices[human_indices >= 0]
    judge_indices = judge_indices[judge_indices >= 0]
    verdict_shares = _count_labels(
        judge_indices,
        _encode_labels(judge_votes)[0],
        get_column_or_ones(judge_votes, "count"),
        battle_count,
    )
    verdict_shares = (verdict_shares / verdict_shares.sum(axis=1, keepdims=True))[human_indices]
    labels, is_swapped = _encode_labels(human_votes)
    matches = verdict_shares[np.arange(len(human_indices)), labels]
    count, weight = _get_counts_and_weights(human_votes)
    agreement = estimate_rate(matches, count, weight, human_indices)

    # Chance agreement uses the sides on which the voter saw the answers.
    normalized_weight = count * weight / (count @ weight)
    chance_agreement = (
        normalized_weight
        @ _to_display_order(verdict_shares, is_swapped)
        @ (normalized_weight @ _to_display_order(np.eye(3)[labels], is_swapped))
    )
    decisive_share = (1 - verdict_shares[:, _TIE_LABEL]) * (labels != _TIE_LABEL)
    decisive_agreement = estimate_rate(
        matches / decisive_share.clip(1e-12) * (decisive_share > 0),
        count * (decisive_share > 0),
        weight * decisive_share,
        human_indices,
    )
    return (
        battle_count,
        agreement,
        compute_kappa(agreement, float(chance_agreement)),
        decisive_agreement,
    )


def _compute_human_agreement(human_votes: pl.DataFrame) -> tuple[Rate | None, Rate | None]:
    """Compute agreement and kappa between each vote and other voters' votes on the same battle."""
    key_column = next((name for name in BATTLE_KEY_COLUMNS if has_values(human_votes, name)), None)
    if key_column is None:
        return None, None
    human_votes = human_votes.filter(human_votes[key_column].is_not_null())
    keys, battle_indices = np.unique(
        hash_battle_keys(human_votes, key_column).to_numpy(), return_inverse=True
    )
    labels, is_swapped = _encode_labels(human_votes)
    count, weight = _get_counts_and_weights(human_votes)
    voter_label_counts = np.eye(3)[labels]
    if has_values(human_votes, "voter"):
        voter_names, (voter_indices,) = encode_names(human_votes["voter"])
        group_keys, group_indices = factorize_keys(
            battle_indices * (len(voter_names) + 1) + voter_indices + 1,
            len(keys) * (len(voter_names) + 1),
        )
        voter_label_counts = np.where(
            voter_indices[:, None] >= 0,
            _count_labels(group_indices, labels, count, len(group_keys))[group_indices],
            voter_label_counts,
        )
    other_label_counts = (
        _count_labels(battle_indices, labels, count, len(keys))[battle_indices] - voter_label_counts
    )
    other_vote_count = other_label_counts.sum(axis=1)
    count = count * (other_vote_count > 0)
    agreement = estimate_rate(
        other_label_counts[np.arange(len(labels)), labels] / other_vote_count.clip(1),
        count,
        weight,
        battle_indices,
    )
    label_shares = (
        count
        * weight
        @ _to_display_order(np.eye(3)[labels], is_swapped)
        / max(count @ weight, 1e-12)
    )
    return agreement, compute_kappa(agreement, float(label_shares @ label_shares))


def _compute_biases(votes: pl.DataFrame) -> tuple[Rate | None, Rate | None]:
    """Compute the share of winners that were on side A, and the share that were longer."""
    winner, (count, weight) = encode_winners(votes), _get_counts_and_weights(votes)
    count = count * (winner < _TIE_LABEL)
    side_bias = estimate_rate((winner == 0).astype(float), count, weight)
    if not (has_values(votes, "length_a") and has_values(votes, "length_b")):
        return side_bias, None
    length_difference = (
        (votes["length_a"].cast(pl.Float64) - votes["length_b"]).fill_null(0).to_numpy()
    )
    return side_bias, estimate_rate(
        ((length_difference > 0) == (winner == 0)).astype(float),
        count * (length_difference != 0),
        weight,
    )


def _encode_labels(votes: pl.DataFrame) -> tuple[IntArray, BoolArray]:
    """Return each vote's label with its models sorted by name, and whether that swaps its sides."""
    _, (a, b) = encode_names(votes["model_a"], votes["model_b"])
    winner = encode_winners(votes).astype(np.intp)
    return np.where(winner >= _TIE_LABEL, _TIE_LABEL, winner ^ (a > b)), a > b


def _to_display_order(label_shares: FloatArray, is_swapped: BoolArray) -> FloatArray:
    return np.where(is_swapped[:, None], label_shares[:, [1, 0, _TIE_LABEL]], label_shares)


def _count_labels(
    group_indices: IntArray, labels: IntArray, count: FloatArray, group_count: int
) -> FloatArray:
    return sum_by_index(group_indices * 3 + labels, count, 3 * group_count).reshape(group_count, 3)


def _get_counts_and_weights(votes: pl.DataFrame) -> tuple[FloatArray, FloatArray]:
    """Return each row's vote count and its inverse selection probability.

    The `weight` column is ignored: it sets a vote's influence on ratings, not on agreement.
    """
    selection_probability = get_column_or_ones(votes, "selection_probability")
    return get_column_or_ones(votes, "count"), 1 / selection_probability
