"""The tables of `leitai.toml`: arenas, models, limits, OIDC and schedules."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Final, Literal

from pydantic import (
    AnyHttpUrl,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    StringConstraints,
    field_validator,
)

from leitai.config.section import Section
from leitai.core.errors import ConfigError
from leitai.core.records import Model, Reply
from leitai.core.votes import Role

DEFAULT_ARENA_NAME: Final = "main"
ARENA_NAME_PATTERN: Final = r"^\w[\w.-]{0,63}$"

_SAMPLING_FIELDS: Final = {"temperature", "top_p", "max_tokens", "seed", "stop"}
_RESERVED_REQUEST_FIELDS: Final = {"model", "messages", "stream", "stream_options", "n"}
_SECONDS_BY_UNIT: Final = {"s": 1, "m": 60, "h": 3600, "d": 86_400}

ArenaName = Annotated[str, StringConstraints(pattern=ARENA_NAME_PATTERN)]
Proportion = Annotated[float, Field(ge=0, le=1)]


class ReviewConfig(Section):
    """The rules that select judged battles for human review."""

    # Never 0: inverse-probability weights cannot represent battles that are never selected.
    share: Annotated[float, Field(ge=0.001, le=1)] = 0.2
    critical: list[str] = []
    unsure_below: Proportion = 0.75
    second_opinions: Proportion = 0

    def is_critical(self, categories: Iterable[str]) -> bool:
        """Return whether every battle on a prompt in `categories` requires human review."""
        return not {*map(str.casefold, self.critical)}.isdisjoint(map(str.casefold, categories))


class EloConfig(Section):
    """The settings of online Elo. An omitted setting keeps the rating engine's default."""

    start: float | None = None
    k: PositiveFloat | None = None
    k_new: PositiveFloat | None = None
    threshold: NonNegativeInt | None = None
    provisional: NonNegativeInt | None = None


class ArenaConfig(Section):
    """An arena's models and judges, and the rules that decide which votes are rated."""

    title: str | None = None
    models: list[str] | None = None
    judges: list[str] | None = None
    suggestions: list[str] = []
    board: Literal["bt", "elo", "style"] = "bt"
    goal: Literal["order", "best", "uniform"] = "order"
    source: str | None = None
    live: bool = True
    public: bool | None = None
    public_prompts: bool = False
    experts_only: bool = False
    expert_weight: PositiveFloat = 1
    screen: bool = True
    equal_length: bool = False
    confirm: bool = False
    categories: dict[str, list[str]] = {}
    categorizer: str | None = None
    score_weights: dict[str, float] = {}
    elo: EloConfig = EloConfig()
    review: ReviewConfig = ReviewConfig()


class ModelConfig(Section):
    """A model's provider, sampling settings, prices and metadata."""

    provider: str
    model: str | None = None
    system_prompt: str | None = None
    temperature: NonNegativeFloat | None = None
    top_p: Annotated[float, Field(gt=0, le=1)] | None = None
    max_tokens: PositiveInt | None = None
    seed: int | None = None
    stop: list[str] | None = None
    extra: dict[str, JsonValue] = {}
    starts_thinking: bool | None = None
    weight: PositiveFloat = 1
    tags: dict[str, str] = {}
    aliases: list[str] = []
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None

    @field_validator("extra")
    @classmethod
    def _reject_reserved_fields(cls, extra: dict[str, Any]) -> dict[str, Any]:
        if reserved_fields := _RESERVED_REQUEST_FIELDS & extra.keys():
            raise ConfigError(
                "Leitai sets {field!r} itself. Remove it.",
                code="request_field_reserved",
                field=min(reserved_fields),
            )
        return extra

    def to_model(self, name: str) -> Model:
        """Build the `Model` record, called `name`, that a provider needs to call this model."""
        sampling = self.extra | self.model_dump(include=_SAMPLING_FIELDS, exclude_none=True)
        model_id = self.model or name
        return Model(
            name, self.provider, model_id, self.system_prompt, sampling, self.starts_thinking
        )

    def compute_cost(self, reply: Reply) -> float | None:
        """Compute the cost of `reply` from the prices, which are per million tokens.

        Return None if neither price is set, or if the completion token count is unknown.
        """
        if (self.input_price, self.output_price) == (None, None) or reply.completion_tokens is None:
            return None
        input_cost = (reply.prompt_tokens or 0) * (self.input_price or 0)
        return (input_cost + reply.completion_tokens * (self.output_price or 0)) / 1e6


class LimitsConfig(Section):
    """The rate limits and the token budget that apply unless `access` is `local`."""

    voter_per_minute: PositiveInt = 12
    voter_per_day: PositiveInt = 300
    address_per_minute: PositiveInt = 60
    address_per_day: PositiveInt = 2000
    daily_tokens: PositiveInt = 5_000_000


class OIDCConfig(Section):
    """An OpenID Connect identity provider whose tokens are accepted."""

    issuer: str
    audience: str
    jwks_url: AnyHttpUrl | None = None
    arenas: list[str] = [DEFAULT_ARENA_NAME]
    groups_claim: str = "groups"
    roles: dict[str, Role] = {}


class ScheduleConfig(Section):
    """A recurring run. Without `prompts`, it uses the built-in `tricky` prompt set."""

    every: str
    judge: str
    prompts: Path | None = None
    arena: str = DEFAULT_ARENA_NAME
    models: list[str] = []
    baseline: str | None = None
    fresh: bool = True
    battles: PositiveInt | None = None
    max_calls: PositiveInt | None = None
    max_cost: PositiveFloat | None = None

    @field_validator("every")
    @classmethod
    def _validate_interval(cls, every: str) -> str:
        if not re.fullmatch(r"[1-9][0-9]{0,6} ?[smhd]", every):
            raise ConfigError(
                'found {value!r}. Write a number and s, m, h or d, such as "24h".',
                code="invalid_schedule_interval",
                value=every,
            )
        return every

    @property
    def interval_seconds(self) -> int:
        """The time between the starts of consecutive runs."""
        return int(self.every[:-1]) * _SECONDS_BY_UNIT[self.every[-1]]
