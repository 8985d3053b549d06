"""Inserts answers and verdicts directly into a server's store, and drives its review queue."""

from itertools import combinations

from sqlalchemy import insert

from leitai.battles.sides import AnswerKey, compute_battle_id
from leitai.core.records import Answer, Prompt, Reply, Verdict
from leitai.runs.verdicts import JudgedBattle, record_verdicts
from leitai.runtime.catalog_sync import ensure_version_ids
from leitai.store import tables
from leitai.store.battles import Battle, BattleSide, serialize_answer, serialize_prompt
from leitai.store.verdicts import activate_judge_version
from leitai.store.vote_log import advance_log
from leitai.votes.snapshots import VoteLogCache

CONFIDENT_VERDICT = Verdict("model_a", "The judge's reason.", 1.0)
INCONCLUSIVE_VERDICT = Verdict("tie", "The judge's reason.", 0.0, "orders_disagree")


def build_prompts(count, **fields):
    return [Prompt((f"Question {index}",), **fields) for index in range(count)]


def store_answers(server, prompts, texts=None, add_to_prompt_set=True):
    """Store `prompts` with each model's answer from `texts`, and return all pairwise battles.

    The battles themselves are not stored.
    """
    texts = texts or {"alpha": "First answer", "beta": "Second answer"}
    battles = []
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        arena_id = site.datastore.catalog.get_arena("main").id
        version_ids = ensure_version_ids(connection, site.datastore.catalog, set(texts), 0)
        row = {"arena_id": arena_id, "name": prompts[0].key, "digest": ""}
        set_id = connection.scalar(
            insert(tables.prompt_sets).returning(tables.prompt_sets.c.id), row
        )
        for prompt in prompts:
            row = {"arena_id": arena_id, "key": prompt.key, **serialize_prompt(prompt)}
            prompt_id = connection.scalar(
                insert(tables.prompts).returning(tables.prompts.c.id), row
            )
            if add_to_prompt_set:
                row = {"set_id": set_id, "number": prompt_id, "prompt_id": prompt_id, "fields": []}
                connection.execute(insert(tables.set_members), row)
            sides = []
            for model, text in texts.items():
                answer = Answer((Reply(text, f"{model} thinks", latency=1.5),) * len(prompt.turns))
                row = {"prompt_id": prompt_id, "version_id": version_ids[model], "origin": "import"}
                row |= {"sampling": {}, "body": serialize_answer(answer)}
                answer_id = connection.scalar(
                    insert(tables.answers).returning(tables.answers.c.id), row
                )
                sides.append(BattleSide(answer_id, version_ids[model], answer))
            for side_a, side_b in combinations(sides, 2):
                battle_id = compute_battle_id(
                    site.datastore.catalog,
                    prompt_id,
                    (AnswerKey(side_a.version_id, 0), AnswerKey(side_b.version_id, 0)),
                )
                battles.append(Battle(battle_id, arena_id, prompt_id, prompt, (side_a, side_b), 0))
        advance_log(connection, arena_id)
    return battles


def store_verdicts(server, battles, verdict=INCONCLUSIVE_VERDICT, judge="referee"):
    """Record `verdict` by `judge` on all `battles`. It may be a function of the battle."""
    judged_battles = [
        JudgedBattle(battle, judge, "1", verdict(battle) if callable(verdict) else verdict)
        for battle in battles
    ]
    with server.open_test_site() as site, site.datastore.begin_transaction() as transaction:
        arena = site.datastore.catalog.get_arena("main")
        activate_judge_version(transaction.connection, arena.id, judge, "1", 0)
        record_verdicts(transaction, arena, judged_battles)


def load_snapshot(server):
    """Return the current votes and catalog of the main arena."""
    with server.open_test_site() as site:
        return VoteLogCache(site.datastore, "main").get_snapshot()


def lease_review_items(expert):
    return expert.request_json("POST", "/review/leases")["items"]


def submit_item_review(expert, item, winner="model_a", **options):
    expert.request_json("POST", f"/review/items/{item['id']}/ruling", {"winner": winner, **options})


def drain_review_queue(expert, choose_winner=lambda _: "model_a", max_items=10**9):
    """Review items until the queue is empty or `max_items` is reached, and return them."""
    reviewed_items = []
    while len(reviewed_items) < max_items and (items := lease_review_items(expert)):
        for item in items:
            submit_item_review(expert, item, choose_winner(item))
        reviewed_items += items
    return reviewed_items


def get_item_prompt(item):
    return item["turns"][0]["prompt"]
