"""Erasing voters."""


def test_erasing_a_voter_leaves_only_anonymous_outcomes(start_server, mock_provider):
    mock_provider.set_responses("alpha", "You said zebra-secret.")
    server = start_server(top_level='access = "invite"')
    admin, voter, bystander = (
        server.create_client("admin"),
        server.create_client(),
        server.create_client("voter"),
    )
    invitation = admin.request_json("POST", "/admin/invitations", {"name": "Zebra-Secret Smith"})
    voter.request_json("POST", "/session", {"token": invitation["token"]})
    voter.submit_vote(voter.create_answered_battle("My zebra-secret is this."))
    voter.start_battle("Another zebra-secret.")
    sent_vote = {
        "model_a": "x",
        "model_b": "y",
        "winner": "tie",
        "voter": "zebra-secret@example.com",
    }
    admin.request_json("POST", "/votes", sent_vote | {"prompt": "zebra-secret again"})
    bystander_battle = bystander.start_battle("Keep me.")
    leaderboard_before = admin.wait_for_leaderboard(votes=2)

    [entry] = admin.request_json("GET", "/admin/voters", search="smith")
    admin.request_json("DELETE", f"/admin/voters/{entry['key']}")
    admin.request_json("DELETE", "/admin/voters/zebra-secret@example.com")

    assert admin.fetch_leaderboard() == leaderboard_before
    assert voter.get("/leaderboard").status_code == 401
    assert (
        bystander.request_json("GET", f"/battles/{bystander_battle}")["turns"][0]["prompt"]
        == "Keep me."
    )
    for path in (server.directory / ".leitai").iterdir():
        assert b"zebra-secret" not in path.read_bytes().lower()
