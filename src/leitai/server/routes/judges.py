"""The route for the judges' report cards."""

from functools import partial

from fastapi import APIRouter, Request, Response

from leitai.analytics.report_cards import compute_arena_report_cards
from leitai.rating.agreement import ReportCard
from leitai.server.caching import build_cached_json_response
from leitai.server.dependencies import AppStateDep, ReaderDep

router = APIRouter(tags=["judges"])


@router.get("/judges", response_model=list[ReportCard])
async def get_report_cards(request: Request, app_state: AppStateDep, reader: ReaderDep) -> Response:
    """Return each judge's agreement with human votes, its biases, and its worth in human votes."""
    return await build_cached_json_response(
        request,
        reader,
        compute_arena_report_cards,
        partial(compute_arena_report_cards, app_state.datastore),
    )
