"""Classification of the failures of an OpenAI-compatible server, including silent truncation."""

import json
import math
import re
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from http.client import responses as reason_phrase_by_status
from typing import Any, Final

from leitai.core.errors import ModelError, PromptTooLongError
from leitai.core.notes import Note
from leitai.core.records import Message
from leitai.providers.base import TransientModelError

_RETRYABLE_CLIENT_STATUSES: Final = (408, 409, 425, 429)
_OPTIONAL_PARAMETERS: Final = ("max_tokens", "temperature", "top_p", "stream_options")
_MIN_CONTEXT_TOKENS: Final = 256
_OLLAMA_CONTEXT_LENGTHS: Final = [2**power for power in range(12, 21)]

_PROMPT_TOO_LONG = re.compile(
    r"context[ _](length|size|window|limit)|(prompt|input) is too long|maximum model length"
    r"|input token count.{,40}exceeds|`inputs` (tokens|must have less)|maximum prompt length",
    re.IGNORECASE,
)
_UNSUPPORTED_PARAMETER = re.compile(
    r"unsupported|not support|only the default|unrecognized|unknown (name|field|param)"
    r"|not permitted|deprecated",
    re.IGNORECASE,
)
_RETRY_DELAY = re.compile(r'retryDelay\\?"\s*:\s*\\?"([\d.]+)s')
# Tokenizers split at spaces, and rarely put more than three Chinese characters in a token.
_TOKEN_LOWER_BOUND_PATTERN = re.compile(
    r"[\u3040-\u9fff]{1,3}|[^\W\u3040-\u9fff][^\s\u3040-\u9fff]*"
)


def parse_http_error(
    body: str, status: int | None = None, headers: Mapping[str, str] | None = None
) -> ModelError:
    """Return the error for an HTTP response, or for an event in a stream if `status` is None."""
    if status is not None and 300 <= status < 400:
        return ModelError(
            "HTTP {status}: redirects are not followed. Set base_url to the final URL.",
            code="provider_redirected",
            status=status,
        )
    error_class = _classify_failure(body, status)
    is_transient = error_class is TransientModelError
    retry_after = parse_retry_after(headers or {}, body) if is_transient else None
    error = error_class(_describe_failure(_extract_error_message(body), status, retry_after))
    if isinstance(error, TransientModelError):
        error.retry_after = retry_after
    return error


def parse_retry_after(headers: Mapping[str, str], body: str) -> float | None:
    """Return the delay in seconds from `retry-after-ms`, `retry-after` or Gemini's `retryDelay`."""
    header = headers.get("retry-after", "")
    body_match = _RETRY_DELAY.search(body)
    for value, seconds_per_unit in (
        (headers.get("retry-after-ms", ""), 0.001),
        (header, 1),
        (body_match and body_match[1], 1),
    ):
        with suppress(ValueError):
            if value and 0 <= float(value) < math.inf:
                return float(value) * seconds_per_unit
    with suppress(ValueError, OverflowError):
        if retry_date := parsedate_tz(header):
            # The server enforces the date by its own clock, which may differ from the local one.
            server_date = parsedate_tz(headers.get("date", ""))
            now = mktime_tz(server_date) if server_date else time.time()
            return max(0, mktime_tz(retry_date) - now)
    return None


def find_unsupported_parameter(body: str, status: int, request: Mapping[str, Any]) -> str | None:
    """Return the optional parameter of `request` that the error response rejects, if any."""
    message = _extract_error_message(body)
    if (
        status not in (400, 422)
        or not _UNSUPPORTED_PARAMETER.search(message)
        or _PROMPT_TOO_LONG.search(body)
    ):
        return None
    mentioned_names = [name for name in _OPTIONAL_PARAMETERS if name in request and name in message]
    return min(mentioned_names, key=message.index, default=None)


def raise_on_truncated_prompt(
    messages: Sequence[Message], prompt_tokens: int | None, fingerprint: object
) -> None:
    """Raise `PromptTooLongError` if `prompt_tokens` shows that the server truncated `messages`.

    That is so if the count is too low for their text, or if it equals an Ollama context length.
    """
    is_ollama = fingerprint == "fp_ollama"
    # Ollama drops whole earlier turns, which may leave very few tokens. From any other server, a
    # count below every real context length is a placeholder.
    if not prompt_tokens or (prompt_tokens < _MIN_CONTEXT_TOKENS and not is_ollama):
        return
    min_tokens = sum(
        len(_TOKEN_LOWER_BOUND_PATTERN.findall(message.content)) for message in messages
    )
    if prompt_tokens < 0.9 * min_tokens or (is_ollama and prompt_tokens in _OLLAMA_CONTEXT_LENGTHS):
        raise PromptTooLongError(
            "the server truncated the prompt to {count:,} {count:token|tokens}. Increase the "
            "model's context length (OLLAMA_CONTEXT_LENGTH, for Ollama).",
            code="prompt_truncated_by_server",
            count=prompt_tokens,
        )


def _classify_failure(body: str, status: int | None) -> type[ModelError]:
    """Return the error class for a response, which decides whether the call is retried."""
    if status == 413 or (status != 429 and _PROMPT_TOO_LONG.search(body)):
        return PromptTooLongError
    if status is not None and status < 500 and status not in _RETRYABLE_CLIENT_STATUSES:
        return ModelError
    return ModelError if "insufficient_quota" in body else TransientModelError


def _describe_failure(detail: str, status: int | None, retry_after: float | None) -> Note:
    """Return the message for a failure, where `detail` is the server's own error message."""
    if status is None and retry_after:
        return Note(
            "the server reported an error: {detail} It requests a retry delay of {seconds} s.",
            code="provider_stream_error_with_delay",
            detail=detail,
            seconds=round(retry_after),
        )
    if status is None:
        return Note(
            "the server reported an error: {detail}", code="provider_stream_error", detail=detail
        )
    if status == 401:
        # `detail` is omitted: it often quotes a part of the key, which redaction cannot match.
        return Note(
            "HTTP 401. Check the API key in the variable that api_key_env names.",
            code="provider_unauthorized",
        )
    detail = detail.rstrip(".") or reason_phrase_by_status.get(status, "(empty body)")
    if status == 404:
        return Note(
            "HTTP 404: {detail}. Check the model's id, and base_url, which usually ends in /v1.",
            code="provider_resource_not_found",
            detail=detail,
        )
    if retry_after:
        return Note(
            "HTTP {status}: {detail}. The server requests a retry delay of {seconds} s.",
            code="provider_http_error_with_delay",
            status=status,
            detail=detail,
            seconds=round(retry_after),
        )
    return Note(
        "HTTP {status}: {detail}.", code="provider_http_error", status=status, detail=detail
    )


def _extract_error_message(body: str) -> str:
    """Return the message in a JSON error document, or else the whole `body`."""
    try:
        error = json.loads(body)
    except ValueError, RecursionError:
        return body.strip()
    if isinstance(error, list) and error:
        error = error[0]
    for key in ("error", "detail", "message"):
        if isinstance(error, dict):
            error = error.get(key) or error
    return error if isinstance(error, str) else body.strip()
