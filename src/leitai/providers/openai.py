"""The provider for every server that implements OpenAI's chat completions API."""

import asyncio
import logging
from base64 import b64encode
from collections import defaultdict
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, Self
from urllib.request import getproxies, proxy_bypass

import aiohttp
from pydantic import Field, field_validator, model_validator
from yarl import URL

from leitai.config.section import parse_section
from leitai.core.errors import ModelError
from leitai.core.records import Message, Model, Reply
from leitai.providers.base import ProviderSettings, TransientModelError
from leitai.providers.openai_errors import (
    find_unsupported_parameter,
    parse_http_error,
    raise_on_truncated_prompt,
)
from leitai.providers.openai_protocol import CompletionParser
from leitai.providers.redaction import redact_error, redact_secrets
from leitai.providers.thinking import THINK_CLOSE_TAG, THINK_OPEN_TAG, ThinkingSplitter

logger = logging.getLogger(__name__)

_MAX_ERROR_BODY_BYTES = 2**16
_OPTIONAL_SAMPLING_KEYS = ("temperature", "top_p")


class OpenAISettings(ProviderSettings):
    """A `[providers.NAME]` table whose `kind` is `openai`."""

    base_url: str = Field(repr=False)
    timeout: float = Field(default=120, gt=0)
    reply_timeout: float = Field(default=1800, gt=0)

    @field_validator("base_url")
    @classmethod
    def _validate_base_url(cls, text: str) -> str:
        with suppress(ValueError):
            url = URL(text.strip())
            if url.scheme in ("http", "https") and url.host:
                return str(url)
        raise ValueError('the value is not an HTTP URL, such as "http://127.0.0.1:8000/v1".')

    @model_validator(mode="after")
    def _validate_single_credential(self) -> Self:
        if self.api_key_env and URL(self.base_url).user:
            raise ValueError(
                "base_url contains a user name, and api_key_env is also set. Remove one."
            )
        return self


class OpenAICompatible:
    """Calls vLLM, Ollama, llama.cpp or a hosted API over pooled connections."""

    def __init__(self, name: str, table: Mapping[str, Any]) -> None:
        self.settings = parse_section(OpenAISettings, table, f"providers.{name}")
        self._name = name
        base_url = URL(self.settings.base_url)
        path = base_url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
        self._url = base_url.with_user(None).with_path(path).with_query(base_url.query)
        self._basic_credentials = (
            base_url.user
            and b64encode(f"{base_url.user}:{base_url.password or ''}".encode()).decode()
        )
        self._proxy = _find_proxy(base_url)
        self._secrets = [
            self._basic_credentials,
            base_url.password or base_url.user,
            *base_url.query.values(),
        ]
        self._secrets.append(self._proxy.password if self._proxy else None)
        self._session: aiohttp.ClientSession | None = None
        self._unsupported_parameters_by_model: defaultdict[str, set[str]] = defaultdict(set)
        self._starts_thinking_by_version: dict[str, bool] = {}

    async def close(self) -> None:
        if self._session:
            session, self._session = self._session, None
            await session.close()

    async def stream(
        self, model: Model, messages: Sequence[Message]
    ) -> AsyncGenerator[str | Reply]:
        # A request parameter can turn thinking on or off, so the key is the version, not the id.
        version = model.version
        expects_thinking = model.starts_thinking or self._starts_thinking_by_version.get(
            version, False
        )
        splitter = ThinkingSplitter(
            starts_thinking=expects_thinking,
            prompt_mentions_tag=any(
                THINK_OPEN_TAG in message.content or THINK_CLOSE_TAG in message.content
                for message in messages
            ),
        )
        try:
            response, request = await self._post_completion(model, messages)
            async with response:
                is_streamed = response.content_type != "application/json"
                parser = CompletionParser(splitter, is_streamed=is_streamed)
                while not parser.is_done and (data := await _read_body_chunk(response, parser)):
                    if text := parser.feed_bytes(data):
                        yield text
                await _drain_response(response)
            text, reply = parser.finish_reply()
        except (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError) as error:
            raise self._build_connection_error(error) from None
        except ModelError as error:
            redact_error(error, self._secrets)
            raise
        raise_on_truncated_prompt(messages, reply.prompt_tokens, parser.fingerprint)
        if splitter.starts_thinking != expects_thinking:
            self._starts_thinking_by_version[version] = splitter.starts_thinking
        omitted_keys = tuple(
            name
            for name in _OPTIONAL_SAMPLING_KEYS
            if name in model.sampling and name not in request
        )
        yield text
        yield replace(reply, starts_thinking=splitter.starts_thinking, refused=omitted_keys)

    async def _post_completion(
        self, model: Model, messages: Sequence[Message]
    ) -> tuple[aiohttp.ClientResponse, dict[str, Any]]:
        """Send the request, and return the successful response and the request's JSON body.

        A parameter that `model` rejects is omitted from the next attempt and from later requests.
        """
        api_key = self.settings.key(self._name)
        authorization = (
            f"Bearer {api_key}"
            if api_key
            else self._basic_credentials and f"Basic {self._basic_credentials}"
        )
        unsupported_parameters = self._unsupported_parameters_by_model[model.model_id]
        while True:
            request = _build_request(model, messages, unsupported_parameters)
            response = await self._get_session().post(
                self._url,
                json=request,
                headers={"Authorization": authorization} if authorization else None,
                proxy=self._proxy,
                allow_redirects=False,
            )
            if response.status == 200:
                return response, request
            async with response:
                body = await _read_error_body(response)
            if not (parameter := find_unsupported_parameter(body, response.status, request)):
                raise parse_http_error(body, response.status, response.headers)
            if parameter not in unsupported_parameters and parameter in _OPTIONAL_SAMPLING_KEYS:
                logger.warning(
                    "Model %s does not support %s, so its default value applies.",
                    model.name,
                    parameter,
                )
            unsupported_parameters.add(parameter)

    def _get_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # `Providers` limits the concurrency. Many servers close a connection that has been
                # idle for 5 s.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
                cookie_jar=aiohttp.DummyCookieJar(),
                timeout=aiohttp.ClientTimeout(
                    total=self.settings.reply_timeout,
                    sock_connect=min(self.settings.timeout, 10),
                    sock_read=self.settings.timeout,
                ),
            )
        return self._session

    def _build_connection_error(self, error: Exception) -> ModelError:
        """Translate `error`, from aiohttp or a socket, into an error that names the setting."""
        origin = self._url.origin()
        if isinstance(error, aiohttp.SocketTimeoutError):
            return TransientModelError(
                "{origin} sent no data for {seconds:g} s. If the server is only slow, increase "
                "providers.{provider}.timeout or decrease its concurrency.",
                code="provider_read_timeout",
                origin=origin,
                seconds=self.settings.timeout,
                provider=self._name,
            )
        if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
            if isinstance(error.__cause__, ConnectionRefusedError):
                return TransientModelError(
                    "cannot connect to {origin} (connection refused). Start the server, or "
                    "correct providers.{provider}.base_url.",
                    code="provider_connection_refused",
                    origin=origin,
                    provider=self._name,
                )
            return TransientModelError(
                "cannot connect to {origin} ({detail}). Start the server, or correct "
                "providers.{provider}.base_url.",
                code="provider_unreachable",
                origin=origin,
                detail=redact_secrets(str(error), self._secrets),
                provider=self._name,
            )
        if isinstance(error, TimeoutError):
            return ModelError(
                "the reply took more than {seconds:g} s. Set max_tokens, or increase "
                "providers.{provider}.reply_timeout.",
                code="provider_reply_timeout",
                seconds=self.settings.reply_timeout,
                provider=self._name,
            )
        # Only the type is reported: the message may quote any part of the request or response.
        return TransientModelError(
            "the connection to {origin} was lost ({error_type}).",
            code="provider_connection_lost",
            origin=origin,
            error_type=type(error).__name__,
        )


def _build_request(
    model: Model, messages: Sequence[Message], unsupported_parameters: set[str]
) -> dict[str, Any]:
    """Return the JSON body of a streaming request, without `unsupported_parameters`."""
    request = {
        "stream_options": {"include_usage": True},
        **model.sampling,
        "model": model.model_id,
        "messages": [{"role": message.role, "content": message.content} for message in messages],
        "stream": True,
    }
    # Ollama ignores `max_completion_tokens`, and OpenAI's reasoning models reject `max_tokens`.
    max_tokens = request.pop("max_completion_tokens", request.pop("max_tokens", None))
    if max_tokens is not None:
        use_new_name = "max_tokens" in unsupported_parameters
        request["max_completion_tokens" if use_new_name else "max_tokens"] = max_tokens
    return {name: value for name, value in request.items() if name not in unsupported_parameters}


def _find_proxy(url: URL) -> URL | None:
    """Return the environment's proxy for `url`, if any.

    aiohttp's `trust_env` is not used, because it repeats this lookup in a thread for every request.
    """
    proxy = getproxies().get(url.scheme)
    if not proxy or url.host in ("localhost", "127.0.0.1", "::1") or proxy_bypass(url.host or ""):
        return None
    return URL(proxy if "://" in proxy else f"http://{proxy}")


async def _read_body_chunk(response: aiohttp.ClientResponse, parser: CompletionParser) -> bytes:
    """Return the next bytes. A disconnect after the finish reason loses only the token counts."""
    try:
        return await response.content.readany()
    except aiohttp.ClientError:
        if parser.finish_reason is None:
            raise
        return b""


async def _drain_response(response: aiohttp.ClientResponse) -> None:
    """Wait up to 0.1 s for the end of the body, so that its connection can be reused."""
    if not response.content.is_eof():
        with suppress(TimeoutError, aiohttp.ClientError):
            await asyncio.wait_for(response.content.wait_eof(), 0.1)


async def _read_error_body(response: aiohttp.ClientResponse) -> str:
    try:
        body = await response.content.readexactly(_MAX_ERROR_BODY_BYTES)
    except asyncio.IncompleteReadError as error:
        body = error.partial
    return body.decode(errors="replace")
