"""The readers for other tools' vote formats."""

import json

import polars as pl
import pytest

from leitai.core.errors import InputError
from leitai.formats.votes import read_votes


def build_chat(*texts):
    return [
        {"role": ("user", "assistant")[index % 2], "content": text}
        for index, text in enumerate(texts)
    ]


@pytest.mark.parametrize("as_table", [False, True])
def test_chatbot_arena_battles_are_flattened(write_input_file, as_table):
    battle = {
        "question_id": "q1",
        "model_a": "x",
        "model_b": "y",
        "winner": "tie (bothbad)",
        "judge": "arena_user_7",
        "anony": True,
        "tstamp": 1723559400.5,
        "conversation_a": build_chat("Hi", "a1", "More", "a2"),
        "conversation_b": build_chat("Hi", "b1", "More", "b2"),
    }
    battles = [battle, battle | {"anony": False}]
    votes = read_votes(
        pl.DataFrame(battles).to_pandas() if as_table else write_input_file("b.json", battles)
    )
    assert votes.drop("time").row(0, named=True) == {
        "model_a": "x",
        "model_b": "y",
        "winner": "both_bad",
        "voter": "arena_user_7",
        "prompt_id": "q1",
        "excluded": None,
        "prompt": "Hi\n\nMore",
        "response_a": "a1\n\na2",
        "response_b": "b1\n\nb2",
    }
    assert votes["excluded"][1] == "not_blind"


def test_model_in_the_judge_column_is_not_a_voter():
    judges = ["expert_0", "Claude", "gpt4_pair", ["referee", "pair-v2"]]
    rows = [{"model_a": "x", "model_b": "y", "winner": "tie", "judge": judge} for judge in judges]
    assert read_votes(rows).select("voter", "source").rows() == [
        ("expert_0", None),
        ("Claude", None),
        (None, "gpt4_pair"),
        (None, "referee"),
    ]


def test_kaggle_one_hot_winners_and_turn_lists_are_parsed(write_input_file):
    header = (
        "id,model_a,model_b,prompt,response_a,response_b,winner_model_a,winner_model_b,winner_tie\n"
    )
    row = '7,x,y,"[""Hi"",""More""]","[""a"",null]","[""\\u4f60""]",'
    votes = read_votes(write_input_file("train.csv", f"{header}{row}0,1,0\n{row}0,0,1\n"))
    assert votes["winner"].to_list() == ["model_b", "tie"]
    assert votes.select("battle_id", "prompt", "response_b").row(0) == ("7", "Hi\n\nMore", "你")
    with pytest.raises(InputError, match=r"row 2.*Exactly one"):
        read_votes(write_input_file("train.csv", f"{header}{row}1,1,0\n"))


def test_autoarena_judge_column_is_the_source(write_input_file):
    text = "prompt,model_a,model_b,response_a,response_b,judge,winner\n"
    votes = read_votes(
        write_input_file("h2h.csv", text + "p,x,y,a,b,Human,B\np,x,y,a,b,referee,-\n")
    )
    assert votes.select("source", "winner").rows() == [("human", "model_b"), ("referee", "tie")]


def test_fastchat_log_yields_only_pairwise_votes(write_input_file):
    def build_event(event_type, displayed_name):
        messages = [
            ["Human", "Example"],
            ["Assistant", "Reply"],
            ["Human", "Hi"],
            ["Assistant", "Yo"],
        ]
        states = [{"model_name": name, "offset": 2, "messages": messages} for name in "xy"]
        return {
            "tstamp": 1.7e9,
            "type": event_type,
            "models": [displayed_name, ""],
            "states": states,
            "ip": "192.0.2.1",
        }

    events = [
        {"tstamp": 1.7e9, "type": "chat", "model": "x", "state": {}},
        build_event("leftvote", ""),
        build_event("share", ""),
        build_event("bothbad_vote", "### Model A"),
        build_event("rightvote", "x"),
    ]
    votes = read_votes(write_input_file("2024-01-01-conv.json", "\n".join(map(json.dumps, events))))
    assert votes.drop("time").rows(named=True)[0].keys().isdisjoint({"ip", "voter"})
    assert votes.select("winner", "excluded", "prompt", "response_b").rows() == [
        ("model_a", None, "Hi", "Yo"),
        ("both_bad", None, "Hi", "Yo"),
        ("model_b", "not_blind", "Hi", "Yo"),
    ]
    del events[1]["states"][0]["model_name"]
    with pytest.raises(InputError, match="row 2: this FastChat log lacks the field 'model_name'"):
        read_votes(events)


def test_open_webui_feedback_is_sorted_chronologically(write_input_file):
    def build_feedback(rating, siblings, time):
        data = {"rating": rating, "model_id": "x", "sibling_model_ids": siblings, "tags": ["code"]}
        return {"id": "f", "user_id": "u", "type": "rating", "data": data, "created_at": time}

    export = [
        build_feedback(1, ["y", "z"], 1.7e9 + 2),
        build_feedback(1, None, 1.7e9 + 1),
        build_feedback("-1", ["y"], 1.7e9),
    ]
    assert read_votes(write_input_file("feedback.json", export)).drop("time").rows() == [
        ("x", "y", "model_b", "u", "code"),
        ("x", "y", "model_a", "u", "code"),
        ("x", "z", "model_a", "u", "code"),
    ]


def test_alpaca_eval_keeps_fractional_outcomes_and_failures(write_input_file):
    pair = {"instruction": "p", "generator_1": "x", "generator_2": "y", "annotator": "referee"}
    rows = [pair | {"preference": value} for value in (1.25, "2", 1.5, None)]
    assert read_votes(write_input_file("annotations.json", rows)).select(
        "outcome", "excluded", "source"
    ).rows() == [
        (0.75, None, "referee"),
        (0, None, "referee"),
        (0.5, None, "referee"),
        (None, "judge_failed", "referee"),
    ]
    with pytest.raises(InputError, match="row 1: found the preference 3"):
        read_votes([pair | {"preference": 3}])


def test_arena_hard_swaps_sides_and_needs_a_baseline():
    judgment = {"uid": "q", "model": "m", "judge": "j", "games": [{"score": "B>>A"}, None]}
    votes = read_votes([judgment | {"baseline": "base"}], baseline="other")
    assert votes.row(0) == ("base", "m", "model_b", 3, "q", "j", None)
    assert votes.select("model_a", "excluded").row(1) == ("m", "judge_failed")
    with pytest.raises(InputError, match="--baseline"):
        read_votes([judgment])


def rank_as_json(run_cli, *arguments):
    leaderboard = json.loads(run_cli("rank", *arguments, "--format", "json").stdout)
    return leaderboard, {row["model"]: row for row in leaderboard["models"]}


def test_arena_hard_win_rates_match_published_values(run_cli, reference_data_directory):
    leaderboard, models = rank_as_json(
        run_cli, reference_data_directory / "arena-hard-ko", "--baseline", "claude-3.7-sonnet"
    )
    published_win_rates = {
        "gpt-4.1-2025-04-14": 0.5518,
        "gemma-3-27b-it": 0.4514,
        "gpt-4o-mini": 0.1045,
    }
    assert {name: models[name]["win_rate"] for name in published_win_rates} == pytest.approx(
        published_win_rates, abs=5e-5
    )
    assert leaderboard["source"] == "ensemble"


def test_mt_bench_counts_match_published_values(run_cli, reference_data_directory):
    leaderboard, models = rank_as_json(
        run_cli, reference_data_directory / "mt-bench/model_judgment/gpt-4_pair.jsonl"
    )
    assert [models["phi-3"][count] for count in ("wins", "losses", "ties")] == [18, 20, 35]
    assert (leaderboard["source"], leaderboard["excluded"]) == ("gpt-4", {"judge_failed": 2})


def test_published_verdicts_are_not_read_as_human_votes(reference_data_directory):
    files = [
        reference_data_directory / "arena-2023",
        *(reference_data_directory / "llmfao").glob("*comparisons.csv"),
    ]
    assert dict(read_votes(files)["source"].value_counts().rows()) == {
        None: 26_919 + 8931,
        "gpt-3.5-turbo": 26_919,
        "gpt-4-0125-preview": 26_919,
        "gpt4": 2139,
    }
