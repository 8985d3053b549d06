"""PostgreSQL support. It needs the `postgres` extra, so other modules import it lazily."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from time import monotonic
from typing import Any, Final, cast

import psycopg
from psycopg.abc import PQGen
from psycopg.types.string import StrDumperUnknown
from sqlalchemy import URL, Connection, Engine, create_engine, event
from sqlalchemy.exc import DBAPIError
from sqlalchemy.pool import ConnectionPoolEntry

from leitai.core.text import REPLACEMENT_CHARACTER

# The timeout releases the lock if the process that holds it freezes.
ACQUIRE_WRITE_LOCK: Final = """
    SELECT set_config('idle_in_transaction_session_timeout', '100s', true),
           pg_advisory_xact_lock(hashtext('leitai'), hashtext(current_schema()))
"""
# With these keepalives, each end detects within seconds that the other's host is unreachable.
# Query parameters in the URL override them.
_CONNECTION_DEFAULTS: Final = {
    "application_name": "leitai",
    "client_encoding": "utf8",
    "connect_timeout": "3",
    "keepalives_idle": "3",
    "keepalives_interval": "1",
    "keepalives_count": "5",
    "tcp_user_timeout": "8000",
}
_SESSION_SETUP_SQL: Final = """
    SET tcp_keepalives_idle = 3; SET tcp_keepalives_interval = 1; SET tcp_keepalives_count = 5;
    SET lock_timeout = '{lock_timeout_seconds}s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""
_LIVENESS_PROBE_SECONDS: Final = 3
_SELECT_ACTIVE_BACKEND: Final = (
    "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND state NOT LIKE 'idle%%'"
)


def create_postgres_engine(url: URL, lock_timeout_seconds: int, **engine_options: Any) -> Engine:
    """Create an engine that transparently replaces connections which the server has dropped."""
    url = url.set(drivername="postgresql+psycopg", query={**_CONNECTION_DEFAULTS, **url.query})
    engine = create_engine(url, pool_pre_ping=True, **engine_options)

    @event.listens_for(engine, "do_connect")
    def open_connection(
        _dialect: object, _record: object, _args: object, parameters: dict[str, Any]
    ) -> Any:
        connection = _WatchdogConnection.connect(**parameters)
        connection.adapters.register_dumper(str, _TextDumper)
        connection.execute(_SESSION_SETUP_SQL.format(lock_timeout_seconds=lock_timeout_seconds))
        [[backend_pid]] = connection.execute("SELECT pg_backend_pid()")
        connection.commit()
        connection.is_backend_active = partial(_is_backend_active, parameters, backend_pid)
        return connection

    @event.listens_for(engine, "checkin")
    def discard_read_only_connection(connection: Any, pool_entry: ConnectionPoolEntry) -> None:
        # In the pool, it would still refuse a write after a failover has found a new primary.
        if connection is not None and _is_read_only(connection):
            pool_entry.invalidate()

    return engine


def _is_read_only(connection: psycopg.Connection) -> bool:
    """Return whether the server has reported `connection` as read-only. This sends no query."""
    settings = ("in_hot_standby", "default_transaction_read_only")
    return not connection.closed and "on" in map(connection.info.parameter_status, settings)


def copy_rows(connection: Connection, target: str, rows: Iterable[Sequence[Any]]) -> None:
    """COPY `rows` into `target`, which is a quoted table name followed by its column list."""
    driver_connection = cast(psycopg.Connection, connection.connection.driver_connection)
    statement = f"COPY {target} FROM STDIN"
    try:
        with driver_connection.cursor() as cursor, cursor.copy(statement) as copy:
            for row in rows:
                copy.write_row(row)
    except psycopg.Error as error:
        if driver_connection.broken:
            connection.invalidate(error)
        raise DBAPIError.instance(statement, None, error, psycopg.Error) from None


class _WatchdogConnection(psycopg.Connection):
    """A connection that waits indefinitely for a slow statement, but not for a frozen server.

    Keepalives and `statement_timeout` cannot detect a frozen server: its kernel still answers the
    keepalives, and its timeouts do not fire. A fixed client-side timeout would abort large imports
    and the writes queued behind them. So after each `_LIVENESS_PROBE_SECONDS` of silence, this
    calls `is_backend_active`, and closes the connection with an `OperationalError` if it is false.
    """

    is_backend_active: Callable[[], bool] = staticmethod(lambda: False)
    """Return whether the server is executing this connection's statement.

    The default applies during setup and to the probe's own connection, which thus times out.
    """

    def wait[R](self, gen: PQGen[R], *args: Any, **kwargs: Any) -> R:
        return super().wait(self._monitor_exchange(gen), *args, **kwargs)

    def _monitor_exchange[R](self, exchange: PQGen[R]) -> PQGen[R]:
        """Delegate to `exchange`, probing the server whenever the socket stays silent.

        psycopg resumes this generator with the socket's ready state, and every 0.1 s with none.
        """
        last_activity_at, is_active = monotonic(), True
        try:
            wait_state = next(exchange)
            while True:
                if ready_state := (yield wait_state):
                    last_activity_at, is_active = monotonic(), True
                elif not is_active:
                    # One poll after the probe, since the response may have arrived during it.
                    self.close()
                    raise psycopg.OperationalError("the server does not respond")
                elif monotonic() > last_activity_at + _LIVENESS_PROBE_SECONDS:
                    is_active = self.is_backend_active()
                    last_activity_at = monotonic()
                wait_state = exchange.send(ready_state)
        except StopIteration as stop:
            return cast(R, stop.value)


class _TextDumper(StrDumperUnknown):
    """Replaces NUL, which PostgreSQL rejects but a file or a judge's reason may contain.

    This runs for every string parameter, so it uses `str.replace` instead of `sanitize_text`.
    """

    def dump(self, obj: str) -> bytes:
        return obj.replace("\0", REPLACEMENT_CHARACTER).encode()


def _is_backend_active(parameters: dict[str, Any], backend_pid: int) -> bool:
    """Return whether a new connection reports that `backend_pid` is executing a statement."""
    try:
        with _WatchdogConnection.connect(**parameters, autocommit=True) as connection:
            return bool(connection.execute(_SELECT_ACTIVE_BACKEND, [backend_pid]).fetchone())
    except psycopg.Error:
        return False
