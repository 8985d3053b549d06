"""The vote table: the format in which files and the store pass votes to the rating engine.

It is a Polars frame in chronological order. `model_a`, `model_b` and `winner` are required and
never null. Any other column is optional, and a null in it means the default stated below.
Additional numeric columns are user-defined covariates.
"""

from typing import Final

import polars as pl

from leitai.core.votes import WINNERS

WINNER_DTYPE: Final = pl.Enum(WINNERS)

VOTE_TABLE_SCHEMA: Final[dict[str, pl.DataType]] = {
    "model_a": pl.Categorical(),
    "model_b": pl.Categorical(),
    "winner": WINNER_DTYPE,
    # Side A's share of the win, from 0 to 1. Default: 1, 0 or 0.5, according to `winner`.
    "outcome": pl.Float64(),
    # The number of independent votes that the row represents. Default: 1.
    "count": pl.Int64(),
    # The weight of each of those votes. Default: 1.
    "weight": pl.Float64(),
    "battle_id": pl.String(),
    "voter": pl.Categorical(),
    "prompt_id": pl.Categorical(),
    "category": pl.Categorical(),
    "language": pl.Categorical(),
    "time": pl.Datetime("us", "UTC"),
    # `human` (the default) or a judge's name.
    "source": pl.Categorical(),
    # The reason that the vote is not rated. Default: it is rated.
    "excluded": pl.Categorical(),
    # The reason that a judge's verdict is inconclusive. It is rated, but no gate counts it.
    "doubt": pl.Categorical(),
    # The probability that the battle was selected for human review. Default: 1.
    "selection_probability": pl.Float64(),
    # The time from the completion of the answers to the vote.
    "seconds": pl.Float64(),
    "prompt": pl.String(),
    "response_a": pl.String(),
    "response_b": pl.String(),
}

STYLE_COUNT_NAMES: Final = ("length", "headers", "lists", "bold")
"""Columns `length_a`, `length_b` and so on may replace the text of the two responses."""
STYLE_COLUMNS: Final = tuple(f"{name}_{side}" for name in STYLE_COUNT_NAMES for side in "ab")
