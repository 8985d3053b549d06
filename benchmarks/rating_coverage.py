"""Measure how often 95% intervals contain the true rating, over simulated arenas.

python -m benchmarks.rating_coverage [--arenas 1000] [--bootstrap]
"""

import argparse

import numpy as np

from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions

CASES = {
    "500 independent votes": Design(500),
    "5,000 independent votes": Design(5000),
    "20 voters with individual preferences": Design(5000, voters=20),
    "100 prompts with reused answers": Design(5000, prompts=100),
    "20 voters and 13 prompts": Design(5000, voters=20, prompts=13),
    "20 voters and 100 prompts": Design(5000, voters=20, prompts=100),
    "20 voters with identical preferences": Design(2000, voters=20, voter_spread=0),
    "20 voters and 13 prompts, with no effect of either": Design(
        2000, voters=20, voter_spread=0, prompts=13, prompt_spread=0
    ),
    "100 voters, a few of whom cast most votes": Design(5000, voters=100, activity_spread=1.5),
    "500 votes on 30 models, no ties": Design(500, models=30, ties=0),
    "100 votes on 2 models": Design(100, models=2),
    "5 prompts with reused answers": Design(1000, prompts=5),
    "3 models on 30 prompts": Design(600, models=3, prompts=30),
}
LENGTH_EFFECT = 0.25


def measure_coverage(
    design: Design, arena_count: int, options: RankOptions, ignore_clusters: bool = False
) -> float:
    """Return the fraction of intervals that contain the true rating, over `arena_count` arenas.

    `ignore_clusters` drops the voter and prompt columns before rating.
    """
    is_covered = []
    for seed in range(arena_count):
        votes, true_ratings = simulate_arena_votes(design, seed)
        if ignore_clusters:
            votes = votes.drop("voter", "prompt_id", strict=False)
        is_covered += [
            standing.lower <= true_ratings[standing.model] <= standing.upper
            for standing in rank_votes(votes, options)
        ]
    return float(np.mean(is_covered))


def measure_length_effect(
    arena_count: int, vote_count: int = 100_000
) -> tuple[float, float, float]:
    """Return the mean estimate of `LENGTH_EFFECT`, its mean absolute error, and its coverage."""
    design = Design(vote_count, length_effect=LENGTH_EFFECT)
    effects = [
        rank_votes(simulate_arena_votes(design, seed)[0], RankOptions(control=["style"])).effects[
            "length"
        ]
        for seed in range(arena_count)
    ]
    estimates = np.array([effect.coefficient for effect in effects])
    coverage = np.mean([effect.lower <= LENGTH_EFFECT <= effect.upper for effect in effects])
    return float(estimates.mean()), float(np.abs(estimates - LENGTH_EFFECT).mean()), float(coverage)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--arenas", type=int, default=1000)
    parser.add_argument("--bootstrap", action="store_true", help="200 rounds per arena; slow")
    arguments = parser.parse_args()
    arena_count = arguments.arenas
    options = RankOptions(intervals="bootstrap" if arguments.bootstrap else "closed", rounds=200)

    print(f"| Case ({arena_count:,} arenas each) | Coverage | Without clustering |")
    print("|---|---:|---:|")
    for name, design in CASES.items():
        unclustered_cell = ""
        if design.voters or design.prompts:
            coverage = measure_coverage(design, arena_count, RankOptions(), ignore_clusters=True)
            unclustered_cell = f"{coverage:.1%}"
        coverage = measure_coverage(design, arena_count, options)
        print(f"| {name} | {coverage:.1%} | {unclustered_cell} |", flush=True)
    estimate, error, coverage = measure_length_effect(arena_count // 5)
    print(
        f"\nFrom 100,000 votes, style control estimates a true length effect of {LENGTH_EFFECT} as "
        f"{estimate:.3f}, with a mean absolute error of {error:.3f} and a coverage of "
        f"{coverage:.1%}."
    )


if __name__ == "__main__":
    main()
