"""Decides a gate on an open site, from stored votes or a new run. `leitai gate` calls this."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from sqlalchemy import Connection

from leitai.api.runs import build_run_request, describe_incomplete_run, execute_run
from leitai.config.file import Config
from leitai.core.errors import InputError
from leitai.core.notes import Note
from leitai.core.votes import HUMAN_SOURCE
from leitai.formats.contents import read_prompts
from leitai.rating.gate import DEFAULT_MARGIN, GateResult, compute_win_rate_threshold
from leitai.runs.foreground import ProgressCallback
from leitai.runs.gate import evaluate_gate_for_run, evaluate_gate_from_votes, list_gate_sources
from leitai.runs.judges import load_arena_judge
from leitai.runs.spec import GateSpec
from leitai.runtime.catalog import Catalog, StoredArena
from leitai.runtime.site import Site
from leitai.store.verdicts import load_judge_versions
from leitai.votes.snapshots import VoteLogCache

type NoteCallback = Callable[[Note], None]


@dataclass(frozen=True)
class GateRequest:
    """The options of `leitai gate`. Construction validates those that need no store."""

    candidate: str
    baseline: str
    judge: str | None = None
    """The source whose votes decide. By default, the only source there is, or else `human`."""
    margin: float = DEFAULT_MARGIN
    categories: tuple[str, ...] = ()
    prompts_path: Path | None = None
    """A prompt set to decide on, instead of all stored votes."""
    run_options: Mapping[str, object] = field(default_factory=dict)
    """Fields of `RunRequest`, such as `max_calls`, that apply if battles have to be judged."""

    def __post_init__(self) -> None:
        compute_win_rate_threshold(self.margin)  # Raises if the margin is invalid.
        if self.prompts_path and self.judge in (None, HUMAN_SOURCE):
            raise InputError(
                "--prompts requires a judge other than human. Add --judge NAME.",
                code="gate_prompts_need_judge",
            )


@dataclass(frozen=True)
class GateReport:
    """A gate's result, and the source whose votes decided it: `human` or a judge's name."""

    result: GateResult
    source: str


def decide_gate(
    site: Site,
    arena_name: str,
    request: GateRequest,
    *,
    on_progress: ProgressCallback | None = None,
    on_note: NoteCallback = lambda _: None,
) -> GateReport:
    """Decide whether the candidate of `request` is worse than its baseline.

    The stored votes decide, unless `request` has a prompt set or its judge has not compared the two
    models yet. Then a run is executed in this process and reported to `on_progress`. `on_note`
    receives each note for the user as it arises, since an error may follow it.
    """
    gate = _resolve_gate_spec(site.datastore.catalog, request)
    if not request.prompts_path and (
        report := _decide_from_stored_votes(site, arena_name, gate, request.judge, on_note)
    ):
        return report
    run_options = {
        **request.run_options,
        "judge": request.judge,
        "models": [gate.candidate, gate.baseline],
    }
    run_request = build_run_request(site, run_options, request.prompts_path)
    prompts = read_prompts(request.prompts_path) if request.prompts_path else None
    run = execute_run(site, arena_name, run_request, prompts, gate=gate, on_progress=on_progress)
    if note := describe_incomplete_run(run):
        on_note(note)
    return GateReport(evaluate_gate_for_run(site.datastore, arena_name, run.id), run_request.judge)


def _resolve_gate_spec(catalog: Catalog, request: GateRequest) -> GateSpec:
    """Resolve the models of `request` to the names under which they are rated."""
    candidate, baseline = (
        catalog.rated_name_by_version_id[catalog.get_model_version(name).version_id]
        for name in (request.candidate, request.baseline)
    )
    if candidate == baseline:
        raise InputError(
            "{model!r} is both candidate and baseline. Specify two different models.",
            code="gate_models_identical",
            model=candidate,
        )
    return GateSpec(candidate, baseline, request.margin, request.categories)


def _decide_from_stored_votes(
    site: Site, arena_name: str, gate: GateSpec, judge: str | None, on_note: NoteCallback
) -> GateReport | None:
    """Evaluate `gate` on stored votes, or return None if `judge` has not compared its models."""
    snapshot = VoteLogCache(site.datastore, arena_name).get_snapshot()
    with site.datastore.connect() as transaction:
        connection = transaction.connection
        sources = list_gate_sources(connection, snapshot, gate)
        source = _select_source(sources, judge, on_note)
        if source != HUMAN_SOURCE and source not in sources:
            return None
        if source in site.config.judges:
            _require_unchanged_judge(
                connection, transaction.catalog, site.config, snapshot.arena, source
            )
        return GateReport(evaluate_gate_from_votes(connection, snapshot, gate, source), source)


def _select_source(sources: list[str], judge: str | None, on_note: NoteCallback) -> str:
    """Return `judge` if it is set, else the only one of `sources`, else `human`."""
    if judge is None and len(sources) > 1:
        if HUMAN_SOURCE not in sources:
            raise InputError(
                "Several judges have compared these models ({judges}), and their votes are never "
                "pooled. Select one with --judge.",
                code="gate_judge_ambiguous",
                judges=sources,
            )
        on_note(
            Note(
                "Only human votes are used. Add --judge NAME to use a judge's votes instead.",
                code="gate_uses_human_votes",
            )
        )
    return judge or (sources[0] if len(sources) == 1 else HUMAN_SOURCE)


def _require_unchanged_judge(
    connection: Connection, catalog: Catalog, config: Config, arena: StoredArena, judge: str
) -> None:
    """Raise if the configured version of `judge` is not the one that gave the stored verdicts."""
    configured_version = load_arena_judge(catalog, config, arena, judge).version
    stored_version = load_judge_versions(connection, arena.id).get(judge, configured_version)
    if stored_version != configured_version:
        raise InputError(
            "The judge {judge!r} has changed since its verdicts were stored. "
            "Add --prompts, or repeat the run.",
            code="gate_judge_changed",
            judge=judge,
        )
