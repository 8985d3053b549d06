"""The textual form of `RankOptions`, from which the CLI options and the HTTP query are generated.

Importing this module loads only the standard library, so that `leitai --help` stays fast.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, Final, get_args, get_origin

from leitai.core.errors import InputError
from leitai.rating.options import RankOptions

_FIELD_BY_NAME: Final = {field.name: field for field in fields(RankOptions)}


@dataclass(frozen=True)
class RankParameter:
    """One field of `RankOptions`, as a command-line option and a query parameter."""

    field_name: str
    description: str
    metavar: str | None = None
    singular_name: str | None = None
    """The name of a repeatable parameter, where `field_name` is a plural."""
    is_local_only: bool = False
    """Whether it needs a file's own columns, so that the server does not accept it."""

    @property
    def name(self) -> str:
        """The name of the query parameter. The CLI option has dashes for its underscores."""
        return self.singular_name or self.field_name

    @property
    def is_mapping(self) -> bool:
        """Whether each value is written NAME=NUMBER."""
        return get_origin(_FIELD_BY_NAME[self.field_name].type) is Mapping

    @property
    def item_type(self) -> Any:
        """The type of one value of a repeatable parameter, or None if it is not repeatable."""
        field_type = _FIELD_BY_NAME[self.field_name].type
        return get_args(field_type)[0] if get_origin(field_type) in (Mapping, Sequence) else None

    @property
    def value_type(self) -> Any:
        """The type of a parameter that is not repeatable."""
        return _FIELD_BY_NAME[self.field_name].type

    @property
    def default(self) -> Any:
        """The default of a parameter that is not repeatable."""
        return _FIELD_BY_NAME[self.field_name].default


RANK_PARAMETERS: Final = (
    RankParameter("method", "Bradley-Terry, Davidson's model of ties, or online Elo."),
    RankParameter("control", "Control for this effect.", "[style|length|position]"),
    RankParameter(
        "covariates",
        "Control for this numeric column (side A minus side B).",
        "COLUMN",
        singular_name="covariate",
        is_local_only=True,
    ),
    RankParameter("by", "Add a leaderboard for each category."),
    RankParameter("category", "Rate only the votes of this category.", "NAME"),
    RankParameter(
        "category_weights",
        "A category's weight in the overall rating, as NAME=WEIGHT.",
        "NAME=WEIGHT",
        singular_name="category_weight",
    ),
    RankParameter(
        "anchors", "Fix a model's rating, as MODEL=RATING.", "MODEL=RATING", singular_name="anchor"
    ),
    RankParameter("baseline", "Compute win rates against this model only.", "MODEL"),
    RankParameter("judge", "The source of the votes to rate: human, or a judge's name.", "NAME"),
    RankParameter("screen", "Exclude voters who favour one side or model, or who vote too fast."),
    RankParameter("intervals", "Compute intervals in closed form or by bootstrap."),
    RankParameter("rounds", "The number of bootstrap rounds.", "N"),
    RankParameter("seed", "The random seed of the bootstrap.", "N"),
    RankParameter("start", "Elo: the initial rating.", "RATING"),
    RankParameter("k", "Elo: the K-factor.", "K"),
    RankParameter("k_new", "Elo: the K-factor of a new model.", "K"),
    RankParameter("threshold", "Elo: the number of votes for which a model is new.", "VOTES"),
    RankParameter(
        "provisional",
        "Elo: how many of a new model's votes leave established opponents unchanged.",
        "VOTES",
    ),
    RankParameter("closeness", "Elo: the extra weight of an even match.", "WEIGHT"),
)
"""Every field but `initial`, which only Python callers can set."""

QUERY_PARAMETERS: Final = tuple(
    parameter for parameter in RANK_PARAMETERS if not parameter.is_local_only
)


def parse_rank_parameters(value_by_name: Mapping[str, Any], *, as_flags: bool) -> RankOptions:
    """Build `RankOptions` from values keyed by `RankParameter.name`. None means the default.

    With `as_flags`, an error names the parameter as a command-line option.
    """
    arguments: dict[str, Any] = {}
    for parameter in RANK_PARAMETERS:
        if (value := value_by_name.get(parameter.name)) is None:
            continue
        if parameter.is_mapping:
            label = format_flag(parameter.name) if as_flags else parameter.name
            value = dict(_parse_named_number(label, item) for item in value)
        arguments[parameter.field_name] = value
    return RankOptions(**arguments)


def format_flag(name: str) -> str:
    """Return the command-line option for the parameter `name`."""
    return f"--{name.replace('_', '-')}"


def _parse_named_number(label: str, text: str) -> tuple[str, float]:
    """Split `text` at its last equals sign, since a name may contain one."""
    name, _, number = text.rpartition("=")
    try:
        return name.strip(), float(number if name else "")
    except ValueError:
        raise InputError(
            "{option} {value}: write NAME=NUMBER.",
            code="invalid_named_number",
            option=label,
            value=text,
        ) from None
