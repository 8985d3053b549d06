"""Managing models and arenas through the API, the command line and leitai.toml."""

import json

import pytest

from tests.support.mock_provider import MockResponse
from tests.support.servers import wait_until


def build_vote(winner, loser, **fields):
    return {"model_a": winner, "model_b": loser, "winner": "model_a", **fields}


def wait_for_vote_counts(client, vote_count):
    """Return the vote count by model, once the leaderboard has `vote_count` votes."""
    return {
        standing["model"]: standing["votes"]
        for standing in client.wait_for_leaderboard(votes=vote_count)["models"]
    }


def test_a_model_is_added_tested_paused_and_retired(start_server, mock_provider):
    mock_provider.set_responses("acme/3", "Hello!", MockResponse(status=500))
    owner = start_server().create_client("admin")
    owner.request_json(
        "PUT",
        "/admin/models/org/new",
        {"provider": "lab", "model": "acme/3", "tags": {"size": "7B"}},
    )
    assert owner.request_json("POST", "/admin/trials", {"name": "org/new"})["detail"] == "Hello!"
    assert not owner.request_json("POST", "/admin/trials", {"name": "org/new"})["ok"]
    mock_provider.set_responses("acme/3", "Hello!")

    owner.request_json("PATCH", "/admin/models/alpha", {"state": "paused"})
    for number in range(4):
        assert {"beta", "org/new"} < set(
            owner.submit_vote(owner.create_answered_battle(str(number))).values()
        )
    owner.request_json("PATCH", "/admin/models/org/new", {"state": "retired"})
    assert owner.post("/battles", json={"prompt": "Hi"}).status_code == 409
    wait_until(lambda: wait_for_vote_counts(owner, 4) == {"beta": 4})
    owner.request_json("PATCH", "/admin/models/org/new", {"state": "active"})
    wait_until(lambda: wait_for_vote_counts(owner, 4) == {"beta": 4, "org/new": 4})


@pytest.mark.parametrize("method", ["bt", "elo"])
def test_a_retired_model_leaves_the_leaderboard_and_a_paused_one_stays(start_server, method):
    owner = start_server().create_client("admin")
    pairs = [("veteran", "alpha"), ("alpha", "beta"), ("veteran", "beta")]
    votes = [build_vote(*pair, count=90, category="law") for pair in pairs]
    owner.request_json(
        "POST",
        "/votes",
        votes + [build_vote(loser, winner, count=10, category="law") for winner, loser in pairs],
    )

    def fetch_leaderboard():
        return owner.wait_for_leaderboard(300, method=method, by="category")

    def select_fields(leaderboard, *fields):
        return [[standing[field] for field in fields] for standing in leaderboard["models"]]

    before = fetch_leaderboard()
    [leader, *other_models] = [standing["model"] for standing in before["models"]]
    owner.request_json("PATCH", f"/admin/models/{other_models[0]}", {"state": "paused"})
    owner.request_json("PATCH", f"/admin/models/{leader}", {"state": "retired"})
    after = wait_until(lambda: (latest := fetch_leaderboard()) != before and latest)
    field_names = ("model", "rating", "lower", "upper", "votes")
    assert select_fields(after, *field_names) == select_fields(before, *field_names)[1:]
    for section in (after, after["categories"]["law"]):
        assert select_fields(section, "model", "rank") == [
            [other_models[0], 1],
            [other_models[1], 2],
        ]
        assert select_fields(section, "rank_best", "rank_worst") == [[1, 1], [2, 2]]
        assert section["notes"][-1] == f"Retired, with votes that still count: {leader}."
        assert leader not in json.dumps(section["advice"])
    [profile] = owner.request_json("GET", "/dashboard/profiles", model=leader)["profiles"]
    assert profile["standing"]["votes"] == 200

    for name in other_models:
        owner.request_json("PATCH", f"/admin/models/{name}", {"state": "retired"})
    wait_until(lambda: fetch_leaderboard()["models"] == [])


def test_the_api_rejects_urls_keys_and_changes_to_models_declared_in_the_file(start_server):
    owner = start_server().create_client("admin")
    for settings in (
        {"provider": "elsewhere"},
        {"provider": "lab", "base_url": "http://127.0.0.1:1"},
        {"provider": "lab", "api_key_env": "HOME"},
        {"provider": "lab", "extra": {"api_base": "http://127.0.0.1:1"}},
    ):
        assert owner.put("/admin/models/new", json=settings).status_code == 422
    assert owner.put("/admin/models/alpha", json={"provider": "lab"}).status_code == 409
    assert "127.0.0.1" not in owner.get("/admin/models").text


def test_a_changed_model_is_a_new_version_until_an_admin_merges_it(start_server, mock_provider):
    other_provider = f'[providers.other]\nbase_url = "{mock_provider.url}"'
    owner = start_server(tables=other_provider).create_client("admin")
    vote_count = 0
    for change in (
        {},
        {"temperature": 0.5},
        {"system_prompt": "Be kind."},
        {"model": "y"},
        {"provider": "other"},
    ):
        owner.request_json("PUT", "/admin/models/x", {"provider": "lab"} | change)
        vote_count += owner.request_json("POST", "/votes", build_vote("x", "alpha"))["added"]
    owner.request_json(
        "PUT", "/admin/models/x", {"provider": "other", "weight": 2, "tags": {"a": "b"}}
    )
    earlier_vote_counts = {f"x@v{number}": 1 for number in range(1, 5)}
    assert wait_for_vote_counts(owner, vote_count) == {
        "alpha": 5,
        "beta": 0,
        "x": 1,
        **earlier_vote_counts,
    }

    for version_name in earlier_vote_counts:
        owner.request_json("PATCH", f"/admin/models/{version_name}", {"merged_into": "x"})
    assert owner.patch("/admin/models/x", json={"merged_into": "x@v1"}).status_code == 409
    assert owner.patch("/admin/models/x", json={"name": "beta"}).status_code == 409
    owner.request_json("PATCH", "/admin/models/x", {"name": "Tuned"})
    owner.request_json("PATCH", "/admin/models/Tuned@v2", {"merged_into": None})
    owner.request_json("POST", "/votes", build_vote("x", "alpha"))
    assert wait_for_vote_counts(owner, 6) == {"alpha": 6, "beta": 0, "Tuned": 5, "Tuned@v2": 1}


def test_editing_the_file_creates_a_version_and_reverting_it_restores_the_previous_one(
    start_server, run_cli
):
    server = start_server()
    server.create_client("admin").request_json("POST", "/votes", build_vote("beta", "alpha"))
    config_path = server.directory / "leitai.toml"
    original_text = config_path.read_text()

    for text, expected in [
        (original_text + "temperature = 1", {"alpha": 1, "beta": 0, "beta@v1": 1}),
        (original_text, {"alpha": 1, "beta": 1}),
    ]:
        config_path.write_text(text)
        leaderboard = json.loads(run_cli("rank", "--format", "json").stdout)
        assert {
            standing["model"]: standing["votes"] for standing in leaderboard["models"]
        } == expected


def test_the_command_line_manages_models_and_arenas(start_server, run_cli):
    owner = start_server().create_client("admin")
    run_cli(
        "admin", "set-model", "[b]new", "provider=lab", "temperature=0.2", "tags.vendor=Acme Inc"
    )
    run_cli("admin", "set-arena", "law", 'models=["alpha", "[b]new"]', "title=Law")
    run_cli("admin", "rename", "[b]new", "[i]newer")
    assert (
        "Did you mean 'temperature'"
        in run_cli("admin", "set-model", "x", "temprature=1", status=2).stderr
    )

    [row] = (row for row in run_cli("admin", "models").stdout.splitlines() if "[i]newer" in row)
    assert '"temperature":0.2' in row and "Acme Inc" in row
    assert {standing["model"] for standing in owner.fetch_leaderboard(arena="law")["models"]} == {
        "alpha",
        "[i]newer",
    }
    assert [arena["name"] for arena in owner.request_json("GET", "/admin/arenas")] == [
        "main",
        "law",
    ]
