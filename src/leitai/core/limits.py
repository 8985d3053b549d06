"""Limits on input: maximum sizes, and the ranges of a vote's numeric fields."""

from typing import Final, NamedTuple

MAX_PROMPT_CHARACTERS: Final = 50_000
MAX_CONVERSATION_CHARACTERS: Final = 400_000
MAX_TURNS: Final = 30
MAX_NAME_CHARACTERS: Final = 256
MAX_REQUEST_BYTES: Final = 2**20
MAX_UPLOAD_BYTES: Final = 32 * 2**20
"""The body limit of the admin requests that carry many votes or prompts."""
MAX_STYLE_COUNT: Final = 10**9
"""The largest value in a vote file's `length_a`, `headers_a` and other style count columns."""


class NumericRange(NamedTuple):
    """A range that includes its `maximum`. A `maximum` of None means that there is no bound."""

    minimum: float
    maximum: float | None = None
    includes_minimum: bool = True


class VoteFieldRanges(NamedTuple):
    """The values that one vote field accepts from a file or table, and from `POST /votes`."""

    file: NumericRange
    http: NumericRange


VOTE_FIELD_RANGES: Final = {
    "outcome": VoteFieldRanges(file=NumericRange(0, 1), http=NumericRange(0, 1)),
    "count": VoteFieldRanges(file=NumericRange(0, 10**12), http=NumericRange(1, 10**9)),
    "weight": VoteFieldRanges(file=NumericRange(0), http=NumericRange(1e-6, 1e6)),
    "selection_probability": VoteFieldRanges(
        file=NumericRange(0, 1, includes_minimum=False), http=NumericRange(1e-6, 1)
    ),
    "seconds": VoteFieldRanges(file=NumericRange(0), http=NumericRange(0)),
}
"""The ranges of a vote's numeric fields. Values must also be finite.

HTTP is stricter than files: it rejects a `count` or `weight` of 0, and extreme values of `count`,
`weight` and `selection_probability`. Every HTTP range includes its minimum, so it maps to
pydantic's `Field(ge=minimum, le=maximum)`.
"""
