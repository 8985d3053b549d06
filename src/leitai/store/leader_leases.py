"""Leader election by lease, for background work that only one process may do at a time."""

from typing import Any

from sqlalchemy import Column, Connection
from sqlalchemy.dialects import postgresql, sqlite

from leitai.store.database import build_upsert
from leitai.store.tables import duties


def acquire_leader_lease(
    connection: Connection, name: str, holder: str, now: float, until: float
) -> bool:
    """Acquire or renew the lease `name` for `holder`. Return False if another holder has it."""
    statement = build_lease_upsert(connection, duties.c.holder, name, holder, now, until)
    return connection.scalar(statement.returning(duties.c.name)) is not None


def build_lease_upsert(
    connection: Connection,
    holder_column: Column[Any],
    key: str | int,
    holder: str,
    now: float,
    until: float,
) -> postgresql.Insert | sqlite.Insert:
    """Build the upsert that leases the row `key` to `holder` until the time `until`.

    It affects no row if another holder's lease is still valid at `now`. The table of
    `holder_column` needs a single-column primary key and a `leased_until` column.
    """
    table = holder_column.table
    [key_column] = table.primary_key
    lease = {holder_column.name: holder, "leased_until": until}
    is_available = (holder_column == holder) | (table.c.leased_until < now)
    statement = build_upsert(connection, table).values({key_column.name: key, **lease})
    return statement.on_conflict_do_update(
        index_elements=[key_column.name], set_=lease, where=is_available
    )
