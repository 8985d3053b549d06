"""An incremental decoder for server-sent events, with no I/O and no third-party dependency.

It follows the event stream format of the HTML standard, and tolerates what real servers send:

- Lines end with LF, CRLF or CR, and a line of only whitespace ends an event.
- Invalid UTF-8 becomes U+FFFD, and a byte order mark may precede a `data` field.
- `flush_events` decodes a last event that lacks its blank line.

It is meant for JSON payloads: an event's data is stripped, but the whitespace between the lines of
a multi-line payload is kept as received. Comments and the `id` and `retry` fields are ignored.
"""

from collections.abc import Iterator
from typing import Final

MAX_EVENT_BYTES: Final = 16 * 2**20
MAX_STREAM_BYTES: Final = 256 * 2**20

type ServerSentEvent = tuple[str, str]
"""The event's name, which is empty if it has no `event` field, and its data."""


class StreamTooLargeError(Exception):
    """One event exceeds `MAX_EVENT_BYTES`, or the stream exceeds `MAX_STREAM_BYTES`."""


class StreamErrorFieldError(Exception):
    """The stream has a non-standard `error` field, as llama.cpp sends. The message is its value."""


class SSEDecoder:
    """Decodes one stream, however its bytes are split into chunks.

    Both methods are generators, which the caller must exhaust. They raise this module's errors only
    after yielding every earlier event, and the caller translates those into a `LeitaiError`.
    """

    def __init__(self) -> None:
        self._line_buffer = bytearray()
        self._data_buffer = bytearray()
        self._event_name = ""
        self._ends_with_cr = False
        self._byte_count = 0

    def feed_bytes(self, chunk: bytes) -> Iterator[ServerSentEvent]:
        """Consume `chunk`, and yield each event that it completes."""
        self._byte_count += len(chunk)
        if (
            self._byte_count > MAX_STREAM_BYTES
            or len(self._line_buffer) + len(self._data_buffer) > MAX_EVENT_BYTES
        ):
            raise StreamTooLargeError
        # A CRLF may be split between two chunks.
        if self._ends_with_cr:
            chunk = chunk.removeprefix(b"\n")
        self._ends_with_cr = chunk.endswith(b"\r")
        for segment in chunk.splitlines(keepends=True):
            if segment[-1] not in b"\r\n":
                self._line_buffer += segment
                continue
            line = self._pop_line_buffer() + segment if self._line_buffer else segment
            if line.startswith(b"data:"):
                self._data_buffer += line[5:]
            elif not line.isspace():
                self._parse_rare_field(line)
            elif event := self._pop_event():
                yield event

    def flush_events(self) -> Iterator[ServerSentEvent]:
        """Yield the unterminated event at the end of the stream, if any. It may be truncated."""
        line = self._pop_line_buffer()
        if line.startswith(b"data:"):
            self._data_buffer += line[5:]
        else:
            self._parse_rare_field(line)
        if event := self._pop_event():
            yield event

    def _parse_rare_field(self, line: bytes) -> None:
        """Parse a `line` other than a plain `data` field, which the callers handle for speed."""
        field, colon, value = line.partition(b":")
        if not colon:
            return
        if field == b"event":
            self._event_name = value.decode(errors="replace").strip()
        elif field == b"error":
            raise StreamErrorFieldError(value.decode(errors="replace"))
        elif field == b"\xef\xbb\xbfdata":
            self._data_buffer += value

    def _pop_line_buffer(self) -> bytes:
        line = bytes(self._line_buffer)
        self._line_buffer.clear()
        return line

    def _pop_event(self) -> ServerSentEvent | None:
        """Return and clear the buffered event, or None if it has neither a name nor data."""
        name, data = self._event_name, self._data_buffer.decode(errors="replace").strip()
        self._event_name = ""
        self._data_buffer.clear()
        return (name, data) if data or name else None
