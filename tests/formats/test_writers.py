"""The CSV, JSON Lines and Parquet writers."""

import csv
import io
import json
from datetime import UTC, datetime

import polars as pl
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.formats.votes import read_votes
from leitai.formats.writers import (
    MEDIA_TYPES,
    format_csv,
    stream_batches,
    write_batches,
    write_file,
)

TEXTS = st.lists(st.text("=+-@'\",;\t\r\n a1你＝\\") | st.text(), min_size=1, max_size=5)
EDGE_CASE_TEXTS = [
    "=1+1",
    "'=x",
    "''=x",
    "-foo",
    "'tis",
    " =1",
    "a\r\nb\n",
    "\r",
    "",
    "[1]",
    "NA",
    "8",
]


def build_votes(texts):
    vote = {
        "model_a": "=1+1",
        "model_b": "-1.10",
        "winner": "both_bad",
        "outcome": 1 / 3,
        "count": 1000,
        "weight": 1.234,
        "battle_id": "007",
        "voter": "@ann",
        "prompt_id": "'=p",
        "category": "+",
        "language": "zh",
        "time": datetime(2024, 2, 1, 3, 4, 5, 678901, UTC),
        "source": "referee",
        "excluded": "spam",
        "doubt": "jury_split",
        "selection_probability": 1e-7,
        "seconds": 2.5,
    }
    rows = [vote | dict.fromkeys(("prompt", "response_a", "response_b"), text) for text in texts]
    return pl.DataFrame(rows, schema=VOTE_TABLE_SCHEMA)


@pytest.mark.parametrize("suffix", MEDIA_TYPES)
@given(TEXTS)
@example(EDGE_CASE_TEXTS * 20)
def test_written_votes_round_trip(tmp_path_factory, suffix, texts):
    path = tmp_path_factory.mktemp("export") / f"votes.{suffix}"
    votes = build_votes(texts)
    write_batches([votes.head(0), votes.head(1), votes.slice(1)], path)
    assert read_votes(path).to_dicts() == votes.to_dicts()


@given(TEXTS)
@example(EDGE_CASE_TEXTS)
def test_no_csv_cell_starts_with_a_formula_prefix(texts):
    for row in csv.reader(io.StringIO(format_csv(build_votes(texts)), newline="")):
        for cell in row:
            assert not cell.lstrip().startswith(("=", "+", "-", "@"))
            assert not cell.startswith(("\t", "\r"))


def test_csv_keeps_numbers_unescaped_and_encodes_lists_as_json():
    frame = pl.DataFrame({"=name": [-1.5], "chat": [[{"role": "user", "content": '"Hi"'}]]})
    header, (number, chat) = csv.reader(io.StringIO(format_csv(frame)))
    assert (header, number, json.loads(chat)) == (
        ["'=name", "chat"],
        "-1.5",
        frame["chat"][0].to_list(),
    )


@pytest.mark.parametrize("output_format", ["csv", "jsonl"])
def test_stream_consumes_one_batch_at_a_time(output_format):
    batches = iter([build_votes(["a"])] * 3)
    assert b"both_bad" in next(stream_batches(batches, output_format))
    assert len(list(batches)) == 2


def test_failed_write_preserves_the_existing_file(write_input_file, tmp_path):
    def iter_failing_batches():
        yield build_votes(["a"])
        raise RuntimeError("The database connection was lost.")

    path = write_input_file("votes.csv", "original")
    with pytest.raises(RuntimeError):
        write_batches(iter_failing_batches(), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("original", [path])


@pytest.mark.parametrize(
    ("name", "message"), [("v.doc", "the file name must end in"), ("no/v.csv", "cannot be written")]
)
def test_invalid_output_path_error_names_the_cause(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_batches([build_votes(["a"])], tmp_path / name)


def test_overwriting_a_file_preserves_its_mode(tmp_path):
    (path := tmp_path / "pairs.jsonl").touch(mode=0o600)
    original_mode = path.stat().st_mode
    write_file([b"{}"], path)
    assert (path.read_bytes(), path.stat().st_mode) == (b"{}", original_mode)
