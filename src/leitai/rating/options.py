"""The options of a leaderboard. Importing this module loads no numerical library."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Final, Literal, TypedDict, get_args

from leitai.core.errors import InputError

Method = Literal["bt", "davidson", "elo"]
Control = Literal["style", "length", "position"]
Intervals = Literal["closed", "bootstrap"]

MAX_ROUNDS: Final = 10_000
MAX_POINTS: Final = 10_000


@dataclass(frozen=True)
class RankOptions:
    """The settings of a leaderboard. Equal options have equal hashes, so they can key a cache."""

    method: Method = "bt"
    control: Sequence[Control] = ()
    covariates: Sequence[str] = ()
    """Numeric columns of the vote table, side A minus side B."""
    category: str | None = None
    """Rate only this category's votes."""
    by: Literal["category"] | None = None
    category_weights: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Each category's weight in the overall rating, regardless of its vote count. Default: 1."""
    anchors: Mapping[str, float] = field(default_factory=dict, hash=False)
    baseline: str | None = None
    """Win rates count only battles against this model."""
    judge: str | None = None
    """The source to rate: `human` or a judge's name. By default, judges assist human votes."""
    screen: bool = False
    """Exclude the voters whom `screen_voters` flags."""
    intervals: Intervals = "closed"
    rounds: int = 1000
    seed: int = 0

    start: float = 1000.0
    initial: Mapping[str, float] = field(default_factory=dict, hash=False)
    """Elo ratings that particular models start from, in place of `start`."""
    k: float = 16.0
    k_new: float = 32.0
    """K for a model's first `threshold` votes."""
    threshold: int = 30
    provisional: int = 10
    """How many of a new model's votes leave the Elo of established opponents unchanged."""
    closeness: float = 0.0
    """Extra Elo weight of an even match: 0.5 gives it a weight of 1.5."""

    def __post_init__(self) -> None:
        for name in ("control", "covariates"):
            value = getattr(self, name) or ()
            unique_names = (value,) if isinstance(value, str) else tuple(dict.fromkeys(value))
            object.__setattr__(self, name, unique_names)
        for name, minimum in (
            ("category_weights", 0),
            ("anchors", -MAX_POINTS),
            ("initial", -MAX_POINTS),
        ):
            object.__setattr__(self, name, _normalize_mapping(name, getattr(self, name), minimum))

        _validate_choice("method", self.method, get_args(Method))
        _validate_choice("intervals", self.intervals, get_args(Intervals))
        for control in self.control:
            _validate_choice("control", control, get_args(Control))
        if self.by is not None:
            _validate_choice("by", self.by, ("category",))
        _validate_integer("rounds", self.rounds, 20, MAX_ROUNDS)
        _validate_number("start", self.start, -MAX_POINTS, MAX_POINTS)
        _validate_number("closeness", self.closeness, 0, 10)
        for name in ("k", "k_new"):
            _validate_number(name, getattr(self, name), 0.001, 1000)
        for name in ("seed", "threshold", "provisional"):
            _validate_integer(name, getattr(self, name), 0)
        if self.method == "elo":
            self._validate_elo_options()

    def _validate_elo_options(self) -> None:
        for option, is_set in (
            ("control", self.control),
            ("covariates", self.covariates),
            ("category_weights", self.category_weights),
            ("intervals=bootstrap", self.intervals == "bootstrap"),
        ):
            if is_set:
                raise InputError(
                    "Elo cannot use {option}. Choose the method bt or davidson.",
                    code="elo_option_unsupported",
                    option=option,
                )
        if len(self.anchors) > 1:
            raise InputError(
                "Elo cannot use more than one anchor. Choose the method bt or davidson.",
                code="elo_multiple_anchors",
            )


class RankKeywords(TypedDict, total=False):
    """`RankOptions` as keyword arguments, for editors and type checkers."""

    method: Method
    control: Sequence[Control]
    covariates: Sequence[str]
    category: str | None
    by: Literal["category"] | None
    category_weights: Mapping[str, float]
    anchors: Mapping[str, float]
    baseline: str | None
    judge: str | None
    screen: bool
    intervals: Intervals
    rounds: int
    seed: int
    start: float
    initial: Mapping[str, float]
    k: float
    k_new: float
    threshold: int
    provisional: int
    closeness: float


def _normalize_mapping(option: str, mapping: object, minimum: float) -> dict[str, float]:
    """Validate `mapping`, and return it with sorted keys and float values."""
    mapping = mapping or {}
    if not isinstance(mapping, Mapping):
        raise InputError(
            "{option} must map names to numbers, not {value}.",
            code="option_not_a_mapping",
            option=option,
            value=repr(mapping),
        )
    for key, value in mapping.items():
        _validate_number(f"{option}: {key!r}", value, minimum, MAX_POINTS)
    return {key: float(mapping[key]) for key in sorted(mapping)}


def _validate_choice(option: str, value: object, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(
            "{option} is {value!r}. Use one of: {choices}.",
            code="option_not_a_choice",
            option=option,
            value=value,
            choices=choices,
        )


def _validate_number(option: str, value: object, minimum: float, maximum: float) -> None:
    if not (isinstance(value, Real) and minimum <= float(value) <= maximum):
        raise InputError(
            "{option} is {value!r}. Use a number from {minimum:,} to {maximum:,}.",
            code="option_number_out_of_range",
            option=option,
            value=value,
            minimum=minimum,
            maximum=maximum,
        )


def _validate_integer(option: str, value: object, minimum: int, maximum: float = math.inf) -> None:
    if not (isinstance(value, Integral) and minimum <= int(value)):
        raise InputError(
            "{option} is {value!r}. Use a whole number of {minimum:,} or more.",
            code="option_not_a_valid_integer",
            option=option,
            value=value,
            minimum=minimum,
        )
    _validate_number(option, value, minimum, maximum)
