import json
from itertools import pairwise

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.core.errors import TooLargeError
from leitai.rating.elo import Elo
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions
from tests.support.vote_tables import (
    SCORE_A_BY_WINNER,
    build_leaderboard,
    build_pair_votes,
    build_vote_table,
    get_rating_by_model,
)


def compute_expected_score(rating, opponent):
    return 1 / (1 + 10 ** ((opponent - rating) / 400))


def build_established_elo():
    elo = Elo()
    elo.update(
        build_vote_table((build_pair_votes("x", "y", 2, 1) + build_pair_votes("y", "z", 2, 1)) * 20)
    )
    return elo


def test_ratings_match_a_worked_example():
    votes = build_vote_table([("a", "b", "model_a"), ("a", "c", "model_b")])
    leaderboard = build_leaderboard(
        votes, method="elo", start=1500, initial={"c": 1600}, k_new=40, provisional=0
    )
    assert get_rating_by_model(leaderboard) == approx(
        {"a": 1504.53, "b": 1480.00, "c": 1615.47}, abs=0.005
    )


def test_k_is_32_for_a_models_first_30_votes_and_16_after():
    votes, _ = simulate_arena_votes(Design(10_000), seed=0)
    expected, vote_counts = {}, {}
    for a, b, winner in votes.rows():
        residual = SCORE_A_BY_WINNER[winner] - compute_expected_score(
            expected.get(a, 1000), expected.get(b, 1000)
        )
        for model, sign in ((a, 1), (b, -1)):
            vote_counts[model] = vote_counts.get(model, 0) + 1
            k = 32 if vote_counts[model] <= 30 else 16
            expected[model] = expected.get(model, 1000) + sign * k * residual
    assert get_rating_by_model(build_leaderboard(votes, method="elo", provisional=0)) == approx(
        expected, abs=1e-8
    )


def test_a_provisional_model_moves_no_opponent_and_then_gets_its_performance_rating():
    elo = build_established_elo()
    initial_ratings = dict(elo.ratings)
    elo.update(
        build_vote_table(build_pair_votes("new", "x", 3, 2) + build_pair_votes("z", "new", 1, 4))
    )
    new_rating = elo.ratings["new"]
    assert elo.ratings == {**initial_ratings, "new": new_rating}
    assert 5 * compute_expected_score(
        new_rating, initial_ratings["x"]
    ) + 5 * compute_expected_score(new_rating, initial_ratings["z"]) == approx(7)
    elo.update(build_vote_table(build_pair_votes("new", "x", 1, 0)))
    residual = 1 - compute_expected_score(new_rating, initial_ratings["x"])
    assert elo.ratings["new"] == approx(new_rating + 32 * residual)
    assert elo.ratings["x"] == approx(initial_ratings["x"] - 16 * residual)


def test_an_unbeaten_provisional_model_gets_a_finite_performance_rating():
    elo = build_established_elo()
    elo.update(build_vote_table(build_pair_votes("new", "x", 10, 0)))
    assert compute_expected_score(elo.ratings["new"], elo.ratings["x"]) == approx(0.95)


def test_two_provisional_models_get_ratings_that_predict_their_record():
    elo = Elo()
    elo.update(build_vote_table(build_pair_votes("x", "y", 8, 2)))
    assert compute_expected_score(elo.ratings["x"], elo.ratings["y"]) == approx(0.8)
    assert sum(elo.ratings.values()) == approx(2000)


def test_closeness_and_weight_scale_the_rating_change():
    def compute_gain(opponent_rating, weight=1.0, **options):
        votes = build_vote_table(build_pair_votes("x", "y", 1, 0), weight=[weight])
        return (
            build_leaderboard(votes, method="elo", initial={"y": opponent_rating}, **options)[
                "x"
            ].rating
            - 1000
        )

    assert (
        compute_gain(1000),
        compute_gain(1000, closeness=0.5),
        compute_gain(1000, weight=3.0),
    ) == (16, 24, 48)
    assert compute_gain(1000, weight=1e300) == compute_gain(1000, weight=10.0)
    assert compute_gain(1800, closeness=0.5) == approx(compute_gain(1800), rel=0.02)


@given(
    st.lists(st.integers(0, 9000), max_size=4),
    st.sampled_from([{}, {"closeness": 0.5}, {"k": 4, "k_new": 4, "provisional": 0}]),
)
def test_any_split_into_batches_gives_the_same_state(split_indices, settings):
    votes, options = simulate_arena_votes(Design(9000), seed=1)[0], RankOptions(**settings)
    unbatched_elo, batched_elo = Elo(options), Elo(options)
    unbatched_elo.update(votes)
    boundaries = sorted([0, 17, 9000, *split_indices])
    for start, end in pairwise(boundaries):
        batched_elo.update(votes[start:end])
        batched_elo = Elo.from_dict(json.loads(json.dumps(batched_elo.to_dict())), options)
    assert batched_elo == unbatched_elo


def test_history_has_each_rows_ratings_before_and_after():
    votes = simulate_arena_votes(Design(120, models=4), seed=2)[0]
    history, stepwise_elo = Elo().history(votes), Elo()
    for (a, b, _), vote, row in zip(
        votes.rows(), votes.iter_slices(1), history.rows(), strict=True
    ):
        ratings_before = stepwise_elo.ratings.get(a, 1000), stepwise_elo.ratings.get(b, 1000)
        stepwise_elo.update(vote)
        assert row == (*ratings_before, stepwise_elo.ratings[a], stepwise_elo.ratings[b])


def test_a_count_equals_repeated_rows_and_skipped_rows_have_no_history():
    rows = [("x", "y", "model_a"), ("x", "x", "tie"), ("y", "x", "model_a"), ("x", "y", "tie")]
    counted_elo, repeated_elo = Elo(), Elo()
    history = counted_elo.history(
        build_vote_table(rows, count=[5000, 1, 7, 1], excluded=[None] * 3 + ["undone"])
    )
    repeated_elo.update(build_vote_table([rows[0]] * 5000 + [rows[2]] * 7))
    assert counted_elo == repeated_elo
    assert history["elo_b_after"].to_list()[1:] == [None, repeated_elo.ratings["x"], None]
    with pytest.raises(TooLargeError, match="Use the method bt"):
        counted_elo.update(build_vote_table(rows[:1], count=[10**12]))
    assert counted_elo == repeated_elo


def test_an_existing_state_gives_the_same_leaderboard_as_a_replay():
    votes, options = simulate_arena_votes(Design(500), seed=3)[0], RankOptions(method="elo")
    elo = Elo(options)
    elo.update(votes)
    assert rank_votes(votes, options, elo=elo) == rank_votes(votes, options)


def test_a_category_is_rated_separately_and_shifted_to_the_anchor():
    votes = simulate_arena_votes(Design(600), seed=4)[0].with_columns(
        category=pl.Series(["code", "chat"] * 300, dtype=pl.Categorical)
    )
    leaderboard = build_leaderboard(votes, method="elo", by="category", anchors={"model-000": 1200})
    category_ratings = get_rating_by_model(build_leaderboard(votes[::2], method="elo"))
    shift = 1200 - category_ratings["model-000"]
    assert get_rating_by_model(leaderboard.categories["code"]) == approx(
        {model: rating + shift for model, rating in category_ratings.items()}
    )


def test_intervals_cover_the_noise_caused_by_k():
    is_covered = [
        standing.lower <= true_ratings[standing.model] - 1000 + mean_rating <= standing.upper
        for votes, true_ratings in (simulate_arena_votes(Design(3000), seed) for seed in range(30))
        for leaderboard in [build_leaderboard(votes, method="elo")]
        for mean_rating in [sum(get_rating_by_model(leaderboard).values()) / 10]
        for standing in leaderboard.models
    ]
    assert sum(is_covered) / len(is_covered) > 0.95
