import json

import numpy as np
import polars as pl
import pytest

import leitai
from benchmarks.assist_simulated import Scenario, simulate_scenario
from leitai.rating.agreement import Rate


def build_votes(rows, *extra_columns):
    return pl.DataFrame(
        rows, ["battle_id", "model_a", "model_b", "winner", *extra_columns], orient="row"
    )


def test_report_card_matches_manually_computed_values():
    human_votes = build_votes(
        [
            ("1", "x", "y", "model_a", "ann"),
            ("1", "y", "x", "model_b", "bob"),
            ("2", "x", "y", "tie", "ann"),
            ("2", "x", "y", "model_b", "bob"),
            ("3", "x", "y", "both_bad", "ann"),
            ("3", "x", "y", "both_bad", "ann"),
            ("4", "x", "y", "model_a", "ann"),
        ],
        "voter",
    )
    judge_votes = build_votes(
        [
            ("1", "y", "x", "model_b", "a", "abc"),
            ("2", "x", "y", "model_a", "abc", "a"),
            ("3", "x", "y", "tie", "a", "abc"),
            ("5", "x", "y", "model_a", "a", "abc"),
        ],
        "response_a",
        "response_b",
    )
    card = leitai.report_cards(human_votes, judge_votes)["judge"]
    assert (card.verdicts, card.battles, card.agreement.votes) == (4, 3, 6)
    assert card.agreement.value == pytest.approx(4 / 6)
    chance_agreement = (1 * 3 + 2 * 1 + 3 * 2) / 36
    assert card.kappa.value == pytest.approx((4 / 6 - chance_agreement) / (1 - chance_agreement))
    assert card.decisive_agreement.value == pytest.approx(2 / 3)
    # Ann's two votes on battle 3 are not compared with each other.
    assert (card.people_agreement.value, card.people_agreement.votes) == (0.5, 4)
    assert card.side_bias.value == card.length_bias.value == pytest.approx(2 / 3)
    assert card.people_length_bias is None
    assert json.loads(json.dumps(card.to_dict(), allow_nan=False))["agreement"]["votes"] == 6


def test_rate_is_formatted_with_its_interval():
    rate = Rate(0.612, 0.58, 0.641, votes=900)
    assert rate.format_with_interval(".1%") == "61.2% (58.0% to 64.1%)"
    assert rate.format_with_interval(".2f") == "0.61 (0.58 to 0.64)"


def test_judge_without_human_votes_has_only_bias_metrics():
    _, human_votes, judge_votes = simulate_scenario(Scenario(4, 10, 200), 0)
    card = leitai.report_cards(judge_votes)["judge"]
    assert card.agreement is card.kappa is card.people_agreement is card.worth is None
    assert card.side_bias.lower < 0.5 < card.side_bias.upper
    assert leitai.report_cards(human_votes) == {}


def test_informative_judge_is_worth_more_votes_than_a_random_one():
    _, human_votes, judge_votes = simulate_scenario(Scenario(10, 500, 4000), 0)
    random_votes = judge_votes.with_columns(pl.col("winner").shuffle(0), source=pl.lit("random"))
    cards = leitai.report_cards(human_votes, pl.concat([judge_votes, random_votes]))
    assert cards["judge"].worth > 300 > cards["random"].worth
    assert (
        cards["random"].kappa.lower < 0 < cards["random"].kappa.upper < cards["judge"].kappa.lower
    )


def test_selective_review_does_not_bias_agreement():
    _, human_votes, judge_votes = simulate_scenario(Scenario(5, 40_000, 40_000, correlation=0.9), 0)
    full_review_card = leitai.report_cards(human_votes, judge_votes)["judge"]
    _, human_votes, judge_votes = simulate_scenario(
        Scenario(5, 40_000, 40_000, correlation=0.9, random_review_rate=0.1), 0
    )
    unweighted_card = leitai.report_cards(human_votes.drop("selection_probability"), judge_votes)[
        "judge"
    ]
    assert unweighted_card.agreement.upper < full_review_card.agreement.value - 0.1
    cards = [
        leitai.report_cards(batch, judge_votes.join(batch, "battle_id", how="semi"))["judge"]
        for batch in human_votes.iter_slices(250)
    ]
    for metric in ("agreement", "kappa"):
        rates = [getattr(card, metric) for card in cards]
        expected = getattr(full_review_card, metric).value
        assert np.mean([rate.value for rate in rates]) == pytest.approx(expected, abs=0.02)
        assert np.mean([rate.lower < expected < rate.upper for rate in rates]) >= 0.9


@pytest.mark.parametrize(
    ("judge", "agreement"), [("gpt-4-0125-preview", 0.555), ("gpt-3.5-turbo", 0.4)]
)
def test_agreement_matches_published_values(reference_data_directory, judge, agreement):
    data_directory = reference_data_directory / "arena-2023"
    (card,) = leitai.report_cards(
        data_directory / "human.json.gz", data_directory / f"{judge}.json.gz"
    ).values()
    assert card.agreement.value == pytest.approx(agreement, abs=0.001)
    assert (card.side_bias.value > 0.85) == (judge == "gpt-3.5-turbo")


def test_perfect_judge_is_worth_at_most_one_vote_per_verdict():
    winners = ["model_a", "model_b", "model_a"]
    judge_votes = build_votes([(str(n), "x", "y", winners[n % 3]) for n in range(200)])
    probabilities = pl.Series([1.0] * 30 + [0.05] * 10)
    human_votes = judge_votes.head(40).with_columns(selection_probability=probabilities)
    assert 100 < leitai.report_cards(human_votes, judge_votes)["judge"].worth <= 200
