"""Admin operations on models and arenas. None of them changes a vote."""

import re
from dataclasses import dataclass

from sqlalchemy import Connection

from leitai.config.file import Config
from leitai.config.schema import ArenaConfig, ModelConfig
from leitai.core.errors import ConflictError, InputError, ModelError
from leitai.core.records import Message
from leitai.core.text import format_suggestion
from leitai.providers import Providers
from leitai.runtime.catalog import Catalog, ConfigOrigin, ModelState, StoredModelVersion
from leitai.runtime.catalog_sync import (
    load_catalog_for_update,
    register_arena,
    register_model,
    validate_model_name,
)
from leitai.runtime.datastore import Transaction
from leitai.store.catalog import set_version_merge_target, update_model_row


@dataclass(frozen=True)
class ModelEntry:
    """One version of a model. `key` is its original name. Without `origin`, it is not callable."""

    key: str
    name: str
    version: int
    current: bool
    state: ModelState
    origin: ConfigOrigin | None
    merged_into: str | None
    settings: ModelConfig | None


@dataclass(frozen=True)
class Trial:
    """The result of a test call. `detail` is the model's reply if `ok`, and otherwise the error."""

    ok: bool
    detail: str
    latency: float | None


@dataclass(frozen=True)
class ArenaEntry:
    """An arena. With `in_file`, it is declared in leitai.toml and can be changed only there."""

    name: str
    in_file: bool
    settings: ArenaConfig


def list_model_entries(catalog: Catalog) -> list[ModelEntry]:
    """Return every version of every model, sorted by name."""
    return [
        ModelEntry(
            version.key,
            version.name,
            version.version_number,
            version.is_current,
            version.state,
            version.origin,
            catalog.rated_name_by_version_id[version.version_id] if version.merged_into else None,
            version.settings,
        )
        for version in sorted(catalog.version_by_id.values(), key=lambda version: version.name)
    ]


def configure_model(
    transaction: Transaction, config: Config, name: str, settings: ModelConfig
) -> None:
    """Add the model `name` on a provider of `config`, or change one that was added this way."""
    providers = config.providers
    if settings.provider not in providers:
        raise InputError(
            "leitai.toml has no provider {provider!r}. {suggestion}",
            code="model_provider_not_declared",
            provider=settings.provider,
            suggestion=format_suggestion(settings.provider, providers),
        )
    if settings.extra:
        # Some gateways read a URL or an API key from the request body.
        raise InputError("`extra` can be set only in leitai.toml.", code="model_extra_not_allowed")
    catalog = load_catalog_for_update(transaction.connection)
    existing = catalog.version_by_name.get(name)
    if existing and existing.origin == "file":
        raise ConflictError(
            "The model {model!r} is declared in leitai.toml. Change it there.",
            code="model_declared_in_file",
            model=name,
        )
    key = _require_current_version(existing).key if existing else name
    register_model(transaction.connection, catalog, key, settings, "api", transaction.now)


def set_model_state(connection: Connection, name: str, state: ModelState) -> None:
    """Set the `state` of the model `name`. A retired model is also hidden from the leaderboard."""
    model = _require_current_version(load_catalog_for_update(connection).get_model_version(name))
    update_model_row(connection, model.model_id, state=state)


def rename_model(connection: Connection, name: str, new_name: str) -> None:
    """Set the model's display name. Its original name stays valid in files and leitai.toml."""
    catalog = load_catalog_for_update(connection)
    model = _require_current_version(catalog.get_model_version(name))
    validate_model_name(new_name)
    if re.search(r"@v\d+$", new_name):
        raise InputError(
            "Names with a suffix such as @v1 are reserved for earlier versions.",
            code="model_name_reserved",
        )
    if catalog.version_by_name.get(new_name, model) != model:
        raise ConflictError(
            "The model {model!r} already exists. To combine the two models, merge them.",
            code="model_already_exists",
            model=new_name,
        )
    update_model_row(connection, model.model_id, name=new_name)


def merge_model(connection: Connection, name: str, target_name: str | None) -> None:
    """Rate the votes of `name` as those of `target_name`. None undoes the merge."""
    catalog = load_catalog_for_update(connection)
    source = catalog.get_model_version(name)
    target = None if target_name is None else catalog.get_model_version(target_name)
    ancestor = target
    while ancestor:
        if ancestor == source:
            raise ConflictError(
                "This merge would create a cycle: {model!r} would be merged into itself.",
                code="model_merge_cycle",
                model=name,
            )
        ancestor = catalog.version_by_id.get(ancestor.merged_into or 0)
    set_version_merge_target(connection, source.version_id, target.version_id if target else None)


async def check_model_connection(providers: Providers, version: StoredModelVersion) -> Trial:
    """Call `version` once with its own settings, and return the reply or the error."""
    try:
        reply = await providers.complete(version.model, [Message("user", "Say hello.")])
    except ModelError as error:
        return Trial(False, str(error), None)
    return Trial(True, reply.text, reply.latency)


def list_arena_entries(catalog: Catalog) -> list[ArenaEntry]:
    """Return every arena, oldest first."""
    return [
        ArenaEntry(arena.name, arena.origin == "file", arena.settings)
        for arena in catalog.arenas.values()
    ]


def configure_arena(connection: Connection, name: str, settings: ArenaConfig) -> None:
    """Create the arena `name` or replace its `settings`, unless leitai.toml declares it."""
    catalog = load_catalog_for_update(connection)
    if name in catalog.arenas and catalog.arenas[name].origin == "file":
        raise ConflictError(
            "The arena {arena!r} is declared in leitai.toml. Change it there.",
            code="arena_declared_in_file",
            arena=name,
        )
    # Models are stored by key, so that renaming one does not remove it from the arena.
    model_keys = settings.models and [
        catalog.get_model_version(model).key for model in settings.models
    ]
    categorizer = (
        settings.categorizer and catalog.get_model_version(settings.categorizer).model.name
    )
    settings = settings.model_copy(update={"models": model_keys, "categorizer": categorizer})
    register_arena(connection, name, settings, "api")


def _require_current_version(version: StoredModelVersion) -> StoredModelVersion:
    if not version.is_current:
        raise ConflictError(
            "{model!r} is an earlier version. Specify the model's current name.",
            code="model_version_not_current",
            model=version.name,
        )
    return version
