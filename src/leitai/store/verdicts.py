"""Queries on judges' active versions, their verdicts and their grades."""

from collections.abc import Collection, Iterable, Mapping
from typing import Final, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, select, update

from leitai.core.records import Doubt
from leitai.core.votes import ExclusionReason, Winner
from leitai.store.bulk import batch_values, select_where_in, upsert_rows
from leitai.store.database import build_upsert
from leitai.store.tables import answers, battles, grades, judges, prompts, set_members, verdicts
from leitai.store.vote_log import Amendment, advance_log, append_amendments

# The columns behind the fields of `VerdictRow` and `NewGradeRow`, in the same order.
_VERDICT_COLUMN_NAMES: Final = (
    "battle_id",
    "judge",
    "version",
    "basis",
    "arena_id",
    "prompt_id",
    "winner",
    "reason",
    "confidence",
    "doubt",
    "current",
    "position",
    "created",
)
_GRADE_COLUMN_NAMES: Final = (
    "answer_id",
    "judge",
    "version",
    "arena_id",
    "passed",
    "reason",
    "created",
)


class VerdictRow(NamedTuple):
    """The verdict of one version of a judge on one battle, as it is read and written."""

    battle_id: str
    judge: str
    judge_version: str
    criteria_hash: str
    """The result of `hash_criteria` for the prompt when it was judged."""
    arena_id: int
    prompt_id: int
    winner: Winner | None
    """None if the judge's reply could not be parsed."""
    reason: str
    confidence: float
    doubt: Doubt | None
    is_current: bool
    """False once the judge or the prompt has changed."""
    position: int | None
    """The position of its vote in the log, if it has one."""
    created_at: float


class CurrentVerdictRow(NamedTuple):
    """The fields of a current verdict that planning needs. They are those of `VerdictRow`."""

    battle_id: str
    prompt_id: int
    judge_version: str
    winner: Winner | None
    doubt: Doubt | None
    position: int | None


class JudgedPromptRow(NamedTuple):
    """The judge and the prompt of one verdict."""

    judge: str
    prompt_id: int


class GradeKey(NamedTuple):
    """The primary key of a grade."""

    answer_id: int
    judge: str
    judge_version: str


class NewGradeRow(NamedTuple):
    """A grade to insert: whether an answer meets its prompt's expectation."""

    answer_id: int
    judge: str
    judge_version: str
    arena_id: int
    passed: bool
    reason: str
    created_at: float


class CurrentGradeRow(NamedTuple):
    """A grade by a judge's active version, with the graded answer's prompt and model version."""

    answer_id: int
    judge: str
    passed: bool
    reason: str
    category: str | None
    prompt_id: int
    version_id: int


def load_judge_versions(connection: Connection, arena_id: int) -> dict[str, str]:
    """Return each judge's active version, whose verdicts the arena rates, by judge name."""
    query = select(judges.c.name, judges.c.version).where(judges.c.arena_id == arena_id)
    return {row.name: row.version for row in connection.execute(query)}


def activate_judge_version(
    connection: Connection, arena_id: int, judge: str, version: str, now: float
) -> int:
    """Make `version` the only rated version of `judge`, and return the superseded vote count."""
    if load_judge_versions(connection, arena_id).get(judge) == version:
        return 0
    advance_log(connection, arena_id)
    statement = build_upsert(connection, judges).values(
        arena_id=arena_id, name=judge, version=version
    )
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["arena_id", "name"], set_={"version": version}
        )
    )
    condition = (verdicts.c.judge == judge) & (verdicts.c.version != version)
    reason = f"The judge {judge} was changed."
    return _supersede_verdicts(connection, arena_id, condition, reason, now)


def list_verdicts(connection: Connection, battle_ids: Collection[str]) -> list[VerdictRow]:
    """Return every verdict on `battle_ids`, current or superseded."""
    query = select(*verdicts.c[_VERDICT_COLUMN_NAMES])
    rows = select_where_in(connection, query, verdicts.c.battle_id, battle_ids)
    return list(map(VerdictRow._make, rows))


def list_current_verdicts(
    connection: Connection, arena_id: int, judge: str
) -> list[CurrentVerdictRow]:
    """Return the current verdicts of `judge` in the arena, without their reasons."""
    columns = verdicts.c["battle_id", "prompt_id", "version", "winner", "doubt", "position"]
    query = select(*columns).where(
        verdicts.c.arena_id == arena_id, verdicts.c.judge == judge, verdicts.c.current
    )
    return list(map(CurrentVerdictRow._make, connection.execute(query).all()))


def list_verdicts_between_versions(
    connection: Connection,
    arena_id: int,
    first_version_ids: Collection[int],
    second_version_ids: Collection[int],
) -> list[JudgedPromptRow]:
    """Return a row for each current verdict on a battle between two groups of model versions.

    Either of `first_version_ids` and `second_version_ids` may be on either side.
    """
    answer_a, answer_b = answers.alias("a"), answers.alias("b")
    version_a, version_b = answer_a.c.version_id, answer_b.c.version_id
    query = (
        select(*verdicts.c["judge", "prompt_id"])
        .join(battles, battles.c.id == verdicts.c.battle_id)
        .join(answer_a, answer_a.c.id == battles.c.answer_a)
        .join(answer_b, answer_b.c.id == battles.c.answer_b)
        .where(verdicts.c.arena_id == arena_id, verdicts.c.current)
        .where(
            (version_a.in_(first_version_ids) & version_b.in_(second_version_ids))
            | (version_a.in_(second_version_ids) & version_b.in_(first_version_ids))
        )
    )
    return list(map(JudgedPromptRow._make, connection.execute(query).all()))


def upsert_verdicts(connection: Connection, rows: Iterable[VerdictRow]) -> None:
    """Insert `rows`, replacing any verdict with the same battle, judge, version and criteria."""
    values = [dict(zip(_VERDICT_COLUMN_NAMES, row, strict=True)) for row in rows]
    upsert_rows(connection, verdicts, values, replace=True)


def supersede_battle_verdicts(
    connection: Connection, arena_id: int, battle_id: str, judge: str, reason: str, now: float
) -> int:
    """Supersede the current verdicts of `judge` on `battle_id`, and return their vote count."""
    condition = (verdicts.c.battle_id == battle_id) & (verdicts.c.judge == judge)
    return _supersede_verdicts(connection, arena_id, condition, reason, now)


def supersede_prompt_verdicts(
    connection: Connection, arena_id: int, prompt_ids: Collection[int], reason: str, now: float
) -> int:
    """Supersede every current verdict on `prompt_ids`, and return their vote count."""
    return sum(
        _supersede_verdicts(connection, arena_id, verdicts.c.prompt_id.in_(batch), reason, now)
        for batch in batch_values(prompt_ids)
    )


def recategorize_judge_votes(
    connection: Connection,
    arena_id: int,
    category_by_prompt_id: Mapping[int, str | None],
    now: float,
) -> None:
    """Amend the category of the judges' votes on each prompt in `category_by_prompt_id`."""
    query = select(*verdicts.c["prompt_id", "position"]).where(
        verdicts.c.current, verdicts.c.position.is_not(None)
    )
    rows = select_where_in(connection, query, verdicts.c.prompt_id, category_by_prompt_id)
    reason = "The prompt's category was changed."
    amendments = [
        Amendment(category_by_prompt_id[prompt_id], reason, now, position, field="category")
        for prompt_id, position in rows
    ]
    append_amendments(connection, arena_id, amendments)


def list_grade_keys(connection: Connection, prompt_ids: Collection[int]) -> set[GradeKey]:
    """Return the key of each grade of an answer to `prompt_ids`."""
    query = select(*grades.c["answer_id", "judge", "version"]).join(answers)
    rows = select_where_in(connection, query, answers.c.prompt_id, prompt_ids)
    return set(map(GradeKey._make, rows))


def list_current_grades(connection: Connection, arena_id: int) -> list[CurrentGradeRow]:
    """Return the grades by the judges' active versions on prompts in a set, in sample order."""
    is_active_version = (
        (judges.c.arena_id == grades.c.arena_id)
        & (judges.c.name == grades.c.judge)
        & (judges.c.version == grades.c.version)
    )
    query = (
        select(*grades.c["answer_id", "judge", "passed", "reason"], prompts.c.category)
        .add_columns(answers.c.prompt_id, answers.c.version_id)
        .select_from(grades.join(judges, is_active_version).join(answers).join(prompts))
        .where(grades.c.arena_id == arena_id, prompts.c.id.in_(select(set_members.c.prompt_id)))
        .order_by(answers.c.sample)
    )
    return list(map(CurrentGradeRow._make, connection.execute(query).all()))


def insert_grades(connection: Connection, rows: Iterable[NewGradeRow]) -> None:
    """Insert `rows`, skipping any whose key is already stored."""
    values = [dict(zip(_GRADE_COLUMN_NAMES, row, strict=True)) for row in rows]
    upsert_rows(connection, grades, values)


def delete_grades(connection: Connection, prompt_ids: Collection[int]) -> None:
    """Delete the grades of the answers to `prompt_ids`, whose judging criteria have changed."""
    for batch in batch_values(prompt_ids):
        answer_ids = select(answers.c.id).where(answers.c.prompt_id.in_(batch))
        connection.execute(delete(grades).where(grades.c.answer_id.in_(answer_ids)))


def _supersede_verdicts(
    connection: Connection, arena_id: int, condition: ColumnElement[bool], reason: str, now: float
) -> int:
    """Supersede the current verdicts that match `condition`, and return their vote count.

    Each vote is excluded from the leaderboard by an amendment that gives `reason`.
    """
    advance_log(connection, arena_id)
    positions = connection.scalars(
        update(verdicts)
        .where(verdicts.c.arena_id == arena_id, verdicts.c.current, condition)
        .values(current=False)
        .returning(verdicts.c.position)
    )
    amendments = [
        Amendment(ExclusionReason.SUPERSEDED, reason, now, position)
        for position in positions
        if position is not None
    ]
    append_amendments(connection, arena_id, amendments)
    return len(amendments)
