"""Backup and restore."""

import json
import stat
import threading

import pytest

from leitai.runtime.site import open_site
from leitai.votes.snapshots import VoteLogCache
from tests.support.servers import ThreadedServer, wait_until


@pytest.mark.sqlite
def test_a_backup_taken_under_load_restores_a_consistent_snapshot(start_server, run_cli, tmp_path):
    server = start_server()
    admin, voter = server.create_client("admin"), server.create_client("voter")
    battle = voter.create_answered_battle("Remember me")
    voter.submit_vote(battle)
    stop_event, receipts = threading.Event(), []

    def send_votes():
        while not stop_event.wait(0.005):
            pair = [{"model_a": "x", "model_b": f"new-{len(receipts) % 50}", "winner": "tie"}] * 2
            receipts.append(admin.request_json("POST", "/votes", pair))

    thread = threading.Thread(target=send_votes)
    thread.start()
    try:
        wait_until(lambda: len(receipts) > 5)
        run_cli("backup", "-o", "saved.db")
    finally:
        stop_event.set()
        thread.join()

    assert stat.S_IMODE((tmp_path / "saved.db").stat().st_mode) == 0o600
    assert "already holds data" in run_cli("restore", "saved.db", status=2).stderr
    restored_directory = tmp_path / "new"
    restored_directory.mkdir()
    config = restored_directory / "leitai.toml"
    config.write_text((tmp_path / "leitai.toml").read_text())
    assert "not a Leitai backup" in run_cli("restore", config, "--config", config, status=2).stderr
    run_cli("restore", "saved.db", "--config", config)

    with open_site(config) as site, server.open_test_site() as original_site:
        restored_votes = VoteLogCache(site.datastore, "main").get_snapshot().votes
        assert restored_votes.equals(
            VoteLogCache(original_site.datastore, "main")
            .get_snapshot()
            .votes.head(restored_votes.height)
        )
    assert restored_votes.height > 10 and restored_votes.height % 2 == 1
    with ThreadedServer(restored_directory) as restored_server:
        same_voter = restored_server.create_client("voter")
        assert "Remember me" in json.dumps(same_voter.request_json("GET", f"/battles/{battle}"))
        same_voter.submit_vote(same_voter.create_answered_battle("And go on"))
        same_voter.wait_for_leaderboard(votes=restored_votes.height + 1)
