"""Routes for the tasks that exhausted their attempts."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from leitai.core.validation import BoundedName
from leitai.runs.dead_letters import DeadLetter, load_dead_letters, retry_failed_tasks
from leitai.server.dependencies import AdminDep, AppStateDep

router = APIRouter(tags=["admin"], prefix="/admin/dead-letters")


class Retry(BaseModel):
    """The failed evaluation to retry. Without `task_id`, all of them are retried."""

    task_id: BoundedName | None = None


class Retried(BaseModel):
    """The number of requeued tasks."""

    retried: int


@router.get("")
async def get_dead_letters(
    app_state: AppStateDep, admin: AdminDep, limit: Annotated[int, Query(ge=1, le=1000)] = 100
) -> list[DeadLetter]:
    """Return the tasks that exhausted their attempts, newest first."""
    return await app_state.datastore.database.read(load_dead_letters, admin.arena, limit)


@router.post("/retry")
async def retry_dead_letters(app_state: AppStateDep, admin: AdminDep, body: Retry) -> Retried:
    """Requeue failed evaluations and reset their attempt counts. They keep their ids."""
    retried_count = await app_state.datastore.write(retry_failed_tasks, admin.arena, body.task_id)
    return Retried(retried=retried_count)
