import numpy as np
import polars as pl
import pytest
from pytest import approx

from benchmarks.simulated_arena import Design, simulate_arena_votes
from leitai.core.errors import InputError
from leitai.core.vote_table import STYLE_COUNT_NAMES
from leitai.rating.style import add_style_counts, count_style_features
from tests.support.vote_tables import (
    add_columns,
    build_leaderboard,
    build_pair_votes,
    build_vote_table,
    get_interval_widths,
    get_rating_by_model,
)

MARKDOWN = """# Title
Some **bold** and __more__, but #not a header, and 2 * 3 ** 2.

- one
  * two
3. three
4、四

```python
# a comment
- x = a**2 + b**2
```
## End
"""


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_markdown_is_counted_outside_code(newline):
    counts = count_style_features(
        pl.Series([MARKDOWN.replace("\n", newline), "```\n# cut off", "", None])
    )
    assert counts.columns == list(STYLE_COUNT_NAMES)
    assert counts.drop("length").rows() == [(2, 4, 2), (0, 0, 0), (0, 0, 0), (None,) * 3]


def test_a_chinese_translation_is_about_as_long_as_its_original():
    english = "The patient should drink plenty of water and see a doctor if the fever persists."
    chinese = "患者应该多喝水，如果发烧持续不退，就应该去看医生。"
    original, translation = count_style_features(pl.Series([english, chinese]))["length"]
    assert translation == approx(original, rel=0.2)


def test_style_control_recovers_a_simulated_length_effect_and_the_true_ratings():
    votes, true_ratings = simulate_arena_votes(Design(100_000, length_effect=0.25), seed=0)
    controlled, uncontrolled = build_leaderboard(votes, control=["style"]), build_leaderboard(votes)
    assert controlled.effects["length"].coefficient == approx(0.25, abs=0.02)
    assert get_rating_by_model(controlled) == approx(true_ratings, abs=7)
    assert get_rating_by_model(uncontrolled) != approx(true_ratings, abs=20)
    assert {
        standing.model: standing.controlled_rating for standing in uncontrolled.models
    } == get_rating_by_model(controlled)


def test_text_and_stored_counts_give_the_same_leaderboard():
    texts = [MARKDOWN, "short", None, "**長**い答え"] * 5
    votes = build_vote_table(
        build_pair_votes("x", "y", 12, 8), response_a=texts, response_b=texts[::-1]
    )
    leaderboard = build_leaderboard(votes, control=["style"])
    assert leaderboard == build_leaderboard(add_style_counts(votes), control=["style"])
    assert list(leaderboard.effects) == list(STYLE_COUNT_NAMES)
    assert "10 votes have no answer text" in leaderboard.notes[0]


def test_position_control_removes_the_advantage_of_side_a():
    rows = build_pair_votes("x", "y", 1, 1) + build_pair_votes("y", "x", 1, 1)
    votes = build_vote_table(rows, count=[7500, 2500, 750, 250])
    leaderboard = build_leaderboard(votes, control=["position"])
    assert build_leaderboard(votes).difference("x", "y")[0] > 100
    assert leaderboard.difference("x", "y")[0] == approx(0, abs=1)
    assert leaderboard.effects["position"].coefficient == approx(np.log(3), abs=0.01)


@pytest.mark.parametrize("unit", [1e-200, 1000, 1e12])
def test_an_effect_is_reported_in_the_units_of_its_covariate(unit):
    votes, _ = simulate_arena_votes(Design(3000, length_effect=0.25), seed=1)
    votes = votes.with_columns(difference=pl.col("length_a") - pl.col("length_b"))
    unscaled = build_leaderboard(votes, covariates=["difference"])
    scaled = build_leaderboard(
        votes.with_columns(pl.col("difference") / unit), covariates=["difference"]
    )
    assert get_rating_by_model(scaled) == approx(get_rating_by_model(unscaled))
    assert scaled.effects["difference"].upper / unit == approx(unscaled.effects["difference"].upper)


def test_a_style_confounded_with_the_model_widens_the_interval():
    votes = build_vote_table(
        build_pair_votes("x", "y", 700, 300), length_a=[900] * 1000, length_b=[100] * 1000
    )
    assert (
        get_interval_widths(build_leaderboard(votes, control=["length"]))["x"]
        > 5 * get_interval_widths(build_leaderboard(votes))["x"]
    )


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({}, {"control": ["length"]}, "requires the answer text"),
        ({}, {"covariates": ["difference"]}, "no column 'difference'"),
        ({"difference": ["long"]}, {"covariates": ["difference"]}, "must be numeric"),
        ({"difference": [float("inf")]}, {"covariates": ["difference"]}, "finite"),
    ],
)
def test_an_invalid_control_or_covariate_raises_an_error_that_names_the_cause(
    columns, options, message
):
    with pytest.raises(InputError, match=message):
        build_leaderboard(
            add_columns(build_vote_table(build_pair_votes("x", "y", 1, 0)), **columns), **options
        )
