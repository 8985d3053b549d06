"""The interface of a provider plugin. `Providers` adds what all plugins need, such as retries."""

import os
import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from typing import Any, Protocol

from pydantic import Field, field_validator

from leitai.config.section import Section
from leitai.core.errors import ConfigError, ModelError
from leitai.core.records import Message, Model, Reply


class TransientModelError(ModelError):
    """A failure that a retry may fix. `retry_after` is the delay in seconds that the server set."""

    def __init__(
        self, message: str, retry_after: float | None = None, *, code: str = "", **params: object
    ) -> None:
        super().__init__(message, code=code, **params)
        self.retry_after = retry_after


class ProviderSettings(Section):
    """The settings that every kind of provider has."""

    api_key_env: str | None = None
    concurrency: int = Field(default=64, ge=1)
    retries: int = Field(default=3, ge=0, le=20)

    @field_validator("api_key_env")
    @classmethod
    def _validate_api_key_env(cls, name: str | None) -> str | None:
        # Error messages quote this name, so an API key pasted here by mistake must be rejected.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_]\w{,23}", name):
            raise ValueError(
                "the value is not the name of an environment variable. Put the API key in a "
                'variable, and set this to its name, such as "LAB_KEY".'
            )
        return name

    def key(self, provider: str) -> str | None:
        """Return the API key from the environment, or None if `api_key_env` is not set.

        `provider` is the provider's name, for error messages.
        """
        if self.api_key_env is None:
            return None
        api_key = os.environ.get(self.api_key_env, "").strip()
        if not api_key:
            raise ConfigError(
                "providers.{provider}.api_key_env: the environment variable {variable} is not set. "
                "Set it to the API key, or remove this setting.",
                code="api_key_not_set",
                provider=provider,
                variable=self.api_key_env,
            )
        if not (api_key.isascii() and api_key.isprintable()):
            raise ConfigError(
                "providers.{provider}.api_key_env: the environment variable {variable} contains a "
                "character that is not printable ASCII. Set it to the API key again.",
                code="api_key_not_ascii",
                provider=provider,
                variable=self.api_key_env,
            )
        return api_key


class Provider(Protocol):
    """A client for one model API, registered in the entry point group `leitai.providers`."""

    @property
    def settings(self) -> ProviderSettings: ...

    def __init__(self, name: str, table: Mapping[str, Any]) -> None:
        """Validate `table`, which is `[providers.NAME]` without `kind`. Open no connection."""

    def stream(self, model: Model, messages: Sequence[Message]) -> AsyncGenerator[str | Reply]:
        """Make one attempt: yield text chunks and then the `Reply`, or raise `ModelError`."""

    async def close(self) -> None:
        """Close every connection."""


def build_incomplete_reply_error() -> TransientModelError:
    """Return the error for a stream that ended in the middle of a reply."""
    return TransientModelError(
        "the stream ended before the reply was complete.", code="reply_incomplete"
    )
