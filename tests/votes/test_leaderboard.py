"""An arena's leaderboard, over HTTP and from the command line."""

import json

from leitai.server.routes.leaderboard import Board
from tests.support.traffic import build_vote


def test_the_server_and_the_command_give_the_same_leaderboard(start_server, run_cli):
    admin = start_server().create_client("admin")
    admin.request_json(
        "POST",
        "/votes",
        [build_vote(category="code", count=5), build_vote(winner="tie", category="law")],
    )
    admin.wait_for_leaderboard(votes=6)

    for query, options in [
        ({}, []),
        ({"method": "elo"}, ["--method", "elo"]),
        ({"by": "category", "anchor": "y=1200"}, ["--by", "category", "--anchor", "y=1200"]),
    ]:
        assert admin.fetch_leaderboard(**query) == json.loads(
            run_cli("rank", "--format", "json", *options).stdout
        )
    etag = admin.get("/leaderboard").headers["etag"]
    assert admin.get("/leaderboard", headers={"If-None-Match": etag}).status_code == 304
    admin.request_json("POST", "/votes", build_vote())
    admin.wait_for_leaderboard(votes=7)
    assert admin.get("/leaderboard", headers={"If-None-Match": etag}).status_code == 200
    assert "method" in admin.get("/leaderboard?method=glicko").json()["detail"]


def test_the_served_leaderboard_matches_its_documented_schema(start_server):
    admin = start_server().create_client("admin")
    admin.request_json(
        "POST", "/votes", [build_vote(category="code"), build_vote(source="referee")]
    )
    leaderboard = admin.wait_for_leaderboard(votes=1, by="category")
    assert Board.model_validate(leaderboard).model_dump(mode="json") == leaderboard
