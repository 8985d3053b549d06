import json
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import polars as pl
import pytest

from leitai.formats.votes import read_votes
from leitai.rating import analysis
from leitai.rating.analysis import VoteFilter
from leitai.rating.engine import rank_votes
from leitai.rating.options import RankOptions


def build_votes(*rows):
    return read_votes(
        [dict(model_a=a, model_b=b, winner=winner, **columns) for a, b, winner, columns in rows]
    )


def build_win_row(winner, loser, count, **columns):
    return winner, loser, "model_a", {"count": count, **columns}


def simulate_votes(seed, model_count, vote_count, spread=0.5):
    rng = np.random.default_rng(seed)
    strengths = rng.normal(size=model_count) * spread
    a, b = rng.integers(model_count, size=(2, vote_count))
    is_win = rng.random(vote_count) < 1 / (1 + np.exp(strengths[b] - strengths[a]))
    names = np.array([f"m{i}" for i in range(model_count)])
    winner = np.where(is_win, "model_a", "model_b")
    return read_votes(pl.DataFrame({"model_a": names[a], "model_b": names[b], "winner": winner}))


MIXED_VOTES = build_votes(
    build_win_row("x", "y", 30, weight=2.0, category="code"),
    ("y", "x", "model_a", {"count": 10, "category": "maths"}),
    ("y", "x", "tie", {"count": 10, "category": "maths"}),
    build_win_row("y", "z", 12),
    build_win_row("z", "y", 3),
    build_win_row("y", "x", 500, excluded="spam"),
    build_win_row("y", "x", 700, source="referee"),
    build_win_row("p", "q", 2),
)


@pytest.mark.parametrize("method", ["bt", "davidson"])
def test_head_to_head_counts_the_same_votes_as_the_leaderboard(method):
    leaderboard = rank_votes(MIXED_VOTES, RankOptions(judge="human", method=method))
    result = analysis.compute_head_to_head(MIXED_VOTES, leaderboard)
    x, y, z, p = map(result.models.index, "xyzp")
    assert (result.votes[x][y], result.wins[x][y], result.wins[y][x]) == (50, 30, 10)
    assert result.observed[x][y] == pytest.approx(65 / 80)
    assert result.observed[x][z] is None
    probabilities = leaderboard.predict("x", "z")
    assert result.predicted[x][z] == pytest.approx(probabilities["win"] + probabilities["tie"] / 2)
    assert result.predicted[x][p] is None
    assert [sum(row) for row in result.votes] == [standing.votes for standing in leaderboard]
    assert analysis.compute_head_to_head(MIXED_VOTES, leaderboard, ["y", "x"]).votes == [
        [0, 50],
        [50, 0],
    ]


def test_judge_leaderboard_is_analyzed_with_the_judge_votes():
    leaderboard = rank_votes(MIXED_VOTES, RankOptions(judge="referee"))
    assert analysis.compute_head_to_head(MIXED_VOTES, leaderboard).wins == [[0, 700], [0, 0]]


def test_category_rates_include_observed_and_predicted_values():
    leaderboard = rank_votes(MIXED_VOTES, RankOptions(judge="human"))
    result = analysis.compute_category_rates(MIXED_VOTES, leaderboard)
    y = result.models.index("y")
    assert (result.categories, result.votes[y]) == (["code", "maths"], [30, 20])
    assert result.observed[y] == pytest.approx([0, 0.75])
    assert result.predicted[y] == pytest.approx([leaderboard.predict("y", "x")["win"]] * 2)
    assert analysis.compute_category_rates(
        MIXED_VOTES, leaderboard, max_categories=1
    ).categories == ["code"]


def test_each_timeline_step_matches_the_leaderboard_of_its_prefix():
    start = datetime(2026, 1, 1, tzinfo=UTC)
    votes = simulate_votes(0, 5, 600).filter(pl.col("model_a") != pl.col("model_b")).head(400)
    dated = votes.with_columns(time=pl.Series([start + timedelta(hours=i) for i in range(400)]))
    leaderboard = rank_votes(votes, RankOptions(anchors={"m0": 1500}))
    result = analysis.compute_timeline(dated.reverse(), leaderboard, step_count=4)
    assert (result.axis, result.votes) == ("time", [100, 200, 300, 400])
    assert result.times[0] == (start + timedelta(hours=99)).isoformat()
    ratings = np.array(result.ratings)
    assert ratings[:, -1] == pytest.approx([standing.rating for standing in leaderboard], abs=0.01)
    early = rank_votes(votes.head(100))
    assert np.ptp(ratings[:, 0] - [early[model].rating for model in result.models]) < 0.01
    undated = analysis.compute_timeline(votes, leaderboard, step_count=4)
    assert (undated.axis, undated.ratings) == ("votes", result.ratings)


def test_timeline_of_600_models_matches_the_leaderboard_of_its_prefix():
    rng, models = np.random.default_rng(0), 600
    a = rng.integers(models, size=40 * models)
    b = (a + rng.integers(1, 9, len(a))) % models
    winner = np.where(rng.random(len(a)) < (1 + a % 7) / 8, "model_a", "model_b")
    votes = read_votes(pl.DataFrame({"model_a": a, "model_b": b, "winner": winner}).cast(pl.String))
    result = analysis.compute_timeline(votes, rank_votes(votes), step_count=2)
    early = rank_votes(votes.head(len(votes) // 2))
    differences = np.array(result.ratings, float)[:, 0] - [
        early[model].rating for model in result.models
    ]
    assert np.isnan(differences).mean() < 0.2
    assert np.nanmax(differences) - np.nanmin(differences) < 0.05


def test_timeline_omits_provisional_models_and_is_empty_for_undated_totals():
    pairs = [("x", "y")] * 20 + [("x", "z")] * 20
    votes = build_votes(*((a, b, "tie", {}) for a, b in pairs))
    result = analysis.compute_timeline(votes, rank_votes(votes), step_count=2)
    assert result.ratings[result.models.index("z")] == [None, pytest.approx(1000)]
    assert (
        analysis.compute_timeline(
            MIXED_VOTES, rank_votes(MIXED_VOTES, RankOptions(judge="human"))
        ).axis
        is None
    )


@pytest.mark.parametrize("cycle", ["abc", "abcd"])
def test_significant_cycle_is_found(cycle):
    pairs = list(zip(cycle, cycle[1:] + cycle[0], strict=True))
    votes = build_votes(
        *(build_win_row(a, b, 70) for a, b in pairs), *(build_win_row(b, a, 30) for a, b in pairs)
    )
    result = analysis.build_network(votes, rank_votes(votes))
    assert result.cycles == [list(cycle)]
    assert {(edge.winner, edge.loser) for edge in result.edges if edge.in_cycle} == set(pairs)
    assert {(edge.votes, round(edge.win_rate, 9)) for edge in result.edges} == {(100, 0.7)}


def test_votes_repeated_on_a_few_prompts_make_no_cycle():
    pairs = ["ab", "bc", "ca"]
    rows = [
        build_win_row(*pair[:: 1 if p < 4 else -1], 50, prompt_id=p)
        for pair in pairs
        for p in range(6)
    ]
    votes = build_votes(*rows)
    assert analysis.build_network(votes, rank_votes(votes)).cycles == []
    assert analysis.build_network(votes.drop("prompt_id"), rank_votes(votes)).cycles


@pytest.mark.parametrize("spread", [0, 0.1, 0.5])
def test_bradley_terry_votes_show_no_cycle(spread):
    for seed in range(5):
        votes = simulate_votes(seed, 40, 30_000, spread)
        assert analysis.build_network(votes, rank_votes(votes)).cycles == []


def test_backbone_omits_transitively_implied_edges():
    votes = build_votes(
        build_win_row("a", "b", 20), build_win_row("b", "c", 20), build_win_row("a", "c", 20)
    )
    edges = analysis.build_network(votes, rank_votes(votes)).edges
    assert {edge.winner + edge.loser: edge.backbone for edge in edges} == {
        "ab": True,
        "bc": True,
        "ac": False,
    }


def test_frontier_contains_only_pareto_optimal_models():
    votes = build_votes(
        build_win_row("a", "b", 20),
        build_win_row("b", "c", 20),
        build_win_row("c", "d", 20),
        build_win_row("new", "a", 2),
    )
    costs = {"a": 9, "b": 1, "c": 5, "d": 0, "new": 0.5}
    leaderboard = rank_votes(votes, scores={model: {"cost": cost} for model, cost in costs.items()})
    assert [
        point.model
        for point in analysis.compute_pareto_frontier(leaderboard, "cost")
        if point.on_frontier
    ] == [
        "d",
        "b",
        "a",
    ]
    assert analysis.compute_pareto_frontier(leaderboard, "latency") == []


def test_vote_filter_selects_matching_rows():
    votes = build_votes(
        ("x", "y", "tie", {"time": "2026-01-01T12:00:00Z", "language": "zh"}),
        ("x", "z", "tie", {"time": "2026-01-02T12:00:00Z", "source": "referee"}),
        ("y", "z", "tie", {}),
    ).with_row_index()
    noon = datetime(2026, 1, 2, 20, tzinfo=timezone(timedelta(hours=8)))
    for vote_filter, expected_indices in (
        (VoteFilter(), [0, 1, 2]),
        (VoteFilter(since=noon), [1]),
        (VoteFilter(until=noon), [0]),
        (VoteFilter(since=datetime.min, until=datetime.max), [0, 1]),
        (VoteFilter(language="zh"), [0]),
        (VoteFilter(category="code"), []),
        (VoteFilter(models=frozenset(["y", "z", "unheard of"])), [2]),
        (VoteFilter(source="human"), [0, 2]),
        (VoteFilter(source="referee"), [1]),
    ):
        assert vote_filter.filter_votes(votes)["index"].to_list() == expected_indices, vote_filter


@pytest.mark.parametrize("row_count", [0, 1, len(MIXED_VOTES)])
def test_results_are_json_even_with_no_votes(row_count):
    votes = MIXED_VOTES.head(row_count)
    leaderboard = rank_votes(votes, RankOptions(judge="human"), models=["idle"])
    for analyze in (
        analysis.compute_head_to_head,
        analysis.compute_category_rates,
        analysis.compute_timeline,
        analysis.build_network,
    ):
        for variant in (leaderboard, replace(leaderboard, models=())):
            result = asdict(analyze(votes, variant))
            assert json.loads(json.dumps(result, allow_nan=False)) == result
            assert result["models"] == [standing.model for standing in variant]
