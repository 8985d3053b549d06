"""Simulated votes from an arena whose true ratings are known."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from leitai.core.vote_table import WINNER_DTYPE
from leitai.rating.scale import MEAN_RATING, POINTS_PER_LOGIT, compute_win_probability


@dataclass(frozen=True)
class Design:
    """The parameters of a simulated arena. Spreads are standard deviations, in rating points."""

    votes: int
    models: int = 10
    spread: float = 100
    ties: float = 0.3
    """The share of ties between equal models, at most 0.5."""
    voters: int = 0
    voter_spread: float = 80
    """The spread of one voter's preference for a model around the average voter's."""
    prompts: int = 0
    prompt_spread: float = 120
    """The spread of a model's strength on one prompt around its average strength."""
    activity_spread: float = 0
    """The standard deviation of the logarithm of a voter's voting frequency."""
    length_effect: float = 0
    effects: Mapping[str, float] = field(default_factory=dict)
    """The coefficients of additional covariates, each of which is standard normal."""


def simulate_arena_votes(design: Design, seed: int) -> tuple[pl.DataFrame, dict[str, float]]:
    """Return a vote table, and the ratings that infinitely many voters and prompts would give."""
    rng = np.random.default_rng(seed)
    n, vote_count = design.models, design.votes
    strengths = rng.normal(0, design.spread / POINTS_PER_LOGIT, n)
    a = rng.integers(n, size=vote_count)
    b = (a + rng.integers(1, n, size=vote_count)) % n
    logit, columns, noise_variance = strengths[a] - strengths[b], {}, 0.0
    for column, cluster_count, spread, activity in (
        ("voter", design.voters, design.voter_spread / POINTS_PER_LOGIT, design.activity_spread),
        ("prompt_id", design.prompts, design.prompt_spread / POINTS_PER_LOGIT, 0),
    ):
        if cluster_count:
            frequencies = rng.lognormal(0, activity, cluster_count)
            cluster_indices = rng.choice(
                cluster_count, vote_count, p=frequencies / frequencies.sum()
            )
            cluster_effects = rng.normal(0, spread, (cluster_count, n))
            logit += cluster_effects[cluster_indices, a] - cluster_effects[cluster_indices, b]
            noise_variance += 2 * spread**2
            columns[column] = _build_names(column, cluster_count).gather(cluster_indices)
    if design.length_effect:
        # Stronger models write longer answers, so a fit without controls overrates them.
        mean_log_lengths = 6.5 + 0.5 * strengths + rng.normal(0, 0.3, n)
        length_a, length_b = (
            rng.lognormal(mean_log_lengths[side], 0.5).round() + 1 for side in (a, b)
        )
        length_difference = (length_a - length_b) / (length_a + length_b)
        logit += design.length_effect * length_difference / length_difference.std()
        columns |= {"length_a": length_a, "length_b": length_b}
    for name, effect in design.effects.items():
        columns[name] = rng.normal(size=vote_count)
        logit += effect * columns[name]

    win_probability = compute_win_probability(logit)
    tie_probability = design.ties * 4 * win_probability * (1 - win_probability)
    uniform = rng.random(vote_count)
    winner = np.where(uniform < tie_probability, 2, uniform > win_probability + tie_probability / 2)
    names = _build_names("model", n)
    votes = pl.DataFrame(
        {
            "model_a": names.gather(a),
            "model_b": names.gather(b),
            "winner": pl.Series(WINNER_DTYPE.categories, dtype=WINNER_DTYPE).gather(winner),
            **columns,
        }
    )
    true_strengths = (
        _compute_marginal_strengths(strengths, noise_variance)
        if noise_variance
        else strengths - strengths.mean()
    )
    return votes, dict(
        zip(names, (MEAN_RATING + POINTS_PER_LOGIT * true_strengths).tolist(), strict=True)
    )


def _build_names(prefix: str, count: int) -> pl.Series:
    return pl.Series([f"{prefix}-{i:03}" for i in range(count)], dtype=pl.Categorical)


def _compute_marginal_strengths(strengths: np.ndarray, noise_variance: float) -> np.ndarray:
    """Fit Bradley-Terry to the win rates averaged over voters and prompts (Zermelo, 1929).

    The average is over normal noise with `noise_variance` in log-odds, by Gauss-Hermite quadrature.
    """
    nodes, weights = np.polynomial.hermite_e.hermegauss(21)
    logits = (strengths[:, None] - strengths)[..., None] + noise_variance**0.5 * nodes
    wins = (compute_win_probability(logits) @ weights / weights.sum()).sum(axis=1)
    fitted = np.zeros(len(strengths))
    for _ in range(60):
        fitted += np.log(wins / compute_win_probability(fitted[:, None] - fitted).sum(axis=1))
    return fitted - fitted.mean()
