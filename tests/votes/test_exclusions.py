"""Excluding votes: by an admin, by screening, and the warning about a spike."""

from concurrent.futures import ThreadPoolExecutor

from leitai.store.vote_log import append_votes


def test_a_voter_exclusion_can_be_reversed_for_one_vote_or_for_all(start_server, run_cli):
    admin = start_server().create_client("admin")
    vote = {"model_a": "x", "model_b": "y", "winner": "tie"}
    admin.request_json(
        "POST", "/votes", [vote | {"voter": name} for name in ("sam", "sam", "sam", "kim")]
    )

    run_cli("admin", "exclude", "--voter", "sam", "--reason", "spam")
    admin.wait_for_leaderboard(votes=1, excluded={"admin": 3})
    [voter_row] = admin.request_json("GET", "/admin/voters", search="sam")
    assert (voter_row["votes"], voter_row["excluded"], voter_row["judged"]) == (3, 3, "admin")
    admin.request_json(
        "POST", "/admin/exclusions", {"position": 2, "excluded": False, "reason": "fine"}
    )
    admin.wait_for_leaderboard(votes=2, excluded={"admin": 2})
    admin.request_json(
        "POST", "/admin/exclusions", {"voter": voter_row["key"], "excluded": False, "reason": "ok"}
    )
    admin.wait_for_leaderboard(votes=4, excluded={})
    unknown_voter_exclusion = {"voter": "nobody", "excluded": True, "reason": "typo"}
    assert admin.post("/admin/exclusions", json=unknown_voter_exclusion).status_code == 404


def test_a_one_sided_voter_is_screened_out_but_an_expert_is_not(start_server):
    server = start_server()
    admin, voter, expert = (server.create_client(role) for role in ("admin", "voter", "expert"))

    def cast_vote(client, index):
        client.submit_vote(client.create_answered_battle(f"Question {index}"))

    for index in range(5):
        cast_vote(voter, index)
    admin.wait_for_leaderboard(votes=5, excluded={})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(cast_vote, [voter] * 35 + [expert] * 40, range(5, 80)))

    [(reason, count)] = admin.wait_for_leaderboard(votes=40)["excluded"].items()
    assert reason in ("one_sided", "too_fast") and count == 40
    admin.request_json(
        "POST", "/admin/exclusions", {"voter": "voter", "excluded": False, "reason": "known"}
    )
    admin.wait_for_leaderboard(votes=80, excluded={})


def test_a_spike_in_the_excluded_share_is_reported_to_admins(start_server):
    server = start_server(tables="[arenas.main]\nscreen = false")
    admin = server.create_client("admin")
    row = {"version_a": 1, "version_b": 2, "winner": "tie", "role": "voter", "voter": "k"}

    def append_votes_and_fetch_spike(rated_count, excluded_count):
        with (
            server.open_test_site() as site,
            site.datastore.database.begin_transaction() as connection,
        ):
            append_votes(
                connection,
                1,
                [row] * rated_count + [row | {"excluded": "regenerated"}] * excluded_count,
            )
        return admin.request_json("GET", "/admin/exclusions")["jump"]

    assert append_votes_and_fetch_spike(295, 5) is None
    assert append_votes_and_fetch_spike(70, 30) == {"recent": 0.3, "earlier": 5 / 300}
