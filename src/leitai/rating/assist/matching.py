"""Matching the battles that two vote tables have in common."""

from typing import Final

import numpy as np
import polars as pl

from leitai.rating.encoding import (
    has_values,
)
from leitai.rating.scale import (
    IntArray,
)

BATTLE_KEY_COLUMNS: Final = ("battle_id", "prompt_id", "prompt")
"""The columns that distinguish two battles between the same models, most specific first."""


def match_shared_battles(
    first_votes: pl.DataFrame, second_votes: pl.DataFrame
) -> tuple[IntArray, IntArray, int]:
    """Assign an index to each battle that is in both `first_votes` and `second_votes`.

    Return each table's battle index for every row (-1 if not shared), and the number of shared
    battles. A battle is identified by its two models, in either order, and its `battle_id`. If the
    tables share no `battle_id`, the prompt is used instead.
    """
    for column in BATTLE_KEY_COLUMNS:
        if has_values(first_votes, column) and has_values(second_votes, column):
            first_keys = hash_battle_keys(first_votes, column)
            second_keys = hash_battle_keys(second_votes, column)
            shared_keys = (
                second_keys.filter(second_keys.is_in(first_keys.implode())).unique().sort()
            )
            if len(shared_keys):
                battle_indices = np.arange(len(shared_keys))
                indices = [
                    table_keys.replace_strict(shared_keys, battle_indices, default=-1)
                    for table_keys in (first_keys, second_keys)
                ]
                return indices[0].to_numpy(), indices[1].to_numpy(), len(shared_keys)
    return np.full(len(first_votes), -1), np.full(len(second_votes), -1), 0


def hash_battle_keys(votes: pl.DataFrame, column: str) -> pl.Series:
    """Hash each vote's unordered model pair and its value in `column`. Null values stay null."""
    value, a, b = (pl.col(name).cast(pl.String) for name in (column, "model_a", "model_b"))
    key = value.hash(1) ^ a.hash() ^ b.hash()
    return votes.select(pl.when(value.is_not_null()).then(key)).to_series()
