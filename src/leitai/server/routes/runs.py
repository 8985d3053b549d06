"""Routes for runs and single evaluations. None accepts a file path, a URL or an API key."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel

from leitai.analytics.failures import ModelFailures, list_model_failures
from leitai.runs import lifecycle
from leitai.runs.estimate import Estimate
from leitai.runs.evaluations import Evaluation, Task, load_task, start_evaluation
from leitai.runs.lifecycle import Run, RunChoices
from leitai.runs.spec import NewRun
from leitai.server.dependencies import AdminDep, AppStateDep

router = APIRouter(tags=["runs"])


class TaskId(BaseModel):
    """The id of a queued evaluation, for `GET /tasks/{task_id}`."""

    task_id: str


@router.post("/evaluate", status_code=202)
async def evaluate(app_state: AppStateDep, admin: AdminDep, body: Evaluation) -> TaskId:
    """Queue one battle: two models answer the prompt, and a judge or an expert decides."""
    task_id = await app_state.datastore.write(
        start_evaluation, app_state.site.config, admin.arena, body
    )
    app_state.worker.request_poll()
    return TaskId(task_id=task_id)


@router.get("/tasks/{task_id}")
async def get_task(app_state: AppStateDep, admin: AdminDep, task_id: str) -> Task:
    """Return the status and result of an evaluation."""
    return await app_state.datastore.database.read(load_task, admin.arena, task_id)


@router.post("/runs", status_code=202)
async def create_run(app_state: AppStateDep, admin: AdminDep, body: NewRun) -> Run:
    """Start a run. Stored results are reused, so this also resumes an unfinished run."""
    datastore, spec = app_state.datastore, await asyncio.to_thread(body.to_run_spec)
    run_id = await datastore.write(lifecycle.start_run, app_state.site.config, admin.arena, spec)
    app_state.worker.request_poll()
    return await datastore.read(lifecycle.load_run, admin.arena, run_id)


@router.post("/runs/estimate")
async def estimate(app_state: AppStateDep, admin: AdminDep, body: NewRun) -> Estimate:
    """Estimate a run's battles, calls, tokens and cost. Nothing is stored or called."""
    spec = await asyncio.to_thread(body.to_run_spec)
    return await app_state.datastore.write(
        lifecycle.estimate_run, app_state.site.config, admin.arena, spec
    )


@router.get("/runs")
async def list_runs(
    app_state: AppStateDep, admin: AdminDep, limit: Annotated[int, Query(ge=1, le=1000)] = 50
) -> list[Run]:
    """Return the latest runs, newest first."""
    return await app_state.datastore.read(lifecycle.list_runs, admin.arena, limit)


@router.get("/runs/choices")
async def run_choices(app_state: AppStateDep, admin: AdminDep) -> RunChoices:
    """Return the judges, models and prompt sets that a run in the arena can use."""
    datastore = app_state.datastore
    await asyncio.to_thread(datastore.refresh_catalog)
    return await datastore.read(lifecycle.load_run_choices, app_state.site.config, admin.arena)


@router.get("/runs/{run_id}")
async def get_run(app_state: AppStateDep, admin: AdminDep, run_id: str) -> Run:
    """Return a run's progress, tokens and cost."""
    return await app_state.datastore.read(lifecycle.load_run, admin.arena, run_id)


@router.post("/runs/{run_id}/cancel")
async def cancel_run(app_state: AppStateDep, admin: AdminDep, run_id: str) -> Run:
    """Cancel a run. Its calls stop within about two seconds, and its stored results are kept."""
    run = await app_state.datastore.write(lifecycle.cancel_run, admin.arena, run_id)
    app_state.worker.cancel_run_attempts(run_id)
    return run


@router.get("/failures")
async def get_failures(
    app_state: AppStateDep, admin: AdminDep, model: str | None = None, judge: str | None = None
) -> list[ModelFailures]:
    """Return each model's failed answers to the tricky prompts, and its failure rate by kind."""
    return await app_state.datastore.read(list_model_failures, admin.arena, model, judge)
