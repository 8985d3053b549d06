"""Parsing of a chat completion's response body, from bytes to a `Reply`. It does no I/O."""

import json
from collections.abc import Iterable
from typing import Any, Final

from leitai.core.errors import ModelError
from leitai.core.records import Reply
from leitai.core.sse import (
    MAX_EVENT_BYTES,
    MAX_STREAM_BYTES,
    ServerSentEvent,
    SSEDecoder,
    StreamErrorFieldError,
    StreamTooLargeError,
)
from leitai.providers.base import TransientModelError, build_incomplete_reply_error
from leitai.providers.openai_errors import parse_http_error
from leitai.providers.thinking import ThinkingSplitter

MAX_REPLY_CHARACTERS: Final = 2_000_000

_FAILED_FINISH_REASONS = ("abort", "aborted", "error", "cancelled", "insufficient_system_resource")
# Not strict, because some servers do not escape the control characters in strings.
_decode_json = json.JSONDecoder(strict=False).decode


class CompletionParser:
    """Parses one response: server-sent events if `is_streamed`, or else one JSON document."""

    def __init__(self, splitter: ThinkingSplitter, *, is_streamed: bool = True) -> None:
        self.is_done = False
        """Whether the `[DONE]` event has arrived."""
        self.finish_reason: str | None = None
        self.fingerprint: object = None
        self._splitter = splitter
        self._is_streamed = is_streamed
        self._decoder = SSEDecoder()
        self._document_buffer = bytearray()
        self._pending_surrogate = ""
        self._usage: dict[str, Any] = {}
        self._character_count = self._choice_count = 0

    def feed_bytes(self, data: bytes) -> str:
        """Consume `data`, the next bytes of the body, and return the answer text they complete."""
        if self._is_streamed:
            return self._parse_events(self._decoder.feed_bytes(data))
        if len(self._document_buffer) > MAX_EVENT_BYTES:
            raise _build_too_large_error()
        self._document_buffer += data
        return ""

    def finish_reply(self) -> tuple[str, Reply]:
        """Return the last chunk of answer text and the complete reply, after the body has ended."""
        text = ""
        try:
            if self._is_streamed:
                text = self._parse_events(self._decoder.flush_events())
            else:
                text = self._parse_payload(self._document_buffer.decode(errors="replace").strip())
        except TransientModelError:
            # Only the token counts can follow the finish reason.
            if self.finish_reason is None:
                raise
        if not self._choice_count:
            raise TransientModelError(
                "the response ended before the reply began, or base_url is wrong.",
                code="reply_missing",
            )
        if self._is_streamed and not (self.finish_reason or self.is_done):
            raise build_incomplete_reply_error()
        text += self._splitter.feed_text(self._pending_surrogate)
        last_chunk, answer, thinking = self._splitter.finish_reply(
            truncated=self.finish_reason == "length"
        )
        return text + last_chunk, Reply(
            answer,
            thinking,
            self.finish_reason or "stop",
            self._get_token_count("prompt_tokens"),
            self._get_token_count("completion_tokens"),
        )

    def _get_token_count(self, name: str) -> int | None:
        count = self._usage.get(name)
        return count if type(count) is int and 0 <= count < 2**31 else None

    def _parse_events(self, events: Iterable[ServerSentEvent]) -> str:
        """Return the answer text in `events`, and translate the decoder's errors."""
        text = ""
        try:
            for _, payload in events:
                text += self._parse_payload(payload)
        except StreamTooLargeError:
            raise _build_too_large_error() from None
        except StreamErrorFieldError as error:
            raise parse_http_error(str(error)) from None
        return text

    def _parse_payload(self, payload: str) -> str:
        """Return the answer text in `payload`, which is an event's data or the whole document."""
        self.is_done = self.is_done or payload == "[DONE]"
        if self.is_done or not payload:
            return ""
        try:
            chunk = _decode_json(payload)
            if not (chunk.get("error") or chunk.get("object") == "error"):
                return self._parse_chunk(chunk)
        except ValueError, TypeError, AttributeError, KeyError, RecursionError:
            raise TransientModelError(
                "the response is not a chat completion: {payload}",
                code="not_a_chat_completion",
                payload=payload,
            ) from None
        raise parse_http_error(payload)

    def _parse_chunk(self, chunk: dict[str, Any]) -> str:
        if usage := chunk.get("usage"):
            self._usage.update(usage)
            self.fingerprint = chunk.get("system_fingerprint")
        text = ""
        for choice in chunk.get("choices") or ():
            if choice.get("index"):
                continue
            self._choice_count += 1
            text += self._parse_delta(choice.get("delta") or choice.get("message") or {})
            if finish_reason := choice.get("finish_reason"):
                if finish_reason.lower() in _FAILED_FINISH_REASONS:
                    raise TransientModelError(
                        "the server aborted the reply with finish_reason {finish_reason!r}.",
                        code="reply_aborted",
                        finish_reason=finish_reason,
                    )
                self.finish_reason = finish_reason[:32]
        return text

    def _parse_delta(self, delta: dict[str, Any]) -> str:
        thinking = delta.get("reasoning_content") or delta.get("reasoning") or ""
        content = delta.get("content") or delta.get("refusal") or ""
        if isinstance(content, list):
            thinking += _join_text_parts(
                thinking_part for part in content for thinking_part in part.get("thinking", ())
            )
            content = _join_text_parts(content)
        self._character_count += len(content + thinking)
        if self._character_count > MAX_REPLY_CHARACTERS:
            raise ModelError(
                "the reply exceeds {limit:,} characters. Set max_tokens.",
                code="reply_too_long",
                limit=MAX_REPLY_CHARACTERS,
            )
        if thinking:
            self._splitter.append_thinking(thinking)
        # The halves of a surrogate pair may arrive in two chunks.
        content, self._pending_surrogate = self._pending_surrogate + content, ""
        if "\ud800" <= content[-1:] <= "\udbff":
            content, self._pending_surrogate = content[:-1], content[-1]
        return self._splitter.feed_text(content) if content else ""


def _join_text_parts(content_parts: Iterable[dict[str, Any]]) -> str:
    return "".join(part.get("text", "") for part in content_parts)


def _build_too_large_error() -> ModelError:
    return ModelError(
        "the response exceeds the size limit of {event_mib} MiB per event or {stream_mib} MiB "
        "in total.",
        code="provider_response_too_large",
        event_mib=MAX_EVENT_BYTES >> 20,
        stream_mib=MAX_STREAM_BYTES >> 20,
    )
