"""Calls to the configured providers, with concurrency limits, retries and timing."""

import asyncio
import random
from collections.abc import AsyncGenerator, Iterable, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from itertools import count
from time import perf_counter
from typing import Any, Self

from leitai.core.errors import ConfigError, ModelError, PromptTooLongError
from leitai.core.plugins import load_plugin
from leitai.core.records import Message, Model, Reply
from leitai.core.text import format_suggestion, sanitize_text
from leitai.providers.base import Provider, TransientModelError, build_incomplete_reply_error
from leitai.providers.redaction import redact_error, shorten_error

INITIAL_BACKOFF_SECONDS = 0.5
MAX_BACKOFF_SECONDS = 30.0
MAX_RETRY_AFTER_SECONDS = 120.0
"""A call fails at once if the server requests a longer retry delay."""


class Providers:
    """The providers of all `[providers.NAME]` tables.

    Connections open on first use, and close when the context manager exits.
    """

    def __init__(self, tables: Mapping[str, Mapping[str, Any]]) -> None:
        self._provider_by_name = {
            name: _load_provider(name, table) for name, table in tables.items()
        }
        self._semaphore_by_provider: dict[str, asyncio.Semaphore] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception_info: object) -> None:
        self._semaphore_by_provider.clear()
        for provider in self._provider_by_name.values():
            await provider.close()

    def concurrency(self, provider: str) -> int:
        """Return the maximum number of concurrent calls to `provider`. Further calls queue."""
        return self._get_provider(provider).settings.concurrency

    def check_keys(self, providers: Iterable[str]) -> None:
        """Raise `ConfigError` if one of the named `providers` lacks its API key."""
        for name in providers:
            self._get_provider(name).settings.key(name)

    def stream(self, model: Model, messages: Sequence[Message]) -> AsyncGenerator[str | Reply]:
        """Yield text chunks and then the complete `Reply`, whose text is the one to store.

        A failure after the first chunk is not retried. Closing the generator cancels the request.
        """
        return self._call_with_retries(model, messages, yield_chunks=True)

    async def complete(self, model: Model, messages: Sequence[Message]) -> Reply:
        """Return the complete reply. Unlike `stream`, this also retries after the first chunk."""
        items = self._call_with_retries(model, messages, yield_chunks=False)
        [reply] = [item async for item in items]
        assert isinstance(reply, Reply)
        return reply

    def _get_provider(self, name: str) -> Provider:
        if name not in self._provider_by_name:
            raise ConfigError(
                "There is no table [providers.{name}]. {suggestion}",
                code="provider_table_not_found",
                name=name,
                suggestion=format_suggestion(name, self._provider_by_name),
            )
        return self._provider_by_name[name]

    async def _call_with_retries(
        self, model: Model, messages: Sequence[Message], *, yield_chunks: bool
    ) -> AsyncGenerator[str | Reply]:
        name = model.provider
        provider = self._get_provider(name)
        messages = _prepend_system_prompt(model, messages)
        if name not in self._semaphore_by_provider:
            self._semaphore_by_provider[name] = asyncio.Semaphore(provider.settings.concurrency)
        # The semaphore is held between attempts, so that a retry delay reduces the provider's load.
        async with self._semaphore_by_provider[name]:
            # Not tenacity: it adds about 40 µs to every call, and the stop, wait and retry rules
            # here would each need a custom callback.
            for retry_count in count():
                start_time, first_token_seconds, reply = perf_counter(), None, None
                try:
                    async with aclosing(provider.stream(model, messages)) as items:
                        async for item in items:
                            if isinstance(item, Reply):
                                reply = item
                            elif item:
                                if first_token_seconds is None:
                                    first_token_seconds = perf_counter() - start_time
                                if yield_chunks:
                                    yield sanitize_text(item)
                    if reply is None:
                        raise build_incomplete_reply_error()
                    break
                except ModelError as error:
                    delay_seconds = _compute_retry_delay(error, retry_count)
                    if (
                        delay_seconds is None
                        or retry_count == provider.settings.retries
                        or (yield_chunks and first_token_seconds is not None)
                    ):
                        raise _build_final_error(
                            error, model, provider.settings.key(name)
                        ) from None
                await asyncio.sleep(delay_seconds)
        assert reply is not None
        yield replace(
            reply,
            text=sanitize_text(reply.text),
            thinking=sanitize_text(reply.thinking),
            finish_reason=sanitize_text(reply.finish_reason),
            first_token=first_token_seconds,
            latency=perf_counter() - start_time,
        )


def _load_provider(name: str, table: Mapping[str, Any]) -> Provider:
    if not isinstance(table, Mapping):
        raise ConfigError(
            "providers.{name}: the value must be a table. Write it as [providers.NAME].",
            code="provider_not_a_table",
            name=name,
        )
    settings = dict(table)
    provider_class: type[Provider] = load_plugin(
        "leitai.providers", str(settings.pop("kind", "openai")), f"providers.{name}.kind"
    )
    return provider_class(name, settings)


def _prepend_system_prompt(model: Model, messages: Sequence[Message]) -> Sequence[Message]:
    """Return `messages` with the system prompt of `model` first.

    It is joined to an existing system message, because many chat templates accept only one.
    """
    if not model.system_prompt:
        return messages
    if messages and messages[0].role == "system":
        return [Message("system", f"{model.system_prompt}\n\n{messages[0].content}"), *messages[1:]]
    return [Message("system", model.system_prompt), *messages]


def _compute_retry_delay(error: ModelError, retry_count: int) -> float | None:
    """Return the seconds until the next attempt, or None if `error` is not worth a retry.

    Jitter keeps concurrent calls from retrying at the same moment.
    """
    if not isinstance(error, TransientModelError):
        return None
    if error.retry_after is None:
        backoff_seconds = min(INITIAL_BACKOFF_SECONDS * 2.0**retry_count, MAX_BACKOFF_SECONDS)
        return backoff_seconds * random.uniform(0.5, 1)
    if error.retry_after > MAX_RETRY_AFTER_SECONDS:
        return None
    return error.retry_after * random.uniform(1, 1.1)


def _build_final_error(error: ModelError, model: Model, api_key: str | None) -> ModelError:
    """Return a non-transient, one-line copy of `error` that names `model` and hides `api_key`."""
    error_class = PromptTooLongError if isinstance(error, PromptTooLongError) else ModelError
    final_error = error_class.from_error(error)
    redact_error(final_error, [api_key])
    shorten_error(final_error)
    return final_error.add_location(f"{model.name} (provider {model.provider})")
