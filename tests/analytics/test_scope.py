"""An unknown category is an error, and a known one without votes gives empty results."""

from tests.support.review_data import build_prompts, store_answers

FILTERED_PATHS = ("/leaderboard", "/dashboard", "/dashboard/elo", "/dashboard/categories", "/votes")


def build_vote(category):
    return {"model_a": "alpha", "model_b": "beta", "winner": "model_a", "category": category}


def test_an_unknown_category_is_rejected_until_a_vote_has_it(start_server):
    server = start_server(top_level='access = "invite"')
    admin = server.create_client("admin")
    admin.request_json("POST", "/votes", build_vote("coding"))
    for path in FILTERED_PATHS:
        response = admin.get(path, params={"category": "codng"})
        assert response.status_code == 422, path
        assert "no vote has 'codng'. Closest matches: coding" in response.json()["detail"]
        assert server.create_client().get(path, params={"category": "codng"}).status_code == 401
    admin.request_json("POST", "/votes", build_vote("codng"))
    assert admin.fetch_leaderboard(category="codng")["votes"] == 1


def test_a_category_from_settings_or_prompts_is_empty_before_its_first_vote(start_server):
    server = start_server(tables='[arenas.main.categories]\nlaw = ["court"]')
    store_answers(server, build_prompts(1, categories=("dosage",)))
    admin = server.create_client("admin")
    admin.request_json("POST", "/votes", build_vote("coding"))
    for category in ("law", "dosage"):
        for path in ("/leaderboard", "/dashboard", "/votes"):
            assert admin.request_json("GET", path, category=category)["votes"] == 0
        for chart in ("elo", "style", "categories"):
            assert not admin.request_json("GET", f"/dashboard/{chart}", category=category)
