"""The admin page: access, voters, exclusions, models, arenas and dead letters."""

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import (
    get_document_width,
    locate_answer,
    locate_button,
    open_with_token,
    start_battle_and_wait,
    submit_prompt,
)
from tests.support.mock_provider import MockResponse
from tests.support.servers import wait_until

INVITE_ONLY_TOML = 'access = "invite"'


def open_admin_page(create_page, server, tab="access", token=None, query="", **options):
    page = create_page(**options)
    token = token or server.create_token("admin", "Owner")
    open_with_token(page, server, f"/admin?tab={tab}{query}", token)
    return page


def locate_entry(page, title):
    return page.get_by_role("listitem").filter(
        has=page.get_by_role("heading", name=title, exact=True)
    )


def submit_dialog(page, fields):
    """Fill the open dialog from `fields`, a mapping of labels to values. Submit and return it."""
    dialog = page.get_by_role("dialog")
    for label, value in fields.items():
        field = dialog.get_by_label(label, exact=True)
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("(field) => field.tagName") == "SELECT":
            field.select_option(label=value)
        else:
            field.fill(value)
    dialog.locator("[type=submit]").click()
    return dialog


def perform_action(page, title, action, fields=None):
    """Click the button `action`, submit its dialog with `fields`, and wait until the dialog closes.

    The button is in the list entry `title`, or anywhere on the page if `title` is None.
    """
    locate_button(locate_entry(page, title) if title else page, action).click()
    expect(submit_dialog(page, fields or {})).to_have_count(0)


def create_voter_with_votes(server, name, count, prompt=None):
    """Create the voter `name`, submit `count` votes, and return the voter's client."""
    voter = server.create_client("voter", name)
    for number in range(count):
        voter.submit_vote(voter.create_answered_battle(prompt or f"Question {number}"))
    return voter


def create_dead_letters(admin, mock_provider, *prompts):
    """Submit a failing task per prompt, and return the task ids once all are dead letters."""
    mock_provider.set_responses("alpha", MockResponse(status=503))
    opponents = [
        standing["model"]
        for standing in admin.fetch_leaderboard()["models"]
        if standing["model"] != "alpha"
    ]
    task = {"model_a_id": "alpha", "model_b_id": opponents[0], "evaluation_method": "rule_based"}
    task_ids = [
        admin.request_json("POST", "/evaluate", task | {"prompt": text})["task_id"]
        for text in prompts
    ]
    wait_until(lambda: len(admin.request_json("GET", "/admin/dead-letters")) == len(task_ids), 40)
    return task_ids


def test_dead_letters_are_listed_and_retried(start_server, mock_provider, create_page):
    server = start_server()
    admin = server.create_client("admin")
    task_ids = create_dead_letters(admin, mock_provider, "One", "Two", "Three")
    page = open_admin_page(create_page, server, "deadLetters")
    expect(locate_entry(page, f"Task {task_ids[0]}")).to_contain_text("503")
    mock_provider.set_responses("alpha", "Recovered")
    locate_button(locate_entry(page, f"Task {task_ids[0]}"), "Retry").click()
    expect(page.get_by_role("listitem")).to_have_count(2)
    perform_action(page, None, "Retry all")
    expect(page.get_by_text("No task has been given up.")).to_be_visible()
    final_statuses = {"done", "awaiting_review"}
    wait_until(
        lambda: (
            {admin.request_json("GET", f"/tasks/{task_id}")["status"] for task_id in task_ids}
            <= final_statuses
        )
    )


def test_invitation_is_created_redeemed_once_and_revoked(start_server, create_page):
    server = start_server(
        top_level='access = "public"', tables='[arenas.clinic]\ntitle = "The clinic"'
    )
    arena_admin_token = server.create_token("admin", "Clinic admin", "clinic")
    page = open_admin_page(
        create_page,
        server,
        token=arena_admin_token,
        query="&arena=clinic",
        permissions=["clipboard-read", "clipboard-write"],
    )
    expect(page.get_by_role("radio")).to_have_count(4)
    locate_button(page, "Invite").click()
    submit_dialog(page, {"Who it is for": "Dr <b>Li</b>", "Role": "Expert"})
    locate_button(page, "Copy").click()
    expect(locate_button(page, "Copied")).to_be_visible()
    invitation_url = page.evaluate("navigator.clipboard.readText()")

    voter_page = create_page(expected_errors=["401"])
    start_battle_and_wait(voter_page, invitation_url)
    assert "#" not in voter_page.url
    locate_button(voter_page, "Tie").click()
    expect(voter_page.get_by_text("Your vote is on the leaderboard")).to_be_visible()
    server.create_client("admin", arena="clinic").wait_for_leaderboard(1)
    second_voter_page = create_page(expected_errors=["401"])
    second_voter_page.goto(invitation_url)
    expect(second_voter_page.get_by_role("heading")).to_have_text("This invitation did not work")

    page.reload()
    invitations = page.get_by_role("region", name="Invitations")
    expect(invitations).to_contain_text("Used up")
    expect(page.get_by_role("region", name="Tokens")).to_contain_text("Dr <b>Li</b>")
    locate_button(invitations, "Revoke").click()
    submit_dialog(page, {})
    expect(locate_entry(page, "Dr <b>Li</b>")).to_have_count(0)
    voter_page.get_by_role("link", name="Leaderboard", exact=True).click()
    expect(voter_page.get_by_role("heading", name="This arena is not open to you")).to_be_visible()


def test_token_is_revoked_using_only_the_keyboard(start_server, create_page):
    server = start_server(top_level=INVITE_ONLY_TOML)
    voter = server.create_client("voter", "Mei")
    page = open_admin_page(create_page, server)
    locate_button(locate_entry(page, "Mei"), "Revoke").press("Enter")
    expect(locate_button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(locate_button(locate_entry(page, "Mei"), "Revoke")).to_be_focused()
    assert voter.get("/leaderboard").status_code == 200
    page.keyboard.press("Enter")
    expect(locate_button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert voter.get("/leaderboard").status_code == 401


def test_voter_is_searched_excluded_trusted_blocked_and_erased(start_server, create_page):
    server = start_server(top_level=INVITE_ONLY_TOML)
    voter, admin = create_voter_with_votes(server, "Mei", 2), server.create_client("admin")
    create_voter_with_votes(server, "Ann", 1)
    admin.wait_for_leaderboard(3)
    page = open_admin_page(create_page, server, "voters")
    expect(locate_entry(page, "Ann")).to_be_visible()
    page.get_by_role("searchbox").fill("me")
    expect(locate_entry(page, "Ann")).to_have_count(0)
    perform_action(page, "Mei", "Exclude", {"Reason": "a test account"})
    expect(locate_entry(page, "Mei")).to_contain_text("Excluded by an admin")
    admin.wait_for_leaderboard(1, {"admin": 2})
    perform_action(page, "Mei", "Trust", {"Reason": "a mistake"})
    admin.wait_for_leaderboard(3, {})
    perform_action(page, "Mei", "Block")
    assert voter.get("/leaderboard").status_code == 403
    perform_action(page, "Mei", "Unblock")
    locate_button(locate_entry(page, "Mei"), "Erase").click()
    submit_dialog(page, {})
    assert voter.get("/leaderboard").status_code == 200
    submit_dialog(page, {"I understand that this cannot be undone": True})
    expect(page.get_by_text("Nothing matches this search.")).to_be_visible()
    assert voter.get("/leaderboard").status_code == 401
    admin.wait_for_leaderboard(3, {})


@pytest.mark.slow
def test_exclusion_rate_increase_raises_an_alert_and_an_exclusion_can_be_reversed(
    start_server, mock_provider, create_page
):
    server = start_server(tables="[arenas.main]\nscreen = false")
    create_voter_with_votes(server, "Mei", 90)
    create_voter_with_votes(server, "Ann", 61, prompt="The same again")
    mock_provider.set_responses("alpha", "I am alpha.")
    create_voter_with_votes(server, "Bo", 1)
    admin = server.create_client("admin")
    admin.wait_for_leaderboard(91, {"identity_revealed": 1, "repeated_prompt": 60})
    page = open_admin_page(create_page, server)
    expect(page.get_by_role("alert")).to_contain_text("61% of the latest, against 0% before")
    page.get_by_role("link", name="See why").click()
    expect(page.get_by_role("listitem")).to_have_count(50)
    locate_button(page, "Show older votes").click()
    expect(page.get_by_role("listitem")).to_have_count(61)
    expect(locate_button(page, "Show older votes")).to_have_count(0)
    page.get_by_role("button", name="1 A model named itself").click()
    expect(page.get_by_role("listitem")).to_have_count(1)
    perform_action(page, "Vote 152", "Rate it", {"Reason": "only a mention"})
    admin.wait_for_leaderboard(92, {"repeated_prompt": 60})
    locate_entry(page, "Vote 151").get_by_role("link", name="Voter").click()
    expect(locate_entry(page, "Ann")).to_contain_text("61 votes · 60 not rated")
    expect(locate_entry(page, "Mei")).to_have_count(0)


def test_model_is_added_tested_edited_merged_and_retired(start_server, mock_provider, create_page):
    server = start_server()
    admin = server.create_client("admin")
    mock_provider.set_responses("acme/3", "Hello there", MockResponse(status=404))
    page = open_admin_page(create_page, server, "models")
    expect(locate_entry(page, "alpha")).to_contain_text("Settings are in leitai.toml")
    expect(locate_button(locate_entry(page, "alpha"), "Edit")).to_have_count(0)
    model_fields = {
        "Name": "acme/v3 #1",
        "Model id": "acme/3",
        "Temperature": "0",
        "Tags": "size = 7B",
    }
    perform_action(page, None, "Add a model", model_fields)
    expect(locate_entry(page, "acme/v3 #1")).to_contain_text("size: 7B")
    locate_button(page, "Add a model").click()
    expect(submit_dialog(page, {"Name": "acme/v3 #1"})).to_contain_text("is taken")
    locate_button(page, "Cancel").click()
    for expected_text in ["Hello there", "No answer."]:
        locate_button(locate_entry(page, "acme/v3 #1"), "Test").click()
        expect(locate_entry(page, "acme/v3 #1")).to_contain_text(expected_text)
    assert mock_provider.requests[0]["temperature"] == 0

    perform_action(page, "acme/v3 #1", "Rename", {"New name": "gamma"})
    admin.request_json(
        "POST", "/votes", {"model_a": "gamma", "model_b": "alpha", "winner": "model_a"}
    )
    perform_action(page, "gamma", "Edit", {"System prompt": "Be brief."})
    expect(locate_entry(page, "gamma")).to_contain_text("Version 2")
    perform_action(page, "gamma@v1", "Merge")
    expect(locate_entry(page, "gamma@v1")).to_contain_text("Merged into gamma")
    win_counts = {
        standing["model"]: standing["wins"] for standing in admin.fetch_leaderboard()["models"]
    }
    assert win_counts["gamma"] == 1
    locate_button(page, "Undo the merge").click()
    expect(locate_entry(page, "gamma@v1")).not_to_contain_text("Merged")

    locate_button(locate_entry(page, "beta"), "Pause").click()
    expect(locate_entry(page, "beta")).to_contain_text("Paused")
    perform_action(page, "gamma", "Retire")
    assert admin.request_json("GET", "/session")["arenas"][0]["models"] == 1
    locate_button(locate_entry(page, "beta"), "Resume").click()
    expect(locate_entry(page, "beta")).not_to_contain_text("Paused")


def test_editing_tags_keeps_the_model_version_and_other_settings(start_server, create_page):
    server = start_server()
    admin = server.create_client("admin")
    settings = {"provider": "lab", "system_prompt": " Two\r\nlines\n", "seed": 7, "stop": ["\n"]}
    admin.request_json("PUT", "/admin/models/gamma", settings)
    page = open_admin_page(create_page, server, "models")
    perform_action(
        page, "gamma", "Edit", {"Tags": "vendor = Acme\nlicence=MIT", "Aliases": "Nova， 小新"}
    )
    *_, gamma = admin.request_json("GET", "/admin/models")["models"]
    assert (gamma["name"], gamma["version"]) == ("gamma", 1)
    added_settings = {"tags": {"vendor": "Acme", "licence": "MIT"}, "aliases": ["Nova", "小新"]}
    assert gamma["settings"] == gamma["settings"] | settings | added_settings


def test_arena_is_created_and_edited_without_losing_settings(start_server, create_page):
    server = start_server(models=("alpha", "beta", "gamma"))
    admin = server.create_client("admin")
    settings_without_fields = {
        "elo": {"k": 9},
        "review": {"share": 1},
        "score_weights": {"rating": 1},
    }
    admin.request_json("PATCH", "/admin/models/alpha", {"name": "first"})
    admin.request_json(
        "PUT", "/admin/arenas/old", settings_without_fields | {"models": ["first", "beta"]}
    )

    def fetch_settings(name):
        arenas = admin.request_json("GET", "/admin/arenas")
        return {row["name"]: row["settings"] for row in arenas}[name]

    original_settings = fetch_settings("old")
    page = open_admin_page(create_page, server, "arenas", expected_errors=["422"])
    perform_action(page, "old", "Settings", {"Only experts’ votes count": True, "gamma": True})
    assert fetch_settings("old") == original_settings | {
        "experts_only": True,
        "models": ["beta", "alpha", "gamma"],
    }

    locate_button(page, "New arena").click()
    expect(submit_dialog(page, {"Name": "old"})).to_contain_text("is taken")
    expect(submit_dialog(page, {"Name": "help desk"})).to_contain_text("is not a valid arena name")
    submit_dialog(
        page, {"Name": "客服", "Title": "Help", "Categories": "billing = invoice, refund\nother"}
    )
    locate_entry(page, "Help").get_by_role("link", name="Open").click()
    expect(page.get_by_text("Who takes part in “Help”")).to_be_visible()
    assert fetch_settings("客服")["categories"] == {"billing": ["invoice", "refund"], "other": []}
    assert (fetch_settings("客服")["models"], fetch_settings("客服")["public"]) == (None, False)
    page.get_by_role("link", name="Battle", exact=True).click()
    submit_prompt(page)
    expect(locate_answer(page)).to_be_visible()


def test_voter_without_votes_is_erased_by_the_key_in_their_account_dialog(
    start_server, create_page
):
    server = start_server(top_level=INVITE_ONLY_TOML)
    voter_page = create_page(expected_errors=["401"])
    start_battle_and_wait(
        voter_page,
        server.create_client("admin").request_json("POST", "/admin/invitations", {})["link"],
        "A secret",
    )
    locate_button(voter_page, "Account").click()
    voter_key = voter_page.get_by_role("dialog").locator("code").inner_text()
    page = open_admin_page(create_page, server)
    page.get_by_role("searchbox").fill(voter_key)
    perform_action(
        page, f"Voter {voter_key[:8]}", "Erase", {"I understand that this cannot be undone": True}
    )
    voter_page.reload()
    expect(voter_page.get_by_role("heading")).to_have_text("This arena is by invitation")


def test_admin_page_requires_the_admin_role(start_server, page):
    page.goto(f"{start_server().url}/admin")
    expect(page.get_by_role("heading")).to_have_text("This page is for admins")
    expect(page.get_by_role("link", name="Admin")).to_have_count(0)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("color_scheme", "width", "locale"), [("light", 1280, "en-US"), ("dark", 360, "zh-CN")]
)
def test_each_tab_is_accessible_and_fits_the_viewport(
    start_server, mock_provider, create_page, assert_accessible, color_scheme, width, locale
):
    server = start_server(top_level=INVITE_ONLY_TOML, models=("alpha", "a-very-long-name-" * 6))
    create_voter_with_votes(server, "Mei", 2, prompt="Twice")
    server.create_client("admin").wait_for_leaderboard(1, {"repeated_prompt": 1})
    create_dead_letters(server.create_client("admin"), mock_provider, "Hello")
    viewport = {"width": width, "height": 740}
    page = open_admin_page(
        create_page, server, color_scheme=color_scheme, viewport=viewport, locale=locale
    )
    for tab_index in range(6):
        page.get_by_role("radio").nth(tab_index).check()
        expect(page.get_by_role("listitem").first).to_be_visible()
        assert_accessible(page)
        assert get_document_width(page) <= width
        page.locator("main [aria-haspopup=dialog]").first.click()
        dialog = page.get_by_role("dialog")
        assert dialog.evaluate("(dialog) => dialog.scrollWidth <= dialog.clientWidth")
        assert_accessible(page)
        page.keyboard.press("Escape")
