"""Votes imported from a file."""

import json

from tests.support.traffic import build_vote, generate_votes


def test_imported_text_with_a_nul_is_stored(start_server, run_cli, tmp_path):
    admin = start_server().create_client("admin")
    (tmp_path / "votes.json").write_text(json.dumps([build_vote(prompt="one\0two", length_a=9.0)]))
    run_cli("import", "votes.json")
    assert "one\ufffdtwo" in admin.get("/votes/1").text


def test_imported_and_posted_votes_with_prompt_ids_give_the_same_leaderboard(
    start_server, run_cli, tmp_path
):
    server = start_server(tables="[arenas.imported]")
    votes = [
        {name: vote[name] for name in ("model_a", "model_b", "winner")}
        | {"prompt_id": f"p{index % 40}", "prompt": f"Question {index % 40}"}
        | {"response_a": "word " * (1 + index % 7), "response_b": "- item\n" * (1 + index % 5)}
        | {"voter": f"voter {index % 60}", "category": "ab"[index % 2], "weight": 1 + index % 3}
        for index, vote in enumerate(generate_votes(300, model_count=4))
    ]
    (tmp_path / "votes.json").write_text(json.dumps(votes))

    run_cli("import", "votes.json", "--arena", "imported")
    admin = server.create_client("admin")
    admin.request_json("POST", "/votes", votes)

    for options in ({}, {"method": "elo"}, {"control": "style"}, {"by": "category"}):
        posted_leaderboard = admin.wait_for_leaderboard(300, **options)
        assert posted_leaderboard == admin.wait_for_leaderboard(300, arena="imported", **options)
    assert any("prompt" in note for note in admin.fetch_leaderboard()["notes"])
