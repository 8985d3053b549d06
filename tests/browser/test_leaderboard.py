"""The leaderboard page: live updates, filters and rating methods."""

from playwright.sync_api import expect


def build_votes(winner, loser, count, **columns):
    return [{"model_a": winner, "model_b": loser, "winner": "model_a", **columns}] * count


def test_votes_appear_without_a_reload_and_model_names_are_escaped(start_server, page):
    server = start_server()
    page.goto(f"{server.url}/leaderboard")
    expect(page.get_by_text("No rated votes yet")).to_be_visible()
    server.create_client("admin").request_json(
        "POST", "/votes", build_votes("<script>", "$x_1$", 1) + build_votes("c", "d", 1)
    )
    expect(page.get_by_role("table")).to_have_count(2)
    for name in ["<script>", "$x_1$"]:
        expect(page.get_by_role("rowheader", name=name)).to_have_text(f"{name} Provisional")


def test_category_and_method_are_stored_in_the_url(start_server, page):
    server = start_server()
    votes = build_votes("alpha", "beta", 30, category="law") + build_votes(
        "beta", "alpha", 12, category="code"
    )
    server.create_client("admin").request_json("POST", "/votes", votes)
    server.create_client().wait_for_leaderboard(42)
    page.goto(f"{server.url}/leaderboard")
    expect(page.get_by_role("rowheader")).to_have_text(["alpha", "beta"])
    page.get_by_label("Category").select_option("code")
    expect(page.get_by_role("rowheader")).to_have_text(["beta", "alpha"])
    page.get_by_label("Live Elo").click()
    page.reload()
    expect(page.get_by_label("Live Elo")).to_be_checked()
    leaderboard = server.create_client().fetch_leaderboard(method="elo", category="code")
    rating = leaderboard["models"][0]["rating"]
    expect(page.get_by_role("row").nth(1)).to_contain_text(f"{rating:.0f}")
