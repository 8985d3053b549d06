"""Estimates, submits and executes runs on an open site. `leitai run` calls these functions."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leitai.config.section import parse_section
from leitai.core.errors import LeitaiError
from leitai.core.notes import Note
from leitai.core.records import Prompt
from leitai.datasets.prompt_sets import TRICKY_SET_NAME, derive_prompt_set_name
from leitai.rating.leaderboard import Leaderboard
from leitai.rating.options import RankOptions
from leitai.rating.selection import list_sources
from leitai.runs import lifecycle
from leitai.runs.estimate import Estimate
from leitai.runs.foreground import ProgressCallback, run_in_foreground
from leitai.runs.lifecycle import Run
from leitai.runs.spec import GateSpec, RunRequest, RunSpec
from leitai.runtime.site import Site
from leitai.votes.leaderboard import compute_arena_leaderboard
from leitai.votes.snapshots import VoteLogCache


@dataclass(frozen=True)
class RunResult:
    """An ended run with the leaderboard of its judge."""

    run: Run
    leaderboard: Leaderboard | None
    """None if the judge has no votes in the arena."""


def build_run_request(
    site: Site,
    options: Mapping[str, object],
    prompts_path: Path | None = None,
    *,
    tricky: bool = False,
) -> RunRequest:
    """Validate `options`, which are the fields of `RunRequest` other than `prompt_set`.

    The prompt set is named after `prompts_path`, or is the built-in one with `tricky`. With
    neither, the run uses the imported prompts.
    """
    prompt_set = TRICKY_SET_NAME if tricky else None
    if prompts_path:
        prompt_set = derive_prompt_set_name(site.config_directory, prompts_path)
    return parse_section(RunRequest, {**options, "prompt_set": prompt_set})


def estimate_run(
    site: Site, arena_name: str, request: RunRequest, prompts: Sequence[Prompt] | None = None
) -> Estimate:
    """Estimate the work of `request` on `prompts`. Nothing is stored, and no model is called."""
    arena, spec = site.datastore.catalog.get_arena(arena_name), RunSpec(request, prompts)
    with site.datastore.begin_transaction() as transaction:
        return lifecycle.estimate_run(transaction, site.config, arena, spec)


def submit_run(
    site: Site, arena_name: str, request: RunRequest, prompts: Sequence[Prompt] | None = None
) -> str:
    """Queue a run of `request` on `prompts` for the shared workers, and return its id."""
    arena, spec = site.datastore.catalog.get_arena(arena_name), RunSpec(request, prompts)
    with site.datastore.begin_transaction() as transaction:
        return lifecycle.start_run(transaction, site.config, arena, spec)


def execute_run(
    site: Site,
    arena_name: str,
    request: RunRequest,
    prompts: Sequence[Prompt] | None = None,
    *,
    gate: GateSpec | None = None,
    on_progress: ProgressCallback | None = None,
) -> Run:
    """Execute a run of `request` on `prompts` in this process, and return it once it has ended.

    With `gate`, the run stops as soon as the gate has a decision. A run that fails or exhausts its
    budget is returned too; see `describe_incomplete_run`. Ctrl+C raises a `LeitaiError`.
    """
    arena = site.datastore.catalog.get_arena(arena_name)
    spec = RunSpec(request, prompts, gate, foreground=True)
    try:
        return asyncio.run(
            run_in_foreground(
                site.datastore, site.config, site.environment, arena, spec, on_progress
            )
        )
    except KeyboardInterrupt:
        raise LeitaiError(
            "Interrupted. Run the command again to resume.", code="run_interrupted"
        ) from None


def execute_and_rank_run(
    site: Site,
    arena_name: str,
    request: RunRequest,
    prompts: Sequence[Prompt] | None = None,
    *,
    on_progress: ProgressCallback | None = None,
) -> RunResult:
    """Call `execute_run`, then compute the leaderboard from all votes of the run's judge."""
    run = execute_run(site, arena_name, request, prompts, on_progress=on_progress)
    snapshot = VoteLogCache(site.datastore, arena_name).get_snapshot()
    if request.judge not in list_sources(snapshot.votes):
        return RunResult(run, None)
    return RunResult(run, compute_arena_leaderboard(snapshot, RankOptions(judge=request.judge)))


def describe_incomplete_run(run: Run) -> Note | None:
    """Return the reason why the ended `run` is incomplete, or None if its status is `done`."""
    if run.status == "done":
        return None
    if run.error and run.status in ("failed", "stopped"):
        return Note(
            "The run is incomplete. {error}. Run the command again to resume.",
            code="run_ended_with_error",
            error=run.error.rstrip(". "),
        )
    return Note(
        "The run is incomplete: its status is {status}. Run the command again to resume.",
        code="run_ended_early",
        status=run.status,
    )
