"""For the same inputs, the current code writes the rows that release 0.1.0 wrote.

The expected values are the literal rows of `tests/store/released/0.1.0-runs.sql`. The queries omit
timestamps, random ids, English text, and ids that depend on the order of concurrent calls.
"""

import json

import pytest

from tests.compatibility.reference_store import execute_sql, restore_released_store, write_store

pytestmark = pytest.mark.sqlite

VOTE_COLUMNS = """
    key, version_a, version_b, winner, count, weight, battle_id, voter, prompt_id, category, source,
    length_a, length_b, headers_a, headers_b, lists_a, lists_b, bold_a, bold_b
"""
QUERIES = {
    "arena_settings": "SELECT name, settings FROM arenas",
    "model_versions": "SELECT id, model_id, number, digest, settings FROM versions",
    "judge_versions": "SELECT name, version FROM judges",
    "prompt_keys_and_bodies": "SELECT id, key, body, text, category FROM prompts",
    "prompt_set_digests": "SELECT id, name, digest FROM prompt_sets",
    "set_members": "SELECT set_id, number, prompt_id, label, fields FROM set_members",
    "answers": "SELECT prompt_id, version_id, sample, origin, sampling, body FROM answers",
    "call_cache": "SELECT prompt_id, key, body FROM replies",
    "battle_ids_and_sides": """
        SELECT battles.id, battles.prompt_id, a.version_id, b.version_id FROM battles
        JOIN answers a ON a.id = answer_a JOIN answers b ON b.id = answer_b WHERE a.origin = 'run'
    """,
    "verdicts": """
        SELECT battle_id, judge, version, basis, prompt_id, winner, confidence, doubt, current
        FROM verdicts
    """,
    "grades": "SELECT judge, version, passed FROM grades",
    "score_names": "SELECT DISTINCT version_id, name FROM scores",
    "review_sampling": "SELECT battle_id, low, high, chance, place, opinions FROM review_items",
    "run_plans": "SELECT status, plan FROM runs",
    "run_summaries": """
        SELECT json_remove(json_replace(summary, '$.notes', json('[]')), '$.note_details') FROM runs
    """,
    "task_jobs": "SELECT prompt_id, job FROM tasks",
    "import_fingerprints": "SELECT digest FROM imports",
    "file_and_api_votes": f"SELECT {VOTE_COLUMNS} FROM votes WHERE battle_id IS NULL",
    "judge_votes": f"SELECT {VOTE_COLUMNS} FROM votes WHERE source = 'referee'",
    "live_vote_prompt_id": "SELECT prompt_id, weight FROM votes WHERE key = 'live:' || battle_id",
    "live_battle_fingerprint": "SELECT fingerprint FROM conversations",
    # The stored battle is drawn at random, so compare the relation instead of the value.
    "stored_vote_prompt_id": """
        SELECT votes.prompt_id = prompts.key FROM showings JOIN votes USING (position)
        JOIN battles ON battles.id = showings.battle_id
        JOIN prompts ON prompts.id = battles.prompt_id
    """,
}


@pytest.fixture(scope="module")
def released_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("released")
    restore_released_store(directory)
    return directory


@pytest.fixture(scope="module")
def current_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("current")
    with pytest.MonkeyPatch.context() as monkeypatch:
        # This fixture runs before the function-scoped one that clears these variables.
        for name in ("DATABASE_URL", "REDIS_URL", "AMQP_URL", "KAFKA_SERVERS", "KAFKA_OPTIONS"):
            monkeypatch.delenv(f"LEITAI_{name}", raising=False)
        write_store(directory)
    return directory


def mask_durations(fields):
    return fields | {name: "seconds" for name in ("first_token", "latency") if name in fields}


def parse_cell(cell):
    """Parse `cell` if it is a JSON object or array, and mask the durations in it."""
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        return json.loads(cell, object_hook=mask_durations)
    return cell


def select_rows(directory, query):
    rows = ([parse_cell(cell) for cell in row] for row in execute_sql(directory, query))
    return sorted(json.dumps(row, sort_keys=True, ensure_ascii=False) for row in rows)


@pytest.mark.parametrize("name", QUERIES)
def test_rows_equal_the_released_rows(name, released_directory, current_directory):
    expected = select_rows(released_directory, QUERIES[name])

    assert expected
    assert select_rows(current_directory, QUERIES[name]) == expected
