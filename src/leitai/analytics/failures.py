"""Each model's rate of answers that fail their prompt's expectation, as on the `tricky` set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from leitai.runtime.catalog import StoredArena, load_catalog
from leitai.runtime.datastore import Transaction
from leitai.store.answers import load_answer_bodies
from leitai.store.battles import ANSWER_ADAPTER
from leitai.store.prompts import load_prompts
from leitai.store.verdicts import CurrentGradeRow, list_current_grades


@dataclass(frozen=True)
class FailureRate:
    """The failure rate on prompts of the category `kind`, or on all prompts if `kind` is null."""

    kind: str | None
    graded: int
    failed: int
    rate: float


@dataclass(frozen=True)
class Failure:
    """An answer that did not meet its prompt's expectation, with the judge's reason."""

    kind: str
    prompt: str
    expectation: str
    answer: str
    reason: str


@dataclass(frozen=True)
class ModelFailures:
    """One judge's grades of a model's latest answer to each prompt."""

    model: str
    judge: str
    overall: FailureRate
    kinds: list[FailureRate]
    failures: list[Failure]


def list_model_failures(
    transaction: Transaction,
    arena: StoredArena,
    model: str | None = None,
    judge: str | None = None,
) -> list[ModelFailures]:
    """Return the failures of each graded model, ordered by judge and then by ascending rate.

    `model` and `judge`, if given, restrict the result to that model and that judge.
    """
    connection = transaction.connection
    grades = list_current_grades(connection, arena.id)
    catalog = load_catalog(connection, transaction.catalog)
    # By model and judge, then by prompt id. A later sample overwrites an earlier one.
    latest_grades: dict[tuple[str, str], dict[int, CurrentGradeRow]] = defaultdict(dict)
    for grade in grades:
        model_name = catalog.rated_name_by_version_id[grade.version_id]
        if model in (None, model_name) and judge in (None, grade.judge):
            latest_grades[model_name, grade.judge][grade.prompt_id] = grade
    reports = [
        _build_model_failures(connection, model_name, judge_name, [*grade_by_prompt_id.values()])
        for (model_name, judge_name), grade_by_prompt_id in latest_grades.items()
    ]
    return sorted(reports, key=lambda report: (report.judge, report.overall.rate, report.model))


def _build_model_failures(
    connection: Connection, model: str, judge: str, grades: Sequence[CurrentGradeRow]
) -> ModelFailures:
    rates = [
        _compute_failure_rate(kind, [grade for grade in grades if _get_prompt_kind(grade) == kind])
        for kind in sorted(set(map(_get_prompt_kind, grades)))
    ]
    failed_grades = sorted(
        (grade for grade in grades if not grade.passed),
        key=lambda grade: (_get_prompt_kind(grade), grade.prompt_id),
    )
    prompt_by_id = load_prompts(connection, {grade.prompt_id for grade in failed_grades})
    body_by_answer_id = load_answer_bodies(connection, {grade.answer_id for grade in failed_grades})
    failures = [
        Failure(
            kind=_get_prompt_kind(grade),
            prompt="\n\n".join(prompt_by_id[grade.prompt_id].turns),
            expectation=prompt_by_id[grade.prompt_id].expectation or "",
            answer=ANSWER_ADAPTER.validate_python(body_by_answer_id[grade.answer_id]).text,
            reason=grade.reason,
        )
        for grade in failed_grades
    ]
    return ModelFailures(model, judge, _compute_failure_rate(None, grades), rates, failures)


def _get_prompt_kind(grade: CurrentGradeRow) -> str:
    return grade.category or "other"


def _compute_failure_rate(kind: str | None, grades: Sequence[CurrentGradeRow]) -> FailureRate:
    failed_count = sum(not grade.passed for grade in grades)
    return FailureRate(kind, len(grades), failed_count, failed_count / len(grades))
