"""Limits the concurrency of a task's model calls, counts them, and enforces their run's budget."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Final, NamedTuple

from sqlalchemy import Connection

from leitai.config.file import Config
from leitai.config.schema import ModelConfig
from leitai.core.circuit_breaker import CircuitBreaker
from leitai.core.errors import LeitaiError, ModelError, PromptTooLongError
from leitai.core.records import Message, Model, Reply
from leitai.providers import Providers
from leitai.runs.judges import find_model_prices
from leitai.runs.writer import BatchWriter
from leitai.runtime.datastore import Datastore
from leitai.store.runs import RunCounter, increment_run_counters

# Each model has a circuit breaker, so that a run against an unreachable server ends quickly.
_MAX_CONSECUTIVE_CALL_FAILURES: Final = 50
_MODEL_COOLDOWN_SECONDS: Final = 10

type RunUsage = dict[RunCounter, float]
"""Increments to a run's counters."""


class BudgetExhaustedError(LeitaiError):
    """The run may make no more model calls."""


@dataclass(frozen=True)
class RunBudget:
    """The limits of the run `run_id`. None means unlimited."""

    run_id: str
    max_calls: int | None
    max_cost: float | None


class _CallReservation(NamedTuple):
    is_granted: bool
    stored_cost: float


class ProviderSemaphores:
    """Limits a worker to `concurrency_fraction` of each provider's concurrency.

    The remainder is left for live battles.
    """

    def __init__(self, config: Config, providers: Providers, concurrency_fraction: float) -> None:
        self.providers = providers
        limit_by_provider = {
            name: max(1, int(providers.concurrency(name) * concurrency_fraction))
            for name in config.providers
        }
        self.total_concurrency = sum(limit_by_provider.values())
        # An unknown provider gets a semaphore too, so that the call itself reports the error.
        self.semaphore_by_provider: dict[str, asyncio.Semaphore] = defaultdict(
            asyncio.Semaphore,
            {name: asyncio.Semaphore(limit) for name, limit in limit_by_provider.items()},
        )


class BudgetedClient:
    """Makes the model calls of one run in one process or, without `budget`, of one evaluation."""

    def __init__(
        self,
        datastore: Datastore,
        semaphores: ProviderSemaphores,
        batch_writer: BatchWriter,
        budget: RunBudget | None,
    ) -> None:
        self._datastore = datastore
        self._semaphores = semaphores
        self._batch_writer = batch_writer
        self._budget = budget
        self._prices_by_model: dict[tuple[str, str], ModelConfig | None] = {}
        self._breaker_by_model_name: dict[str, CircuitBreaker] = defaultdict(
            lambda: CircuitBreaker(_MODEL_COOLDOWN_SECONDS, _MAX_CONSECUTIVE_CALL_FAILURES)
        )
        self._call_finished = asyncio.Condition()
        self._in_flight_count = 0
        self._priced_call_count = 0
        self._max_call_cost = 0.0
        self._total_cost = 0.0
        self._unmetered_model_name: str | None = None
        """A priced model that reported no token counts, which makes `max_cost` unenforceable."""

    async def generate_reply(self, model: Model, messages: Sequence[Message]) -> Reply:
        """Send `messages` to `model`, or raise `BudgetExhaustedError` if the budget forbids it."""
        if (model_key := (model.name, model.model_id)) not in self._prices_by_model:
            self._prices_by_model[model_key] = find_model_prices(self._datastore.catalog, model)
        prices, budget = self._prices_by_model[model_key], self._budget
        async with self._semaphores.semaphore_by_provider[model.provider]:
            if (breaker := self._breaker_by_model_name[model.name]).is_open:
                raise ModelError(breaker.reason)
            if budget is None or (budget.max_calls, budget.max_cost) == (None, None):
                return await self._call_model(model, messages, prices, is_reserved=False)
            async with self._reserve_cost(budget.max_cost if prices else None):
                if not await self._reserve_call(budget):
                    raise self._build_budget_error()
                return await self._call_model(model, messages, prices, is_reserved=True)

    def record_usage(self, usage: RunUsage) -> None:
        """Add `usage` to the run's counters in the next commit."""
        if self._budget and usage:
            self._batch_writer.defer_write(_flush_run_usage, (self._budget.run_id, usage))

    async def _reserve_call(self, budget: RunBudget) -> bool:
        """Count one call against `budget`, and return whether it may be made."""
        is_over_cost = budget.max_cost is not None and self._total_cost >= budget.max_cost
        if is_over_cost or self._unmetered_model_name:
            return False
        reservation = await self._batch_writer.write_item(_reserve_calls, budget)
        # The stored cost includes other workers' calls, but may lack this worker's latest.
        self._total_cost = max(self._total_cost, reservation.stored_cost)
        return reservation.is_granted

    @asynccontextmanager
    async def _reserve_cost(self, max_cost: float | None) -> AsyncIterator[None]:
        """Wait until one more concurrent call fits within `max_cost`.

        A call's cost is known only when it ends, so every call in flight is assumed to cost as much
        as the most expensive call so far.
        """
        if max_cost is None:
            yield
            return

        def can_start_call() -> bool:
            worst_case_cost = self._total_cost + (self._in_flight_count + 1) * self._max_call_cost
            return not self._in_flight_count or (
                self._in_flight_count < self._priced_call_count and worst_case_cost <= max_cost
            )

        async with self._call_finished:
            await self._call_finished.wait_for(can_start_call)
            self._in_flight_count += 1
        try:
            yield
        finally:
            self._in_flight_count -= 1
            async with self._call_finished:
                self._call_finished.notify_all()

    async def _call_model(
        self,
        model: Model,
        messages: Sequence[Message],
        prices: ModelConfig | None,
        *,
        is_reserved: bool,
    ) -> Reply:
        """Call `model` and record the usage. A reserved call has already been counted."""
        usage: RunUsage = {} if is_reserved else {"calls": 1}
        breaker = self._breaker_by_model_name[model.name]
        try:
            reply = await self._semaphores.providers.complete(model, messages)
        except ModelError as error:
            if not isinstance(error, PromptTooLongError):
                breaker.record_failure(str(error))
            raise
        else:
            breaker.record_success()
            usage["prompt_tokens"] = reply.prompt_tokens or 0
            usage["completion_tokens"] = reply.completion_tokens or 0
            if prices and (cost := prices.compute_cost(reply)) is not None:
                usage["cost"] = cost
                self._total_cost += cost
                self._max_call_cost = max(self._max_call_cost, cost)
                self._priced_call_count += 1
            elif prices and self._budget and self._budget.max_cost:
                self._unmetered_model_name = model.name
            return reply
        finally:
            self.record_usage(usage)

    def _build_budget_error(self) -> BudgetExhaustedError:
        if self._unmetered_model_name:
            return BudgetExhaustedError(
                "{model} reports no token counts, so max_cost cannot be enforced.",
                code="run_cost_unmetered",
                model=self._unmetered_model_name,
            )
        return BudgetExhaustedError(
            "The budget (max_calls or max_cost) is exhausted.", code="run_budget_exhausted"
        )


def _flush_run_usage(connection: Connection, usages: list[tuple[str, RunUsage]]) -> None:
    """Sum `usages`, which are pairs of a run id and its usage, with one update per run."""
    total_by_run_id: dict[str, RunUsage] = defaultdict(lambda: defaultdict(int))
    for run_id, usage in usages:
        for counter, increment in usage.items():
            total_by_run_id[run_id][counter] += increment
    for run_id, total_usage in sorted(total_by_run_id.items()):
        increment_run_counters(connection, run_id, total_usage)


def _reserve_calls(connection: Connection, budgets: list[RunBudget]) -> list[_CallReservation]:
    """Reserve one call for each item of `budgets`.

    Calls are counted before they are made, so that the limit holds across all workers.
    """
    reservations_by_budget = {}
    for budget, requested_count in Counter(budgets).items():
        # Adding zero locks the run and returns its counters.
        run = increment_run_counters(connection, budget.run_id, {"calls": 0})
        stored_cost = run.cost or 0.0
        if budget.max_cost is not None and stored_cost >= budget.max_cost:
            granted_count = 0
        elif budget.max_calls is None:
            granted_count = requested_count
        else:
            granted_count = min(requested_count, budget.max_calls - run.call_count)
        increment_run_counters(connection, budget.run_id, {"calls": granted_count})
        reservations_by_budget[budget] = iter(
            [_CallReservation(i < granted_count, stored_cost) for i in range(requested_count)]
        )
    return [next(reservations_by_budget[budget]) for budget in budgets]
