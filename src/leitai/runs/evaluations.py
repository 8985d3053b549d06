"""Single evaluations: one battle between two named models, executed as a task outside any run."""

from dataclasses import dataclass
from typing import Final, Literal

from pydantic import Field
from sqlalchemy import Connection

from leitai.battles.sides import AnswerKey, assign_sides, compute_battle_id
from leitai.config.file import Config
from leitai.core.errors import InputError, NotFoundError
from leitai.core.text import format_suggestion
from leitai.core.validation import BoundedName
from leitai.core.votes import HUMAN_SOURCE, Winner
from leitai.datasets.prompt_sets import save_prompts
from leitai.runs.jobs import JOB_ADAPTER, Job
from leitai.runs.judges import list_judge_names, load_arena_judge
from leitai.runs.spec import SentPrompt
from leitai.runs.verdicts import get_review_outcome
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.prompts import load_prompts
from leitai.store.tasks import SHARED_QUEUE_NAME, NewTask, TaskRow, find_task_row, insert_tasks
from leitai.store.verdicts import activate_judge_version, list_verdicts

TaskStatus = Literal["queued", "running", "awaiting_review", "done", "failed"]

_SWAPPED_WINNER: Final[dict[Winner | None, Winner]] = {"model_a": "model_b", "model_b": "model_a"}


class Evaluation(SentPrompt):
    """A prompt, the names of two of the arena's models, and the method that decides the battle."""

    model_a_id: BoundedName
    model_b_id: BoundedName
    evaluation_method: BoundedName = Field(
        description="`rule_based`, `llm_judge`, `human` or the name of a judge"
    )


@dataclass(frozen=True)
class Task:
    """The status and result of an evaluation.

    `winner` refers to the models in the order of the request. The judge's `reason` refers to the
    sides that the judge saw, which are in the opposite order if `swapped` is true.
    """

    id: str
    status: TaskStatus
    winner: Winner | None = None
    source: str | None = None
    reason: str | None = None
    confidence: float | None = None
    swapped: bool | None = None
    battle_id: str | None = None
    error: str | None = None


def start_evaluation(
    transaction: Transaction, config: Config, arena: StoredArena, evaluation: Evaluation
) -> str:
    """Queue the battle of `evaluation` ahead of every run's tasks, and return the task's id."""
    connection, catalog, now = transaction.connection, transaction.catalog, transaction.now
    requested_sides = (
        _resolve_answer_key(catalog, arena, evaluation.model_a_id),
        _resolve_answer_key(catalog, arena, evaluation.model_b_id),
    )
    if requested_sides[0] == requested_sides[1]:
        raise InputError(
            "model_a_id and model_b_id are the same model. Specify two different models.",
            code="evaluation_models_identical",
        )
    judge_name = _resolve_judge_name(config, arena, evaluation.evaluation_method)
    judge_version = ""
    if judge_name != HUMAN_SOURCE:
        judge_version = load_arena_judge(catalog, config, arena, judge_name).version
        activate_judge_version(connection, arena.id, judge_name, judge_version, now)
    prompt = evaluation.to_prompt()
    prompt_id = save_prompts(transaction, arena, [prompt]).prompt_id_by_key[prompt.key]
    sides = assign_sides(catalog, prompt.key, requested_sides)
    task = NewTask(
        arena_id=arena.id,
        queue_name=SHARED_QUEUE_NAME,
        job=JOB_ADAPTER.dump_python(Job(judge_name, judge_version, [sides])),
        # Earlier than the tasks of any run, while evaluations keep their order of arrival.
        due_at=now / 2,
        prompt_id=prompt_id,
        battle_id=compute_battle_id(catalog, prompt_id, sides),
        swapped=sides != requested_sides,
    )
    [task_id] = insert_tasks(connection, [task], now)
    return task_id


def load_task(connection: Connection, arena: StoredArena, task_id: str) -> Task:
    """Return the state of the evaluation `task_id`. An expert's review overrides the verdict."""
    row = find_task_row(connection, arena.id, task_id)
    if row is None or row.battle_id is None:
        raise build_task_not_found_error(arena, task_id)
    if row.status in ("queued", "running"):
        return Task(task_id, row.status)
    job = JOB_ADAPTER.validate_python(row.job)
    review = get_review_outcome(connection, arena, row.battle_id)
    job_verdicts = [
        verdict
        for verdict in list_verdicts(connection, [row.battle_id])
        if (verdict.judge, verdict.judge_version) == (job.judge, job.judge_version)
    ]
    verdict = max(job_verdicts, key=lambda item: (item.is_current, item.created_at), default=None)

    def build_task(
        status: TaskStatus, winner: Winner | None = None, source: str | None = None
    ) -> Task:
        return Task(
            id=task_id,
            status=status,
            winner=_SWAPPED_WINNER.get(winner, winner) if row.swapped else winner,
            source=source,
            reason=verdict.reason if verdict else None,
            confidence=verdict.confidence if verdict else None,
            swapped=row.swapped,
            battle_id=row.battle_id,
            error=row.error if status == "failed" else None,
        )

    if review.winner:
        return build_task("done", review.winner, HUMAN_SOURCE)
    # If no rule applies, a tie is the expected result of `rules`, so the task does not wait for the
    # review. The review can still override it.
    is_expected_tie = (
        verdict is not None
        and verdict.doubt == "no_rule"
        and not _has_critical_prompt(connection, arena, row)
    )
    needs_human_vote = job.judge == HUMAN_SOURCE and row.status == "done"
    if (review.is_pending and not is_expected_tie) or needs_human_vote:
        return build_task("awaiting_review")
    if row.status == "done" and verdict:
        return build_task("done", verdict.winner, job.judge)
    return build_task("failed")


def build_task_not_found_error(arena: StoredArena, task_id: str) -> NotFoundError:
    """Return the error for a `task_id` that is not in `arena`."""
    return NotFoundError(
        "The arena {arena!r} has no task {task_id!r}.",
        code="task_not_found",
        arena=arena.name,
        task_id=task_id,
    )


def _has_critical_prompt(connection: Connection, arena: StoredArena, task: TaskRow) -> bool:
    assert task.prompt_id is not None
    [prompt] = load_prompts(connection, [task.prompt_id]).values()
    return arena.settings.review.is_critical(prompt.categories)


def _resolve_answer_key(catalog: Catalog, arena: StoredArena, model_name: str) -> AnswerKey:
    """Return the key of the first sample of the active model `model_name`."""
    version_by_name = {
        name: version
        for version in catalog.list_active_models(arena)
        for name in (version.key, version.name)
    }
    if model_name not in version_by_name:
        raise InputError(
            "The arena {arena!r} has no active model {model!r}. {suggestion}",
            code="evaluation_model_inactive",
            arena=arena.name,
            model=model_name,
            suggestion=format_suggestion(model_name, version_by_name),
        )
    return AnswerKey(version_by_name[model_name].version_id, 0)


def _resolve_judge_name(config: Config, arena: StoredArena, evaluation_method: str) -> str:
    """Map `llm_judge` and `rule_based` to a judge of `arena`, unless a judge has that name."""
    judge_names = list_judge_names(config, arena)
    if evaluation_method in judge_names:
        return evaluation_method
    if evaluation_method == "llm_judge":
        for name in judge_names:
            if config.judges.get(name, {}).get("kind") == "llm":
                return name
        raise InputError(
            'The arena {arena!r} has no judge with kind = "llm". Declare one in leitai.toml.',
            code="arena_has_no_llm_judge",
            arena=arena.name,
        )
    return "rules" if evaluation_method == "rule_based" else evaluation_method
