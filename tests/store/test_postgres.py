"""Behaviour that is specific to PostgreSQL. `pytest --postgres` runs the other tests on it."""

import asyncio
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import func, make_url, select

from leitai.core.errors import UnavailableError
from leitai.store.database import Database
from leitai.store.tables import metadata, voters
from leitai.store.vote_log import advance_log
from leitai.store.voters import ensure_voter, update_voter_row
from tests.support.servers import SubprocessServer, ThreadedServer, build_arena_toml, wait_until
from tests.support.services import Postgres
from tests.support.traffic import generate_votes

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def url(postgres, monkeypatch):
    [(name, url)] = postgres.create_site_environment().items()
    monkeypatch.setenv(name, url)
    return make_url(url)


def test_replicas_that_start_together_build_one_schema(url, mock_provider, tmp_path):
    (tmp_path / "leitai.toml").write_text(build_arena_toml(mock_provider.url))
    replicas = [SubprocessServer(tmp_path) for _ in range(3)]
    with ThreadPoolExecutor() as pool:
        starts = [pool.submit(replica.start) for replica in replicas]
    for replica in replicas:
        replica.__exit__()

    assert [start.exception() for start in starts] == [None] * 3
    with replicas[0].open_test_site() as site, site.datastore.database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
        assert sorted(
            version.name for version in site.datastore.catalog.version_by_id.values()
        ) == [
            "alpha",
            "beta",
        ]


def test_any_replica_handles_any_step_of_a_battle(url, start_server):
    first, second = start_server(), start_server()
    first_client, second_client = first.create_client("voter"), second.create_client("voter")

    battle = first_client.start_battle()
    texts = second_client.read_battle_answers(battle)

    assert first_client.read_battle_answers(battle) == texts
    assert first_client.submit_vote(battle) == second_client.submit_vote(battle)
    second_client.wait_for_leaderboard(1)


async def test_group_commits_that_lock_in_opposite_orders_all_succeed(url, start_server):
    with start_server(tables="[arenas.other]").open_test_site() as site:
        arena_ids = [arena.id for arena in site.datastore.catalog.arenas.values()]

    def advance_slowly(connection, arena_id):
        time.sleep(0.05)
        return advance_log(connection, arena_id).revision

    with closing(Database(url)) as first, closing(Database(url)) as second:
        orders = ((first, arena_ids), (second, reversed(arena_ids)))
        writes = [
            database.write(advance_slowly, arena_id)
            for database, order in orders
            for arena_id in order
        ]
        assert sorted(await asyncio.gather(*writes)) == [1, 1, 2, 2]


def test_text_with_a_nul_is_stored(url):
    with closing(Database(url)) as database, database.begin_transaction() as connection:
        ensure_voter(connection, "key", None, 0)
        update_voter_row(connection, "key", name="a\0b")
        assert connection.scalar(select(voters.c.name)) == "a\ufffdb"


def test_an_invalid_url_reports_its_cause(url, postgres):
    postgres.execute("CREATE ROLE powerless LOGIN")
    url_by_cause = {
        "permission denied": url.set(username="powerless"),
        "does not exist": url.set(drivername="postgres", database="absent"),
        "sslmod": url.set(query={"sslmod": "require"}),
    }
    for cause, invalid_url in url_by_cause.items():
        with pytest.raises(UnavailableError, match=cause):
            Database(invalid_url)


def test_dropped_connections_are_replaced_transparently(url, start_server, postgres):
    admin = start_server().create_client("admin")
    for vote in generate_votes(5):
        postgres.execute(
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
            f"WHERE datname = '{url.database}' AND state = 'idle'"
        )
        admin.request_json("POST", "/votes", vote)
    admin.wait_for_leaderboard(5)


@contextmanager
def kill_server(postgres, _):
    postgres.kill()
    try:
        yield
    finally:
        postgres.start()


@contextmanager
def make_read_only(postgres, name):
    def set_read_only(value):
        postgres.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = {value}")

    set_read_only("on")
    postgres.execute(
        f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'"
    )
    yield
    set_read_only("off")


@pytest.mark.parametrize("outage", [kill_server, make_read_only])
def test_an_outage_gives_503_quickly_and_recovers_without_a_restart(
    url, start_server, postgres, outage
):
    server = start_server()
    admin = server.create_client("admin")
    battle = admin.create_answered_battle()

    with outage(postgres, url.database):
        for path, body in (
            ("/votes", generate_votes(3)),
            (f"/battles/{battle}/vote", {"winner": "tie"}),
        ):
            response = admin.post(path, json=body, timeout=5)
            assert response.status_code == 503
            assert response.json()["detail"].startswith("The database is not available")
            assert "127.0.0.1" not in response.text
        assert admin.get(f"{server.url}/readyz").status_code == (
            503 if outage is kill_server else 200
        )
        assert admin.get(f"{server.url}/healthz").status_code == 200

    wait_until(lambda: admin.post("/votes", json=generate_votes(3)).status_code == 201)
    admin.submit_vote(battle)
    admin.wait_for_leaderboard(4)


def test_no_connection_to_a_standby_stays_in_the_pool(url, postgres):
    def write_voter():
        with database.begin_transaction() as connection:
            ensure_voter(connection, "ann", None, 0)

    with closing(Database(url)) as database:
        with make_read_only(postgres, url.database):
            with ExitStack() as open_connections:
                for _ in range(4):
                    open_connections.enter_context(database.connect())
            with pytest.raises(UnavailableError, match="read-only"):
                write_voter()

        write_voter()

        with database.connect() as connection:
            assert connection.scalars(select(voters.c.key)).all() == ["ann"]


@contextmanager
def freeze_process(send_signal):
    """Send SIGSTOP, which leaves connections open. A timer resumes, so that no test hangs."""
    resume_timer = threading.Timer(25, send_signal, [signal.SIGCONT])
    send_signal(signal.SIGSTOP)
    resume_timer.start()
    try:
        yield
    finally:
        resume_timer.cancel()
        send_signal(signal.SIGCONT)


def test_a_frozen_server_gives_503_and_no_vote_is_acknowledged(url, start_server, postgres):
    admin = start_server().create_client("admin")
    admin.request_json("POST", "/votes", generate_votes(1, "before"))

    def post_votes(votes):
        return admin.post("/votes", json=votes, timeout=20).status_code

    with freeze_process(postgres.signal_process_tree), ThreadPoolExecutor(20) as pool:
        assert set(pool.map(post_votes, generate_votes(20))) == {503}

    wait_until(lambda: post_votes(generate_votes(20)) == 201)
    admin.wait_for_leaderboard(21)


def test_a_commit_on_a_frozen_backend_is_not_acknowledged(url):
    with closing(Database(url)) as database, ExitStack() as exit_stack:
        with (
            pytest.raises(UnavailableError, match="does not respond"),
            database.begin_transaction() as connection,
        ):
            backend_pid = connection.scalar(select(func.pg_backend_pid()))
            exit_stack.enter_context(freeze_process(partial(os.kill, backend_pid)))
        exit_stack.close()
        with database.begin_transaction() as connection:
            assert connection.scalar(select(func.pg_backend_pid())) != backend_pid


def test_a_slow_statement_and_the_write_queued_behind_it_do_not_time_out(url):
    def insert_voter():
        with database.begin_transaction() as connection:
            ensure_voter(connection, "key", None, 0)

    with closing(Database(url)) as database, ThreadPoolExecutor() as pool:
        with database.begin_transaction() as connection:
            queued_write = pool.submit(insert_voter)
            connection.execute(select(func.pg_sleep(8)))
        queued_write.result()
        with database.connect() as connection:
            assert connection.scalar(select(voters.c.key)) == "key"


@pytest.fixture
def small_disk():
    sudo_prefix = [] if os.geteuid() == 0 else ["sudo", "-n"]
    # PostgreSQL's own user cannot enter the test's directory.
    with tempfile.TemporaryDirectory() as disk:
        mount = [*sudo_prefix, "mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", disk]
        if subprocess.run(mount, capture_output=True, check=False).returncode:
            pytest.skip("this test needs permission to mount a tmpfs")
        yield Path(disk)
        subprocess.run([*sudo_prefix, "umount", "--lazy", disk], check=True)


@pytest.mark.parametrize("dialect", ["sqlite", "postgres"])
def test_a_full_disk_gives_503_and_keeps_exactly_the_acknowledged_votes(
    small_disk, mock_provider, monkeypatch, tmp_path, dialect
):
    (small_disk / "leitai.toml").write_text(build_arena_toml(mock_provider.url))
    with ExitStack() as exit_stack:
        if dialect == "postgres":
            postgres = exit_stack.enter_context(Postgres(small_disk))
            monkeypatch.setenv(*postgres.create_site_environment().popitem())
        server = ThreadedServer(small_disk)
        server.log = tmp_path / "server.log"
        admin = exit_stack.enter_context(server).create_client("admin")
        filler = small_disk / "filler"
        with filler.open("wb") as file:
            os.posix_fallocate(file.fileno(), 0, shutil.disk_usage(small_disk).free - 2**19)

        responses = [
            admin.post("/votes", json=generate_votes(500, f"b{index}")) for index in range(30)
        ]

        assert {response.status_code for response in responses} == {201, 503}
        assert re.search(
            "full|space",
            next(response.text for response in responses if response.status_code == 503),
        )
        filler.unlink()
        if dialect == "postgres":
            postgres.kill()
            postgres.start()
        wait_until(lambda: admin.post("/votes", json=generate_votes(1)).status_code == 201)
        admin.wait_for_leaderboard(1 + 500 * sum(response.is_success for response in responses))


@pytest.mark.sqlite
def test_restore_migrates_a_site_from_sqlite(postgres, start_server, run_cli, monkeypatch):
    sqlite_server = start_server(top_level='access = "invite"')
    admin = sqlite_server.create_client("admin")
    battle = admin.create_answered_battle('Tabs\tand "quotes" and \\N, 你好')
    admin.submit_vote(battle)
    admin.request_json(
        "POST", "/votes", [vote | {"prompt": "a\\b\n"} for vote in generate_votes(300)]
    )
    admin.request_json(
        "POST", "/admin/exclusions", {"position": 5, "excluded": True, "reason": "test"}
    )
    request = {"model_a_id": "alpha", "model_b_id": "beta", "prompt": "Hi"}
    task_id = admin.request_json(
        "POST", "/evaluate", request | {"evaluation_method": "rule_based"}
    )["task_id"]
    wait_until(
        lambda: (
            admin.request_json("GET", f"/tasks/{task_id}")["status"] not in ("queued", "running")
        )
    )
    sqlite_server.stop()

    def dump_tables():
        with (
            sqlite_server.open_test_site() as site,
            site.datastore.database.connect() as connection,
        ):
            tables = metadata.sorted_tables
            return {
                table.name: sorted(map(repr, connection.execute(select(table)))) for table in tables
            }

    sqlite_rows, leaderboard_json = dump_tables(), run_cli("rank", "--format", "json").stdout
    monkeypatch.setenv(*postgres.create_site_environment().popitem())

    run_cli("restore", ".leitai/leitai.db")

    assert dump_tables() == sqlite_rows
    assert json.loads(run_cli("rank", "--format", "json").stdout) == json.loads(leaderboard_json)
    assert "already holds data" in run_cli("restore", ".leitai/leitai.db", status=2).stderr
    postgres_client = start_server(top_level='access = "invite"').create_client()
    postgres_client.headers = admin.headers
    postgres_client.submit_vote(postgres_client.create_answered_battle("New rows get new ids"))
    assert (
        postgres_client.request_json(
            "POST", "/votes", [*generate_votes(301), *generate_votes(9, "x", 20)]
        )["added"]
        == 10
    )
    run_cli("backup", "-o", "back.db")
    monkeypatch.setenv("LEITAI_DATABASE_URL", f"sqlite:///{sqlite_server.directory / 'back.db'}")
    assert len(dump_tables()["votes"]) == len(sqlite_rows["votes"]) + 11
