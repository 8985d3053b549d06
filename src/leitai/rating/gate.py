"""The regression gate: a non-inferiority test of a candidate model against a baseline.

The votes are reduced to one score between 0 and 1 for each prompt, and prompts are assumed to be
independent. One-sided tests then compare the mean score with the win rate that the margin implies.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import NormalDist
from typing import Any, Final, Literal

import numpy as np
import polars as pl
lazy from scipy.optimize import brentq

from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.rating.encoding import get_outcomes
from leitai.rating.scale import POINTS_PER_LOGIT, FloatArray, sum_by_index

Decision = Literal["pass", "fail", "undecided"]

DEFAULT_MARGIN: Final = 35.0
MAX_MARGIN: Final = 1000.0

# The two error rates sum to less than 5%. The final analysis needs most of that to pass an
# equal candidate on 800 prompts with a probability of 80%.
_INTERIM_ALPHA: Final = 0.01
_FINAL_ALPHA: Final = 0.035
_MIN_COVERAGE: Final = 0.5
_MAX_PROMPTS: Final = 1_000_000

_BET_FRACTIONS: Final = np.array([0.03, 0.06, 0.12, 0.24, 0.48, 0.9])
_MIN_MEAN: Final = 1e-9

_OPTIONAL_COLUMNS: Final = (
    "count",
    "weight",
    "excluded",
    "doubt",
    "category",
    "prompt_id",
    "prompt",
    "battle_id",
)


@dataclass(frozen=True)
class GateCheck:
    """The gate's result overall or in one category. Win rates and gaps are the candidate's."""

    category: str | None
    decision: Decision
    win_rate: float | None
    lower: float
    upper: float
    gap: float | None
    """The rating difference in points. It and its bounds are None if unknown or infinite."""
    gap_lower: float | None
    gap_upper: float | None
    prompts: int
    """The number of prompts with a usable vote."""
    votes: int
    coverage: float
    """The share of the prompts on which the judge gave a usable verdict."""
    blind: bool
    """Whether `coverage` is too low for a pass."""
    votes_needed: int | None
    """The estimated number of additional votes for a decision. None if the win rate is so close to
    the threshold that a million more prompts would not decide.
    """


@dataclass(frozen=True)
class GateResult:
    """The gate's result: `pass` if every check passes, and `fail` if any check fails."""

    candidate: str
    baseline: str
    decision: Decision
    margin: float
    threshold: float
    """The win rate of a candidate that is worse by exactly the margin."""
    early: bool
    """Whether fewer prompts than planned have been judged."""
    votes_needed: int | None
    overall: GateCheck
    categories: tuple[GateCheck, ...]

    def to_dict(self) -> dict[str, Any]:
        """Return the result as JSON-serializable values."""
        return asdict(self) | {"categories": [asdict(check) for check in self.categories]}


@dataclass(frozen=True)
class ScoreHistogram:
    """Distinct scores, and the number of prompts with each."""

    values: FloatArray
    counts: FloatArray

    @classmethod
    def from_scores(cls, scores: FloatArray, counts: FloatArray | None = None) -> ScoreHistogram:
        """Build the histogram of `scores`. Each stands for `counts` prompts (default 1)."""
        values, value_indices = np.unique(scores, return_inverse=True)
        return cls(values, sum_by_index(value_indices, counts, len(values)))

    @property
    def prompt_count(self) -> float:
        """The number of prompts."""
        return float(self.counts.sum())

    @property
    def mean(self) -> float:
        """The mean score, which is the win rate."""
        return float(self.values @ self.counts) / self.prompt_count

    def to_complement(self) -> ScoreHistogram:
        """Return the histogram of the opponent's scores."""
        return ScoreHistogram(1 - self.values, self.counts)

    def add_score(self, value: float, count: float) -> ScoreHistogram:
        """Return a copy with `count` more prompts whose score is `value`."""
        return ScoreHistogram(np.append(self.values, value), np.append(self.counts, count))


HypothesisTest = Callable[[ScoreHistogram, float, float], float]
"""Takes scores, a null mean and an error rate. A positive result rejects the null hypothesis that
the true mean is at most the null mean.
"""


@dataclass(frozen=True)
class Evidence:
    """The candidate's scores and coverage, overall or in one category."""

    scores: ScoreHistogram
    vote_count: int
    """The number of usable votes: those with a positive weight and no `excluded` or `doubt`."""
    prompt_count: int
    """The number of prompts sent to the judge, with or without a usable vote."""
    covered_prompt_count: float
    """The sum over those prompts of the share of their votes that is usable."""


@dataclass(frozen=True)
class DecisionRule:
    """The test and error rates for one interim or final analysis of `check_count` checks."""

    threshold: float
    is_interim: bool = False
    check_count: int = 1

    @property
    def test(self) -> HypothesisTest:
        """The test to use: interim analyses may repeat without limit, the final one may not."""
        return run_anytime_valid_test if self.is_interim else run_fixed_sample_test

    @property
    def pass_alpha(self) -> float:
        """The error rate of a pass. It is not divided among the checks, since all must pass."""
        return _INTERIM_ALPHA if self.is_interim else _FINAL_ALPHA

    @property
    def fail_alpha(self) -> float:
        """The error rate of a failure. Any check can fail, so they share it (Bonferroni)."""
        return self.pass_alpha / self.check_count

    def evaluate_scores(self, scores: ScoreHistogram) -> Decision:
        """Test whether the true mean of `scores` is above `threshold` (pass) or below it (fail)."""
        if self.test(scores, self.threshold, self.pass_alpha) > 0:
            return "pass"
        if self.test(scores.to_complement(), 1 - self.threshold, self.fail_alpha) > 0:
            return "fail"
        return "undecided"


def evaluate_gate(
    votes: pl.DataFrame,
    candidate: str,
    baseline: str,
    *,
    margin: float = DEFAULT_MARGIN,
    categories: Sequence[str] = (),
    planned_prompt_count: int | None = None,
    categories_by_prompt: Mapping[str, Collection[str]] | None = None,
) -> GateResult:
    """Test `candidate` against `baseline` on their direct battles in `votes`, all from one source.

    The candidate passes if it is shown to be less than `margin` rating points worse, overall and in
    each of `categories`.

    `categories_by_prompt` maps the id of each prompt that was sent to the judge to its categories.
    It adds the prompts that have no vote, and further categories of those that do.

    `planned_prompt_count` is the number of prompts in the whole set. With it, the gate may be
    evaluated any number of times while the prompts are judged in random order. Without it, this
    call is the final evaluation.
    """
    if candidate == baseline:
        raise InputError(
            "{model!r} is both candidate and baseline. Specify two different models.",
            code="gate_models_identical",
            model=candidate,
        )
    threshold = compute_win_rate_threshold(margin)
    prompts = aggregate_by_prompt(votes, candidate, baseline, categories_by_prompt or {})
    evidence_by_category = {
        category: collect_evidence(prompts, category)
        for category in dict.fromkeys((None, *categories))
    }
    rule = DecisionRule(
        threshold,
        is_interim=evidence_by_category[None].prompt_count < (planned_prompt_count or 0),
        check_count=len(evidence_by_category),
    )
    checks = [
        _evaluate_check(category, evidence, rule)
        for category, evidence in evidence_by_category.items()
    ]
    decisions = {check.decision for check in checks}
    decision: Decision = (
        "fail" if "fail" in decisions else "pass" if decisions == {"pass"} else "undecided"
    )
    overall, *category_checks = checks
    required_votes = _sum_required_votes(overall, category_checks) if decision == "undecided" else 0
    return GateResult(
        candidate,
        baseline,
        decision,
        margin,
        threshold,
        rule.is_interim,
        required_votes,
        overall,
        tuple(category_checks),
    )


def compute_win_rate_threshold(margin: float) -> float:
    """Return the Bradley-Terry win rate of a model that is `margin` rating points behind."""
    if not 0 <= margin <= MAX_MARGIN:
        raise InputError(
            "The margin is {margin}. Use a value from 0 to {limit:.0f} rating points.",
            code="invalid_gate_margin",
            margin=margin,
            limit=MAX_MARGIN,
        )
    return 1 / (1 + math.exp(margin / POINTS_PER_LOGIT))


def aggregate_by_prompt(
    votes: pl.DataFrame,
    candidate: str,
    baseline: str,
    categories_by_prompt: Mapping[str, Collection[str]],
) -> pl.DataFrame:
    """Aggregate the votes between `candidate` and `baseline` into one row for each prompt.

    Every key of `categories_by_prompt` gets a row, even without votes. A row of `votes` that
    identifies no prompt or battle stands for `count` prompts, which `prompt_count` records.
    """
    a, b = pl.col("model_a"), pl.col("model_b")
    votes = votes.filter(
        ((a == candidate) & (b == baseline)) | ((a == baseline) & (b == candidate))
    )
    votes = votes.with_columns(outcome=get_outcomes(votes))
    missing_columns = [
        pl.lit(None, VOTE_TABLE_SCHEMA[name]).alias(name)
        for name in _OPTIONAL_COLUMNS
        if name not in votes
    ]
    count = pl.col("count").fill_null(1)
    outcome = pl.col("outcome")
    prompt_key = pl.coalesce(pl.col("prompt_id").cast(pl.String), "prompt", "battle_id")
    is_usable = pl.col("excluded").is_null() & pl.col("doubt").is_null()
    weight = pl.col("weight").fill_null(1.0) * count * is_usable
    voted_prompts = (
        votes.lazy()
        .with_columns(missing_columns)
        .filter(count > 0)
        .select(
            prompt_key=prompt_key,
            unkeyed_row_index=pl.when(prompt_key.is_null()).then(pl.int_range(pl.len())),
            prompt_count=pl.when(prompt_key.is_null()).then(count).otherwise(1),
            win_weight=weight * pl.when(a == candidate).then(outcome).otherwise(1 - outcome),
            weight=weight,
            usable_vote_count=count * (weight > 0),
            total_vote_count=count,
            category=pl.col("category").cast(pl.String),
        )
        .group_by("prompt_key", "unkeyed_row_index")
        .agg(
            pl.col("prompt_count").first(),
            pl.col("win_weight", "weight", "usable_vote_count", "total_vote_count").sum(),
            pl.col("category").drop_nulls().unique(),
        )
    )
    judged_prompts = pl.LazyFrame(
        {
            "prompt_key": list(categories_by_prompt),
            "extra_categories": [list(names) for names in categories_by_prompt.values()],
        },
        schema={"prompt_key": pl.String, "extra_categories": pl.List(pl.String)},
    )
    covered_prompt_count = (
        pl.col("prompt_count") * pl.col("usable_vote_count") / pl.col("total_vote_count")
    )
    return (
        voted_prompts.join(judged_prompts, on="prompt_key", how="full", coalesce=True)
        .select(
            score=(pl.col("win_weight") / pl.col("weight")).clip(0, 1).round(12),
            prompt_count=pl.col("prompt_count").fill_null(1),
            usable_vote_count=pl.col("usable_vote_count").fill_null(0),
            covered_prompt_count=covered_prompt_count.fill_null(0.0),
            categories=pl.concat_list(pl.col("category", "extra_categories").fill_null([])),
        )
        .collect()
    )


def collect_evidence(prompts: pl.DataFrame, category: str | None) -> Evidence:
    """Summarize `prompts`, from `aggregate_by_prompt`, in `category` or, with None, overall."""
    if category is not None:
        prompts = prompts.filter(pl.col("categories").list.contains(category))
    scored_prompts = prompts.filter(pl.col("usable_vote_count") > 0)
    return Evidence(
        ScoreHistogram.from_scores(
            scored_prompts["score"].to_numpy(),
            scored_prompts["prompt_count"].cast(pl.Float64).to_numpy(),
        ),
        vote_count=int(prompts["usable_vote_count"].sum()),
        prompt_count=int(prompts["prompt_count"].sum()),
        covered_prompt_count=round(float(prompts["covered_prompt_count"].sum()), 6),
    )


def run_fixed_sample_test(scores: ScoreHistogram, null_mean: float, alpha: float) -> float:
    """Run Gaffke's (2005) test at level `alpha`. The result is positive if it rejects `null_mean`.

    The scores must be independent and between 0 and 1, and their number fixed in advance. For wins
    and losses alone, this is the exact binomial test.

    The p-value is the probability that the mean of the scores and one added loss, under flat
    Dirichlet weights, is at most `null_mean`. The added loss keeps a few ties, whose variance is
    zero, from being significant. That probability is a tail of a sum of gamma variables, which is
    computed with Barndorff-Nielsen's (1986) saddlepoint formula.
    """
    padded = scores.add_score(0.0, 1.0)
    deviations, counts = padded.values - null_mean, padded.counts
    critical_value = NormalDist().inv_cdf(1 - alpha)
    if deviations @ counts <= 1e-6:
        return -critical_value

    def compute_derivative(saddlepoint: float) -> float:
        return float(counts @ (deviations / (1 + saddlepoint * deviations)))

    max_saddlepoint = (1 - 1e-15) / null_mean
    saddlepoint = brentq(compute_derivative, 0.0, max_saddlepoint)
    likelihood_root = math.sqrt(max(2 * counts @ np.log1p(saddlepoint * deviations), 0.0))
    # The formula divides by `likelihood_root`, and no `alpha` in use has a critical value near 0.
    if likelihood_root < 0.01:
        return -critical_value
    wald_statistic = saddlepoint * math.sqrt(
        counts @ (deviations / (1 + saddlepoint * deviations)) ** 2
    )
    return (
        likelihood_root
        + math.log(wald_statistic / likelihood_root) / likelihood_root
        - critical_value
    )


def run_anytime_valid_test(scores: ScoreHistogram, null_mean: float, alpha: float) -> float:
    """Run a betting test (Waudby-Smith and Ramdas, 2024), which may be repeated after every score.

    The scores must be independent and between 0 and 1. Each of `_BET_FRACTIONS` defines a wealth
    process that bets that fraction on every score exceeding `null_mean`. If the true mean is at
    most `null_mean`, the probability that their average ever reaches 1 / `alpha` is at most `alpha`
    (Ville's inequality). The result is positive if the average exceeds that value.
    """
    log_wealth = np.log1p(np.outer(_BET_FRACTIONS, scores.values / null_mean - 1)) @ scores.counts
    return float(np.logaddexp.reduce(log_wealth)) + math.log(alpha / len(_BET_FRACTIONS))


def compute_lower_bound(test: HypothesisTest, scores: ScoreHistogram, alpha: float) -> float:
    """Invert `test`: return the highest null mean that it rejects at level `alpha`, or 0."""
    if test(scores, _MIN_MEAN, alpha) <= 0:
        return 0.0
    return float(brentq(lambda mean: test(scores, mean, alpha), _MIN_MEAN, 1 - 1e-15, xtol=1e-9))


def _evaluate_check(category: str | None, evidence: Evidence, rule: DecisionRule) -> GateCheck:
    scores = evidence.scores
    coverage = (
        evidence.covered_prompt_count / evidence.prompt_count if evidence.prompt_count else 0.0
    )
    has_low_coverage = evidence.prompt_count > 0 and coverage < _MIN_COVERAGE
    decision = rule.evaluate_scores(scores)
    if has_low_coverage:
        # The few covered prompts are not a random sample. They fail a candidate only if it would
        # also fail with all the other prompts tied.
        scores_with_ties = scores.add_score(0.5, evidence.prompt_count - scores.prompt_count)
        decision = (
            "fail" if decision == "fail" == rule.evaluate_scores(scores_with_ties) else "undecided"
        )
    win_rate = scores.mean if scores.prompt_count else None
    lower = compute_lower_bound(rule.test, scores, rule.pass_alpha)
    upper = 1 - compute_lower_bound(rule.test, scores.to_complement(), rule.fail_alpha)
    return GateCheck(
        category=category,
        decision=decision,
        win_rate=win_rate,
        lower=lower,
        upper=upper,
        gap=_to_rating_difference(win_rate),
        gap_lower=_to_rating_difference(lower),
        gap_upper=_to_rating_difference(upper),
        prompts=round(scores.prompt_count),
        votes=evidence.vote_count,
        coverage=coverage,
        blind=has_low_coverage,
        votes_needed=_estimate_required_votes(evidence, rule) if decision == "undecided" else 0,
    )


def _to_rating_difference(win_rate: float | None) -> float | None:
    if win_rate is None or not 0 < win_rate < 1:
        return None
    return POINTS_PER_LOGIT * math.log(win_rate / (1 - win_rate))


def _estimate_required_votes(evidence: Evidence, rule: DecisionRule) -> int | None:
    """Estimate how many votes on new prompts a final analysis needs to reach a decision.

    The new scores are assumed to be distributed like those in `evidence`.
    """
    scored_prompt_count = round(evidence.scores.prompt_count)
    # One added win and one added loss act as a prior of an equal candidate.
    projected_scores = evidence.scores.add_score(0.0, 1.0).add_score(1.0, 1.0)
    final_rule = DecisionRule(rule.threshold, check_count=rule.check_count)

    def is_decisive(added_prompt_count: int) -> bool:
        scale = added_prompt_count / projected_scores.prompt_count
        counts = projected_scores.counts * scale + np.append(evidence.scores.counts, [0, 0])
        scores = ScoreHistogram(projected_scores.values, counts)
        return final_rule.evaluate_scores(scores) != "undecided"

    added_prompt_count = bisect_left(range(_MAX_PROMPTS + 1), True, lo=1, key=is_decisive)
    if added_prompt_count > _MAX_PROMPTS:
        return None
    coverage_deficit = _MIN_COVERAGE * evidence.prompt_count - evidence.covered_prompt_count
    prompts_for_coverage = coverage_deficit / (1 - _MIN_COVERAGE)
    votes_per_prompt = evidence.vote_count / scored_prompt_count if scored_prompt_count else 1
    return math.ceil(max(added_prompt_count, prompts_for_coverage) * votes_per_prompt)


def _sum_required_votes(overall: GateCheck, category_checks: Sequence[GateCheck]) -> int | None:
    """Combine the checks' `votes_needed`, given that a vote in a category also counts overall."""
    category_estimates = [check.votes_needed for check in category_checks]
    if overall.votes_needed is None or None in category_estimates:
        return None
    return max(overall.votes_needed, sum(filter(None, category_estimates)))
