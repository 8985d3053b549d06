"""The categorizer's retries, leader lease and token budget."""

import asyncio
from contextlib import asynccontextmanager

from sqlalchemy import select

from leitai.core.errors import ModelError
from leitai.core.records import Prompt
from leitai.datasets.categorizer import Categorizer
from leitai.datasets.prompt_sets import save_prompts
from leitai.providers import Providers
from leitai.runtime.site import open_site
from leitai.store.tables import prompts
from leitai.store.token_usage import get_daily_token_usage
from tests.support.mock_provider import MockResponse
from tests.support.servers import build_arena_toml, wait_until

ARENA_TOML = '[arenas.main]\ncategorizer = "alpha"\ncategories = { law = [] }'


@asynccontextmanager
async def open_backlog(directory, mock_provider, prompt_count, site_toml=""):
    """Yield a datastore with `prompt_count` uncategorized prompts, and a categorizer factory."""
    config_path = directory / "leitai.toml"
    config_path.write_text(
        build_arena_toml(mock_provider.url, top_level=site_toml, tables=ARENA_TOML)
    )
    with open_site(config_path) as site:
        with site.datastore.begin_transaction() as transaction:
            backlog = [Prompt((f"Case {index}",)) for index in range(prompt_count)]
            save_prompts(transaction, transaction.catalog.get_arena("main"), backlog)
        async with Providers(site.config.providers) as providers:
            yield site.datastore, lambda: Categorizer(site.datastore, site.config, providers)


def set_clock(datastore, now):
    datastore.clock = lambda: float(now)


def list_categories(datastore):
    """Return the category of every stored prompt, with None for an uncategorized one."""
    with datastore.database.connect() as connection:
        return connection.scalars(select(prompts.c.category)).all()


async def test_a_prompt_that_failed_in_an_outage_is_retried_later(mock_provider, tmp_path):
    mock_provider.set_responses("alpha", *[MockResponse("Down.", status=503)] * 3, "law")
    async with open_backlog(tmp_path, mock_provider, 1) as (datastore, create_categorizer):
        categorizer, categories = create_categorizer(), []
        for now in (0, 1, 2, 3, 3600):
            set_clock(datastore, now)
            try:
                await categorizer.poll_once()
            except ModelError:
                continue
            categories += list_categories(datastore)
    assert categories == [None, "law"]


async def test_concurrent_categorizers_request_each_category_once(mock_provider, tmp_path):
    mock_provider.set_responses("alpha", MockResponse("law", delay=0.05))
    async with open_backlog(tmp_path, mock_provider, 40) as (datastore, create_categorizer):
        await asyncio.gather(*(create_categorizer().poll_once() for _ in range(3)))
        assert list_categories(datastore) == ["law"] * 40
    assert len(mock_provider.requests) == 40


async def test_another_categorizer_takes_over_an_expired_lease(mock_provider, tmp_path):
    mock_provider.set_responses("alpha", MockResponse("law", delay=60), "law")
    async with open_backlog(tmp_path, mock_provider, 1) as (datastore, create_categorizer):
        first_poll = asyncio.create_task(create_categorizer().poll_once())
        await asyncio.to_thread(wait_until, lambda: mock_provider.requests)
        first_poll.cancel()
        set_clock(datastore, datastore.clock() + 11)
        await create_categorizer().poll_once()
        assert list_categories(datastore) == ["law"]


async def test_the_daily_token_budget_is_charged_and_enforced(mock_provider, tmp_path):
    mock_provider.set_responses("alpha", MockResponse("law", prompt_tokens=99))
    backlog = open_backlog(
        tmp_path, mock_provider, 20, 'access = "invite"\nlimits.daily_tokens = 1000'
    )
    async with backlog as (datastore, create_categorizer):
        categorizer = create_categorizer()
        set_clock(datastore, 0)
        await categorizer.poll_once()
        assert list_categories(datastore).count(None) == 4
        assert await datastore.database.read(get_daily_token_usage, 0) == 1600
        set_clock(datastore, 86_400)
        await categorizer.poll_once()
        assert list_categories(datastore).count(None) == 0
