"""The judge that asks a language model to compare two answers, or to grade one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Final

from pydantic import Field, JsonValue, NonNegativeFloat, PositiveInt

from leitai.config.section import Section
from leitai.core.digest import digest
from leitai.core.errors import ConfigError, InputError, PromptTooLongError
from leitai.core.records import Answer, Model, Prompt, Verdict
from leitai.core.text import format_suggestion
from leitai.core.votes import Winner
from leitai.judges.base import (
    Ask,
    Declaration,
    Grade,
    UnreadableError,
    gather_all,
    get_prompt_label,
    get_visible_texts,
)
from leitai.judges.llm_prompt import (
    COMPARISON_INSTRUCTIONS,
    DEFAULT_RUBRIC,
    GRADING_INSTRUCTIONS,
    JudgePrompt,
    build_comparison_prompt,
    build_grading_prompt,
    truncate_middle,
)
from leitai.judges.verdict_parser import GRADE_PARSER, PREFERENCE_PARSER, VerdictParser

REVISION: Final = 1
"""Increment this with any change to the layout of a judge prompt or to how replies are parsed."""

_MIN_TEXT_CHARACTERS: Final = 400
_SWAPPED_WINNERS: Final[dict[Winner, Winner]] = {
    "model_a": "model_b",
    "model_b": "model_a",
    "tie": "tie",
}


class LLMSettings(Section):
    """A `[judges.NAME]` table whose `kind` is `llm`."""

    model: str
    provider: str | None = None
    rubric: Annotated[str, Field(min_length=1)] = DEFAULT_RUBRIC
    reference: bool = True
    temperature: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    extra: dict[str, JsonValue] = Field(default_factory=dict)
    max_chars: Annotated[int, Field(ge=_MIN_TEXT_CHARACTERS)] = 100_000


@dataclass(frozen=True)
class _ParsedReply[T]:
    verdict: T
    reason: str


class LLMJudge:
    """Presents the answers in both orders, and accepts a verdict only if both replies agree."""

    def __init__(self, declaration: Declaration) -> None:
        self._settings = settings = declaration.settings(LLMSettings)
        self._model = _resolve_judge_model(declaration, settings)
        self.calls = (self._model, self._model)
        self.version = digest(
            "llm",
            REVISION,
            COMPARISON_INSTRUCTIONS,
            GRADING_INSTRUCTIONS,
            self._model.version,
            settings.model_dump(include={"rubric", "reference", "max_chars"}),
        )

    async def compare(self, prompt: Prompt, a: Answer, b: Answer, ask: Ask) -> Verdict:
        """Judge one battle with two calls. An unreadable reply gives a verdict with no winner."""
        sides = get_visible_texts(a), get_visible_texts(b)
        judge_prompts = [
            build_comparison_prompt(
                self._apply_reference_setting(prompt),
                first_texts,
                second_texts,
                self._settings.rubric,
            )
            for first_texts, second_texts in (sides, sides[::-1])
        ]
        try:
            (original, swapped), length_limit = await self._call_with_truncation(
                judge_prompts, PREFERENCE_PARSER, ask
            )
        except UnreadableError as error:
            return Verdict(None, str(error), 0.0, "unreadable")
        reason = (
            f"{_format_truncation_note(length_limit)}{original.reason}\n\n"
            f"With the sides swapped, so that A below is B above:\n\n{swapped.reason}"
        )
        if original.verdict != _SWAPPED_WINNERS[swapped.verdict]:
            return Verdict("tie", f"The two orders disagree.\n\n{reason}", 0.0, "orders_disagree")
        if length_limit and sides[0] != sides[1]:
            truncated_a, truncated_b = (
                [truncate_middle(text, length_limit) for text in side] for side in sides
            )
            if truncated_a == truncated_b:
                reason = f"The answers differ only where they were cut.\n\n{reason}"
                return Verdict(None, reason, 0.0, "unreadable")
        return Verdict(original.verdict, reason, 0.5 if length_limit else 1.0)

    async def score(self, prompt: Prompt, answer: Answer) -> Mapping[str, float]:
        """Return no metrics, because this judge computes none."""
        return {}

    async def grade(self, prompt: Prompt, answer: Answer, ask: Ask) -> Grade:
        """Grade `answer` against the expectation of `prompt`, with one call."""
        if not prompt.expectation:
            raise InputError(
                "Prompt {prompt!r} has no `expectation` to grade against. Add one that describes "
                "what a correct answer must do.",
                code="expectation_missing",
                prompt=get_prompt_label(prompt),
            )
        judge_prompt = build_grading_prompt(
            self._apply_reference_setting(prompt), get_visible_texts(answer)
        )
        (parsed_reply,), length_limit = await self._call_with_truncation(
            [judge_prompt], GRADE_PARSER, ask
        )
        return Grade(
            parsed_reply.verdict, _format_truncation_note(length_limit) + parsed_reply.reason
        )

    def _apply_reference_setting(self, prompt: Prompt) -> Prompt:
        return prompt if self._settings.reference else replace(prompt, reference=None)

    async def _call_with_truncation[T](
        self, judge_prompts: Sequence[JudgePrompt], parser: VerdictParser[T], ask: Ask
    ) -> tuple[list[_ParsedReply[T]], int | None]:
        """Send `judge_prompts`, halving the length of their texts until all fit the context.

        Return the parsed replies, and the length to which texts were truncated, if any were.
        """
        texts = judge_prompts[0].texts
        max_text_length = max(map(len, texts))
        length_limit = min(max_text_length, self._settings.max_chars)
        parse_reply = partial(_parse_reply, parser, texts)
        while True:
            try:
                parsed_replies = await gather_all(
                    *(
                        ask(self._model, judge_prompt.to_messages(length_limit), parse_reply)
                        for judge_prompt in judge_prompts
                    )
                )
            except PromptTooLongError:
                if length_limit <= _MIN_TEXT_CHARACTERS:
                    raise
                length_limit = max(length_limit // 2, _MIN_TEXT_CHARACTERS)
            else:
                return parsed_replies, length_limit if length_limit < max_text_length else None


def _format_truncation_note(length_limit: int | None) -> str:
    if not length_limit:
        return ""
    return f"Each text was cut to {length_limit:,} characters to fit the judge.\n\n"


def _parse_reply[T](
    parser: VerdictParser[T], judged_texts: Sequence[str], reply: str
) -> _ParsedReply[T]:
    return _ParsedReply(parser.parse_verdict(reply, judged_texts), reply.strip())


def _resolve_judge_model(declaration: Declaration, settings: LLMSettings) -> Model:
    """Return the judge's model, with the sampling parameters in `settings` applied."""
    if settings.provider:
        model = Model(declaration.name, settings.provider, settings.model)
    elif settings.model in declaration.models:
        model = declaration.models[settings.model]
    else:
        raise ConfigError(
            "judges.{judge}.model: {model!r} is not a configured model, and the judge has no "
            "`provider` setting. {suggestion}",
            code="judge_model_not_configured",
            judge=declaration.name,
            model=settings.model,
            suggestion=format_suggestion(settings.model, declaration.models),
        )
    overrides = settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
    sampling = {"temperature": 0.0, **model.sampling, **settings.extra, **overrides}
    return replace(model, sampling=sampling)
