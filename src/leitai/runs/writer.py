"""Batches a worker's writes: those of one kind share a statement, and all share a commit."""

from collections import defaultdict, deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import Connection

from leitai.runs.leases import build_battle_side
from leitai.runs.verdicts import JudgedBattle, enqueue_for_review, record_verdicts
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore
from leitai.store.answers import (
    CachedCallRow,
    NewAnswerRow,
    insert_answers,
    list_answers,
    save_cached_calls,
)
from leitai.store.battles import Battle, BattleSide, upsert_scores
from leitai.store.database import Database
from leitai.store.group_commit import Batcher
from leitai.store.verdicts import NewGradeRow, insert_grades
from leitai.store.vote_log import advance_log

type BatchOperation[T, R] = Callable[[Connection, list[T]], Sequence[R] | None]
"""Writes a list of items, and returns either one result per item or None."""
type ScoredAnswers = list[tuple[BattleSide, Mapping[str, float]]]
"""Answers, each with its scores by name."""
type _PendingWrite = tuple[BatchOperation[Any, Any], Any]


class _JudgeResults(NamedTuple):
    arena: StoredArena
    judged_battles: list[JudgedBattle]
    scored_answers: ScoredAnswers


class BatchWriter:
    """One worker's group commit. Each operation is called once with all of its pending items."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._batcher: Batcher[_PendingWrite, Any] = Batcher(self._commit_batch)
        self._deferred_writes: deque[_PendingWrite] = deque()

    async def write_item[T, R](self, operation: BatchOperation[T, R], item: T) -> R:
        """Write `item` with `operation`, and return its result once it is committed."""
        result: R = await self._batcher.submit((operation, item))
        return result

    def defer_write[T, R](self, operation: BatchOperation[T, R], item: T) -> None:
        """Write `item` with `operation` at the start of the next commit, without waiting."""
        self._deferred_writes.append((operation, item))

    def _commit_batch(self, writes: list[_PendingWrite]) -> list[Any]:
        # The event loop appends concurrently, so the deque is drained rather than replaced.
        deferred = [self._deferred_writes.popleft() for _ in range(len(self._deferred_writes))]
        try:
            return self._execute_writes([*deferred, *writes])[len(deferred) :]
        except Exception:
            self._deferred_writes.extend(deferred)
            raise

    def _execute_writes(self, writes: list[_PendingWrite]) -> list[Any]:
        """Execute `writes` in one transaction, and return their results in the same order."""
        indices_by_operation: dict[BatchOperation[Any, Any], list[int]] = defaultdict(list)
        for index, (operation, _) in enumerate(writes):
            indices_by_operation[operation].append(index)
        results: list[Any] = [None] * len(writes)
        with self._database.begin_transaction() as connection:
            for operation, indices in indices_by_operation.items():
                operation_results = operation(connection, [writes[index][1] for index in indices])
                for index, result in zip(indices, operation_results or (), strict=False):
                    results[index] = result
        return results


class ResultWriter:
    """Stores the results of job attempts. Each method returns once its write is committed."""

    def __init__(self, datastore: Datastore, batch_writer: BatchWriter) -> None:
        self._datastore = datastore
        self._batch_writer = batch_writer

    async def save_cached_call(self, prompt_id: int, key: str, body: Any) -> None:
        """Store the result `body` of a call that is only one part of an answer or a verdict."""
        await self._batch_writer.write_item(save_cached_calls, CachedCallRow(prompt_id, key, body))

    async def save_answer(self, answer: NewAnswerRow) -> BattleSide:
        """Store `answer` and return it, or return the one that another process stored first."""
        return await self._batch_writer.write_item(_save_answers, answer)

    async def save_verdicts_and_scores(
        self, arena: StoredArena, judged_battles: list[JudgedBattle], scored_answers: ScoredAnswers
    ) -> None:
        """Store `judged_battles` with their votes, and the scores of `scored_answers`."""
        results = _JudgeResults(arena, judged_battles, scored_answers)
        await self._batch_writer.write_item(self._save_judge_results, results)

    async def save_grade(self, grade: NewGradeRow) -> None:
        """Store `grade`."""
        await self._batch_writer.write_item(insert_grades, grade)

    async def enqueue_for_review(self, arena: StoredArena, battle: Battle) -> None:
        """Store `battle` without a verdict and queue it for review."""
        await self._datastore.write(enqueue_for_review, arena, battle)

    def _save_judge_results(self, connection: Connection, batch: list[_JudgeResults]) -> None:
        transaction = self._datastore.bind_connection(connection)
        arena_by_id = {results.arena.id: results.arena for results in batch}
        battles_by_arena_id: dict[int, list[JudgedBattle]] = defaultdict(list)
        scores_by_arena_id: dict[int, ScoredAnswers] = defaultdict(list)
        for arena, judged_battles, scored_answers in batch:
            battles_by_arena_id[arena.id] += judged_battles
            scores_by_arena_id[arena.id] += scored_answers
        for arena_id, arena in arena_by_id.items():
            if battles_by_arena_id[arena_id]:
                record_verdicts(transaction, arena, battles_by_arena_id[arena_id])
            else:
                # Leaderboards show the scores, so their cached revision must change too.
                advance_log(connection, arena_id)
            upsert_scores(connection, arena_id, scores_by_arena_id[arena_id])


def _save_answers(connection: Connection, new_answers: list[NewAnswerRow]) -> list[BattleSide]:
    """Insert `new_answers`, and return the stored answer with the key of each."""
    insert_answers(connection, new_answers)
    stored_answer_by_key = {
        (answer.prompt_id, answer.version_id, answer.sample): answer
        for answer in list_answers(connection, {answer.prompt_id for answer in new_answers})
    }
    return [
        build_battle_side(stored_answer_by_key[answer.prompt_id, answer.version_id, answer.sample])
        for answer in new_answers
    ]
