"""Writing arenas and models to the catalog, inside the caller's transaction."""

import re
from collections.abc import Collection

from sqlalchemy import Connection

from leitai.config.file import Config
from leitai.config.schema import ARENA_NAME_PATTERN, DEFAULT_ARENA_NAME, ArenaConfig, ModelConfig
from leitai.core import limits
from leitai.core.errors import ConflictError, InputError, TooLargeError
from leitai.rating.encoding import MAX_MODELS
from leitai.runtime.catalog import Catalog, ConfigOrigin, load_catalog
from leitai.store.catalog import (
    increment_catalog_revision,
    insert_models,
    update_model_row,
    upsert_arena,
    upsert_current_version,
)


def load_catalog_for_update(connection: Connection) -> Catalog:
    """Lock the catalog until the transaction ends, increment its revision, and return it."""
    increment_catalog_revision(connection)
    return load_catalog(connection)


def is_config_in_sync(catalog: Catalog, config: Config) -> bool:
    """Return whether the file-declared models and arenas of `catalog` equal those of `config`."""
    models = {
        version.key: version.settings
        for version in catalog.version_by_name.values()
        if version.is_current and version.origin == "file"
    }
    arenas = {
        arena.name: arena.settings for arena in catalog.arenas.values() if arena.origin == "file"
    }
    return (models, arenas) == (config.models, config.arenas)


def sync_config(connection: Connection, config: Config, now: float) -> None:
    """Write the arenas and models of `config` to the catalog. Removed ones keep their votes."""
    catalog = load_catalog_for_update(connection)
    for arena in catalog.arenas.values():
        if arena.origin == "file" and arena.name not in config.arenas:
            # The settings are kept, so that deleting an arena's table cannot make it public.
            register_arena(connection, arena.name, arena.settings, None)
    for name, settings in config.arenas.items():
        register_arena(connection, name, settings, "file")
    for version in catalog.version_by_id.values():
        if version.origin == "file" and version.key not in config.models:
            update_model_row(connection, version.model_id, origin=None)
    for name, model in config.models.items():
        register_model(connection, catalog, name, model, "file", now)


def ensure_arena_exists(connection: Connection, name: str = DEFAULT_ARENA_NAME) -> None:
    """Create the arena `name` with the default settings, unless it exists."""
    if name not in load_catalog_for_update(connection).arenas:
        register_arena(connection, name, ArenaConfig(), None)


def register_arena(
    connection: Connection, name: str, settings: ArenaConfig, origin: ConfigOrigin | None
) -> None:
    """Validate `name`, and create that arena or replace its `settings` and `origin`."""
    if not re.fullmatch(ARENA_NAME_PATTERN, name):
        raise InputError(
            "{arena!r} is not a valid arena name. "
            "Use up to 64 letters, digits, dots, dashes and underscores.",
            code="arena_name_invalid",
            arena=name,
        )
    upsert_arena(connection, name, settings.model_dump(exclude_defaults=True), origin)


def register_model(
    connection: Connection,
    catalog: Catalog,
    key: str,
    model: ModelConfig,
    origin: ConfigOrigin,
    now: float,
) -> None:
    """Create or update the model `key`. A change that can affect answers creates a version."""
    if existing := catalog.version_by_name.get(key):
        if existing.key != key:
            raise ConflictError(
                "models.{model}: the model {existing_model!r} already uses this name. "
                "Choose another name.",
                code="declared_model_name_in_use",
                model=key,
                existing_model=existing.key,
            )
        model_id = existing.model_id
    else:
        [model_id] = _create_models(connection, [key], now)
    settings = model.model_dump(exclude_defaults=True)
    upsert_current_version(connection, model_id, model.to_model(key).version, settings, now)
    update_model_row(connection, model_id, origin=origin)


def ensure_version_ids(
    connection: Connection, cached_catalog: Catalog, names: Collection[str], now: float
) -> dict[str, int]:
    """Return the version id for each of `names`, creating a model for each unknown name."""
    catalog = load_catalog(connection, cached_catalog)
    if any(name not in catalog.version_by_name for name in names):
        catalog = load_catalog_for_update(connection)
        if new_names := sorted(set(names) - catalog.version_by_name.keys()):
            # The vote log is append-only, and no leaderboard can be computed over the limit.
            if (model_count := len(catalog.version_by_id) + len(new_names)) > MAX_MODELS:
                raise TooLargeError(
                    "The site would have {count:,} models; the limit is {limit:,}. "
                    "Check that values such as {example!r} are model names.",
                    code="site_model_limit_exceeded",
                    count=model_count,
                    limit=MAX_MODELS,
                    example=new_names[0][:40],
                )
            _create_models(connection, new_names, now)
            catalog = load_catalog(connection)
    return {name: catalog.version_by_name[name].version_id for name in names}


def validate_model_name(name: str) -> None:
    """Raise if the model name `name` is too long, is blank or contains NUL."""
    if len(name) > limits.MAX_NAME_CHARACTERS:
        raise TooLargeError(
            "The model name {prefix!r}... is over {limit} characters long.",
            code="model_name_over_limit",
            prefix=name[:40],
            limit=limits.MAX_NAME_CHARACTERS,
        )
    if not name.strip() or "\0" in name:
        raise InputError(
            "{model!r} is not a valid model name: it is blank or contains NUL.",
            code="model_name_invalid",
            model=name,
        )


def _create_models(connection: Connection, names: list[str], now: float) -> list[int]:
    for name in names:
        validate_model_name(name)
    return list(insert_models(connection, names, now))
