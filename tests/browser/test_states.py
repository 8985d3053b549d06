"""The empty, loading and error states of the voter's pages."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import (
    locate_answer,
    locate_button,
    start_battle_and_wait,
    submit_prompt,
)
from tests.support.mock_provider import MockResponse


def test_arena_with_one_model_shows_an_empty_state(start_server, page, assert_accessible):
    page.goto(start_server(models=("alpha",)).url)
    expect(page.get_by_role("heading")).to_have_text("A battle needs two models")
    assert_accessible(page)


def test_battle_of_another_voter_is_not_found(start_server, create_page):
    server = start_server()
    other_battle_id = server.create_client("voter").create_answered_battle("Something private")
    page = create_page(expected_errors=["404"])
    page.goto(f"{server.url}/battle/{other_battle_id}")
    expect(page.get_by_role("heading")).to_have_text("This battle is not here")
    page.get_by_role("link", name="Start a battle").click()
    expect(page.get_by_role("textbox")).to_be_visible()


def test_failed_battle_request_can_be_retried(start_server, create_page):
    page = create_page(expected_errors=["ERR_FAILED"])
    start_battle_and_wait(page, start_server().url)
    page.route("**/api/v1/battles/*", lambda route: route.abort())
    page.reload()
    expect(page.get_by_role("img", name="Loading…")).to_be_visible()
    expect(page.get_by_text("The server cannot be reached")).to_be_visible()
    page.unroute_all()
    locate_button(page, "Try again").click()
    expect(locate_button(page, "Tie")).to_be_enabled()


@pytest.mark.parametrize("successful_turn_count", [0, 1])
def test_retry_after_a_model_failure_leads_to_a_rated_vote(
    start_server, mock_provider, page, successful_turn_count
):
    mock_provider.set_responses(
        "alpha", *["Fine"] * successful_turn_count, MockResponse(status=500), "Recovered"
    )
    page.goto(start_server().url)
    for _ in range(successful_turn_count):
        submit_prompt(page)
        expect(locate_button(page, "Tie")).to_be_enabled()
    submit_prompt(page)
    expect(page.get_by_role("alert")).to_contain_text("A model could not answer")
    locate_button(page, "Try again").click()
    expect(page.get_by_text("Recovered")).to_be_visible()
    locate_button(page, "Tie").click()
    expect(page.get_by_text("Your vote is on the leaderboard")).to_be_visible()


def test_disconnected_stream_reconnects(start_server, create_page):
    page = create_page(expected_errors=["ERR_FAILED"])
    page.route("**/stream", lambda route: route.abort())
    page.goto(start_server().url)
    submit_prompt(page)
    expect(page.get_by_role("alert")).to_have_text("The connection was lost. Reconnecting…")
    expect(locate_answer(page).get_by_role("img", name="Waiting for the answer…")).to_be_visible()
    page.unroute_all()
    expect(locate_button(page, "Tie")).to_be_enabled()
    expect(page.get_by_role("alert")).to_have_count(0)


def test_rate_limit_shows_the_retry_delay_and_keeps_the_prompt(start_server, create_page):
    page = create_page(expected_errors=["429"])
    start_battle_and_wait(
        page,
        start_server(top_level='access = "public"', tables="[limits]\nvoter_per_minute = 1").url,
    )
    submit_prompt(page, "One more")
    expect(page.get_by_role("alert")).to_contain_text("Try again in")
    expect(page.get_by_role("textbox")).to_have_value("One more")
    expect(locate_button(page, "Tie")).to_be_enabled()
    locate_button(page, "中文").click()
    expect(page.get_by_role("alert")).to_contain_text("请在 1 分钟后再试")


def test_stream_rejected_by_the_daily_token_limit_shows_the_error(start_server, create_page):
    server = start_server(top_level='access = "public"\nlimits.daily_tokens = 500')
    page = create_page(expected_errors=["429"])
    pending_battle_id = page.request.post(
        f"{server.url}/api/v1/battles", data={"prompt": "Hi"}
    ).json()["id"]
    server.create_client().create_answered_battle("word " * 2000)
    page.goto(f"{server.url}/battle/{pending_battle_id}")
    expect(page.get_by_role("alert")).to_contain_text("daily token budget is exhausted")


def test_arena_selector_opens_the_leaderboard_of_an_arena_without_live_battles(start_server, page):
    server = start_server(tables='[arenas.code]\ntitle = "Unit tests"\nlive = false')
    start_battle_and_wait(page, server.url)
    locate_button(page, "Tie").click()
    server.create_client().wait_for_leaderboard(1)
    page.get_by_role("combobox", name="Arena").select_option(label="Unit tests")
    expect(page).to_have_url(f"{server.url}/leaderboard?arena=code")
    expect(page.get_by_text("No rated votes yet")).to_be_visible()
    expect(page.get_by_role("link", name="battle")).to_have_count(0)
    page.get_by_role("combobox", name="Arena").select_option(label="main")
    expect(page.get_by_role("table")).to_contain_text("alpha")
    expect(page.get_by_role("link", name="Battle", exact=True)).to_be_visible()


def test_long_list_streams_in_segments_and_is_merged_when_complete(
    start_server, mock_provider, page
):
    """Each chunk re-parses only the last segment, which bounds the render time of a long answer."""
    resume_event = threading.Event()
    text = "".join(f"{number}. Item **{number}** of many\n" for number in range(1, 1001))
    for model in ["alpha", "beta"]:
        mock_provider.set_responses(
            model, MockResponse(text, chunk_size=5000, resume_event=resume_event)
        )
    page.goto(start_server().url)
    submit_prompt(page)
    lists = locate_answer(page).get_by_role("list")
    expect(lists).to_have_count(3)
    start_number = lists.nth(1).get_attribute("start")
    expect(lists.nth(1).get_by_role("listitem").first).to_have_text(f"Item {start_number} of many")
    resume_event.set()
    expect(locate_button(page, "Tie")).to_be_enabled()
    expect(lists).to_have_count(1)
    expect(lists.get_by_role("listitem")).to_have_count(1000)
