"""Votes submitted with `POST /votes`."""

import asyncio
import threading
from collections import Counter
from contextlib import suppress

import httpx
import pytest
from pydantic import ValidationError

from leitai.core.errors import TooLargeError
from leitai.rating.encoding import MAX_MODELS
from leitai.runtime.site import open_site
from leitai.votes.ingestion import SentVote, VoteIngestor
from leitai.votes.snapshots import VoteLogCache
from tests.support.servers import wait_until
from tests.support.traffic import build_vote


def test_an_id_counts_once_and_an_invalid_list_stores_nothing(start_server):
    admin = start_server().create_client("admin")
    assert admin.request_json("POST", "/votes", build_vote(id=7)) == {"added": 1, "repeated": 0}
    votes = [
        build_vote(id="7"),
        build_vote(id=8),
        build_vote(id=8),
        build_vote(),
        build_vote(winner="both_bad", count=3),
    ]
    assert admin.request_json("POST", "/votes", votes) == {"added": 3, "repeated": 2}
    assert admin.request_json("POST", "/votes", []) == {"added": 0, "repeated": 0}

    rejection = admin.post("/votes", json=[build_vote(), build_vote(winner="x wins")])
    assert rejection.status_code == 422 and "1.winner" in rejection.json()["detail"]
    [standing_x] = (
        standing
        for standing in admin.wait_for_leaderboard(votes=6)["models"]
        if standing["model"] == "x"
    )
    assert (standing_x["wins"], standing_x["both_bad"]) == (3, 3)


@pytest.mark.parametrize("workers", ["1", "2"])
def test_every_acknowledged_vote_is_stored_exactly_once_after_a_kill(start_server, workers):
    server = start_server("--workers", workers)
    admin, voter = server.create_client("admin"), server.create_client()
    live_battle = voter.create_answered_battle()
    voter.submit_vote(live_battle)
    acknowledged_ids, unacknowledged_ids = [live_battle], []

    def send_votes(thread_index):
        with suppress(httpx.TransportError):
            for index in range(5000):
                vote_id = f"{thread_index}-{index}"
                unacknowledged_ids.append(vote_id)
                admin.request_json("POST", "/votes", build_vote(id=vote_id, battle_id=vote_id))
                unacknowledged_ids.remove(vote_id)
                acknowledged_ids.append(vote_id)

    threads = [threading.Thread(target=send_votes, args=(index,)) for index in range(8)]
    for thread in threads:
        thread.start()
    wait_until(lambda: len(acknowledged_ids) > 200)
    server.kill()
    for thread in threads:
        thread.join()
    server.start()
    admin.request_json(
        "POST",
        "/votes",
        [build_vote(id=vote_id, battle_id=vote_id) for vote_id in unacknowledged_ids],
    )

    with server.open_test_site() as site:
        stored_ids = VoteLogCache(site.datastore, "main").get_snapshot().votes["battle_id"]
    assert unacknowledged_ids and Counter(stored_ids) == Counter(
        acknowledged_ids + unacknowledged_ids
    )
    assert voter.request_json("GET", f"/battles/{live_battle}")["winner"] == "model_a"


def test_only_an_admins_large_upload_is_parsed(start_server):
    server = start_server()
    invalid_body = b"[" + b" " * 2**21
    headers = {"content-type": "application/json"}
    for role, status in [(None, 401), ("expert", 403), ("admin", 422)]:
        assert (
            server.create_client(role)
            .post("/votes", content=invalid_body, headers=headers)
            .status_code
            == status
        )


async def test_a_rejected_request_does_not_affect_others_in_its_group_commit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    oversized_request = [
        SentVote(**build_vote(model_a=f"m{index}")) for index in range(MAX_MODELS + 1)
    ]
    with open_site() as site:
        ingestor = VoteIngestor(site.datastore)
        arena = site.datastore.catalog.get_arena("main")
        submissions = (
            ingestor.ingest_votes(arena, votes)
            for votes in (oversized_request, [SentVote(**build_vote())])
        )
        rejection, added_count = await asyncio.gather(*submissions, return_exceptions=True)
    assert isinstance(rejection, TooLargeError) and added_count == 1


@pytest.mark.parametrize(
    ("field", "valid_values", "invalid_values"),
    [
        ("outcome", [0, 1], [-0.1, 1.1]),
        ("count", [1, 10**9], [0, 10**9 + 1]),
        ("weight", [1e-6, 1e6], [0, 1e-7, 1.1e6]),
        ("selection_probability", [1e-6, 1], [0, 1e-7, 1.1]),
        ("seconds", [0, 1e300], [-1, float("inf")]),
    ],
)
def test_numeric_fields_accept_only_their_range(field, valid_values, invalid_values):
    for value in valid_values:
        assert getattr(SentVote(**build_vote(**{field: value})), field) == value
    for value in invalid_values:
        with pytest.raises(ValidationError, match=field):
            SentVote(**build_vote(**{field: value}))
