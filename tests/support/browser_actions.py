"""Playwright locators and actions for signing in and for the battle page."""

from playwright.sync_api import expect


def open_with_token(page, server, path, token):
    """Create a session from `token`, then navigate `page` to `path` on `server`."""
    response = page.request.post(f"{server.url}/api/v1/session", data={"token": token})
    assert response.ok
    page.goto(server.url + path)


def open_as_admin(page, server, path):
    open_with_token(page, server, path, server.create_token("admin"))


def get_document_width(page):
    """Return the width in pixels, which exceeds the viewport's if the content overflows."""
    return page.evaluate("document.documentElement.scrollWidth")


def locate_button(container, name):
    return container.get_by_role("button", name=name, exact=True)


def locate_answer(page, side="A"):
    """Locate the answer on `side` in the last turn."""
    return page.get_by_role("article", name=f"Model {side}").last


def submit_prompt(page, prompt="Hello"):
    page.get_by_role("textbox", name="Prompt").fill(prompt)
    page.keyboard.press("Enter")


def start_battle_and_wait(page, url, prompt="Hello", timeout_seconds=20):
    """Submit `prompt` at `url`, and wait until the vote buttons are enabled."""
    page.goto(url)
    submit_prompt(page, prompt)
    expect(locate_button(page, "A is better")).to_be_enabled(timeout=timeout_seconds * 1000)
