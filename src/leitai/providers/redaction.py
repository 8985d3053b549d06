"""Removal of secrets and control characters from errors, which may quote a server's response."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Final
from urllib.parse import quote

from leitai.core.errors import ModelError

_MAX_ERROR_CHARACTERS: Final = 600
_ELLIPSIS: Final = "…"


def redact_secrets(text: str, secrets: Iterable[str | None]) -> str:
    """Replace each of `secrets` in `text`, whether literal, backslash-escaped or URL-encoded."""
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        pattern = "".join(
            char if char.isalnum() else _build_escape_pattern(char) for char in secret
        )
        # A placeholder key such as "x" would otherwise match inside ordinary words.
        text = re.sub(pattern if len(secret) > 3 else rf"(?<!\w){pattern}(?!\w)", "***", text)
    return text


def redact_error(error: ModelError, secrets: Sequence[str | None]) -> None:
    """Redact `secrets` from the message and the `params` of `error`, in place."""
    redact_text = partial(redact_secrets, secrets=secrets)
    error.args = (redact_text(str(error)),)
    _map_text_params(error, redact_text)


def shorten_error(error: ModelError) -> None:
    """Reduce the message of `error` to one short line without control characters, in place.

    Its `params` are reduced to what that line shows. Call `redact_error` first, because a secret
    that has been cut in two no longer matches.
    """
    message = _format_error_line(str(error))
    error.args = (message,)
    _map_text_params(error, lambda text: _clip_to_message(_format_error_line(text), message))


def _build_escape_pattern(char: str) -> str:
    """Return a regular expression for `char` and its JSON and URL escapes."""
    return rf"(?i:\\{{,3}}{re.escape(char)}|\\{{1,2}}u{ord(char):04x}|{quote(char, safe='')})"


def _map_text_params(error: ModelError, transform: Callable[[str], str]) -> None:
    """Apply `transform` to every string in `error.params`, including those in lists."""
    params = dict(error.params)
    for name, value in params.items():
        if isinstance(value, str):
            params[name] = transform(value)
        elif isinstance(value, list):
            params[name] = list(map(transform, value))
    error.params = params


def _format_error_line(text: str) -> str:
    line = "".join(filter(str.isprintable, " ".join(text[: 10 * _MAX_ERROR_CHARACTERS].split())))
    return line if len(line) <= _MAX_ERROR_CHARACTERS else line[:_MAX_ERROR_CHARACTERS] + _ELLIPSIS


def _clip_to_message(text: str, message: str) -> str:
    """Return `text` if `message` contains it, or else the prefix at which `message` was cut."""
    if text in message:
        return text
    visible_text = message.removesuffix(_ELLIPSIS)
    suffixes = (visible_text[start:] for start in range(len(visible_text)))
    return next(filter(text.startswith, suffixes), "")
