"""The battle page: prompts, streamed answers, votes and invitations."""

import gzip
import threading

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import (
    get_document_width,
    locate_answer,
    locate_button,
    start_battle_and_wait,
    submit_prompt,
)
from tests.support.mock_provider import MockResponse


def test_battle_survives_a_reload_and_accepts_a_keyboard_vote_and_its_withdrawal(
    start_server, mock_provider, page
):
    mock_provider.set_responses("alpha", MockResponse("One", thinking="Private reasoning"), "Two")
    start_battle_and_wait(page, start_server().url)
    submit_prompt(page, "And 2 more?")
    expect(page.get_by_role("article")).to_have_count(4)
    page.reload()
    expect(locate_button(page, "Tie")).to_be_enabled()
    expect(page.get_by_role("article")).to_have_count(4)
    assert not any(
        hidden_text in page.content() for hidden_text in ["alpha", "beta", "Private reasoning"]
    )
    page.keyboard.press("2")
    expect(locate_answer(page, "B")).to_contain_text("Your pick")
    expect(page.get_by_role("heading", name="alpha")).to_have_count(2)
    expect(page.get_by_text("Private reasoning")).to_be_attached()
    locate_button(page, "Withdraw my vote").click()
    expect(page.get_by_text("Your vote is withdrawn")).to_be_visible()


def test_stream_survives_a_reload_and_can_be_stopped_and_regenerated(
    start_server, mock_provider, page
):
    for model in ["alpha", "beta"]:
        paused_response = MockResponse(
            "```python\n" + "x = 1\n" * 99, chunk_size=200, resume_event=threading.Event()
        )
        mock_provider.set_responses(model, paused_response, "Second attempt")
    page.goto(start_server().url)
    submit_prompt(page)
    expect(locate_answer(page).locator("pre")).to_contain_text("x = 1")
    page.reload()
    expect(locate_answer(page).locator("pre")).to_contain_text("x = 1")
    expect(locate_button(page, "Tie")).to_be_disabled()
    locate_button(page, "Stop").click()
    locate_button(page, "Regenerate").click()
    expect(locate_answer(page)).to_contain_text("Second attempt")
    locate_button(page, "Tie").click()
    expect(page.get_by_text("only first attempts count")).to_be_visible()


def test_failed_battle_offers_a_retry_and_no_vote(start_server, mock_provider, page):
    mock_provider.set_responses("alpha", MockResponse(status=500), "Recovered")
    page.goto(start_server().url)
    submit_prompt(page)
    expect(locate_button(page, "Try again")).to_be_visible()
    expect(locate_button(page, "Tie")).to_have_count(0)
    assert "alpha" not in page.content()


def test_invitation_link_signs_a_visitor_in(start_server, page):
    server = start_server(top_level='access = "invite"')
    page.goto(server.url)
    expect(page.get_by_role("heading")).to_have_text("This arena is by invitation")
    page.goto(f"{server.url}/join#{server.create_token('expert', 'Mei')}")
    expect(page.get_by_role("textbox", name="Prompt")).to_be_visible()
    locate_button(page, "Account").click()
    expect(page.get_by_role("dialog")).to_contain_text("Mei")
    locate_button(page, "Sign out").click()
    expect(page.get_by_role("heading")).to_have_text("This arena is by invitation")


def test_first_page_loads_under_300_kb_of_compressed_script(start_server, page):
    responses = []
    page.on("response", lambda response: responses.append(response))
    page.goto(start_server().url)
    expect(page.get_by_role("textbox")).to_be_visible()
    scripts = [response.body() for response in responses if response.url.endswith(".js")]
    assert 0 < sum(len(gzip.compress(script, 6)) for script in scripts) < 300_000


@pytest.mark.slow
@pytest.mark.parametrize(("color_scheme", "width"), [("light", 1280), ("dark", 360)])
def test_each_voting_step_is_accessible_and_fits_the_viewport(
    start_server, create_page, assert_accessible, color_scheme, width
):
    page = create_page(color_scheme=color_scheme, viewport={"width": width, "height": 740})
    page.goto(start_server().url)
    for perform_step, expected_element in [
        (lambda: None, page.get_by_role("textbox")),
        (
            lambda: submit_prompt(page),
            locate_button(page, "Regenerate").and_(page.locator(":enabled")),
        ),
        (locate_button(page, "Tie").click, locate_button(page, "Withdraw my vote")),
        (page.get_by_role("link", name="See the leaderboard").click, page.get_by_role("table")),
        (locate_button(page, "中文").click, page.get_by_role("heading", name="排行榜")),
    ]:
        perform_step()
        expect(expected_element).to_be_visible()
        assert_accessible(page)
        assert get_document_width(page) <= width
