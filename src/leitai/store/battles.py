"""Queries on battles and answer scores, and the stored form of prompts and answers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Final

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, bindparam, func, select, union, update

from leitai.core.records import Answer, Prompt
from leitai.core.text import sanitize_text
from leitai.store.bulk import upsert_rows
from leitai.store.tables import answers, battles, prompts, scores

PROMPT_ADAPTER: Final = TypeAdapter(Prompt)
ANSWER_ADAPTER: Final = TypeAdapter(Answer)

_ANSWER_A: Final = answers.alias("a")
_ANSWER_B: Final = answers.alias("b")
_SELECT_BATTLE: Final = (
    select(
        battles,
        prompts.c.body,
        _ANSWER_A.c.version_id,
        _ANSWER_A.c.body,
        _ANSWER_B.c.version_id,
        _ANSWER_B.c.body,
    )
    .join(prompts, prompts.c.id == battles.c.prompt_id)
    .join(_ANSWER_A, _ANSWER_A.c.id == battles.c.answer_a)
    .join(_ANSWER_B, _ANSWER_B.c.id == battles.c.answer_b)
    .where(battles.c.id == bindparam("id"))
)


@dataclass(frozen=True)
class BattleSide:
    """A stored answer, and the model version that generated it."""

    answer_id: int
    version_id: int
    answer: Answer


@dataclass(frozen=True)
class Battle:
    """Two answers to one prompt."""

    id: str
    arena_id: int
    prompt_id: int
    prompt: Prompt
    sides: tuple[BattleSide, BattleSide]
    created_at: float


@dataclass(frozen=True)
class ScoreFilter:
    """Selects the answers whose scores are averaged. A field that is None selects all.

    The answer's prompt must have `category` and `language`, and the answer must be in a battle that
    was created at or after `since` and before `until`. A naive time is taken as UTC.
    """

    category: str | None = None
    language: str | None = None
    since: datetime | None = None
    until: datetime | None = None


def serialize_prompt(prompt: Prompt) -> dict[str, Any]:
    """Return the values of the `body`, `text` and `category` columns for `prompt`."""
    body = PROMPT_ADAPTER.dump_python(prompt, mode="json", exclude_defaults=True)
    searchable_text = sanitize_text("\n".join(prompt.turns))
    return {"body": body, "text": searchable_text, "category": prompt.category}


def serialize_answer(answer: Answer) -> Any:
    """Return the value of the `body` column for `answer`."""
    return ANSWER_ADAPTER.dump_python(answer, mode="json", exclude_defaults=True)


def insert_battle(
    connection: Connection,
    battle_id: str,
    arena_id: int,
    prompt_id: int,
    answer_ids: tuple[int, int],
    now: float,
) -> None:
    """Insert a battle between the stored answers `answer_ids`, unless `battle_id` exists."""
    row = _build_battle_row(battle_id, arena_id, prompt_id, answer_ids, now)
    upsert_rows(connection, battles, [row])


def insert_battles(connection: Connection, new_battles: Iterable[Battle]) -> None:
    """Insert those of `new_battles` that are not stored yet."""
    rows = [
        _build_battle_row(
            battle.id,
            battle.arena_id,
            battle.prompt_id,
            (battle.sides[0].answer_id, battle.sides[1].answer_id),
            battle.created_at,
        )
        for battle in new_battles
    ]
    upsert_rows(connection, battles, rows)


def load_battle(connection: Connection, battle_id: str) -> Battle | None:
    """Return the battle `battle_id` with its prompt and answers, or None if it does not exist."""
    row = connection.execute(_SELECT_BATTLE, {"id": battle_id}).first()
    if row is None:
        return None
    prompt_body, version_id_a, body_a, version_id_b, body_b = row[-5:]
    sides = (
        BattleSide(row.answer_a, version_id_a, ANSWER_ADAPTER.validate_python(body_a)),
        BattleSide(row.answer_b, version_id_b, ANSWER_ADAPTER.validate_python(body_b)),
    )
    prompt = PROMPT_ADAPTER.validate_python(prompt_body)
    return Battle(row.id, row.arena_id, row.prompt_id, prompt, sides, row.created)


def update_prompt(connection: Connection, prompt_id: int, prompt: Prompt) -> None:
    """Replace the stored prompt `prompt_id` with `prompt`."""
    connection.execute(update(prompts).where(prompts.c.id == prompt_id), serialize_prompt(prompt))


def update_answer(connection: Connection, answer_id: int, answer: Answer) -> None:
    """Replace the body of the stored answer `answer_id` with `answer`."""
    statement = update(answers).where(answers.c.id == answer_id)
    connection.execute(statement, {"body": serialize_answer(answer)})


def upsert_answer_scores(
    connection: Connection, arena_id: int, side: BattleSide, score_by_name: Mapping[str, float]
) -> None:
    """Call `upsert_scores` for the one answer of `side`."""
    upsert_scores(connection, arena_id, [(side, score_by_name)])


def upsert_scores(
    connection: Connection,
    arena_id: int,
    scored_answers: Iterable[tuple[BattleSide, Mapping[str, float]]],
) -> None:
    """Set the named scores of each answer in `scored_answers`.

    The leaderboard shows them once the vote log next advances.
    """
    rows = [
        {
            "arena_id": arena_id,
            "answer_id": side.answer_id,
            "version_id": side.version_id,
            "name": name,
            "value": value,
        }
        for side, score_by_name in scored_answers
        for name, value in score_by_name.items()
    ]
    upsert_rows(connection, scores, rows, replace=True)


def compute_mean_scores(
    connection: Connection,
    arena_id: int,
    model_name_by_version_id: Mapping[int, str],
    score_filter: ScoreFilter | None = None,
) -> dict[str, dict[str, float]]:
    """Return the mean of each score over the answers in `score_filter`, by model and score name.

    Versions that have the same name in `model_name_by_version_id` are pooled.
    """
    conditions = _build_score_conditions(arena_id, score_filter) if score_filter else []
    query = (
        select(scores.c.version_id, scores.c.name, func.sum(scores.c.value), func.count())
        .where(scores.c.arena_id == arena_id, *conditions)
        .group_by(scores.c.version_id, scores.c.name)
        .order_by(scores.c.version_id, scores.c.name)
    )
    totals: dict[tuple[str, str], tuple[float, int]] = {}
    for version_id, score_name, total, count in connection.execute(query):
        if model_name := model_name_by_version_id.get(version_id):
            previous_total, previous_count = totals.get((model_name, score_name), (0.0, 0))
            totals[model_name, score_name] = (previous_total + total, previous_count + count)
    means: dict[str, dict[str, float]] = defaultdict(dict)
    for (model_name, score_name), (total, count) in totals.items():
        means[model_name][score_name] = total / count
    return dict(means)


def _build_battle_row(
    battle_id: str, arena_id: int, prompt_id: int, answer_ids: tuple[int, int], created_at: float
) -> dict[str, object]:
    return {
        "id": battle_id,
        "arena_id": arena_id,
        "prompt_id": prompt_id,
        "answer_a": answer_ids[0],
        "answer_b": answer_ids[1],
        "created": created_at,
    }


def _build_score_conditions(arena_id: int, score_filter: ScoreFilter) -> list[ColumnElement[bool]]:
    """Translate `score_filter` into conditions on the `scores` table."""
    prompt_conditions = [
        column == value
        for column, value in (
            (prompts.c.category, score_filter.category),
            (prompts.c.body["language"].as_string(), score_filter.language),
        )
        if value is not None
    ]
    time_conditions = []
    if score_filter.since:
        time_conditions.append(battles.c.created >= _to_timestamp(score_filter.since))
    if score_filter.until:
        time_conditions.append(battles.c.created < _to_timestamp(score_filter.until))

    conditions: list[ColumnElement[bool]] = []
    if prompt_conditions:
        answer_ids = (
            select(answers.c.id)
            .join(prompts)
            .where(prompts.c.arena_id == arena_id, *prompt_conditions)
        )
        conditions.append(scores.c.answer_id.in_(answer_ids))
    if time_conditions:
        side_queries = (
            select(column).where(battles.c.arena_id == arena_id, *time_conditions)
            for column in battles.c["answer_a", "answer_b"]
        )
        conditions.append(scores.c.answer_id.in_(union(*side_queries)))
    return conditions


def _to_timestamp(time: datetime) -> float:
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()
