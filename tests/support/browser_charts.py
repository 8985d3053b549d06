"""Playwright locators and actions that use charts through the coordinates of their marks."""

import re
from urllib.parse import parse_qs, urlsplit

from playwright.sync_api import expect

# Series colors of the light theme.
BLUE, ORANGE, GREEN = "#0072b2", "#d55e00", "#009e73"


def locate_figure(page, title):
    return page.get_by_role("region", name=title, exact=True)


def locate_label(page, title, text):
    return locate_figure(page, title).locator("svg text").get_by_text(text, exact=True)


def locate_marks(page, title, color=BLUE, color_attribute="fill"):
    """Locate the SVG paths of the chart `title` whose `color_attribute` equals `color`."""
    return locate_figure(page, title).locator(f'[role=img] path[{color_attribute}="{color}"]')


def get_center(mark):
    """Scroll `mark` into view, and return the viewport coordinates of its center."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def hover_for_tooltip(page, x, y):
    """Move the pointer to (`x`, `y`), and locate the tooltip's first line."""
    page.mouse.move(x, y)
    return page.locator("[role=img] p:visible").first


def click_and_read_battle_list(page, x, y):
    """Click (`x`, `y`), and return the filters and vote count of the battle list that opens.

    Navigate back afterwards, and assert that the scroll position is restored.
    """
    scroll_offset = page.evaluate("scrollY")
    page.mouse.click(x, y)
    filters, vote_count = read_battle_list(page)
    page.go_back()
    expect(page.locator("[role=img] svg").first).to_be_attached()
    assert page.evaluate("scrollY") == scroll_offset
    return filters, vote_count


def read_battle_list(page):
    """Return the query parameters and the vote count of the open battle list."""
    expect(page.get_by_role("heading", name="Battles", exact=True)).to_be_visible()
    count_text = page.get_by_text(re.compile(r"^[\d,]+ votes?$")).first.text_content()
    filters = {name: value for name, [value] in parse_qs(urlsplit(page.url).query).items()}
    return filters, int(re.sub(r"\D", "", count_text))


def read_chart_table(page, title):
    """Switch the chart `title` to its table view, and return the cell texts of each row."""
    locate_figure(page, title).get_by_role("button", name="Table").click()
    return (
        locate_figure(page, title)
        .locator("table")
        .evaluate(
            "({ rows }) => [...rows].map((row) => [...row.cells].map((cell) => cell.textContent))"
        )
    )
