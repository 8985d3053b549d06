"""The dashboard, model, compare and battle list pages, with markup in the model names."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import get_document_width, open_as_admin
from tests.support.browser_charts import (
    BLUE,
    GREEN,
    ORANGE,
    click_and_read_battle_list,
    get_center,
    hover_for_tooltip,
    locate_figure,
    locate_label,
    locate_marks,
    read_battle_list,
    read_chart_table,
)
from tests.support.sample_arenas import (
    FORMULA_MODEL,
    MODEL_NAMES,
    RICH_TEXT_MODEL,
    SCRIPT_TAG_MODEL,
    start_run_and_wait,
    start_showcase_server,
)

DARK_THEME_GREEN = "#2fc49a"

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with start_showcase_server(tmp_path_factory.mktemp("dashboard")) as server:
        start_run_and_wait(
            server.create_client("admin"), prompt_set="tricky", models=[RICH_TEXT_MODEL]
        )
        yield server


def test_model_names_are_escaped_and_a_win_cycle_is_highlighted(server, page, assert_accessible):
    open_as_admin(page, server, "/dashboard")
    for title in ("Ratings", "Who beats whom"):
        for name in MODEL_NAMES:
            expect(locate_label(page, title, name)).to_be_visible()
    expect(locate_label(page, "Predicted win rate", RICH_TEXT_MODEL).first).to_be_visible()
    expect(locate_label(page, "Win rate by category", "<b>law</b>")).to_be_visible()
    expect(locate_label(page, "Rating against cost and latency", RICH_TEXT_MODEL)).to_be_visible()
    expect(locate_marks(page, "Ratings", GREEN)).to_have_count(3)
    expect(hover_for_tooltip(page, *get_center(locate_marks(page, "Ratings").first))).to_have_text(
        SCRIPT_TAG_MODEL
    )
    expect(locate_figure(page, "Automatic scores").get_by_role("columnheader").nth(2)).to_have_text(
        "Combined"
    )
    assert_accessible(page)

    cycle = locate_figure(page, "Who beats whom").get_by_role("listitem")
    expect(cycle).to_have_text(
        f"{SCRIPT_TAG_MODEL} beats {RICH_TEXT_MODEL} beats {FORMULA_MODEL} beats {SCRIPT_TAG_MODEL}"
    )
    edges = locate_marks(page, "Who beats whom", ORANGE, "stroke")
    expect(edges).to_have_count(3)
    filters, vote_count = click_and_read_battle_list(page, *get_center(edges.first))
    assert (filters["model"], filters["opponent"]) == (SCRIPT_TAG_MODEL, RICH_TEXT_MODEL)
    assert vote_count == 200

    point = get_center(locate_marks(page, "Rating over time").nth(9))
    filters, vote_count = click_and_read_battle_list(page, *point)
    assert ("until" in filters, vote_count) == (True, 200)


def test_points_stay_centered_in_their_intervals_when_the_axis_changes(server, page):
    pending_routes = []
    page.route("**/dashboard/style*", lambda route: pending_routes.append(route))
    open_as_admin(page, server, "/dashboard")
    point_marks, interval_marks = (
        locate_marks(page, "Ratings"),
        locate_marks(page, "Ratings", BLUE, "stroke"),
    )
    expect(locate_marks(page, "Ratings", GREEN)).to_have_count(3)
    initial_x = get_center(interval_marks.first)[0]
    pending_routes.pop().continue_()
    expect(locate_marks(page, "Ratings", ORANGE)).to_have_count(3)
    assert abs(get_center(interval_marks.first)[0] - initial_x) > 5
    for point_mark, interval_mark in zip(point_marks.all(), interval_marks.all(), strict=True):
        assert get_center(point_mark) == pytest.approx(get_center(interval_mark), abs=1)


def test_filters_are_stored_in_the_url_and_passed_to_the_battle_list(server, create_page):
    page = create_page(timezone_id="Asia/Shanghai")
    open_as_admin(page, server, "/dashboard")
    filter_bar = page.get_by_role("search")
    for name, value, summary in (
        ("Source", "referee", "36 votes · 3 models · referee"),
        ("Source", "People", "600 votes · 3 models · People"),
        ("Language", "zh", "120 votes · 3"),
        ("Category", "<b>law</b>", "30 votes · 3"),
        ("Tag: size", "big", "10 votes · 2 models"),
    ):
        filter_bar.get_by_label(name).select_option(label=value)
        expect(page.get_by_text(summary)).to_be_visible()
    # The 10 votes are 6 days apart, starting at 12:00 UTC on 2 March. The "To" date is inclusive.
    filter_bar.get_by_label("From").fill("2026-03-08")
    expect(page.get_by_text("9 votes · 2 models")).to_be_visible()
    filter_bar.get_by_label("To", exact=True).fill("2026-03-20")
    page.reload()
    expect(page.get_by_text("3 votes · 2 models")).to_be_visible()
    expect(filter_bar.get_by_label("To", exact=True)).to_have_value("2026-03-20")
    cell = locate_label(page, "Votes for each pair", "3").first
    _, vote_count = click_and_read_battle_list(page, *get_center(cell))
    assert vote_count == 3
    filter_bar.get_by_label("Language").select_option("en")
    filter_bar.get_by_label("From").fill("2026-06-01")
    expect(page.get_by_text("No votes pass these filters")).to_be_visible()
    page.get_by_role("button", name="Clear filters").click()
    expect(page.get_by_text("600 votes · 3 models")).to_be_visible()


def test_model_page_links_to_lost_battles_and_to_the_compare_page(server, page, assert_accessible):
    open_as_admin(page, server, "/leaderboard")
    page.get_by_role("link", name=RICH_TEXT_MODEL).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(RICH_TEXT_MODEL)
    expect(locate_figure(page, "Strongest and weakest categories")).to_contain_text("Weakestmaths")
    expect(locate_figure(page, "Versions and settings")).to_contain_text("Secret orders")
    locate_figure(page, "Tricky prompts").locator("summary").first.click()
    expect(locate_figure(page, "Tricky prompts").get_by_text("Too poor.").first).to_be_visible()
    filters, vote_count = click_and_read_battle_list(
        page, *get_center(locate_marks(page, "Against each opponent").first)
    )
    assert (filters["opponent"], vote_count) == (SCRIPT_TAG_MODEL, 200)
    expect(locate_figure(page, "Worst losses")).to_contain_text("Compared.")
    assert_accessible(page)

    locate_figure(page, "Worst losses").get_by_role("link").first.click()
    expect(page.get_by_role("article").filter(has_text="Winner")).to_contain_text(FORMULA_MODEL)
    expect(page.get_by_role("blockquote")).to_contain_text("referee")
    assert_accessible(page)
    page.go_back()
    page.get_by_role("link", name="Compare with").click()
    page.get_by_label("Second model").select_option(SCRIPT_TAG_MODEL)
    expect(page.get_by_text(f"{SCRIPT_TAG_MODEL} is ahead of {RICH_TEXT_MODEL}.")).to_be_visible()
    assert_accessible(page)
    _, *category_rows = read_chart_table(page, "When they met, by category")
    assert [row[3] for row in category_rows] == ["50"] * 4


def test_battle_list_supports_search_pagination_and_export(server, page, assert_accessible):
    open_as_admin(page, server, "/battles")
    page.get_by_role("searchbox").fill("请解释")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1–25 of 120")).to_be_visible()
    assert_accessible(page)
    page.get_by_role("button", name="Older").click()
    page.reload()
    expect(page.get_by_text("26–50 of 120")).to_be_visible()
    page.get_by_label("Model", exact=True).select_option(RICH_TEXT_MODEL)
    expect(page.get_by_text("1–25 of 80")).to_be_visible()
    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download_info:
        page.get_by_role("link", name="Votes, CSV").click()
    text = download_info.value.path().read_text(encoding="utf-8-sig")
    assert len(list(csv.DictReader(io.StringIO(text)))) == 636


def test_battle_list_prompts_a_non_admin_to_sign_in(server, page):
    page.goto(f"{server.url}/dashboard")
    read_chart_table(page, "Observed win rate")
    expect(page.get_by_role("button", name="Export")).to_have_count(0)
    locate_figure(page, "Observed win rate").get_by_role("link").first.press("Enter")
    expect(page.get_by_text("leitai token --role admin")).to_be_visible()
    page.get_by_label("Invitation link or token").fill(server.create_token("admin"))
    page.keyboard.press("Enter")
    assert read_battle_list(page)[1] == 200


def test_model_page_hides_prompts_and_answers_from_a_non_admin(server, page):
    page.goto(f"{server.url}/dashboard")
    locate_figure(page, "Automatic scores").get_by_role("link", name=RICH_TEXT_MODEL).click()
    expect(locate_label(page, "Against each opponent", FORMULA_MODEL)).to_be_visible()
    expect(page.get_by_text("leitai token --role admin")).to_be_visible()
    for text in ("Secret orders", "Question", "Too poor."):
        expect(page.locator("main")).not_to_contain_text(text)


def test_dashboard_fits_a_mobile_viewport_in_chinese_and_dark_mode(
    server, create_page, assert_accessible
):
    page = create_page(locale="zh-CN", color_scheme="dark", viewport={"width": 360, "height": 740})
    open_as_admin(page, server, "/dashboard")
    expect(locate_marks(page, "评分", DARK_THEME_GREEN)).to_have_count(3)
    assert get_document_width(page) == 360
    assert_accessible(page)


def test_new_votes_appear_and_the_chart_library_loads_only_for_a_chart(start_server, page):
    server, request_urls = start_server(), []
    page.on("request", lambda request: request_urls.append(request.url))
    page.goto(f"{server.url}/dashboard")
    expect(page.get_by_text("No votes yet")).to_be_visible()
    assert not any("echarts" in url for url in request_urls)
    vote = {"model_a": "alpha", "model_b": "__proto__", "winner": "model_a"}
    server.create_client("admin").request_json("POST", "/votes", vote)
    expect(locate_label(page, "Ratings", "__proto__")).to_be_visible()
    assert any("echarts" in url for url in request_urls)
