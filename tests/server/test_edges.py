"""Edge cases in which several packages have to agree on the same input."""

import json

import pytest

from leitai.rating.options import RankOptions

VOTE = {"model_a": "alpha", "model_b": "beta", "winner": "model_a"}


def get_rating_by_model(leaderboard):
    return {standing["model"]: round(standing["rating"], 6) for standing in leaderboard["models"]}


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00+01:00", "9999-12-31T23:59:59-05:00"])
def test_a_time_outside_the_utc_range_is_rejected(start_server, time):
    admin = start_server().create_client("admin")
    response = admin.post("/votes", json=VOTE | {"time": time})
    assert response.status_code == 422
    assert "time" in response.json()["detail"]


@pytest.mark.parametrize("time", ["0001-01-01T00:00:00Z", "9999-12-31T23:59:59.999999Z"])
def test_the_minimum_and_maximum_times_round_trip(start_server, time):
    admin = start_server().create_client("admin")
    admin.request_json("POST", "/votes", VOTE | {"time": time})
    assert admin.request_json("GET", "/votes/1")["vote"]["time"] == time


def test_an_elo_option_overrides_the_arena_setting_even_at_its_default_value(start_server, run_cli):
    admin = start_server(tables="[arenas.main.elo]\nstart = 1234").create_client("admin")
    admin.request_json("POST", "/votes", VOTE)
    start = RankOptions.start
    arena_ratings, overridden_ratings = (
        get_rating_by_model(admin.fetch_leaderboard(method="elo", **params))
        for params in ({}, {"start": start})
    )
    assert (sum(arena_ratings.values()), sum(overridden_ratings.values())) == pytest.approx(
        (2468, 2 * start)
    )
    output = run_cli("rank", "--method", "elo", "--start", start, "--format", "json").stdout
    assert get_rating_by_model(json.loads(output)) == overridden_ratings


def test_an_earlier_version_is_not_pooled_with_a_model_that_was_imported_under_its_name(
    start_server,
):
    owner = start_server().create_client("admin")
    owner.request_json("PUT", "/admin/models/nova", {"provider": "lab"})
    owner.request_json("POST", "/votes", [VOTE | {"model_a": name} for name in ("nova", "nova@v1")])
    owner.request_json("PUT", "/admin/models/nova", {"provider": "lab", "temperature": 0.5})
    votes = {
        standing["model"]: standing["votes"]
        for standing in owner.wait_for_leaderboard(votes=2)["models"]
    }
    assert votes == {"alpha": 0, "beta": 2, "nova": 0, "nova@v1": 1, "nova@v1+": 1}


def test_the_estimate_endpoint_accepts_a_body_as_large_as_a_run(start_server):
    prompts = [{"prompt": f"{number} " + "word " * 9000} for number in range(30)]
    run = {"judge": "rules", "prompts": prompts}
    assert (
        start_server().create_client("admin").request_json("POST", "/runs/estimate", run)["battles"]
        == 30
    )


def test_the_human_source_is_case_insensitive_as_in_a_file(start_server):
    admin = start_server().create_client("admin")
    admin.request_json("POST", "/votes", [VOTE, VOTE | {"source": "Human"}])
    assert (admin.fetch_leaderboard()["source"], admin.fetch_leaderboard()["votes"]) == ("human", 2)


def test_erasing_an_ambiguous_name_fails_and_lists_both_keys(start_server):
    server = start_server()
    owner = server.create_client("admin")
    session = server.create_client("voter", "li").request_json("GET", "/session")
    owner.request_json("POST", "/votes", VOTE | {"voter": "li", "prompt": "My diagnosis"})
    [imported_voter] = owner.request_json("GET", "/admin/voters")
    response = owner.delete("/admin/voters/li")
    assert response.status_code == 409
    assert session["voter"]["key"] in response.text
    assert imported_voter["key"] in response.text
    owner.request_json("DELETE", f"/admin/voters/{imported_voter['key']}")
    assert owner.request_json("GET", "/votes/1")["turns"] == []
