"""Fixtures and hooks that the whole test suite shares."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

from tests.support.mock_provider import MockProviderServer
from tests.support.real_models import real_models  # noqa: F401

# pytest reads every global of this module, which would resolve a `lazy from` import at startup.
# With this form it resolves only the `tests` package.
lazy import tests.support.servers
lazy import tests.support.services

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption(
        "--postgres", action="store_true", help="store each test's site in a PostgreSQL database"
    )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as a failure in CI, which installs every optional dependency."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"A skipped test is a failure in CI: {report.longrepr[-1]}"
    return report


@pytest.fixture(scope="session")
def _session_postgres():
    with tests.support.services.Postgres() as postgres:
        yield postgres


@pytest.fixture(autouse=True)
def _isolate_service_environment(request, monkeypatch):
    """Unset the developer's service variables and, with `--postgres`, create a test database."""
    for name in ("DATABASE_URL", "REDIS_URL", "AMQP_URL", "KAFKA_SERVERS", "KAFKA_OPTIONS"):
        monkeypatch.delenv(f"LEITAI_{name}", raising=False)
    if not request.config.getoption("--postgres") or request.node.get_closest_marker("sqlite"):
        return
    if {"start_server", "run_cli"} & set(request.fixturenames):
        postgres = request.getfixturevalue("_session_postgres")
        for name, value in postgres.create_site_environment().items():
            monkeypatch.setenv(name, value)


@pytest.fixture(scope="session")
def reference_data_directory():
    """Return the directory of public data sets with known results."""
    directory = os.environ.get("LEITAI_REFERENCE_DATA")
    if not directory:
        pytest.skip("set LEITAI_REFERENCE_DATA to the directory of public reference data")
    return Path(directory).resolve()


@pytest.fixture
def run_cli(tmp_path):
    """Return a function that runs `leitai` in `tmp_path` and asserts its exit `status`."""

    def run_command(*arguments, status=0, **run_options):
        command = [sys.executable, "-m", "leitai", *map(str, arguments)]
        result = subprocess.run(
            command, cwd=tmp_path, capture_output=True, encoding="utf-8", check=False, **run_options
        )
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result

    return run_command


@pytest.fixture
def mock_provider():
    """Yield an OpenAI-compatible server whose responses the test sets."""
    with MockProviderServer() as server:
        yield server


@pytest.fixture
def start_server(tmp_path, mock_provider):
    """Yield a function that starts the real server in `tmp_path`.

    `config_options` are passed to `build_arena_toml`. The server runs in a subprocess if there are
    command-line `arguments` or an `env`, and otherwise in a thread.
    """
    servers = tests.support.servers
    with ExitStack() as exit_stack:

        def start_test_server(*arguments, env=None, **config_options):
            config = servers.build_arena_toml(mock_provider.url, **config_options)
            (tmp_path / "leitai.toml").write_text(config, encoding="utf-8")
            if arguments or env:
                server = servers.SubprocessServer(tmp_path, *arguments, env=env)
            else:
                server = servers.ThreadedServer(tmp_path)
            return exit_stack.enter_context(server)

        yield start_test_server
