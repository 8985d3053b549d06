"""Estimates the battles, model calls, tokens and cost of a run."""

from dataclasses import dataclass, field
from typing import Final, NamedTuple

from sqlalchemy import Connection

from leitai.core.notes import NoteDetail, serialize_notes
from leitai.core.records import Model, Reply
from leitai.datasets.prompt_sets import hash_criteria
from leitai.judges import Judge
from leitai.runs.battle_matrix import BattleMatrix, PlannedBattle
from leitai.runs.judges import find_model_prices
from leitai.runtime.catalog import Catalog
from leitai.store.verdicts import list_verdicts

# Assumed sizes, because the replies do not exist yet.
_ESTIMATED_REPLY_TOKENS: Final = 300
_ESTIMATED_RUBRIC_TOKENS: Final = 200
# A typical ratio, unlike that of `estimate_token_count`, which overestimates to enforce a budget.
_BYTES_PER_TOKEN: Final = 4


@dataclass(frozen=True)
class Estimate:
    """The work that a run would do.

    Call counts are exact apart from retries, or an upper bound if battles are sampled. `tokens` and
    `cost` are approximate. `note_details` holds the code and parameters of each of `notes`.
    """

    battles: int
    new_battles: int
    answer_calls: int
    judge_calls: int
    calls: int
    tokens: int
    cost: float | None
    notes: list[str]
    note_details: list[NoteDetail] = field(default_factory=list)


class _EstimatedCall(NamedTuple):
    model: Model
    prompt_tokens: int


def compute_estimate(
    connection: Connection, matrix: BattleMatrix, judge: Judge, notes: list[str]
) -> Estimate:
    """Estimate the work in `matrix` whose results are not stored yet."""
    battle_limit = matrix.plan.request.battles
    battles = [battle for pair_battles in matrix.battles_by_pair for battle in pair_battles]
    new_battles = _filter_unjudged_battles(connection, matrix, battles)[:battle_limit]
    ungraded_answers = [
        (prompt_id, answer_key)
        for prompt_id, answer_keys in matrix.list_unpaired_answers().items()
        for answer_key in answer_keys
        if matrix.needs_grade(prompt_id, answer_key)
    ]
    required_answers = {
        *ungraded_answers,
        *((battle.prompt_id, key) for battle in new_battles for key in battle.answer_keys),
    }
    token_count_by_prompt_id = {
        prompt_id: len("".join(prompt.asked).encode()) // _BYTES_PER_TOKEN
        for prompt_id, prompt in matrix.prompt_by_id.items()
    }
    answer_calls = [
        _EstimatedCall(
            matrix.catalog.version_by_id[answer_key.version_id].model,
            token_count_by_prompt_id[prompt_id] + turn_index * _ESTIMATED_REPLY_TOKENS,
        )
        for prompt_id, answer_key in required_answers - matrix.answer_id_by_key.keys()
        for turn_index in range(len(matrix.prompt_by_id[prompt_id].turns))
    ]
    # A verdict sends two answers in each of the judge's calls. A grade sends one, in one call.
    judge_requests = [(battle.prompt_id, 2, judge.calls) for battle in new_battles]
    judge_requests += [(prompt_id, 1, judge.calls[:1]) for prompt_id, _ in ungraded_answers]
    judge_calls = [
        _EstimatedCall(
            model,
            _ESTIMATED_RUBRIC_TOKENS
            + token_count_by_prompt_id[prompt_id]
            + answer_count * _ESTIMATED_REPLY_TOKENS * len(matrix.prompt_by_id[prompt_id].turns),
        )
        for prompt_id, answer_count, models in judge_requests
        for model in models
    ]
    token_count, cost = _estimate_tokens_and_cost(matrix.catalog, answer_calls + judge_calls)
    return Estimate(
        battles=min(len(battles), battle_limit or len(battles)),
        new_battles=len(new_battles),
        answer_calls=len(answer_calls),
        judge_calls=len(judge_calls),
        calls=len(answer_calls) + len(judge_calls),
        tokens=token_count,
        cost=cost,
        notes=list(map(str, notes)),
        note_details=serialize_notes(notes),
    )


def _filter_unjudged_battles(
    connection: Connection, matrix: BattleMatrix, battles: list[PlannedBattle]
) -> list[PlannedBattle]:
    """Return the `battles` that have no reusable verdict. A superseded verdict is reusable too."""
    judge_key = matrix.plan.request.judge, matrix.plan.judge_version
    criteria_hash_by_prompt_id = {
        prompt_id: hash_criteria(prompt) for prompt_id, prompt in matrix.prompt_by_id.items()
    }
    judged_battle_ids = {
        verdict.battle_id
        for verdict in list_verdicts(connection, [battle.id for battle in battles])
        if verdict.winner and (verdict.judge, verdict.judge_version) == judge_key
        if verdict.criteria_hash == criteria_hash_by_prompt_id.get(verdict.prompt_id)
    }
    return [battle for battle in battles if battle.id not in judged_battle_ids]


def _estimate_tokens_and_cost(
    catalog: Catalog, calls: list[_EstimatedCall]
) -> tuple[int, float | None]:
    """Return the total tokens of `calls`, and their cost, which is None if no model has prices."""
    model_by_name = {call.model.name: call.model for call in calls}
    prices_by_model_name = {
        name: find_model_prices(catalog, model) for name, model in model_by_name.items()
    }
    token_count, costs = 0, []
    for model, prompt_tokens in calls:
        max_tokens = model.sampling.get("max_tokens") or _ESTIMATED_REPLY_TOKENS
        completion_tokens = min(_ESTIMATED_REPLY_TOKENS, max_tokens)
        token_count += prompt_tokens + completion_tokens
        if prices := prices_by_model_name[model.name]:
            reply = Reply("", prompt_tokens=prompt_tokens, completion_tokens=completion_tokens)
            costs.append(prices.compute_cost(reply) or 0)
    return token_count, sum(costs) if costs else None
