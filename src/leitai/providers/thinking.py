"""Incremental separation of `<think>` text from the answer in a streamed reply."""

import re
from dataclasses import replace
from enum import Enum, auto

from leitai.core.records import Reply

THINK_OPEN_TAG, THINK_CLOSE_TAG = "<think>", "</think>"

# A tag in quotes, or between the words of a sentence, is a mention and not a delimiter.
_UNPAIRED_CLOSE_TAG = re.compile(
    rf"""
      (?<![ `'"“‘(]) {THINK_CLOSE_TAG} (?=\n)  # at the end of a line
    | (?<=[.!?。！？][ '"”’)]) {THINK_CLOSE_TAG}  # after a whole sentence
    | (?<![ `'"“‘(\u3040-\u9fff]) {THINK_CLOSE_TAG} (?![`'"”’).,，。])  # after no space
    """,
    re.VERBOSE,
)
_UNQUOTED_CLOSE_TAG = re.compile(f"(?<!`){THINK_CLOSE_TAG}")


class _SplitterState(Enum):
    START = auto()
    THINKING = auto()
    SEPARATOR = auto()
    ANSWER = auto()


class ThinkingSplitter:
    """Splits the text of one reply into thinking and answer.

    A reply has thinking text if it starts with the opening tag; a later opening tag is part of the
    answer. Some chat templates put the opening tag in the prompt, so that only the closing tag
    arrives. That cannot be detected in advance: `starts_thinking` is the value from the model's
    previous reply, and `finish_reply` updates it. If `prompt_mentions_tag`, the conversation is
    about the tag, so an unpaired closing tag is no evidence of thinking.
    """

    def __init__(self, *, starts_thinking: bool = False, prompt_mentions_tag: bool = False) -> None:
        self.starts_thinking = starts_thinking
        self._allows_unpaired_close = not prompt_mentions_tag
        self._state = _SplitterState.START
        self._open_tag_text = ""
        self._buffer: list[str] = []
        self._tail = ""
        self._thinking: list[str] = []
        self._answer: list[str] = []

    def append_thinking(self, text: str) -> None:
        """Append thinking `text` that the server sent in a separate field."""
        self._thinking.append(text)
        self.starts_thinking = False

    def feed_text(self, text: str) -> str:
        """Consume the next chunk of `text`, and return the text that is now known to be answer."""
        if self._state is _SplitterState.ANSWER:
            self._answer.append(text)
            return text
        self._buffer.append(text)
        if self._state is _SplitterState.THINKING:
            return self._scan_for_close_tag(text)
        if not text.strip() and not self._tail:
            return ""
        return (
            self._start_answer()
            if self._state is _SplitterState.SEPARATOR
            else self._scan_for_open_tag(text)
        )

    def finish_reply(self, *, truncated: bool) -> tuple[str, str, str]:
        """Return the last chunk of the answer, the complete answer and the thinking text.

        `truncated` is whether the token limit ended the reply.
        """
        remainder = "" if self._state is _SplitterState.SEPARATOR else self._flush_buffer()
        if self._state is _SplitterState.THINKING and truncated:
            self._thinking.append(remainder)
            remainder = ""
        elif self._state is _SplitterState.THINKING:
            # If the model stopped by itself without a closing tag, the text was its answer.
            remainder = self._open_tag_text + remainder
            self.starts_thinking = self._allows_unpaired_close = False
        answer = "".join(self._answer) + remainder
        if (
            self._allows_unpaired_close
            and not self._thinking
            and (tag_index := _find_unpaired_close_tag(answer)) is not None
        ):
            self.starts_thinking = True
            thinking, answer = answer[:tag_index], answer[tag_index + len(THINK_CLOSE_TAG) :]
            return remainder, _strip_separator(answer), thinking.strip()
        return remainder, answer, "".join(self._thinking).strip()

    def _flush_buffer(self) -> str:
        buffered_text = "".join(self._buffer)
        self._buffer, self._tail = [], ""
        return buffered_text

    def _enter_state(self, state: _SplitterState, text: str) -> str:
        self._state = state
        return self.feed_text(text)

    def _scan_for_open_tag(self, text: str) -> str:
        prefix = self._tail = (self._tail + text).lstrip()
        if prefix.startswith(THINK_OPEN_TAG):
            whitespace, _, remainder = self._flush_buffer().partition(THINK_OPEN_TAG)
            self._open_tag_text = whitespace + THINK_OPEN_TAG
            self.starts_thinking = False
            return self._enter_state(_SplitterState.THINKING, remainder)
        if THINK_OPEN_TAG.startswith(prefix):
            return ""
        if self.starts_thinking:
            return self._enter_state(_SplitterState.THINKING, self._flush_buffer())
        return self._enter_state(
            _SplitterState.SEPARATOR if self._thinking else _SplitterState.ANSWER,
            self._flush_buffer(),
        )

    def _scan_for_close_tag(self, text: str) -> str:
        window = self._tail + text
        # The tail is too short for a tag and its preceding character, so no tag is tested twice.
        search_start = int(len(self._tail) == len(THINK_CLOSE_TAG))
        tag_match = _UNQUOTED_CLOSE_TAG.search(window, search_start)
        if not tag_match:
            self._tail = window[-len(THINK_CLOSE_TAG) :]
            return ""
        buffered_text = self._flush_buffer()
        self._thinking.append(buffered_text[: len(buffered_text) - len(window) + tag_match.start()])
        return self._enter_state(_SplitterState.SEPARATOR, window[tag_match.end() :])

    def _start_answer(self) -> str:
        return self._enter_state(_SplitterState.ANSWER, _strip_separator(self._flush_buffer()))


def split_thinking(reply: Reply) -> Reply:
    """Return an imported `reply` with any thinking text moved from `text` to `thinking`."""
    if reply.thinking or "think>" not in reply.text:
        return reply
    splitter = ThinkingSplitter()
    splitter.feed_text(reply.text)
    _, text, thinking = splitter.finish_reply(truncated=reply.finish_reason == "length")
    return replace(reply, text=text, thinking=thinking)


def _strip_separator(answer: str) -> str:
    """Strip the whitespace before `answer`, except for the indentation of its first line."""
    whitespace = answer[: len(answer) - len(answer.lstrip())]
    return answer[whitespace.rfind("\n") + 1 or len(whitespace) :]


def _find_unpaired_close_tag(text: str) -> int | None:
    """Return the index in `text` of a closing tag that ends thinking with no opening tag."""
    if THINK_CLOSE_TAG not in text or not (tag_match := _UNPAIRED_CLOSE_TAG.search(text)):
        return None
    text_before, text_after = text[: tag_match.start()], text[tag_match.end() :]
    is_in_code = text_before.count("```") % 2 or text_before.rpartition("\n")[2].count("`") % 2
    return (
        None
        if is_in_code or THINK_OPEN_TAG in text_before or not text_after.strip()
        else tag_match.start()
    )
