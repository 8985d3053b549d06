"""Reads and writes of many rows with few statements. For use inside `leitai.store` only."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import batched
from typing import Any, Final

from sqlalchemy import ColumnElement, Connection, Row, Select, Table, TextClause, bindparam, text

lazy from leitai.store.postgres import copy_rows

AnyRow = Row[*tuple[Any, ...]]
"""An untyped result row. A store function converts it to a typed row before returning it."""

_MAX_VALUES_PER_QUERY: Final = 5_000


def batch_values[T](values: Iterable[T]) -> Iterator[tuple[T, ...]]:
    """Split `values` into batches that are short enough for an IN clause."""
    return batched(values, _MAX_VALUES_PER_QUERY, strict=False)


def select_where_in(
    connection: Connection,
    query: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Collection[Any],
) -> list[AnyRow]:
    """Return the rows of `query` whose `column` is in `values`, which may be of any length."""
    results = (connection.execute(query.where(column.in_(batch))) for batch in batch_values(values))
    return [row for result in results for row in result.all()]


def upsert_rows(
    connection: Connection,
    table: Table,
    rows: Sequence[Mapping[str, Any]],
    *,
    replace: bool = False,
) -> None:
    """Insert `rows`, which all have the same columns.

    An existing row is left unchanged, or with `replace` is updated to the new values.
    """
    if rows:
        connection.execute(_build_upsert_sql(table, tuple(rows[0]), replace), rows)


def insert_rows(
    connection: Connection, table: Table, column_names: Sequence[str], rows: list[tuple[Any, ...]]
) -> None:
    """Insert `rows` through the driver, which is several times faster than binding by name."""
    if not rows:
        return
    target = f'"{table.name}" ({_format_column_list(column_names)})'
    if connection.dialect.name == "postgresql":
        copy_rows(connection, target, rows)
    else:
        placeholders = ", ".join("?" * len(column_names))
        connection.exec_driver_sql(f"INSERT INTO {target} VALUES ({placeholders})", rows)


@cache
def _build_upsert_sql(table: Table, column_names: tuple[str, ...], replace: bool) -> TextClause:
    """Build an upsert as text for both dialects, since SQLAlchemy recompiles its own each time."""
    primary_key = _format_column_list(column.name for column in table.primary_key)
    assignments = ", ".join(
        f'"{name}" = excluded."{name}"' for name in column_names if name not in table.primary_key
    )
    placeholders = ", ".join(f":{name}" for name in column_names)
    conflict_action = f"({primary_key}) DO UPDATE SET {assignments}" if replace else "DO NOTHING"
    statement = (
        f"INSERT INTO {table.name} ({_format_column_list(column_names)}) "
        f"VALUES ({placeholders}) ON CONFLICT {conflict_action}"
    )
    parameters = (bindparam(name, type_=table.c[name].type) for name in column_names)
    return text(statement).bindparams(*parameters)


def _format_column_list(column_names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in column_names)
