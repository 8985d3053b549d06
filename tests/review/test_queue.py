import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import polars as pl
import pytest

from leitai.auth.principals import ArenaMember
from leitai.core.errors import ConflictError
from leitai.core.records import Prompt
from leitai.review.queue import (
    REVIEW_LEASE_SECONDS,
    UNDO_WINDOW_SECONDS,
    acquire_review_leases,
    submit_review,
    undo_review,
)
from leitai.runs.verdicts import ReviewOutcome, enqueue_for_review, get_review_outcome
from leitai.store.review import list_pending_review_pairs
from leitai.store.voters import erase_voter_data, find_voter
from tests.support.review_data import (
    CONFIDENT_VERDICT,
    build_prompts,
    drain_review_queue,
    get_item_prompt,
    lease_review_items,
    load_snapshot,
    store_answers,
    store_verdicts,
    submit_item_review,
)


def load_reviews(server):
    votes = load_snapshot(server).get_votes_with_columns("excluded", "source")
    return votes.filter(pl.col("source").is_null())


def load_outcome(server, battle):
    with server.open_test_site() as site, site.datastore.database.connect() as connection:
        return get_review_outcome(connection, site.datastore.catalog.get_arena("main"), battle.id)


def call_with_clock_offset(server, offset_seconds, operation, expert_name, *arguments):
    """Call `operation` as the expert `expert_name`, with the clock `offset_seconds` ahead."""
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        member = ArenaMember(
            find_voter(transaction.connection, name=expert_name).key,
            "expert",
            site.datastore.catalog.get_arena("main"),
        )
        transaction = replace(transaction, now=transaction.now + offset_seconds)
        return operation(transaction, member, *arguments)


def test_an_item_includes_the_reference_but_no_model_or_verdict(start_server):
    server = start_server()
    prompt = Prompt(
        ("Which drug?", "Why?"), choices=("Aspirin", "Heparin"), reference="B", categories=("rx",)
    )
    battles = store_answers(server, [prompt], {"alpha": "I am alpha. Take B.", "beta": "Take A."})
    store_verdicts(server, battles)
    expert = server.create_client("expert")
    [item] = lease_review_items(expert)
    assert (item["choices"], item["reference"]) == (["Aspirin", "Heparin"], "B")
    assert [turn["a"]["text"] for turn in item["turns"]] == ["I am [hidden]. Take B."] * 2
    response_data = (
        json.dumps(item)
        + expert.post(f"/review/items/{item['id']}/ruling", json={"winner": "tie"}).text
    )
    for secret in ("alpha", "beta", "referee", "reason", "disagree", "rx", "1.5", battles[0].id):
        assert secret not in response_data


def test_a_review_is_one_vote_and_sets_the_outcome_while_the_verdict_is_kept(start_server):
    server = start_server(tables="[arenas.main]\nexpert_weight = 2")
    [battle], expert = store_answers(server, build_prompts(1)), server.create_client("expert")
    store_verdicts(server, [battle])
    assert load_outcome(server, battle) == ReviewOutcome(None, is_pending=True)
    [item] = lease_review_items(expert)
    submit_item_review(expert, item, "model_b")
    submit_item_review(expert, item, "model_b")
    conflict_response = expert.post(f"/review/items/{item['id']}/ruling", json={"winner": "tie"})
    assert conflict_response.status_code == 409 and lease_review_items(expert) == []
    [vote] = load_reviews(server).iter_rows(named=True)
    assert (vote["battle_id"], vote["winner"], vote["weight"]) == (battle.id, "model_b", 2)
    assert vote["selection_probability"] == 1 and 0 < vote["seconds"] < 20
    assert load_outcome(server, battle) == ReviewOutcome("model_b")
    assert expert.wait_for_leaderboard(1, judge="referee")["models"][0]["ties"] == 1


def test_a_human_only_battle_is_pending_but_a_spot_check_is_not(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 0.999")
    spot_check_battle, human_only_battle = store_answers(server, build_prompts(2))
    store_verdicts(server, [spot_check_battle], CONFIDENT_VERDICT)
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        enqueue_for_review(transaction, site.datastore.catalog.get_arena("main"), human_only_battle)
    assert (
        load_outcome(server, spot_check_battle).is_pending,
        load_outcome(server, human_only_battle).is_pending,
    ) == (False, True)
    drain_review_queue(server.create_client("expert"))
    assert load_outcome(server, human_only_battle) == ReviewOutcome("model_a")


def test_concurrent_experts_review_each_battle_once(start_server):
    server = start_server()
    store_verdicts(
        server, store_answers(server, build_prompts(15), dict.fromkeys(("x", "y", "z"), "Text"))
    )
    experts = [server.create_client("expert", name) for name in ("ann", "bo", "cy")]
    with ThreadPoolExecutor() as pool:
        review_counts = [len(items) for items in pool.map(drain_review_queue, experts)]
    assert (
        sum(review_counts)
        == len(load_reviews(server))
        == load_reviews(server)["battle_id"].n_unique()
        == 45
    )
    expected_progress = {
        "total": 45,
        "done": 45,
        "left": 0,
        "ruled": review_counts[0],
        "skipped": 0,
    }
    assert experts[0].request_json("GET", "/review") == expected_progress


def test_a_lease_is_exclusive_until_it_is_released_or_expires(start_server):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    ann, bo = server.create_client("expert", "ann"), server.create_client("expert", "bo")
    ann_items = lease_review_items(ann)
    assert (
        len(ann_items) == 2
        and lease_review_items(ann) == ann_items
        and lease_review_items(bo) == []
    )
    assert (
        bo.post(f"/review/items/{ann_items[0]['id']}/ruling", json={"winner": "tie"}).status_code
        == 404
    )
    ann.request_json("DELETE", "/review/leases")
    bo_items = lease_review_items(bo)
    assert len(bo_items) == 2 and lease_review_items(ann) == []

    def acquire_one_lease(transaction, member):
        return acquire_review_leases(
            transaction,
            member,
            [list_pending_review_pairs(transaction.connection, member.arena.id)],
        )

    assert (
        len(call_with_clock_offset(server, REVIEW_LEASE_SECONDS + 1, acquire_one_lease, "ann")) == 1
    )
    # A review is accepted even after its lease has expired.
    for item in bo_items:
        submit_item_review(bo, item)
    assert len(load_reviews(server)) == 2


def test_a_second_opinion_goes_to_another_expert_and_shares_the_battles_weight(start_server):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(1)))
    ann, bo, cy = (server.create_client("expert", name) for name in ("ann", "bo", "cy"))
    [first_item] = lease_review_items(ann)
    submit_item_review(ann, first_item, "model_a", second_opinion=True)
    assert lease_review_items(ann) == []
    [second_item] = lease_review_items(bo)
    assert second_item | {"id": ""} == first_item | {"id": ""}
    submit_item_review(bo, second_item, "tie", undoable=True)
    assert lease_review_items(cy) == [] and load_reviews(server)["weight"].to_list() == [1, 1]
    bo.request_json("POST", f"/review/items/{second_item['id']}/undo")
    assert load_reviews(server).select("excluded", "weight").rows() == [(None, 1), ("undone", 1)]
    submit_item_review(bo, second_item, "model_b", undoable=True)
    bo.request_json("DELETE", "/review/leases")
    assert lease_review_items(cy) == [] and load_reviews(server)["weight"].to_list() == [
        0.5,
        1,
        0.5,
    ]
    assert ann.wait_for_leaderboard(2, judge="human")


def test_an_arena_can_require_two_reviews_of_every_item(start_server):
    server = start_server(tables="[arenas.main.review]\nsecond_opinions = 1")
    store_verdicts(server, store_answers(server, build_prompts(3)))
    ann, bo, cy = (server.create_client("expert", name) for name in ("ann", "bo", "cy"))
    assert [len(lease_review_items(expert)) for expert in (ann, bo, cy)] == [3, 3, 0]
    assert [len(drain_review_queue(expert)) for expert in (ann, bo, cy)] == [3, 3, 0]


def test_a_skipped_item_goes_to_other_experts_and_can_be_reopened(start_server):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    ann, bo = server.create_client("expert", "ann"), server.create_client("expert", "bo")
    for item in lease_review_items(ann):
        ann.request_json("POST", f"/review/items/{item['id']}/skip")
    assert lease_review_items(ann) == []
    reviewed_item, released_item = lease_review_items(bo)
    submit_item_review(bo, reviewed_item)
    bo.request_json("DELETE", "/review/leases")
    assert ann.request_json("GET", "/review") == {
        "total": 2,
        "done": 1,
        "left": 0,
        "ruled": 0,
        "skipped": 1,
    }
    ann.request_json("DELETE", "/review/skips")
    assert list(map(get_item_prompt, lease_review_items(ann))) == [get_item_prompt(released_item)]


def test_undo_amends_the_log_and_allows_another_review(start_server):
    server = start_server()
    [battle], ann = store_answers(server, build_prompts(1)), server.create_client("expert", "ann")
    store_verdicts(server, [battle])
    [item] = lease_review_items(ann)
    submit_item_review(ann, item, "model_a", second_opinion=True, undoable=True)
    for _ in range(2):
        assert ann.request_json("POST", f"/review/items/{item['id']}/undo") is None
    assert lease_review_items(ann) == [item]
    assert load_outcome(server, battle) == ReviewOutcome(None, is_pending=True)
    submit_item_review(ann, item, "model_b", undoable=True)
    assert load_outcome(server, battle) == ReviewOutcome(None, is_pending=True)
    assert ann.request_json("GET", "/review") == {
        "total": 1,
        "done": 1,
        "left": 0,
        "ruled": 1,
        "skipped": 0,
    }
    with pytest.raises(ConflictError, match="5 minutes"):
        call_with_clock_offset(server, UNDO_WINDOW_SECONDS + 1, undo_review, "ann", item["id"])
    ann.request_json("DELETE", "/review/leases")
    assert load_reviews(server).select("winner", "excluded").rows() == [
        ("model_a", "undone"),
        ("model_b", None),
    ]
    assert load_outcome(server, battle) == ReviewOutcome("model_b")
    assert ann.request_json("GET", "/review")["done"] == 1


def test_a_prefetched_item_is_timed_from_when_the_previous_item_was_finished(start_server):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    first_item, second_item = lease_review_items(server.create_client("expert", "ann"))
    call_with_clock_offset(server, 100, submit_review, "ann", first_item["id"], "tie", None, False)
    call_with_clock_offset(server, 130, submit_review, "ann", second_item["id"], "tie", None, False)
    assert load_reviews(server)["seconds"].to_list() == pytest.approx([100, 30], abs=10)


def test_admins_can_read_notes_until_their_author_is_erased(start_server):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    ann, admin = server.create_client("expert", "ann"), server.create_client("admin")
    first_item, second_item = lease_review_items(ann)
    submit_item_review(ann, first_item, "model_b", note="剂量错了 <b>")
    ann.request_json("POST", f"/review/items/{second_item['id']}/skip", {"note": "Not my field"})
    skip_note, review_note = admin.request_json("GET", "/review/notes")
    assert (skip_note["note"], skip_note["winner"]) == ("Not my field", None)
    assert review_note | {"time": 0, "battle_id": ""} == {
        "note": "剂量错了 <b>",
        "expert": "ann",
        "time": 0,
        "battle_id": "",
        "prompt": get_item_prompt(first_item),
        "model_a": "alpha",
        "model_b": "beta",
        "winner": "model_b",
        "verdicts": {"referee": "tie"},
    }
    assert admin.request_json("GET", "/review/notes", before=skip_note["time"]) == [review_note]
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        erase_voter_data(connection, find_voter(connection, name="ann").key)
    assert admin.request_json("GET", "/review/notes") == [] and len(load_reviews(server)) == 1
