"""Edge cases give correct results or specific errors, and equivalent votes give equal results."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.core.errors import InputError, TooLargeError
from leitai.core.votes import WINNERS
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions
from tests.support.vote_tables import (
    add_columns,
    build_leaderboard,
    build_pair_votes,
    build_vote_table,
    get_interval_widths,
    get_rating_by_model,
)

ESTABLISHED_VOTES = (
    build_pair_votes("x", "y", 60, 40)
    + build_pair_votes("y", "z", 60, 40)
    + build_pair_votes("x", "z", 70, 30)
)
METHOD_OPTIONS = [
    {},
    {"method": "davidson"},
    {"method": "elo"},
    {"intervals": "bootstrap", "rounds": 50},
]


@pytest.mark.parametrize("options", METHOD_OPTIONS)
@pytest.mark.parametrize("vote_count", [0, 1, 5])
def test_a_new_arena_lists_every_model_with_a_wide_interval(vote_count, options):
    leaderboard = rank_votes(
        build_vote_table(build_pair_votes("x", "y", vote_count, 0)),
        RankOptions(**options),
        models=["x", "y", "unrated"],
    )
    json.dumps(leaderboard.to_dict(), allow_nan=False)
    assert leaderboard.votes == vote_count
    assert [standing.model for standing in leaderboard.models] == (
        ["x", "y", "unrated"] if vote_count else ["unrated", "x", "y"]
    )
    assert all(
        standing.provisional and standing.upper - standing.lower > 300
        for standing in leaderboard.models
    )
    assert leaderboard["unrated"].win_rate is None


def test_no_votes_and_no_models_give_an_empty_leaderboard():
    leaderboard = build_leaderboard([], by="category", control=["style"], anchors={"x": 1000})
    assert leaderboard.models == ()
    assert leaderboard.to_polars().is_empty()


@pytest.mark.parametrize("options", METHOD_OPTIONS)
def test_an_unbeaten_model_ranks_first_with_a_finite_rating_and_a_wide_interval(options):
    leaderboard = build_leaderboard(
        ESTABLISHED_VOTES + build_pair_votes("unbeaten", "x", 30, 0), **options
    )
    leader = leaderboard.models[0]
    assert leader.model == "unbeaten"
    assert leader.rating < 2500
    assert leader.upper - leader.lower > 400


def test_an_unbeaten_pair_of_models_has_a_bounded_rating_difference():
    leaderboard = build_leaderboard(
        build_pair_votes("a", "b", 900, 900)
        + build_pair_votes("c", "d", 900, 900)
        + build_pair_votes("a", "c", 12, 0)
    )
    assert 300 < leaderboard.difference("a", "c")[0] < 700
    assert leaderboard.probability_better("a", "c") > 0.97


def test_a_model_with_one_win_ranks_last_and_changes_no_other_rating():
    before, after = (
        build_leaderboard(ESTABLISHED_VOTES),
        build_leaderboard([*ESTABLISHED_VOTES, ("new", "x", "model_a")]),
    )
    newcomer = after.models[-1]
    assert (newcomer.model, newcomer.provisional, newcomer.rank) == ("new", True, 4)
    assert newcomer.upper - newcomer.lower > 800
    for old_standing, new_standing in zip(before.models, after.models, strict=False):
        assert (new_standing.rating, new_standing.lower) == approx(
            (old_standing.rating, old_standing.lower), abs=0.05
        )
        assert (new_standing.rank, new_standing.rank_best, new_standing.rank_worst) == (
            old_standing.rank,
            old_standing.rank_best,
            old_standing.rank_worst,
        )


def test_unconnected_groups_are_marked_and_not_compared():
    leaderboard = build_leaderboard(ESTABLISHED_VOTES + build_pair_votes("a", "b", 90, 10))
    assert [(standing.model, standing.group, standing.rank) for standing in leaderboard.models] == [
        ("x", 1, 1), ("y", 1, 2), ("z", 1, 3), ("a", 2, 1), ("b", 2, 2),
    ]  # fmt: skip
    assert leaderboard["x"].rating == approx(build_leaderboard(ESTABLISHED_VOTES)["x"].rating)
    assert "2 groups" in leaderboard.notes[0]
    with pytest.raises(InputError, match="no chain of votes connects"):
        leaderboard.probability_better("a", "x")


@pytest.mark.parametrize("options", METHOD_OPTIONS)
def test_only_ties_give_equal_ratings_and_nonzero_interval_widths(options):
    leaderboard = build_leaderboard(build_pair_votes("x", "y", 0, 0, 40), **options)
    assert get_rating_by_model(leaderboard) == approx({"x": 1000, "y": 1000})
    assert min(get_interval_widths(leaderboard).values()) > 10
    assert [(standing.rank, standing.rank_worst) for standing in leaderboard.models] == [
        (1, 2),
        (1, 2),
    ]


def test_votes_that_cannot_be_rated_are_counted_by_reason():
    votes = build_vote_table(
        [("x", "x", "tie"), ("x", "y", "tie"), ("x", "y", "tie"), ("y", "x", "both_bad")],
        count=[2, 3, None, None],
        weight=[None, None, 0.0, None],
        excluded=[None, "spam", None, None],
    )
    leaderboard = build_leaderboard(votes)
    assert leaderboard.excluded == {"self_battle": 2, "spam": 3, "zero_weight": 1}
    assert (leaderboard.votes, leaderboard["x"].both_bad, leaderboard["x"].ties) == (1, 1, 0)


def test_counts_narrow_intervals_and_weights_do_not():
    row_count = len(ESTABLISHED_VOTES)
    unweighted = build_leaderboard(ESTABLISHED_VOTES)
    assert (
        build_leaderboard(build_vote_table(ESTABLISHED_VOTES, weight=[4.0] * row_count))
        == unweighted
    )
    assert get_interval_widths(
        build_leaderboard(build_vote_table(ESTABLISHED_VOTES, count=[4] * row_count))
    )["x"] == approx(get_interval_widths(unweighted)["x"] / 2, rel=0.02)
    weights = np.resize([1.0, 5.0], row_count)
    weighted, doubled = (
        build_leaderboard(build_vote_table(ESTABLISHED_VOTES, weight=weights * factor))
        for factor in (1, 2)
    )
    assert get_interval_widths(doubled) == approx(get_interval_widths(weighted))
    assert get_interval_widths(weighted)["x"] > 1.1 * get_interval_widths(unweighted)["x"]


def test_weight_outcome_and_selection_probability_affect_win_rates_but_not_counts():
    rows = build_pair_votes("x", "y", 1, 1)
    for columns in (
        {"weight": [3.0, 1.0]},
        {"selection_probability": [0.1, 0.3]},
        {"outcome": [None, 0.5]},
    ):
        leaderboard = build_leaderboard(build_vote_table(rows, count=[500, 500], **columns))
        assert (leaderboard["x"].win_rate, leaderboard["x"].wins) == (approx(0.75), 500)
        assert leaderboard.difference("x", "y")[0] == approx(400 * np.log10(3), abs=0.5)


def test_a_baseline_limits_win_rates_to_battles_against_it():
    leaderboard = build_leaderboard(
        ESTABLISHED_VOTES + build_pair_votes("w", "x", 5, 5), baseline="z"
    )
    win_rates = {standing.model: standing.win_rate for standing in leaderboard.models}
    assert win_rates == {"x": approx(0.7), "y": approx(0.6), "z": 0.5, "w": None}


def test_one_anchor_shifts_the_ratings_and_intervals_are_relative_to_it():
    unanchored, anchored = (
        build_leaderboard(ESTABLISHED_VOTES),
        build_leaderboard(ESTABLISHED_VOTES, anchors={"z": 1114}),
    )
    difference, standard_error = unanchored.difference("x", "z")
    assert anchored["z"].rating == approx(1114)
    assert (anchored["x"].rating, get_interval_widths(anchored)["x"]) == approx(
        (1114 + difference, 3.92 * standard_error), 1e-4
    )


def test_a_category_without_the_anchor_has_a_note():
    votes = build_vote_table(
        build_pair_votes("x", "y", 1, 0) + build_pair_votes("y", "z", 1, 0),
        category=["chat", "code"],
    )
    categories = build_leaderboard(votes, by="category", anchors={"x": 1200}).categories
    assert categories["chat"].notes == ()
    assert "not on the anchors' scale" in categories["code"].notes[0]


@pytest.mark.parametrize("top_rating", [1400, 9000])
def test_several_anchors_keep_their_ratings(top_rating):
    ratings = get_rating_by_model(
        build_leaderboard(ESTABLISHED_VOTES, anchors={"x": top_rating, "z": 1000})
    )
    assert ratings == approx(
        {"x": top_rating, "y": (top_rating + 1000) / 2, "z": 1000}, abs=(top_rating - 1000) / 20
    )
    assert (ratings["x"], ratings["z"]) == approx((top_rating, 1000))


@pytest.mark.parametrize(
    "options",
    [{"anchors": {"X": 1}}, {"baseline": "X"}, {"judge": "X"}, {"category_weights": {"X": 1}}],
)
def test_an_option_with_an_unknown_name_is_an_error(options):
    with pytest.raises(InputError, match="no vote has 'X'"):
        build_leaderboard(ESTABLISHED_VOTES, **options)


def test_human_votes_and_verdicts_are_never_pooled():
    rows = build_pair_votes("x", "y", 2, 3)
    votes = build_vote_table(rows, source=["human", None, "gpt", "gpt", "rules"])
    human, judge = build_leaderboard(votes, judge="human"), build_leaderboard(votes, judge="gpt")
    assert (human.source, human.votes, human["x"].wins) == ("human", 2, 2)
    assert (judge.source, judge.votes, judge["x"].wins) == ("gpt", 2, 0)
    assert build_leaderboard(votes[2:4]).source == "gpt"
    with pytest.raises(InputError, match=r"several judges \(gpt, rules\)"):
        build_leaderboard(votes[2:])


def test_each_category_has_a_leaderboard_and_a_weight():
    votes = build_vote_table(
        build_pair_votes("x", "y", 1, 1) * 2,
        count=[900, 100, 20, 80],
        category=["chat", "chat", "medical", "medical"],
    )
    categories = build_leaderboard(votes, by="category").categories
    assert {name: category["x"].win_rate for name, category in categories.items()} == approx(
        {"chat": 0.9, "medical": 0.2}
    )
    assert build_leaderboard(votes, category="medical") == categories["medical"]
    weighted = build_leaderboard(votes, category_weights={"medical": 3})
    assert weighted["x"].win_rate == approx(0.25 * 0.9 + 0.75 * 0.2)
    assert weighted.models[0].model == "y"
    assert weighted.notes == ("Weight by category: chat 25.0%, medical 75.0%.",)
    assert build_leaderboard(votes, category_weights={"chat": 0}).excluded == {"zero_weight": 1000}


def test_the_category_note_reports_the_weight_of_uncategorized_votes():
    votes = build_vote_table(build_pair_votes("x", "y", 1, 1), category=["chat", None])
    assert build_leaderboard(votes, category_weights={"chat": 3}).notes == (
        "Weight by category: chat 75.0%. Votes without a category have 25.0%.",
    )
    assert build_leaderboard(votes, category_weights={"chat": 0}).notes == (
        "Votes without a category have 100% of the weight.",
    )


def test_rank_ranges_span_the_models_that_do_not_differ_significantly():
    leaderboard = build_leaderboard(
        build_pair_votes("a", "b", 52, 48)
        + build_pair_votes("a", "c", 90, 10)
        + build_pair_votes("b", "c", 90, 10)
    )
    assert [(standing.rank_best, standing.rank_worst) for standing in leaderboard.models] == [
        (1, 2),
        (1, 2),
        (3, 3),
    ]


def test_too_many_models_are_rejected():
    with pytest.raises(TooLargeError, match="5,002 models"):
        build_leaderboard([(f"a{i}", f"b{i}", "tie") for i in range(2501)])


def test_a_long_chain_of_unbalanced_pairs_is_fitted():
    rows = [vote for i in range(300) for vote in build_pair_votes(f"m{i:03}", f"m{i + 1:03}", 9, 1)]
    assert list(get_rating_by_model(build_leaderboard(rows))) == [f"m{i:03}" for i in range(301)]


VOTE_STRATEGY = st.fixed_dictionaries(
    {
        "model_a": st.sampled_from("abcde"),
        "model_b": st.sampled_from("abcde"),
        "winner": st.sampled_from(WINNERS),
        "count": st.integers(1, 12),
        "weight": st.sampled_from([1.0, 1.0, 0.01, 30.0]),
        "voter": st.sampled_from([None, *"0123456789xyz"]),
        "prompt_id": st.sampled_from([None, *"0123456789xyz"]),
        "feature": st.sampled_from([0.0, -1.0, 2.5, 1000.0]),
    }
)
VOTES_STRATEGY = st.one_of(
    st.lists(VOTE_STRATEGY, min_size=1, max_size=6),
    st.lists(VOTE_STRATEGY, min_size=30, max_size=50),
)
OPTIONS_STRATEGY = st.fixed_dictionaries(
    {
        "method": st.sampled_from(["bt", "davidson"]),
        "covariates": st.sampled_from([(), ("feature",)]),
    }
)


def build_typed_table(rows):
    columns = pl.DataFrame(rows).to_dict(as_series=False)
    return add_columns(pl.DataFrame(columns), **columns)


def get_statistics(leaderboard, rename=str):
    json.dumps(leaderboard.to_dict(), allow_nan=False)
    return {
        (rename(standing.model), name): getattr(standing, name)
        for standing in leaderboard.models
        for name in ("rating", "lower", "upper", "wins", "losses", "win_rate")
    }


@given(VOTES_STRATEGY, OPTIONS_STRATEGY)
def test_results_are_invariant_to_row_order_sides_names_and_aggregation(rows, options):
    votes = build_typed_table(rows)
    expected = approx(get_statistics(build_leaderboard(votes, **options)), rel=1e-3, abs=0.01)
    swapped = votes.with_columns(
        model_a="model_b",
        model_b="model_a",
        winner=pl.col("winner").replace({"model_a": "model_b", "model_b": "model_a"}),
        feature=-pl.col("feature"),
    )
    repeated = build_typed_table([{**row, "count": 1} for row in rows for _ in range(row["count"])])
    for equivalent_votes in (votes.reverse(), swapped, repeated):
        assert get_statistics(build_leaderboard(equivalent_votes, **options)) == expected

    name_mapping = dict(zip("abcde", "edcba", strict=True))
    renamed = votes.with_columns(pl.col("model_a", "model_b").cast(pl.String).replace(name_mapping))
    assert get_statistics(build_leaderboard(renamed, **options), name_mapping.get) == expected


@given(st.data(), VOTES_STRATEGY, OPTIONS_STRATEGY)
def test_counts_up_to_a_billion_are_fitted_in_any_order(data, rows, options):
    count_strategy = st.sampled_from([1, 1000, 10**6, 10**9]) | st.integers(1, 10**9)
    votes = build_typed_table([row | {"count": data.draw(count_strategy)} for row in rows])
    original, reordered = (
        build_leaderboard(votes, **options),
        build_leaderboard(votes.reverse(), **options),
    )
    assert get_statistics(original).keys() == get_statistics(reordered).keys()
    assert get_rating_by_model(reordered) == approx(
        get_rating_by_model(original), rel=1e-3, abs=0.5
    )


@pytest.mark.parametrize("count", [10**6, 10**9, 10**12])
def test_single_votes_are_fitted_accurately_beside_a_huge_unbeaten_count(count):
    def fit_ratings(win_count):
        rows = [("x", "y", "model_a"), ("y", "z", "model_a"), ("z", "y", "model_a")]
        votes = build_vote_table(rows, count=[win_count, 1, 1], feature=[-1.0, 0.0, 0.0])
        return get_rating_by_model(build_leaderboard(votes, covariates=("feature",)))

    ratings, reference_ratings = fit_ratings(count), fit_ratings(count // 1000)
    assert ratings["z"] == approx(ratings["y"], abs=0.1)
    assert (ratings["x"] - ratings["y"]) - (
        reference_ratings["x"] - reference_ratings["y"]
    ) == approx(3 * 400, abs=2)


@pytest.mark.parametrize("design", [Design(600), Design(600, voters=15, prompts=20)])
def test_the_bootstrap_depends_on_its_seed_and_not_on_row_order(design):
    votes, _ = simulate_arena_votes(design, seed=0)
    options = {"intervals": "bootstrap", "rounds": 40}
    baseline = get_statistics(build_leaderboard(votes, **options))
    assert get_statistics(build_leaderboard(votes.reverse(), **options)) == approx(baseline)
    assert get_statistics(build_leaderboard(votes, seed=1, **options)) != approx(baseline)
