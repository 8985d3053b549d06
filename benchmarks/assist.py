"""Measure the gain and the interval coverage of judge-assisted ratings on public votes.

    LEITAI_REFERENCE_DATA=... python -m benchmarks.assist [DRAWS]

The gain is the mean squared error of the human-only ratings over that of the assisted ratings. The
true ratings are the fit to all the human votes, from which each trial samples with replacement.
"""

import os
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from leitai.formats.votes import read_votes
from leitai.rating.engine import rank_votes

TABLE_HEADER = (
    "| Case | Gain | Coverage, assisted | Human only | Half-width, assisted | Human only "
    "| Flags per leaderboard |\n|---|--:|--:|--:|--:|--:|--:|"
)


class TrialSummary(NamedTuple):
    """Means over the trials, in the order of the table's columns."""

    gain: float
    coverage: float
    unassisted_coverage: float
    half_width: float
    unassisted_half_width: float
    flag_count: float


def measure_errors(leaderboard, true_ratings, models):
    """Return the mean squared error, coverage and half-width of `models`, centered on them."""
    indices = [[standing.model for standing in leaderboard.models].index(model) for model in models]
    centering = np.eye(len(models)) - 1 / len(models)
    rating_errors = centering @ [
        leaderboard[model].rating - true_ratings[model] for model in models
    ]
    half_widths = 1.96 * np.sqrt(
        np.diag(centering @ leaderboard.covariance[np.ix_(indices, indices)] @ centering)
    )
    return (
        np.mean(rating_errors**2),
        np.mean(np.abs(rating_errors) <= half_widths),
        np.mean(half_widths),
    )


def summarize_trials(trials):
    """Summarize `trials`, each of which is the true ratings, the human votes and the verdicts."""
    results = []
    for true_ratings, human_votes, judge_votes in trials:
        unassisted = rank_votes(human_votes)
        assisted = rank_votes(pl.concat([human_votes, judge_votes], how="diagonal"))
        models = [standing.model for standing in unassisted.models if standing.group == 1]
        flag_count = sum(standing.flagged for standing in assisted.models)
        results.append(
            [
                *measure_errors(assisted, true_ratings, models),
                *measure_errors(unassisted, true_ratings, models),
                flag_count,
            ]
        )
    (
        error,
        coverage,
        half_width,
        unassisted_error,
        unassisted_coverage,
        unassisted_half_width,
        flag_count,
    ) = np.mean(results, axis=0)
    return TrialSummary(
        unassisted_error / error,
        coverage,
        unassisted_coverage,
        half_width,
        unassisted_half_width,
        flag_count,
    )


def format_table_row(case, trials):
    """Format the summary of `trials` as the Markdown table row for `case`."""
    return "| {} | {:.2f}x | {:.1%} | {:.1%} | {:.0f} | {:.0f} | {:.2f} |".format(
        case, *summarize_trials(trials)
    )


def resample_trials(human_votes, human_vote_count, build_verdicts, trial_count):
    """Yield trials that resample `human_votes`. `build_verdicts` takes a random generator."""
    true_ratings = {standing.model: standing.rating for standing in rank_votes(human_votes).models}
    for seed in range(trial_count):
        rng = np.random.default_rng(seed)
        yield (
            true_ratings,
            human_votes[rng.integers(len(human_votes), size=human_vote_count)],
            build_verdicts(rng),
        )


def main(trial_count=200):
    data_directory = Path(os.environ["LEITAI_REFERENCE_DATA"])

    def read_source(path, source=None):
        return read_votes(data_directory / path).with_columns(source=pl.lit(source, pl.Categorical))

    def shuffle_winners(votes, rng):
        return votes.with_columns(votes["winner"].gather(rng.permutation(len(votes))))

    arena_votes = read_source("arena-2023/human.json.gz")
    gpt4 = read_source("arena-2023/gpt-4-0125-preview.json.gz", "gpt-4")
    gpt35 = read_source("arena-2023/gpt-3.5-turbo.json.gz", "gpt-3.5")
    both_judges = pl.concat([gpt4, gpt35])
    gpt4_without_ids = gpt4.drop("prompt_id", "battle_id", strict=False)
    crowd_votes = read_source("llmfao/crowd-comparisons.csv")
    crowd_judge = read_source("llmfao/gpt4-crowd-comparisons.csv", "gpt-4")
    cases = [
        ("arena-2023", arena_votes, 1000, "GPT-4", lambda rng: gpt4),
        ("arena-2023", arena_votes, 3000, "GPT-4", lambda rng: gpt4),
        ("arena-2023", arena_votes, 1000, "GPT-3.5", lambda rng: gpt35),
        ("arena-2023", arena_votes, 1000, "shuffled GPT-4", lambda rng: shuffle_winners(gpt4, rng)),
        ("arena-2023", arena_votes, 1000, "GPT-4 without ids", lambda rng: gpt4_without_ids),
        ("arena-2023", arena_votes, 1000, "GPT-4 and GPT-3.5", lambda rng: both_judges),
        ("arena-2023", arena_votes, 200, "GPT-4", lambda rng: gpt4),
        ("arena-2023", arena_votes, 10_000, "GPT-4", lambda rng: gpt4),
        ("llmfao", crowd_votes, 500, "GPT-4", lambda rng: crowd_judge),
        ("llmfao", crowd_votes, 2000, "GPT-4", lambda rng: crowd_judge),
    ]
    print(TABLE_HEADER)
    for dataset, human_votes, human_vote_count, judge, build_verdicts in cases:
        trials = resample_trials(human_votes, human_vote_count, build_verdicts, trial_count)
        print(
            format_table_row(f"{dataset}, {human_vote_count:,} human votes, {judge}", trials),
            flush=True,
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
