"""The database with its cached catalog and clock, and the transactions opened on it."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Concatenate

from sqlalchemy import Connection

from leitai.runtime.catalog import Catalog, StoredArena, load_catalog
from leitai.runtime.catalog_sync import ensure_arena_exists
from leitai.store.database import Database


@dataclass(frozen=True, slots=True)
class Transaction:
    """The inputs of one unit of work.

    `catalog` is the cached catalog and `now` the Unix time, both read once `connection` was ready.
    For a write, that is after the write lock was acquired.
    """

    connection: Connection
    catalog: Catalog
    now: float

    def reload_catalog(self) -> Transaction:
        """Return a copy whose catalog is the one that `connection` sees now."""
        return replace(self, catalog=load_catalog(self.connection, self.catalog))


class Datastore:
    """Opens a `Transaction` on `database`, and caches the catalog between transactions."""

    def __init__(self, database: Database, clock: Callable[[], float] = time.time) -> None:
        self.database = database
        self.clock = clock
        self._catalog = Catalog(0, "", {}, {})
        self.refresh_catalog()

    @property
    def catalog(self) -> Catalog:
        """The catalog as of the last `refresh_catalog`."""
        return self._catalog

    def refresh_catalog(self) -> Catalog:
        """Load the committed changes to arenas and models, from this process or another."""
        with self.database.connect() as connection:
            return self.update_catalog(connection)

    def update_catalog(self, connection: Connection) -> Catalog:
        """Refresh the catalog through `connection`, which must not have changed it."""
        catalog = load_catalog(connection, self._catalog)
        if catalog.revision > self._catalog.revision:
            self._catalog = catalog
        return self._catalog

    async def get_arena(self, name: str) -> StoredArena:
        """Return the arena `name`, refreshing the catalog if it lacks that arena."""
        if name not in self._catalog.arenas:
            await asyncio.to_thread(self.refresh_catalog)
        return self._catalog.get_arena(name)

    def ensure_arena(self, name: str) -> StoredArena:
        """Return the arena `name`, creating it with default settings if it does not exist."""
        if name not in self._catalog.arenas:
            with self.database.begin_transaction() as connection:
                ensure_arena_exists(connection, name)
        return self.refresh_catalog().get_arena(name)

    def bind_connection(self, connection: Connection) -> Transaction:
        """Combine `connection` with the cached catalog and the current time."""
        return Transaction(connection, self._catalog, self.clock())

    @contextmanager
    def connect(self) -> Iterator[Transaction]:
        """Open a transaction for reading, in which each query sees the latest commit."""
        with self.database.connect() as connection:
            yield self.bind_connection(connection)

    @contextmanager
    def begin_transaction(self) -> Iterator[Transaction]:
        """Open a transaction for writing, which commits at the end of the block."""
        with self.database.begin_transaction() as connection:
            yield self.bind_connection(connection)

    async def read[**P, R](
        self, query: Callable[Concatenate[Transaction, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Run `query` in a thread, with a transaction for reading as its first argument."""
        return await self.database.read(
            lambda connection: query(self.bind_connection(connection), *args, **kwargs)
        )

    async def write[**P, R](
        self, change: Callable[Concatenate[Transaction, P], R], *args: P.args, **kwargs: P.kwargs
    ) -> R:
        """Apply `change` atomically in the next group commit, and return once it is on disk."""
        return await self.database.write(
            lambda connection: change(self.bind_connection(connection), *args, **kwargs)
        )
