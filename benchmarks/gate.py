"""Measure how often the gate passes and fails simulated candidates of known strength.

python -m benchmarks.gate [--simulations 1000]
"""

import argparse
from collections import Counter

import numpy as np

from leitai.rating.gate import (
    DEFAULT_MARGIN,
    DecisionRule,
    ScoreHistogram,
    compute_win_rate_threshold,
)

PROMPT_COUNT = 800
PROMPTS_PER_ANALYSIS = 20
THRESHOLD = compute_win_rate_threshold(DEFAULT_MARGIN)


def sample_scores(rng, win_rate, tie_rate, sample_count, prompt_count=PROMPT_COUNT):
    """Sample each prompt's mean score. A prompt's samples share one random win probability."""
    decisive_win_rate = (win_rate - tie_rate / 2) / (1 - tie_rate)
    win_probability = rng.beta(decisive_win_rate, 1 - decisive_win_rate, (prompt_count, 1))
    is_win = rng.random((prompt_count, sample_count)) < win_probability
    return np.where(rng.random((prompt_count, sample_count)) < tie_rate, 0.5, is_win).mean(axis=1)


def run_sequential_gate(scores):
    """Return the first decision and its prompt count, testing every `PROMPTS_PER_ANALYSIS`."""
    for judged_count in range(PROMPTS_PER_ANALYSIS, len(scores) + 1, PROMPTS_PER_ANALYSIS):
        decision = DecisionRule(THRESHOLD, is_interim=judged_count < len(scores)).evaluate_scores(
            ScoreHistogram.from_scores(scores[:judged_count])
        )
        if decision != "undecided":
            break
    return decision, judged_count


def simulate_gate(
    win_rate, tie_rate=0.0, sample_count=1, simulation_count=1000, prompt_count=PROMPT_COUNT
):
    """Return the share of each decision, and the mean number of prompts judged."""
    rng = np.random.default_rng(0)
    runs = [
        run_sequential_gate(sample_scores(rng, win_rate, tie_rate, sample_count, prompt_count))
        for _ in range(simulation_count)
    ]
    counts = Counter(decision for decision, _ in runs)
    shares = {name: counts[name] / simulation_count for name in ("pass", "fail", "undecided")}
    return shares | {"prompts": np.mean([judged_count for _, judged_count in runs])}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    simulation_count = parser.parse_args().simulations
    print("| Candidate | Ties | Samples per prompt | Pass | Fail | Undecided | Prompts judged |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    settings = [(0, 1), (0.1, 1), (0.25, 1), (0.5, 1), (0, 4), (0.25, 4)]
    for name, win_rate, case_settings in [
        ("worse by the margin", THRESHOLD, settings),
        ("equal", 0.5, settings),
        ("100 points worse", compute_win_rate_threshold(100), [(0.25, 1)]),
        ("100 points better", 1 - compute_win_rate_threshold(100), [(0.25, 1)]),
    ]:
        for tie_rate, sample_count in case_settings:
            result = simulate_gate(win_rate, tie_rate, sample_count, simulation_count)
            print(
                f"| {name} | {tie_rate:.0%} | {sample_count} | {result['pass']:.1%} "
                f"| {result['fail']:.1%} | {result['undecided']:.1%} | {result['prompts']:.0f} |"
            )


if __name__ == "__main__":
    main()
