import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import leitai
from benchmarks.assist import resample_trials, summarize_trials
from benchmarks.assist_simulated import REVERSED_JUDGE, USELESS_JUDGE, Scenario, simulate_scenario
from leitai.core.votes import WINNERS
from leitai.formats.votes import read_votes
from leitai.rating.assist.shrinkage import (
    _OUTLIER_ODDS,
    _OUTLIER_VARIANCE,
    _SIGMA_GRID,
    _SLOPE_MEAN,
    _SLOPE_VARIANCE,
    DIFFUSE_VARIANCE,
    Estimate,
    _compute_log_sigma_prior,
    shrink_estimate,
)
from tests.support.vote_tables import get_rating_by_model


@pytest.fixture(scope="module")
def arena():
    return simulate_scenario(Scenario(model_count=8, human_vote_count=600, verdict_count=4000), 0)


def compute_mean_width(leaderboard):
    return np.mean([standing.upper - standing.lower for standing in leaderboard.models])


def drop_model(votes, model):
    return votes.filter(pl.col("model_a") != model, pl.col("model_b") != model)


def test_shrinkage_matches_the_enumerated_posterior():
    rng, model_count = np.random.default_rng(0), 5
    factor = rng.normal(0, 0.08, (model_count, model_count))
    judge_strengths = np.linspace(-1, 1, model_count)
    human_estimate = Estimate(
        judge_strengths + np.array([0, 0.5, 0, 0, -0.1]),
        factor @ factor.T + 0.01 * np.eye(model_count),
    )
    diffuse_covariance = np.full((model_count, model_count), DIFFUSE_VARIANCE)
    zero = np.zeros((model_count, model_count))
    actual = shrink_estimate(
        human_estimate, diffuse_covariance, [Estimate(judge_strengths, zero)], [zero]
    ).estimate

    cases, error = [], human_estimate.covariance + diffuse_covariance
    prior_mean = _SLOPE_MEAN * judge_strengths
    for sigma, log_prior in zip(_SIGMA_GRID, _compute_log_sigma_prior(model_count), strict=True):
        for outlier in [np.zeros(model_count), *np.eye(model_count)]:
            prior_covariance = np.diag(sigma**2 + _OUTLIER_VARIANCE * outlier)
            prior_covariance += _SLOPE_VARIANCE * np.outer(judge_strengths, judge_strengths)
            gradient = np.linalg.solve(prior_covariance + error, human_estimate.mean - prior_mean)
            log_likelihood = (
                -(
                    gradient @ (human_estimate.mean - prior_mean)
                    + np.linalg.slogdet(prior_covariance + error)[1]
                )
                / 2
            )
            probability = (
                np.exp(log_prior + log_likelihood) * (_OUTLIER_ODDS / model_count) ** outlier.sum()
            )
            mean = prior_mean + prior_covariance @ gradient
            variance = prior_covariance - prior_covariance @ np.linalg.solve(
                prior_covariance + error, prior_covariance
            )
            cases.append((probability, mean, variance + np.outer(mean, mean)))
    probabilities, means, second_moments = zip(*cases, strict=True)
    mean = np.average(means, axis=0, weights=probabilities)
    covariance = np.average(second_moments, axis=0, weights=probabilities) - np.outer(mean, mean)
    assert actual.mean == pytest.approx(mean, abs=1e-6)
    assert actual.covariance == pytest.approx(covariance, abs=1e-6)


def test_assisted_leaderboard_reports_its_source_and_has_narrower_intervals(arena):
    _, human_votes, judge_votes = arena
    leaderboard = leitai.rank(human_votes, assist=judge_votes)
    payload = json.loads(json.dumps(leaderboard.to_dict(), allow_nan=False))
    assert (payload["source"], payload["votes"]) == ("assisted", 600)
    assert payload["assist"]["judges"]["judge"]["verdicts"] == 4000
    assert payload["assist"]["worth"] > 300
    assert "Judge-assisted" in payload["notes"][0]
    assert sum(standing.judge_votes for standing in leaderboard.models) == 8000
    assert np.mean(list(get_rating_by_model(leaderboard).values())) == pytest.approx(1000)
    assert compute_mean_width(leaderboard) < 0.8 * compute_mean_width(leitai.rank(human_votes))


def test_mixed_table_is_assisted_unless_a_source_is_selected(arena):
    _, human_votes, judge_votes = arena
    all_votes = pl.concat([judge_votes, human_votes], how="diagonal").sample(
        fraction=1, shuffle=True, seed=0
    )
    assisted = get_rating_by_model(leitai.rank(human_votes, assist=judge_votes.drop("source")))
    assert get_rating_by_model(leitai.rank(all_votes)) == pytest.approx(assisted)
    assert get_rating_by_model(leitai.rank(all_votes, assist=all_votes)) == pytest.approx(assisted)
    for name, source_votes in (("human", human_votes), ("judge", judge_votes)):
        leaderboard = leitai.rank(all_votes, judge=name)
        assert (leaderboard.source, leaderboard.assist) == (name, None)
        assert get_rating_by_model(leaderboard) == pytest.approx(
            get_rating_by_model(leitai.rank(source_votes))
        )


def test_rank_command_accepts_an_assist_file(arena, run_cli, tmp_path):
    _, human_votes, judge_votes = arena
    human_votes.write_csv(tmp_path / "people.csv")
    judge_votes.write_parquet(tmp_path / "judge.parquet")
    payload = json.loads(
        run_cli("rank", "people.csv", "--assist", "judge.parquet", "--format", "json").stdout
    )
    assert {
        standing["model"]: standing["rating"] for standing in payload["models"]
    } == pytest.approx(get_rating_by_model(leitai.rank(human_votes, assist=judge_votes)))


def test_human_votes_override_a_judge_biased_toward_one_model():
    _, human_votes, judge_votes = simulate_scenario(
        Scenario(human_vote_count=3000, model_bias=400), 0
    )
    leaderboard, unassisted = leitai.rank(human_votes, assist=judge_votes), leitai.rank(human_votes)
    assert [standing.model for standing in leaderboard.models if standing.flagged] == ["model-0"]
    assert any("model-0" in note for note in leaderboard.notes)
    assert leaderboard["model-0"].rating == pytest.approx(unassisted["model-0"].rating, abs=20)
    assert compute_mean_width(leaderboard) < 0.85 * compute_mean_width(unassisted)


def test_leaderboard_without_human_votes_equals_the_judge_leaderboard(arena):
    _, human_votes, judge_votes = arena
    leaderboard = leitai.rank(human_votes.clear(), assist=judge_votes)
    assert leaderboard.source == "judge"
    assert get_rating_by_model(leaderboard) == pytest.approx(
        get_rating_by_model(leitai.rank(judge_votes))
    )


def test_swapped_human_and_judge_votes_are_rejected(arena):
    _, human_votes, judge_votes = arena
    with pytest.raises(leitai.InputError, match="Pass the human votes first"):
        leitai.rank(judge_votes, assist=human_votes)


@pytest.mark.parametrize("vote_count", [1, 5])
def test_few_human_votes_give_the_judge_order_with_wide_intervals(arena, vote_count):
    true_ratings, human_votes, judge_votes = arena
    leaderboard = leitai.rank(human_votes.head(vote_count), assist=judge_votes)
    assert (
        np.corrcoef(
            [(standing.rating, true_ratings[standing.model]) for standing in leaderboard.models],
            rowvar=False,
        )[0, 1]
        > 0.7
    )
    assert all(200 < standing.upper - standing.lower < 1000 for standing in leaderboard.models)
    assert not any(standing.provisional or standing.flagged for standing in leaderboard.models)


def test_models_with_votes_from_only_one_source_are_rated(arena):
    true_ratings, human_votes, judge_votes = arena
    leaderboard = leitai.rank(
        drop_model(human_votes, "model-0"), assist=drop_model(judge_votes, "model-1")
    )
    assert {standing.group for standing in leaderboard.models} == {1}
    assert (leaderboard["model-0"].votes, leaderboard["model-1"].judge_votes) == (0, 0)
    for model in ("model-0", "model-1"):
        gap, error = leaderboard.difference(model, "model-2")
        assert gap == pytest.approx(true_ratings[model] - true_ratings["model-2"], abs=2 * error)
    assert any("model-0" in note for note in leaderboard.notes)


def test_disconnected_models_form_a_separate_group(arena):
    _, human_votes, judge_votes = arena
    disconnected_votes = pl.DataFrame(
        {"model_a": "x", "model_b": "y", "winner": ["model_a", "tie"] * 10}
    )
    leaderboard = leitai.rank(
        human_votes,
        assist=pl.concat([judge_votes.drop("source"), disconnected_votes], how="diagonal_relaxed"),
    )
    assert (leaderboard["x"].group, leaderboard["y"].group, leaderboard["model-0"].group) == (
        2,
        2,
        1,
    )
    assert leaderboard["x"].rating + leaderboard["y"].rating == pytest.approx(2000)


def test_anchor_with_only_verdicts_shifts_the_leaderboard(arena):
    _, human_votes, judge_votes = arena
    human_votes = drop_model(human_votes, "model-0")
    unanchored = leitai.rank(human_votes, assist=judge_votes)
    leaderboard = leitai.rank(human_votes, assist=judge_votes, anchors={"model-0": 1500})
    assert leaderboard["model-0"].rating == leaderboard["model-0"].upper == pytest.approx(1500)
    expected = unanchored.difference("model-1", "model-0")
    assert leaderboard.difference("model-1", "model-0") == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "options", [{"method": "davidson"}, {"control": ["position"]}, {"intervals": "bootstrap"}]
)
def test_other_methods_are_assisted_too(arena, options):
    _, human_votes, judge_votes = arena
    leaderboard = leitai.rank(human_votes, assist=judge_votes, **options)
    unassisted = leitai.rank(human_votes, **options)
    assert leaderboard.source == "assisted"
    assert compute_mean_width(leaderboard) < 0.95 * compute_mean_width(unassisted)
    assert all(
        standing.lower < leaderboard[standing.model].rating < standing.upper
        for standing in unassisted.models
    )


def test_each_category_is_assisted_by_its_own_verdicts(arena):
    _, human_votes, judge_votes = arena
    category = (
        pl.when(pl.col("battle_id").cast(int) % 2 == 0)
        .then(pl.lit("even"))
        .otherwise(pl.lit("odd"))
    )
    human_votes = human_votes.with_columns(category=category)
    judge_votes = judge_votes.with_columns(category=category)
    even = leitai.rank(human_votes, assist=judge_votes, by="category").categories["even"]
    assert even.assist.judges["judge"].verdicts == 2000
    assert get_rating_by_model(even) == pytest.approx(
        get_rating_by_model(leitai.rank(human_votes, assist=judge_votes, category="even"))
    )


def test_second_uninformative_judge_barely_changes_the_ratings(arena):
    _, human_votes, judge_votes = arena
    noise = judge_votes.with_columns(pl.col("winner").shuffle(0), source=pl.lit("noise"))
    one_judge = leitai.rank(human_votes, assist=judge_votes)
    two_judges = leitai.rank(human_votes, assist=pl.concat([judge_votes, noise]))
    assert set(two_judges.assist.judges) == {"judge", "noise"}
    assert get_rating_by_model(two_judges) == pytest.approx(get_rating_by_model(one_judge), abs=10)


def test_elo_is_never_assisted(arena):
    _, human_votes, judge_votes = arena
    assert (
        leitai.rank(pl.concat([human_votes, judge_votes], how="diagonal"), method="elo").source
        == "human"
    )
    with pytest.raises(leitai.InputError, match="Elo"):
        leitai.rank(human_votes, assist=judge_votes, method="elo")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scenario", "gain"),
    [
        (Scenario(verdict_count=4000), 2),
        (Scenario(verdict_count=4000, **USELESS_JUDGE), 1),
        (Scenario(verdict_count=4000, **REVERSED_JUDGE), 1),
        (Scenario(verdict_count=4000, prompt_count=100, correlation=0.8), 1.5),
        (Scenario(human_vote_count=3000, verdict_count=4000, random_review_rate=0.03), 3),
        (Scenario(3, 150, 2000, correlation=0.95), 2),
    ],
)
def test_simulations_reach_the_expected_gain_and_coverage(scenario, gain):
    result = summarize_trials(simulate_scenario(scenario, seed) for seed in range(40))
    assert result.gain >= gain
    assert min(result.coverage, result.unassisted_coverage) >= 0.9


@pytest.mark.slow
def test_gain_on_1000_public_votes_is_at_least_four(reference_data_directory):
    human_votes = read_votes(reference_data_directory / "arena-2023/human.json.gz")
    judge_votes = read_votes(reference_data_directory / "arena-2023/gpt-4-0125-preview.json.gz")
    judge_votes = judge_votes.with_columns(source=pl.lit("gpt-4"))
    result = summarize_trials(resample_trials(human_votes, 1000, lambda rng: judge_votes, 200))
    assert result.gain >= 4
    assert result.coverage >= 0.93


@given(
    st.lists(
        st.tuples(
            st.sampled_from("abcde"),
            st.sampled_from("abcde"),
            st.sampled_from(WINNERS),
            st.sampled_from(["human", "human", "judge", "other"]),
            st.sampled_from([1, 1, 30, 1000, 10**6, 10**9]),
            st.sampled_from(["1", "2", None]),
            st.sampled_from(["x", "y"]),
        ),
        max_size=12,
    ),
    st.sampled_from([{}, {"method": "davidson"}, {"control": ["position"]}, {"by": "category"}]),
)
def test_extreme_votes_give_finite_ratings_inside_nonempty_intervals(rows, options):
    rows = [
        *rows,
        ("a", "b", "tie", "human", 1, "1", "x"),
        ("b", "c", "model_a", "judge", 1, "1", "y"),
    ]
    names = ["model_a", "model_b", "winner", "source", "count", "battle_id", "category"]
    votes = pl.DataFrame(rows, names, orient="row")
    leaderboard = leitai.rank(votes, **options)
    json.dumps(
        [leaderboard.to_dict(), [card.to_dict() for card in leitai.report_cards(votes).values()]],
        allow_nan=False,
    )
    # Each link in a chain of unbeaten models adds 400 points per factor of 10 in wins.
    max_distance = 6000 * max(np.log10(votes["count"].max()) / 3, 1)
    assert all(standing.lower < standing.rating < standing.upper for standing in leaderboard.models)
    assert all(
        1000 - max_distance < standing.lower and standing.upper < 1000 + max_distance
        for standing in leaderboard.models
    )


@pytest.mark.parametrize("wins", [10, 30, 1000, 10**6, 10**9])
def test_three_verdicts_do_not_halve_the_interval_of_an_unbeaten_model(wins):
    pair = {"model_a": "x", "model_b": "y"}
    human_votes = [pair | {"winner": "a", "count": wins}]
    [unassisted, _] = leitai.rank(human_votes).models
    [assisted, _] = leitai.rank(
        human_votes, assist=[pair | {"winner": side} for side in "aab"]
    ).models
    assert assisted.upper - assisted.lower > (unassisted.upper - unassisted.lower) / 2


def test_a_billion_ties_give_nonempty_intervals():
    pair = {"model_a": "x", "model_b": "y", "winner": "tie"}
    leaderboard = leitai.rank([pair | {"count": 10**9}], assist=[pair])
    assert all(standing.lower < standing.rating < standing.upper for standing in leaderboard.models)


def test_many_votes_on_three_shared_battles_give_no_residual_correction(arena):
    _, human_votes, judge_votes = arena
    repeated_votes = human_votes.head(3).with_columns(count=500)
    matched, unmatched = (
        leitai.rank(repeated_votes, assist=verdicts)
        for verdicts in (judge_votes, judge_votes.drop("battle_id"))
    )
    assert get_rating_by_model(matched) == pytest.approx(get_rating_by_model(unmatched))


def test_judge_position_bias_does_not_favor_the_model_on_that_side():
    _, human_votes, judge_votes = simulate_scenario(
        Scenario(8, 300, 20_000, deviation=0, position_bias=200), 0
    )
    mostly_first = (pl.col("model_b") != "model-0") | (pl.col("battle_id").cast(int) % 10 == 0)
    leaderboard = leitai.rank(human_votes, assist=judge_votes.filter(mostly_first))
    assert leaderboard["model-0"].rating == pytest.approx(
        leitai.rank(human_votes, assist=judge_votes)["model-0"].rating, abs=10
    )


def test_baseline_that_is_always_on_side_a_is_rated_from_verdicts():
    _, human_votes, judge_votes = simulate_scenario(Scenario(8, 100, 20_000), 0)
    judge_votes = judge_votes.filter(pl.col("model_a") == "model-0")
    standing = leitai.rank(drop_model(human_votes, "model-0"), assist=judge_votes)["model-0"]
    assert standing.upper - standing.lower < 400


def test_extreme_variance_does_not_collapse_other_intervals():
    rows = [
        ("d", "c", "both_bad", "other", 10**9),
        ("c", "a", "model_a", "human", 10**6),
        ("e", "b", "tie", "human", 10**9),
        ("a", "b", "tie", "human", 1),
        ("b", "c", "model_a", "judge", 1),
    ]
    votes = pl.DataFrame(rows, ["model_a", "model_b", "winner", "source", "count"], orient="row")
    assert all(
        standing.lower < standing.upper for standing in leitai.rank(votes, method="davidson").models
    )
