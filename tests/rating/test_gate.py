import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.gate import THRESHOLD, simulate_gate
from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.rating.gate import (
    DecisionRule,
    ScoreHistogram,
    compute_lower_bound,
    evaluate_gate,
    run_anytime_valid_test,
    run_fixed_sample_test,
)


def build_votes(wins=0, losses=0, ties=0, prefix="p", **columns):
    """Build one vote for each prompt, with the candidate on side A."""
    winners = ["model_a"] * wins + ["model_b"] * losses + ["tie"] * ties
    ids = [f"{prefix}{number}" for number in range(len(winners))]
    frame = pl.DataFrame({"winner": winners, "prompt_id": ids}, schema=["winner", "prompt_id"])
    columns = {"model_a": "new", "model_b": "old"} | columns
    frame = frame.with_columns(pl.lit(value).alias(name) for name, value in columns.items())
    return frame.cast({name: VOTE_TABLE_SCHEMA[name] for name in frame.columns})


def evaluate_votes(*tables, **options):
    return evaluate_gate(pl.concat(tables, how="diagonal"), "new", "old", **options)


@pytest.mark.parametrize(
    ("wins", "losses", "decision"),
    [(400, 400, "pass"), (370, 430, "undecided"), (300, 500, "fail")],
)
def test_bounds_match_clopper_pearson_and_agree_with_the_decision(wins, losses, decision):
    result = evaluate_votes(build_votes(wins, losses))
    exact = stats.binomtest(wins, wins + losses).proportion_ci(0.93)
    assert result.decision == decision
    assert result.threshold == pytest.approx(0.4498, abs=1e-4)
    assert (result.overall.lower, result.overall.upper) == pytest.approx(exact, abs=1e-5)
    assert result.overall.gap == pytest.approx(400 * np.log10(wins / losses))
    assert (result.overall.gap_lower > -35) == (decision == "pass")
    assert (result.overall.gap_upper < -35) == (decision == "fail")


@pytest.mark.parametrize("scores", [[1] * 5, [0.5] * 12, [0, 0.25, 0.5, 0.5, 1, 1, 0.9, 0.7]])
def test_saddlepoint_approximation_matches_sampled_dirichlet_weights(scores):
    means = np.random.default_rng(0).dirichlet(np.ones(len(scores) + 1), 200_000) @ [0, *scores]
    bound = compute_lower_bound(
        run_fixed_sample_test, ScoreHistogram.from_scores(np.array(scores, float)), 0.035
    )
    assert (means <= bound).mean() == pytest.approx(0.035, abs=0.002)


def test_sides_and_other_models_do_not_affect_the_result():
    swapped = build_votes(20, 30, prefix="q", model_a="old", model_b="new")
    other_model_votes = build_votes(0, 500, prefix="r", model_b="third")
    assert evaluate_votes(build_votes(30, 20), swapped, other_model_votes) == evaluate_votes(
        build_votes(60, 40)
    )


def test_repeated_samples_of_a_prompt_do_not_narrow_the_bounds():
    single_sample = evaluate_votes(build_votes(26, 24))
    many_samples = evaluate_votes(*[build_votes(26, 24)] * 40)
    assert many_samples.decision == "undecided"
    assert (many_samples.overall.lower, many_samples.overall.prompts) == (
        single_sample.overall.lower,
        50,
    )
    assert many_samples.votes_needed == 40 * single_sample.votes_needed


def test_votes_without_a_prompt_are_independent():
    aggregated_votes = build_votes(1, 1, count=400).drop("prompt_id")
    assert evaluate_votes(aggregated_votes) == evaluate_votes(build_votes(400, 400))


def test_weights_and_fractional_outcomes_apply_within_a_prompt():
    votes = build_votes(10, weight=3.0), build_votes(0, 10, outcome=0.2)
    assert evaluate_votes(*votes).overall.win_rate == pytest.approx(0.8)


def test_few_ties_are_undecided_and_many_ties_pass():
    assert evaluate_votes(build_votes(ties=25)).decision == "undecided"
    assert evaluate_votes(build_votes(ties=40)).decision == "pass"


def test_low_coverage_prevents_a_pass():
    excluded_votes = build_votes(ties=700, prefix="q", excluded="orders_disagree")
    assert evaluate_votes(excluded_votes).decision == "undecided"
    result = evaluate_votes(build_votes(100), excluded_votes)
    assert (result.decision, result.overall.blind, result.votes_needed) == ("undecided", True, 600)
    prompts_without_votes = {f"q{number}": () for number in range(700)}
    assert evaluate_votes(build_votes(100), categories_by_prompt=prompts_without_votes) == result


def test_one_usable_sample_in_ten_is_low_coverage():
    excluded_votes = [build_votes(ties=200, excluded="unreadable")] * 9
    assert evaluate_votes(build_votes(200), *excluded_votes).decision == "undecided"


def test_low_coverage_fails_only_if_ties_on_the_other_prompts_would_fail():
    assert (
        evaluate_votes(build_votes(0, 15), build_votes(ties=785, prefix="q", excluded="x")).decision
        == "undecided"
    )
    assert (
        evaluate_votes(
            build_votes(0, 300), build_votes(ties=500, prefix="q", excluded="x")
        ).decision
        == "fail"
    )


def test_required_category_can_prevent_an_overall_pass():
    votes = build_votes(500, 300, category="chat"), build_votes(10, 60, prefix="q", category="code")
    assert evaluate_votes(*votes).decision == "pass"
    result = evaluate_votes(*votes, categories=["chat", "code"])
    assert [check.decision for check in result.categories] == ["pass", "fail"]
    assert (result.overall.decision, result.decision) == ("pass", "fail")
    assert evaluate_votes(*votes, categories=["chat", "law"]).decision == "undecided"


def test_a_prompt_may_be_in_several_categories():
    categories_by_prompt = {f"p{number}": ["zh"] for number in range(30)}
    result = evaluate_votes(
        build_votes(50, category="code"),
        categories=["code", "zh"],
        categories_by_prompt=categories_by_prompt,
    )
    assert [check.prompts for check in result.categories] == [50, 30]


@pytest.mark.parametrize("check_count", [1, 5, 20])
def test_more_categories_do_not_raise_false_failures(check_count):
    rule, prompts = DecisionRule(THRESHOLD, check_count=check_count), 200
    false_failures = sum(
        stats.binom.pmf(wins, prompts, THRESHOLD)
        for wins in range(prompts + 1)
        if rule.evaluate_scores(ScoreHistogram.from_scores(1.0 * (np.arange(prompts) < wins)))
        == "fail"
    )
    assert 0.02 < check_count * false_failures <= 0.035


@pytest.mark.parametrize(("wins", "losses"), [(100, 100), (80, 120)])
def test_estimated_votes_are_approximately_sufficient(wins, losses):
    growth = 1 + evaluate_votes(build_votes(wins, losses)).votes_needed / (wins + losses)
    for factor, is_decided in ((1.1, True), (0.9, False)):
        extended_votes = build_votes(round(wins * growth * factor), round(losses * growth * factor))
        assert (evaluate_votes(extended_votes).decision != "undecided") == is_decided


def test_interim_analysis_is_stricter_than_the_final_analysis():
    assert evaluate_votes(build_votes(200, 200), planned_prompt_count=400).decision == "pass"
    early = evaluate_votes(build_votes(200, 200), planned_prompt_count=800)
    assert (early.decision, early.early) == ("undecided", True)
    assert evaluate_votes(build_votes(5, 45), planned_prompt_count=800).decision == "fail"


def test_interim_analyses_after_every_prompt_keep_their_error_rate():
    """Compute the exact false pass rate over every sequence of wins and losses."""
    undecided_probabilities, pass_probability = np.array([1.0]), 0.0
    for prompt_count in range(1, 301):
        undecided_probabilities = np.convolve(undecided_probabilities, [1 - THRESHOLD, THRESHOLD])
        wins = len(undecided_probabilities) - 1
        if (
            run_anytime_valid_test(
                ScoreHistogram(np.arange(2.0), np.array([prompt_count - wins, wins])),
                THRESHOLD,
                0.01,
            )
            > 0
        ):
            pass_probability = pass_probability + undecided_probabilities[-1]
            undecided_probabilities = undecided_probabilities[:-1]
    assert 0.002 < pass_probability <= 0.01


@given(*[st.integers(0, 30)] * 3, st.sampled_from([None, 500]), st.sampled_from([0, 35, 1000]))
def test_any_result_has_ordered_bounds_and_is_json_serializable(
    wins, losses, ties, planned, margin
):
    result = evaluate_votes(
        build_votes(wins, losses, ties),
        planned_prompt_count=planned,
        margin=margin,
        categories=["none"],
    )
    check = result.overall
    assert 0 <= check.lower <= (0.5 if check.win_rate is None else check.win_rate) <= check.upper
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False)) == result.to_dict()


def test_empty_votes_give_an_estimate_and_invalid_arguments_raise():
    assert 300 < evaluate_votes(build_votes()).votes_needed < 800
    for margin in (-1, float("nan"), 1e9):
        with pytest.raises(InputError, match="margin"):
            evaluate_votes(build_votes(1), margin=margin)
    with pytest.raises(InputError, match="both candidate and baseline"):
        evaluate_gate(build_votes(1), "new", "new")


@pytest.mark.slow
@pytest.mark.parametrize(("ties", "samples"), [(0, 1), (0.5, 1), (0.25, 4)])
def test_error_rates_and_power_hold_with_early_stopping(ties, samples):
    at_margin = simulate_gate(THRESHOLD, ties, samples)
    assert at_margin["pass"] <= 0.05
    assert at_margin["fail"] <= 0.05
    assert simulate_gate(0.5, ties, samples)["pass"] >= 0.8
