from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import leitai
from benchmarks.assist_simulated import Scenario, simulate_scenario


def build_counted_votes(*rows):
    """Build a vote table from rows of (model_a, model_b, wins of model_a, losses of model_a)."""
    votes = [
        (a, b, *side)
        for a, b, wins, losses in rows
        for side in (("model_a", wins), ("model_b", losses))
    ]
    return pl.DataFrame(votes, ["model_a", "model_b", "winner", "count"], orient="row")


def test_advice_lists_converged_ratings_and_significant_pairs():
    leaderboard = leitai.rank(
        build_counted_votes(
            ("a", "b", 540, 500), ("b", "c", 700, 300), ("c", "d", 50, 10), ("d", "new", 1, 1)
        )
    )
    advice = leaderboard.to_dict()["advice"]
    assert advice["settled"] == [
        standing.model for standing in leaderboard.models if standing.upper - standing.rating < 25
    ]
    assert "new" in advice["unsettled"]
    assert [(pair["below"], pair["told_apart"]) for pair in advice["neighbours"]] == [
        ("b", False),
        ("c", True),
        ("d", True),
    ]
    assert advice["neighbours"][0]["probability"] == pytest.approx(
        leaderboard.probability_better("a", "b")
    )
    assert "Removing about 41 votes would put b ahead of a" in repr(leaderboard)


def test_advice_sentences_have_codes_and_truncated_name_lists():
    results = [(a, b, 7000, 3000) for a, b in pairwise("abcde")]
    sentences = leitai.rank(build_counted_votes(*results, ("e", "f", 6, 6))).advice.sentences
    note_by_code = {note.code: note for note in sentences}
    note = note_by_code["advice_some_pairs_significant"]
    assert note.params == {"count": 4, "total": 5, "pairs": ["a > b", "b > c", "c > d", "..."]}
    assert note == "4 of 5 adjacent pairs differ significantly at 95% (a > b, b > c, c > d, ...)."
    assert {"advice_votes_to_converge", "advice_pair_needs_votes"} <= note_by_code.keys()


def test_estimated_votes_are_approximately_sufficient():
    leaderboard = leitai.rank(build_counted_votes(("a", "b", 28, 22)))
    for required_votes, is_resolved in (
        (
            leaderboard.advice.neighbours[0].more_votes,
            lambda advice: advice.neighbours[0].told_apart,
        ),
        (leaderboard.advice.more_votes, lambda advice: not advice.unsettled),
    ):
        for factor, is_enough in ((0.8, False), (1.1, True)):
            votes = 50 + factor * required_votes
            later = leitai.rank(
                build_counted_votes(("a", "b", round(0.56 * votes), round(0.44 * votes)))
            )
            assert is_resolved(later.advice) == is_enough


def test_equal_models_eventually_need_no_more_votes():
    early, late = (leitai.rank(build_counted_votes(("a", "b", n, n))).advice for n in (50, 5000))
    assert 500 < early.neighbours[0].more_votes < 800
    assert (late.neighbours[0].more_votes, late.neighbours[0].told_apart) == (0, False)
    assert "a and b are nearly equal" in " ".join(late.sentences)


@pytest.mark.parametrize("seed", range(5))
def test_leader_sensitivity_matches_greedy_removal_with_refits(seed):
    votes = simulate_scenario(Scenario(4, 200, 200), seed)[1].drop("battle_id")
    first_place = leitai.rank(votes).advice.first_place
    distinct_votes = votes.group_by(pl.all()).len("count").sort(pl.all())

    def compute_gap(counts):
        return leitai.rank(distinct_votes.with_columns(count=counts)).difference(
            first_place.model, first_place.rival
        )[0]

    counts, removed_count = distinct_votes["count"].to_numpy().astype(int), 0
    is_removable = (
        distinct_votes.select(
            ((pl.col("winner") == "model_a") & (pl.col("model_a") == first_place.model))
            | ((pl.col("winner") == "model_b") & (pl.col("model_b") == first_place.model))
            | ((pl.col("winner") == "model_a") & (pl.col("model_b") == first_place.rival))
            | ((pl.col("winner") == "model_b") & (pl.col("model_a") == first_place.rival))
        )
        .to_series()
        .to_numpy()
    )
    while compute_gap(counts) > 0:
        counts = min(
            (
                counts - removal
                for removal in np.eye(len(counts), dtype=int)[is_removable & (counts > 0)]
            ),
            key=compute_gap,
        )
        removed_count += 1
    assert first_place.votes == pytest.approx(removed_count, rel=0.15, abs=1)


def test_no_removal_puts_a_rival_without_wins_ahead():
    assert leitai.rank(build_counted_votes(("a", "b", 20, 0))).advice.first_place is None
    assert leitai.rank(build_counted_votes(("a", "b", 20, 1))).advice.first_place.votes == 20


def test_provisional_ratings_give_no_conclusions():
    for votes in (build_counted_votes(("a", "b", 1, 0)), build_counted_votes(("a", "b", 3, 2))):
        advice = leitai.rank(votes).advice
        assert not (advice.settled or advice.neighbours or advice.first_place)


def test_model_without_votes_is_in_no_adjacent_pair():
    arena = leitai.Arena(["a", "b", "idle"])
    for _ in range(40):
        arena.record("a", "b", "model_a")
    sentences = arena.leaderboard().advice.sentences
    assert "1 of 1 adjacent pair differs significantly at 95% (a > b)." in sentences


def test_model_with_only_verdicts_does_not_affect_the_required_votes():
    human_votes = build_counted_votes(("a", "b", 30, 20), ("b", "c", 30, 20))
    judge_results = [("a", "b", 120, 80), ("b", "c", 120, 80), ("a", "new", 10, 10)]
    leaderboard = leitai.rank(human_votes, assist=build_counted_votes(*judge_results))
    max_half_width = (
        max(standing.upper - standing.lower for standing in leaderboard.models if standing.votes)
        / 2
    )
    expected_votes = (leaderboard.votes + leaderboard.assist.worth) * (
        (max_half_width / 25) ** 2 - 1
    )
    assert leaderboard.advice.more_votes == pytest.approx(expected_votes, rel=0.1)
