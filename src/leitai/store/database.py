"""Connections and transactions, on SQLite or PostgreSQL."""

import asyncio
import json
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from time import monotonic
from typing import Any, Concatenate, Final

from sqlalchemy import URL, Connection, Table, create_engine, event
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from leitai.core.circuit_breaker import CircuitBreaker
from leitai.core.errors import UnavailableError
from leitai.core.plugins import require_extra
from leitai.store.group_commit import Batcher
from leitai.store.migrations import is_schema_current, upgrade_schema
lazy from leitai.store.postgres import ACQUIRE_WRITE_LOCK, create_postgres_engine

# Long enough for another process to finish a large import.
_LOCK_TIMEOUT_SECONDS: Final = 120
# A connection attempt that fails after this long opens the circuit breaker.
_SLOW_CONNECT_SECONDS: Final = 1
_CONNECT_COOLDOWN_SECONDS: Final = 1
_OUTAGE_SQLSTATES: Final = (
    "25006",  # read_only_sql_transaction: the server has become a standby.
    "25P03",  # idle_in_transaction_session_timeout
    "42501",  # insufficient_privilege
)


class Database:
    """A database at the current schema revision. A write that has returned is on disk.

    Write transactions are serialized, in PostgreSQL as in SQLite. A group commit locks rows in the
    order in which its changes arrived, so two concurrent ones could deadlock.
    """

    def __init__(self, url: URL) -> None:
        engine_options: dict[str, Any] = {
            "pool_size": 8,
            "max_overflow": 32,
            "hide_parameters": True,
            "json_serializer": partial(json.dumps, ensure_ascii=False),
        }
        self._is_sqlite = url.get_backend_name() == "sqlite"
        if self._is_sqlite:
            self.engine = create_engine(url, **engine_options)
            event.listen(self.engine, "connect", _configure_sqlite_connection)
            # SQLite does not wait for the write lock after a read, so acquire it first.
            self._acquire_write_lock_sql = "BEGIN IMMEDIATE"
        else:
            with require_extra("postgres", "LEITAI_DATABASE_URL"):
                self.engine = create_postgres_engine(url, _LOCK_TIMEOUT_SECONDS, **engine_options)
            self._acquire_write_lock_sql = ACQUIRE_WRITE_LOCK
        self._circuit_breaker = CircuitBreaker(_CONNECT_COOLDOWN_SECONDS)
        self._write_batcher: Batcher[Callable[[Connection], Any], Any] = Batcher(self._commit_batch)
        with self.connect() as connection:
            is_current = is_schema_current(connection)
        if not is_current:
            with self.begin_transaction() as connection:
                upgrade_schema(connection)

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Open a connection on which each query sees everything committed before it.

        An outage or an exhausted pool raises `UnavailableError`.
        """
        try:
            with self._open_connection() as connection:
                try:
                    yield connection
                except DBAPIError as error:
                    if _is_outage(error):
                        # After a failover, a new connection may reach the new primary.
                        connection.invalidate()
                    raise
        except PoolTimeoutError:
            raise UnavailableError(
                "The database is busy: all pooled connections are in use. Try again.",
                code="database_busy",
            ) from None
        except DBAPIError as error:
            if not _is_outage(error):
                raise
            raise _build_unavailable_error(error) from error

    @contextmanager
    def begin_transaction(self) -> Iterator[Connection]:
        """Acquire the write lock, and commit at the end of the block."""
        with self.connect() as connection, connection.begin():
            connection.exec_driver_sql(self._acquire_write_lock_sql)
            yield connection

    async def read[**P, R](
        self, query: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run `query` in a thread, with a connection as its first argument."""

        def run_query() -> R:
            with self.connect() as connection:
                return query(connection, *args, **kwargs)

        return await asyncio.to_thread(run_query)

    async def write[**P, R](
        self, change: Callable[Concatenate[Connection, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Apply `change` atomically in the next group commit, and return once it is on disk."""
        result: R = await self._write_batcher.submit(
            lambda connection: change(connection, *args, **kwargs)
        )
        return result

    def truncate_wal(self) -> None:
        """Truncate SQLite's write-ahead log, which still holds recently overwritten data."""
        if self._is_sqlite:
            with self.connect() as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close all pooled connections."""
        self.engine.dispose()

    def _open_connection(self) -> Connection:
        """Check out a connection. After a slow failure, the attempts queued behind it fail fast."""
        if self._circuit_breaker.is_open:
            raise UnavailableError(
                "The database is not available: the last connection attempt failed.",
                code="database_connect_timeout",
            )
        started_at = monotonic()
        try:
            return self.engine.connect()
        except DBAPIError as error:
            if monotonic() > started_at + _SLOW_CONNECT_SECONDS:
                self._circuit_breaker.record_failure()
            raise _build_unavailable_error(error) from error

    def _commit_batch(self, changes: list[Callable[[Connection], Any]]) -> list[Any]:
        """Apply each of `changes` in a savepoint, and return its result or exception.

        Changes often fail on purpose, such as with a conflict. Rolling back one savepoint is
        cheaper than letting the batcher bisect, which would run the other changes again.
        """
        results: list[Any] = []
        with self.begin_transaction() as connection:
            for change in changes:
                try:
                    with connection.begin_nested():
                        result = change(connection)
                except Exception as error:
                    if _is_outage(error):
                        raise
                    result = error
                results.append(result)
        return results


def build_upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """Build an INSERT into `table` that supports the `on_conflict_*` methods of the dialect."""
    return (sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert)(table)


def _build_unavailable_error(error: DBAPIError) -> UnavailableError:
    """Convert `error`, omitting the server's address, since any client may see the message."""
    cause = str(error.orig).partition("\n")[0].rpartition("failed: ")[2]
    return UnavailableError(
        "The database is not available: {cause}", code="database_unavailable", cause=cause
    )


def _is_outage(error: Exception) -> bool:
    """Return whether `error` is caused by the database rather than by the statement."""
    return isinstance(error, OperationalError | InterfaceError) or (
        isinstance(error, DBAPIError)
        and (
            error.connection_invalidated
            or getattr(error.orig, "sqlstate", None) in _OUTAGE_SQLSTATES
        )
    )


def _configure_sqlite_connection(connection: sqlite3.Connection, _record: object) -> None:
    connection.isolation_level = None
    with closing(connection.cursor()) as cursor:
        cursor.execute(f"PRAGMA busy_timeout = {_LOCK_TIMEOUT_SECONDS * 1000}")
        # Switching to WAL ignores busy_timeout when two processes create the file concurrently.
        Retrying(
            retry=retry_if_exception_type(sqlite3.OperationalError),
            wait=wait_random(0, 0.05),
            stop=stop_after_delay(2),
            reraise=True,
        )(cursor.execute, "PRAGMA journal_mode = WAL")
        cursor.execute("PRAGMA synchronous = FULL")
        cursor.execute("PRAGMA foreign_keys = ON")
        cursor.execute("PRAGMA secure_delete = ON")
