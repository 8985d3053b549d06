"""Redaction of secrets from the message and the `params` of a model's error."""

import json
import traceback
from urllib.parse import quote

import pytest

from leitai.core.errors import ModelError
from leitai.providers.redaction import redact_error
from tests.providers.conftest import MESSAGES, MODEL
from tests.support.mock_provider import MockProviderServer, MockResponse, format_sse_event

API_KEY = "sk-Secret/0123456789+abcdefghijklmnop"


@pytest.fixture(autouse=True)
def _set_api_key(monkeypatch):
    monkeypatch.setenv("LAB_KEY", f"{API_KEY}\n")


async def format_failure(providers):
    """Make a call that fails, and return all that its error exposes: traceback and `params`."""
    async with providers:
        with pytest.raises(ModelError) as error_info:
            await providers.complete(MODEL, MESSAGES)
    param_texts = [str(value) for value in error_info.value.params.values()]
    assert all(text in str(error_info.value) for text in param_texts)
    return "".join([*traceback.format_exception(error_info.value), *param_texts])


@pytest.mark.parametrize(
    "response",
    [
        MockResponse(f"Incorrect key: {API_KEY[:12]}***", status=401),
        MockResponse(f"Bad header: Bearer {API_KEY} \x1b[2J\0\ud800", status=400),
        MockResponse("x" * 580 + API_KEY, status=500),
        MockResponse(" " * 5985 + "x " + API_KEY, status=500),
        MockResponse(quote(API_KEY, safe=""), status=403),
        MockResponse(raw=[json.dumps({"seen": API_KEY}).replace("/", r"\/")], status=400),
        MockResponse(raw=[json.dumps({"seen": API_KEY}).replace("+", r"\u002B")], status=400),
        MockResponse(raw=[format_sse_event({"error": API_KEY})]),
        MockResponse(raw=[f"data: {API_KEY}\n\n"]),
    ],
)
async def test_a_key_that_the_server_echoes_is_redacted(server, build_providers, response):
    server.set_responses("acme/3", response)
    error_text = await format_failure(build_providers(api_key_env="LAB_KEY"))
    assert server.request_headers[0]["Authorization"] == f"Bearer {API_KEY}"
    assert "Secret" not in error_text
    assert error_text.replace("\n", "").isprintable()


async def test_credentials_in_base_url_are_sent_and_redacted(server, build_providers):
    server.set_responses(
        "acme/3", MockResponse("Not me:Secret1, bWU6U2VjcmV0MQ== or Secret2", status=403)
    )
    base_url = server.url.replace("//", "//me:Secret1@") + "?key=Secret2"
    error_text = await format_failure(build_providers(base_url=base_url))
    assert server.request_headers[0]["Authorization"] == "Basic bWU6U2VjcmV0MQ=="
    assert "Not me:***, *** or ***" in error_text


async def test_a_redirect_is_not_followed(server, build_providers):
    with MockProviderServer() as target_server:
        redirect_headers = {"Location": f"{target_server.url}/chat/completions"}
        server.set_responses("acme/3", MockResponse(status=307, headers=redirect_headers))
        assert "redirect" in await format_failure(build_providers(api_key_env="LAB_KEY"))
        assert not target_server.requests


async def test_a_failure_keeps_its_code_and_has_redacted_params(server, build_providers):
    server.set_responses("acme/3", MockResponse(f"Bad {API_KEY}\nand Secret2", status=403))
    base_url = f"{server.url}?key=Secret2"
    async with build_providers(api_key_env="LAB_KEY", base_url=base_url) as providers:
        with pytest.raises(ModelError) as error_info:
            await providers.complete(MODEL, MESSAGES)
    error = error_info.value
    assert str(error) == "tuned (provider lab): HTTP 403: Bad *** and ***."
    assert error.code == "provider_http_error"
    assert error.params == {
        "location": "tuned (provider lab)",
        "status": 403,
        "detail": "Bad *** and ***",
    }


async def test_params_are_truncated_with_the_message(server, build_providers):
    server.set_responses("acme/3", MockResponse("x" * 5000, status=400))
    async with build_providers() as providers:
        with pytest.raises(ModelError) as error_info:
            await providers.complete(MODEL, MESSAGES)
    detail = error_info.value.params["detail"]
    assert len(detail) == 590
    assert str(error_info.value).endswith(f"HTTP 400: {detail}…")


def test_secrets_in_list_params_are_redacted():
    error = ModelError("Rejected {headers}", code="rejected", headers=["Accept", API_KEY])
    redact_error(error, [API_KEY])
    assert (str(error), error.params) == ("Rejected Accept, ***", {"headers": ["Accept", "***"]})
