"""Enumerates a run's battles: each model's answers to each prompt, and how they are paired."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from leitai.battles.sides import AnswerKey, assign_sides, compute_battle_id
from leitai.runs.jobs import Job
from leitai.runs.planner import RunPlan
from leitai.runtime.catalog import StoredArena, load_catalog
from leitai.runtime.datastore import Transaction
from leitai.store.answers import list_answers
from leitai.store.prompts import load_prompts
from leitai.store.verdicts import list_current_verdicts, list_grade_keys


class PlannedBattle(NamedTuple):
    """A battle that may not be stored yet. `answer_keys` are not assigned to sides."""

    id: str
    prompt_id: int
    answer_keys: tuple[AnswerKey, AnswerKey]


class BattleMatrix:
    """Every possible battle of `plan`, from a snapshot of the stored prompts and answers.

    Construction and `battle_count` do no work per battle, so they may run under the write lock.
    `battles_by_pair` does.
    """

    def __init__(self, transaction: Transaction, plan: RunPlan) -> None:
        connection = transaction.connection
        self.plan = plan
        self.catalog = load_catalog(connection, transaction.catalog)
        self.prompt_by_id = load_prompts(connection, plan.prompt_ids)
        stored_answers = list_answers(connection, plan.prompt_ids, include_body=False)
        self.answer_id_by_key = {
            (answer.prompt_id, AnswerKey(answer.version_id, answer.sample)): answer.id
            for answer in stored_answers
        }
        self._grade_keys = list_grade_keys(connection, plan.prompt_ids) if plan.grading else set()
        self._stored_answer_keys: dict[tuple[int, int], list[AnswerKey]] = defaultdict(list)
        for answer in stored_answers:
            if answer.origin == "import" or answer.sample < plan.request.samples:
                self._stored_answer_keys[answer.prompt_id, answer.version_id].append(
                    AnswerKey(answer.version_id, answer.sample)
                )
        samples = range(plan.first_sample, plan.first_sample + plan.request.samples)
        self._requested_answer_keys = {
            version_id: [AnswerKey(version_id, sample) for sample in samples]
            for version_id in plan.callable_version_ids
        }

    @cached_property
    def battles_by_pair(self) -> list[list[PlannedBattle]]:
        """The battles of each pair in `plan.pairs`, in the order of `plan.prompt_ids`."""
        return [
            [
                PlannedBattle(
                    compute_battle_id(self.catalog, prompt_id, answer_keys), prompt_id, answer_keys
                )
                for prompt_id in self.plan.prompt_ids
                for answer_keys in _pair_answer_keys(
                    self.list_answer_keys(prompt_id, first_id),
                    self.list_answer_keys(prompt_id, second_id),
                )
            ]
            for first_id, second_id in self.plan.pairs
        ]

    @cached_property
    def battle_count(self) -> int:
        """The number of battles. Prompts with equal answer counts are counted in one step."""
        version_ids = self.plan.models
        prompt_count_by_answer_counts = Counter(
            tuple(len(self.list_answer_keys(prompt_id, version_id)) for version_id in version_ids)
            for prompt_id in self.plan.prompt_ids
        )
        total = 0
        for answer_counts, prompt_count in prompt_count_by_answer_counts.items():
            count_by_version_id = dict(zip(version_ids, answer_counts, strict=True))
            total += prompt_count * sum(
                _count_battles(count_by_version_id[first_id], count_by_version_id[second_id])
                for first_id, second_id in self.plan.pairs
            )
        return total

    def list_answer_keys(self, prompt_id: int, version_id: int) -> list[AnswerKey]:
        """Return the answers with which the model `version_id` competes on `prompt_id`."""
        return self._requested_answer_keys.get(version_id) or self._stored_answer_keys.get(
            (prompt_id, version_id), []
        )

    def needs_grade(self, prompt_id: int, answer_key: AnswerKey) -> bool:
        """Return whether the answer has yet to be graded against its prompt's expectation."""
        answer_id = self.answer_id_by_key.get((prompt_id, answer_key))
        grade_key = answer_id, self.plan.request.judge, self.plan.judge_version
        is_gradable = self.plan.grading and bool(self.prompt_by_id[prompt_id].expectation)
        return is_gradable and grade_key not in self._grade_keys

    def list_unpaired_answers(self) -> dict[int, list[AnswerKey]]:
        """Return, by prompt id, the answers that need a grade or that no battle would score."""
        paired_answers = {
            (battle.prompt_id, answer_key)
            for battles in self.battles_by_pair
            for battle in battles
            for answer_key in battle.answer_keys
        }
        answer_keys_by_prompt_id = defaultdict(list)
        for prompt_id in self.plan.prompt_ids:
            for version_id in self.plan.models:
                for answer_key in self.list_answer_keys(prompt_id, version_id):
                    is_stored = (prompt_id, answer_key) in self.answer_id_by_key
                    is_unpaired = is_stored and (prompt_id, answer_key) not in paired_answers
                    if is_unpaired or self.needs_grade(prompt_id, answer_key):
                        answer_keys_by_prompt_id[prompt_id].append(answer_key)
        return answer_keys_by_prompt_id


class RunState(BattleMatrix):
    """A `BattleMatrix` with the current verdicts of the plan's judge version."""

    def __init__(self, transaction: Transaction, arena: StoredArena, plan: RunPlan) -> None:
        super().__init__(transaction, plan)
        verdicts = list_current_verdicts(transaction.connection, arena.id, plan.request.judge)
        self.verdict_by_battle_id = {
            verdict.battle_id: verdict
            for verdict in verdicts
            if verdict.judge_version == plan.judge_version
        }

    def has_vote(self, battle: PlannedBattle) -> bool:
        """Return whether `battle` has a verdict with a winner, and therefore a vote."""
        verdict = self.verdict_by_battle_id.get(battle.id)
        return verdict is not None and verdict.winner is not None

    def build_jobs(
        self, battles: Iterable[PlannedBattle], unpaired_answers: Mapping[int, list[AnswerKey]]
    ) -> dict[int, Job]:
        """Return, by prompt id, jobs for the unjudged `battles` and for `unpaired_answers`."""
        sides_by_prompt_id: dict[int, list[tuple[AnswerKey, AnswerKey]]] = {
            prompt_id: [] for prompt_id in unpaired_answers
        }
        key_by_prompt_id = {
            prompt_id: prompt.key for prompt_id, prompt in self.prompt_by_id.items()
        }
        for battle in battles:
            if not self.has_vote(battle):
                prompt_key = key_by_prompt_id[battle.prompt_id]
                sides = assign_sides(self.catalog, prompt_key, battle.answer_keys)
                sides_by_prompt_id.setdefault(battle.prompt_id, []).append(sides)
        plan = self.plan
        return {
            prompt_id: Job(
                plan.request.judge,
                plan.judge_version,
                sides_by_prompt_id[prompt_id],
                unpaired_answers.get(prompt_id, []),
                plan.grading,
            )
            for prompt_id in plan.prompt_ids
            if prompt_id in sides_by_prompt_id
        }


def _count_battles(first_answer_count: int, second_answer_count: int) -> int:
    """Count two models' battles on one prompt. The model with fewer answers reuses them."""
    if not (first_answer_count and second_answer_count):
        return 0
    return max(first_answer_count, second_answer_count)


def _pair_answer_keys(
    first_keys: Sequence[AnswerKey], second_keys: Sequence[AnswerKey]
) -> list[tuple[AnswerKey, AnswerKey]]:
    """Pair two models' answers by index, cycling through the shorter sequence."""
    return [
        (first_keys[index % len(first_keys)], second_keys[index % len(second_keys)])
        for index in range(_count_battles(len(first_keys), len(second_keys)))
    ]
