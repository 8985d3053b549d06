"""The `votes` and `battles` exports."""

import io
import json

import numpy as np
import pandas as pd
import polars as pl
import pytest

import leitai
from leitai.analytics.exports import log_reader, partitions
from leitai.core.records import Prompt
from leitai.formats.votes import read_votes
from leitai.store.vote_log import Amendment, append_amendments, append_votes
from tests.support.exports import download_export, download_export_rows
from tests.support.review_data import CONFIDENT_VERDICT, store_answers, store_verdicts

FORMATS = ("csv", "jsonl", "parquet")
STRENGTHS = {"<script>": 0.6, "=1+1": 0.3, "$x_1$": 0, "通义千问": -0.3, "old name": -0.3}
VOTER_NAMES = ("Ada Lovelace", "Grace Hopper", "Mallory", "The Owner")


def generate_sent_votes(rng):
    for index in range(500):
        a, b = rng.choice(list(STRENGTHS), 2, replace=False)
        texts = ["- **point**\n" * rng.integers(4) + "word " * rng.integers(40) for _ in "ab"]
        logit = STRENGTHS[a] - STRENGTHS[b] + (len(texts[0]) - len(texts[1])) / 200
        battle = {"model_a": a, "model_b": b, "battle_id": index, "prompt_id": index % 60}
        battle |= {"response_a": texts[0], "response_b": texts[1], "category": "ab"[index % 2]}
        noise = rng.logistic()
        yield battle | {"source": "referee", "winner": "model_a" if logit > noise else "model_b"}
        if index % 2:
            winner = "model_a" if logit > noise + rng.normal() else "model_b"
            yield battle | {
                "winner": rng.choice([winner, "tie", "both_bad"], p=[0.8, 0.1, 0.1]),
                "voter": VOTER_NAMES[index % 3] if index % 5 == 0 else f"worker {index % 23}",
                "weight": rng.uniform(0.3, 3),
                "count": int(rng.integers(1, 3)),
                "selection_probability": rng.choice([0.5, 1]),
            }


@pytest.fixture
def populated_admin(start_server, monkeypatch):
    """Return an admin client of an arena with every kind of amendment, merge and exclusion."""
    monkeypatch.setattr(log_reader, "VOTES_PER_BLOCK", 130)
    monkeypatch.setattr(partitions, "ROWS_PER_PARTITION", 150)
    server, rng = start_server(), np.random.default_rng(0)
    admin = server.create_client("admin", VOTER_NAMES[3])
    admin.request_json("POST", "/votes", list(generate_sent_votes(rng)))
    voter = server.create_client("voter", VOTER_NAMES[0])
    voter.submit_vote(voter.create_answered_battle())
    with server.open_test_site() as site, site.datastore.database.begin_transaction() as connection:
        version_ids = [
            site.datastore.catalog.get_model_version(name).version_id for name in STRENGTHS
        ]
        voter_votes = [
            dict(
                zip(("version_a", "version_b"), rng.permutation(version_ids).tolist(), strict=False)
            )
            | {"voter": key, "role": "voter", "seconds": 0.1 if key == "hasty" else 30}
            | {"winner": "model_a" if key == "lefty" or rng.random() < 0.5 else "model_b"}
            for key in ["lefty", "hasty", "honest"] * 60
        ]
        arena_id = site.datastore.catalog.get_arena("main").id
        first_position, *_ = append_votes(connection, arena_id, voter_votes)
        changes = [("category", "moved", 3), ("weight", "0.25", 300), ("excluded", "undone", 600)]
        append_amendments(
            connection,
            arena_id,
            [Amendment(value, "", 0, position, field=field) for field, value, position in changes],
        )
    for target, excluded in (({"voter": "Mallory"}, True), ({"position": first_position}, False)):
        admin.request_json(
            "POST", "/admin/exclusions", target | {"excluded": excluded, "reason": "looked into"}
        )
    admin.request_json("PATCH", "/admin/models/old name", {"merged_into": "通义千问"})
    admin.request_json("DELETE", f"/admin/voters/{VOTER_NAMES[1]}")
    return admin


def assert_same_leaderboard(actual, expected):
    for name in ("source", "votes", "excluded", "notes"):
        assert actual[name] == expected[name]
    # An arena also lists the models that have no vote yet.
    rated_standings = [
        standing for standing in expected["models"] if standing["votes"] or standing["judge_votes"]
    ]
    for standing, expected_standing in zip(actual["models"], rated_standings, strict=True):
        assert standing | {"scores": None} == pytest.approx(
            expected_standing | {"scores": None}, abs=0.01
        )


@pytest.mark.slow
def test_ranking_an_export_reproduces_the_arena_leaderboard(populated_admin, run_cli, tmp_path):
    leaderboard = populated_admin.fetch_leaderboard()
    assert leaderboard["source"] == "assisted"
    assert leaderboard["models"][0]["controlled_rating"] is not None
    human_exclusions = populated_admin.fetch_leaderboard(judge="human")["excluded"]
    assert human_exclusions.keys() >= {"admin", "one_sided", "too_fast", "self_battle"}
    assert (human_exclusions["one_sided"], human_exclusions["too_fast"]) == (59, 60)
    option_sets = [
        {},
        {"control": "style"},
        {"judge": "referee"},
        {"judge": "human", "method": "elo"},
    ]
    for format_ in FORMATS:
        path = tmp_path / f"votes.{format_}"
        run_cli("export", "votes", "-o", path)
        assert_same_leaderboard(
            json.loads(run_cli("rank", path, "--format", "json").stdout), leaderboard
        )
        for kind in ("votes", "battles"):
            path.write_bytes(download_export(populated_admin, kind, format_))
            for options in option_sets:
                assert_same_leaderboard(
                    leitai.rank(path, **options).to_dict(),
                    populated_admin.fetch_leaderboard(**options),
                )
            assert leitai.rank(path, category="moved", judge="human").votes


def test_no_export_contains_a_voter_name(populated_admin):
    for kind in ("votes", "battles", "preferences"):
        text = download_export(populated_admin, kind).decode()
        assert len(text) > 100
        assert not [name for name in (*VOTER_NAMES, "worker") if name in text]


def test_elo_is_continuous_across_battles_and_ends_at_the_leaderboard_ratings(populated_admin):
    battles = pd.read_json(io.BytesIO(download_export(populated_admin, "battles")), lines=True)
    for source, source_battles in battles.dropna(subset="elo_a_before").groupby("source"):
        ratings = {}
        for battle in source_battles.to_dict("records"):
            for side in "ab":
                model = battle[f"model_{side}"]
                assert battle[f"elo_{side}_before"] == pytest.approx(ratings.get(model, 1000))
                ratings[model] = battle[f"elo_{side}_after"]
        leaderboard = populated_admin.fetch_leaderboard(method="elo", judge=source)["models"]
        assert ratings == pytest.approx(
            {standing["model"]: standing["rating"] for standing in leaderboard if standing["votes"]}
        )
    assert battles[battles.excluded.notna()].elo_a_before.isna().all()


def test_csv_text_is_escaped_against_formulas_and_round_trips(start_server, tmp_path):
    admin = start_server().create_client("admin")
    texts = {"prompt": "@SUM(A1)", "response_a": "-1,\n'2'\r\n", "response_b": '\'="x"'}
    admin.request_json(
        "POST", "/votes", {"model_a": "=1+1", "model_b": "$x_1$", "winner": "tie", **texts}
    )
    (path := tmp_path / "battles.csv").write_bytes(download_export(admin, "battles", "csv"))
    cells = pl.read_csv(path, infer_schema=False).row(0)
    assert not [cell for cell in cells if cell and cell[0] in "=+-@"]
    assert read_votes(path).select("model_a", *texts).row(0) == ("=1+1", *texts.values())


def test_a_stored_battle_is_exported_with_its_turns_and_the_judge_reason(start_server):
    server = start_server()
    admin = server.create_client("admin")
    [battle] = store_answers(server, [Prompt(("One?", "Two?"), system="Be brief.")])
    store_verdicts(server, [battle], CONFIDENT_VERDICT)
    unrelated_vote = {
        "model_a": "beta",
        "model_b": "alpha",
        "winner": "tie",
        "battle_id": battle.id,
    }
    admin.request_json("POST", "/votes", unrelated_vote)
    judged_row, sent_row = download_export_rows(admin, "battles")
    expected_contents = ["Be brief.", "One?", "Second answer", "Two?", "Second answer"]
    assert [message["content"] for message in judged_row["conversation_b"]] == expected_contents
    assert (judged_row["prompt"], judged_row["reason"]) == (
        "One?\n\nTwo?",
        CONFIDENT_VERDICT.reason,
    )
    assert judged_row["response_a"] == "First answer\n\nFirst answer"
    assert sent_row["response_a"] is sent_row["conversation_a"] is sent_row["reason"] is None


def test_an_empty_arena_exports_only_headers(start_server, run_cli):
    admin = start_server().create_client("admin")
    for kind in ("votes", "battles", "preferences"):
        assert download_export(admin, kind) == b""
        header = pl.read_csv(download_export(admin, kind, "csv"))
        assert header.columns == pl.read_parquet(download_export(admin, kind, "parquet")).columns
    assert run_cli("export", "votes", "-o", "-", "--format", "csv").stdout.startswith(
        "model_a,model_b"
    )


def test_invalid_export_options_are_rejected(start_server, run_cli):
    admin = start_server().create_client("admin")
    for kind, params in (("votes", {"judge": "referee"}), ("battles", {"plain": True})):
        response = admin.get(f"/export/{kind}", params=params)
        assert response.status_code == 422
        assert f"apply only to preferences. The {kind} export" in response.json()["detail"]
    assert ".csv, .jsonl or .parquet" in run_cli("export", "votes", "-o", "v.xls", status=2).stderr
