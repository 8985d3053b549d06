"""One installation: its configuration, database and secret."""

import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Final

from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from leitai.brokers.clients import open_cache, open_stream
from leitai.config.environment import Environment, load_environment
from leitai.config.file import DEFAULT_CONFIG_PATH, Config, load_config
from leitai.config.schema import DEFAULT_ARENA_NAME
from leitai.core.errors import ConfigError, NotFoundError
from leitai.runtime.catalog_sync import is_config_in_sync, sync_config
from leitai.runtime.datastore import Datastore
from leitai.store.database import Database
lazy from leitai.brokers.kafka import KafkaStream
lazy from leitai.brokers.redis import RedisCache

DATA_DIRECTORY_NAME: Final = ".leitai"
DATABASE_FILE_NAME: Final = "leitai.db"
SECRET_FILE_NAME: Final = "secret"
_SUPPORTED_DATABASE_BACKENDS: Final = ("postgresql", "postgres", "sqlite")
_MIN_SECRET_CHARACTERS: Final = 32


class Site:
    """The resources of one installation. Only entry points hold it; they pass on its parts."""

    def __init__(
        self,
        config: Config,
        environment: Environment,
        config_directory: Path,
        datastore: Datastore,
    ) -> None:
        self.config = config
        self.environment = environment
        self.config_directory = config_directory
        """The directory of the configuration file, which paths in it are relative to."""
        self.datastore = datastore

    @cached_property
    def secret(self) -> str:
        """The key that signs tokens."""
        return load_secret(self.environment, self.config_directory / DATA_DIRECTORY_NAME)

    @cached_property
    def cache(self) -> RedisCache | None:
        """The Redis client, or None if Redis is not configured."""
        return open_cache(self.environment)

    @cached_property
    def stream(self) -> KafkaStream | None:
        """The Kafka client, or None if Kafka is not configured."""
        return open_stream(self.environment)


@contextmanager
def open_site(path: Path | None = None, *, create: bool = True) -> Iterator[Site]:
    """Open the site of the configuration at `path`.

    With no `path`, a missing `leitai.toml` is allowed, and leaves the stored arenas and models
    unchanged. Without `create`, a missing database is an error.
    """
    config_path = path or DEFAULT_CONFIG_PATH
    config = load_config(config_path) if path or config_path.exists() else None
    config_directory = config_path.absolute().parent
    environment = load_environment()
    database = Database(
        resolve_database_url(
            environment, config_directory / DATA_DIRECTORY_NAME, create or bool(config)
        )
    )
    try:
        datastore = Datastore(database)
        datastore.ensure_arena(DEFAULT_ARENA_NAME)
        if config and not is_config_in_sync(datastore.catalog, config):
            with datastore.begin_transaction() as transaction:
                sync_config(transaction.connection, config, transaction.now)
            datastore.refresh_catalog()
        yield Site(config or Config(), environment, config_directory, datastore)
    finally:
        database.close()


def resolve_database_url(environment: Environment, data_directory: Path, create: bool) -> URL:
    """Return `LEITAI_DATABASE_URL`, or else the URL of the SQLite file in `data_directory`.

    Without `create`, a missing SQLite file is an error.
    """
    if environment.database_url:
        with suppress(ArgumentError, ValueError):
            url = make_url(environment.database_url.get_secret_value())
            # An @ left in the host is the rest of a password, which no message may show.
            is_host_valid = "@" not in (url.host or "")
            if is_host_valid and url.get_backend_name() in _SUPPORTED_DATABASE_BACKENDS:
                return url
        raise ConfigError(
            "LEITAI_DATABASE_URL is not a URL of the form postgresql://USER:PASSWORD@HOST/NAME. "
            "Write an @ in the password as %40.",
            code="database_url_invalid",
        )
    database_path = data_directory / DATABASE_FILE_NAME
    if not create and not database_path.exists():
        raise NotFoundError(
            "Nothing is stored in {directory} yet. Specify a file, store one with `leitai import`, "
            "or set --config to an arena's leitai.toml.",
            code="database_not_found",
            directory=data_directory,
        )
    data_directory.mkdir(mode=0o700, exist_ok=True)
    return URL.create("sqlite", database=str(database_path))


def load_secret(environment: Environment, data_directory: Path) -> str:
    """Return `LEITAI_SECRET`, or else the secret file in `data_directory`.

    The file is created on first use, with mode 0600.
    """
    path = data_directory / SECRET_FILE_NAME
    environment_secret = environment.secret.get_secret_value() if environment.secret else None
    if environment_secret is None and not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as temporary_file:
            temporary_file.write(secrets.token_hex(32))
            temporary_file.flush()
            os.fsync(temporary_file.fileno())
            # Linking is atomic, and succeeds in only one of several concurrent processes.
            with suppress(FileExistsError):
                path.hardlink_to(temporary_file.name)
    secret = environment_secret or path.read_text().strip()
    if len(secret) < _MIN_SECRET_CHARACTERS:
        raise ConfigError(
            "{source} must contain at least {minimum} random characters. "
            "Generate a secret with `openssl rand -hex 32`.",
            code="secret_too_short",
            source="LEITAI_SECRET" if environment_secret else path,
            minimum=_MIN_SECRET_CHARACTERS,
        )
    return secret
