"""Starts, estimates, reads and cancels runs."""

import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Final

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from leitai.config.file import Config
from leitai.core.errors import InputError, NotFoundError
from leitai.core.notes import Note, NoteDetail, serialize_notes
from leitai.datasets.answers import attach_pending_answers
from leitai.datasets.prompt_sets import TRICKY_SET_NAME, hash_prompts, save_prompt_set
from leitai.formats.contents import read_prompts
from leitai.judges import TRICKY_PROMPTS, Judge
from leitai.runs.battle_matrix import BattleMatrix
from leitai.runs.estimate import Estimate, compute_estimate
from leitai.runs.gate import validate_gate_categories
from leitai.runs.judges import find_model_prices, list_judge_names, load_arena_judge
from leitai.runs.planner import RunPlan, build_run_plan
from leitai.runs.spec import RunSpec
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.answers import list_imported_version_ids
from leitai.store.prompts import list_prompt_sets
from leitai.store.runs import (
    NewRunRow,
    RunRow,
    RunStatus,
    close_run,
    find_last_fresh_run,
    find_run_row,
    insert_run,
    list_active_run_rows,
    list_run_rows,
)
from leitai.store.verdicts import activate_judge_version

# Without a heartbeat, a foreground run is first reported as interrupted, and later closed.
_HEARTBEAT_TIMEOUT_SECONDS: Final = 30
_ABANDONED_RUN_TIMEOUT_SECONDS: Final = 3600


class RunSummary(BaseModel):
    """The inputs of a run, as stored in `runs.summary`. The field names are stored keys."""

    judge: str
    judge_version: str
    prompt_set: str | None
    prompt_hash: str
    prompts: int
    models: list[str]
    baseline: str | None
    notes: list[str]
    note_details: list[NoteDetail] = Field([], exclude_if=lambda details: not details)
    """The code and parameters of each of `notes`. Release 0.1.0 did not store them."""


class Run(RunSummary):
    """A run's inputs and progress.

    `judged` counts the battles that have a vote, including reused ones. The status `stopped` means
    that a budget was exhausted. `note_details` holds the code and parameters of each of `notes`,
    and is empty for a run that release 0.1.0 started.
    """

    note_details: list[NoteDetail] = []
    id: str
    status: RunStatus
    schedule: str | None
    battles: int
    judged: int
    failed: int
    calls: int
    prompt_tokens: int
    completion_tokens: int
    cost: float | None
    error: str | None
    created: datetime
    finished: datetime | None


class PromptSet(BaseModel):
    """A stored prompt set. `prompts` is its number of prompts."""

    name: str
    prompts: int


class RunChoices(BaseModel):
    """The valid values of a run's options in an arena. The prompt set `tricky` is always valid."""

    judges: list[str]
    models: list[str]
    prompt_sets: list[PromptSet]


@dataclass(frozen=True)
class _PreparedRun:
    matrix: BattleMatrix
    judge: Judge
    summary: RunSummary
    notes: list[str]


def start_run(transaction: Transaction, config: Config, arena: StoredArena, spec: RunSpec) -> str:
    """Store the prompts and the run of `spec`, queue its planning task, and return its id."""
    prepared_run = _prepare_run(transaction, config, arena, spec)
    _close_abandoned_runs(transaction, arena)
    battle_count = prepared_run.matrix.battle_count
    run = NewRunRow(
        id=secrets.token_hex(8),
        arena_id=arena.id,
        summary=prepared_run.summary.model_dump(),
        plan=prepared_run.matrix.plan.model_dump(mode="json"),
        schedule=spec.schedule,
        battle_count=min(battle_count, spec.request.battles or battle_count),
        heartbeat_at=transaction.now if spec.foreground else None,
    )
    insert_run(transaction.connection, run, transaction.now)
    return run.id


def estimate_run(
    transaction: Transaction, config: Config, arena: StoredArena, spec: RunSpec
) -> Estimate:
    """Estimate the work that `start_run` would queue for `spec`. Every write is rolled back."""
    with transaction.connection.begin_nested() as savepoint:
        prepared_run = _prepare_run(transaction, config, arena, spec)
        savepoint.rollback()
    return compute_estimate(
        transaction.connection, prepared_run.matrix, prepared_run.judge, prepared_run.notes
    )


def load_run(transaction: Transaction, arena: StoredArena, run_id: str) -> Run:
    """Return the run `run_id`, or raise `NotFoundError` if it is not in `arena`."""
    row = find_run_row(transaction.connection, run_id)
    if row is None or row.arena_id != arena.id:
        raise NotFoundError(
            "The arena {arena!r} has no run {run_id!r}.",
            code="run_not_found",
            arena=arena.name,
            run_id=run_id,
        )
    return _build_run_view(row, transaction.now)


def list_runs(transaction: Transaction, arena: StoredArena, limit: int) -> list[Run]:
    """Return the latest `limit` runs of `arena`, newest first."""
    rows = list_run_rows(transaction.connection, arena.id, limit)
    return [_build_run_view(row, transaction.now) for row in rows]


def cancel_run(transaction: Transaction, arena: StoredArena, run_id: str) -> Run:
    """Cancel the run `run_id`, keeping its stored results. An ended run is left unchanged."""
    load_run(transaction, arena, run_id)
    close_run(transaction.connection, run_id, "cancelled", transaction.now)
    return load_run(transaction, arena, run_id)


def load_run_choices(transaction: Transaction, config: Config, arena: StoredArena) -> RunChoices:
    """Return the judges, models and prompt sets that a run in `arena` can use."""
    connection, catalog = transaction.connection, transaction.catalog
    imported_ids = list_imported_version_ids(connection, arena.id)
    imported_versions = [catalog.version_by_id[version_id] for version_id in imported_ids]
    versions = [*catalog.list_active_models(arena), *imported_versions]
    return RunChoices(
        judges=list_judge_names(config, arena),
        models=sorted({version.name for version in versions}),
        prompt_sets=[
            PromptSet(name=row.name, prompts=row.prompt_count)
            for row in list_prompt_sets(connection, arena.id)
            if row.name != TRICKY_SET_NAME
        ],
    )


def _build_run_view(row: RunRow, now: float) -> Run:
    """Convert `row` to a `Run`, which is `interrupted` if its heartbeat has timed out."""
    status, finished_at = row.status, row.finished_at
    heartbeat_deadline = now - _HEARTBEAT_TIMEOUT_SECONDS
    if status == "running" and row.heartbeat_at and row.heartbeat_at < heartbeat_deadline:
        status, finished_at = "interrupted", row.heartbeat_at
    return Run(
        **row.summary,
        id=row.id,
        status=status,
        schedule=row.schedule,
        battles=row.battle_count,
        judged=row.judged_count,
        failed=row.failed_count,
        calls=row.call_count,
        prompt_tokens=row.prompt_tokens,
        completion_tokens=row.completion_tokens,
        cost=row.cost,
        error=row.error,
        created=datetime.fromtimestamp(row.created_at, UTC),
        finished=None if finished_at is None else datetime.fromtimestamp(finished_at, UTC),
    )


def _close_abandoned_runs(transaction: Transaction, arena: StoredArena) -> None:
    heartbeat_deadline = transaction.now - _ABANDONED_RUN_TIMEOUT_SECONDS
    for run in list_active_run_rows(transaction.connection, arena.id):
        if run.heartbeat_at is not None and run.heartbeat_at < heartbeat_deadline:
            close_run(transaction.connection, run.id, "interrupted", run.heartbeat_at)


def _prepare_run(
    transaction: Transaction, config: Config, arena: StoredArena, spec: RunSpec
) -> _PreparedRun:
    """Store the prompts of `spec`, activate its judge's version, and plan and validate the run."""
    transaction = transaction.reload_catalog()
    connection, catalog, request = transaction.connection, transaction.catalog, spec.request
    judge = load_arena_judge(catalog, config, arena, request.judge)
    notes = _save_run_prompts(transaction, arena, spec)
    plan, prompt_by_id, plan_notes = build_run_plan(
        connection, catalog, arena, request, judge, spec.gate
    )
    if request.fresh and not spec.schedule:
        plan = _resume_unfinished_samples(connection, arena, plan)
    if spec.gate:
        categories = {name for prompt in prompt_by_id.values() for name in prompt.categories}
        validate_gate_categories(spec.gate, categories)
    if superseded_count := activate_judge_version(
        connection, arena.id, request.judge, judge.version, transaction.now
    ):
        notes.append(
            Note(
                "The judge {judge!r} has changed, so {count:,} of its votes "
                "{count:is|are} superseded and no longer rated.",
                code="judge_votes_superseded",
                judge=request.judge,
                count=superseded_count,
            )
        )
    matrix = BattleMatrix(transaction, plan)
    if plan.pairs and not matrix.battle_count:
        raise InputError(
            "The run has no battles, because no two of its models have answered the same prompt. "
            "Prompts are matched by their exact text or their id.",
            code="run_has_no_battles",
        )
    hash_by_set_name: dict[str | None, str] = {
        row.name: row.digest for row in list_prompt_sets(connection, arena.id)
    }
    notes += [*plan_notes, *_validate_cost_limit(catalog, plan, judge)]
    summary = RunSummary(
        judge=request.judge,
        judge_version=judge.version,
        prompt_set=request.prompt_set,
        prompt_hash=hash_by_set_name.get(request.prompt_set) or hash_prompts(prompt_by_id.values()),
        prompts=len(prompt_by_id),
        models=[catalog.version_by_id[version_id].name for version_id in plan.models],
        baseline=request.baseline,
        notes=notes,
        note_details=serialize_notes(notes),
    )
    return _PreparedRun(matrix, judge, summary, notes)


def _save_run_prompts(transaction: Transaction, arena: StoredArena, spec: RunSpec) -> list[str]:
    """Store the prompts of `spec`, if any, as its prompt set, and return notes for the user."""
    set_name = spec.request.prompt_set
    prompts = read_prompts(TRICKY_PROMPTS) if set_name == TRICKY_SET_NAME else spec.prompts
    if not (prompts and set_name):
        return []
    saved_set = save_prompt_set(transaction, arena, set_name, prompts, spec.language_by_first_turn)
    attach_pending_answers(transaction.connection, arena, [set_name])
    return [*saved_set.build_notes(set_name)]


def _resume_unfinished_samples(
    connection: Connection, arena: StoredArena, plan: RunPlan
) -> RunPlan:
    """Reuse the sample indices of the last `fresh` run, if it is unfinished on the same models."""
    last_run = find_last_fresh_run(connection, arena.id, plan.request.prompt_set)
    if last_run is None or last_run.run.status == "done":
        return plan
    last_plan = RunPlan.model_validate(last_run.plan)
    if last_plan.callable_version_ids != plan.callable_version_ids:
        return plan
    return plan.model_copy(update={"first_sample": last_plan.first_sample})


def _validate_cost_limit(catalog: Catalog, plan: RunPlan, judge: Judge) -> list[Note]:
    """Reject `max_cost` if no called model has prices, and return a note if only some have."""
    called_models = [
        *(catalog.version_by_id[version_id].model for version_id in plan.callable_version_ids),
        *judge.calls,
    ]
    unpriced_names = {
        model.name for model in called_models if find_model_prices(catalog, model) is None
    }
    if plan.request.max_cost is None or not unpriced_names:
        return []
    if unpriced_names == {model.name for model in called_models}:
        raise InputError(
            "max_cost needs prices, but no model of this run has any. Set input_price and "
            "output_price in the models' tables, or use max_calls instead.",
            code="max_cost_needs_prices",
        )
    return [
        Note(
            "max_cost does not cover the models that have no prices: {models}.",
            code="max_cost_excludes_unpriced_models",
            models=sorted(unpriced_names),
        )
    ]
