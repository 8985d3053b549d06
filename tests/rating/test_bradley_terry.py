"""Compare fits and intervals with slow reference implementations and with simulations."""

import numpy as np
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from benchmarks.rating_coverage import CASES, measure_coverage
from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.rating import covariance
from leitai.rating.covariance import _approximate_t_quantile
from leitai.rating.likelihood import Observations
from leitai.rating.options import RankOptions
from leitai.rating.solver import Posterior
from tests.support.vote_tables import (
    POINTS_PER_LOGIT,
    add_columns,
    build_design_matrix,
    build_leaderboard,
    build_pair_votes,
    build_vote_table,
    fit_reference_ratings,
    get_interval_widths,
    get_rating_by_model,
)


def test_ratings_match_the_reference_fit():
    votes, _ = simulate_arena_votes(Design(5000), seed=1)
    assert get_rating_by_model(build_leaderboard(votes)) == approx(
        fit_reference_ratings(votes), abs=0.02
    )


@pytest.mark.parametrize("columns", [(), ("voter",), ("voter", "prompt_id")])
def test_intervals_match_the_reference_sandwich_with_many_clusters(columns):
    votes, _ = simulate_arena_votes(Design(20_000, models=5, voters=400, prompts=400), seed=2)
    votes = votes.select("model_a", "model_b", "winner", *columns)
    leaderboard = build_leaderboard(votes)
    models, design, outcomes = build_design_matrix(votes)
    win_probability = 1 / (
        1 + np.exp(-design @ [leaderboard[model].rating for model in models] / POINTS_PER_LOGIT)
    )
    bread = np.linalg.pinv(
        design.T * (win_probability * (1 - win_probability)) @ design, rcond=1e-9
    )
    scores = pl.DataFrame(design * (outcomes - win_probability)[:, None])

    def compute_meat(*keys):
        cluster_scores = (
            scores.group_by([votes[name] for name in keys]).sum().drop(keys) if keys else scores
        )
        return cluster_scores.to_numpy().T @ cluster_scores.to_numpy()

    meat = compute_meat(*columns)
    if len(columns) == 2:
        meat = compute_meat("voter") + compute_meat("prompt_id") - meat
    expected = 2 * 1.96 * POINTS_PER_LOGIT * np.sqrt(np.diag(bread @ meat @ bread))
    assert get_interval_widths(leaderboard) == approx(
        dict(zip(models, expected, strict=True)), rel=0.015
    )


def test_clustered_intervals_do_not_depend_on_batch_size_or_sparsity(monkeypatch):
    votes, _ = simulate_arena_votes(Design(40_000, models=150, voters=20_000, prompts=12), seed=3)
    sparse_widths = get_interval_widths(build_leaderboard(votes))
    monkeypatch.setattr(covariance, "_DENSE_SPEEDUP", 1e9)
    monkeypatch.setattr(covariance, "CHUNK_ROWS", 3000)
    assert get_interval_widths(build_leaderboard(votes)) == approx(sparse_widths)


def test_notes_name_the_clusters_and_a_small_panel_is_treated_as_fixed():
    votes, _ = simulate_arena_votes(Design(2000, voters=3, prompts=50), seed=4)
    leaderboard = build_leaderboard(votes)
    assert "clustered by 50 prompts" in leaderboard.notes[0]
    assert "panel of 3 voters is treated as fixed" in leaderboard.notes[1]
    assert get_interval_widths(leaderboard) == get_interval_widths(
        build_leaderboard(votes.drop("voter"))
    )


@pytest.mark.parametrize(
    ("cluster_counts", "code", "text"),
    [
        ({"voter": 10}, "clustered_by_voter", "clustered by 10 voters."),
        ({"prompt_id": 4}, "clustered_by_prompt", "clustered by 4 prompts."),
        ({"battle_id": 4}, "clustered_by_battle", "clustered by 4 battles."),
        ({"voter": 10, "prompt_id": 4}, "clustered_by_voter_and_prompt", "10 voters and 4 prompts"),
        ({"voter": 10, "battle_id": 4}, "clustered_by_voter_and_battle", "10 voters and 4 battles"),
        ({"voter": 1}, "voters_treated_as_fixed", "panel of 1 voter is"),
        ({"prompt_id": 3}, "prompts_treated_as_fixed", "set of 3 prompts is"),
        ({"battle_id": 1}, "battles_treated_as_fixed", "set of 1 battle is"),
    ],
)
def test_each_kind_of_cluster_has_a_note_code(cluster_counts, code, text):
    columns = {name: [str(i % count) for i in range(40)] for name, count in cluster_counts.items()}
    (note,) = build_leaderboard(
        build_vote_table(build_pair_votes("x", "y", 25, 15), **columns)
    ).notes
    assert note.code == code
    assert text in note


def test_votes_on_the_same_battle_are_clustered():
    votes = build_vote_table(
        build_pair_votes("x", "y", 30, 20) * 9, battle_id=[str(i) for i in range(50)] * 9
    )
    leaderboard = build_leaderboard(votes)
    assert "50 battles" in leaderboard.notes[0]
    assert get_interval_widths(leaderboard)["x"] == approx(
        get_interval_widths(build_leaderboard(votes[:50]))["x"], rel=0.06
    )


def test_the_t_quantile_approximation_matches_scipy():
    degrees_of_freedom = np.array([3, 5, 12, 19, 1000.0])
    assert _approximate_t_quantile(degrees_of_freedom) == approx(
        stats.t.ppf(0.975, degrees_of_freedom), rel=0.002
    )


@pytest.mark.parametrize("is_davidson", [False, True])
def test_the_gradient_and_information_match_finite_differences(is_davidson):
    rng = np.random.default_rng(0)
    a, weight, size = rng.integers(4, size=50), rng.uniform(1, 3, 50), 6 + is_davidson
    b, x = (a + rng.integers(1, 4, 50)) % 4, rng.normal(size=(2, 50))
    observations = Observations(
        a, b, weight, weight * rng.random(50), x, weight / 5 if is_davidson else None
    )
    prior = Observations(a, b, weight, weight / 2, x[:0])
    posterior = Posterior(4, observations, prior, rng.random(size), np.zeros(size, bool))
    parameters, information = rng.normal(size=size), np.zeros((size, size))
    _, gradient = posterior.compute_value_and_gradient(parameters, information)
    for i, step in enumerate(1e-5 * np.eye(size)):
        forward, backward = (
            posterior.compute_value_and_gradient(parameters + step, None),
            posterior.compute_value_and_gradient(parameters - step, None),
        )
        assert gradient[i] == approx((forward[0] - backward[0]) / 2e-5, abs=1e-6)
        assert information[i] == approx((backward[1] - forward[1]) / 2e-5, abs=1e-6)


def test_davidson_predicts_wins_ties_and_losses():
    leaderboard = build_leaderboard(
        build_vote_table(build_pair_votes("x", "y", 1, 1, 1), count=[5000, 2000, 3000]),
        method="davidson",
    )
    assert leaderboard.predict("x", "y") == approx({"win": 0.5, "tie": 0.3, "loss": 0.2}, abs=1e-3)
    assert leaderboard.difference("x", "y")[0] == approx(400 * np.log10(2.5), abs=0.1)


@pytest.mark.parametrize("options", [{}, {"method": "davidson"}, {"covariates": ["feature"]}])
@pytest.mark.parametrize("design", [Design(2000, models=4), Design(2000, models=4, prompts=60)])
def test_the_bootstrap_agrees_with_the_closed_form(design, options):
    votes = add_columns(
        simulate_arena_votes(design, seed=5)[0], feature=np.random.default_rng(5).normal(size=2000)
    )
    closed_form, bootstrapped = (
        build_leaderboard(votes, **options),
        build_leaderboard(votes, intervals="bootstrap", rounds=400, **options),
    )
    assert get_rating_by_model(bootstrapped) == get_rating_by_model(closed_form)
    assert get_interval_widths(bootstrapped) == approx(get_interval_widths(closed_form), rel=0.15)


@pytest.mark.slow
@pytest.mark.parametrize("case", list(CASES)[:5])
def test_intervals_have_95_percent_coverage(case):
    assert 0.93 <= measure_coverage(CASES[case], 1000, RankOptions()) <= 0.97
