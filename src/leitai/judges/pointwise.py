"""The base class of judges that score each answer alone, and compare the two scores."""

import asyncio
from abc import ABC, abstractmethod
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from leitai.core.digest import digest
from leitai.core.errors import InputError
from leitai.core.records import Answer, Doubt, Model, Prompt, Verdict
from leitai.core.votes import Winner
from leitai.judges.base import Ask, gather_all, get_prompt_label


class AsyncLRUCache[T]:
    """Caches the `max_size` most recently used results. Errors are not cached."""

    def __init__(self, max_size: int = 50_000) -> None:
        self._max_size = max_size
        self._results: OrderedDict[str, T] = OrderedDict()
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def get_or_compute(self, key: str, compute: Callable[[], Awaitable[T]]) -> T:
        """Return the result for `key`. Concurrent callers wait for one call of `compute`."""
        async with self._locks.setdefault(key, asyncio.Lock()):
            if key not in self._results:
                self._results[key] = await compute()
            self._results.move_to_end(key)
            if len(self._results) > self._max_size:
                self._results.popitem(last=False)
            return self._results[key]


@dataclass(frozen=True)
class PointwiseScore:
    """The evaluation of one answer."""

    sort_key: tuple[float, ...]
    """Compared lexicographically; higher is better. All zeros means a bad answer."""
    summary: str
    """A predicate for the verdict's reason, such as "is empty", which follows "A" or "B"."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """Empty if the prompt has nothing to check, in which case a tie is inconclusive."""


class PointwiseJudge(ABC):
    """Calls no model, and evaluates an answer once however many battles it is in."""

    calls: Sequence[Model] = ()

    def __init__(self) -> None:
        self._score_cache = AsyncLRUCache[PointwiseScore]()

    @abstractmethod
    async def evaluate_answer(self, prompt: Prompt, answer: Answer) -> PointwiseScore:
        """Evaluate `answer`, or raise `InputError` if `prompt` is invalid."""

    async def score(self, prompt: Prompt, answer: Answer) -> Mapping[str, float]:
        """Return the metrics of `answer`."""
        return (await self._get_cached_score(prompt, answer)).scores

    async def compare(self, prompt: Prompt, a: Answer, b: Answer, ask: Ask) -> Verdict:
        """Return the verdict for the answer with the higher `sort_key`."""
        score_a, score_b = await gather_all(
            self._get_cached_score(prompt, a), self._get_cached_score(prompt, b)
        )
        winner: Winner
        doubt: Doubt | None = None
        if score_a.sort_key != score_b.sort_key:
            winner = "model_a" if score_a.sort_key > score_b.sort_key else "model_b"
        else:
            winner = "tie" if any(score_a.sort_key) else "both_bad"
            doubt = None if score_a.scores else "no_rule"
        reason = f"A {score_a.summary}. B {score_b.summary}."
        confidence = 0.0 if doubt else 1.0
        return Verdict(winner, reason, confidence, doubt, score_a.scores, score_b.scores)

    async def _get_cached_score(self, prompt: Prompt, answer: Answer) -> PointwiseScore:
        reply_fields = [(reply.text, reply.finish_reason) for reply in answer.replies]
        key = digest(repr(prompt), reply_fields)
        try:
            return await self._score_cache.get_or_compute(
                key, lambda: self.evaluate_answer(prompt, answer)
            )
        except InputError as error:
            raise error.add_location(f"Prompt {get_prompt_label(prompt)!r}") from None
