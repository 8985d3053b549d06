"""Measure adaptive pairing: the votes that it saves, interval coverage, and the sampling time.

python -m benchmarks.pairing [ARENAS]
"""

import sys
import time

import numpy as np
import polars as pl

from leitai.rating.engine import rank_votes
from leitai.rating.pairing import PairSampler
from leitai.rating.scale import POINTS_PER_LOGIT, compute_win_probability

MODEL_COUNT, RATING_SPREAD, TIE_RATE = 20, 100, 0.3


def sample_winner(gap, rng):
    """Sample a winner whose expected outcome is Bradley-Terry's for a `gap` in rating points."""
    win_probability = compute_win_probability(gap / POINTS_PER_LOGIT)
    tie_probability = min(TIE_RATE, 2 * win_probability, 2 - 2 * win_probability)
    uniform = rng.random()
    return (
        "tie"
        if uniform < tie_probability
        else "model_a"
        if uniform < win_probability + tie_probability / 2
        else "model_b"
    )


def simulate_arena(goal, vote_counts, seed):
    """At each of `vote_counts`, yield the regret, inversions, coverage and leader's coverage."""
    rng = np.random.default_rng(seed)
    true_ratings = {
        f"model-{i}": rating for i, rating in enumerate(rng.normal(0, RATING_SPREAD, MODEL_COUNT))
    }
    sampler, votes = PairSampler(true_ratings, goal), []
    for vote_count in vote_counts:
        while len(votes) < vote_count:
            pair = sampler.sample_pair(rng)
            a, b = pair.model_a, pair.model_b
            votes.append((a, b, sample_winner(true_ratings[a] - true_ratings[b], rng)))
            sampler.record_vote(*votes[-1])
        standings = rank_votes(
            pl.DataFrame(votes, ["model_a", "model_b", "winner"], orient="row")
        ).models
        expected = np.array([true_ratings[standing.model] for standing in standings])
        expected += np.mean([standing.rating for standing in standings]) - expected.mean()
        is_covered = [
            standing.lower <= rating <= standing.upper
            for standing, rating in zip(standings, expected, strict=True)
        ]
        yield (
            expected.max() - expected[0],
            np.triu(expected[:, None] < expected).sum(),
            np.mean(is_covered),
            is_covered[0],
        )


def measure_sampling_times(goal, model_count=200, round_count=5000):
    """Yield the CPU seconds of each sample in an arena that starts empty and records every vote."""
    rng = np.random.default_rng(0)
    true_ratings = {
        f"model-{i}": rating for i, rating in enumerate(rng.normal(0, RATING_SPREAD, model_count))
    }
    sampler = PairSampler(true_ratings, goal)
    for _ in range(round_count):
        start = time.process_time()
        pair = sampler.sample_pair(rng)
        yield time.process_time() - start
        a, b = pair.model_a, pair.model_b
        sampler.record_vote(a, b, sample_winner(true_ratings[a] - true_ratings[b], rng))


def main(arena_count=1000):
    print(
        f"{arena_count:,} arenas of {MODEL_COUNT} models, spread {RATING_SPREAD} points, "
        f"{TIE_RATE:.0%} ties.\n"
    )
    print("| Goal | Votes | Points lost by picking the leader | Pairs in the wrong order ", end="")
    print("| Coverage | Leader's coverage |\n|---|--:|--:|--:|--:|--:|")
    vote_counts_by_goal = {
        "uniform": (2000, 4000, 6000),
        "best": (500, 2000),
        "order": (500, 2000, 4000),
    }
    for goal, vote_counts in vote_counts_by_goal.items():
        results = np.array(
            [list(simulate_arena(goal, vote_counts, seed)) for seed in range(arena_count)]
        )
        for vote_count, mean, error in zip(
            vote_counts, results.mean(0), results.std(0) / arena_count**0.5, strict=True
        ):
            print(
                f"| {goal} | {vote_count:,} | {mean[0]:.2f} ± {error[0]:.2f} "
                f"| {mean[1]:.2f} ± {error[1]:.2f} | {mean[2]:.1%} | {mean[3]:.1%} |",
                flush=True,
            )
    print(
        "\n| Goal, 200 models | Mean per sample, with refits | Median | Slowest |\n"
        "|---|--:|--:|--:|"
    )
    for goal in vote_counts_by_goal:
        milliseconds = 1000 * np.array(list(measure_sampling_times(goal)))
        print(
            f"| {goal} | {milliseconds.mean():.3f} ms | {np.median(milliseconds):.3f} ms "
            f"| {milliseconds.max():.1f} ms |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
