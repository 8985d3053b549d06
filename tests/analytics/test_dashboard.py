"""The dashboard's values equal the leaderboard's under every filter."""

import polars as pl
import pytest

import leitai
from tests.support.sample_arenas import (
    CATEGORIES,
    FORMULA_MODEL,
    MODEL_NAMES,
    RICH_TEXT_MODEL,
    SCRIPT_TAG_MODEL,
    build_cyclic_votes,
    start_showcase_server,
)

VOTES = pl.DataFrame(build_cyclic_votes())
APRIL = "2026-04-01T00:00:00+00:00"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_showcase_server(tmp_path_factory.mktemp("dashboard")) as server:
        yield server


@pytest.fixture
def reader(server):
    return server.create_client()


def summarize_standings(standings):
    """Return the rounded rating, interval and vote count of each model that has votes."""
    return {
        standing["model"]: [
            round(standing[name], 3) for name in ("rating", "lower", "upper", "votes")
        ]
        for standing in standings
        if standing["votes"]
    }


def compute_standings(votes, **options):
    """Return the standings that `leitai.rank` computes from `votes`, as JSON objects."""
    return leitai.rank(votes.drop("time"), **options).to_dict()["models"]


def test_the_unfiltered_dashboard_equals_the_leaderboard(reader):
    dashboard, leaderboard = reader.request_json("GET", "/dashboard"), reader.fetch_leaderboard()
    assert (dashboard["source"], dashboard["votes"]) == ("assisted", 600)
    assert summarize_standings(dashboard["standings"]) == summarize_standings(leaderboard["models"])
    assert {standing["model"]: standing["scores"] for standing in dashboard["standings"]} == {
        standing["model"]: standing["scores"] for standing in leaderboard["models"]
    }
    assert dashboard["notes"]
    assert [detail["text"] for detail in dashboard["note_details"]] == dashboard["notes"]
    assert all(detail["code"] for detail in dashboard["note_details"])
    assert "combined" in dashboard["standings"][0]["scores"]
    expected_elo = {
        standing["model"]: standing["rating"]
        for standing in reader.fetch_leaderboard(method="elo")["models"]
    }
    assert reader.request_json("GET", "/dashboard/elo") == pytest.approx(expected_elo)
    assert [sorted(cycle) for cycle in dashboard["network"]["cycles"]] == [sorted(MODEL_NAMES)]
    is_on_cost_frontier = {
        point["model"]: point["on_frontier"] for point in dashboard["frontiers"]["cost"]
    }
    assert is_on_cost_frontier == {
        FORMULA_MODEL: True,
        SCRIPT_TAG_MODEL: True,
        RICH_TEXT_MODEL: False,
    }


@pytest.mark.parametrize(
    ("query", "condition"),
    [
        ({"since": APRIL}, pl.col("time") >= APRIL),
        ({"until": "2026-04-01T08:00:00+08:00"}, pl.col("time") < APRIL),
        ({"category": "<b>law</b>"}, pl.col("category") == "<b>law</b>"),
        ({"language": "zh"}, pl.col("language") == "zh"),
        ({"tag": "size=big"}, pl.col("model_a") == SCRIPT_TAG_MODEL),
        ({"tag": ["size=big", "size=small"]}, pl.lit(True)),
    ],
)
def test_a_filter_applies_to_every_chart_and_to_the_battle_list(server, reader, query, condition):
    votes, query = VOTES.filter(condition), query | {"judge": "human"}
    dashboard = reader.request_json("GET", "/dashboard", **query)
    assert summarize_standings(dashboard["standings"]) == summarize_standings(
        compute_standings(votes)
    )
    assert len(dashboard["standings"]) == len(compute_standings(votes))
    assert dashboard["timeline"]["votes"][-1] == len(votes)
    assert sum(map(sum, dashboard["head_to_head"]["votes"])) == 2 * len(votes)
    assert sum(map(sum, dashboard["categories"]["votes"])) == 2 * len(votes)
    assert sum(edge["votes"] for edge in dashboard["network"]["edges"]) == len(votes)
    style_standings = reader.request_json("GET", "/dashboard/style", **query)
    assert summarize_standings(style_standings) == summarize_standings(
        compute_standings(votes, control="style")
    )
    expected_elo = {
        standing["model"]: standing["rating"] for standing in compute_standings(votes, method="elo")
    }
    assert reader.request_json("GET", "/dashboard/elo", **query) == pytest.approx(expected_elo)
    leaderboards = reader.request_json("GET", "/dashboard/categories", **query)
    assert {
        leaderboard["category"]: summarize_standings(leaderboard["standings"])
        for leaderboard in leaderboards
    } == {
        name: summarize_standings(compute_standings(category_votes))
        for (name,), category_votes in votes.group_by("category")
    }
    battle_page = server.create_client("admin").request_json("GET", "/votes", **query)
    assert battle_page["votes"] == len(votes)


def test_a_judge_is_rated_separately_and_scores_follow_the_filters(reader):
    def get_mean_length(**query):
        standings = reader.request_json("GET", "/dashboard", judge="referee", **query)["standings"]
        return next(
            standing["scores"].get("length")
            for standing in standings
            if standing["model"] == FORMULA_MODEL
        )

    dashboard = reader.request_json("GET", "/dashboard", judge="referee")
    assert (dashboard["source"], dashboard["votes"]) == ("referee", 36)
    assert get_mean_length() == pytest.approx(
        sum(get_mean_length(category=name) for name in CATEGORIES) / 4
    )
    assert len({get_mean_length(category=name) for name in CATEGORIES}) > 1
    assert get_mean_length(since="2020-01-01") == get_mean_length()
    assert get_mean_length(until="2020-01-01") is None
    assert get_mean_length(language="klingon") is None


@pytest.mark.parametrize("query", [{"language": "none"}, {"judge": "nobody"}, {"tag": "a=b"}])
def test_a_filter_that_matches_no_votes_is_not_an_error(reader, query):
    assert reader.request_json("GET", "/dashboard", **query)["votes"] == 0
    for path in ("elo", "style", "categories"):
        assert not reader.request_json("GET", f"/dashboard/{path}", **query)


def test_two_profiles_include_the_comparison_of_the_models(reader):
    profiles = reader.request_json(
        "GET", "/dashboard/profiles", model=[RICH_TEXT_MODEL, SCRIPT_TAG_MODEL], judge="human"
    )
    winners = VOTES.filter(model_a=SCRIPT_TAG_MODEL)["winner"]
    comparison, leaderboard = profiles["duel"], leitai.rank(VOTES.drop("time"))
    assert (comparison["wins"], comparison["losses"]) == (
        (winners == "model_b").sum(),
        (winners == "model_a").sum(),
    )
    assert comparison["gap"]["points"] == pytest.approx(
        leaderboard[RICH_TEXT_MODEL].rating - leaderboard[SCRIPT_TAG_MODEL].rating
    )
    assert comparison["gap"]["probability"] == pytest.approx(
        leaderboard.probability_better(RICH_TEXT_MODEL, SCRIPT_TAG_MODEL)
    )
    assert (
        sum(category["votes"] for category in comparison["categories"])
        == comparison["votes"]
        == 200
    )
    assert {opponent["name"] for opponent in profiles["profiles"][0]["opponents"]} == {
        SCRIPT_TAG_MODEL,
        FORMULA_MODEL,
    }
    assert profiles["timeline"]["ratings"][0][-1] == pytest.approx(
        leaderboard[RICH_TEXT_MODEL].rating, abs=0.01
    )
    assert reader.get("/dashboard/profiles", params={"model": "nobody"}).status_code == 404
    assert reader.get(
        "/dashboard/profiles", params={"model": [RICH_TEXT_MODEL, RICH_TEXT_MODEL]}
    ).is_client_error


def test_readers_get_no_text_and_no_other_arenas_models(server, reader):
    for path in ("", "/choices", "/style", "/categories", "/profiles"):
        body = (
            reader.get(f"/dashboard{path}", params={"model": SCRIPT_TAG_MODEL})
            .raise_for_status()
            .text
        )
        assert not any(text in body for text in ("Secret", "Explain", "Question", "Quality"))
    assert reader.request_json("GET", "/dashboard/choices")["tags"] == ["size=big", "size=small"]
    other_choices = server.create_client(arena="llmfao").request_json("GET", "/dashboard/choices")
    assert (other_choices["models"], other_choices["tags"]) == ([], [])


def test_several_judges_are_never_pooled(start_server):
    server = start_server()
    vote = {"model_a": "alpha", "model_b": "beta", "winner": "model_a", "category": "code"}
    server.create_client("admin").request_json(
        "POST", "/votes", [vote | {"source": name} for name in "xxyyy"]
    )
    dashboard = server.create_client().request_json("GET", "/dashboard")
    assert (dashboard["source"], dashboard["votes"]) == ("x", 2)
    assert server.create_client().request_json("GET", "/dashboard", judge="y")["votes"] == 3
    assert server.create_client().request_json("GET", "/dashboard/style") == []
