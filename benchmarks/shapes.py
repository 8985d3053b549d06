"""Ranking time for demanding vote distributions, at three sizes, through each interface.

python -m benchmarks.shapes [SHAPE ...]
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

import leitai
from benchmarks.simulated_arena import Design, simulate_arena_votes
from tests.support.servers import SubprocessServer

CHINESE_ANSWER = "## 回答\n\n- **首先**，我们需要理解这个问题的背景和条件。\n" * 60


class Shape(NamedTuple):
    """A vote distribution. `build_votes` takes one of `sizes`, which are counts of `unit`."""

    sizes: tuple[int, ...]
    unit: str
    build_votes: Callable[[int], pl.DataFrame]
    rank_options: dict[str, str]


def simulate_votes(vote_count, model_count=50, **design_options):
    return simulate_arena_votes(Design(vote_count, model_count, **design_options), seed=3)[0]


def build_sparse_votes(model_count):
    """Pair each model with its five neighbours on either side, and at random in 1% of votes."""
    rng, vote_count = np.random.default_rng(3), 50 * model_count
    model_a = rng.integers(model_count, size=vote_count)
    is_random_pair = rng.random(vote_count) < 0.01
    offsets = np.where(
        is_random_pair, rng.integers(1, model_count, vote_count), rng.integers(1, 6, vote_count)
    )
    model_b = (model_a + offsets) % model_count
    winner = rng.choice(["model_a", "model_b", "tie"], vote_count)
    return pl.DataFrame({"model_a": model_a, "model_b": model_b, "winner": winner}).cast(pl.String)


def build_votes_with_voters(voter_count):
    return simulate_votes(10 * voter_count, voters=voter_count)


def build_votes_with_categories(vote_count):
    category = pl.format("topic {}", pl.int_range(vote_count) % 50)
    return simulate_votes(vote_count).with_columns(category=category)


def build_votes_with_chinese_answers(vote_count):
    row_index = pl.int_range(vote_count)
    return simulate_votes(vote_count).with_columns(
        response_a=pl.lit(CHINESE_ANSWER).str.head(1000 + row_index * 7 % 1000),
        response_b=pl.lit(CHINESE_ANSWER).str.head(1000 + row_index * 13 % 1000),
    )


SHAPES = {
    "sparse": Shape((20, 200, 2000), "sparsely connected models", build_sparse_votes, {}),
    "voters": Shape((1000, 10_000, 100_000), "voters", build_votes_with_voters, {}),
    "categories": Shape(
        (10_000, 100_000, 1_000_000),
        "votes in 50 categories",
        build_votes_with_categories,
        {"by": "category"},
    ),
    "chinese": Shape(
        (1300, 13_000, 130_000),
        "pairs of long Chinese answers",
        build_votes_with_chinese_answers,
        {"control": "style"},
    ),
}


def time_call(function):
    """Call `function`, and return its elapsed time in seconds, formatted for a table cell."""
    start_time = time.perf_counter()
    function()
    return f"{time.perf_counter() - start_time:.2f}"


def measure_interfaces(directory, votes, rank_options):
    """Return the table cells for `votes`: the file size, and the time of each interface."""

    def time_command(*arguments):
        command = [sys.executable, "-m", "leitai", *arguments]
        return time_call(
            lambda: subprocess.run(command, cwd=directory, check=True, capture_output=True)
        )

    path = directory / "votes.jsonl"
    votes.write_ndjson(path)
    flags = [token for name, value in rank_options.items() for token in (f"--{name}", value)]
    durations = [
        time_call(lambda: leitai.rank(votes, **rank_options)),
        time_command("rank", path, *flags),
        time_command("import", path),
    ]
    with SubprocessServer(directory) as server:
        durations.append(
            time_call(lambda: server.create_client().fetch_leaderboard(**rank_options))
        )
    return [f"{path.stat().st_size / 1e6:,.0f}", *durations]


def main(shape_names):
    leitai.rank(simulate_votes(100))  # Warm-up, so that no measurement includes the imports.
    print(
        "| Input | JSON Lines, MB | `leitai.rank`, s | `rank`, s | `import`, s "
        "| First `GET /leaderboard`, s |"
    )
    print("|---|--:|--:|--:|--:|--:|")
    for name in shape_names or SHAPES:
        shape = SHAPES[name]
        for size in shape.sizes:
            with tempfile.TemporaryDirectory() as directory:
                votes = shape.build_votes(size)
                cells = measure_interfaces(Path(directory), votes, shape.rank_options)
            print(f"| {size:,} {shape.unit} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
