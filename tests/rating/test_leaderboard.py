import json
import pickle

import pytest
from pytest import approx

from leitai.core.errors import NotFoundError
from leitai.rating.engine import rank_votes
from tests.support.vote_tables import build_leaderboard, build_pair_votes, build_vote_table


def test_probability_better_matches_the_binomial():
    leaderboard = build_leaderboard(build_pair_votes("x", "y", 550, 500))
    assert leaderboard.probability_better("x", "y") == approx(0.939, abs=0.002)
    assert leaderboard.probability_better("y", "x") == approx(0.061, abs=0.002)
    assert leaderboard.probability_better("x", "x") == 0.5
    with pytest.raises(NotFoundError, match="no model 'z'"):
        leaderboard.probability_better("x", "z")


def test_tables_have_a_row_for_each_model_and_a_column_for_each_score():
    scores = {"x": {"accuracy": 0.68, "bleu": float("nan")}}
    leaderboard = rank_votes(build_vote_table(build_pair_votes("x", "y", 8, 4, 2)), scores=scores)
    standing = leaderboard.to_dict()["models"][0]
    assert (standing["wins"], standing["losses"], standing["ties"]) == (8, 4, 2)
    assert standing["scores"] == {"accuracy": 0.68}
    assert leaderboard.to_polars()["score_accuracy"].to_list() == [0.68, None]
    assert leaderboard.to_pandas().set_index("model").loc["x", "rating"] == standing["rating"]
    assert (
        [standing.model for standing in leaderboard],
        "x" in leaderboard,
        "z" in leaderboard,
    ) == (
        ["x", "y"],
        True,
        False,
    )
    assert pickle.loads(pickle.dumps(leaderboard)) == leaderboard


def test_note_details_give_the_code_and_parameters_of_each_note():
    votes = build_vote_table(
        build_pair_votes("x", "y", 2, 1) + build_pair_votes("a", "b", 2, 1), voter=["ann"] * 6
    )
    leaderboard = pickle.loads(pickle.dumps(build_leaderboard(votes, screen=True)))
    document = json.loads(json.dumps(leaderboard.to_dict()))
    assert [(note["code"], note["params"]) for note in document["note_details"]] == [
        ("screening_excluded_voters", {"count": 0}),
        ("voters_treated_as_fixed", {"count": 1}),
        ("disconnected_model_groups", {"count": 2}),
    ]
    assert [note["text"] for note in document["note_details"]] == document["notes"]
    assert {type(note) for note in leaderboard.to_dict()["notes"]} == {str}


def test_model_names_are_escaped_in_html_and_in_terminal_output():
    leaderboard = build_leaderboard(build_pair_votes("<script>td>", "\x1b[31m红", 8, 4))
    assert "&lt;script&gt;td&gt;" in leaderboard._repr_html_()
    assert "<script>" not in leaderboard._repr_html_()
    assert r"\x1b[31m红" in repr(leaderboard)
