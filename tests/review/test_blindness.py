"""An expert cannot both identify a battle's models from their review and undo that review."""

import pytest
from sqlalchemy import update

from leitai.runs.verdicts import enqueue_for_review
from leitai.store.tables import showings
from tests.support.review_data import (
    build_prompts,
    lease_review_items,
    store_answers,
    store_verdicts,
    submit_item_review,
)
from tests.support.servers import wait_until


def request_undo(expert, item):
    return expert.post(f"/review/items/{item['id']}/undo")


@pytest.fixture
def server(start_server):
    """A server with two items in its review queue."""
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    return server


def test_a_rated_review_cannot_be_undone(server):
    expert = server.create_client("expert")
    item, _ = lease_review_items(expert)
    submit_item_review(expert, item)
    expert.wait_for_leaderboard(1, judge="human")
    response = request_undo(expert, item)
    assert response.status_code == 409 and "final" in response.json()["detail"]


def test_an_undoable_review_changes_no_statistic_until_the_leases_are_released(server):
    expert, anonymous_client = server.create_client("expert"), server.create_client()
    server.create_client("admin").request_json(
        "POST", "/votes", {"model_a": "x", "model_b": "y", "winner": "tie"}
    )

    def fetch_statistics(excluded):
        leaderboard = anonymous_client.wait_for_leaderboard(1, excluded)
        paths = ("/dashboard", "/dashboard/elo", "/dashboard/choices", "/judges")
        body_by_path = {path: anonymous_client.request_json("GET", path) for path in paths}
        body_by_path["/dashboard/choices"] = body_by_path["/dashboard/choices"]["models"]
        return leaderboard["models"], body_by_path

    initial_statistics = fetch_statistics({})
    item, _ = lease_review_items(expert)
    submit_item_review(expert, item, "model_a", undoable=True)
    assert fetch_statistics({"undoable": 1}) == initial_statistics
    assert request_undo(expert, item).status_code == 204
    submit_item_review(expert, item, "model_b", undoable=True)
    assert fetch_statistics({"undoable": 1, "undone": 1}) == initial_statistics

    expert.request_json("DELETE", "/review/leases")
    leaderboard = anonymous_client.wait_for_leaderboard(2, {"undone": 1})
    assert [row["model"] for row in leaderboard["models"] if row["wins"]] == ["beta"]
    assert request_undo(expert, item).status_code == 409


def test_a_review_is_rated_when_its_undo_window_ends(server):
    expert = server.create_client("expert")
    expired_item, recent_item = lease_review_items(expert)
    for item in (expired_item, recent_item):
        submit_item_review(expert, item, undoable=True)
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        backdate_statement = update(showings).values(since=showings.c.since - 301)
        connection.execute(backdate_statement.filter_by(id=expired_item["id"]))
    expert.wait_for_leaderboard(1, {"undoable": 1}, judge="human")
    assert [request_undo(expert, item).status_code for item in (expired_item, recent_item)] == [
        409,
        204,
    ]


@pytest.mark.parametrize(
    "path", ["/votes", "/votes/3", "/admin/exclusions", "/review/notes", "/export/votes"]
)
def test_an_admin_who_reads_the_votes_finalizes_their_own_reviews(server, path):
    admin, expert = server.create_client("admin"), server.create_client("expert")
    admin_item, _ = lease_review_items(admin)
    admin.request_json("DELETE", "/review/leases")
    submit_item_review(admin, admin_item, note="Close", undoable=True)
    [expert_item] = lease_review_items(expert)
    submit_item_review(expert, expert_item, undoable=True)
    wait_until(lambda: "alpha" in admin.get(path).text)
    assert (
        request_undo(admin, admin_item).status_code,
        request_undo(expert, expert_item).status_code,
    ) == (409, 204)


def test_dashboard_filters_omit_models_that_have_only_undoable_reviews(start_server):
    server = start_server()
    [battle] = store_answers(server, build_prompts(1), {"x": "Text", "y": "Other text"})
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        enqueue_for_review(transaction, site.datastore.catalog.get_arena("main"), battle)
    expert = server.create_client("expert")
    submit_item_review(expert, *lease_review_items(expert), undoable=True)
    assert expert.request_json("GET", "/dashboard/choices")["models"] == ["alpha", "beta"]
