"""Routes for the dashboard's charts. They hold no battle text, so every reader has access."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from leitai.analytics.dashboard import (
    CategoryBoard,
    Dashboard,
    build_dashboard,
    compute_category_leaderboards,
    compute_online_elo,
    compute_style_controlled_standings,
)
from leitai.analytics.profiles import Profiles, build_model_profiles
from leitai.analytics.scope import FilterChoices, build_filter_choices
from leitai.core.validation import BoundedName
from leitai.rating.leaderboard import Standing
from leitai.server.caching import build_cached_json_response
from leitai.server.dependencies import AppStateDep, ReaderDep, ScopeDep

router = APIRouter(prefix="/dashboard", tags=["dashboard"])


@router.get("", response_model=Dashboard)
async def get_dashboard(
    request: Request,
    app_state: AppStateDep,
    reader: ReaderDep,
    scope: ScopeDep,
    top: Annotated[int, Query(ge=2, le=200, description="Models in the pairwise charts")] = 20,
) -> Response:
    """Return the ratings, timeline, head-to-head tables, network, categories and frontiers."""
    return await build_cached_json_response(
        request,
        reader,
        (get_dashboard, scope, top),
        lambda snapshot: build_dashboard(
            scope.filter_snapshot_and_scores(app_state.datastore, snapshot), top
        ),
    )


@router.get("/style", response_model=list[Standing])
async def get_style_controlled(request: Request, reader: ReaderDep, scope: ScopeDep) -> Response:
    """Return style-controlled ratings of the filtered votes, or none if they lack answers."""
    return await build_cached_json_response(
        request,
        reader,
        (get_style_controlled, scope),
        lambda snapshot: compute_style_controlled_standings(scope.filter_snapshot(snapshot)),
    )


@router.get("/elo", response_model=dict[str, float])
async def get_online_elo(request: Request, reader: ReaderDep, scope: ScopeDep) -> Response:
    """Return each model's Elo rating after replaying the filtered votes."""
    return await build_cached_json_response(
        request,
        reader,
        (get_online_elo, scope),
        lambda snapshot: compute_online_elo(scope.filter_snapshot(snapshot)),
    )


@router.get("/categories", response_model=list[CategoryBoard])
async def get_category_boards(request: Request, reader: ReaderDep, scope: ScopeDep) -> Response:
    """Return a leaderboard for each of the categories with the most votes."""
    return await build_cached_json_response(
        request,
        reader,
        (get_category_boards, scope),
        lambda snapshot: compute_category_leaderboards(snapshot, scope),
    )


@router.get("/profiles", response_model=Profiles)
async def get_profiles(
    request: Request,
    app_state: AppStateDep,
    reader: ReaderDep,
    scope: ScopeDep,
    model: Annotated[list[BoundedName], Query(min_length=1, max_length=2)],
) -> Response:
    """Return one or two models' results by category and opponent, and the gap between two."""
    model_names = tuple(model)
    return await build_cached_json_response(
        request,
        reader,
        (get_profiles, scope, model_names),
        lambda snapshot: build_model_profiles(
            scope.filter_snapshot_and_scores(app_state.datastore, snapshot), model_names
        ),
    )


@router.get("/choices", response_model=FilterChoices)
async def get_filter_choices(request: Request, reader: ReaderDep) -> Response:
    """Return the values that the filters can take."""
    return await build_cached_json_response(
        request, reader, get_filter_choices, build_filter_choices
    )
