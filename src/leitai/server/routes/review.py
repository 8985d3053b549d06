"""The routes of the review queue. No response to an expert contains a model name or a verdict."""

from typing import Annotated, Final

from fastapi import APIRouter, Query
from pydantic import BaseModel, StringConstraints

from leitai.core.validation import NO_NUL_PATTERN, BoundedName
from leitai.core.votes import Winner
from leitai.review.queue import (
    Note,
    Progress,
    list_review_notes,
    release_review_leases,
    reopen_skipped_reviews,
    skip_review,
    submit_review,
    undo_review,
)
from leitai.review.service import Hand
from leitai.server.dependencies import AdminDep, AppStateDep, ExpertDep

router = APIRouter(prefix="/review", tags=["review"])

MAX_NOTE_CHARACTERS: Final = 5_000
NoteText = Annotated[
    str,
    StringConstraints(
        strip_whitespace=True, max_length=MAX_NOTE_CHARACTERS, pattern=NO_NUL_PATTERN
    ),
]


class Skip(BaseModel):
    """An optional note, which admins can read."""

    note: NoteText | None = None


class SentRuling(Skip):
    """An expert's review. With `second_opinion`, another expert also gets the battle.

    An `undoable` review is rated only once it is final: after five minutes, or when the caller
    releases their leases. Any other review is final immediately.
    """

    winner: Winner
    second_opinion: bool = False
    undoable: bool = False


@router.get("")
async def review_progress(app_state: AppStateDep, expert: ExpertDep) -> Progress:
    """Return the item counts of the queue and of the caller."""
    return await app_state.review_service.get_progress(expert)


@router.post("/leases")
async def lease_items(app_state: AppStateDep, expert: ExpertDep) -> Hand:
    """Lease up to three items. The caller's existing leases are renewed, and come first."""
    return await app_state.review_service.lease_items(expert)


@router.delete("/leases", status_code=204)
async def release_items(app_state: AppStateDep, expert: ExpertDep) -> None:
    """Release the caller's leases, and finalize their reviews."""
    await app_state.datastore.write(release_review_leases, expert)


@router.post("/items/{item_id}/ruling", status_code=204)
async def rule_on_item(
    app_state: AppStateDep, expert: ExpertDep, item_id: BoundedName, body: SentRuling
) -> None:
    """Submit a review. A repeat has no effect; a different winner is rejected until an undo."""
    await app_state.datastore.write(
        submit_review, expert, item_id, body.winner, body.note, body.second_opinion, body.undoable
    )


@router.post("/items/{item_id}/skip", status_code=204)
async def skip_item(
    app_state: AppStateDep, expert: ExpertDep, item_id: BoundedName, body: Skip | None = None
) -> None:
    """Skip an item, which releases it to other experts."""
    await app_state.datastore.write(skip_review, expert, item_id, body.note if body else None)


@router.post("/items/{item_id}/undo", status_code=204)
async def undo_item(app_state: AppStateDep, expert: ExpertDep, item_id: BoundedName) -> None:
    """Undo a skip, or an `undoable` review that is not final yet."""
    await app_state.datastore.write(undo_review, expert, item_id)


@router.delete("/skips", status_code=204)
async def bring_back_skipped(app_state: AppStateDep, expert: ExpertDep) -> None:
    """Make the items that the caller skipped available to them again."""
    await app_state.datastore.database.write(reopen_skipped_reviews, expert)


@router.get("/notes")
async def review_notes(
    app_state: AppStateDep,
    admin: AdminDep,
    before: Annotated[float | None, Query(allow_inf_nan=False)] = None,
) -> list[Note]:
    """Return the latest 50 notes, or the 50 older than `before`, with model names and verdicts."""
    return await app_state.datastore.read(list_review_notes, admin.arena, before or float("inf"))
