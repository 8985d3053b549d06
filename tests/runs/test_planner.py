"""Votes wait for the write lock, so planning must do no work per battle while it holds it."""

import cProfile
import pstats
from contextlib import contextmanager

import pytest

from leitai.core.records import Prompt
from leitai.runs.lifecycle import start_run
from leitai.runs.scheduler import enqueue_batch, plan_next_batch
from leitai.runs.schedules import start_due_runs
from leitai.runs.spec import RunRequest, RunSpec
from leitai.runtime.site import open_site
from leitai.store.prompts import load_prompts
from leitai.store.runs import find_run_row, list_active_run_rows
from leitai.votes.snapshots import VoteLogCache
from tests.support.runs import write_config, write_jsonl

PROMPT_TEXTS = [
    f"Could you please tell me what happened in the year {year}?" for year in range(1900, 1940)
]
# 50 models form 1,225 pairs.
BATTLE_COUNT = len(PROMPT_TEXTS) * 1225


@pytest.fixture
def site(tmp_path, mock_provider):
    schedule = '[schedules.nightly]\nevery = "24h"\njudge = "rules"\nprompts = "years.jsonl"'
    write_config(tmp_path, mock_provider, [f"model-{index}" for index in range(50)], schedule)
    write_jsonl(tmp_path / "years.jsonl", [{"prompt": text} for text in PROMPT_TEXTS])
    with open_site(tmp_path / "leitai.toml") as site:
        yield site


@pytest.fixture
def write_lock_profile(site, monkeypatch):
    """A profiler that is enabled only inside write transactions."""
    profile, begin_transaction = cProfile.Profile(), site.datastore.database.begin_transaction

    @contextmanager
    def begin_profiled_transaction():
        with begin_transaction() as connection, profile:
            yield connection

    monkeypatch.setattr(site.datastore.database, "begin_transaction", begin_profiled_transaction)
    return profile


def assert_no_slow_work(profile):
    """Assert that `profile` has no call per battle, and no language detection."""
    call_count_by_function = {
        function_name: call_count
        for (_, _, function_name), (_, call_count, *_) in pstats.Stats(profile).stats.items()
    }
    assert max(call_count_by_function.values()) < BATTLE_COUNT
    assert "classify" not in call_count_by_function


def test_starting_and_enqueuing_a_run_do_no_work_per_battle_under_the_write_lock(
    site, write_lock_profile
):
    arena = site.datastore.catalog.get_arena("main")
    prompts = [Prompt((text,)) for text in PROMPT_TEXTS]
    spec = RunSpec(RunRequest(judge="rules", prompt_set="years"), prompts)
    with site.datastore.begin_transaction() as transaction:
        run_id = start_run(transaction, site.config, arena, spec)
    batch = plan_next_batch(site.datastore, arena, run_id, VoteLogCache(site.datastore, "main"))
    with site.datastore.database.begin_transaction() as connection:
        enqueue_batch(connection, run_id, batch, 0)
    assert_no_slow_work(write_lock_profile)
    with site.datastore.database.connect() as connection:
        run = find_run_row(connection, run_id)
        prompt_by_id = load_prompts(connection, batch.job_by_prompt_id)
    assert run.battle_count == sum(batch.scheduled_counts) == BATTLE_COUNT
    assert [prompt.language for prompt in prompt_by_id.values()] == ["en"] * 40


def test_starting_a_scheduled_run_does_no_work_per_battle_under_the_write_lock(
    site, write_lock_profile
):
    start_due_runs(site.datastore, site.config, site.config_directory)
    assert_no_slow_work(write_lock_profile)
    with site.datastore.database.connect() as connection:
        [run] = list_active_run_rows(connection, site.datastore.catalog.get_arena("main").id)
    assert run.battle_count == BATTLE_COUNT
