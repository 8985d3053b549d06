"""Queries on the catalog: the site row, arenas, models and model versions."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection, func, insert, select, update

from leitai.store.database import build_upsert
from leitai.store.tables import arenas, models, site, versions


class SiteRow(NamedTuple):
    """The catalog's revision, and the salt that keys pseudonyms."""

    revision: int
    salt: str


class ArenaRow(NamedTuple):
    """An arena. `settings` holds the values of its `ArenaConfig` that differ from the defaults."""

    id: int
    name: str
    settings: dict[str, Any]
    origin: str | None


class VersionRow(NamedTuple):
    """A model version, with the columns of its model. `settings` is None for an imported model."""

    id: int
    model_id: int
    number: int
    settings: dict[str, Any] | None
    merged_into: int | None
    created_at: float
    key: str
    name: str
    origin: str | None
    state: str
    current_number: int


def increment_catalog_revision(connection: Connection) -> None:
    """Increment the revision, which makes other processes reload and locks the catalog."""
    statement = build_upsert(connection, site).values(id=1, revision=1, salt=secrets.token_hex(16))
    connection.execute(
        statement.on_conflict_do_update(
            index_elements=["id"], set_={"revision": site.c.revision + 1}
        )
    )


def find_site_row(connection: Connection) -> SiteRow | None:
    """Return the single site row, or None in a new database."""
    row = connection.execute(select(site.c.revision, site.c.salt)).first()
    return None if row is None else SiteRow._make(row)


def list_arena_rows(connection: Connection) -> list[ArenaRow]:
    """Return every arena, oldest first."""
    query = select(*arenas.c[ArenaRow._fields]).order_by(arenas.c.id)
    return list(map(ArenaRow._make, connection.execute(query)))


def list_version_rows(connection: Connection) -> list[VersionRow]:
    """Return every version of every model, oldest first."""
    query = (
        select(
            *versions.c["id", "model_id", "number", "settings", "merged_into", "created"],
            *models.c["key", "name", "origin", "state", "current"],
        )
        .join_from(versions, models)
        .order_by(versions.c.id)
    )
    return list(map(VersionRow._make, connection.execute(query)))


def upsert_arena(
    connection: Connection, name: str, settings: Mapping[str, Any], origin: str | None
) -> None:
    """Insert the arena `name`, or replace its `settings` and `origin`."""
    values = {"settings": settings, "origin": origin}
    statement = build_upsert(connection, arenas).values(name=name, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["name"], set_=values))


def insert_models(connection: Connection, names: Collection[str], now: float) -> Sequence[int]:
    """Insert a model and a first version without settings for each name, and return model ids."""
    rows = [{"key": name, "name": name} for name in names]
    model_ids = connection.scalars(insert(models).returning(models.c.id), rows).all()
    version_rows = [
        {"model_id": model_id, "number": 1, "created": now} for model_id in sorted(model_ids)
    ]
    connection.execute(insert(versions), version_rows)
    return model_ids


def upsert_current_version(
    connection: Connection, model_id: int, digest: str, settings: Mapping[str, Any], now: float
) -> None:
    """Make the version with `digest` the current one of `model_id`, inserting it if it is new.

    An imported model has a version without a digest, which receives `digest` and `settings`.
    """
    is_of_model = versions.c.model_id == model_id
    values = {"digest": digest, "settings": settings}
    has_matching_digest = (versions.c.digest == digest) | versions.c.digest.is_(None)
    number = connection.scalar(
        update(versions)
        .where(is_of_model, has_matching_digest)
        .values(values)
        .returning(versions.c.number)
    )
    if number is None:
        number = connection.execute(
            select(func.max(versions.c.number) + 1).where(is_of_model)
        ).scalar_one()
        connection.execute(
            insert(versions).values(model_id=model_id, number=number, created=now, **values)
        )
    update_model_row(connection, model_id, current=number)


def set_version_merge_target(
    connection: Connection, version_id: int, target_id: int | None
) -> None:
    """Rate the votes of `version_id` as those of the version `target_id`. None undoes the merge."""
    update_version_row(connection, version_id, merged_into=target_id)


def load_starts_thinking_flags(
    connection: Connection, version_ids: Collection[int]
) -> dict[int, bool | None]:
    """Return the `starts_thinking` column by version id."""
    query = select(versions.c.id, versions.c.starts_thinking).where(versions.c.id.in_(version_ids))
    return {row.id: row.starts_thinking for row in connection.execute(query)}


def update_version_row(connection: Connection, version_id: int, **values: object) -> None:
    """Set the columns that `values` names in the version `version_id`."""
    connection.execute(update(versions).where(versions.c.id == version_id).values(values))


def update_model_row(connection: Connection, model_id: int, **values: object) -> None:
    """Set the columns that `values` names in the model `model_id`."""
    connection.execute(update(models).where(models.c.id == model_id).values(values))
