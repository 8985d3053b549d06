"""Routes for the site's owners: arenas, models and voters across all arenas."""

import asyncio

from fastapi import APIRouter
from pydantic import BaseModel
from sqlalchemy import Connection

from leitai.config.schema import ArenaConfig, ModelConfig
from leitai.core.validation import BoundedName
from leitai.runtime.catalog import ModelState
from leitai.runtime.catalog_admin import (
    ArenaEntry,
    ModelEntry,
    Trial,
    check_model_connection,
    configure_arena,
    configure_model,
    list_arena_entries,
    list_model_entries,
    merge_model,
    rename_model,
    set_model_state,
)
from leitai.server.dependencies import AppStateDep, OwnerDep
from leitai.votes.voters import purge_voter, set_voter_blocked

router = APIRouter(prefix="/admin", tags=["admin"])


class Models(BaseModel):
    """The models, and the names of the providers on which a model can be added."""

    providers: list[str]
    models: list[ModelEntry]


class ModelChange(BaseModel):
    """Only the fields that are sent change. A null `merged_into` undoes a merge."""

    state: ModelState | None = None
    merged_into: BoundedName | None = None
    name: BoundedName | None = None


class ModelName(BaseModel):
    """The name of a model."""

    name: BoundedName


class Blocking(BaseModel):
    """Whether a voter's tokens are rejected."""

    blocked: bool


@router.get("/arenas")
async def list_arenas(app_state: AppStateDep, _: OwnerDep) -> list[ArenaEntry]:
    """List every arena with its settings."""
    return list_arena_entries(await asyncio.to_thread(app_state.datastore.refresh_catalog))


@router.put("/arenas/{name}", status_code=204)
async def put_arena(app_state: AppStateDep, _: OwnerDep, name: str, body: ArenaConfig) -> None:
    """Create an arena, or replace its settings."""
    await app_state.datastore.database.write(configure_arena, name, body)
    await asyncio.to_thread(app_state.datastore.refresh_catalog)


@router.get("/models")
async def list_models(app_state: AppStateDep, _: OwnerDep) -> Models:
    """List every version of every model."""
    catalog = await asyncio.to_thread(app_state.datastore.refresh_catalog)
    return Models(
        providers=list(app_state.site.config.providers), models=list_model_entries(catalog)
    )


@router.put("/models/{name:path}", status_code=204)
async def put_model(
    app_state: AppStateDep, _: OwnerDep, name: BoundedName, body: ModelConfig
) -> None:
    """Add or change a model. A different id, system prompt or sampling creates a new version."""
    await app_state.datastore.write(configure_model, app_state.site.config, name, body)
    await asyncio.to_thread(app_state.datastore.refresh_catalog)


@router.patch("/models/{name:path}", status_code=204)
async def change_model(app_state: AppStateDep, _: OwnerDep, name: str, body: ModelChange) -> None:
    """Pause, resume, retire, merge or rename a model."""

    def apply_changes(connection: Connection) -> None:
        if body.state:
            set_model_state(connection, name, body.state)
        if "merged_into" in body.model_fields_set:
            merge_model(connection, name, body.merged_into)
        if body.name:
            rename_model(connection, name, body.name)

    await app_state.datastore.database.write(apply_changes)
    await asyncio.to_thread(app_state.datastore.refresh_catalog)


@router.post("/trials")
async def try_model(app_state: AppStateDep, _: OwnerDep, body: ModelName) -> Trial:
    """Call a model once, to test that it responds."""
    return await check_model_connection(
        app_state.providers, app_state.datastore.catalog.get_model_version(body.name)
    )


@router.patch("/voters/{voter:path}", status_code=204)
async def block_voter(app_state: AppStateDep, _: OwnerDep, voter: str, body: Blocking) -> None:
    """Block or unblock a voter in every arena."""
    await app_state.datastore.write(set_voter_blocked, voter, body.blocked)
    app_state.token_cache.invalidate_all()


@router.delete("/voters/{voter:path}", status_code=204)
async def erase_voter(app_state: AppStateDep, _: OwnerDep, voter: str) -> None:
    """Erase a voter's text and identity in every arena. Their votes remain, anonymized."""
    await asyncio.to_thread(purge_voter, app_state.datastore, voter)
    app_state.token_cache.invalidate_all()
