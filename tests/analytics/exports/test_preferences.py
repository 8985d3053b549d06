"""The `preferences` export."""

import json

import polars as pl
import pytest

from leitai.analytics.exports import partitions
from tests.support.exports import download_export, download_export_rows
from tests.support.mock_provider import MockResponse


def build_battle_vote(battle, winner, swapped=False, **columns):
    sides = "ba" if swapped else "ab"
    return {
        "battle_id": battle,
        "prompt": f"Question {battle}",
        "winner": winner,
        f"model_{sides[0]}": "x",
        f"model_{sides[1]}": "y",
        f"response_{sides[0]}": "By x",
        f"response_{sides[1]}": "By y",
    } | columns


def build_messages(first_index, *texts):
    """Return `texts` with alternating roles. An even `first_index` starts with the user."""
    roles = ("user", "assistant")
    return [{"role": roles[i % 2], "content": text} for i, text in enumerate(texts, first_index)]


def download_winners(admin, **params):
    rows = download_export_rows(admin, "preferences", plain=True, **params)
    assert all(
        row[column] == f"By {row[f'{column}_model']}"
        for row in rows
        for column in ("chosen", "rejected")
    )
    return sorted((row["battle_id"], row["chosen_model"], row["source"]) for row in rows)


@pytest.fixture
def admin(start_server, monkeypatch):
    monkeypatch.setattr(partitions, "ROWS_PER_PARTITION", 3)
    return start_server().create_client("admin")


def test_a_battle_gives_one_pair_if_its_votes_have_a_winner(admin):
    votes = [
        build_battle_vote("won", "model_b"),
        build_battle_vote("tie", "tie"),
        build_battle_vote("bad", "both_bad"),
        build_battle_vote("excluded", "model_a", excluded="spam"),
        build_battle_vote("same", "model_a", response_b="By x"),
        build_battle_vote("no text", "model_a", response_a=None, response_b=None),
        build_battle_vote("erased", "model_a", voter="Ada"),
        *(build_battle_vote("split", "model_a", swapped) for swapped in (False, True)),
        *(build_battle_vote("most", "model_a", swapped) for swapped in (True, False, False)),
        build_battle_vote("mostly tied", "model_a"),
        build_battle_vote("mostly tied", "tie", count=2),
        build_battle_vote("weighed", "model_a", count=2),
        build_battle_vote("weighed", "model_b", weight=3),
    ]
    admin.request_json("POST", "/votes", votes)
    admin.request_json("DELETE", "/admin/voters/Ada")
    expected = [("most", "x", "human"), ("weighed", "y", "human"), ("won", "y", "human")]
    assert download_winners(admin) == expected
    assert sorted(pl.read_csv(download_export(admin, "preferences", "csv"))["chosen"]) == [
        f"By {model}" for _, model, _ in expected
    ]


def test_human_votes_override_a_judge_and_sources_are_not_pooled_by_default(admin, run_cli):
    admin.request_json(
        "POST", "/votes", [build_battle_vote(n, "model_a", source="referee") for n in "123"]
    )
    assert download_winners(admin) == [(n, "x", "referee") for n in "123"]
    admin.request_json("POST", "/votes", build_battle_vote("1", "model_b", source="other", count=9))
    assert "never pooled" in admin.get("/export/preferences").json()["detail"]
    no_text = {"prompt": None, "response_a": None, "response_b": None}
    human_votes = [
        build_battle_vote("2", "model_a", swapped=True, **no_text),
        build_battle_vote("3", "tie"),
        build_battle_vote("4", "model_a"),
    ]
    admin.request_json("POST", "/votes", human_votes)
    assert download_winners(admin) == [("2", "y", "human"), ("4", "x", "human")]
    assert download_winners(admin, judge="referee") == [("1", "x", "referee"), ("2", "y", "human")]
    stderr = run_cli("export", "preferences", "-o", "pairs.parquet").stderr
    assert "other, referee are omitted" in stderr
    assert "Exported 2 pairs from human." in stderr and "Skipped 1 battle with no winner." in stderr


def test_a_conversation_is_split_at_the_first_differing_replies(start_server, mock_provider):
    server = start_server()
    admin, voter = server.create_client("admin"), server.create_client("voter", "Ada")
    for model, last_reply in (("alpha", "Paris"), ("beta", "Lyon")):
        replies = ("Hello", last_reply, f"Yes, {last_reply}")
        mock_provider.set_responses(
            model, *(MockResponse(text, thinking="Hmm") for text in replies)
        )
    battle = voter.create_answered_battle("Hi")
    for turn in ("The capital?", "Sure?"):
        voter.request_json("POST", f"/battles/{battle}/turns", {"prompt": turn})
        last_reply_a, _ = voter.read_battle_answers(battle)
    voter.submit_vote(battle, "model_a" if "Paris" in last_reply_a else "model_b")

    [pair] = download_export_rows(admin, "preferences")
    assert pair["prompt"] == build_messages(0, "Hi", "Hello", "The capital?")
    assert pair["chosen"] == build_messages(1, "Paris", "Sure?", "Yes, Paris")
    assert pair["rejected"] == build_messages(1, "Lyon", "Sure?", "Yes, Lyon")
    assert pl.read_parquet(download_export(admin, "preferences", "parquet")).to_dicts() == [pair]
    assert download_export_rows(admin, "preferences", plain=True) == []
    admin.request_json("DELETE", "/admin/voters/Ada")
    assert download_export_rows(admin, "preferences") == []
    assert b"capital" not in download_export(admin, "battles")


USER_TURNS = ("Hi\n\nthere", "The capital?")
REPLIES = {"a": ("Hello\n\nyou", "Paris"), "b": ("Hello\n\nyou", "Lyon")}
CONVERSATIONS = {
    side: (USER_TURNS[0], first_reply, USER_TURNS[1], last_reply)
    for side, (first_reply, last_reply) in REPLIES.items()
}
MODEL_PAIR = {"model_a": "x", "model_b": "y"}
ARENA_RECORD = (
    MODEL_PAIR
    | {"winner": "model_a"}
    | {f"conversation_{side}": build_messages(0, *CONVERSATIONS[side]) for side in "ab"}
)
KAGGLE_RECORD = MODEL_PAIR | {"winner_model_a": 1, "winner_model_b": 0, "winner_tie": 0}
KAGGLE_RECORD |= {"prompt": json.dumps(USER_TURNS)} | {
    f"response_{side}": json.dumps(REPLIES[side]) for side in "ab"
}
FASTCHAT_STATES = [
    {"model_name": side, "messages": [["", text] for text in CONVERSATIONS[side]]} for side in "ab"
]
FASTCHAT_RECORD = {
    "type": "leftvote",
    "tstamp": 1.7e9,
    "models": ["", ""],
    "states": FASTCHAT_STATES,
}


@pytest.mark.parametrize(
    "record", [ARENA_RECORD, KAGGLE_RECORD, FASTCHAT_RECORD], ids=["arena", "kaggle", "fastchat"]
)
def test_an_imported_conversation_keeps_its_turns(admin, run_cli, tmp_path, record):
    (tmp_path / "votes.jsonl").write_text(json.dumps(record))
    run_cli("import", "votes.jsonl")

    [pair] = download_export_rows(admin, "preferences")
    assert pair["prompt"] == build_messages(0, *CONVERSATIONS["a"][:3])
    assert (pair["chosen"], pair["rejected"]) == (
        build_messages(1, "Paris"),
        build_messages(1, "Lyon"),
    )
    assert download_export_rows(admin, "preferences", plain=True) == []
    [battle] = download_export_rows(admin, "battles")
    assert battle["conversation_b"] == build_messages(0, *CONVERSATIONS["b"])
    assert battle["prompt"] == "\n\n".join(USER_TURNS)
    assert battle["response_b"] == "\n\n".join(REPLIES["b"])
    assert battle["length_b"] == len(battle["response_b"])


def test_an_imported_conversation_gives_the_pair_that_was_voted_on_or_none(
    admin, run_cli, tmp_path
):
    overrides = [
        {
            "conversation_b": build_messages(0, USER_TURNS[0], "Yo", USER_TURNS[1], "Lyon"),
            "turn": 1,
        },
        {"conversation_b": build_messages(0, *CONVERSATIONS["b"][:2], "Another question", "Lyon")},
        {"conversation_b": build_messages(0, *CONVERSATIONS["b"][:3])},
    ]
    lines = [
        json.dumps(ARENA_RECORD | {"id": n} | override) for n, override in enumerate(overrides)
    ]
    (tmp_path / "votes.jsonl").write_text("\n".join(lines))
    run_cli("import", "votes.jsonl")

    result = run_cli("export", "preferences", "-o", "-")

    pair = json.loads(result.stdout)
    assert (pair["prompt"], pair["rejected"]) == (
        build_messages(0, USER_TURNS[0]),
        build_messages(1, "Yo"),
    )
    assert "Skipped 1 battle without text." in result.stderr
    assert "Skipped 1 battle without exactly one reply per turn." in result.stderr
