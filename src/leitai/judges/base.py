"""The interface of a judge plugin, the functions that judges share, and `load_judge`."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, Protocol, runtime_checkable

from pydantic import BaseModel

from leitai.config.section import parse_section
from leitai.core.errors import ConfigError, LeitaiError
from leitai.core.plugins import load_plugin
from leitai.core.records import Answer, Message, Model, Prompt, Reply, Verdict
from leitai.core.text import format_suggestion
from leitai.core.votes import HUMAN_SOURCE
from leitai.providers.thinking import split_thinking

BUILTIN_JUDGES: Final = ("rules", "tests")
"""The judges that need no `[judges.NAME]` table."""

TRICKY_PROMPTS: Final = Path(__file__).with_name("tricky.jsonl")
"""The file of built-in adversarial prompts, written by a language model and categorized by kind."""

# At temperature 0, an unchanged request would get the same reply, so each retry appends one.
_RETRY_INSTRUCTIONS: Final = (
    "\n\nKeep your reasoning short, and end with the line that you were asked for.",
    "\n\nGive no reasons. Reply with that last line alone.",
)

CompletionFunction = Callable[[Model, Sequence[Message]], Awaitable[Reply]]
JudgeTables = Mapping[str, Mapping[str, Any]]


class UnreadableError(LeitaiError):
    """A judge's model replied, but no verdict or grade can be parsed from the reply."""

    code = "unreadable_reply"


class Ask(Protocol):
    """The only way for a judge to call a model, so that calls are counted, limited and stored."""

    async def __call__[T](
        self, model: Model, messages: Sequence[Message], read: Callable[[str], T]
    ) -> T:
        """Send `messages` to `model`, and return the reply's text as parsed by `read`.

        Raises `UnreadableError` if `read` rejects every reply, and `ModelError` if none arrives.
        """


class Judge(Protocol):
    """Decides battles. Swapping the two answers swaps the verdict and changes nothing else."""

    @property
    def version(self) -> str:
        """A digest of everything that could change a verdict."""

    @property
    def calls(self) -> Sequence[Model]:
        """The model of each call that one battle requires, not counting retries."""

    async def compare(self, prompt: Prompt, a: Answer, b: Answer, ask: Ask) -> Verdict:
        """Return the verdict on the answers `a` and `b` to `prompt`.

        A failed model call, a failed sandbox or an invalid prompt raises an error. If a model
        replied but gave no usable verdict, the result has no `winner` and its `doubt` is
        `"unreadable"`.
        """

    async def score(self, prompt: Prompt, answer: Answer) -> Mapping[str, float]:
        """Return the metrics of `answer`, as `compare` reports them, without calling a model."""


@dataclass(frozen=True)
class Grade:
    """Whether one answer meets the `expectation` of its prompt."""

    passed: bool
    reason: str


@runtime_checkable
class Grader(Protocol):
    """A judge that can also grade a single answer."""

    async def grade(self, prompt: Prompt, answer: Answer, ask: Ask) -> Grade:
        """Return the grade of `answer`, or raise `UnreadableError` if none can be parsed."""


@dataclass(frozen=True)
class Declaration:
    """A judge's configuration, which is the argument of its entry point."""

    name: str
    table: Mapping[str, Any]
    """The `[judges.NAME]` table, without `kind`."""
    models: Mapping[str, Model]
    load: Callable[[str], Judge]
    """Builds another judge by name."""

    def settings[S: BaseModel](self, section: type[S]) -> S:
        """Validate `table` against the model `section`, with errors that name the setting."""
        return parse_section(section, self.table, f"judges.{self.name}")


@dataclass(frozen=True)
class PlainAsk:
    """An `Ask` that calls `complete`, which is `Providers.complete` or a wrapper of it."""

    complete: CompletionFunction

    async def __call__[T](
        self, model: Model, messages: Sequence[Message], read: Callable[[str], T]
    ) -> T:
        """Call `model` until `read` accepts a reply, at most three times."""
        *history, last_message = messages
        for instruction in _RETRY_INSTRUCTIONS:
            try:
                return await self._call_and_parse(model, messages, read)
            except UnreadableError:
                retry_message = Message(last_message.role, last_message.content + instruction)
                messages = [*history, retry_message]
        return await self._call_and_parse(model, messages, read)

    async def _call_and_parse[T](
        self, model: Model, messages: Sequence[Message], parse_text: Callable[[str], T]
    ) -> T:
        reply = await self.complete(model, messages)
        if reply.finish_reason == "length":
            # A verdict in a truncated reply may be a draft that the rest would have reversed.
            raise UnreadableError(
                "The reply of {model} was truncated. Increase the judge's max_tokens.",
                code="judge_reply_truncated",
                model=model.name,
            )
        return parse_text(reply.text)


def load_judge(name: str, tables: JudgeTables, models: Mapping[str, Model]) -> Judge:
    """Build the judge `name` from `tables`. This opens no connection and starts no process."""
    return _build_judge(name, tables, models, ())


async def gather_all[T](*awaitables: Awaitable[T]) -> list[T]:
    """Await all of `awaitables` before raising any error, so that no paid call is discarded."""
    results = await asyncio.gather(*awaitables, return_exceptions=True)
    if errors := [result for result in results if isinstance(result, BaseException)]:
        # Other errors take precedence, so that an outage is not reported as an unreadable reply.
        raise min(errors, key=lambda error: isinstance(error, UnreadableError))
    return [result for result in results if not isinstance(result, BaseException)]


def get_visible_texts(answer: Answer) -> list[str]:
    """Return each reply's text without thinking text, which a caller-built `answer` may contain."""
    return [split_thinking(reply).text for reply in answer.replies] or [""]


def get_prompt_label(prompt: Prompt) -> str:
    """Return the id of `prompt`, or else the start of its text, for error messages."""
    return prompt.id or prompt.turns[0][:60]


def _build_judge(
    name: str, tables: JudgeTables, models: Mapping[str, Model], parent_names: tuple[str, ...]
) -> Judge:
    """Build the judge `name`, which is nested in the judges `parent_names`, outermost first."""
    if name == HUMAN_SOURCE:
        raise ConfigError(
            "The name {name!r} is reserved for human votes, so no judge can have it.",
            code="judge_name_reserved",
            name=name,
        )
    name_path = (*parent_names, name)
    if name in parent_names:
        raise ConfigError(
            "judges.{name}: the judge contains itself ({cycle}). Remove the cycle.",
            code="judge_cycle",
            name=name,
            cycle=" -> ".join(name_path),
        )
    if name not in tables and name not in BUILTIN_JUDGES:
        raise ConfigError(
            "There is no judge {name!r}. {suggestion}",
            code="judge_not_declared",
            name=name,
            suggestion=format_suggestion(name, {*tables, *BUILTIN_JUDGES}),
        )
    table = dict(tables.get(name, {}))
    kind = table.pop("kind", name if name in BUILTIN_JUDGES else None)
    if not isinstance(kind, str):
        raise ConfigError(
            'judges.{name}.kind: this setting is required. For example, add kind = "llm".',
            code="judge_kind_missing",
            name=name,
        )
    judge_factory: Callable[[Declaration], Judge] = load_plugin(
        "leitai.judges", kind, f"judges.{name}.kind"
    )
    return judge_factory(
        Declaration(
            name,
            table,
            models,
            lambda child_name: _build_judge(child_name, tables, models, name_path),
        )
    )
