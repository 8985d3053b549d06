"""Queries for the consumers of the vote log: the Kafka relay and the leaderboard publisher."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from sqlalchemy import Connection, func, select, update

from leitai.store.leader_leases import build_lease_upsert
from leitai.store.tables import amendments, arenas, relays, site
from leitai.store.vote_log import LogHead

_RELAYED_POSITION: Final = func.coalesce(relays.c.position, 0)
_RELAYED_REVISION: Final = func.coalesce(relays.c.revision, 0)
_ARENAS_WITH_RELAYS: Final = arenas.outerjoin(relays)


class RelayedAmendment(NamedTuple):
    """An amendment without its free-text reason. The field names are keys of Kafka messages."""

    id: int
    position: int | None
    voter: str | None
    field: str
    value: str | None


def list_lagging_arena_ids(connection: Connection, sender: str, now: float) -> Sequence[int]:
    """Return the ids of the arenas that have unsent changes and that `sender` can lease."""
    is_available = (relays.c.sender == sender) | (func.coalesce(relays.c.leased_until, 0) < now)
    query = (
        select(arenas.c.id)
        .select_from(_ARENAS_WITH_RELAYS)
        .where(arenas.c.revision > _RELAYED_REVISION, is_available)
    )
    return connection.scalars(query).all()


def acquire_relay_lease(
    connection: Connection, arena_id: int, sender: str, now: float, until: float
) -> LogHead | None:
    """Acquire or renew the arena's relay lease and return its cursor, or None if another has it."""
    statement = build_lease_upsert(connection, relays.c.sender, arena_id, sender, now, until)
    row = connection.execute(statement.returning(relays.c.position, relays.c.revision)).first()
    return LogHead(*row) if row else None


def advance_relay_cursor(connection: Connection, arena_id: int, cursor: LogHead) -> None:
    """Move the arena's relay cursor to `cursor`, unless that would move it backwards."""
    connection.execute(
        update(relays)
        .filter_by(arena_id=arena_id)
        .where(relays.c.position <= cursor.length, relays.c.revision <= cursor.revision)
        .values(position=cursor.length, revision=cursor.revision)
    )


def count_logged_and_relayed_votes(connection: Connection) -> tuple[int, int]:
    """Return the number of rows in all arenas' logs, and how many of them Kafka has confirmed."""
    query = select(func.sum(arenas.c.log_length), func.sum(_RELAYED_POSITION))
    logged_count, relayed_count = connection.execute(query.select_from(_ARENAS_WITH_RELAYS)).one()
    return int(logged_count or 0), int(relayed_count or 0)


def list_amendments_to_relay(
    connection: Connection, arena_id: int, after_revision: int, last_revision: int
) -> list[RelayedAmendment]:
    """Return the amendments in the revisions (`after_revision`, `last_revision`], oldest first."""
    query = (
        select(*amendments.c[RelayedAmendment._fields])
        .where(amendments.c.arena_id == arena_id)
        .where(amendments.c.revision.between(after_revision + 1, last_revision))
        .order_by(amendments.c.revision, amendments.c.id)
    )
    return list(map(RelayedAmendment._make, connection.execute(query)))


def find_last_correction_revision(
    connection: Connection, arena_id: int, last_revision: int
) -> int | None:
    """Return the latest revision up to `last_revision` that amended more than a category."""
    query = select(func.max(amendments.c.revision)).where(
        amendments.c.arena_id == arena_id,
        amendments.c.revision <= last_revision,
        amendments.c.field != "category",
    )
    revision: int | None = connection.scalar(query)
    return revision


def load_arena_revisions(connection: Connection) -> dict[int, tuple[int, int]]:
    """Map each arena id to its log and catalog revisions, which determine its leaderboard."""
    query = select(arenas.c.id, arenas.c.revision, select(site.c.revision).scalar_subquery())
    return {
        arena_id: (log_revision, catalog_revision)
        for arena_id, log_revision, catalog_revision in connection.execute(query)
    }
