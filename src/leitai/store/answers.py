"""Queries on stored answers, on imported answers that await their prompt, and on cached calls."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import Connection, delete, null, select, update

from leitai.store.bulk import batch_values, select_where_in, upsert_rows
from leitai.store.tables import answers, prompts, replies, scores, waiting_answers

type AnswerOrigin = Literal["live", "run", "import"]


class AnswerRow(NamedTuple):
    """A stored answer."""

    id: int
    prompt_id: int
    version_id: int
    sample: int
    origin: AnswerOrigin
    sampling: Mapping[str, Any]
    body: Any
    """The result of `serialize_answer`, or None if the query left it out."""


class NewAnswerRow(NamedTuple):
    """An answer to insert. The database assigns its id."""

    prompt_id: int
    version_id: int
    sample: int
    origin: AnswerOrigin
    sampling: Mapping[str, Any]
    body: Any
    """The result of `serialize_answer`."""


class PendingAnswerRow(NamedTuple):
    """An imported answer whose prompt has not been imported yet."""

    arena_id: int
    label: str
    """The id by which the answer file refers to the prompt."""
    version_id: int
    sample: int
    sampling: Mapping[str, Any]
    body: Any


class CachedCallRow(NamedTuple):
    """The result of a completed model call that belongs to an unfinished task."""

    prompt_id: int
    key: str
    body: Any


def list_answers(
    connection: Connection, prompt_ids: Collection[int], *, include_body: bool = True
) -> list[AnswerRow]:
    """Return every answer to `prompt_ids`, each prompt's in sample order.

    Without `include_body`, the text is not read and each row's `body` is None.
    """
    query = select(
        *answers.c["id", "prompt_id", "version_id", "sample", "origin", "sampling"],
        answers.c.body if include_body else null(),
    ).order_by(answers.c.prompt_id, answers.c.sample)
    rows = select_where_in(connection, query, answers.c.prompt_id, prompt_ids)
    return list(map(AnswerRow._make, rows))


def load_answer_bodies(connection: Connection, answer_ids: Collection[int]) -> dict[int, Any]:
    """Return the serialized form of the answers `answer_ids`, by id."""
    rows = select_where_in(connection, select(*answers.c["id", "body"]), answers.c.id, answer_ids)
    return {row.id: row.body for row in rows}


def list_imported_version_ids(connection: Connection, arena_id: int) -> Sequence[int]:
    """Return the ids of the model versions that have imported answers in the arena."""
    query = select(answers.c.version_id).distinct().join(prompts)
    return connection.scalars(
        query.where(prompts.c.arena_id == arena_id, answers.c.origin == "import")
    ).all()


def insert_answers(connection: Connection, rows: Iterable[NewAnswerRow]) -> None:
    """Insert `rows`, skipping any whose prompt, model version and sample are already stored."""
    upsert_rows(connection, answers, [row._asdict() for row in rows])


def update_answer_sampling(
    connection: Connection, answer_id: int, sampling: Mapping[str, Any]
) -> None:
    """Record the `sampling` parameters that the answer was actually generated with."""
    connection.execute(update(answers).where(answers.c.id == answer_id).values(sampling=sampling))


def delete_scores(connection: Connection, prompt_ids: Collection[int]) -> None:
    """Delete the scores of the answers to `prompt_ids`, removing them from the models' means."""
    for batch in batch_values(prompt_ids):
        answer_ids = select(answers.c.id).where(answers.c.prompt_id.in_(batch))
        connection.execute(delete(scores).where(scores.c.answer_id.in_(answer_ids)))


def list_pending_answers(connection: Connection, arena_id: int) -> list[PendingAnswerRow]:
    """Return the arena's pending answers in sample order."""
    query = (
        select(*waiting_answers.c[PendingAnswerRow._fields])
        .where(waiting_answers.c.arena_id == arena_id)
        .order_by(waiting_answers.c.sample)
    )
    return list(map(PendingAnswerRow._make, connection.execute(query).all()))


def insert_pending_answers(connection: Connection, rows: Iterable[PendingAnswerRow]) -> None:
    """Store `rows` until their prompts are imported."""
    upsert_rows(connection, waiting_answers, [row._asdict() for row in rows])


def delete_pending_answers(connection: Connection, arena_id: int, labels: Collection[str]) -> None:
    """Delete the arena's pending answers to the prompts that `labels` name."""
    statement = delete(waiting_answers).where(waiting_answers.c.arena_id == arena_id)
    for batch in batch_values(labels):
        connection.execute(statement.where(waiting_answers.c.label.in_(batch)))


def list_cached_calls(connection: Connection, prompt_ids: Collection[int]) -> list[CachedCallRow]:
    """Return the cached calls of unfinished tasks on `prompt_ids`."""
    query = select(*replies.c[CachedCallRow._fields])
    rows = select_where_in(connection, query, replies.c.prompt_id, prompt_ids)
    return list(map(CachedCallRow._make, rows))


def save_cached_calls(connection: Connection, rows: Iterable[CachedCallRow]) -> None:
    """Insert `rows`, skipping any whose prompt and key are already cached."""
    upsert_rows(connection, replies, [row._asdict() for row in rows])


def delete_cached_calls(connection: Connection, prompt_ids: Collection[int]) -> None:
    """Delete the cached calls on `prompt_ids`, whose tasks have finished."""
    for batch in batch_values(prompt_ids):
        connection.execute(delete(replies).where(replies.c.prompt_id.in_(batch)))
