"""The runs page: estimating, starting and cancelling a run."""

import threading

from playwright.sync_api import expect

from tests.support.browser_actions import get_document_width
from tests.support.mock_provider import MockResponse
from tests.support.runs import JUDGE_TOML, generate_mock_reply


def open_runs_page(create_page, server, **options):
    """Open the runs page, and sign in as an admin through its form."""
    page = create_page(**options)
    page.goto(f"{server.url}/runs")
    page.locator("input[type=password]").fill(server.create_token("admin"))
    page.keyboard.press("Enter")
    return page


def test_run_is_estimated_cancelled_and_completed(
    start_server, mock_provider, create_page, assert_accessible, tmp_path
):
    resume_event = threading.Event()
    for name in ("alpha", "beta", "referee"):
        mock_provider.set_responses(name, generate_mock_reply)
    mock_provider.set_responses(
        "<script>", MockResponse("Quality 50, at length", resume_event=resume_event)
    )
    server = start_server(models=("alpha", "beta", "<script>"), tables=JUDGE_TOML)
    page = open_runs_page(create_page, server)
    expect(page.get_by_text("No runs yet")).to_be_visible()

    page.get_by_role("button", name="New run").click()
    page.get_by_label("Prompts, one a line").fill("First\n\nSecond\n")
    page.get_by_role("button", name="Estimate").click()
    expect(page.get_by_text("New battles: 6. Calls: 18.")).to_be_visible()
    assert_accessible(page)
    page.screenshot(path=tmp_path / "form.png")
    page.get_by_role("button", name="Start").click()
    latest_run = page.get_by_role("article").first
    expect(latest_run).to_contain_text("<script>, alpha, beta")
    latest_run.get_by_role("button", name="Cancel").click()
    expect(latest_run).to_contain_text("Cancelled")

    resume_event.set()
    page.get_by_role("button", name="New run").click()
    expect(page.get_by_label("Prompt set")).to_contain_text("(2)")
    page.get_by_role("button", name="Start").click()
    expect(latest_run).to_contain_text("Done")
    expect(latest_run).to_contain_text("6 / 6")
    assert_accessible(page)
    page.screenshot(path=tmp_path / "runs.png")

    mobile_page = open_runs_page(
        create_page, server, locale="zh-CN", viewport={"width": 390, "height": 800}
    )
    expect(mobile_page.get_by_role("article").first).to_contain_text("已完成")
    assert get_document_width(mobile_page) <= 390
    mobile_page.screenshot(path=tmp_path / "phone.png")

    latest_run.get_by_role("link", name="See the leaderboard").click()
    expect(page.get_by_role("rowheader")).to_have_count(3)
