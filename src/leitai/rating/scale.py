"""The rating scale, and the array types and operations that the statistics modules share."""

import math
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

POINTS_PER_LOGIT: Final = 400 / math.log(10)
"""Rating points per unit of log-odds."""
MEAN_RATING: Final = 1000.0
UNRATED_STANDARD_ERROR: Final = 350.0
"""The standard error, in points, of a model without votes."""
Z95: Final = 1.959963984540054
"""The 97.5% quantile of the standard normal distribution."""
MIN_ESTABLISHED_VOTES: Final = 10
"""A model with fewer votes is provisional."""


def compute_win_probability(logit: FloatArray) -> FloatArray:
    """Return the logistic function of `logit`: a side's expected score, with a tie worth 0.5."""
    return 0.5 + 0.5 * np.tanh(logit / 2)


def sum_by_index(indices: IntArray, values: NDArray[Any] | None, size: int) -> FloatArray:
    """Sum `values` by `indices` into an array of length `size`. If `values` is None, count."""
    sums = np.zeros(size)
    np.add.at(sums, indices, 1.0 if values is None else values.astype(np.float64, copy=False))
    return sums


def take_rows(column: NDArray[Any], rows: slice | IntArray) -> NDArray[Any]:
    """Return `column[..., rows]` by the fastest method. A broadcast constant stays broadcast."""
    if isinstance(rows, slice):
        return column[..., rows]
    if column.strides == (0,) and len(column):
        return np.broadcast_to(column[0], len(rows))
    return np.asarray(column.take(rows, axis=-1))


def divide_or_zero(numerator: FloatArray, denominator: FloatArray) -> FloatArray:
    """Return `numerator / denominator`, with zero where `denominator` is not positive."""
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0)
