"""The judges (rules, unit tests, LLMs and juries), and the interface for judge plugins."""

from leitai.judges.base import (
    TRICKY_PROMPTS,
    Ask,
    Declaration,
    Grade,
    Grader,
    Judge,
    PlainAsk,
    UnreadableError,
    load_judge,
)

__all__ = [
    "TRICKY_PROMPTS",
    "Ask",
    "Declaration",
    "Grade",
    "Grader",
    "Judge",
    "PlainAsk",
    "UnreadableError",
    "load_judge",
]
