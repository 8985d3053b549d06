"""The `votes` export, a vote file, and the `battles` export, which adds conversations and Elo."""

from collections.abc import Iterator
from typing import Final

import polars as pl

from leitai.analytics.exports.conversations import CHAT_DTYPE, build_chat_messages
from leitai.analytics.exports.log_reader import VoteLogReader, VoteTexts
from leitai.core.vote_table import STYLE_COLUMNS, VOTE_TABLE_SCHEMA
from leitai.rating.elo import HISTORY_COLUMNS, Elo, validate_replay_size
from leitai.rating.options import RankOptions
from leitai.votes.leaderboard import resolve_rank_options

# Style counts are exported too, since the text that they were computed from may have been erased.
_EXPORTED_VOTE_COLUMNS: Final = (
    *(name for name in VOTE_TABLE_SCHEMA if name != "prompt"),
    *STYLE_COLUMNS,
    "position",
)
_ELO_HISTORY_SCHEMA: Final = {**dict.fromkeys(HISTORY_COLUMNS, pl.Float64), "position": pl.Int64}


def iter_vote_batches(reader: VoteLogReader) -> Iterator[pl.DataFrame]:
    """Yield all votes, including excluded ones, with every column that the leaderboard uses."""
    for batch in reader.iter_batches():
        for votes, texts in reader.iter_slices_with_text(batch):
            yield votes.with_columns(_build_response_columns(texts)).select(_EXPORTED_VOTE_COLUMNS)


def iter_battle_batches(reader: VoteLogReader) -> Iterator[pl.DataFrame]:
    """Yield the votes with their prompts, conversations and Elo, which is separate per source."""
    validate_replay_size(reader.vote_count)
    options = resolve_rank_options(reader.arena.settings, RankOptions())
    elo_by_source: dict[object, Elo] = {}
    for batch in reader.iter_batches():
        histories = [pl.DataFrame(schema=_ELO_HISTORY_SCHEMA)]
        for source, source_votes in batch.group_by("source"):
            history = elo_by_source.setdefault(source, Elo(options)).history(source_votes)
            histories.append(history.with_columns(source_votes["position"]))
        batch = batch.hstack(pl.concat(histories).sort("position").drop("position"))
        for votes, texts in reader.iter_slices_with_text(batch):
            battles = votes.with_columns(_build_response_columns(texts)).select(
                *_EXPORTED_VOTE_COLUMNS, *HISTORY_COLUMNS
            )
            yield battles.with_columns(_build_conversation_columns(texts))


def _build_response_columns(texts: VoteTexts) -> Iterator[pl.Series]:
    for side_index, side in enumerate("ab"):
        answers = (text.answers[side_index] if text else None for text in texts)
        responses = [answer.text if answer else None for answer in answers]
        yield pl.Series(f"response_{side}", responses, pl.String)


def _build_conversation_columns(texts: VoteTexts) -> Iterator[pl.Series]:
    prompts = (text.prompt if text else None for text in texts)
    prompt_texts = ["\n\n".join(prompt.asked) if prompt else None for prompt in prompts]
    yield pl.Series("prompt", prompt_texts, pl.String)
    for side_index, side in enumerate("ab"):
        conversations = [build_chat_messages(text, side_index) for text in texts]
        yield pl.Series(f"conversation_{side}", conversations, CHAT_DTYPE)
    yield pl.Series("reason", [text.reason if text else None for text in texts], pl.String)
