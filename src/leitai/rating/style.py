"""Count the length and Markdown features of answers, and build a controlled fit's covariates."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass
from typing import Final

import numpy as np
import polars as pl

from leitai.core.errors import InputError
from leitai.core.notes import Note
from leitai.core.vote_table import STYLE_COUNT_NAMES
from leitai.rating.encoding import get_column_or_ones, multiply_columns
from leitai.rating.leaderboard import Effect
from leitai.rating.options import RankOptions
from leitai.rating.scale import FloatArray

_CODE_BLOCK_PATTERN: Final = r"(?s)```.*?(?:```|\z)|~~~.*?(?:~~~|\z)"
_MARKDOWN_PATTERNS: Final = {
    "headers": r"(?m)^ {0,3}#{1,6}[ \t]",
    "lists": r"(?m)^[ \t]*(?:[-*+][ \t]|[0-9]{1,9}(?:[.)][ \t]|、))",
    "bold": r"\*\*[^*\n]+\*\*|__[^_\n]+__",
}


@dataclass(frozen=True)
class Covariates:
    """Covariates scaled to a mean square of 1: `values` has a row per name, a column per vote."""

    names: tuple[str, ...]
    values: FloatArray
    scale_by_name: Mapping[str, float]
    """The size of 1 in `values`, in the unit in which the covariate's effect is reported."""
    notes: tuple[Note, ...]

    def rescale_effects(self, effects: Mapping[str, Effect]) -> dict[str, Effect]:
        """Convert `effects` that were fitted to `values` to the units of the user's columns."""
        return {
            name: Effect(*(value / self.scale_by_name[name] for value in astuple(effect)))
            for name, effect in effects.items()
        }


def count_style_features(texts: pl.Series) -> pl.DataFrame:
    """Return each text's length, and count its headers, list items and bold spans outside code.

    Length is in characters. A Chinese character counts as three and a kana or Hangul syllable as
    two, so that a translation is about as long as its original. A null text gives nulls.
    """
    text = pl.col("text")
    cjk_text = text.str.replace_all(r"[^\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]+", "")
    han_text = cjk_text.str.replace_all(r"\P{Han}+", "")
    prose = text.str.replace_all(_CODE_BLOCK_PATTERN, "")
    return (
        pl.LazyFrame({"text": texts.cast(pl.String)})
        .select(
            length=text.str.len_chars() + cjk_text.str.len_chars() + han_text.str.len_chars(),
            **{
                name: prose.str.count_matches(pattern)
                for name, pattern in _MARKDOWN_PATTERNS.items()
            },
        )
        .cast(pl.Int32)
        .collect()
    )


def add_style_counts(votes: pl.DataFrame) -> pl.DataFrame:
    """Replace `response_a` and `response_b`, if present, with style counts. Stored counts stay."""
    for side in "ab":
        if f"response_{side}" not in votes.columns:
            continue
        for counts in count_style_features(votes[f"response_{side}"]):
            name = f"{counts.name}_{side}"
            column = pl.coalesce(name, counts) if name in votes.columns else counts
            votes = votes.with_columns(column.alias(name))
        votes = votes.drop(f"response_{side}")
    return votes


def has_style_counts(votes: pl.DataFrame) -> bool:
    """Return whether any vote has the style counts of both its answers."""
    if not {"length_a", "length_b"} <= set(votes.columns):
        return False
    return (votes["length_a"].is_not_null() & votes["length_b"].is_not_null()).any()


def build_covariates(votes: pl.DataFrame, options: RankOptions) -> Covariates:
    """Build the controls and covariates of `options` from the result of `add_style_counts`.

    A style covariate is (a - b) / (a + b), divided by its root mean square, and is assumed to act
    linearly on the log-odds. It is not centered, so that swapping a vote's sides has no effect, and
    zero means that both answers have the same style.
    """
    columns = {
        name: _compute_normalized_difference(votes, name)
        for name in _list_controlled_features(options)
    }
    counts, notes = get_column_or_ones(votes, "count"), []
    if columns and (missing_count := int(counts[columns["length"].is_null().to_numpy()].sum())):
        notes.append(
            Note(
                "{count:,} {count:vote has|votes have} no answer text, so both sides are treated "
                "as equal in style.",
                code="style_counts_missing",
                count=missing_count,
            )
        )
    columns = {name: column for name, column in columns.items() if (column != 0).any()}
    if "position" in options.control:
        columns["position"] = pl.ones(len(votes), eager=True)
    for name in options.covariates:
        if name in columns:
            raise InputError(
                "The covariate {name!r} has the same name as a control. Rename the column.",
                code="covariate_name_conflict",
                name=name,
            )
        columns[name] = _get_custom_covariate(votes, name)

    values, scale_by_name = np.zeros((len(columns), len(votes))), {}
    total_count = counts.sum()
    for row, (name, column) in zip(values, columns.items(), strict=True):
        raw_values, scale = column.fill_null(0).to_numpy(), 1.0
        if max_magnitude := float(max(raw_values.max(), -raw_values.min())):
            # Dividing by the maximum first keeps the squares from overflowing or underflowing.
            np.divide(raw_values, max_magnitude, out=row)
            non_null_count = (
                counts.sum(where=column.is_not_null().to_numpy())
                if column.has_nulls()
                else total_count
            )
            root_mean_square = float(np.sqrt(multiply_columns(counts, row) @ row / non_null_count))
            row *= 1 / root_mean_square
            scale = max_magnitude * root_mean_square
        scale_by_name[name] = scale if name in options.covariates else 1.0
    return Covariates(tuple(columns), values, scale_by_name, tuple(notes))


def _list_controlled_features(options: RankOptions) -> tuple[str, ...]:
    if "style" in options.control:
        return STYLE_COUNT_NAMES
    return ("length",) if "length" in options.control else ()


def _compute_normalized_difference(votes: pl.DataFrame, feature: str) -> pl.Series:
    """Return (a - b) / (a + b) of `feature`: 0 if both counts are 0, and null if one is missing."""
    if not {f"{feature}_a", f"{feature}_b"} <= set(votes.columns):
        return pl.Series(dtype=pl.Float64).extend_constant(None, len(votes))
    a, b = (pl.col(f"{feature}_{side}").cast(pl.Float64) for side in "ab")
    return votes.select(((a - b) / (a + b)).fill_nan(0)).to_series()


def _get_custom_covariate(votes: pl.DataFrame, name: str) -> pl.Series:
    """Return the column `name` as floats. Raise `InputError` unless it holds finite numbers."""
    if name not in votes.columns:
        raise InputError(
            "The votes have no column {name!r} to use as a covariate.",
            code="covariate_column_missing",
            name=name,
        )
    column = votes[name]
    if not (column.dtype.is_numeric() or column.dtype == pl.Boolean):
        raise InputError(
            "The covariate {name!r} has the type {dtype}. It must be numeric.",
            code="covariate_not_numeric",
            name=name,
            dtype=str(column.dtype),
        )
    column = column.cast(pl.Float64)
    if not column.is_finite().all():
        raise InputError(
            "The covariate {name!r} contains NaN or infinity. Use finite numbers.",
            code="covariate_not_finite",
            name=name,
        )
    return column
