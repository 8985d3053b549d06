"""Messages for users that carry a stable code and parameters, so that clients can translate them.

A message is written as a `str.format` template with keyword parameters. Two additions apply:

- A list or tuple is joined with commas.
- The format spec `singular|plural` selects a word by a count: `{count:,} {count:vote|votes}`.

The template must be a string literal. Users' text goes in a parameter, never in the template.
"""

import math
from collections.abc import Iterable
from string import Formatter
from typing import Self, TypedDict

type ParameterValue = str | bool | int | float | list[str] | None


class NoteDetail(TypedDict):
    """The JSON form of a note: its `code`, its `params` and its English `text`."""

    code: str
    params: dict[str, ParameterValue]
    text: str


class Note(str):
    """An English message that is an ordinary string, and also has `code` and `params`.

    Without a `code`, `template` is taken as finished text and is not formatted.
    """

    code: str
    params: dict[str, ParameterValue]

    def __new__(cls, template: str, /, *, code: str = "", **params: object) -> Self:
        note = super().__new__(cls, _FORMATTER.format(template, **params) if code else template)
        note.code = code
        note.params = {name: _to_parameter_value(value) for name, value in params.items()}
        return note


def serialize_notes(notes: Iterable[str]) -> list[NoteDetail]:
    """Return the JSON form of `notes`. A plain string, as from a plugin, has an empty code."""
    coded_notes = (note if isinstance(note, Note) else Note(note) for note in notes)
    return [NoteDetail(code=note.code, params=note.params, text=str(note)) for note in coded_notes]


class _MessageFormatter(Formatter):
    def format_field(self, value: object, format_spec: str) -> str:
        if "|" in format_spec:
            singular, _, plural = format_spec.partition("|")
            return singular if value == 1 else plural
        if isinstance(value, list | tuple):
            value = ", ".join(map(str, value))
        return format(value, format_spec)


_FORMATTER = _MessageFormatter()


def _to_parameter_value(value: object) -> ParameterValue:
    """Convert `value` to a type that JSON can hold. Any other object becomes its `str`."""
    if isinstance(value, list | tuple):
        return list(map(str, value))
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    return str(value)
