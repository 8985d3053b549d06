"""Paging, filtering, searching and reading battles."""

import pytest

from tests.support.sample_arenas import (
    FORMULA_MODEL,
    RICH_TEXT_MODEL,
    SCRIPT_TAG_MODEL,
    start_showcase_server,
)
from tests.support.servers import wait_until


def build_vote(winner="model_a", model_a="alpha", model_b="beta", **columns):
    return {"model_a": model_a, "model_b": model_b, "winner": winner, **columns}


def list_positions(admin, **query):
    """Return the positions of the votes on the first page of results for `query`."""
    return [
        battle["position"] for battle in admin.request_json("GET", "/votes", **query)["battles"]
    ]


@pytest.fixture
def server(start_server):
    return start_server(tables='[arenas.other]\nmodels = ["beta"]')


@pytest.fixture
def admin(server):
    return server.create_client("admin")


def test_paging_returns_every_row_once_while_votes_arrive(admin):
    assert admin.request_json("GET", "/votes")["rows"] == 0
    admin.request_json("POST", "/votes", [build_vote(count=3)] * 60)
    pages = [admin.request_json("GET", "/votes")]
    assert (pages[0]["rows"], pages[0]["votes"], pages[0]["newer"]) == (60, 180, None)
    while pages[-1]["older"]:
        admin.request_json("POST", "/votes", build_vote())
        pages.append(admin.request_json("GET", "/votes", start=pages[-1]["older"]))
    assert [row["position"] for page in pages for row in page["battles"]] == [*range(60, 0, -1)]
    newer_page = admin.request_json("GET", "/votes", start=pages[2]["newer"])
    assert newer_page["battles"] == pages[1]["battles"]
    assert list_positions(admin, first=7) == [2, 1]
    assert admin.request_json("GET", "/votes/1")["turns"] == []
    assert admin.get("/votes/999").status_code == 404


def test_the_result_filter_applies_to_the_model_on_either_side(admin):
    votes = [
        build_vote(),
        build_vote("model_b", "beta", "alpha"),
        build_vote("model_b", model_b="a/b"),
        build_vote("tie"),
        build_vote("tie", excluded="judge_failed"),
        build_vote("both_bad", model_b="alpha"),
    ]
    admin.request_json("POST", "/votes", votes)
    assert list_positions(admin, model="alpha", result="win") == [2, 1]
    assert (
        list_positions(admin, model="alpha", result="loss")
        == list_positions(admin, opponent="a/b")
        == [3]
    )
    assert list_positions(admin, result="tie") == [4]
    assert list_positions(admin, model="beta", opponent="alpha", status="rated") == [4, 2, 1]
    assert list_positions(admin, model="alpha", opponent="alpha") == [6]
    excluded_votes = admin.request_json("GET", "/votes", status="excluded")["battles"]
    assert [row["excluded"] for row in excluded_votes] == ["self_battle", "judge_failed"]
    assert admin.get("/votes", params={"result": "win"}).is_client_error


TEXTS = ["100% sure", "100 x sure", "a_b", "axb", "C:\\dir", '"quoted"', "擂台比武", "ПРИВЕТ (.*)"]
EXPECTED_INDICES_BY_SEARCH = {
    "0% S": [0],
    "a_b": [2],
    "\\": [4],
    '"quoted"': [5],
    "台比": [6],
    "привет (.*": [7],
    "sure": [1, 0],
    "replies": [],
    "' OR 1=1 --": [],
}


@pytest.mark.parametrize("text_location", ["prompt", "response_b", "live prompt", "live answer"])
def test_search_is_literal(server, admin, mock_provider, text_location):
    voter = server.create_client()
    for text in TEXTS:
        if text_location.startswith("live"):
            mock_provider.set_responses("alpha", text if text_location == "live answer" else "Yes")
            voter.submit_vote(
                voter.create_answered_battle(text if text_location == "live prompt" else "Hello")
            )
        else:
            admin.request_json("POST", "/votes", build_vote(**{text_location: text}))
    for search_text, expected_indices in EXPECTED_INDICES_BY_SEARCH.items():
        expected_positions = [index + 1 for index in expected_indices]
        assert list_positions(admin, search=search_text) == expected_positions, search_text


def test_a_live_battle_is_hidden_until_its_vote(server, admin):
    voter = server.create_client()
    battle_id = voter.create_answered_battle("My private question")
    assert list_positions(admin) == []
    # A submitted vote with its battle id and the correct sides does not reveal it either.
    admin.request_json(
        "POST",
        "/votes",
        [
            build_vote(battle_id=battle_id),
            build_vote(model_a="beta", model_b="alpha", battle_id=battle_id),
        ],
    )
    assert list_positions(admin, search="private") == []
    assert "private" not in admin.get("/votes").text
    vote_result = voter.submit_vote(battle_id)
    logged_battle = admin.request_json("GET", "/votes/3")
    assert logged_battle["turns"][0]["prompt"] == "My private question"
    assert logged_battle["vote"]["model_a"] == vote_result["model_a"]
    other_arena_admin = server.create_client("admin", "other-admin", "other")
    other_arena_admin.request_json(
        "POST",
        "/votes",
        build_vote(
            model_a=vote_result["model_a"], model_b=vote_result["model_b"], battle_id=battle_id
        ),
    )
    assert other_arena_admin.request_json("GET", "/votes/1")["turns"] == []
    assert list_positions(other_arena_admin, search="private") == []


def test_an_erased_voters_text_is_removed(server, admin):
    voter = server.create_client("voter", "Ann")
    voter.submit_vote(voter.create_answered_battle("My private question"))
    assert list_positions(admin, search="private") == [1]
    admin.request_json("DELETE", "/admin/voters/Ann")
    assert admin.request_json("GET", "/votes/1")["turns"] == []
    wait_until(lambda: list_positions(admin, search="private") == [], 3)


def test_model_settings_are_visible_only_in_the_models_arenas(server, admin):
    [version] = admin.request_json("GET", "/versions", model="alpha")
    assert version["number"] == 1
    assert version["settings"] == {"provider": "lab", "starts_thinking": False}
    other_arena_admin = server.create_client("admin", "other-admin", "other")
    assert other_arena_admin.request_json("GET", "/versions", model="alpha") == []
    assert len(other_arena_admin.request_json("GET", "/versions", model="beta")) == 1


def test_worst_losses_are_to_the_lowest_rated_models_and_include_the_judges_reasons(tmp_path):
    with start_showcase_server(tmp_path) as server:
        admin = server.create_client("admin")
        losses = admin.request_json("GET", "/losses", model=FORMULA_MODEL, judge="referee")
        opponents = [loss[loss["winner"]] for loss in losses]
        assert len(opponents) == 5
        assert opponents == sorted(opponents, key=[RICH_TEXT_MODEL, SCRIPT_TAG_MODEL].index)
        assert opponents[0] == RICH_TEXT_MODEL
        for loss in losses:
            [reason] = loss["reasons"]
            assert (reason["judge"], reason["winner"]) == ("referee", loss["winner"])
            assert "Compared." in reason["reason"]
        assert admin.request_json("GET", "/losses", model="nobody") == []
