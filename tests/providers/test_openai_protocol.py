"""Fuzz tests of the parser for chat completion streams."""

import json
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leitai.core.errors import ModelError
from leitai.core.sse import MAX_EVENT_BYTES
from leitai.providers.openai_protocol import CompletionParser
from leitai.providers.thinking import ThinkingSplitter
from tests.support.mock_provider import format_sse_event


def parse_stream(writes):
    parser = CompletionParser(ThinkingSplitter())
    streamed_text = "".join(map(parser.feed_bytes, writes))
    last_chunk, reply = parser.finish_reply()
    return streamed_text + last_chunk, reply


def build_stream_body(texts, newline="\n", indent=None):
    choices = [*({"delta": {"content": text}} for text in texts), {"finish_reason": "stop"}]
    events = [
        json.dumps({"choices": [choice]}, ensure_ascii=False, indent=indent) for choice in choices
    ]
    lines = ["data: " + text.replace("\n", "\ndata: ") + "\n\n" for text in events]
    return "".join(lines).replace("\n", newline).encode()


TEXTS = st.lists(st.text(st.characters(codec="utf-8", exclude_characters="<")), max_size=5)


@given(TEXTS, st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from([None, 1]), st.integers(1, 99))
def test_the_text_does_not_depend_on_the_chunk_size(texts, newline, indent, chunk_size):
    data = build_stream_body(texts, newline, indent)
    streamed_text, reply = parse_stream(
        data[offset : offset + chunk_size] for offset in range(0, len(data), chunk_size)
    )
    assert streamed_text == reply.text == "".join(texts)


def test_a_stream_truncated_at_any_byte_raises_an_error():
    data = build_stream_body(["你好", " there"]).rstrip()
    for end in range(len(data)):
        with pytest.raises(ModelError):
            parse_stream([data[:end]])


def build_object_strategy(**strategies):
    return UNEXPECTED_VALUES | st.fixed_dictionaries({}, optional=strategies)


UNEXPECTED_VALUES = st.sampled_from(
    [None, True, -1, 2**70, 1.5, "", "stop", [], ["a"], [[]], {}, {"a": 1}]
)
CONTENTS = UNEXPECTED_VALUES | st.lists(
    build_object_strategy(text=UNEXPECTED_VALUES, thinking=UNEXPECTED_VALUES), max_size=2
)
CHOICES = build_object_strategy(
    index=UNEXPECTED_VALUES,
    finish_reason=UNEXPECTED_VALUES,
    delta=build_object_strategy(content=CONTENTS, reasoning=CONTENTS),
)
CHUNKS = build_object_strategy(
    choices=UNEXPECTED_VALUES | st.lists(CHOICES, max_size=2),
    usage=build_object_strategy(prompt_tokens=UNEXPECTED_VALUES),
)


@settings(max_examples=300)
@given(
    st.lists(
        CHUNKS.map(lambda chunk: format_sse_event(chunk).encode())
        | st.binary().map(b"data:".__add__),
        max_size=3,
    )
)
def test_malformed_chunks_give_a_model_error_or_a_valid_reply(writes):
    with suppress(ModelError):
        _, reply = parse_stream([*writes, build_stream_body([])])
        assert {type(reply.text), type(reply.thinking), type(reply.finish_reason)} == {str}
        assert reply.prompt_tokens is None


def test_an_oversized_json_document_is_rejected():
    parser = CompletionParser(ThinkingSplitter(), is_streamed=False)
    parser.feed_bytes(b" " * (MAX_EVENT_BYTES + 1))
    with pytest.raises(ModelError, match="exceeds the size limit"):
        parser.feed_bytes(b" ")


def test_an_oversized_line_is_rejected():
    with pytest.raises(ModelError, match="exceeds the size limit of 16 MiB"):
        parse_stream([b"data: ", b"x" * MAX_EVENT_BYTES, b"x"])
