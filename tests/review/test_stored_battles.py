import json

from tests.support.review_data import (
    build_prompts,
    drain_review_queue,
    get_item_prompt,
    lease_review_items,
    load_snapshot,
    store_answers,
    store_verdicts,
)

TEXT_BY_MODEL = {
    name: f"Answer {index}" for index, name in enumerate(("one", "two", "three", "four"))
}


def fetch_next_battle(voter):
    return voter.request_json("POST", "/stored-battles")["battle"]


def submit_stored_vote(voter, battle, winner="model_a"):
    return voter.request_json("POST", f"/stored-battles/{battle['id']}/vote", {"winner": winner})


def test_an_anonymous_voter_votes_on_imported_answers_with_no_model_call(
    start_server, mock_provider
):
    server = start_server()
    texts = {"gamma": "I am gamma, and it is 4.", "delta": "Five."}
    store_answers(server, build_prompts(1, reference="The key"), texts)
    voter = server.create_client()
    battle = fetch_next_battle(voter)
    assert fetch_next_battle(voter) == battle
    assert not any(secret in json.dumps(battle) for secret in ("gamma", "delta", "The key"))
    delta_side = "model_a" if battle["turns"][0]["a"]["text"] == "Five." else "model_b"
    result = submit_stored_vote(voter, battle, delta_side)
    assert result[delta_side] == "delta" and submit_stored_vote(voter, battle, delta_side) == result
    path = f"/stored-battles/{battle['id']}/vote"
    assert voter.post(path, json={"winner": "tie"}).status_code == 409
    assert server.create_client("voter").post(path, json={"winner": delta_side}).status_code == 404
    row_by_model = {row["model"]: row for row in voter.wait_for_leaderboard(1)["models"]}
    assert (
        row_by_model["delta"]["wins"] == 1
        and fetch_next_battle(voter) is None
        and mock_provider.requests == []
    )


def test_no_answer_is_shown_twice_and_sides_are_randomized(start_server):
    server = start_server()
    store_answers(server, build_prompts(12), TEXT_BY_MODEL)
    voter, shown_pairs = server.create_client(), []
    while battle := fetch_next_battle(voter):
        shown_pairs.append(
            [(get_item_prompt(battle), battle["turns"][0][side]["text"]) for side in "ab"]
        )
        submit_stored_vote(voter, battle)
    assert len(shown_pairs) == 24 and len({answer for pair in shown_pairs for answer in pair}) == 48
    assert {a < b for a, b in shown_pairs} == {True, False}


def test_a_skipped_battle_is_not_offered_again_and_stays_blind(start_server):
    server = start_server()
    store_answers(server, build_prompts(1))
    voter = server.create_client()
    path = f"/stored-battles/{fetch_next_battle(voter)['id']}"
    assert voter.request_json("POST", f"{path}/skip") is None and fetch_next_battle(voter) is None
    assert voter.post(f"{path}/vote", json={"winner": "tie"}).status_code == 409


def test_live_conversations_and_single_evaluations_are_never_offered(start_server):
    server = start_server()
    author = server.create_client("voter")
    author.submit_vote(author.create_answered_battle("My private question"))
    store_answers(server, build_prompts(1), add_to_prompt_set=False)
    assert author.request_json("GET", "/stored-battles") == {"available": False}
    assert fetch_next_battle(server.create_client()) is None and fetch_next_battle(author) is None


def test_a_vote_shares_the_judged_battles_id_and_is_the_voters_only_vote_on_it(start_server):
    server = start_server()
    [battle] = store_answers(server, build_prompts(1))
    store_verdicts(server, [battle])
    ann, bo = server.create_client("expert", "ann"), server.create_client("expert", "bo")
    submit_stored_vote(ann, fetch_next_battle(ann))
    assert lease_review_items(ann) == []
    assert len(drain_review_queue(bo)) == 1 and fetch_next_battle(bo) is None
    assert load_snapshot(server).votes["battle_id"].to_list() == [battle.id] * 3


def test_equal_length_experts_only_and_the_rate_limit_apply(start_server):
    arena_toml = (
        "[arenas.main]\nequal_length = true\nexperts_only = true\npublic_prompts = true\n"
        "[limits]\nvoter_per_minute = 2"
    )
    server = start_server(top_level='access = "public"', tables=arena_toml)
    store_answers(server, build_prompts(3), {"alpha": "Short", "beta": "Far longer"})
    voter = server.create_client()
    battle = fetch_next_battle(voter)
    assert {battle["turns"][0][side]["text"] for side in "ab"} == {"Short", "Far l"}
    assert submit_stored_vote(voter, battle)["excluded"] == "not_an_expert"
    assert [voter.post("/stored-battles").status_code for _ in range(2)] == [200, 429]


def test_an_arena_that_requires_confirmation_offers_no_stored_battles(start_server):
    server = start_server(tables="[arenas.main]\nconfirm = true")
    store_answers(server, build_prompts(1))
    assert fetch_next_battle(server.create_client()) is None


def test_a_public_arena_without_public_prompts_offers_no_stored_battles(start_server):
    server = start_server(top_level='access = "public"')
    store_answers(server, build_prompts(3))
    anonymous_client = server.create_client()
    assert fetch_next_battle(anonymous_client) is None
    assert anonymous_client.request_json("GET", "/stored-battles") == {"available": False}
