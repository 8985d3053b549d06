"""The catalog: an immutable snapshot of a site's arenas and model versions."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, cast

from sqlalchemy import Connection

from leitai.config.schema import ArenaConfig, ModelConfig
from leitai.core.errors import NotFoundError
from leitai.core.records import Model
from leitai.core.text import format_suggestion
from leitai.store.catalog import VersionRow, find_site_row, list_arena_rows, list_version_rows

ModelState = Literal["active", "paused", "retired"]
ConfigOrigin = Literal["file", "api"]


@dataclass(frozen=True)
class StoredArena:
    """An arena. `origin` is where its settings are declared, or None if they are not."""

    id: int
    name: str
    settings: ArenaConfig
    origin: ConfigOrigin | None


@dataclass(frozen=True)
class StoredModelVersion:
    """One version of a model, which is the unit that has a rating.

    `key` is the name that the model was created with, which a rename does not change. `origin` is
    None for a model that is not declared, and `settings` for one that was only imported.
    `merged_into` is the id of the version under whose name this one's votes are rated.
    """

    version_id: int
    model_id: int
    key: str
    name: str
    """The model's name for its current version, and `name@v1` and so on for earlier ones."""
    version_number: int
    is_current: bool
    state: ModelState
    origin: ConfigOrigin | None
    settings: ModelConfig | None
    merged_into: int | None
    created: float

    @property
    def is_callable(self) -> bool:
        """Whether Leitai can call this version for new answers."""
        return self.is_current and self.origin is not None

    @property
    def model(self) -> Model:
        """The record that a provider needs to call this version."""
        if self.settings is None:
            raise NotFoundError(
                "{model} is known only from imports, so it cannot be called.",
                code="model_has_no_settings",
                model=self.name,
            )
        return self.settings.to_model(self.key)


@dataclass(frozen=True)
class Catalog:
    """The arenas by name and the model versions by id, as of `revision`."""

    revision: int
    salt: str
    arenas: Mapping[str, StoredArena]
    version_by_id: Mapping[int, StoredModelVersion]

    @cached_property
    def rated_name_by_version_id(self) -> dict[int, str]:
        """The name under which each version is rated, after merges."""
        rated_names = {}
        for version_id, target in self.version_by_id.items():
            while target.merged_into is not None:
                target = self.version_by_id[target.merged_into]
            rated_names[version_id] = target.name
        return rated_names

    @cached_property
    def version_by_name(self) -> dict[str, StoredModelVersion]:
        """The model versions by name. A renamed model is also listed under its `key`."""
        versions = self.version_by_id.values()
        current_version_by_key = {
            version.key: version for version in versions if version.is_current
        }
        return current_version_by_key | {version.name: version for version in versions}

    def compute_pseudonym(self, text: str) -> str:
        """Return a hash of `text`, keyed by `salt`, that replaces it in the vote log."""
        return hashlib.blake2b(text.encode(), key=self.salt.encode(), digest_size=10).hexdigest()

    def get_arena(self, name: str) -> StoredArena:
        """Return the arena `name`. The error suggests no other, since anyone may receive it."""
        if name not in self.arenas:
            raise NotFoundError("There is no arena {arena!r}.", code="arena_not_found", arena=name)
        return self.arenas[name]

    def get_model_version(self, name: str) -> StoredModelVersion:
        """Return the model version `name`, or raise with a suggestion."""
        if name not in self.version_by_name:
            raise NotFoundError(
                "There is no model {model!r}. {suggestion}",
                code="model_not_found",
                model=name,
                suggestion=format_suggestion(name, self.version_by_name),
            )
        return self.version_by_name[name]

    def list_active_models(self, arena: StoredArena) -> list[StoredModelVersion]:
        """Return the model versions that can be selected for a new battle in `arena`."""
        model_names = arena.settings.models
        return [
            version
            for version in self.version_by_id.values()
            if version.is_callable and version.state == "active" and version.merged_into is None
            if model_names is None or version.key in model_names or version.name in model_names
        ]


def load_catalog(connection: Connection, cached_catalog: Catalog | None = None) -> Catalog:
    """Read the catalog, or return `cached_catalog` if its revision is the current one."""
    site = find_site_row(connection)
    if site is None:
        return Catalog(0, "", {}, {})
    if cached_catalog and cached_catalog.revision == site.revision:
        return cached_catalog
    arenas = {
        row.name: StoredArena(
            row.id, row.name, ArenaConfig(**row.settings), cast(ConfigOrigin | None, row.origin)
        )
        for row in list_arena_rows(connection)
    }
    rows = list_version_rows(connection)
    model_names = {name for row in rows for name in (row.key, row.name)}
    version_by_id = {row.id: _build_model_version(row, model_names) for row in rows}
    return Catalog(site.revision, site.salt, arenas, version_by_id)


def _build_model_version(row: VersionRow, model_names: set[str]) -> StoredModelVersion:
    is_current = row.number == row.current_number
    name = row.name if is_current else f"{row.name}@v{row.number}"
    # Another site's export may have added a separate model with this name.
    while not is_current and name in model_names:
        name += "+"
    return StoredModelVersion(
        version_id=row.id,
        model_id=row.model_id,
        key=row.key,
        name=name,
        version_number=row.number,
        is_current=is_current,
        state=cast(ModelState, row.state),
        origin=cast(ConfigOrigin | None, row.origin),
        settings=ModelConfig(**row.settings) if row.settings else None,
        merged_into=row.merged_into,
        created=row.created_at,
    )
