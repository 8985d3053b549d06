"""Executes one attempt at a job: generates the missing answers, then the missing verdicts."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from pydantic import TypeAdapter

from leitai.battles.anonymization import mask_model_names
from leitai.battles.sides import AnswerKey, compute_battle_id
from leitai.battles.vote_rows import compute_answer_scores
from leitai.core.digest import digest
from leitai.core.errors import InputError, LeitaiError, PromptTooLongError
from leitai.core.records import Answer, Message, Model, Reply, Verdict
from leitai.core.text import sanitize_text
from leitai.core.votes import HUMAN_SOURCE
from leitai.datasets.prompt_sets import hash_criteria
from leitai.judges import Grader, Judge, PlainAsk, UnreadableError
from leitai.runs.budget import BudgetedClient, BudgetExhaustedError
from leitai.runs.judges import JudgeCache
from leitai.runs.leases import AttemptOutcome, JobInput, TaskLease, can_retry
from leitai.runs.planner import get_run_sampling
from leitai.runs.verdicts import JudgedBattle
from leitai.runs.writer import ResultWriter, ScoredAnswers
from leitai.runtime.catalog import StoredModelVersion
from leitai.runtime.datastore import Datastore
from leitai.store.answers import NewAnswerRow
from leitai.store.battles import Battle, BattleSide, serialize_answer
from leitai.store.verdicts import NewGradeRow, VerdictRow

logger = logging.getLogger(__name__)

_REPLY_ADAPTER: Final = TypeAdapter(Reply)
_MAX_QUOTED_REASON_CHARACTERS: Final = 300


@dataclass(frozen=True)
class WorkerContext:
    """Dependencies shared by all job attempts of one worker."""

    datastore: Datastore
    judge_cache: JudgeCache
    result_writer: ResultWriter
    judging_semaphore: asyncio.Semaphore
    """Bounds the number of battles whose judge prompts are in memory."""


def build_failure_outcome(
    lease: TaskLease, errors: Sequence[BaseException], has_progressed: bool = False
) -> AttemptOutcome:
    """Return the outcome of an attempt that raised `errors`, of which the first is reported.

    An exhausted budget takes precedence. The task is retried only if some error may be transient.
    """
    for error in errors:
        if isinstance(error, BudgetExhaustedError):
            return AttemptOutcome(lease, error=str(error), over_budget=True)
    if isinstance(first_error := errors[0], LeitaiError):
        message = str(first_error)
    else:
        logger.error("The task %s failed.", lease.id, exc_info=first_error)
        message = f"Unexpected {type(first_error).__name__}."
    is_transient = any(not isinstance(error, InputError | PromptTooLongError) for error in errors)
    return AttemptOutcome(
        lease,
        error=sanitize_text(message),
        should_retry=is_transient and can_retry(lease, has_progressed),
        has_progressed=has_progressed,
    )


class JobAttempt:
    """Runs a job's steps concurrently. A failed step blocks only the steps that depend on it."""

    def __init__(
        self, context: WorkerContext, client: BudgetedClient, lease: TaskLease, job_input: JobInput
    ) -> None:
        self._context = context
        self._datastore = context.datastore
        self._writer = context.result_writer
        self._client = client
        self._lease = lease
        self._arena = lease.arena
        self._input = job_input
        self._job = job_input.job
        self._prompt = job_input.prompt
        self._criteria_hash = hash_criteria(job_input.prompt)
        self._answer_futures: dict[AnswerKey, asyncio.Future[BattleSide]] = {}
        self._masked_answer_by_id: dict[int, Answer] = {}
        self._scored_answer_ids: set[int] = set()
        self._unparsed_verdicts: list[JudgedBattle] = []
        self._judged_count = 0
        self._has_progressed = False

    async def execute_steps(self) -> AttemptOutcome:
        """Run every step whose result is not stored yet, and return the outcome."""
        job = self._job
        judge = None
        if job.judge != HUMAN_SOURCE:
            judge = self._context.judge_cache.get_judge(self._arena, job.judge, job.judge_version)
        self._answer_futures = {
            answer_key: asyncio.ensure_future(self._load_or_generate_answer(answer_key))
            for answer_key in job.answer_keys
        }
        steps = [self._judge_battle(judge, answer_keys) for answer_keys in job.battles]
        if judge:
            steps += [self._evaluate_unpaired_answer(judge, key) for key in job.unpaired_answers]
        results = await asyncio.gather(
            *self._answer_futures.values(), *steps, return_exceptions=True
        )
        if not (errors := [result for result in results if isinstance(result, BaseException)]):
            return AttemptOutcome(self._lease, self._judged_count)
        outcome = build_failure_outcome(self._lease, errors, self._has_progressed)
        if self._unparsed_verdicts and not outcome.should_retry:
            await self._writer.save_verdicts_and_scores(self._arena, self._unparsed_verdicts, [])
        return replace(outcome, judged_count=self._judged_count)

    async def _load_or_generate_answer(self, answer_key: AnswerKey) -> BattleSide:
        """Return the stored answer `answer_key`, or generate and store it, caching each turn."""
        if answer_key in self._input.side_by_answer_key:
            return self._input.side_by_answer_key[answer_key]
        version = self._get_model_version(answer_key.version_id)
        sampling = get_run_sampling(version)
        if isinstance(sampling.get("seed"), int):
            sampling["seed"] += answer_key.sample
        model = replace(version.model, sampling=sampling)
        replies: list[Reply] = []
        for turn_index in range(len(self._prompt.turns)):
            reply_texts = [reply.text for reply in replies]
            if (cache_key := digest(answer_key, reply_texts)) in self._input.cached_calls:
                replies.append(_REPLY_ADAPTER.validate_python(self._input.cached_calls[cache_key]))
                continue
            messages = self._prompt.messages(reply_texts)
            replies.append(await self._client.generate_reply(model, messages))
            self._has_progressed = True
            if turn_index + 1 < len(self._prompt.turns):
                body = _REPLY_ADAPTER.dump_python(replies[-1])
                await self._writer.save_cached_call(self._input.prompt_id, cache_key, body)
        answer = Answer(tuple(replies))
        return await self._writer.save_answer(
            NewAnswerRow(
                prompt_id=self._input.prompt_id,
                version_id=answer_key.version_id,
                sample=answer_key.sample,
                origin="run",
                sampling=answer.sampled_with(sampling),
                body=serialize_answer(answer),
            )
        )

    async def _judge_battle(
        self, judge: Judge | None, answer_keys: tuple[AnswerKey, AnswerKey]
    ) -> None:
        """Store a verdict on the battle of `answer_keys` or, without `judge`, queue its review."""
        side_a = await self._answer_futures[answer_keys[0]]
        side_b = await self._answer_futures[answer_keys[1]]
        prompt_id = self._input.prompt_id
        battle_id = compute_battle_id(self._datastore.catalog, prompt_id, answer_keys)
        now = self._datastore.clock()
        battle = Battle(battle_id, self._arena.id, prompt_id, self._prompt, (side_a, side_b), now)
        if judge is None:
            await self._writer.enqueue_for_review(self._arena, battle)
            return
        stored_verdict = self._find_stored_verdict(battle_id)
        if not (stored_verdict and stored_verdict.is_current):
            verdict = await self._compute_verdict(judge, side_a, side_b, stored_verdict)
            judged_battle = JudgedBattle(battle, self._job.judge, self._job.judge_version, verdict)
            if verdict.winner is None:
                self._unparsed_verdicts.append(judged_battle)
                raise UnreadableError(
                    "The judge {judge!r} returned no verdict: {reason}",
                    code="judge_returned_no_verdict",
                    judge=self._job.judge,
                    reason=verdict.reason[:_MAX_QUOTED_REASON_CHARACTERS],
                )
            scored_answers = [
                *self._collect_scores(side_a, verdict.scores_a),
                *self._collect_scores(side_b, verdict.scores_b),
            ]
            self._client.record_usage({"judged": 1})
            await self._writer.save_verdicts_and_scores(
                self._arena, [judged_battle], scored_answers
            )
            self._has_progressed = True
        self._judged_count += 1

    def _find_stored_verdict(self, battle_id: str) -> VerdictRow | None:
        """Return a verdict with a winner from the job's judge version and the prompt's criteria."""
        expected_key = self._job.judge, self._job.judge_version, self._criteria_hash
        for verdict in self._input.verdicts_by_battle_id[battle_id]:
            if (
                verdict.winner
                and (verdict.judge, verdict.judge_version, verdict.criteria_hash) == expected_key
            ):
                return verdict
        return None

    async def _compute_verdict(
        self, judge: Judge, side_a: BattleSide, side_b: BattleSide, superseded: VerdictRow | None
    ) -> Verdict:
        """Compare the masked answers, or restore the `superseded` verdict with new scores."""
        async with self._context.judging_semaphore:
            answer_a, answer_b = self._get_masked_answer(side_a), self._get_masked_answer(side_b)
            if superseded is None:
                return await judge.compare(self._prompt, answer_a, answer_b, self._call_judge_model)
            return Verdict(
                superseded.winner,
                superseded.reason,
                superseded.confidence,
                superseded.doubt,
                scores_a=await judge.score(self._prompt, answer_a),
                scores_b=await judge.score(self._prompt, answer_b),
            )

    async def _evaluate_unpaired_answer(self, judge: Judge, answer_key: AnswerKey) -> None:
        """Store the scores of the answer `answer_key`, and its grade if it needs one."""
        side = await self._answer_futures[answer_key]
        async with self._context.judging_semaphore:
            answer = self._get_masked_answer(side)
            judge_scores = await judge.score(self._prompt, answer)
            if scored_answers := self._collect_scores(side, judge_scores):
                await self._writer.save_verdicts_and_scores(self._arena, [], scored_answers)
            if (
                self._job.grading
                and self._prompt.expectation
                and isinstance(judge, Grader)
                and side.answer_id not in self._input.graded_answer_ids
            ):
                grade = await judge.grade(self._prompt, answer, self._call_judge_model)
                await self._writer.save_grade(
                    NewGradeRow(
                        answer_id=side.answer_id,
                        judge=self._job.judge,
                        judge_version=self._job.judge_version,
                        arena_id=self._arena.id,
                        passed=grade.passed,
                        reason=grade.reason,
                        created_at=self._datastore.clock(),
                    )
                )

    # The parameters have the names of the public `Ask` protocol, since a plugin may use keywords.
    async def _call_judge_model[T](
        self, model: Model, messages: Sequence[Message], read: Callable[[str], T]
    ) -> T:
        """Return the reply of `model` to `messages`, parsed with `read`.

        A reply is cached only after it has been parsed, so an unparsable one is requested again.
        """
        cache_key = digest(model.version, [(message.role, message.content) for message in messages])
        if cache_key in self._input.cached_calls:
            return read(self._input.cached_calls[cache_key])
        call_model = PlainAsk(self._client.generate_reply)
        parsed_reply, text = await call_model(model, messages, lambda text: (read(text), text))
        self._has_progressed = True
        await self._writer.save_cached_call(self._input.prompt_id, cache_key, text)
        return parsed_reply

    def _get_masked_answer(self, side: BattleSide) -> Answer:
        if side.answer_id not in self._masked_answer_by_id:
            version = self._get_model_version(side.version_id)
            self._masked_answer_by_id[side.answer_id] = mask_model_names(side.answer, version)
        return self._masked_answer_by_id[side.answer_id]

    def _collect_scores(self, side: BattleSide, judge_scores: Mapping[str, float]) -> ScoredAnswers:
        """Return `side` with its built-in scores and `judge_scores`, once per answer."""
        if side.answer_id in self._scored_answer_ids:
            return []
        self._scored_answer_ids.add(side.answer_id)
        version = self._get_model_version(side.version_id)
        return [(side, {**compute_answer_scores(side.answer, version), **judge_scores})]

    def _get_model_version(self, version_id: int) -> StoredModelVersion:
        return self._datastore.catalog.version_by_id[version_id]
