"""The Chinese translations of the web app, and of the server's errors and notes."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import submit_prompt
from tests.support.message_codes import REPOSITORY_ROOT, find_source_messages, group_by_code

WEB_SOURCE_DIRECTORY = REPOSITORY_ROOT / "web/src"
SERVER_MESSAGE_LOCALES = WEB_SOURCE_DIRECTORY / "api/locales"
# Markup, and the substitution syntax of JavaScript and of i18next.
SPECIAL_MODEL_NAME = "$1 $& <b>{{models}} $t(token_invalid)"


@pytest.fixture(scope="module")
def translation_by_code():
    translations = json.loads((SERVER_MESSAGE_LOCALES / "zh.json").read_bytes())
    assert translations
    return translations


def collect_keys(translations, path=""):
    """Return the dotted paths of the leaves of `translations`, without plural suffixes."""
    if not isinstance(translations, dict):
        return {re.sub(r"_(one|other)$", "", path)}
    return {
        key for name, child in translations.items() for key in collect_keys(child, f"{path}.{name}")
    }


def test_english_and_chinese_have_the_same_keys():
    # The English text of a server message comes from the server.
    locale_directories = set(WEB_SOURCE_DIRECTORY.rglob("locales")) - {SERVER_MESSAGE_LOCALES}
    assert locale_directories
    for directory in locale_directories:
        english, chinese = (
            json.loads((directory / name).read_bytes()) for name in ("en.json", "zh.json")
        )
        assert collect_keys(english) == collect_keys(chinese), directory


def test_each_translated_code_exists_in_the_source(translation_by_code):
    assert set(translation_by_code) - set(group_by_code(find_source_messages())) == set()


def test_each_translation_uses_only_the_parameters_of_its_code(translation_by_code):
    assert [
        (message.location, message.code, name)
        for message in find_source_messages()
        for name in re.findall(r"\{\{([^,}]*)", translation_by_code.get(message.code, ""))
        if name not in message.parameters
    ] == []


def test_every_leaderboard_note_is_translated(translation_by_code):
    # The page builds its own advice from the structured fields, and shows no `advice_` note.
    note_codes = {
        message.code
        for message in find_source_messages()
        if message.class_name == "Note"
        and message.location.startswith(("src/leitai/rating/", "src/leitai/votes/leaderboard"))
        and not message.code.startswith("advice_")
    }
    assert len(note_codes) >= 20
    assert note_codes - set(translation_by_code) == set()


def test_errors_and_notes_are_displayed_in_chinese(start_server, create_page):
    server = start_server()
    admin = server.create_client("admin")
    pairs = [("alpha", "beta"), ("beta", SPECIAL_MODEL_NAME)] * 10
    votes = [{"model_a": a, "model_b": b, "winner": "tie", "voter": "Mei"} for a, b in pairs]
    admin.request_json("POST", "/votes", votes)
    admin.request_json("PATCH", f"/admin/models/{SPECIAL_MODEL_NAME}", {"state": "retired"})
    page = create_page(locale="zh-CN", expected_errors=["401", "422"])
    page.goto(f"{server.url}/leaderboard")
    expect(page.get_by_text(f"已退役，投票仍然计分：{SPECIAL_MODEL_NAME}。")).to_be_visible()
    for path in ("leaderboard", "dashboard"):
        page.goto(f"{server.url}/{path}")
        expect(page.get_by_text("投票者较少")).to_be_visible()
        expect(page.locator("main [lang=en]")).to_have_count(0)
    page.goto(f"{server.url}/leaderboard?category=law")
    expect(page.get_by_text("没有符合 category = 'law' 的投票。")).to_be_visible()
    page.goto(f"{server.url}/join#nonsense")
    expect(page.get_by_text("这不是本服务器的令牌。")).to_be_visible()


def test_error_with_numeric_parameters_follows_the_selected_language(start_server, create_page):
    server = start_server()
    page = create_page(expected_errors=["413"])
    page.goto(server.url)
    submit_prompt(page, "x" * 50_001)
    alert = page.get_by_role("alert")
    expect(alert).to_have_text("The prompt has 50,001 characters; the limit is 50,000.")
    page.get_by_role("button", name="中文").click()
    expect(alert).to_have_text("提问有 50,001 个字符，上限为 50,000 个。")


@pytest.mark.parametrize(
    "note_details",
    [[], [{"code": "plugin_note", "params": {}, "text": "An English note."}]],
    ids=["without_details", "unknown_code"],
)
def test_untranslated_note_is_displayed_in_english(start_server, create_page, note_details):
    server = start_server()
    leaderboard = server.create_client().fetch_leaderboard()
    leaderboard |= {"notes": ["An English note."], "note_details": note_details}
    page = create_page(locale="zh-CN")
    page.route("**/api/v1/leaderboard*", lambda route: route.fulfill(json=leaderboard))
    page.goto(f"{server.url}/leaderboard")
    expect(page.locator("main [lang=en]")).to_have_text("An English note.")
