"""Judges' report cards, and the reviews that they are computed from."""

import json
import re

import pytest
from sqlalchemy import update

from leitai.core.records import Verdict
from leitai.store.tables import site as site_table
from tests.support.review_data import (
    build_prompts,
    drain_review_queue,
    get_item_prompt,
    lease_review_items,
    store_answers,
    store_verdicts,
    submit_item_review,
)
from tests.support.servers import wait_until

JUDGE_TOML = '[judges.referee]\nkind = "llm"\nprovider = "lab"\nmodel = "referee"\n'
STRENGTHS = {"strong": 3, "middling": 2, "weak": 1}


def build_responder(strength):
    """Return a mock model whose answer quality is `strength`, inverted on one prompt in five."""

    def generate_answer(body):
        number = int(body["messages"][-1]["content"].split()[-1])
        return f"Question {number}: quality {5 - strength if number % 5 == 0 else strength}"

    return generate_answer


def parse_qualities(text):
    return [int(digit) for digit in re.findall(r"quality (\d)", text)]


def generate_verdict(body):
    """Judge three prompts in four correctly. On the fourth, always choose the first answer."""
    text = body["messages"][-1]["content"]
    quality_a, quality_b = parse_qualities(text)
    is_hard = int(re.search(r"Question (\d+)", text)[1]) % 4 == 0
    return "[[A]]" if is_hard or quality_a > quality_b else "[[B]]"


def choose_better_side(item):
    [turn] = item["turns"]
    quality_a, quality_b = (parse_qualities(turn[side]["text"]) for side in "ab")
    return "model_a" if quality_a > quality_b else "model_b"


def wait_for_report_card(client, battle_count):
    """Wait for a report card that covers `battle_count` reviewed battles, and return it."""

    def find_report_card():
        report_cards = client.request_json("GET", "/judges")
        return next((card for card in report_cards if card["battles"] == battle_count), None)

    return wait_until(find_report_card)


@pytest.mark.slow
def test_a_run_and_its_reviews_produce_an_assisted_leaderboard(
    start_server, mock_provider, run_cli, tmp_path
):
    for model, strength in STRENGTHS.items():
        mock_provider.set_responses(model, build_responder(strength))
    mock_provider.set_responses("referee", generate_verdict)
    server = start_server(models=STRENGTHS, tables=JUDGE_TOML)
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        # The salt seeds the random sample of battles to review.
        connection.execute(update(site_table).values(salt="0", revision=site_table.c.revision + 1))
    lines = (json.dumps({"prompt": f"Question {number}"}) for number in range(80))
    (tmp_path / "prompts.jsonl").write_text("\n".join(lines))
    run_cli("run", "prompts.jsonl", "--judge", "referee")
    expert = server.create_client("expert")
    assert expert.wait_for_leaderboard(240)["source"] == "referee"

    request_count = len(mock_provider.requests)
    reviewed_items = drain_review_queue(expert, choose_better_side)
    hard_items = [
        item for item in reviewed_items if int(get_item_prompt(item).split()[-1]) % 4 == 0
    ]
    assert len(hard_items) == 60
    assert 15 < len(reviewed_items) - len(hard_items) < 60
    assert len(mock_provider.requests) == request_count

    leaderboard = expert.wait_for_leaderboard(len(reviewed_items))
    assert leaderboard["source"] == "assisted"
    assert list(leaderboard["assist"]["judges"]) == ["referee"]
    assert leaderboard["models"][0]["model"] == "strong"
    by_source = [expert.fetch_leaderboard(judge=name) for name in ("human", "referee")]
    assert [(result["source"], result["votes"]) for result in by_source] == [
        ("human", len(reviewed_items)),
        ("referee", 240),
    ]

    # The judge is correct on 75% of all battles, but on under half of the reviewed ones.
    agreement = wait_for_report_card(expert, len(reviewed_items))["agreement"]
    assert agreement["lower"] < 0.75 < agreement["upper"]
    assert 1 - len(hard_items) / len(reviewed_items) < 0.5 < agreement["value"]
    [cli_card] = json.loads(run_cli("judges", "--format", "json").stdout)
    assert cli_card["agreement"] == pytest.approx(agreement)


def test_a_task_waits_for_its_review_and_takes_it_as_the_result(start_server, mock_provider):
    mock_provider.set_responses("alpha", "quality 1")
    mock_provider.set_responses("beta", "quality 2")
    mock_provider.set_responses("referee", "[[A]]")
    admin = start_server(tables=JUDGE_TOML).create_client("admin")
    for method in ("human", "referee"):
        models = {"model_a_id": "alpha", "model_b_id": "beta"}
        task = admin.request_json(
            "POST", "/evaluate", models | {"prompt": method, "evaluation_method": method}
        )
        path = f"/tasks/{task['task_id']}"
        wait_until(lambda path=path: admin.request_json("GET", path)["status"] == "awaiting_review")
        assert len(drain_review_queue(admin, choose_better_side)) == 1
        finished_task = admin.request_json("GET", path)
        assert (finished_task["status"], finished_task["winner"]) == ("done", "model_b")


def test_agreement_estimates_all_battles_when_pairs_are_reviewed_unevenly(start_server):
    server = start_server(tables="[arenas.main.review]\nshare = 1")
    misjudged_battles = store_answers(server, build_prompts(6), {"p": "wrong", "q": "wrong"})
    correct_battles = store_answers(
        server, build_prompts(18, system="Other"), {"r": "right", "s": "right"}
    )
    store_verdicts(server, misjudged_battles, Verdict("model_b", "", 1.0))
    store_verdicts(server, correct_battles, Verdict("model_a", "", 1.0))
    ann, bo = server.create_client("expert", "ann"), server.create_client("expert", "bo")
    reviewed_texts = []
    # Every battle of one pair is reviewed twice, and only three of the other pair's once.
    for expert in (ann, bo):
        while items := lease_review_items(expert):
            for item in items:
                text = item["turns"][0]["a"]["text"]
                if text == "wrong" or reviewed_texts.count("right") < 3:
                    submit_item_review(
                        expert, item, second_opinion=text == "wrong" and expert is ann
                    )
                    reviewed_texts.append(text)
                else:
                    expert.request_json("POST", f"/review/items/{item['id']}/skip")
    card = wait_for_report_card(ann, 9)
    assert len(reviewed_texts) == 15
    assert card["agreement"]["value"] == pytest.approx(18 / 24)
    assert card["people_agreement"]["value"] == 1


def test_the_judges_command_prints_report_cards_for_a_file(run_cli, tmp_path):
    rows = [
        f"{n},x,y,model_a,human\n{n},x,y,model_{'ab'[n % 4 == 0]},\x1b[2Jgpt" for n in range(40)
    ]
    header = "battle_id,model_a,model_b,winner,source\n"
    (tmp_path / "votes.csv").write_text(header + "\n".join(rows))
    output = run_cli("judges", "votes.csv").stdout
    assert "gpt: 40 verdicts; humans voted on 40 of its battles" in output
    assert re.search(r"Agrees with a human +75\.0% \(", output) and "\x1b" not in output
    (tmp_path / "votes.csv").write_text(header + "1,x,y,tie,human")
    (tmp_path / "judge.csv").write_text("battle_id,model_a,model_b,winner\n1,y,x,tie")
    [card] = json.loads(
        run_cli("judges", "votes.csv", "--assist", "judge.csv", "--format", "json").stdout
    )
    assert (card["battles"], card["agreement"]["value"]) == (1, 1)
    assert "No vote comes from a judge" in run_cli("judges", "votes.csv", status=2).stderr
