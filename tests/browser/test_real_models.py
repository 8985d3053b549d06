"""A battle between real local models, from the prompt to the leaderboard."""

import pytest
from playwright.sync_api import expect

from tests.support.browser_actions import locate_answer, locate_button, start_battle_and_wait
from tests.support.servers import ThreadedServer


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_vote_on_real_models_appears_on_the_leaderboard(real_models, tmp_path, page):
    (tmp_path / "leitai.toml").write_text(real_models.toml, encoding="utf-8")
    with ThreadedServer(tmp_path) as server:
        start_battle_and_wait(
            page, server.url, "What is the capital of France?", timeout_seconds=150
        )
        for side in "AB":
            expect(locate_answer(page, side)).to_contain_text("Paris")
        assert "smollm2" not in page.content()
        locate_button(page, "A is better").click()
        expect(locate_answer(page)).to_contain_text("smollm2")
        winner = locate_answer(page).get_by_role("heading").first.inner_text()
        page.get_by_role("link", name="See the leaderboard").click()
        expect(page.get_by_role("rowheader").first).to_contain_text(winner)
        page.close()
