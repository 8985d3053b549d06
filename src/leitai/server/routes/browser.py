"""Routes for an arena's admins: battles with their text, and model versions with their settings."""

from typing import Annotated

from fastapi import APIRouter, Path, Query

from leitai.analytics.battle_browser import (
    BattleFilter,
    BattlePage,
    BattleResult,
    LoggedBattle,
    LoggedVote,
    RatingStatus,
    list_worst_losses,
    load_battle_page,
    load_logged_battle,
)
from leitai.analytics.profiles import ModelVersion, list_model_versions
from leitai.core.limits import MAX_NAME_CHARACTERS
from leitai.core.validation import NO_NUL_PATTERN, BoundedName
from leitai.server.dependencies import AdminDep, AppStateDep, PrincipalDep, ScopeDep

router = APIRouter(tags=["browser"])


@router.get("/votes")
async def browse_votes(
    app_state: AppStateDep,
    admin: AdminDep,
    scope: ScopeDep,
    model: BoundedName | None = None,
    opponent: BoundedName | None = None,
    result: BattleResult | None = None,
    status: RatingStatus | None = None,
    search: Annotated[str, Query(max_length=MAX_NAME_CHARACTERS, pattern=NO_NUL_PATTERN)] = "",
    first: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
    start: Annotated[int | None, Query(ge=1, lt=2**63)] = None,
) -> BattlePage:
    """Return a page of the vote log, newest first.

    `search` is matched literally in prompts and answers. `first` selects only the first that many
    rated votes, and `start` is the position at which the page starts.
    """
    return await load_battle_page(
        app_state.datastore,
        app_state.view_cache,
        admin.arena.name,
        scope,
        BattleFilter(model, opponent, result, status, max_vote_count=first),
        search_text=search,
        start_position=start,
    )


@router.get("/votes/{position}")
async def read_vote(
    app_state: AppStateDep, admin: AdminDep, position: Annotated[int, Path(ge=1, lt=2**63)]
) -> LoggedBattle:
    """Return the vote at `position` with its conversation and the judges' reasons."""
    snapshot = await app_state.view_cache.get_snapshot(admin.arena.name)
    return await app_state.datastore.database.read(load_logged_battle, snapshot, position)


@router.get("/losses")
async def list_losses(
    app_state: AppStateDep, admin: AdminDep, scope: ScopeDep, model: BoundedName
) -> list[LoggedVote]:
    """List the losses of `model` to the lowest-rated opponents."""
    return await list_worst_losses(
        app_state.datastore, app_state.view_cache, admin.arena.name, scope, model
    )


@router.get("/versions")
async def list_versions(
    app_state: AppStateDep, admin: AdminDep, principal: PrincipalDep, model: BoundedName
) -> list[ModelVersion]:
    """List the versions of `model` with their settings, newest first."""
    return list_model_versions(
        app_state.datastore.catalog, admin.arena, model, is_owner=principal.is_owner
    )
