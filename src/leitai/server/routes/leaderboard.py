"""The leaderboard route."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, ConfigDict, Field, create_model

from leitai.analytics.scope import require_known_category
from leitai.api.rank_parameters import QUERY_PARAMETERS, RankParameter, parse_rank_parameters
from leitai.config.schema import EloConfig
from leitai.core.errors import ForbiddenError
from leitai.core.notes import NoteDetail
from leitai.rating.leaderboard import Advice, Assistance, Effect, Standing
from leitai.rating.options import Method
from leitai.server.caching import build_cached_json_response
from leitai.server.dependencies import AppStateDep, ReaderDep
from leitai.votes.leaderboard import compute_arena_leaderboard

router = APIRouter(tags=["leaderboard"])


def _build_query_field(parameter: RankParameter) -> Any:
    """Return the type and default of `parameter` in the query.

    A number defaults to None, so that an arena's own Elo settings apply where it is omitted.
    """
    value_type, default = parameter.value_type, parameter.default
    if item_type := parameter.item_type:
        value_type, default = list[item_type], []  # type: ignore[valid-type]
    elif value_type in (int, float):
        value_type, default = value_type | None, None
    return value_type, Field(default, description=parameter.description)


_LeaderboardQuery: Any = create_model(
    "LeaderboardQuery",
    **{parameter.name: _build_query_field(parameter) for parameter in QUERY_PARAMETERS},
)


class Board(BaseModel):
    """A leaderboard, in the JSON form that `leitai rank --format json` prints."""

    model_config = ConfigDict(extra="forbid")

    method: Method
    source: str
    votes: int
    excluded: dict[str, int]
    notes: list[str]
    note_details: list[NoteDetail]
    models: list[Standing]
    control: list[str]
    effects: dict[str, Effect]
    tie_rate: float | None
    assist: Assistance | None
    advice: Advice
    categories: dict[str, Board]


@router.get("/leaderboard", response_model=Board)
async def get_leaderboard(
    request: Request,
    app_state: AppStateDep,
    reader: ReaderDep,
    query: Annotated[_LeaderboardQuery, Query()],
) -> Response:
    """Return the ratings with 95% intervals, best model first."""
    value_by_name = query.model_dump(exclude_none=True)
    options = parse_rank_parameters(value_by_name, as_flags=False)
    is_shared = app_state.site.config.access != "local"
    if options.intervals == "bootstrap" and is_shared and reader.role == "voter":
        raise ForbiddenError(
            "intervals=bootstrap is slow, so only experts and admins may request it.",
            code="bootstrap_forbidden",
        )
    await require_known_category(
        app_state.datastore, app_state.view_cache, reader.arena, options.category
    )
    explicit_options = frozenset(value_by_name.keys() & EloConfig.model_fields.keys())
    return await build_cached_json_response(
        request,
        reader,
        (options, explicit_options) if explicit_options else options,
        lambda snapshot: compute_arena_leaderboard(
            snapshot, options, explicit_options=explicit_options
        ).to_dict(),
    )
