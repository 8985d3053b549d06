"""Measure the detection rate, false positive rate and run time of voter screening.

LEITAI_REFERENCE_DATA=... python -m benchmarks.screening
"""

import os
import time
from pathlib import Path

import numpy as np
import polars as pl

from leitai.formats.votes import read_votes
from leitai.rating.engine import rank_votes
from leitai.rating.screening import exclude_flagged_voters, screen_voters

COLUMNS = ("model_a", "model_b", "winner")


def simulate_voters(votes, rng, prefix, voter_count, votes_per_voter):
    """Return the votes of honest voters, sampled from `votes`, with a median duration of 12 s."""
    sample = votes.select(COLUMNS)[rng.integers(len(votes), size=voter_count * votes_per_voter)]
    names = pl.Series([f"{prefix}-{i}" for i in range(voter_count)], dtype=pl.Categorical)
    return sample.with_columns(
        voter=names.gather(np.arange(len(sample)) // votes_per_voter),
        seconds=rng.lognormal(np.log(12), 1, len(sample)),
    )


def overwrite_column(votes, rng, probability, column, value):
    """Set `column` to `value` in each row with the given `probability`."""
    is_selected = pl.Series(rng.random(len(votes)) < probability)
    values = pl.when(is_selected).then(value).otherwise(column).cast(votes.schema[column])
    return votes.with_columns(values.alias(column))


def filter_by_model(votes, model):
    return votes.filter((pl.col("model_a") == model) | (pl.col("model_b") == model))


def build_winner_expression(model, wins=True):
    """Return the `winner` with which `model` wins its battle or, without `wins`, loses it."""
    a_wins = (pl.col("model_a") == model) == wins
    return pl.when(a_wins).then(pl.lit("model_a")).otherwise(pl.lit("model_b"))


def measure_rating_shift(honest_votes, model):
    """Return the points that 5 voters with 200 votes each add to `model`: unscreened, screened."""
    rng = np.random.default_rng(0)
    sample = simulate_voters(filter_by_model(honest_votes, model), rng, "biased", 5, 200)
    biased_votes = overwrite_column(
        sample.drop("seconds"), rng, 1, "winner", build_winner_expression(model)
    )
    votes = pl.concat([honest_votes, biased_votes], how="diagonal")
    baseline_rating = rank_votes(honest_votes)[model].rating
    screened_votes = exclude_flagged_voters(votes, screen_voters(votes))
    return [rank_votes(table)[model].rating - baseline_rating for table in (votes, screened_votes)]


def measure_flag_rates(honest_votes, model, votes_per_voter):
    """Yield each voter behavior with its flag rate, over 20 arenas with five such voters each."""
    model_votes = filter_by_model(honest_votes, model)
    win, loss = build_winner_expression(model), build_winner_expression(model, wins=False)
    has_model = pl.any_horizontal(pl.col("model_a", "model_b") == model)
    # The votes to sample from, then the arguments of `overwrite_column`.
    behaviors = {
        "Honest (false positives)": (honest_votes, 0, "winner", pl.lit("tie")),
        "Always side A": (honest_votes, 1, "winner", pl.lit("model_a")),
        "Side B in 80% of battles, else honest": (honest_votes, 0.8, "winner", pl.lit("model_b")),
        "Always within 0.4 s": (honest_votes, 1, "seconds", pl.lit(0.4)),
        "Within 0.4 s in 70% of battles": (honest_votes, 0.7, "seconds", pl.lit(0.4)),
        "Always for one model": (model_votes, 1, "winner", win),
        "Always against one model": (model_votes, 1, "winner", loss),
        "For one model in 70% of its battles": (model_votes, 0.7, "winner", win),
        "For one model in 30% of its battles": (model_votes, 0.3, "winner", win),
        "For one of 20 models whenever it appears": (
            honest_votes,
            1,
            "winner",
            pl.when(has_model).then(win).otherwise("winner"),
        ),
    }
    for label, (source_votes, probability, column, value) in behaviors.items():
        flagged_count = 0
        for seed in range(20):
            rng = np.random.default_rng(seed)
            sample = simulate_voters(source_votes, rng, "voter", 5, votes_per_voter)
            added_votes = overwrite_column(sample, rng, probability, column, value)
            votes = pl.concat([honest_votes, added_votes], how="diagonal")
            flagged_count += len(screen_voters(votes))
        yield label, flagged_count / 100


def main():
    data_directory = Path(os.environ["LEITAI_REFERENCE_DATA"])
    arena_votes = read_votes(data_directory / "arena-2023/human.json.gz").select(COLUMNS)
    model = rank_votes(arena_votes).models[10].model
    unscreened_shift, screened_shift = measure_rating_shift(arena_votes, model)

    llmfao_votes = read_votes(data_directory / "llmfao/crowd-comparisons.csv")
    suspicions, voter_count = screen_voters(llmfao_votes).values(), llmfao_votes["voter"].n_unique()
    one_sided_count = sum(
        suspicion.reason == "one_sided" and suspicion.found >= 0.9 * suspicion.votes
        for suspicion in suspicions
    )
    other_count = len(suspicions) - one_sided_count

    simulated_votes = pl.concat(
        [
            simulate_voters(arena_votes, np.random.default_rng(0), "occasional", 100_000, 8),
            simulate_voters(arena_votes, np.random.default_rng(1), "frequent", 2000, 100),
        ]
    )
    start = time.process_time()
    false_positive_count = len(screen_voters(simulated_votes))
    cpu_seconds = time.process_time() - start

    print("| Measure | Result |\n|---|--:|")
    print(f"| Five voters, 200 votes each for {model}: points gained | {unscreened_shift:.1f} |")
    print(f"| The same, with screening | {screened_shift:.1f} |")
    print(
        f"| llmfao's {voter_count} voters: flagged, with at least 90% of decisive votes for one "
        f"side | {one_sided_count} |"
    )
    print(f"| Other flagged voters | {other_count} ({other_count / voter_count:.1%}) |")
    print(
        f"| 1,000,000 votes by 102,000 honest voters | {cpu_seconds:.2f} CPU s, "
        f"{false_positive_count} flagged |"
    )
    vote_counts = (30, 100, 500)
    print("\n| Flag rate among arena-2023's votes |", *(f"{n} votes |" for n in vote_counts))
    print("|---|--:|--:|--:|")
    for row in zip(*(measure_flag_rates(arena_votes, model, n) for n in vote_counts), strict=True):
        print(f"| {row[0][0]} |", *(f"{rate:.0%} |" for _, rate in row))


if __name__ == "__main__":
    main()
