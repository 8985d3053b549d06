"""The daily token budget that live battles and the categorizer share."""

from collections.abc import Sequence
from typing import Final

from leitai.config.file import Config
from leitai.core.errors import RateLimitedError
from leitai.core.records import Message, Reply
from leitai.runtime.datastore import Transaction
from leitai.store.token_usage import compute_seconds_until_usage_reset, get_daily_token_usage

_BYTES_PER_TOKEN: Final = 3


def is_token_budget_exhausted(transaction: Transaction, config: Config) -> bool:
    """Return whether today's usage has reached `limits.daily_tokens`. Local access has no limit."""
    if config.access == "local":
        return False
    used_token_count = get_daily_token_usage(transaction.connection, transaction.now)
    return used_token_count >= config.limits.daily_tokens


def require_token_budget(transaction: Transaction, config: Config) -> None:
    """Raise `RateLimitedError` if today's token budget is exhausted."""
    if is_token_budget_exhausted(transaction, config):
        raise RateLimitedError(
            "This server's daily token budget is exhausted. Battles resume at midnight UTC.",
            compute_seconds_until_usage_reset(transaction.now),
            code="token_budget_exhausted",
        )


def estimate_token_count(text: str) -> int:
    """Estimate the tokens in `text`. The estimate is deliberately high in English and Chinese."""
    return len(text.encode()) // _BYTES_PER_TOKEN + 1


def count_used_tokens(messages: Sequence[Message], output_text: str, reply: Reply | None) -> int:
    """Return the tokens of one call, as `reply` reports them.

    If it reports none, they are estimated from `messages` and the `output_text` received so far.
    """
    if reply and reply.completion_tokens is not None:
        return reply.completion_tokens + (reply.prompt_tokens or 0)
    return estimate_token_count("".join([output_text, *(message.content for message in messages)]))
