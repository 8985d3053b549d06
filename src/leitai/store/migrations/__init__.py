"""Upgrading a database to the schema of this release."""

from pathlib import Path
from typing import Final

from sqlalchemy import Connection, inspect, text
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from leitai.core.errors import InputError

HEAD_REVISION: Final = "0001"
"""The latest revision, repeated here so that opening a current database does not import Alembic."""


def is_schema_current(connection: Connection) -> bool:
    """Return whether the schema is at `HEAD_REVISION`."""
    return (
        inspect(connection).has_table("alembic_version")
        and connection.scalar(text("SELECT version_num FROM alembic_version")) == HEAD_REVISION
    )


def build_alembic_config(connection: Connection) -> Config:
    """Build an Alembic configuration that runs inside the transaction of `connection`."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade_schema(connection: Connection) -> None:
    """Apply the pending migrations. `connection` must be in a write transaction."""
    try:
        command.upgrade(build_alembic_config(connection), "head")
    except CommandError as error:
        raise InputError(
            "The database was written by a newer Leitai release ({cause}). "
            "Upgrade this installation.",
            code="database_schema_too_new",
            cause=error,
        ) from None
