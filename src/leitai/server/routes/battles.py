"""The routes of live battles. Before the vote, no response may depend on the models' identity."""

import json
from collections.abc import AsyncIterator
from typing import Annotated, Final

from fastapi import APIRouter, Request
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, StringConstraints

from leitai.battles.schemas import BattleView, Reveal
from leitai.battles.voting import cast_live_vote, load_battle_view, withdraw_live_vote
from leitai.core.errors import LeitaiError
from leitai.core.validation import NO_NUL_PATTERN
from leitai.core.votes import Winner
from leitai.server.dependencies import AppStateDep, ReaderDep, VoterDep, get_client_address

router = APIRouter(prefix="/battles", tags=["battles"])

_SSE_KEEPALIVE: Final = ": waiting\n\n"


class Question(BaseModel):
    """The voter's prompt for one turn."""

    prompt: Annotated[str, StringConstraints(pattern=NO_NUL_PATTERN)]


class BattleId(BaseModel):
    """The id of the battle whose stream to read next."""

    id: str


class Choice(BaseModel):
    """The winner that the voter chose."""

    winner: Winner


@router.post("", status_code=201)
async def start_battle(
    request: Request, app_state: AppStateDep, voter: VoterDep, body: Question
) -> BattleId:
    """Create a battle between two sampled models. They start to answer when the stream is read."""
    await app_state.rate_limiter.consume_request_quota(voter, get_client_address(request))
    return BattleId(id=await app_state.live_battles.start_battle(voter, body.prompt))


@router.get("/{battle_id}")
async def get_battle(app_state: AppStateDep, voter: ReaderDep, battle_id: str) -> BattleView:
    """Return one of the caller's own battles."""
    return await app_state.datastore.read(load_battle_view, voter, battle_id)


@router.get(
    "/{battle_id}/stream",
    response_class=StreamingResponse,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def stream_battle(
    app_state: AppStateDep, voter: ReaderDep, battle_id: str
) -> StreamingResponse:
    """Stream the last turn from its start.

    The events are `delta {side, text}`, followed by `done` or `error {detail, code, params}`.
    """
    chunks = await app_state.live_battles.open_turn_stream(voter, battle_id)
    headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
    return StreamingResponse(
        _stream_sse_events(chunks), headers=headers, media_type="text/event-stream"
    )


@router.post("/{battle_id}/turns", status_code=201)
async def add_turn(
    request: Request, app_state: AppStateDep, voter: ReaderDep, battle_id: str, body: Question
) -> BattleId:
    """Add a turn to the conversation with the same two models."""
    await app_state.rate_limiter.consume_request_quota(voter, get_client_address(request))
    await app_state.live_battles.add_turn(voter, battle_id, body.prompt)
    return BattleId(id=battle_id)


@router.post("/{battle_id}/stop", status_code=204)
async def stop_battle(app_state: AppStateDep, voter: ReaderDep, battle_id: str) -> None:
    """Stop generating both answers, and keep the text that was shown."""
    await app_state.live_battles.stop_turn(voter, battle_id)


@router.post("/{battle_id}/regenerate")
async def regenerate(
    request: Request, app_state: AppStateDep, voter: ReaderDep, battle_id: str
) -> BattleId:
    """Generate the last turn again. Unless that turn had failed, the vote is then not rated."""
    await app_state.rate_limiter.consume_request_quota(voter, get_client_address(request))
    return BattleId(id=await app_state.live_battles.regenerate_last_turn(voter, battle_id))


@router.post("/{battle_id}/vote")
async def vote(app_state: AppStateDep, voter: ReaderDep, battle_id: str, body: Choice) -> Reveal:
    """Vote, and return the model names. A repeat has no effect; a different winner is rejected."""
    return await app_state.datastore.write(cast_live_vote, voter, battle_id, body.winner)


@router.delete("/{battle_id}/vote", status_code=204)
async def withdraw_vote(app_state: AppStateDep, voter: ReaderDep, battle_id: str) -> None:
    """Withdraw an accidental vote. The battle cannot be voted on again."""
    await app_state.datastore.write(withdraw_live_vote, voter, battle_id)


async def _stream_sse_events(chunks: AsyncIterator[tuple[str, str]]) -> AsyncIterator[str]:
    """Encode `chunks`, the new text of sides A and B, as server-sent events.

    Both sides go out in one write, so that they reach the browser together. That rules out the
    generator routes of `fastapi.sse`, which write each event separately.
    """
    try:
        async for chunk in chunks:
            delta_events = "".join(
                _format_sse_event("delta", side=side, text=text)
                for side, text in zip("ab", chunk, strict=True)
                if text
            )
            yield delta_events or _SSE_KEEPALIVE
        yield _format_sse_event("done")
    except LeitaiError as error:
        yield _format_sse_event("error", detail=str(error), code=error.code, params=error.params)


def _format_sse_event(name: str, **data: object) -> str:
    return f"event: {name}\ndata: {json.dumps(data)}\n\n"
