"""Queries on prompts and prompt sets."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from sqlalchemy import Connection, delete, func, insert, select, update

from leitai.core.records import Prompt
from leitai.store.battles import PROMPT_ADAPTER, serialize_prompt, update_prompt
from leitai.store.bulk import batch_values, select_where_in, upsert_rows
from leitai.store.tables import battles, prompt_sets, prompts, set_members, votes
from leitai.store.vote_log import Amendment, append_amendments


class StoredPrompt(NamedTuple):
    """A prompt with its database id."""

    prompt_id: int
    prompt: Prompt


class PromptSetRow(NamedTuple):
    """A stored prompt set."""

    name: str
    digest: str
    prompt_count: int
    """The number of distinct prompts in the set."""


class PromptSetMemberRow(NamedTuple):
    """One entry of a stored prompt set."""

    set_name: str
    """The name of the set."""
    prompt_id: int
    label: str | None
    """The prompt's id in this set, by which answer files refer to it."""
    fields: list[str]
    """The names of the `Prompt` fields that this set populated."""


class NewPromptSetMemberRow(NamedTuple):
    """An entry to write to a prompt set. The fields are those of `PromptSetMemberRow`."""

    prompt_id: int
    label: str | None
    fields: list[str]


def load_prompts(connection: Connection, prompt_ids: Collection[int]) -> dict[int, Prompt]:
    """Return the prompts `prompt_ids`, by id."""
    rows = select_where_in(connection, select(*prompts.c["id", "body"]), prompts.c.id, prompt_ids)
    return {prompt_id: PROMPT_ADAPTER.validate_python(body) for prompt_id, body in rows}


def load_prompts_by_keys(
    connection: Connection, arena_id: int, keys: Collection[str]
) -> dict[str, StoredPrompt]:
    """Return the arena's prompts whose `Prompt.key` is in `keys`, by key."""
    query = select(*prompts.c["key", "id", "body"]).where(prompts.c.arena_id == arena_id)
    return {
        key: StoredPrompt(prompt_id, PROMPT_ADAPTER.validate_python(body))
        for key, prompt_id, body in select_where_in(connection, query, prompts.c.key, keys)
    }


def insert_prompts(
    connection: Connection, arena_id: int, prompt_by_key: Mapping[str, Prompt]
) -> dict[str, int]:
    """Insert the prompts in `prompt_by_key`, and return their ids by key."""
    if not prompt_by_key:
        return {}
    rows = [
        {"arena_id": arena_id, "key": key, **serialize_prompt(prompt)}
        for key, prompt in prompt_by_key.items()
    ]
    inserted = connection.execute(insert(prompts).returning(prompts.c.key, prompts.c.id), rows)
    return {row.key: row.id for row in inserted}


def count_prompts_by_category(connection: Connection, arena_id: int) -> dict[str, int]:
    """Return the number of the arena's prompts that have each category as their first."""
    query = (
        select(prompts.c.category, func.count())
        .where(prompts.c.arena_id == arena_id, prompts.c.category.is_not(None))
        .group_by(prompts.c.category)
    )
    return dict(connection.execute(query).all())


def load_uncategorized_prompts(
    connection: Connection, arena_id: int, excluded_ids: Collection[int], limit: int
) -> dict[int, Prompt]:
    """Return by id the newest `limit` prompts without a category, except `excluded_ids`."""
    query = (
        select(prompts.c.id, prompts.c.body)
        .where(prompts.c.arena_id == arena_id, prompts.c.category.is_(None))
        .where(prompts.c.text != "", prompts.c.id.not_in(excluded_ids))
        .order_by(prompts.c.id.desc())
        .limit(limit)
    )
    return {row.id: PROMPT_ADAPTER.validate_python(row.body) for row in connection.execute(query)}


def set_prompt_category(
    connection: Connection, arena_id: int, prompt_id: int, category: str, now: float
) -> None:
    """Set the `category` of a prompt that has none, and amend the votes already cast on it."""
    body_query = select(prompts.c.body).filter_by(id=prompt_id, category=None).with_for_update()
    if (body := connection.scalar(body_query)) is None:
        return
    prompt = PROMPT_ADAPTER.validate_python(body)
    update_prompt(connection, prompt_id, replace(prompt, categories=(category,)))
    battle_ids = select(battles.c.id).filter_by(prompt_id=prompt_id)
    position_query = select(votes.c.position).where(
        votes.c.arena_id == arena_id, votes.c.battle_id.in_(battle_ids)
    )
    amendments = [
        Amendment(category, "by the categorizer", now, position, field="category")
        for position in connection.scalars(position_query)
    ]
    if amendments:
        append_amendments(connection, arena_id, amendments)


def list_prompt_sets(connection: Connection, arena_id: int) -> list[PromptSetRow]:
    """Return the arena's prompt sets in name order."""
    query = (
        select(*prompt_sets.c["name", "digest"], func.count(set_members.c.prompt_id.distinct()))
        .join_from(prompt_sets, set_members)
        .where(prompt_sets.c.arena_id == arena_id)
        .group_by(prompt_sets.c.id)
        .order_by(prompt_sets.c.name)
    )
    return list(map(PromptSetRow._make, connection.execute(query).all()))


def list_prompt_set_members(
    connection: Connection, arena_id: int, name: str | None = None
) -> list[PromptSetMemberRow]:
    """Return in order the entries of the set `name`, or without one, of all the arena's sets."""
    query = (
        select(prompt_sets.c.name, *set_members.c["prompt_id", "label", "fields"])
        .join_from(set_members, prompt_sets)
        .where(prompt_sets.c.arena_id == arena_id)
        .order_by(set_members.c.set_id, set_members.c.number)
    )
    if name:
        query = query.where(prompt_sets.c.name == name)
    return list(map(PromptSetMemberRow._make, connection.execute(query).all()))


def upsert_prompt_set(
    connection: Connection,
    arena_id: int,
    name: str,
    digest: str,
    members: Iterable[NewPromptSetMemberRow],
) -> None:
    """Create or update the set `name`, so that it holds exactly `members`, in that order."""
    set_id = connection.scalar(
        update(prompt_sets)
        .where(prompt_sets.c.arena_id == arena_id, prompt_sets.c.name == name)
        .values(digest=digest)
        .returning(prompt_sets.c.id)
    )
    if set_id is None:
        statement = insert(prompt_sets).values(arena_id=arena_id, name=name, digest=digest)
        set_id = connection.scalar(statement.returning(prompt_sets.c.id))
    connection.execute(delete(set_members).where(set_members.c.set_id == set_id))
    rows = [
        member._asdict() | {"set_id": set_id, "number": index}
        for index, member in enumerate(members)
    ]
    upsert_rows(connection, set_members, rows)


def list_orphaned_prompt_ids(connection: Connection, prompt_ids: Collection[int]) -> set[int]:
    """Return those of `prompt_ids` that belong to no prompt set."""
    orphaned_ids = set(prompt_ids)
    for batch in batch_values(prompt_ids):
        member_ids = select(set_members.c.prompt_id).where(set_members.c.prompt_id.in_(batch))
        orphaned_ids.difference_update(connection.scalars(member_ids))
    return orphaned_ids
