"""Separation of thinking text from the answer."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leitai.providers.thinking import ThinkingSplitter


def split_chunks(chunks, truncated=False, **options):
    splitter = ThinkingSplitter(**options)
    streamed_text = "".join(map(splitter.feed_text, chunks))
    last_chunk, answer, thinking = splitter.finish_reply(truncated=truncated)
    return streamed_text + last_chunk, answer, thinking


@pytest.mark.parametrize(
    ("text", "answer", "thinking"),
    [
        ("<think>Hmm</think>Hi", "Hi", "Hmm"),
        ("\n<think>\n\n</think>\n\nHi", "Hi", ""),
        ("<think> Hmm </think> Hi", "Hi", "Hmm"),
        ("<think>Hmm</think>\n\n    return 1", "    return 1", "Hmm"),
        (
            "<think>Is `</think>` a tag?</think>Yes: </think>",
            "Yes: </think>",
            "Is `</think>` a tag?",
        ),
        ("<think></think>One\n</think>\nTwo", "One\n</think>\nTwo", ""),
        ("<think>Hmm</think>\n", "", "Hmm"),
    ],
)
@pytest.mark.parametrize("starts_thinking", [False, True])
def test_tagged_thinking_is_never_streamed(text, answer, thinking, starts_thinking):
    assert split_chunks(text, starts_thinking=starts_thinking) == (answer, answer, thinking)


@pytest.mark.parametrize(
    "text",
    [
        "Models write <think> and then </think> around their thoughts.",
        "It ends with </think>, and the answer follows.",
        "It ends with `</think>`\nand the answer follows.",
        'Split on "</think>" first.',
        "推理以</think>结束。",
        "The closing tag is </think>\nand it ends the thoughts.",
        "Like so:\n```\nHmm\n</think>\n```\nDone.",
        "Like so:\n<think>\nHmm\n</think>\nDone.",
        "The tag is:\n</think>",
        "<think> is a tag that some models use.",
        "<thinker>s think",
        "<thi",
        "    return 1\n",
    ],
)
def test_an_answer_that_only_mentions_the_tag_is_unchanged(text):
    assert split_chunks(text) == (text, text, "")


@pytest.mark.parametrize("delimiter", ["</think>", "\n</think>\n\n", " </think> ", "</think>\n"])
def test_an_unpaired_closing_tag_ends_thinking(delimiter):
    text = f"Let me see.{delimiter}Hi"
    assert split_chunks(text)[1:] == ("Hi", "Let me see.")
    assert split_chunks(text, starts_thinking=True) == ("Hi", "Hi", "Let me see.")


def test_truncated_thinking_gives_an_empty_answer():
    assert split_chunks("<think>Hmm", truncated=True) == ("", "", "Hmm")
    assert split_chunks("Hmm", truncated=True, starts_thinking=True) == ("", "", "Hmm")


def test_a_model_that_stops_thinking_streams_again():
    splitter = ThinkingSplitter(starts_thinking=True)
    assert splitter.feed_text("Hi") == ""
    assert splitter.finish_reply(truncated=False) == ("Hi", "Hi", "")
    assert not splitter.starts_thinking


FRAGMENTS = st.sampled_from(["<think>", "</think>", "<", "</th", "ink>", "`", " ", "\n", "a", "."])


@settings(max_examples=500)
@given(st.lists(FRAGMENTS, max_size=12), st.booleans(), st.booleans())
def test_the_result_does_not_depend_on_chunk_boundaries(chunks, truncated, starts_thinking):
    text = "".join(chunks)
    expected = split_chunks([text], truncated, starts_thinking=starts_thinking)
    assert split_chunks(chunks, truncated, starts_thinking=starts_thinking) == expected
    assert split_chunks(text, truncated, starts_thinking=starts_thinking) == expected
