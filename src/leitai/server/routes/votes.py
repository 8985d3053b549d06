"""Routes for the votes and confirmations that other systems submit."""

from typing import Annotated

from fastapi import APIRouter, Body
from pydantic import BaseModel, Discriminator, Tag

from leitai.battles.voting import confirm_resolution
from leitai.server.dependencies import AdminDep, AppStateDep
from leitai.votes.ingestion import SentVote

router = APIRouter(tags=["votes"])

VotesRequestBody = Annotated[
    Annotated[SentVote, Tag("vote")] | Annotated[list[SentVote], Tag("votes")],
    Discriminator(lambda body: "votes" if isinstance(body, list) else "vote"),
]


class Receipt(BaseModel):
    """The number of votes `added`, and of `repeated` ones, whose `id` was already stored."""

    added: int
    repeated: int


class Confirmation(BaseModel):
    """Whether the customer's problem was solved."""

    solved: bool = True


@router.post("/votes", status_code=201)
async def add_votes(
    app_state: AppStateDep, admin: AdminDep, body: Annotated[VotesRequestBody, Body()]
) -> Receipt:
    """Store one vote or a list of votes atomically. The response is sent once they are on disk."""
    votes = body if isinstance(body, list) else [body]
    added_count = await app_state.vote_ingestor.ingest_votes(admin.arena, votes)
    return Receipt(added=added_count, repeated=len(votes) - added_count)


@router.post("/battles/{battle_id}/confirmation", status_code=204)
async def confirm_battle(
    app_state: AppStateDep, admin: AdminDep, battle_id: str, body: Confirmation
) -> None:
    """Report whether a support case was solved, before or after its vote. The last report wins."""
    await app_state.datastore.write(confirm_resolution, admin.arena, battle_id, body.solved)
