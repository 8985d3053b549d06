"""Pydantic types for stored strings, which are limited in length and may not contain NUL."""

from typing import Annotated

from pydantic import StringConstraints

from leitai.core.limits import MAX_CONVERSATION_CHARACTERS, MAX_NAME_CHARACTERS

NO_NUL_PATTERN = r"^[^\x00]*$"
BoundedName = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, min_length=1, max_length=MAX_NAME_CHARACTERS, pattern=NO_NUL_PATTERN
    ),
]
BoundedText = Annotated[
    str, StringConstraints(max_length=MAX_CONVERSATION_CHARACTERS, pattern=NO_NUL_PATTERN)
]
