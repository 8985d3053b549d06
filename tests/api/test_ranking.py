"""`leitai.rank` on each supported table type, and on public votes with known answers."""

import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import leitai
from tests.support.vote_tables import fit_reference_ratings, get_rating_by_model

ROWS = [
    {"model_a": "x", "model_b": "y", "winner": winner, "gap": gap}
    for winner, gap in [("model_a", 1.0), ("model_a", -1.0), ("tie", 0.5), ("model_b", -2.0)] * 5
]


@pytest.mark.parametrize("create_table", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_every_table_type_gives_the_same_leaderboard(create_table):
    assert leitai.rank(create_table(ROWS), covariates=["gap"]) == leitai.rank(
        ROWS, covariates=["gap"]
    )


def test_other_column_names_can_be_mapped():
    renamed = pl.DataFrame(ROWS).rename({"model_a": "champion"})
    assert leitai.rank(renamed, columns={"model_a": "champion"}) == leitai.rank(ROWS)


def test_votes_with_the_same_prompt_text_form_one_cluster():
    rows = [{**row, "prompt": f"question {i % 10}"} for i, row in enumerate(ROWS)]
    assert "10 prompts" in leitai.rank(rows).notes[0]


@pytest.mark.parametrize("options", [{"by": "category"}, {"category": "code"}])
def test_a_category_option_without_a_category_column_is_an_error(options):
    with pytest.raises(leitai.InputError, match="category"):
        leitai.rank(ROWS, **options)


def test_ranking_imports_no_unused_heavy_package():
    program = f"""
import inspect, sys, leitai, leitai.cli.app
assert not {{"numpy", "polars", "pydantic"}} & set(sys.modules)
leaderboard = leitai.rank({ROWS})
inspect.signature(leaderboard.to_pandas), inspect.signature(leaderboard.plot)
print(*{{"scipy", "pandas", "fastapi", "sqlalchemy", "matplotlib", "aiohttp"}} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", program]).split() == []


def test_arena_2024_is_the_exact_fit_and_the_published_leaderboard(reference_data_directory):
    path = reference_data_directory / "arena-2024" / "counts.csv"
    leaderboard = leitai.rank(path)
    assert leaderboard.votes == 1_670_250
    assert get_rating_by_model(leaderboard) == approx(
        fit_reference_ratings(pl.read_csv(path)), abs=0.1
    )
    anchored = get_rating_by_model(leitai.rank(path, anchors={"mixtral-8x7b-instruct-v0.1": 1114}))
    published = {
        "gemini-1.5-pro-exp-0801": 1296.5,
        "gpt-4o-2024-05-13": 1285.7,
        "alpaca-13b": 901.6,
    }
    assert {model: anchored[model] for model in published} == approx(published, abs=2.7)


def test_llmfao_is_evalicas_bradley_terry_and_elo(reference_data_directory):
    path = reference_data_directory / "llmfao" / "crowd-comparisons.csv"
    expected = pl.read_csv(reference_data_directory / "llmfao" / "expected.csv")
    leaderboard = leitai.rank(path)
    assert get_rating_by_model(leaderboard) == approx(
        dict(expected["model", "bradley_terry"].rows()), abs=2
    )
    assert "124 voters and 13 prompts" in leaderboard.notes[0]
    elo = leitai.rank(path, method="elo", k=4, k_new=4, provisional=0)
    assert get_rating_by_model(elo) == approx(dict(expected["model", "elo_k4"].rows()), abs=0.001)


def test_arena_hard_ko_has_the_published_win_rates(reference_data_directory):
    directory = reference_data_directory / "arena-hard-ko" / "model_judgment"
    leaderboard = leitai.rank(directory, baseline="claude-3.7-sonnet")
    published = {"gpt-4.1-2025-04-14": 0.5518, "gemma-3-27b-it": 0.4514, "gpt-4o-mini": 0.1045}
    assert {model: leaderboard[model].win_rate for model in published} == approx(
        published, abs=5e-5
    )


def test_mt_bench_errors_are_not_verdicts(reference_data_directory):
    leaderboard = leitai.rank(
        reference_data_directory / "mt-bench" / "model_judgment" / "gpt-4_pair.jsonl"
    )
    standing = leaderboard["phi-3"]
    assert (standing.wins, standing.losses, standing.ties, sum(leaderboard.excluded.values())) == (
        18,
        20,
        35,
        2,
    )


def test_a_prompt_is_the_same_however_its_accents_are_stored():
    spellings = ["caf\u00e9", "cafe\u0301"]
    rows = [{**row, "prompt": f"{spellings[i // 10 % 2]} {i % 10}"} for i, row in enumerate(ROWS)]
    assert "10 prompts" in leitai.rank(rows).notes[0]
