"""Migrations and group commit, on SQLite."""

import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, select, text

from leitai.core.errors import ConflictError, InputError
from leitai.store.database import Database
from leitai.store.migrations import HEAD_REVISION, build_alembic_config
from leitai.store.tables import metadata, voters
from leitai.store.voters import ensure_voter


@pytest.fixture
def url(tmp_path):
    return URL.create("sqlite", database=str(tmp_path / "leitai.db"))


def test_the_migrations_build_the_schema_that_the_code_declares(url):
    with Database(url).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        scripts = ScriptDirectory.from_config(build_alembic_config(connection))
    assert scripts.get_current_head() == HEAD_REVISION


def test_a_database_from_a_newer_release_is_rejected(url):
    with Database(url).begin_transaction() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="newer Leitai"):
        Database(url)


async def test_a_failed_write_rolls_back_only_its_own_part_of_a_group_commit(url):
    def add_voter(connection, key):
        ensure_voter(connection, key, None, 0)
        if key == "b":
            raise ConflictError(key)

    database = Database(url)
    results = await asyncio.gather(
        *(database.write(add_voter, key) for key in "abc"), return_exceptions=True
    )

    assert [type(result) for result in results] == [type(None), ConflictError, type(None)]
    assert await database.read(
        lambda connection: connection.scalars(select(voters.c.key)).all()
    ) == ["a", "c"]
