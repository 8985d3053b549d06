"""Copying all tables from one database to another, between any two supported dialects."""

from typing import Final

from sqlalchemy import JSON, Connection, Text, cast, delete, func, literal, select

from leitai.store.bulk import insert_rows
from leitai.store.tables import metadata

_COPY_BATCH_SIZE: Final = 10_000
# The tables that are filled from leitai.toml merely by opening a site.
_CONFIG_TABLE_NAMES: Final = ("site", "arenas", "models", "versions", "relays")


def has_user_data(connection: Connection) -> bool:
    """Return whether a restore into this database would destroy data."""
    return any(
        connection.scalar(select(literal(1)).select_from(table).limit(1))
        for table in metadata.sorted_tables
        if table.name not in _CONFIG_TABLE_NAMES
    )


def copy_all_tables(source: Connection, target: Connection) -> None:
    """Replace the contents of `target` with a consistent snapshot of a live `source`."""
    if source.dialect.name == "sqlite":
        source.exec_driver_sql("BEGIN")
    else:
        source.execution_options(isolation_level="REPEATABLE READ")
    tables = metadata.sorted_tables
    for table in reversed(tables):
        target.execute(delete(table))
    for table in tables:
        # JSON is read as text, since `insert_rows` bypasses SQLAlchemy's serialization.
        columns = (
            cast(column, Text) if isinstance(column.type, JSON) else column for column in table.c
        )
        rows = source.execute(select(*columns).execution_options(yield_per=_COPY_BATCH_SIZE))
        for batch in rows.partitions():
            insert_rows(target, table, table.c.keys(), list(map(tuple, batch)))
        id_column = table.autoincrement_column
        if target.dialect.name == "postgresql" and id_column is not None:
            sequence = func.pg_get_serial_sequence(table.name, id_column.name)
            target.execute(select(func.setval(sequence, func.max(id_column))))
    if target.dialect.name == "postgresql":
        target.exec_driver_sql(f"ANALYZE {', '.join(table.name for table in tables)}")
