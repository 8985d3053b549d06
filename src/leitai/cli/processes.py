"""The commands that start long-running processes: `serve`, `demo`, `worker` and `rater`."""

from collections.abc import Callable, Coroutine
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Final
lazy import asyncio
lazy import logging

import typer

from leitai.cli.options import ConfigOption
from leitai.core.errors import ConfigError
lazy from leitai.demo import serve_local_models
lazy from leitai.providers import Providers
lazy from leitai.runs.schedules import run_worker_and_scheduler
lazy from leitai.runs.worker import Worker
lazy from leitai.runtime.logs import configure_logging
lazy from leitai.runtime.periodic import run_periodic_tasks, wait_for_sigterm
lazy from leitai.runtime.site import Site, open_site
lazy from leitai.server.process import run_server
lazy from leitai.votes.ingestion import VoteIngestor
lazy from leitai.votes.streaming import run_stream_consumers
lazy from leitai.votes.view_cache import ViewCache

DEMO_DIRECTORY: Final = Path(".leitai", "demo")

PortOption = Annotated[
    int,
    typer.Option(
        min=0, max=65535, metavar="N", help="The port to listen on. 0 selects a free port."
    ),
]


def serve(
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="The address to listen on.")
    ] = "127.0.0.1",
    port: PortOption = 8000,
    workers: Annotated[
        int, typer.Option(min=1, metavar="N", help="The number of server processes.")
    ] = 1,
    background: Annotated[
        bool, typer.Option(help="Also do the work of `leitai worker` and `leitai rater`.")
    ] = True,
    config: ConfigOption = None,
) -> None:
    """Serve the battle page, the leaderboard and the API."""
    run_server(config, host, port, workers, _print_server_address, background)


def demo(port: PortOption = 8000) -> None:
    """Serve an arena of two small local models. They are downloaded once (1 GB) and use the CPU."""
    DEMO_DIRECTORY.mkdir(parents=True, exist_ok=True)
    config_path = DEMO_DIRECTORY / "leitai.toml"
    with serve_local_models() as config_text:
        config_path.write_text(config_text, encoding="utf-8")
        serve(config=config_path, port=port)


def worker(config: ConfigOption = None) -> None:
    """Process tasks and start scheduled runs. Any number of workers and servers may run at once."""
    _run_until_stopped(config, _run_worker)


def rater(config: ConfigOption = None) -> None:
    """Relay votes through Kafka and publish ratings to Redis. Any number of raters may run."""
    _run_until_stopped(config, _run_rater)


def _print_server_address(site: Site, url: str) -> None:
    print(f"Leitai is at {url}", flush=True)
    versions = site.datastore.catalog.version_by_id.values()
    if sum(version.is_callable for version in versions) < 2:
        typer.echo("Live battles require two models in leitai.toml. See `leitai init`.", err=True)


def _run_until_stopped(
    config_path: Path | None, main: Callable[[Site], Coroutine[Any, Any, None]]
) -> None:
    """Run `main` on the site of `config_path`, and treat Ctrl-C as a normal exit."""
    configure_logging()
    with open_site(config_path) as site, suppress(KeyboardInterrupt):
        asyncio.run(main(site))


async def _run_worker(site: Site) -> None:
    async with Providers(site.config.providers) as providers:
        task_worker = Worker(site.datastore, site.config, site.environment, providers)
        async with run_worker_and_scheduler(
            site.datastore, site.config, site.config_directory, task_worker
        ):
            logging.getLogger(__name__).info("Waiting for tasks. Press Ctrl-C to stop.")
            await wait_for_sigterm()


async def _run_rater(site: Site) -> None:
    if not (site.cache or site.stream):
        raise ConfigError(
            "`leitai rater` requires LEITAI_REDIS_URL, LEITAI_KAFKA_SERVERS or both.",
            code="rater_services_missing",
        )
    datastore = site.datastore
    async with (
        run_periodic_tasks([(0.5, lambda: asyncio.to_thread(datastore.refresh_catalog))]),
        run_stream_consumers(
            datastore, site.cache, site.stream, ViewCache(datastore), VoteIngestor(datastore)
        ),
    ):
        logging.getLogger(__name__).info("Waiting for votes. Press Ctrl-C to stop.")
        await wait_for_sigterm()
