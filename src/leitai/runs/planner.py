"""Resolves a `RunRequest` to a `RunPlan`: the prompts, the model versions and their pairs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any, Final

from pydantic import BaseModel, ConfigDict, Field
from sqlalchemy import Connection

from leitai.core.digest import digest
from leitai.core.errors import InputError, TooLargeError
from leitai.core.notes import Note
from leitai.core.records import Prompt
from leitai.core.text import format_suggestion
from leitai.datasets.answers import build_pending_answer_notes
from leitai.datasets.prompt_sets import TRICKY_SET_NAME
from leitai.judges import Grader, Judge
from leitai.runs.spec import GateSpec, RunRequest
from leitai.runtime.catalog import Catalog, StoredArena, StoredModelVersion
from leitai.store.answers import AnswerRow, list_answers
from leitai.store.prompts import list_prompt_set_members, list_prompt_sets, load_prompts

MAX_RUN_BATTLES: Final = 2_000_000
_COMPARED_SAMPLING_KEYS: Final = ("temperature", "top_p", "max_tokens")


class RunPlan(BaseModel):
    """Everything that a worker needs to execute a run. Models are identified by version id.

    It is stored as JSON in `runs.plan`, so each field's alias, or else its name, is a stored key.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    request: RunRequest
    judge_version: str = Field(alias="version")
    prompt_ids: list[int]
    """In a pseudorandom order that depends only on the prompts' text."""
    models: list[int]
    callable_version_ids: list[int] = Field(alias="asked")
    """The models that the run may call. The others compete with their stored answers."""
    pairs: list[tuple[int, int]]
    first_sample: int
    """The sample index of the first answer that each callable model generates for a prompt."""
    grading: bool
    """Whether answers are also graded against their prompt's expectation."""
    gate: GateSpec | None = None
    """If set, the run stops as soon as the gate reaches a decision."""


def get_run_sampling(version: StoredModelVersion) -> dict[str, Any]:
    """Return the sampling settings of `version` in a run, where `temperature` defaults to 0."""
    return {"temperature": 0.0, **version.model.sampling}


def build_run_plan(
    connection: Connection,
    catalog: Catalog,
    arena: StoredArena,
    request: RunRequest,
    judge: Judge,
    gate: GateSpec | None = None,
) -> tuple[RunPlan, dict[int, Prompt], list[Note]]:
    """Return the plan for `request`, its prompts by id, and notes for the user."""
    prompt_by_id = load_prompts(connection, _select_prompt_ids(connection, arena, request))
    stored_answers = list_answers(connection, prompt_by_id, include_body=False)
    versions, callable_versions = _select_model_versions(catalog, arena, request, stored_answers)
    grading = (
        isinstance(judge, Grader)
        and gate is None
        and request.battles is None
        and any(prompt.expectation for prompt in prompt_by_id.values())
    )
    if len(versions) < (1 if grading else 2):
        raise InputError(
            "A run needs two models that can be called or have answers to these prompts; found "
            "[{models}]. Add models to leitai.toml, or import their answers.{hint}",
            code="run_needs_two_models",
            models=[version.name for version in versions],
            hint=_format_pending_answer_hint(connection, arena),
        )
    pairs = [
        (first.version_id, second.version_id)
        for first, second in combinations(versions, 2)
        if request.baseline in (None, first.name, first.key, second.name, second.key)
    ]
    if (battle_count := len(pairs) * len(prompt_by_id) * request.samples) > MAX_RUN_BATTLES:
        raise TooLargeError(
            "This run has up to {battle_count:,} battles; the limit is {limit:,}. "
            "Set a baseline, select fewer models, or split the prompt set.",
            code="run_too_large",
            battle_count=battle_count,
            limit=MAX_RUN_BATTLES,
        )
    callable_version_ids = [version.version_id for version in callable_versions]
    skipped_samples = [
        answer.sample
        for answer in stored_answers
        if answer.version_id in callable_version_ids and request.fresh
    ]
    plan = RunPlan(
        request=request,
        judge_version=judge.version,
        prompt_ids=sorted(prompt_by_id, key=lambda prompt_id: prompt_by_id[prompt_id].key),
        models=[version.version_id for version in versions],
        callable_version_ids=callable_version_ids,
        pairs=pairs,
        first_sample=max(skipped_samples, default=-1) + 1,
        grading=grading,
        gate=gate,
    )
    notes = [
        *_build_missing_answer_notes(
            versions, callable_versions, stored_answers, len(prompt_by_id)
        ),
        *_build_sampling_notes(request, versions, callable_versions, stored_answers),
    ]
    return plan, prompt_by_id, notes


def _select_prompt_ids(connection: Connection, arena: StoredArena, request: RunRequest) -> set[int]:
    """Return the prompt ids of `request.prompt_set`.

    Without a set, return the prompts that have imported answers or, if none has, the prompts of
    every set except `tricky`.
    """
    set_name = request.prompt_set
    members = list_prompt_set_members(connection, arena.id, set_name)
    if set_name and not members:
        stored_set_names = (row.name for row in list_prompt_sets(connection, arena.id))
        raise InputError(
            "There is no prompt set {prompt_set!r}. {suggestion}",
            code="run_prompt_set_unknown",
            prompt_set=set_name,
            suggestion=format_suggestion(set_name, {TRICKY_SET_NAME, *stored_set_names}),
        )
    prompt_ids = {
        member.prompt_id for member in members if set_name or member.set_name != TRICKY_SET_NAME
    }
    if not prompt_ids:
        raise InputError(
            "No prompts are stored yet. Specify a prompt set, or store one with "
            "`leitai import`.{hint}",
            code="run_has_no_prompts",
            hint=_format_pending_answer_hint(connection, arena),
        )
    if set_name is None:
        stored_answers = list_answers(connection, prompt_ids, include_body=False)
        answered_prompt_ids = {row.prompt_id for row in stored_answers if row.origin == "import"}
        return answered_prompt_ids or prompt_ids
    return prompt_ids


def _format_pending_answer_hint(connection: Connection, arena: StoredArena) -> str:
    """Return the notes on answers without a prompt as a suffix for an error message, or ""."""
    return "".join(f" {note}" for note in build_pending_answer_notes(connection, arena))


def _select_model_versions(
    catalog: Catalog, arena: StoredArena, request: RunRequest, stored_answers: Sequence[AnswerRow]
) -> tuple[list[StoredModelVersion], list[StoredModelVersion]]:
    """Return the model versions that compete, and those among them that the run may call."""
    active_ids = {version.version_id for version in catalog.list_active_models(arena)}
    imported_ids = {answer.version_id for answer in stored_answers if answer.origin == "import"}
    eligible_ids = active_ids | {answer.version_id for answer in stored_answers}
    eligible_version_by_name = {
        name: version
        for name, version in catalog.version_by_name.items()
        if version.version_id in eligible_ids
    }
    requested_names = [*request.models, *filter(None, [request.baseline])]
    for name in requested_names:
        if name not in eligible_version_by_name:
            raise _build_ineligible_model_error(arena, name, list(eligible_version_by_name))
    uses_imports_only = bool(imported_ids) and request.prompt_set is None
    selected_ids = {eligible_version_by_name[name].version_id for name in requested_names}
    if not request.models:
        current_ids = {
            version.version_id
            for version in eligible_version_by_name.values()
            if version.is_current and version.state == "active"
        }
        default_ids = imported_ids if uses_imports_only else imported_ids | active_ids
        selected_ids |= current_ids & default_ids
    versions = sorted(
        (catalog.version_by_id[version_id] for version_id in selected_ids),
        key=lambda version: (version.key, version.version_number),
    )
    callable_ids = active_ids - imported_ids if uses_imports_only else active_ids
    return versions, [version for version in versions if version.version_id in callable_ids]


def _build_ineligible_model_error(
    arena: StoredArena, name: str, eligible_names: list[str]
) -> InputError:
    if not eligible_names:
        return InputError(
            "The arena {arena!r} has no model {model!r} that can be called or has answers to "
            "these prompts. Add it to leitai.toml, or import its answers.",
            code="run_has_no_eligible_models",
            arena=arena.name,
            model=name,
        )
    return InputError(
        "The arena {arena!r} has no model {model!r} that can be called or has answers to these "
        "prompts. {suggestion}",
        code="run_model_ineligible",
        arena=arena.name,
        model=name,
        suggestion=format_suggestion(name, eligible_names),
    )


def _build_missing_answer_notes(
    versions: Sequence[StoredModelVersion],
    callable_versions: Sequence[StoredModelVersion],
    stored_answers: Sequence[AnswerRow],
    prompt_count: int,
) -> list[Note]:
    """Return a note for each model that lacks answers and that the run may not call."""
    prompt_ids_by_version_id: dict[int, set[int]] = defaultdict(set)
    for answer in stored_answers:
        prompt_ids_by_version_id[answer.version_id].add(answer.prompt_id)
    return [
        Note(
            "{model} has answers to only {answered_count:,} of the {prompt_count:,} "
            "{prompt_count:prompt|prompts}.",
            code="run_model_lacks_answers",
            model=version.name,
            answered_count=answered_count,
            prompt_count=prompt_count,
        )
        for version in versions
        if version not in callable_versions
        if (answered_count := len(prompt_ids_by_version_id[version.version_id])) < prompt_count
    ]


def _build_sampling_notes(
    request: RunRequest,
    versions: Sequence[StoredModelVersion],
    callable_versions: Sequence[StoredModelVersion],
    stored_answers: Sequence[AnswerRow],
) -> list[Note]:
    """Return notes on sampling settings that differ between models, or make samples identical."""
    version_samplings = _list_version_samplings(versions, callable_versions, stored_answers)
    notes = []
    for setting in _COMPARED_SAMPLING_KEYS:
        model_values = {
            (version.name, sampling[setting])
            for version, sampling in version_samplings
            if sampling.get(setting) is not None
        }
        distinct_models = {model for model, _ in model_values}
        distinct_values = {value for _, value in model_values}
        if len(distinct_models) > 1 and len(distinct_values) > 1:
            notes.append(
                Note(
                    "The answers were generated with different sampling settings. "
                    "{setting}: {values}.",
                    code="run_sampling_differs",
                    setting=setting,
                    values=[f"{model} {value}" for model, value in sorted(model_values, key=str)],
                )
            )
    if request.samples > 1 and any(
        not get_run_sampling(version)["temperature"] for version in callable_versions
    ):
        notes.append(
            Note(
                "At temperature 0, a model's samples are nearly identical. Set the models' "
                "temperature above 0.",
                code="run_samples_at_zero_temperature",
            )
        )
    return notes


def _list_version_samplings(
    versions: Sequence[StoredModelVersion],
    callable_versions: Sequence[StoredModelVersion],
    stored_answers: Sequence[AnswerRow],
) -> list[tuple[StoredModelVersion, Mapping[str, Any]]]:
    """Return each version with each distinct sampling that its answers used or will use."""
    requested_sampling_by_version_id = {
        version.version_id: get_run_sampling(version) for version in versions if version.settings
    }
    distinct_answers = {
        (answer.version_id, answer.origin, str(answer.sampling)): answer
        for answer in stored_answers
    }.values()
    samplings_by_version_id: dict[int, dict[str, Mapping[str, Any]]] = defaultdict(dict)
    generated_version_ids = set()
    for answer in distinct_answers:
        requested_sampling = {}
        if answer.origin == "run":
            generated_version_ids.add(answer.version_id)
            requested_sampling = requested_sampling_by_version_id.get(answer.version_id, {})
        # If the run requested a setting that the answer lacks, the provider rejected it.
        sampling = {**dict.fromkeys(requested_sampling, "default"), **answer.sampling}
        samplings_by_version_id[answer.version_id][digest(sampling)] = sampling
    return [
        (version, used_sampling)
        for version in versions
        for used_sampling in samplings_by_version_id[version.version_id].values()
    ] + [
        (version, get_run_sampling(version))
        for version in callable_versions
        if version.version_id not in generated_version_ids
    ]
