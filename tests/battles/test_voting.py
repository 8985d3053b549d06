from tests.support.traffic import load_votes


def test_a_new_voters_first_ten_votes_have_half_weight_and_experts_have_the_configured_weight(
    start_server,
):
    server = start_server(tables="[arenas.main]\nexpert_weight = 3")
    voter, expert = server.create_client(), server.create_client("expert")
    for index in range(11):
        voter.submit_vote(voter.create_answered_battle(f"Question {index}"), "tie")
    expert.submit_vote(expert.create_answered_battle())
    assert load_votes(server)["weight"].to_list() == [0.5] * 10 + [1, 3]


def test_repeated_and_regenerated_battles_are_logged_but_not_rated(start_server):
    server = start_server()
    voter, other_voter = server.create_client(), server.create_client()
    regenerated_id = voter.create_answered_battle("Why?")
    voter.request_json("POST", f"/battles/{regenerated_id}/regenerate")
    voter.read_battle_answers(regenerated_id)

    assert voter.submit_vote(regenerated_id)["excluded"] == "regenerated"
    assert voter.submit_vote(voter.create_answered_battle("Why?"))["excluded"] is None
    assert (
        voter.submit_vote(voter.create_answered_battle("  why? "))["excluded"] == "repeated_prompt"
    )
    assert other_voter.submit_vote(other_voter.create_answered_battle("Why?"))["excluded"] is None
    voter.wait_for_leaderboard(votes=2, excluded={"regenerated": 1, "repeated_prompt": 1})


def test_a_self_identifying_answer_is_not_rated_unless_an_admin_overrides_it(
    start_server, mock_provider
):
    mock_provider.set_responses("beta", "Hi, I'm Nova, how can I help?")
    server = start_server(tables='aliases = ["Nova"]')
    voter, admin = server.create_client(), server.create_client("admin")
    assert voter.submit_vote(voter.create_answered_battle())["excluded"] == "identity_revealed"

    exclusions = admin.request_json("GET", "/admin/exclusions")
    assert exclusions["counts"] == {"identity_revealed": 1}
    override = {
        "position": exclusions["votes"][0]["position"],
        "excluded": False,
        "reason": "harmless",
    }
    admin.request_json("POST", "/admin/exclusions", override)
    admin.wait_for_leaderboard(votes=1, excluded={})


def test_withdrawal_is_rate_limited_and_allows_no_second_vote(start_server):
    voter = start_server().create_client()
    first_id, second_id = voter.create_answered_battle("One"), voter.create_answered_battle("Two")
    for battle_id in (first_id, second_id):
        voter.submit_vote(battle_id)

    voter.request_json("DELETE", f"/battles/{first_id}/vote")
    voter.request_json("DELETE", f"/battles/{first_id}/vote")
    assert voter.post(f"/battles/{first_id}/vote", json={"winner": "model_b"}).status_code == 409
    assert voter.submit_vote(first_id)["excluded"] == "withdrawn"
    assert voter.submit_vote(voter.create_answered_battle("One"))["excluded"] == "repeated_prompt"
    assert "at most one vote in 50" in voter.delete(f"/battles/{second_id}/vote").json()["detail"]
    voter.wait_for_leaderboard(votes=1, excluded={"withdrawn": 1, "repeated_prompt": 1})
