import pytest

from leitai.judges import PlainAsk
from leitai.providers import Providers
from tests.support.judge_battles import build_tests_judge, choose_paris
from tests.support.mock_provider import MockProviderServer


@pytest.fixture
def server():
    with MockProviderServer(choose_paris) as server:
        yield server


@pytest.fixture
async def ask(server):
    async with Providers({"lab": {"base_url": server.url}}) as providers:
        yield PlainAsk(providers.complete)


@pytest.fixture(params=["bubblewrap", "wasm"])
def sandboxed_judge(request):
    """The tests judge in each kind of sandbox, with low limits."""
    return build_tests_judge(request.param, seconds=1, memory_mb=256)
