from collections import Counter

import numpy as np
import polars as pl
import pytest
from scipy.stats import chisquare

from benchmarks.pairing import simulate_arena
from leitai.core.errors import InputError
from leitai.rating.pairing import (
    EXPLORATION_RATE,
    GOALS,
    MIN_NEW_MODEL_SHARE,
    NEW_MODEL_VOTE_THRESHOLD,
    PairSampler,
    compute_pair_utilities,
)

TRUE_STRENGTHS = dict(zip("abcdefgh", [2.0, 1.95, 1.0, 0.0, -0.05, -1.0, -2.0, -3.0], strict=True))


def simulate_votes(sampler, vote_count, true_strengths=TRUE_STRENGTHS, seed=0):
    rng, votes = np.random.default_rng(seed), []
    for _ in range(vote_count):
        sample = sampler.sample_pair(rng)
        probability = 1 / (
            1 + np.exp(true_strengths[sample.model_b] - true_strengths[sample.model_a])
        )
        votes.append(
            (sample.model_a, sample.model_b, "model_a" if rng.random() < probability else "model_b")
        )
        sampler.record_vote(*votes[-1])
    return pl.DataFrame(votes, ["model_a", "model_b", "winner"], orient="row")


def get_model_share(sampler, model):
    return sum(
        probability for pair, probability in sampler.get_probabilities().items() if model in pair
    )


@pytest.fixture(scope="module")
def uniform_votes():
    return simulate_votes(PairSampler(TRUE_STRENGTHS, "uniform"), 3000)


@pytest.mark.parametrize("goal", GOALS)
def test_samples_follow_the_reported_probabilities_on_random_sides(goal, uniform_votes):
    sampler = PairSampler(TRUE_STRENGTHS, goal, {"c": 2}, uniform_votes)
    rng = np.random.default_rng(1)
    probabilities = sampler.get_probabilities()
    samples = [sampler.sample_pair(rng) for _ in range(8000)]
    count_by_pair = Counter((sample.model_a, sample.model_b) for sample in samples)
    assert sum(probabilities.values()) == pytest.approx(1)
    assert all(
        sample.probability == probabilities[tuple(sorted((sample.model_a, sample.model_b)))]
        for sample in samples
    )
    counts = [(count_by_pair[a, b], count_by_pair[b, a]) for a, b in probabilities]
    assert (
        chisquare(np.ravel(counts), 4000 * np.repeat(list(probabilities.values()), 2)).pvalue
        > 0.001
    )


def test_each_goal_favors_the_pairs_that_it_has_not_resolved():
    rows = [
        (a, b, "model_a", round(50 / (1 + np.exp(TRUE_STRENGTHS[b] - TRUE_STRENGTHS[a]))))
        for a in TRUE_STRENGTHS
        for b in TRUE_STRENGTHS
    ]
    uniform_votes = pl.DataFrame(rows, ["model_a", "model_b", "winner", "count"], orient="row")
    order = PairSampler(TRUE_STRENGTHS, "order", votes=uniform_votes).get_probabilities()
    best = PairSampler(TRUE_STRENGTHS, "best", votes=uniform_votes).get_probabilities()
    assert order["a", "b"] + order["d", "e"] > 0.7
    assert order["d", "e"] > 0.1 > best["d", "e"]
    assert best["a", "b"] > 0.8
    assert min(*order.values(), *best.values()) >= EXPLORATION_RATE / 28 - 1e-12


def test_pair_utility_is_proportional_to_the_variance_that_a_vote_removes():
    rng = np.random.default_rng(0)
    factor, strengths = rng.normal(size=(4, 4)), rng.normal(size=4)
    covariance, identity = factor @ factor.T, np.eye(4)
    pairs = [(i, j) for i in range(4) for j in range(i)]

    def compute_variances(matrix):
        return np.array(
            [(identity[i] - identity[j]) @ matrix @ (identity[i] - identity[j]) for i, j in pairs]
        )

    gaps = np.array([strengths[i] - strengths[j] for i, j in pairs])
    before = compute_variances(covariance)
    variance_reductions = []
    for (i, j), probability in zip(pairs, 1 / (1 + np.exp(gaps)), strict=True):
        vote = (
            probability
            * (1 - probability)
            * np.outer(identity[i] - identity[j], identity[i] - identity[j])
        )
        after = compute_variances(np.linalg.inv(np.linalg.inv(covariance) + vote))
        variance_reductions.append((before - after) @ (np.exp(-(gaps**2) / (2 * before)) / before))
    utilities = compute_pair_utilities(strengths, covariance, "order")
    ratios = [
        utilities[pair] / amount for pair, amount in zip(pairs, variance_reductions, strict=True)
    ]
    assert ratios == pytest.approx([ratios[0]] * 6)


@pytest.mark.parametrize("goal", ["order", "best"])
@pytest.mark.parametrize("strength", [-2.5, 2.5])
def test_new_model_reaches_the_vote_threshold_quickly(goal, strength, uniform_votes):
    sampler = PairSampler(TRUE_STRENGTHS, goal, votes=uniform_votes)
    sampler.add_model("new")
    assert get_model_share(sampler, "new") >= MIN_NEW_MODEL_SHARE - 1e-9
    votes = simulate_votes(sampler, 130, {**TRUE_STRENGTHS, "new": strength})
    assert (
        (votes["model_a"] == "new") | (votes["model_b"] == "new")
    ).sum() >= NEW_MODEL_VOTE_THRESHOLD


def test_recorded_votes_give_the_same_probabilities_as_their_table(uniform_votes):
    incremental_sampler = PairSampler(TRUE_STRENGTHS)
    for vote in uniform_votes.rows():
        incremental_sampler.record_vote(*vote)
    ignored_votes = pl.DataFrame(
        {"model_a": ["h", "h"], "model_b": ["a", "h"], "winner": "model_a", "count": 500}
    ).with_columns(excluded=pl.Series(["withdrawn", None]))
    table = pl.concat([uniform_votes, ignored_votes], how="diagonal")
    assert PairSampler(TRUE_STRENGTHS, votes=table).get_probabilities() == pytest.approx(
        incremental_sampler.get_probabilities()
    )


@pytest.mark.parametrize("goal", GOALS)
def test_weights_determine_long_run_sampling_frequencies(goal):
    true_strengths = dict.fromkeys("abcdefghijkl", 0.0)
    votes = simulate_votes(
        PairSampler(true_strengths, goal, {"a": 3, "b": 0.2, "c": 0}), 3000, true_strengths
    )
    count_by_model = Counter([*votes["model_a"], *votes["model_b"]])
    assert count_by_model["a"] > 2 * 6000 / 11
    assert 0 < count_by_model["b"] < 0.3 * 6000 / 11
    assert count_by_model["c"] == 0


def test_only_available_models_and_pairs_are_sampled(uniform_votes):
    sampler = PairSampler("abc", votes=uniform_votes)
    assert set(sampler.get_probabilities()) == {("a", "b"), ("a", "c"), ("b", "c")}
    assert sampler.get_probabilities(models=["h", "new"]) == {("h", "new"): pytest.approx(1)}
    pairs = [("b", "a"), ("a", "b"), ("h", "a"), ("c", "c")]
    assert set(sampler.get_probabilities(pairs=pairs)) == {("a", "b"), ("a", "h")}
    assert set(sampler.get_probabilities(models="abc", pairs=pairs)) == {("a", "b")}


def test_sampling_is_uniform_without_votes(uniform_votes):
    probabilities = PairSampler("abcd", votes=uniform_votes.clear()).get_probabilities()
    assert list(probabilities.values()) == pytest.approx([1 / 6] * 6)


@pytest.mark.parametrize("goal", GOALS)
def test_probabilities_sum_to_one_after_millions_of_one_sided_votes(goal):
    votes = pl.DataFrame(
        {"model_a": ["a", "b"], "model_b": ["b", "c"], "winner": "model_a", "count": 10**7}
    )
    assert sum(PairSampler("abc", goal, votes=votes).get_probabilities().values()) == pytest.approx(
        1
    )


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda rng: PairSampler("a").sample_pair(rng), "two models"),
        (lambda rng: PairSampler().sample_pair(rng, pairs=[]), "two models"),
        (lambda rng: PairSampler("ab", weights={"a": 0}).sample_pair(rng), "two models"),
        (lambda rng: PairSampler("aa"), "already been added"),
        (lambda rng: PairSampler("ab", "fast"), "order, best, uniform"),
        (lambda rng: PairSampler("ab", weights={"a": float("nan")}), "weight of 'a'"),
        (lambda rng: PairSampler("ab").record_vote("a", "b", "left"), "'left'"),
    ],
)
def test_invalid_arguments_raise_specific_errors(invalid_call, message):
    with pytest.raises(InputError, match=message):
        invalid_call(np.random.default_rng(0))


@pytest.mark.slow
@pytest.mark.parametrize("goal", ["order", "best"])
def test_intervals_keep_their_coverage_under_adaptive_pairing(goal):
    coverages = [result[2] for seed in range(60) for result in simulate_arena(goal, [2000], seed)]
    assert 0.92 <= np.mean(coverages) <= 0.98
