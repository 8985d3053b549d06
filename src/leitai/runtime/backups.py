"""Creating and restoring backups. A backup is one SQLite file, whatever the database is."""

import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL

from leitai.core.errors import ConflictError, InputError
from leitai.store.backup import copy_all_tables, has_user_data
from leitai.store.database import Database


def create_backup(database: Database, path: Path) -> None:
    """Write a consistent copy of `database` to `path`, atomically and with mode 0600."""
    if path.exists():
        raise ConflictError(
            "{path} already exists. Choose another file name.", code="backup_file_exists", path=path
        )
    if not path.parent.is_dir():
        raise InputError(
            "The directory {directory} does not exist.",
            code="backup_directory_not_found",
            directory=path.parent,
        )
    with tempfile.TemporaryDirectory(dir=path.parent) as temporary_directory:
        temporary_path = Path(temporary_directory, "backup.db")
        temporary_path.touch(mode=0o600)
        with (
            closing(_open_sqlite_database(temporary_path)) as backup,
            database.connect() as source,
            backup.begin_transaction() as target,
        ):
            copy_all_tables(source, target)
        temporary_path.rename(path)


def restore_backup(database: Database, path: Path) -> None:
    """Fill the empty `database` from `path`, a backup or another site's SQLite file."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        # Opening an older backup migrates it, so a copy is opened.
        temporary_path = Path(temporary_directory, "backup.db")
        _copy_sqlite_file(path, temporary_path)
        with (
            closing(_open_sqlite_database(temporary_path)) as backup,
            backup.connect() as source,
            database.begin_transaction() as target,
        ):
            if has_user_data(target):
                raise ConflictError(
                    "The database already holds data, which a restore would replace. "
                    "Restore into a new directory or database.",
                    code="restore_target_not_empty",
                )
            copy_all_tables(source, target)


def _copy_sqlite_file(path: Path, target_path: Path) -> None:
    try:
        with (
            closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True)) as source,
            closing(sqlite3.connect(target_path)) as target,
        ):
            source.execute("SELECT version_num FROM alembic_version, site")
            source.backup(target)
    except sqlite3.Error as error:
        raise InputError(
            "{path} is not a Leitai backup: {reason}.",
            code="backup_invalid",
            path=path,
            reason=str(error),
        ) from None


def _open_sqlite_database(path: Path) -> Database:
    return Database(URL.create("sqlite", database=str(path)))
