"""Queries on the text behind votes, for the battle browser and the exports.

The text is in one of two stores. A vote from a file or the API has inline text in `vote_texts`; any
other vote names a battle, whose text is in `prompts` and `answers`. Both readers get inline text
from `list_inline_texts`, but they read battles differently. The browser shows a page of battles,
each with all its verdicts. An export reads thousands in one query, each with its vote's verdict.
"""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, Text, cast, exists, func, or_, select

from leitai.core.records import Answer, Prompt, Reply
from leitai.store.battles import ANSWER_ADAPTER, PROMPT_ADAPTER, Battle, load_battle
from leitai.store.bulk import select_where_in
from leitai.store.tables import (
    answers,
    battles,
    conversations,
    prompts,
    verdicts,
    vote_texts,
    votes,
)

_INLINE_TEXT_COLUMNS: Final = vote_texts.c["prompt", "response_a", "response_b"]
# A live battle is hidden until its voter has voted, and again after that voter is erased.
_BATTLE_IS_VISIBLE: Final = ~exists().where(
    conversations.c.battle_id == battles.c.id, conversations.c.status != "voted"
)


class InlineTextRow(NamedTuple):
    """The text that was submitted with the vote at `position`."""

    position: int
    prompt: str | None
    response_a: str | None
    response_b: str | None


@dataclass(frozen=True)
class VoteText:
    """The prompt and answers of one vote. A vote from a file may lack any of them."""

    prompt: Prompt | None
    answers: tuple[Answer | None, Answer | None]
    reason: str | None = None
    """The judge's reason, if a judge cast the vote."""
    is_inline: bool = False
    """Whether it was submitted with the vote, as one string for the prompt and one per side."""


class ArenaVoteCounts(NamedTuple):
    """The size of an arena's vote log."""

    vote_count: int
    """The sum of the rows' `count`."""
    voter_row_count: int
    """The number of rows that were cast on this site with the role `voter`."""


def count_arena_votes(connection: Connection, arena_id: int) -> ArenaVoteCounts:
    """Count the votes in the arena's log, including excluded ones."""
    query = select(
        func.coalesce(func.sum(func.coalesce(votes.c.count, 1)), 0),
        func.count().filter(votes.c.role == "voter"),
    ).where(votes.c.arena_id == arena_id)
    vote_count, voter_row_count = connection.execute(query).one()
    return ArenaVoteCounts(int(vote_count), voter_row_count)


def list_inline_texts(
    connection: Connection, arena_id: int, sorted_positions: Sequence[int]
) -> list[InlineTextRow]:
    """Return the inline text of those votes at `sorted_positions` that have any."""
    query = select(vote_texts.c.position, *_INLINE_TEXT_COLUMNS).where(
        vote_texts.c.arena_id == arena_id,
        _build_position_condition(vote_texts.c.position, sorted_positions),
    )
    return list(map(InlineTextRow._make, connection.execute(query).all()))


def load_visible_battles(
    connection: Connection, arena_id: int, battle_ids: Collection[str]
) -> dict[str, Battle]:
    """Return by id those of `battle_ids` that are in the arena and are not hidden.

    It takes one query per battle, so `battle_ids` should be no longer than a page.
    """
    query = select(battles.c.id).where(
        battles.c.id.in_(battle_ids), battles.c.arena_id == arena_id, _BATTLE_IS_VISIBLE
    )
    return {
        battle_id: battle
        for battle_id in connection.scalars(query).all()
        if (battle := load_battle(connection, battle_id))
    }


def load_vote_texts(
    connection: Connection, arena_id: int, sorted_positions: Sequence[int]
) -> dict[int, VoteText]:
    """Return by position the text of the votes at `sorted_positions`, a few thousand at most.

    A vote's inline text takes precedence over the text of the battle that it names.
    """
    return _load_battle_texts(connection, arena_id, sorted_positions) | {
        row.position: VoteText(
            None if row.prompt is None else Prompt((row.prompt,)),
            (_wrap_answer_text(row.response_a), _wrap_answer_text(row.response_b)),
            is_inline=True,
        )
        for row in list_inline_texts(connection, arena_id, sorted_positions)
    }


def search_vote_positions(connection: Connection, arena_id: int, search_text: str) -> list[int]:
    """Return the positions of the votes whose prompt or answers contain `search_text`.

    The match is literal and ignores case. Hidden battles are not searched.
    """
    inline_query = select(vote_texts.c.position).where(
        vote_texts.c.arena_id == arena_id,
        or_(*(_build_contains_condition(column, search_text) for column in _INLINE_TEXT_COLUMNS)),
    )
    prompt_query = select(prompts.c.id).where(
        prompts.c.arena_id == arena_id, _build_contains_condition(prompts.c.text, search_text)
    )
    matching_prompt_ids = set(connection.scalars(prompt_query))
    prompt_id_by_matching_answer_id = _search_answers(connection, arena_id, search_text)
    battle_query = (
        select(votes.c.position, *battles.c["prompt_id", "answer_a", "answer_b"])
        .select_from(battles)
        .join(votes, (votes.c.battle_id == battles.c.id) & (votes.c.arena_id == battles.c.arena_id))
        .where(_BATTLE_IS_VISIBLE)
    )
    candidate_prompt_ids = matching_prompt_ids.union(prompt_id_by_matching_answer_id.values())
    candidates = select_where_in(
        connection, battle_query, battles.c.prompt_id, candidate_prompt_ids
    )
    battle_positions = (
        position
        for position, prompt_id, answer_id_a, answer_id_b in candidates
        if prompt_id in matching_prompt_ids
        or answer_id_a in prompt_id_by_matching_answer_id
        or answer_id_b in prompt_id_by_matching_answer_id
    )
    return [*connection.scalars(inline_query), *battle_positions]


def _load_battle_texts(
    connection: Connection, arena_id: int, sorted_positions: Sequence[int]
) -> dict[int, VoteText]:
    """Return by position the text of the stored battles that the votes were cast on."""
    answer_a, answer_b = answers.alias("a"), answers.alias("b")
    query = (
        select(
            votes.c.position, prompts.c.body, answer_a.c.body, answer_b.c.body, verdicts.c.reason
        )
        .select_from(votes)
        .join(battles, (battles.c.id == votes.c.battle_id) & (battles.c.arena_id == arena_id))
        .join(prompts, prompts.c.id == battles.c.prompt_id)
        # An imported vote may name a battle that it was not cast on, so the versions must match.
        .join(
            answer_a,
            (answer_a.c.id == battles.c.answer_a) & (answer_a.c.version_id == votes.c.version_a),
        )
        .join(
            answer_b,
            (answer_b.c.id == battles.c.answer_b) & (answer_b.c.version_id == votes.c.version_b),
        )
        .outerjoin(
            verdicts,
            (verdicts.c.battle_id == battles.c.id) & (verdicts.c.position == votes.c.position),
        )
        .where(
            votes.c.arena_id == arena_id,
            _build_position_condition(votes.c.position, sorted_positions),
            votes.c.length_a.is_not(None),
        )
    )
    text_by_position = {}
    for position, prompt_body, body_a, body_b, reason in connection.execute(query):
        sides = ANSWER_ADAPTER.validate_python(body_a), ANSWER_ADAPTER.validate_python(body_b)
        # An erased battle has no replies.
        if all(side.replies for side in sides):
            prompt = PROMPT_ADAPTER.validate_python(prompt_body)
            text_by_position[position] = VoteText(prompt, sides, reason)
    return text_by_position


def _search_answers(connection: Connection, arena_id: int, search_text: str) -> dict[int, int]:
    """Return by answer id the prompt id of each answer whose replies contain `search_text`."""
    # The database only preselects, because the JSON text also holds keys and thinking text.
    json_escaped_text = json.dumps(search_text, ensure_ascii=False)[1:-1]
    query = (
        select(*answers.c["id", "prompt_id", "body"])
        .join(prompts)
        .where(
            prompts.c.arena_id == arena_id,
            _build_contains_condition(cast(answers.c.body, Text), json_escaped_text),
        )
    )
    return {
        answer_id: prompt_id
        for answer_id, prompt_id, body in connection.execute(query)
        if search_text.lower() in ANSWER_ADAPTER.validate_python(body).text.lower()
    }


def _build_contains_condition(column: ColumnElement[str], substring: str) -> ColumnElement[bool]:
    """Return the condition that `column` contains `substring`, ignoring case."""
    # SQLite's LIKE is much faster than a regular expression, but folds only ASCII letters.
    if all(char.isascii() or char.lower() == char.upper() for char in substring):
        return column.icontains(substring, autoescape=True)
    return column.regexp_match(f"(?i){re.escape(substring)}")


def _build_position_condition(
    column: ColumnElement[int], sorted_positions: Sequence[int]
) -> ColumnElement[bool]:
    """Return the condition that `column` is in `sorted_positions`: a range, if they have no gap."""
    if sorted_positions and sorted_positions[-1] - sorted_positions[0] == len(sorted_positions) - 1:
        return column.between(sorted_positions[0], sorted_positions[-1])
    return column.in_(sorted_positions)


def _wrap_answer_text(text: str | None) -> Answer | None:
    return None if text is None else Answer((Reply(text),))
