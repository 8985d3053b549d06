"""The text of a vote as lists of chat messages."""

from typing import Final

import polars as pl

from leitai.core.records import Answer, Prompt, Reply
from leitai.formats.cells import TURN_SEPARATOR
from leitai.store.vote_texts import VoteText

ChatMessages = list[dict[str, str]]
CHAT_DTYPE: Final = pl.List(pl.Struct({"role": pl.String, "content": pl.String}))


def split_imported_turns(text: VoteText) -> VoteText:
    """Split the inline text of an imported conversation into turns. Other text is unchanged."""
    if not text.is_inline:
        return text
    prompt = text.prompt and Prompt(tuple(text.prompt.turns[0].split(TURN_SEPARATOR)))
    answer_a, answer_b = (
        answer and Answer(tuple(map(Reply, answer.text.split(TURN_SEPARATOR))))
        for answer in text.answers
    )
    return VoteText(prompt, (answer_a, answer_b), is_inline=True)


def build_chat_messages(text: VoteText | None, side_index: int) -> ChatMessages | None:
    """Return one side's conversation as the model read it, up to its last reply.

    Thinking text is omitted. Return None if the text is missing, or if replies cannot be matched
    to turns.
    """
    if not (text and text.prompt and (answer := text.answers[side_index])):
        return None
    if text.is_inline and len(answer.replies) != len(text.prompt.turns):
        return None
    messages = text.prompt.messages([reply.text for reply in answer.replies])
    if messages[-1].role == "user":
        messages.pop()
    return [{"role": message.role, "content": message.content} for message in messages]
