import polars as pl
import pytest

from leitai.config.file import Config
from leitai.config.section import parse_section
from leitai.core.errors import ConfigError
from leitai.core.records import Prompt, Verdict
from leitai.store.prompts import set_prompt_category
from tests.support.review_data import (
    CONFIDENT_VERDICT,
    INCONCLUSIVE_VERDICT,
    build_prompts,
    drain_review_queue,
    get_item_prompt,
    load_snapshot,
    store_answers,
    store_verdicts,
)


def load_selection_probabilities(server):
    """Return the selection probability of each rated review, by battle id."""
    votes = load_snapshot(server).get_votes_with_columns("excluded")
    reviews = votes.filter(pl.col("source").is_null(), pl.col("excluded").is_null())
    return dict(reviews.select("battle_id", "selection_probability").iter_rows())


def test_uncertain_and_critical_battles_are_always_selected(start_server):
    server = start_server(tables='[arenas.main.review]\nshare = 0.001\ncritical = ["Dosage"]')
    verdict_by_prompt = {
        "orders": INCONCLUSIVE_VERDICT,
        "jury": Verdict("tie", "", 0.0, "jury_split"),
        "unreadable": Verdict(None, "", 0.0, "unreadable"),
        "two of three": Verdict("model_a", "", 2 / 3),
        "critical": CONFIDENT_VERDICT,
        "plain": CONFIDENT_VERDICT,
    }
    categories_by_prompt = {"critical": ("pharmacy", "dosage")}
    prompts = [
        Prompt((text,), categories=categories_by_prompt.get(text, ())) for text in verdict_by_prompt
    ]
    battles = store_answers(server, prompts)
    store_verdicts(server, battles, lambda battle: verdict_by_prompt[battle.prompt.turns[0]])
    reviewed_items = drain_review_queue(server.create_client("expert"))
    probabilities = load_selection_probabilities(server)
    certain_prompts = {
        battle.prompt.turns[0] for battle in battles if probabilities.get(battle.id) == 1
    }
    assert certain_prompts == set(verdict_by_prompt) - {"plain"}
    assert certain_prompts <= set(map(get_item_prompt, reviewed_items))


def test_the_random_share_is_sampled_once_for_any_number_of_judges(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 0.25")
    battles, expert = store_answers(server, build_prompts(600)), server.create_client("expert")
    store_verdicts(server, battles, CONFIDENT_VERDICT)
    selected_count = expert.request_json("GET", "/review")["total"]
    assert 100 < selected_count < 200
    store_verdicts(server, battles, CONFIDENT_VERDICT, "second")
    assert expert.request_json("GET", "/review")["total"] == selected_count


def test_a_reviews_probability_is_amended_when_a_later_verdict_is_inconclusive(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 0.5")
    battles, expert = store_answers(server, build_prompts(40)), server.create_client("expert")
    store_verdicts(server, battles, CONFIDENT_VERDICT)
    drain_review_queue(expert)
    initial_probabilities = load_selection_probabilities(server)
    assert set(initial_probabilities.values()) == {0.5}
    inconclusive_battles = battles[:20]
    store_verdicts(server, inconclusive_battles, INCONCLUSIVE_VERDICT, "second")
    store_verdicts(server, battles, CONFIDENT_VERDICT, "third")
    drain_review_queue(expert)
    assert load_selection_probabilities(server) == initial_probabilities | {
        battle.id: 1.0 for battle in inconclusive_battles
    }


def test_new_settings_apply_to_battles_that_were_judged_earlier(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 0.5")
    battles = store_answers(server, build_prompts(24))
    store_verdicts(server, battles, CONFIDENT_VERDICT)
    assert len(drain_review_queue(server.create_client("expert"))) < 24
    server = start_server(tables="[arenas.main.review]\nshare = 1")
    drain_review_queue(server.create_client("expert"))
    assert load_selection_probabilities(server) == {battle.id: 1.0 for battle in battles}


@pytest.mark.parametrize("category", ["dosage", "Dosage"])
def test_a_critical_category_that_is_assigned_late_selects_the_battle(start_server, category):
    server = start_server(tables='[arenas.main.review]\nshare = 0.001\ncritical = ["dosage"]')
    [battle], expert = store_answers(server, build_prompts(1)), server.create_client("expert")
    store_verdicts(server, [battle], CONFIDENT_VERDICT)
    expert.request_json("GET", "/review")
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        set_prompt_category(connection, battle.arena_id, battle.prompt_id, category, 0)
    drain_review_queue(expert)
    assert load_selection_probabilities(server) == {battle.id: 1.0}


def test_queue_order_is_independent_of_the_reason_for_selection(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 0.25")
    battles = store_answers(server, build_prompts(500))
    store_verdicts(server, battles[:100], INCONCLUSIVE_VERDICT)
    store_verdicts(server, battles[100:], CONFIDENT_VERDICT)
    drain_review_queue(server.create_client("expert"), max_items=60)
    # Half of the items are inconclusive. Those were queued first, and the others all have low
    # selection hashes, so an order by either would give a count near 0 or 60.
    assert (
        13
        <= sum(probability == 1 for probability in load_selection_probabilities(server).values())
        <= 47
    )


def test_a_share_of_zero_is_rejected():
    with pytest.raises(ConfigError, match=r"arenas\.main\.review\.share: found 0\..* 0\.001"):
        parse_section(Config, {"arenas": {"main": {"review": {"share": 0}}}})
