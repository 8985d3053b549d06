"""Importing files into an arena: deduplication, limits and locking."""

from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

import polars as pl
import pytest

from leitai.core.errors import TooLargeError
from leitai.datasets.file_import import import_contents, import_files
from leitai.formats.contents import read_path
from leitai.votes import file_import
from leitai.votes.snapshots import VoteLogCache
from tests.support.traffic import generate_votes

WINNERS = ("model_a", "model_b", "tie")


class ImportResult(NamedTuple):
    added_count: int
    notes: list[str]
    arena_votes: pl.DataFrame


def build_votes(row_count, **columns):
    winners = [WINNERS[index * index % 7 % 3] for index in range(row_count)]
    return pl.DataFrame({"model_a": "alpha", "model_b": "beta", "winner": winners, **columns})


def import_path(site, path):
    """Import the file `path` into the main arena of `site`, and return the summary."""
    with site.datastore.begin_transaction() as transaction:
        arena = transaction.catalog.get_arena("main")
        return import_contents(transaction, site.config_directory, arena, {path: read_path(path)})


@pytest.fixture
def import_table(start_server, tmp_path):
    """A function that imports a vote table as a CSV file, and returns an `ImportResult`."""
    with start_server().open_test_site() as site:

        def write_and_import(table):
            table.write_csv(path := tmp_path / "votes.csv")
            summary = import_path(site, path)
            arena_votes = VoteLogCache(site.datastore, "main").get_snapshot().votes
            return ImportResult(summary.vote_count, summary.notes, arena_votes)

        yield write_and_import


def test_a_file_that_has_grown_adds_only_its_new_rows(import_table):
    votes = build_votes(90, category=[None] * 70 + ["late"] * 20)
    assert [import_table(votes.head(n)).added_count for n in (30, 60, 30)] == [30, 30, 0]
    added_count, [note], arena_votes = import_table(votes)
    assert (added_count, note) == (30, "Skipped 60 votes that had already been imported.")
    assert (note.code, note.params) == ("votes_already_imported", {"count": 60})
    assert arena_votes["winner"].to_list() == votes["winner"].to_list()


def test_a_short_prefix_is_deduplicated_only_if_it_has_ids_or_times(import_table):
    votes_with_ids = build_votes(5, battle_id=list("abcde"))
    assert [import_table(votes_with_ids.head(n)).added_count for n in (2, 5)] == [2, 3]
    assert [import_table(build_votes(n)).added_count for n in (2, 5, 5)] == [2, 5, 0]


def test_a_different_file_with_the_same_first_rows_is_added_in_full(import_table):
    votes = build_votes(30)
    assert import_table(votes).added_count == 30
    assert import_table(pl.concat([votes.head(29), votes.head(11)])).added_count == 40


def test_imported_thinking_text_is_hidden_from_voters(start_server, tmp_path):
    answer_by_model = {"gamma": "<think>Let me see.</think>\n\nFour.", "delta": "Use <think> tags."}
    rows = [
        {"prompt": "2 + 2?", "model": model, "answer": answer}
        for model, answer in answer_by_model.items()
    ]
    pl.DataFrame(rows).write_ndjson(path := tmp_path / "answers.jsonl")
    server = start_server()
    for expected_count in (2, 0):
        with server.open_test_site() as site:
            assert import_path(site, path).answer_count == expected_count
    [turn] = server.create_client().request_json("POST", "/stored-battles")["battle"]["turns"]
    assert {turn[side]["text"] for side in "ab"} == {"Four.", "Use <think> tags."}


def test_a_file_with_too_many_models_is_rejected_before_it_reaches_the_log(import_table):
    votes = build_votes(5000).with_columns(model_a=pl.format("row {}", pl.row_index()))
    with pytest.raises(TooLargeError, match="5,002 models"):
        import_table(votes)
    assert import_table(build_votes(3)).arena_votes.height == 3


def test_an_import_blocks_other_votes_while_it_writes_but_not_while_it_prepares(
    start_server, tmp_path, monkeypatch
):
    server = start_server()
    admin = server.create_client("admin")
    build_votes(30, response_a="Yes", response_b="No").write_csv(path := tmp_path / "votes.csv")
    vote_futures, completed_in_time = [], []

    def submit_vote_before(function_name, timeout_seconds):
        """Patch an import step to submit a vote first, and to record whether it completes."""
        original_function = getattr(file_import, function_name)

        def submit_vote_and_call(*arguments):
            votes = generate_votes(1, function_name)
            vote_futures.append(executor.submit(admin.request_json, "POST", "/votes", votes))
            completed_in_time.append(bool(wait(vote_futures[-1:], timeout_seconds).done))
            return original_function(*arguments)

        monkeypatch.setattr(file_import, function_name, submit_vote_and_call)

    submit_vote_before("add_style_counts", 20)
    submit_vote_before("ensure_version_ids", 1)
    with server.open_test_site() as site, ThreadPoolExecutor() as executor:
        arena = site.datastore.catalog.get_arena("main")
        summary = import_files(
            site.datastore, site.config_directory, arena, {path: read_path(path)}
        )

    assert (summary.vote_count, completed_in_time) == (30, [True, False])
    assert [future.result()["added"] for future in vote_futures] == [1, 1]
    admin.wait_for_leaderboard(32)
