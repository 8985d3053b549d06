"""The inputs of a run: its options, its prompts and its gate."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Final

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from leitai.core.errors import InputError
from leitai.core.limits import MAX_PROMPT_CHARACTERS, MAX_TURNS
from leitai.core.records import Prompt, Rule, UnitTests
from leitai.core.validation import NO_NUL_PATTERN, BoundedName, BoundedText
from leitai.datasets.prompt_sets import IMPORTED_ANSWERS_SET_NAME, TRICKY_SET_NAME, hash_prompts
from leitai.datasets.tagging import detect_language

MAX_SAMPLES: Final = 100

TurnText = Annotated[
    str, StringConstraints(max_length=MAX_PROMPT_CHARACTERS, pattern=r"^\s*[^\s\x00][^\x00]*$")
]
PositiveCount = Annotated[int, Field(ge=1, le=10**12)]


class SentPrompt(BaseModel):
    """One row of a prompt file. If `prompt` is a list, it holds the turns of a conversation."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    prompt: TurnText | Annotated[list[TurnText], Field(min_length=1, max_length=MAX_TURNS)]
    id: BoundedName | None = None
    category: BoundedName | None = None
    system: BoundedText | None = None
    context: BoundedText | None = None
    choices: Annotated[list[BoundedText], Field(max_length=26)] = []
    reference: BoundedText | None = None
    expectation: BoundedText | None = None
    rules: list[Rule] = []
    tests: UnitTests | None = None

    def to_prompt(self) -> Prompt:
        """Convert this row to a `Prompt`."""
        text_fields: dict[str, Any] = self.model_dump(
            include={"id", "system", "context", "reference", "expectation"}
        )
        return Prompt(
            turns=(self.prompt,) if isinstance(self.prompt, str) else tuple(self.prompt),
            categories=(self.category,) if self.category else (),
            choices=tuple(self.choices),
            rules=tuple(self.rules),
            tests=self.tests,
            **text_fields,
        )


# The one definition of the options' types, defaults and bounds. Commands, schedules and HTTP
# requests are all validated by it.
class RunRequest(BaseModel):
    """The options of `leitai run`."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    judge: Annotated[str, StringConstraints(pattern=NO_NUL_PATTERN)]
    prompt_set: Annotated[str, StringConstraints(min_length=1, pattern=NO_NUL_PATTERN)] | None = (
        Field(None, description="A stored prompt set, or `tricky`. Default: all imported prompts.")
    )
    models: list[str] = Field(
        [], description="Default: every model that can be called or has imported answers."
    )
    baseline: str | None = Field(None, description="Run only the battles against this model.")
    samples: Annotated[int, Field(ge=1, le=MAX_SAMPLES)] = 1
    fresh: bool = Field(False, description="Generate new answers in addition to the stored ones.")
    battles: PositiveCount | None = Field(
        None, description="Run only this many battles, sampled by expected information gain."
    )
    max_calls: PositiveCount | None = None
    max_cost: Annotated[float, Field(gt=0)] | None = None


class NewRun(RunRequest):
    """The options of a run. `prompts`, if present, replaces the content of `prompt_set`."""

    prompts: Annotated[list[SentPrompt], Field(min_length=1, max_length=100_000)] | None = None

    def to_run_spec(self) -> RunSpec:
        """Convert this request to a `RunSpec`. An unnamed prompt set is named after its hash."""
        request = RunRequest(**self.model_dump(exclude={"prompts"}))
        if self.prompts is None:
            return RunSpec(request)
        if self.prompt_set in (TRICKY_SET_NAME, IMPORTED_ANSWERS_SET_NAME):
            raise InputError(
                "prompt_set: the name {prompt_set!r} is reserved. Choose another name.",
                code="prompt_set_name_reserved",
                prompt_set=self.prompt_set,
            )
        prompts = [sent_prompt.to_prompt() for sent_prompt in self.prompts]
        request.prompt_set = self.prompt_set or f"sent-{hash_prompts(prompts)[:8]}"
        return RunSpec(request, prompts)


@dataclass(frozen=True)
class GateSpec:
    """The hypothesis that `candidate` is at most `margin` rating points worse than `baseline`.

    It is tested overall and in each of `categories`. The field names are keys of `runs.plan`.
    """

    candidate: str
    baseline: str
    margin: float
    categories: tuple[str, ...] = ()


@dataclass(frozen=True)
class RunSpec:
    """A request with its prompts, and the settings that only commands and schedules can add."""

    request: RunRequest
    prompts: Sequence[Prompt] | None = None
    """The new content of `request.prompt_set`."""
    gate: GateSpec | None = None
    schedule: str | None = None
    """The name of the schedule that starts the run."""
    foreground: bool = False
    """Whether the calling process executes the run's tasks, instead of the shared workers."""
    language_by_first_turn: dict[str, str | None] = field(default_factory=dict, init=False)
    """Detection is slow, so it happens on construction, before the write lock is acquired."""

    def __post_init__(self) -> None:
        first_turns = {prompt.turns[0] for prompt in self.prompts or () if not prompt.language}
        self.language_by_first_turn.update((text, detect_language(text)) for text in first_turns)
