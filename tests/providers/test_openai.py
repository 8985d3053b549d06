"""The OpenAI-compatible provider, against mocks of the responses that real servers send."""

import asyncio
import json
from dataclasses import replace

import pytest

from leitai.core.errors import ModelError, PromptTooLongError
from leitai.core.records import Message
from leitai.providers import Providers
from leitai.providers.openai_protocol import MAX_REPLY_CHARACTERS
from tests.providers.conftest import MESSAGES, MODEL
from tests.support.mock_provider import SYSTEM_FINGERPRINT, MockResponse, format_sse_event

DONE_EVENT = "data: [DONE]\n\n"
JSON_HEADERS = {"Content-Type": "application/json"}


def format_delta(finish_reason=None, **fields):
    return format_sse_event(
        {"choices": [{"index": 0, "delta": fields, "finish_reason": finish_reason}]}
    )


HI_EVENT, STOP_EVENT = format_delta(content="Hi"), format_delta("stop")


async def collect_stream(providers, model=MODEL, messages=MESSAGES):
    *chunks, reply = [item async for item in providers.stream(model, messages)]
    return "".join(chunks), reply


async def test_a_reply_has_token_counts_and_timings_but_no_model_name(server, providers):
    server.set_responses("acme/3", MockResponse("Paris, of course.", delay=0.05, prompt_tokens=12))
    text, reply = await collect_stream(providers)
    assert text == reply.text == "Paris, of course."
    assert (reply.prompt_tokens, reply.completion_tokens, reply.finish_reason) == (12, 3, "stop")
    assert 0.04 < reply.first_token <= reply.latency
    assert "acme" not in repr(reply)
    assert SYSTEM_FINGERPRINT not in repr(reply)


@pytest.mark.parametrize(
    "raw",
    [
        pytest.param([HI_EVENT, STOP_EVENT], id="no [DONE]"),
        pytest.param([HI_EVENT, DONE_EVENT], id="[DONE] without a finish reason"),
        pytest.param([HI_EVENT, STOP_EVENT.rstrip()], id="no last newline"),
        pytest.param(
            [": keep-alive\n\n", HI_EVENT, "event: ping\n\n", STOP_EVENT], id="keep-alive"
        ),
        pytest.param(
            ["\ufeff" + HI_EVENT.replace("data: ", "data:"), STOP_EVENT], id="BOM, no space"
        ),
        pytest.param([format_delta("stop", content="Hi"), 'data: {"usa'], id="truncated usage"),
        pytest.param(
            [format_delta(content=[{"type": "text", "text": "Hi"}]), STOP_EVENT], id="parts"
        ),
        pytest.param([format_delta(refusal="Hi"), STOP_EVENT], id="refusal"),
        pytest.param(
            [HI_EVENT, format_delta(content="!").replace("0", "1"), STOP_EVENT],
            id="a second choice",
        ),
    ],
)
async def test_every_variant_of_a_complete_stream_is_parsed(server, providers, raw):
    server.set_responses("acme/3", MockResponse(raw=raw, chunk_delay=0.001))
    text, reply = await collect_stream(providers)
    assert text == reply.text == "Hi"


async def test_a_json_response_is_parsed(server, providers):
    body = {"choices": [{"message": {"content": "Hi"}}], "usage": {"completion_tokens": 1}}
    server.set_responses(
        "acme/3", MockResponse(raw=[json.dumps(body, indent=2)], headers=JSON_HEADERS)
    )
    text, reply = await collect_stream(providers)
    assert (text, reply.text, reply.completion_tokens) == ("Hi", "Hi", 1)


async def test_a_disconnect_after_the_finish_reason_keeps_the_reply(server, providers):
    server.set_responses("acme/3", MockResponse(raw=[HI_EVENT, STOP_EVENT], drop_after=0))
    assert (await collect_stream(providers))[1].text == "Hi"


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (MockResponse("Hi there, friend", drop_after=1), "connection to .* was lost"),
        (MockResponse(raw=[HI_EVENT]), "before the reply was complete"),
        (MockResponse(raw=[DONE_EVENT]), "before the reply began"),
        (
            MockResponse(
                raw=[HI_EVENT, format_sse_event({"error": {"message": "engine dead"}}), DONE_EVENT]
            ),
            "engine dead",
        ),
        (
            MockResponse(
                raw=[HI_EVENT, format_sse_event({"object": "error", "message": "no memory"})]
            ),
            "no memory",
        ),
        (
            MockResponse(raw=[HI_EVENT, 'error: {"message": "slot lost"}\n\n', DONE_EVENT]),
            "slot lost",
        ),
        (MockResponse("Hi", finish_reason="abort"), "abort"),
        (MockResponse(raw=[HI_EVENT, "data: nonsense\n\n", STOP_EVENT]), "not a chat completion"),
        (
            MockResponse(raw=["<html>Sign in</html>"], headers={"Content-Type": "text/html"}),
            "base_url",
        ),
    ],
)
async def test_an_incomplete_stream_raises_an_error(server, providers, response, cause):
    server.set_responses("acme/3", response)
    with pytest.raises(ModelError, match=cause):
        await collect_stream(providers)


@pytest.mark.parametrize(
    "raw",
    [
        [format_delta(reasoning="Hmm"), format_delta(content="\n\nHi")],
        [format_delta(reasoning_content="Hmm", content=None), HI_EVENT],
        [format_delta(reasoning="Hmm", reasoning_content="Hmm"), HI_EVENT],
        [format_delta(content=chunk) for chunk in ("<th", "ink>Hmm</t", "hink>\n", "\nHi")],
        [
            format_delta(
                content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm"}]}]
            ),
            HI_EVENT,
        ],
    ],
)
async def test_thinking_is_separated_from_the_answer(server, providers, raw):
    server.set_responses("acme/3", MockResponse(raw=[*raw, STOP_EVENT], chunk_delay=0.001))
    text, reply = await collect_stream(providers)
    assert (text, reply.text, reply.thinking) == ("Hi", "Hi", "Hmm")


async def test_an_unpaired_closing_tag_sets_starts_thinking_for_later_calls(server, providers):
    server.set_responses("acme/3", MockResponse("I am Acme.\n</think>\n\nHi", chunk_delay=0.001))
    first_reply = await providers.complete(MODEL, MESSAGES)
    text, second_reply = await collect_stream(providers)
    assert first_reply.text == second_reply.text == text == "Hi"
    assert first_reply.thinking == second_reply.thinking == "I am Acme."


async def test_a_tag_that_the_prompt_mentions_stays_in_the_answer(server, providers):
    server.set_responses("acme/3", "Here:\n</think>\nDone.")
    reply = await providers.complete(MODEL, [Message("user", "Print </think> on a line.")])
    assert reply.text == "Here:\n</think>\nDone."


async def test_nul_and_lone_surrogates_are_replaced(server, providers):
    server.set_responses(
        "acme/3", MockResponse("\ud83d\ude00a\0b\udc00c\ud800", "\0", chunk_size=1)
    )
    text, reply = await collect_stream(providers)
    assert text == reply.text == "😀a\ufffdb\ufffdc\ufffd"
    assert reply.thinking == "\ufffd"


async def test_an_oversized_reply_fails_without_a_retry(server, providers):
    server.set_responses(
        "acme/3", MockResponse("x" * (MAX_REPLY_CHARACTERS + 1), chunk_size=100_000)
    )
    with pytest.raises(ModelError, match="Set max_tokens"):
        await providers.complete(MODEL, MESSAGES)
    assert len(server.requests) == 1


async def test_the_token_limit_is_sent_as_max_tokens_for_ollama(server, providers):
    await providers.complete(
        replace(MODEL, sampling={"max_completion_tokens": 7, "seed": 1}), MESSAGES
    )
    assert server.requests == [
        {
            "model": "acme/3",
            "messages": [{"role": "user", "content": "Hello"}],
            "max_tokens": 7,
            "seed": 1,
            "stream": True,
            "stream_options": {"include_usage": True},
        }
    ]


def respond_as_reasoning_model(body):
    if "max_tokens" in body:
        return MockResponse(
            "Unsupported parameter: 'max_tokens' is not supported here.", status=400
        )
    if "temperature" in body:
        return MockResponse("Unsupported value: 'temperature' does not support 0.", status=400)
    return "Hi"


async def test_unsupported_parameters_are_detected_once_per_model(server, build_providers, caplog):
    server.set_responses("acme/3", respond_as_reasoning_model)
    model = replace(MODEL, sampling={"max_tokens": 7, "temperature": 0})
    async with build_providers(retries=0) as providers:
        await asyncio.gather(*(providers.complete(model, MESSAGES) for _ in range(3)))
        server.requests.clear()
        await providers.complete(model, MESSAGES)
        await providers.complete(replace(model, model_id="other"), MESSAGES)
    adapted_request, other_model_request = server.requests
    assert adapted_request["max_completion_tokens"] == other_model_request["max_tokens"] == 7
    assert ("temperature" in adapted_request, "temperature" in other_model_request) == (False, True)
    assert caplog.text.count("tuned does not support temperature") == 1


async def test_a_setting_out_of_range_is_reported_and_not_dropped(server, providers):
    server.set_responses("acme/3", MockResponse("temperature must be at most 2", status=400))
    with pytest.raises(ModelError, match="at most 2"):
        await providers.complete(replace(MODEL, sampling={"temperature": 9}), MESSAGES)
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "response",
    [
        MockResponse("request (5021 tokens) exceeds the available context size", status=400),
        MockResponse("This model's maximum context length is 4096 tokens.", status=400),
        MockResponse("prompt is too long: 210000 tokens > 200000 maximum", status=400),
        MockResponse("Request Entity Too Large", status=413),
        MockResponse(raw=[format_sse_event({"error": {"code": "context_length_exceeded"}})]),
        MockResponse("An answer to half of it", prompt_tokens=2048),
    ],
)
async def test_a_context_length_error_is_not_retried(server, providers, response):
    server.set_responses("acme/3", response)
    with pytest.raises(PromptTooLongError):
        await providers.complete(MODEL, [Message("user", "word " * 5000)])
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    ("text", "token_count"),
    [("word " * 3000, 3000), ("人工智能" * 1000, 1500), ("- " * 9000, 600), ("word " * 3000, 10)],
    ids=["words", "Chinese", "punctuation", "a placeholder count"],
)
async def test_a_low_but_plausible_token_count_is_not_truncation(
    server, providers, text, token_count
):
    server.set_responses("acme/3", MockResponse("Hi", prompt_tokens=token_count))
    assert (await providers.complete(MODEL, [Message("user", text)])).text == "Hi"


async def test_a_count_equal_to_an_ollama_context_length_is_truncation(server, providers):
    def build_usage_response(token_count, fingerprint):
        usage = {"usage": {"prompt_tokens": token_count}, "system_fingerprint": fingerprint}
        return MockResponse(raw=[HI_EVENT, STOP_EVENT, format_sse_event(usage)])

    messages = [Message("user", "word " * 3000)]
    server.set_responses(
        "acme/3", build_usage_response(4096, "b9222"), build_usage_response(4000, "fp_ollama")
    )
    assert [(await providers.complete(MODEL, messages)).text for _ in range(2)] == ["Hi", "Hi"]
    server.set_responses("acme/3", build_usage_response(4096, "fp_ollama"))
    with pytest.raises(PromptTooLongError, match="OLLAMA_CONTEXT_LENGTH"):
        await providers.complete(MODEL, messages)


async def test_connections_are_reused(server, providers):
    for _ in range(5):
        await providers.complete(MODEL, MESSAGES)
    assert len(server.connections) == 1


@pytest.mark.parametrize("suffix", ["/", "/chat/completions", "?api-version=1", " "])
async def test_common_base_url_suffixes_are_accepted(server, build_providers, suffix):
    server.set_responses("acme/3", "Hi")
    async with build_providers(base_url=server.url + suffix) as providers:
        assert (await providers.complete(MODEL, MESSAGES)).text == "Hi"


async def test_the_environments_proxy_is_used(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url.removesuffix("/v1"))
    monkeypatch.setenv("no_proxy", "")
    async with Providers({"lab": {"base_url": "http://models.invalid/v1"}}) as providers:
        await providers.complete(MODEL, MESSAGES)
    assert server.request_headers[0]["Host"] == "models.invalid"
