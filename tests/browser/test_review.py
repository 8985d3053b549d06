"""The review queue, votes on stored answers, and the judge-assisted leaderboard."""

import re

from playwright.sync_api import expect

from leitai.core.records import Prompt
from tests.support.browser_actions import (
    locate_answer,
    locate_button,
    open_as_admin,
    open_with_token,
)
from tests.support.review_data import build_prompts, store_answers, store_verdicts
from tests.support.servers import wait_until


def wait_for_first_route(page, pending_routes):
    """Return the first intercepted route. Playwright runs handlers only during its own calls."""
    return wait_until(lambda: page.wait_for_timeout(1) or pending_routes)[0]


def locate_prompt(page):
    return page.get_by_text(re.compile(r"Question \d"))


def test_review_queue_is_completed_using_the_keyboard(start_server, page, assert_accessible):
    server = start_server()
    store_verdicts(
        server, store_answers(server, build_prompts(3, choices=("Yes", "No"), reference="B"))
    )
    open_as_admin(page, server, "/review")
    expect(page.get_by_role("listitem").last).to_have_text(re.compile(r"B\s*No\s*Reference"))
    expect(locate_answer(page)).to_contain_text("First answer")
    assert_accessible(page)
    first_prompt = locate_prompt(page).inner_text()
    for key in ("n", "1", "Space", "s", "Enter", "1"):
        page.keyboard.press(key)
    expect(page.get_by_text("1 of 3 reviewed")).to_be_visible()
    page.keyboard.press("u")
    expect(page.get_by_text("0 of 3 reviewed")).to_be_visible()
    assert locate_prompt(page).inner_text() == first_prompt
    expect(page.get_by_label("Note for the admins")).to_have_value("1 s")
    for key in "2so3":
        page.keyboard.press(key)
    locate_button(page, "See the battle you skipped").click()
    locate_button(page, "Both are bad").click()
    expect(page.get_by_text("You have done your part")).to_be_visible()
    assert "alpha" not in page.content()
    server.create_client().wait_for_leaderboard(0, {"undoable": 3, "undone": 1}, judge="human")

    page.get_by_role("link", name="Judge report cards").click()
    leaderboard = server.create_client().wait_for_leaderboard(3, judge="human")
    [beta] = [standing for standing in leaderboard["models"] if standing["model"] == "beta"]
    assert (beta["wins"], beta["ties"], beta["both_bad"]) == (1, 1, 1)
    expect(page.get_by_role("region", name="referee")).to_contain_text("67%")
    expect(page.get_by_role("article")).to_contain_text("admin: B is better · referee: Tie")
    assert_accessible(page)


def test_next_item_is_shown_optimistically_and_a_failed_review_is_restored(
    start_server, create_page
):
    server = start_server()
    store_verdicts(server, store_answers(server, build_prompts(2)))
    page, pending_routes = create_page(expected_errors=["ERR_FAILED"]), []
    page.route("**/ruling", lambda route: pending_routes.append(route))
    open_with_token(page, server, "/review", server.create_token("expert"))
    first_prompt = locate_prompt(page).inner_text()
    with page.expect_request("**/ruling"):
        page.keyboard.press("1")
    expect(locate_prompt(page)).not_to_have_text(first_prompt)
    wait_for_first_route(page, pending_routes).abort()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    expect(locate_prompt(page)).to_have_text(first_prompt)

    page.get_by_role("link", name="Leaderboard").click()
    second_expert = server.create_client("expert", "colleague")
    wait_until(lambda: len(second_expert.request_json("POST", "/review/leases")["items"]) == 2)


def test_expert_is_redirected_to_the_review_queue_if_it_has_items(start_server, create_page):
    server = start_server(top_level='access = "invite"')
    admin = server.create_client("admin")

    def open_invitation(role):
        page = create_page()
        page.goto(admin.request_json("POST", "/admin/invitations", {"role": role})["link"])
        return page

    expect(open_invitation("expert").get_by_role("textbox", name="Prompt")).to_be_visible()
    store_verdicts(server, store_answers(server, build_prompts(4)))
    expect(open_invitation("voter").get_by_role("textbox", name="Prompt")).to_be_visible()
    expect(locate_prompt(open_invitation("expert"))).to_be_visible()
    sign_in_page = create_page()
    sign_in_page.goto(server.url)
    sign_in_page.get_by_label("Invitation link or token").fill(server.create_token("expert"))
    sign_in_page.keyboard.press("Enter")
    expect(sign_in_page).to_have_url(f"{server.url}/review")


def test_raw_markdown_is_hidden_while_the_renderer_loads(start_server, page):
    server, pending_routes = start_server(), []
    store_verdicts(
        server, store_answers(server, build_prompts(1), {"alpha": "**Bold**", "beta": "Plain"})
    )
    page.route("**/Rendered-*.js", lambda route: pending_routes.append(route))
    open_with_token(page, server, "/review", server.create_token("expert"))
    expect(locate_prompt(page)).to_be_visible()
    assert "**" not in locate_answer(page).inner_text()
    wait_for_first_route(page, pending_routes).continue_()
    expect(locate_answer(page).locator("strong")).to_have_text("Bold")


def test_voter_votes_on_stored_answers(start_server, page, assert_accessible):
    server = start_server()
    store_answers(server, [Prompt((f"Question {index}", "And then?")) for index in range(2)])
    page.goto(server.url)
    page.get_by_role("link", name="Vote on stored answers").click()
    first_prompt = locate_prompt(page).inner_text()
    expect(page.get_by_role("article")).to_have_count(4)
    assert "alpha" not in page.content()
    page.keyboard.press("3")
    expect(page.get_by_text(re.compile("(alpha|beta) ties with (alpha|beta)"))).to_be_visible()
    assert_accessible(page)
    page.keyboard.press("n")
    expect(locate_prompt(page)).not_to_have_text(first_prompt)
    page.keyboard.press("s")
    expect(page.get_by_text("No stored answers are left for you")).to_be_visible()
    assert server.create_client().wait_for_leaderboard(1)


def test_judge_assisted_leaderboard_is_labelled_and_shows_sample_size_advice(
    start_server, page, assert_accessible
):
    server = start_server()
    human_win_rates = {
        "a": 0.8,
        "b": 0.6,
        "c": 0.5,
        "d": 0.4,
        "e": 0.3,
        "f": 0.25,
        "overrated": 0.1,
    }
    votes = [
        {"model_a": model, "model_b": "base", "winner": winner, "source": source, "count": count}
        for source, win_rates in (
            ("human", human_win_rates),
            ("referee", human_win_rates | {"overrated": 0.9, "new": 0.5}),
        )
        for model, win_rate in win_rates.items()
        for winner, count in (
            ("model_a", round(200 * win_rate)),
            ("model_b", round(200 - 200 * win_rate)),
        )
    ]
    server.create_client("admin").request_json("POST", "/votes", votes)
    server.create_client().wait_for_leaderboard(1400)
    page.goto(f"{server.url}/leaderboard")
    expect(page.get_by_text("Judge-assisted.", exact=True)).to_be_visible()
    expect(page.get_by_text("People clearly disagree")).to_have_count(1)
    expect(page.get_by_role("rowheader", name="overrated")).to_contain_text("People disagree")
    expect(page.get_by_role("rowheader", name="new")).to_contain_text("Judge only")
    assert_accessible(page)

    page.get_by_label("referee only").click()
    expect(page.get_by_text("opinion of referee")).to_be_visible()
    expect(page.get_by_role("rowheader").first).to_have_text("overrated")
    page.get_by_label("People only").click()
    expect(page.get_by_role("rowheader")).to_have_count(8)
    leaderboard = server.create_client().fetch_leaderboard(judge="human")
    vote_margin = leaderboard["advice"]["first_place"]["votes"]
    advice = page.get_by_role("region", name="Are there enough votes?")
    expect(advice).to_contain_text(f"about {vote_margin} votes would put b ahead of a.")
    locate_button(page, "中文").click()
    expect(page.get_by_text(f"去掉约 {vote_margin} 票，b 就会超过 a。")).to_be_visible()
