"""The routes for voting on stored answers."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from leitai.battles.schemas import Reveal
from leitai.core.validation import BoundedName
from leitai.review.assignments import ShownBattle
from leitai.review.stored_battles import cast_stored_vote, skip_stored_battle
from leitai.server.caching import build_cached_json_response
from leitai.server.dependencies import AppStateDep, ReaderDep, VoterDep, get_client_address
from leitai.server.routes.battles import Choice
from leitai.votes.snapshots import ArenaSnapshot

router = APIRouter(prefix="/stored-battles", tags=["stored battles"])


class NextBattle(BaseModel):
    """`battle` is null when the caller has seen every stored answer."""

    battle: ShownBattle | None


class Supply(BaseModel):
    """Whether the arena has stored answers to vote on."""

    available: bool


@router.get("", response_model=Supply)
async def stored_supply(request: Request, app_state: AppStateDep, reader: ReaderDep) -> Response:
    """Return whether the arena has a stored battle for a new voter."""

    def compute_availability(snapshot: ArenaSnapshot) -> Supply:
        return Supply(available=app_state.review_service.has_stored_battles(snapshot))

    return await build_cached_json_response(request, reader, Supply, compute_availability)


@router.post("")
async def next_stored_battle(
    request: Request, app_state: AppStateDep, voter: VoterDep
) -> NextBattle:
    """Return two stored answers to one prompt, the same two until the caller votes or skips."""
    await app_state.rate_limiter.consume_request_quota(voter, get_client_address(request))
    return NextBattle(battle=await app_state.review_service.find_next_stored_battle(voter))


@router.post("/{battle_id}/vote")
async def vote_on_stored(
    app_state: AppStateDep, voter: ReaderDep, battle_id: BoundedName, body: Choice
) -> Reveal:
    """Vote, and return the model names. A repeat has no effect; a different winner is rejected."""
    return await app_state.datastore.write(cast_stored_vote, voter, battle_id, body.winner)


@router.post("/{battle_id}/skip", status_code=204)
async def skip_stored(app_state: AppStateDep, voter: ReaderDep, battle_id: BoundedName) -> None:
    """Skip this battle permanently, without revealing its models."""
    await app_state.datastore.write(skip_stored_battle, voter, battle_id)
