"""Detection of answers that are empty, stuck in a repetition loop, or truncated."""

import re
import zlib

from leitai.core.records import Answer
from leitai.judges.base import get_visible_texts

_TAIL_CHARACTERS = 2000
_ITEM_NUMBER = re.compile(r"^\d+[.)、](?=[^\d\n])", re.MULTILINE)
_REPETITION = re.compile(r"(.{1,400}?)\1{4,}", re.DOTALL)


def detect_degenerate_output(answer: Answer) -> str | None:
    """Return the defect of `answer` as a predicate, such as "is empty", or None if it has none."""
    texts = [text.strip() for text in get_visible_texts(answer)]
    if not all(texts):
        return "is empty"
    if any(map(_has_repeating_tail, texts)):
        return "is stuck in a repetition loop"
    if any(reply.finish_reason == "length" for reply in answer.replies):
        return "is truncated"
    return None


def _has_repeating_tail(text: str) -> bool:
    """Return whether `text` ends in a loop.

    A loop is five or more copies of a passage that total at least 200 characters, or a long tail
    that compresses to less than 4% of its size.
    """
    tail = _ITEM_NUMBER.sub("", text[-_TAIL_CHARACTERS:])
    reversed_tail = tail[::-1]
    # A few other characters may follow the loop.
    loops = (_REPETITION.match(reversed_tail, start) for start in (0, 20))
    if any(loop and len(loop[0]) >= 200 for loop in loops):
        return True
    tail_bytes = text[-4 * _TAIL_CHARACTERS :].encode(errors="replace")
    return len(text) >= _TAIL_CHARACTERS and len(zlib.compress(tail_bytes)) < len(tail_bytes) / 25
