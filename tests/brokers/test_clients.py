"""Lazy loading of the optional service clients."""

import os
import subprocess
import sys

import pytest

CLIENT_PACKAGES = ("psycopg", "redis", "aio_pika", "confluent_kafka")


def run_python(code, directory, **environment):
    """Run `code` in a new interpreter, in which no lazy import has been resolved yet."""
    result = subprocess.run(
        [sys.executable, "-c", code],
        cwd=directory,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


OPEN_ALL_CLIENTS = """
from leitai.brokers.clients import open_cache, open_queue, open_stream
from leitai.core.errors import ConfigError
from leitai.runtime.site import open_site

try:
    with open_site() as site:
        for open_client in (open_cache, open_queue, open_stream):
            open_client(site.environment)
except ConfigError as error:
    print(error)
"""


@pytest.mark.parametrize(
    ("package", "extra", "setting", "value"),
    [
        ("psycopg", "postgres", "LEITAI_DATABASE_URL", "postgresql://user@unused.invalid/name"),
        ("redis", "redis", "LEITAI_REDIS_URL", "redis://unused.invalid"),
        ("aio_pika", "rabbitmq", "LEITAI_AMQP_URL", "amqp://unused.invalid"),
        ("confluent_kafka", "kafka", "LEITAI_KAFKA_SERVERS", "unused.invalid:9092"),
    ],
)
def test_a_missing_extra_gives_the_install_command(tmp_path, package, extra, setting, value):
    # The import fails before the address is used, so nothing connects.
    block_import = f"import sys; sys.modules[{package!r}] = None"
    message = run_python(block_import + OPEN_ALL_CLIENTS, tmp_path, **{setting: value})
    assert setting in message and f"package {package}" in message
    assert "pip install" in message and f"[{extra}]" in message


def test_a_site_without_services_imports_no_client_package(tmp_path):
    report = f"import sys, leitai.votes.streaming; print(sys.modules.keys() & {CLIENT_PACKAGES})"
    assert run_python(OPEN_ALL_CLIENTS + report, tmp_path) == "set()"
