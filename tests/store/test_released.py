"""A store written by an earlier release opens intact. `released/` has a dump of each release."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest


@pytest.mark.sqlite
def test_a_site_from_0_1_0_keeps_its_votes_text_and_voters(tmp_path, start_server):
    (tmp_path / ".leitai").mkdir()
    dump = (Path(__file__).parent / "released/0.1.0.sql").read_text(encoding="utf-8")
    with closing(sqlite3.connect(tmp_path / ".leitai/leitai.db")) as database:
        database.executescript(dump)
    server = start_server()
    admin, voter = server.create_client("admin"), server.create_client("voter")

    human_leaderboard = admin.fetch_leaderboard(judge="human")
    votes = [(standing["model"], standing["votes"]) for standing in human_leaderboard["models"]]
    assert votes == [("alpha", 9), ("beta", 4), ("old (2025)", 9)]
    assert human_leaderboard["excluded"] == {"admin": 3}
    assert admin.fetch_leaderboard(judge="rules")["models"][0]["scores"]["accuracy"] == 1
    [turn] = voter.request_json("GET", "/battles/70243147c11caa44cfcdc096")["turns"]
    assert {"text": "**Paris**, 巴黎.", "thinking": "Hmm.", "cut_off": False} in turn.values()
    assert "Checked in an atlas." in admin.get("/review/notes").text
    assert len(admin.request_json("GET", "/runs")) == 2
    assert (
        admin.request_json("GET", "/admin/admissions")["invitations"][0]["name"] == "second expert"
    )
    voter.submit_vote(voter.create_answered_battle("And of Spain?"))
    admin.wait_for_leaderboard(votes=12, judge="human")
