import json
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

import leitai
from benchmarks.screening import measure_rating_shift
from leitai.formats.votes import read_votes
from leitai.rating.screening import exclude_flagged_voters, screen_voters

TRUE_STRENGTHS = dict(zip("abcde", [1.0, 0.5, 0.0, -0.5, -1.0], strict=True))


def simulate_voter(name, vote_count, seed=0, pick_winner=lambda a, b: None, **columns):
    rng, rows = np.random.default_rng(seed), []
    for _ in range(vote_count):
        a, b = map(str, rng.choice(list(TRUE_STRENGTHS), 2, replace=False))
        honest_winner = (
            "model_a" if rng.logistic() < TRUE_STRENGTHS[a] - TRUE_STRENGTHS[b] else "model_b"
        )
        rows.append(
            {
                "model_a": a,
                "model_b": b,
                "winner": pick_winner(a, b) or honest_winner,
                "voter": name,
            }
        )
    return (
        pl.DataFrame(rows)
        .with_columns(**columns)
        .cast(dict.fromkeys(["model_a", "model_b", "voter"], pl.Categorical))
    )


@pytest.fixture(scope="module")
def honest_votes():
    return pl.concat(simulate_voter(f"honest-{i}", 60, seed=i) for i in range(1, 21))


def concat_votes(*tables):
    return pl.concat(tables, how="diagonal")


def pick_side_b(a, b):
    return "model_b"


def pick_model_d(a, b):
    return {a: "model_a", b: "model_b"}.get("d")


def pick_against_model_b(a, b):
    return {a: "model_b", b: "model_a"}.get("b")


def test_only_biased_and_fast_voters_are_flagged_each_with_a_reason(honest_votes):
    votes = concat_votes(
        honest_votes,
        simulate_voter("side-b", 40, pick_winner=pick_side_b),
        simulate_voter("bot", 30, seconds=0.3),
        simulate_voter("favors-d", 100, pick_winner=pick_model_d),
        simulate_voter("opposes-b", 100, pick_winner=pick_against_model_b),
    )
    suspicions = screen_voters(votes)
    assert {
        name: (suspicion.reason, suspicion.side or suspicion.model, suspicion.against)
        for name, suspicion in suspicions.items()
    } == {
        "bot": ("too_fast", None, False),
        "favors-d": ("pushes_model", "d", False),
        "opposes-b": ("pushes_model", "b", True),
        "side-b": ("one_sided", "model_b", False),
    }
    assert (suspicions["side-b"].found, suspicions["side-b"].votes) == (40, 40)
    reason_counts = exclude_flagged_voters(votes, suspicions)["excluded"].value_counts()
    assert dict(reason_counts.rows()) == {
        None: 1200,
        "one_sided": 40,
        "too_fast": 30,
        "pushes_model": 200,
    }


def test_too_few_votes_flag_no_voter(honest_votes):
    assert not screen_voters(
        concat_votes(honest_votes, simulate_voter("new", 19, pick_winner=pick_side_b, seconds=0.1))
    )
    assert not screen_voters(honest_votes.clear())
    assert not screen_voters(honest_votes.drop("voter"))


def test_trusted_voters_verdicts_and_excluded_votes_are_not_screened(honest_votes):
    votes = concat_votes(
        honest_votes,
        simulate_voter("expert", 50, pick_winner=pick_side_b, seconds=0.1),
        simulate_voter("script", 50, pick_winner=pick_side_b, source=pl.lit("referee")),
        simulate_voter("excluded", 50, pick_winner=pick_side_b, excluded=pl.lit("withdrawn")),
    )
    assert set(screen_voters(votes)) == {"expert"}
    assert not screen_voters(votes, trusted=["expert"])


def test_colluding_voters_with_most_votes_do_not_get_honest_voters_flagged(honest_votes):
    colluding_votes = [
        simulate_voter(f"colluder-{i}", 1000, seed=100 + i, pick_winner=pick_model_d)
        for i in range(5)
    ]
    assert set(screen_voters(concat_votes(honest_votes, *colluding_votes))) == {
        f"colluder-{i}" for i in range(5)
    }


def test_a_file_that_lists_the_winner_first_is_not_one_sided(honest_votes):
    a_won = pl.col("winner") == "model_a"
    winner_first = honest_votes.with_columns(
        model_a=pl.when(a_won).then("model_a").otherwise("model_b"),
        model_b=pl.when(a_won).then("model_b").otherwise("model_a"),
        winner=pl.lit("model_a"),
    )
    assert not screen_voters(winner_first)


def test_the_minimum_vote_duration_depends_on_answer_length(honest_votes):
    columns = {"seconds": 1.2, "length_a": 20, "length_b": 20}
    votes = concat_votes(
        honest_votes,
        simulate_voter("short", 40, **columns),
        simulate_voter("long", 40, **columns | {"length_b": 3000}),
    )
    assert set(screen_voters(votes)) == {"long"}


def add_timestamps(votes, interval_seconds, batch_size=1):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    times = [
        start + timedelta(seconds=interval_seconds * batch_size * (i // batch_size))
        for i in range(len(votes))
    ]
    return votes.with_columns(time=pl.Series(times))


@pytest.mark.parametrize(
    ("interval_seconds", "batch_size", "expected_voters"),
    [(20, 1, {"bot"}), (20, 10, {"bot"}), (0.001, 1, set()), (0, 1, set())],
    ids=["single votes", "batched votes", "import timestamps", "identical timestamps"],
)
def test_timestamps_are_used_when_seconds_is_missing(
    honest_votes, interval_seconds, batch_size, expected_voters
):
    votes = concat_votes(
        add_timestamps(honest_votes, interval_seconds, batch_size),
        add_timestamps(simulate_voter("bot", 60), min(interval_seconds, 0.2), batch_size),
    )
    assert set(screen_voters(votes.sample(fraction=1, shuffle=True, seed=0))) == expected_voters


def test_screening_removes_most_of_the_effect_of_five_biased_voters(reference_data_directory):
    honest_votes = read_votes(reference_data_directory / "arena-2023/human.json.gz")
    unscreened_shift, screened_shift = measure_rating_shift(honest_votes, "mpt-7b-chat")
    assert unscreened_shift > 100
    assert abs(screened_shift) <= unscreened_shift / 5


def test_few_real_voters_are_flagged(reference_data_directory):
    votes = read_votes(reference_data_directory / "llmfao/crowd-comparisons.csv")
    assert len(screen_voters(votes)) <= 0.05 * votes["voter"].n_unique()


def test_the_rank_command_screens_a_file_and_counts_exclusions_by_reason(
    honest_votes, run_cli, tmp_path
):
    slow_votes = concat_votes(honest_votes, simulate_voter("side-b", 40, pick_winner=pick_side_b))
    votes = concat_votes(
        add_timestamps(slow_votes, 20), add_timestamps(simulate_voter("bot", 30), 0.3)
    )
    votes.write_csv(tmp_path / "votes.csv")
    leaderboard = json.loads(run_cli("rank", "votes.csv", "--screen", "--format", "json").stdout)
    assert (leaderboard["votes"], leaderboard["excluded"]) == (
        1200,
        {"one_sided": 40, "too_fast": 30},
    )
    assert "Screening excluded 2 voters." in leaderboard["notes"]
    assert leitai.rank(votes).votes == 1270
