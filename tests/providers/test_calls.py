"""Concurrency limits, retries, timeouts and cancellation."""

import asyncio
import threading
import time
from contextlib import aclosing
from dataclasses import replace

import pytest

from leitai.core.errors import ModelError
from leitai.core.records import Message
from leitai.providers import Providers
from tests.providers.conftest import MESSAGES, MODEL
from tests.support.mock_provider import MockProviderServer, MockResponse


async def wait_until_async(condition):
    async with asyncio.timeout(10):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.005)


@pytest.mark.parametrize(
    ("messages", "expected_system_message"),
    [(MESSAGES, "Be kind."), ([Message("system", "Rhyme."), *MESSAGES], "Be kind.\n\nRhyme.")],
)
async def test_the_models_system_prompt_comes_first(
    server, providers, messages, expected_system_message
):
    await providers.complete(replace(MODEL, system_prompt="Be kind."), messages)
    assert [message["content"] for message in server.requests[0]["messages"]] == [
        expected_system_message,
        "Hello",
    ]


async def test_calls_above_the_concurrency_limit_are_queued(server, build_providers):
    resume_event = threading.Event()
    server.set_responses("acme/3", MockResponse("Hi", resume_event=resume_event))
    async with build_providers(concurrency=3) as providers:
        replies = asyncio.gather(*(providers.complete(MODEL, MESSAGES) for _ in range(10)))
        await wait_until_async(lambda: server.active_request_count >= 3)
        await asyncio.sleep(0.05)
        resume_event.set()
        assert [reply.text for reply in await replies] == ["Hi"] * 10
        assert server.peak_request_count == providers.concurrency("lab") == 3


@pytest.mark.parametrize(
    ("status", "request_count"), [(429, 4), (500, 4), (503, 4), (400, 1), (404, 1)]
)
async def test_only_transient_failures_are_retried(server, providers, status, request_count):
    server.set_responses("acme/3", MockResponse(status=status))
    with pytest.raises(ModelError, match=rf"tuned \(provider lab\): HTTP {status}"):
        await providers.complete(MODEL, MESSAGES)
    assert len(server.requests) == request_count


async def test_an_incomplete_reply_is_retried_unless_text_was_streamed(server, providers):
    incomplete_response = MockResponse("A first try", drop_after=1)
    server.set_responses("acme/3", incomplete_response, "Whole")
    assert (await providers.complete(MODEL, MESSAGES)).text == "Whole"
    server.set_responses(
        "acme/3", MockResponse("Hi", thinking="Hmm", drop_after=1), incomplete_response, "Whole"
    )
    async with aclosing(providers.stream(MODEL, MESSAGES)) as stream:
        assert await anext(stream) == "A first "
        with pytest.raises(ModelError):
            await anext(stream)


async def test_retry_after_is_respected(server, providers):
    server.set_responses(
        "acme/3", MockResponse(status=429, headers={"Retry-After-Ms": "200"}), "Hi"
    )
    start_time = time.monotonic()
    assert (await providers.complete(MODEL, MESSAGES)).text == "Hi"
    assert time.monotonic() - start_time >= 0.2


async def test_a_retry_after_of_an_hour_fails_immediately(server, providers):
    server.set_responses("acme/3", MockResponse(status=429, headers={"Retry-After": "3600"}))
    with pytest.raises(ModelError, match="retry delay of 3600 s"):
        await providers.complete(MODEL, MESSAGES)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("response", "setting"),
    [
        (MockResponse(delay=60), "timeout"),
        (MockResponse("Hi there, friend", chunk_delay=60), "timeout"),
        (MockResponse(raw=[": keep-alive\n\n"] * 6000, chunk_delay=0.01), "reply_timeout"),
    ],
)
async def test_a_timeout_names_its_setting(server, build_providers, response, setting):
    server.set_responses("acme/3", response)
    async with build_providers(retries=0, **{setting: 0.1}) as providers:
        with pytest.raises(ModelError, match=f"providers.lab.{setting}"):
            await providers.complete(MODEL, MESSAGES)


async def test_a_refused_connection_names_base_url(build_providers):
    with MockProviderServer() as stopped_server:
        pass
    async with build_providers(base_url=stopped_server.url) as providers:
        with pytest.raises(
            ModelError, match=r"cannot connect.*\(connection refused\).*providers.lab.base_url"
        ):
            await providers.complete(MODEL, MESSAGES)


async def test_cancellation_closes_the_connection_and_releases_the_semaphore(
    server, build_providers
):
    stalled_response = MockResponse("Hi there, friend", resume_event=threading.Event())
    server.set_responses("acme/3", stalled_response, stalled_response, "Hi")
    async with build_providers(concurrency=1) as providers:
        async with aclosing(providers.stream(MODEL, MESSAGES)) as stream:
            await anext(stream)
        await wait_until_async(lambda: not server.active_request_count)
        call = asyncio.create_task(providers.complete(MODEL, MESSAGES))
        await wait_until_async(lambda: server.active_request_count)
        call.cancel()
        await wait_until_async(lambda: not server.active_request_count)
        assert (await providers.complete(MODEL, MESSAGES)).text == "Hi"


async def test_the_documented_plugin_works(tmp_path, monkeypatch, request):
    manual = (request.config.rootpath / "docs" / "providers.md").read_text(encoding="utf-8")
    (tmp_path / "leitai_parrot.py").write_text(manual.split("```python")[1].split("```")[0])
    dist_info_directory = tmp_path / "leitai_parrot-1.dist-info"
    dist_info_directory.mkdir()
    (dist_info_directory / "METADATA").write_text("Name: leitai-parrot\n")
    (dist_info_directory / "entry_points.txt").write_text(
        "[leitai.providers]\nparrot = leitai_parrot:Parrot"
    )
    monkeypatch.syspath_prepend(tmp_path)
    async with Providers({"lab": {"kind": "parrot", "times": 2}}) as providers:
        assert (await providers.complete(MODEL, MESSAGES)).text == "HelloHello"
