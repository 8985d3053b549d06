"""The immutable records of models, prompts, answers and verdicts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from string import ascii_uppercase
from typing import Any, Literal

from leitai.core.digest import digest
from leitai.core.votes import Winner


@dataclass(frozen=True)
class Message:
    """One message of a chat."""

    role: Literal["system", "user", "assistant"]
    content: str


@dataclass(frozen=True)
class Model:
    """A model as a provider calls it. `sampling` is copied unchanged into each request."""

    name: str
    provider: str
    model_id: str
    system_prompt: str | None = None
    sampling: Mapping[str, Any] = field(default_factory=dict)
    starts_thinking: bool | None = None
    """Whether its chat template emits the opening `<think>` tag. None if that is unknown."""

    @property
    def version(self) -> str:
        """The digest of the provider name, model id, system prompt and sampling settings."""
        return digest(self.provider, self.model_id, self.system_prompt, dict(self.sampling))


@dataclass(frozen=True)
class Rule:
    """A check of an answer. Without a `value`, it compares with the prompt's `reference`."""

    kind: Literal["exact", "choice", "number", "contains", "regex", "json_schema", "bleu", "rouge"]
    value: Any = None


@dataclass(frozen=True)
class UnitTests:
    """Python tests that the code in an answer must pass."""

    cases: tuple[str, ...]
    """The source of each test case. A case passes if it runs to completion."""
    stub: str = ""
    """The start of the program, which the answer may continue or replace."""
    setup: str = ""
    """Code that runs after the answer and before each case."""
    entry_point: str | None = None


@dataclass(frozen=True)
class Prompt:
    """The input that both models receive, and the criteria by which judges assess an answer."""

    turns: tuple[str, ...]
    id: str | None = None
    system: str | None = None
    context: str | None = None
    """Retrieved text, which is inserted before the first turn."""
    choices: tuple[str, ...] = ()
    """Options, appended to the first turn as A, B, C. `reference` is then a letter."""
    categories: tuple[str, ...] = ()
    language: str | None = None
    reference: str | None = None
    expectation: str | None = None
    """A natural-language description of what a good answer must do."""
    rules: tuple[Rule, ...] = ()
    tests: UnitTests | None = None

    @property
    def key(self) -> str:
        """The digest of the model's input: the system prompt and the rendered turns."""
        return digest(self.system, self.asked)

    @property
    def category(self) -> str | None:
        """The first of `categories`, under which the prompt's votes are rated."""
        return next(iter(self.categories), None)

    @property
    def asked(self) -> tuple[str, ...]:
        """The user turns as sent to a model, with `context` and `choices` in the first."""
        options = "\n".join(map("{}. {}".format, ascii_uppercase, self.choices, strict=False))
        first_turn = "\n\n".join(filter(None, (self.context, self.turns[0], options)))
        return (first_turn, *self.turns[1:])

    def messages(self, replies: Sequence[str] = ()) -> list[Message]:
        """Return the chat messages up to the first turn that has no reply in `replies`."""
        messages = [Message("system", self.system)] if self.system else []
        for turn_index, turn in enumerate(self.asked[: len(replies) + 1]):
            messages.append(Message("user", turn))
            if turn_index < len(replies):
                messages.append(Message("assistant", replies[turn_index]))
        return messages


@dataclass(frozen=True)
class Reply:
    """A model's complete response to one turn. Times are in seconds."""

    text: str
    thinking: str = ""
    finish_reason: str = "stop"
    """`length` if the reply was truncated at the token limit."""
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    first_token: float | None = None
    latency: float | None = None
    starts_thinking: bool = False
    """Whether the reply began with thinking text that had no opening tag."""
    refused: tuple[str, ...] = ()
    """The sampling settings that the model rejected, and that the request then omitted."""


@dataclass(frozen=True)
class Answer:
    """One model's replies to the turns of one prompt. It does not identify the model."""

    replies: tuple[Reply, ...]

    @property
    def text(self) -> str:
        """The text of all replies, joined by blank lines, without thinking text."""
        return "\n\n".join(reply.text for reply in self.replies)

    def sampled_with(self, requested: Mapping[str, Any]) -> dict[str, Any]:
        """Return the `requested` sampling settings that were applied to every reply."""
        rejected = {name for reply in self.replies for name in reply.refused}
        return {name: value for name, value in requested.items() if name not in rejected}


@dataclass(frozen=True)
class ImportedAnswer:
    """An answer generated outside Leitai. `prompt` is a `Prompt`, or its id in a prompt set."""

    model: str
    prompt: Prompt | str
    answer: Answer
    sample: int = 0
    sampling: Mapping[str, Any] = field(default_factory=dict)


Doubt = Literal["orders_disagree", "jury_split", "unreadable", "no_rule"]


@dataclass(frozen=True)
class Verdict:
    """A judge's decision on a battle. If `winner` is None, it produces no vote."""

    winner: Winner | None
    reason: str
    confidence: float
    doubt: Doubt | None = None
    """The reason that the verdict is inconclusive, and so no evidence about the two models."""
    scores_a: Mapping[str, float] = field(default_factory=dict)
    scores_b: Mapping[str, float] = field(default_factory=dict)
