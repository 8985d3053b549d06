"""Selects the evidence for a gate, which is one source's stored votes on two models."""

from collections.abc import Collection, Mapping

import polars as pl
from sqlalchemy import Connection

from leitai.core.errors import InputError, LeitaiError
from leitai.core.text import format_suggestion
from leitai.core.votes import HUMAN_SOURCE, ExclusionReason
from leitai.rating.gate import GateResult, evaluate_gate
from leitai.rating.selection import filter_by_source
from leitai.runs.battle_matrix import RunState
from leitai.runs.planner import RunPlan
from leitai.runs.spec import GateSpec
from leitai.runtime.datastore import Datastore
from leitai.store.prompts import load_prompts
from leitai.store.runs import find_planned_run
from leitai.store.verdicts import list_verdicts_between_versions
from leitai.votes.snapshots import ArenaSnapshot, VoteLogCache


def list_gate_sources(connection: Connection, snapshot: ArenaSnapshot, gate: GateSpec) -> list[str]:
    """Return the sources with votes or verdicts on the gate's models: `human` and judges' names."""
    votes = _filter_gate_votes(snapshot, gate)
    if "source" in votes:
        vote_sources = {source or HUMAN_SOURCE for source in votes["source"].unique()}
    else:
        vote_sources = {HUMAN_SOURCE} if len(votes) else set()
    verdicts = list_verdicts_between_versions(
        connection, snapshot.arena.id, *_get_gate_version_ids(snapshot, gate)
    )
    return sorted(vote_sources | {verdict.judge for verdict in verdicts})


def evaluate_gate_from_votes(
    connection: Connection, snapshot: ArenaSnapshot, gate: GateSpec, source: str
) -> GateResult:
    """Evaluate `gate` on every stored vote of `source` between its two models."""
    votes = filter_by_source(_filter_gate_votes(snapshot, gate), source)
    verdicts = list_verdicts_between_versions(
        connection, snapshot.arena.id, *_get_gate_version_ids(snapshot, gate)
    )
    prompt_ids = {verdict.prompt_id for verdict in verdicts if verdict.judge == source}
    categories_by_prompt_key = {
        prompt.key: prompt.categories for prompt in load_prompts(connection, prompt_ids).values()
    }
    if len(votes) or categories_by_prompt_key:
        prompt_categories = {name for names in categories_by_prompt_key.values() for name in names}
        vote_categories = set(votes.get_column("category", default=[]))
        validate_gate_categories(gate, prompt_categories | vote_categories)
    return _evaluate_gate(votes, gate, categories_by_prompt_key, planned_prompt_count=None)


def evaluate_gate_from_run_state(
    state: RunState, scheduled_count: int, snapshot: ArenaSnapshot
) -> GateResult:
    """Evaluate the run's gate on the first `scheduled_count` battles of its only pair."""
    assert state.plan.gate
    [battles] = state.battles_by_pair
    scheduled_battles = battles[:scheduled_count]
    positions = [
        verdict.position
        for battle in scheduled_battles
        if (verdict := state.verdict_by_battle_id.get(battle.id)) and verdict.position
    ]
    votes = snapshot.votes.filter(pl.col("position").is_in(positions))
    prompts = (state.prompt_by_id[battle.prompt_id] for battle in scheduled_battles)
    categories_by_prompt_key = {prompt.key: prompt.categories for prompt in prompts}
    planned_prompt_count = len({battle.prompt_id for battle in battles})
    return _evaluate_gate(votes, state.plan.gate, categories_by_prompt_key, planned_prompt_count)


def evaluate_gate_for_run(datastore: Datastore, arena_name: str, run_id: str) -> GateResult:
    """Evaluate the gate of the ended run `run_id`, or raise if its battles are incomplete."""
    snapshot = VoteLogCache(datastore, arena_name).get_snapshot()
    with datastore.connect() as transaction:
        planned_run = find_planned_run(transaction.connection, run_id)
        assert planned_run is not None
        state = RunState(transaction, snapshot.arena, RunPlan.model_validate(planned_run.plan))
    [scheduled_count] = planned_run.scheduled_counts or [0]
    has_missing_verdicts = any(
        battle.id not in state.verdict_by_battle_id
        for battle in state.battles_by_pair[0][:scheduled_count]
    )
    # Battles that failed are not a random sample, so omitting them would bias the decision.
    if (
        has_missing_verdicts
        or planned_run.run.status not in ("done", "failed")
        or not scheduled_count
    ):
        raise LeitaiError(
            "The gate has no decision, because its battles are incomplete. "
            "Run the command again to resume.",
            code="gate_battles_incomplete",
        )
    return evaluate_gate_from_run_state(state, scheduled_count, snapshot)


def validate_gate_categories(gate: GateSpec, prompt_categories: Collection[str | None]) -> None:
    """Reject a category of `gate` that is not in `prompt_categories`, since it has no evidence."""
    valid_categories = list(filter(None, prompt_categories))
    for category in gate.categories:
        if not valid_categories:
            raise InputError(
                "No prompt of these battles is in the category {category!r}. "
                "None of them has a category.",
                code="gate_prompts_uncategorized",
                category=category,
            )
        if category not in valid_categories:
            raise InputError(
                "No prompt of these battles is in the category {category!r}. {suggestion}",
                code="gate_category_unknown",
                category=category,
                suggestion=format_suggestion(category, valid_categories),
            )


def _get_gate_version_ids(snapshot: ArenaSnapshot, gate: GateSpec) -> tuple[list[int], list[int]]:
    """Return the version ids that are rated as the candidate, and those rated as the baseline."""
    rated_names = snapshot.catalog.rated_name_by_version_id.items()
    return (
        [version_id for version_id, name in rated_names if name == gate.candidate],
        [version_id for version_id, name in rated_names if name == gate.baseline],
    )


def _filter_gate_votes(snapshot: ArenaSnapshot, gate: GateSpec) -> pl.DataFrame:
    """Return the votes between the gate's models, without the superseded ones."""
    candidate_ids, baseline_ids = _get_gate_version_ids(snapshot, gate)
    version_ids = candidate_ids + baseline_ids
    votes = snapshot.votes.filter(
        pl.col("version_a").is_in(version_ids), pl.col("version_b").is_in(version_ids)
    )
    if "excluded" not in votes:
        return votes
    return votes.filter(pl.col("excluded").ne_missing(ExclusionReason.SUPERSEDED))


def _evaluate_gate(
    votes: pl.DataFrame,
    gate: GateSpec,
    categories_by_prompt_key: Mapping[str, Collection[str]],
    planned_prompt_count: int | None,
) -> GateResult:
    return evaluate_gate(
        votes,
        gate.candidate,
        gate.baseline,
        margin=gate.margin,
        categories=gate.categories,
        planned_prompt_count=planned_prompt_count,
        categories_by_prompt=categories_by_prompt_key,
    )
