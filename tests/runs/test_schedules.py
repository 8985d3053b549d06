"""Runs that `[schedules]` starts."""

import threading
import time

from leitai import Client
from leitai.runs.schedules import start_due_runs
from leitai.runtime.site import open_site
from leitai.store.runs import list_active_run_rows
from leitai.store.tasks import SHARED_QUEUE_NAME, list_due_task_ids, set_task_due_time
from tests.support.runs import JUDGE_TOML, build_prompt_rows, write_jsonl
from tests.support.servers import build_arena_toml, wait_until

SCHEDULE_TOML = '[schedules.daily]\nevery = "1d"\njudge = "referee"\nprompts = "prompts.jsonl"'


def poll_schedules(site):
    start_due_runs(site.datastore, site.config, site.config_directory)


def test_a_schedule_starts_one_run_across_processes_with_new_answers(tmp_path, start_server):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(2, expectation="Be good."))
    server = start_server(tables=JUDGE_TOML + SCHEDULE_TOML)
    client = Client(server.url, server.create_token("admin"))
    [first_run] = wait_until(client.runs)
    assert client.wait_for_run(first_run["id"], 60)["calls"] == 4 + 4 + 4
    with server.open_test_site() as first_site, server.open_test_site() as second_site:
        poll_schedules(first_site)
        assert len(client.runs()) == 1
        first_site.datastore.clock = second_site.datastore.clock = lambda: time.time() + 86_400
        threads = [
            threading.Thread(target=poll_schedules, args=[site])
            for site in (first_site, second_site)
        ]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        second_run, _ = client.runs()
        # The new run's task is due tomorrow by the server's clock.
        with first_site.datastore.begin_transaction() as transaction:
            connection = transaction.connection
            task_ids = list_due_task_ids(connection, SHARED_QUEUE_NAME, transaction.now, 10)
            set_task_due_time(connection, task_ids, 0)
    assert client.wait_for_run(second_run["id"], 60)["calls"] == 12
    assert [report["overall"]["graded"] for report in client.failures()] == [2, 2]


def test_a_schedule_uses_arena_settings_that_another_process_changed(
    tmp_path, mock_provider, run_cli
):
    write_jsonl(tmp_path / "prompts.jsonl", build_prompt_rows(2))
    config_path = tmp_path / "leitai.toml"
    config_path.write_text(build_arena_toml(mock_provider.url, tables=JUDGE_TOML + SCHEDULE_TOML))
    run_cli("admin", "set-arena", "main", 'models=["alpha"]')

    with open_site(config_path) as site:
        run_cli("admin", "set-arena", "main", 'models=["alpha", "beta"]')
        poll_schedules(site)
        with site.datastore.connect() as transaction:
            arena_id = transaction.catalog.get_arena("main").id
            [run] = list_active_run_rows(transaction.connection, arena_id)

    assert run.summary["models"] == ["alpha", "beta"]
