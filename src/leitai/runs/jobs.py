"""The payload of a task, which is stored as JSON in `tasks.job`."""

from dataclasses import dataclass, field
from itertools import chain
from typing import Annotated, Final

from pydantic import ConfigDict, Field, TypeAdapter, with_config

from leitai.battles.sides import AnswerKey


@with_config(ConfigDict(serialize_by_alias=True))
@dataclass(frozen=True)
class Job:
    """The answers to generate and the battles to judge for one prompt.

    Each field's alias, or else its name, is a stored key.
    """

    judge: str
    """A judge's name, or `human`."""
    judge_version: Annotated[str, Field(alias="version")]
    battles: list[tuple[AnswerKey, AnswerKey]]
    """The answers on side A and side B of each battle."""
    unpaired_answers: Annotated[list[AnswerKey], Field(alias="loners")] = field(
        default_factory=list
    )
    """Answers to score or grade outside a battle."""
    grading: bool = False
    """Whether to grade `unpaired_answers` against the prompt's expectation."""

    @property
    def answer_keys(self) -> list[AnswerKey]:
        """Every answer that the job needs, without duplicates."""
        return list(dict.fromkeys(chain(*self.battles, self.unpaired_answers)))


JOB_ADAPTER: Final = TypeAdapter(Job)
