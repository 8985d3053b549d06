"""Measure judge-assisted ratings in simulations: bad judges, few models and selective review.

python -m benchmarks.assist_simulated [ARENAS]
"""

import sys
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import ndtr, ndtri

from benchmarks.assist import TABLE_HEADER, format_table_row
from leitai.rating.scale import POINTS_PER_LOGIT, compute_win_probability


@dataclass(frozen=True)
class Scenario:
    """The parameters of a simulated arena with one judge. Ratings and biases are in points."""

    model_count: int = 20
    human_vote_count: int = 1000
    verdict_count: int = 10_000
    slope: float = 1.3
    """The judge's ratings are the true ratings times `slope`, plus a normal deviation."""
    deviation: float = 25
    """The standard deviation of that deviation."""
    model_bias: float = 0
    """The points that the judge adds to `model-0`."""
    position_bias: float = 0
    """The points that the judge adds to side A."""
    correlation: float = 0.6
    """The correlation between the judge's and the voter's latent noise on one battle."""
    prompt_count: int = 0
    """The number of reused prompts, each of which has a random effect on every model."""
    random_review_rate: float | None = None
    """If set, humans review only the judge's close battles and this share of the others."""


def simulate_scenario(scenario, seed):
    """Return the true ratings, the human votes, and the verdicts on those battles and others."""
    rng, battle_count = np.random.default_rng(seed), scenario.verdict_count
    true_ratings = rng.normal(0, 100, scenario.model_count)
    judge_ratings = scenario.slope * true_ratings + rng.normal(
        0, scenario.deviation, scenario.model_count
    )
    judge_ratings[0] += scenario.model_bias
    a = rng.integers(scenario.model_count, size=battle_count)
    b = (a + rng.integers(1, scenario.model_count, size=battle_count)) % scenario.model_count
    human_noise = rng.normal(size=battle_count)
    battles = {"battle_id": pl.Series(np.arange(battle_count)).cast(pl.String)}
    if scenario.prompt_count:
        prompt_indices = rng.integers(scenario.prompt_count, size=battle_count)
        prompt_effects = rng.normal(size=(scenario.prompt_count, scenario.model_count))
        human_noise = (
            0.6 * human_noise
            + 0.8 * (prompt_effects[prompt_indices, a] - prompt_effects[prompt_indices, b]) / 2**0.5
        )
        battles["prompt_id"] = pl.Series(prompt_indices).cast(pl.String)
    names = pl.Series([f"model-{i}" for i in range(scenario.model_count)], dtype=pl.Categorical)
    battles = pl.DataFrame({**battles, "model_a": names.gather(a), "model_b": names.gather(b)})

    def build_votes(ratings, noise, position_bias=0):
        win_probability = compute_win_probability(
            (ratings[a] - ratings[b] + position_bias) / POINTS_PER_LOGIT
        )
        tie_half_width = np.minimum(0.15, np.minimum(win_probability, 1 - win_probability))
        advantage = ndtr(noise) - (1 - win_probability)
        winner = (advantage < tie_half_width).astype(int) + (advantage < -tie_half_width)
        labels = pl.Series(["model_a", "tie", "model_b"]).gather(winner)
        return battles.with_columns(winner=labels), np.abs(noise + ndtri(win_probability))

    independent_noise = (1 - scenario.correlation**2) ** 0.5 * rng.normal(size=battle_count)
    judge_noise = scenario.correlation * human_noise + independent_noise
    human_votes, _ = build_votes(true_ratings, human_noise)
    judge_votes, judge_confidence = build_votes(judge_ratings, judge_noise, scenario.position_bias)
    human_votes = human_votes.head(scenario.human_vote_count)
    if scenario.random_review_rate:
        selection_probability = np.where(
            judge_confidence[: scenario.human_vote_count] < 0.4, 1, scenario.random_review_rate
        )
        human_votes = human_votes.with_columns(selection_probability=selection_probability)
        human_votes = human_votes.filter(
            rng.random(scenario.human_vote_count) < selection_probability
        )
    judge_votes = judge_votes.with_columns(source=pl.lit("judge"))
    return dict(zip(names, true_ratings, strict=True)), human_votes, judge_votes


USELESS_JUDGE = {"slope": 0, "deviation": 100, "correlation": 0}
REVERSED_JUDGE = {"slope": -1, "correlation": -0.6}
SCENARIO_BY_CASE = {
    "A good judge": Scenario(),
    "A judge with random ratings": Scenario(**USELESS_JUDGE),
    "A judge with random verdicts": Scenario(slope=0, deviation=0, correlation=0),
    "A reversed judge": Scenario(**REVERSED_JUDGE),
    "A judge that adds 250 points to one model": Scenario(model_bias=250),
    "A judge that adds 300 points to side A": Scenario(position_bias=300),
    "A judge with only 300 verdicts": Scenario(human_vote_count=300, verdict_count=300),
    "5 human votes": Scenario(human_vote_count=5),
    "50 human votes": Scenario(human_vote_count=50),
    "100 models, 1,000 human votes": Scenario(model_count=100),
    "100 reused prompts": Scenario(prompt_count=100, correlation=0.8),
    "20 reused prompts": Scenario(prompt_count=20, correlation=0.8),
    "Review of close battles and 10% of the rest": Scenario(
        human_vote_count=4000, random_review_rate=0.1
    ),
    "Review of close battles and 2% of the rest": Scenario(
        human_vote_count=4000, random_review_rate=0.02
    ),
    "The same at 10%, 3 models": Scenario(3, 600, 3000, correlation=0.9, random_review_rate=0.1),
    **{
        f"{model_count} models, {50 * model_count} human votes, {name}": Scenario(
            model_count, 50 * model_count, 3000, **judge_settings
        )
        for model_count in (2, 3, 5)
        for name, judge_settings in (
            ("a good judge", {}),
            ("a very good judge", {"correlation": 0.95}),
            ("random ratings", USELESS_JUDGE),
            ("reversed", REVERSED_JUDGE),
            ("biased toward one model", {"model_bias": 250}),
        )
    },
}


def main(arena_count=400):
    print("Unless stated: 20 models, 1,000 human votes, 10,000 verdicts.\n")
    print(TABLE_HEADER)
    for case, scenario in SCENARIO_BY_CASE.items():
        print(
            format_table_row(
                case, (simulate_scenario(scenario, seed) for seed in range(arena_count))
            ),
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
