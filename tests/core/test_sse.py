"""The decoder of server-sent events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leitai.core import sse
from leitai.core.sse import MAX_EVENT_BYTES, SSEDecoder, StreamErrorFieldError, StreamTooLargeError


def decode_chunks(*chunks):
    decoder = SSEDecoder()
    return [event for chunk in chunks for event in decoder.feed_bytes(chunk)]


@given(st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 99))
def test_events_do_not_depend_on_chunk_size_or_line_ending(line_ending, chunk_size):
    text = ": ping\n\nevent: delta\nid: 1\ndata: 你好\n\ndata:plain\n\nevent: done\n\n"
    body = text.replace("\n", line_ending).encode()
    chunks = (body[start : start + chunk_size] for start in range(0, len(body), chunk_size))
    assert decode_chunks(*chunks) == [("delta", "你好"), ("", "plain"), ("done", "")]


@pytest.mark.parametrize(
    ("body", "expected_data"),
    [
        (b"\xef\xbb\xbfdata: 1\n\n", "1"),
        (b"data: 1\n \t\n", "1"),
        (b"data: a\xffb\n\n", "a\ufffdb"),
        (b"data: [1,\ndata:2]\n\n", "[1,\n2]"),
        (b"error\nunknown: 2\ndata: 1\n\n", "1"),
    ],
)
def test_irregular_streams_are_decoded(body, expected_data):
    assert decode_chunks(body) == [("", expected_data)]


@pytest.mark.parametrize("body", [b"data: 1", b"data: 1\n", b"data: 1\n "])
def test_an_unterminated_event_is_yielded_only_on_flush(body):
    decoder = SSEDecoder()
    assert list(decoder.feed_bytes(body)) == []
    assert list(decoder.flush_events()) == [("", "1")]
    assert list(decoder.flush_events()) == []


def test_an_error_field_is_raised_after_the_earlier_events():
    events = SSEDecoder().feed_bytes(b"data: 1\n\nerror: out of memory\n")
    assert next(events) == ("", "1")
    with pytest.raises(StreamErrorFieldError, match="out of memory"):
        next(events)


@pytest.mark.parametrize("line_ending", [b"", b"\n"])
def test_an_oversized_event_is_rejected(line_ending):
    with pytest.raises(StreamTooLargeError):
        decode_chunks(b"data: " + b"x" * MAX_EVENT_BYTES + line_ending, b"x")


def test_an_oversized_stream_is_rejected(monkeypatch):
    monkeypatch.setattr(sse, "MAX_STREAM_BYTES", 20)
    assert len(decode_chunks(*[b"data: 1\n\n"] * 2)) == 2
    with pytest.raises(StreamTooLargeError):
        decode_chunks(*[b"data: 1\n\n"] * 3)
