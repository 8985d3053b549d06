"""The checks of `leitai doctor`: the configuration, each service, each model and each judge."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from time import monotonic
from typing import Final

from leitai.brokers.clients import open_cache, open_stream
from leitai.config.environment import Environment, load_environment
from leitai.config.file import DEFAULT_CONFIG_PATH, Config, load_config
from leitai.core.errors import LeitaiError
from leitai.core.records import Answer, Model, Prompt, Reply, UnitTests
from leitai.judges import PlainAsk, UnreadableError, load_judge
from leitai.providers import Providers
from leitai.runtime.catalog import load_catalog
from leitai.runtime.health import ping_queue
from leitai.runtime.site import (
    DATA_DIRECTORY_NAME,
    SECRET_FILE_NAME,
    load_secret,
    resolve_database_url,
)
from leitai.store.database import Database

CHECK_TIMEOUT_SECONDS: Final = 120
_CHECK_PROMPT: Final = Prompt(
    ("In one line of Python, set x to 2 + 2.",),
    reference="x = 4",
    tests=UnitTests(("assert x == 4",)),
)

_SetupCheck = Callable[[], Awaitable[str | None]]
"""Raises on failure, and may return a detail to print on success."""


@dataclass(frozen=True)
class CheckResult:
    """The result of checking `subject`. If it did not pass, `detail` is the error message."""

    subject: str
    passed: bool
    detail: str


async def run_setup_checks(path: Path | None) -> AsyncIterator[CheckResult]:
    """Yield the result of each check of the configuration at `path`, continuing after failures.

    No stored arena or model is changed.
    """
    config_path = path or DEFAULT_CONFIG_PATH
    data_directory = config_path.absolute().parent / DATA_DIRECTORY_NAME
    environment = load_environment()
    config = Config()
    providers = Providers({})
    models: dict[str, Model] = {}

    async def check_configuration() -> str:
        nonlocal config, providers
        if not path and not config_path.exists():
            return f"There is no {config_path}, so there are no models. `leitai init` writes one."
        loaded_config = load_config(config_path)
        config, providers = loaded_config, Providers(loaded_config.providers)
        models.update({name: model.to_model(name) for name, model in config.models.items()})
        return f"{config_path}, with access = {config.access}"

    async def check_database() -> str:
        url = resolve_database_url(environment, data_directory, create=True)
        with closing(Database(url)) as database:
            catalog = await database.write(load_catalog)
        models.update(
            {
                version.key: version.model
                for version in catalog.version_by_id.values()
                if version.is_callable and version.origin == "api"
            }
        )
        engine = database.engine
        return "PostgreSQL" if engine.name == "postgresql" else str(engine.url.database)

    yield await _run_check("configuration", check_configuration)
    yield await _run_check("database", check_database)
    checks = _build_service_checks(environment, data_directory)
    async with providers:
        for name, model in models.items():
            checks[f"model {name}"] = partial(_check_model, providers, model)
        for name in config.judges:
            checks[f"judge {name}"] = partial(_check_judge, name, config, providers, models)
        tasks = [asyncio.create_task(_run_check(*item)) for item in checks.items()]
        for task in tasks:
            yield await task


def _build_service_checks(environment: Environment, data_directory: Path) -> dict[str, _SetupCheck]:
    """Return the checks of the secret and of each configured service, by subject."""

    async def check_secret() -> str:
        load_secret(environment, data_directory)
        if environment.secret:
            return "LEITAI_SECRET"
        hint = ". Replicas must share one LEITAI_SECRET." if environment.database_url else ""
        return f"{data_directory / SECRET_FILE_NAME}{hint}"

    async def check_redis() -> None:
        if cache := open_cache(environment):
            with closing(cache):
                await asyncio.to_thread(cache.set_value, "doctor", b"", 1)

    async def check_kafka() -> None:
        if stream := open_stream(environment):
            await stream.ping()

    checks: list[tuple[str, object, _SetupCheck]] = [
        ("secret", True, check_secret),
        ("Redis", environment.redis_url, check_redis),
        ("RabbitMQ", environment.amqp_url, partial(ping_queue, environment)),
        ("Kafka", environment.kafka_servers, check_kafka),
    ]
    return {subject: check for subject, is_configured, check in checks if is_configured}


async def _check_model(providers: Providers, model: Model) -> str:
    start_time = monotonic()
    async with aclosing(providers.stream(model, _CHECK_PROMPT.messages())) as chunks:
        await anext(chunks)
    return f"first token in {monotonic() - start_time:.2f} s"


async def _check_judge(
    name: str, config: Config, providers: Providers, models: dict[str, Model]
) -> str:
    judge = load_judge(name, config.judges, models)
    start_time = monotonic()
    correct, incorrect = (Answer((Reply(text),)) for text in ("x = 4", "x = 5"))
    verdict = await judge.compare(_CHECK_PROMPT, correct, incorrect, PlainAsk(providers.complete))
    if verdict.winner is None:
        raise UnreadableError(
            "The judge responded, but without a verdict: {reason}",
            code="doctor_judge_no_verdict",
            reason=verdict.reason[:200],
        )
    return f"verdict in {monotonic() - start_time:.2f} s"


async def _run_check(subject: str, check: _SetupCheck) -> CheckResult:
    try:
        async with asyncio.timeout(CHECK_TIMEOUT_SECONDS):
            detail = await check()
        return CheckResult(subject, True, detail or "")
    except TimeoutError:
        return CheckResult(subject, False, f"Timed out after {CHECK_TIMEOUT_SECONDS} seconds.")
    except (LeitaiError, OSError) as error:
        return CheckResult(subject, False, str(error))
