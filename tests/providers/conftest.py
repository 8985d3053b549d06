import pytest

from leitai.core.records import Message, Model
from leitai.providers import Providers, calls
from tests.support.mock_provider import MockProviderServer

MODEL = Model("tuned", "lab", "acme/3")
MESSAGES = [Message("user", "Hello")]


@pytest.fixture
def server():
    with MockProviderServer() as server:
        yield server


@pytest.fixture
def build_providers(server, monkeypatch):
    """A factory of `Providers` for the mock server, with a negligible retry delay."""
    monkeypatch.setattr(calls, "INITIAL_BACKOFF_SECONDS", 0.001)
    return lambda **settings: Providers({"lab": {"base_url": server.url, **settings}})


@pytest.fixture
async def providers(build_providers):
    async with build_providers() as providers:
        yield providers
