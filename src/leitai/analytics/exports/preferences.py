"""The `preferences` export: pairs of a chosen and a rejected answer, for TRL's DPO trainer.

The layouts are the two of https://huggingface.co/docs/trl/dataset_formats with an explicit prompt:
conversational, in which each column is a list of messages, and standard, in which it is a string.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum, auto
from typing import Final, NamedTuple

import polars as pl

from leitai.analytics.exports.conversations import CHAT_DTYPE, ChatMessages, build_chat_messages
from leitai.analytics.exports.log_reader import EXPORT_VOTE_SCHEMA, VoteLogReader
from leitai.analytics.exports.partitions import DiskPartitions, partition_on_disk
from leitai.core.notes import Note
from leitai.core.votes import HUMAN_SOURCE
from leitai.rating.selection import is_ratable, list_sources, select_source
from leitai.store.vote_texts import VoteText

_PREFERENCE_METADATA_COLUMNS: Final = (
    "chosen_model",
    "rejected_model",
    "source",
    "category",
    "battle_id",
)
_PREFERENCE_INPUT_COLUMNS: Final = (
    *("position", "model_a", "model_b", "winner", "count", "weight", "source", "category"),
    *("battle_id", "prompt_id", "length_a", "length_b"),
)
_PARTITION_SCHEMA: Final = {
    "battle_hash": pl.UInt64(),
    **{name: EXPORT_VOTE_SCHEMA[name] for name in _PREFERENCE_INPUT_COLUMNS},
}
# Sums of weights that differ by less than this are equal.
_WEIGHT_TOLERANCE: Final = 1e-9


class _PreferencePair(NamedTuple):
    """The text columns of one exported row."""

    prompt: str | ChatMessages
    chosen: str | ChatMessages
    rejected: str | ChatMessages


class _SkipReason(Enum):
    """Why a battle gives no pair."""

    NO_WINNER = auto()
    NO_TEXT = auto()
    UNMATCHED_TURNS = auto()
    IDENTICAL_ANSWERS = auto()
    MULTIPLE_TURNS = auto()


def iter_preference_batches(
    reader: VoteLogReader, judge: str | None, plain: bool, report_note: Callable[[str], None]
) -> Iterator[pl.DataFrame]:
    """Yield one pair for each battle that has a winner and text, as strings if `plain`.

    The pairs come from `judge`, or by default from the human votes or the only judge. Human votes
    on a battle override the judge's verdict. `report_note` receives the counts of exported pairs
    and skipped battles.
    """
    schema = dict.fromkeys(_PreferencePair._fields, pl.String() if plain else CHAT_DTYPE)
    schema |= dict.fromkeys(_PREFERENCE_METADATA_COLUMNS, pl.String())
    batches = (
        batch.filter(is_ratable(batch)).with_columns(battle_hash=_build_battle_hash_expression())
        for batch in reader.iter_batches()
    )
    pair_counts: Counter[str] = Counter()
    skip_counts: Counter[_SkipReason] = Counter()
    key = pl.col("battle_hash")
    with partition_on_disk(batches, key, _PARTITION_SCHEMA, reader.head.length) as partitions:
        source = _choose_source(partitions, judge or reader.arena.settings.source, report_note)
        yield pl.DataFrame(schema=schema)
        for votes in partitions:
            battles = _aggregate_battle_outcomes(votes, source)
            decisive_battles = battles.drop_nulls("chosen_model")
            battles_with_text = decisive_battles.drop_nulls("position").sort("position")
            skip_counts[_SkipReason.NO_WINNER] += len(battles) - len(decisive_battles)
            skip_counts[_SkipReason.NO_TEXT] += len(decisive_battles) - len(battles_with_text)
            for battle_slice, texts in reader.iter_slices_with_text(battles_with_text):
                rows = []
                for row, text in zip(battle_slice.to_dicts(), texts, strict=True):
                    is_a_chosen = row["chosen_model"] == row["model_a"]
                    pair = _build_preference_pair(text, is_a_chosen, plain)
                    if isinstance(pair, _SkipReason):
                        skip_counts[pair] += 1
                    else:
                        pair_counts[row["source"]] += 1
                        rows.append(row | pair._asdict())
                yield pl.DataFrame(rows, schema=schema)
    for note in _iter_summary_notes(pair_counts, skip_counts):
        report_note(note)


def _build_battle_hash_expression() -> pl.Expr:
    """Build a hash that is equal for all votes on one battle, regardless of the models' sides.

    A battle without an id is identified by its prompt and the lengths of its answers.
    """
    has_no_id = pl.col("battle_id").is_null()
    hash_a, hash_b = (
        pl.struct(model=f"model_{side}", length=pl.when(has_no_id).then(f"length_{side}")).hash()
        for side in "ab"
    )
    identifier = pl.coalesce("battle_id", "prompt_id", pl.col("position").cast(pl.String))
    return identifier.hash() ^ hash_a ^ hash_b


def _choose_source(
    partitions: DiskPartitions, judge: str | None, report_note: Callable[[str], None]
) -> str:
    """Return the source to export. Without a `judge`, report the sources that are omitted."""
    empty_frame = pl.DataFrame(schema=partitions.schema)
    samples = pl.concat([empty_frame, *(votes.unique("source") for votes in partitions)])
    source = select_source(samples, judge).name
    if judge is None and (omitted := [name for name in list_sources(samples) if name != source]):
        report_note(
            Note(
                "The verdicts of {judges} are omitted. Specify a judge to export its verdicts.",
                code="preference_judges_omitted",
                judges=omitted,
            )
        )
    return source


def _aggregate_battle_outcomes(votes: pl.DataFrame, source: str) -> pl.DataFrame:
    """Return one row for each battle on which `source` voted.

    `chosen_model` is null unless one model has more weight than both its opponent and the ties.
    `position` and `model_a` come from a vote that has the text; without one, `position` is null.
    """
    is_human = pl.col("source") == HUMAN_SOURCE
    has_text = pl.col("length_a").is_not_null()
    # Two files may use the same id for battles on different prompts.
    prompt_id = pl.col("prompt_id").fill_null(pl.col("prompt_id").max().over("battle_hash"))
    votes = votes.with_columns(prompt_id).with_columns(
        has_human_vote=is_human.any().over("battle_hash", prompt_id)
    )
    is_counted = is_human | (~pl.col("has_human_vote") & (pl.col("source") == source))
    weight = pl.col("count") * pl.col("weight") * is_counted
    first_model = pl.min_horizontal("model_a", "model_b")
    second_model = pl.max_horizontal("model_a", "model_b")
    winning_model = pl.coalesce(
        pl.when(pl.col("winner") == column).then(column) for column in ("model_a", "model_b")
    )
    battles = (
        votes.with_columns(
            first_model=first_model,
            second_model=second_model,
            first_weight=weight * winning_model.eq_missing(first_model),
            second_weight=weight * winning_model.eq_missing(second_model),
            tie_weight=weight * winning_model.is_null(),
            has_source_vote=pl.col("source") == source,
        )
        .sort(~has_text, "position")
        .with_columns(position=pl.when(has_text).then("position"))
        .group_by("battle_hash", "prompt_id")
        .agg(
            pl.col("position", "model_a", "first_model", "second_model").first(),
            pl.col("battle_id", "category", "length_a", "length_b").first(),
            pl.col("first_weight", "second_weight", "tie_weight").sum(),
            pl.col("has_source_vote", "has_human_vote").any(),
        )
        .filter("has_source_vote")
    )
    first_weight, second_weight = pl.col("first_weight"), pl.col("second_weight")
    first_won = first_weight > pl.max_horizontal(second_weight, "tie_weight") + _WEIGHT_TOLERANCE
    second_won = second_weight > pl.max_horizontal(first_weight, "tie_weight") + _WEIGHT_TOLERANCE
    return battles.with_columns(
        chosen_model=pl.when(first_won).then("first_model").when(second_won).then("second_model"),
        rejected_model=pl.when(first_won).then("second_model").otherwise("first_model"),
        source=pl.when("has_human_vote").then(pl.lit(HUMAN_SOURCE)).otherwise(pl.lit(source)),
    )


def _build_preference_pair(
    text: VoteText | None, is_a_chosen: bool, plain: bool
) -> _PreferencePair | _SkipReason:
    """Build the pair for `text`, or return why there is none.

    A vote compares whole conversations, which diverge at the first replies that differ. The prompt
    is their common prefix, and each side continues from there to its end.
    """
    if text is None or text.prompt is None or None in text.answers:
        return _SkipReason.NO_TEXT
    side_indices = (0, 1) if is_a_chosen else (1, 0)
    conversations = [
        messages for index in side_indices if (messages := build_chat_messages(text, index))
    ]
    if len(conversations) < 2:
        return _SkipReason.UNMATCHED_TURNS
    message_count = min(map(len, conversations))
    chosen, rejected = (messages[:message_count] for messages in conversations)
    prefix_length = next(
        (index for index in range(message_count) if chosen[index] != rejected[index]), None
    )
    if prefix_length is None:
        return _SkipReason.IDENTICAL_ANSWERS
    prefix = chosen[:prefix_length]
    if not plain:
        return _PreferencePair(prefix, chosen[prefix_length:], rejected[prefix_length:])
    if sum(message["role"] == "user" for message in chosen) > 1:
        return _SkipReason.MULTIPLE_TURNS
    prompt = "\n\n".join(message["content"] for message in prefix)
    return _PreferencePair(prompt, chosen[-1]["content"], rejected[-1]["content"])


def _iter_summary_notes(
    pair_counts: Counter[str], skip_counts: Counter[_SkipReason]
) -> Iterator[Note]:
    if not pair_counts:
        yield Note("Exported no pairs.", code="no_preference_pairs")
    for source, count in pair_counts.most_common():
        yield Note(
            "Exported {count:,} {count:pair|pairs} from {source}.",
            code="preference_pairs_exported",
            count=count,
            source=source,
        )
    for reason, count in skip_counts.most_common():
        if count:
            yield _build_skip_note(reason, count)


def _build_skip_note(reason: _SkipReason, count: int) -> Note:
    match reason:
        case _SkipReason.NO_WINNER:
            return Note(
                "Skipped {count:,} {count:battle|battles} with no winner.",
                code="preference_skipped_no_winner",
                count=count,
            )
        case _SkipReason.NO_TEXT:
            return Note(
                "Skipped {count:,} {count:battle|battles} without text.",
                code="preference_skipped_no_text",
                count=count,
            )
        case _SkipReason.UNMATCHED_TURNS:
            return Note(
                "Skipped {count:,} {count:battle|battles} without exactly one reply per turn.",
                code="preference_skipped_unmatched_turns",
                count=count,
            )
        case _SkipReason.IDENTICAL_ANSWERS:
            return Note(
                "Skipped {count:,} {count:battle|battles} with identical answers on both sides.",
                code="preference_skipped_identical_answers",
                count=count,
            )
        case _SkipReason.MULTIPLE_TURNS:
            return Note(
                "Skipped {count:,} multi-turn {count:battle|battles}, "
                "which plain strings cannot represent.",
                code="preference_skipped_multiple_turns",
                count=count,
            )
