"""Reading votes from every container format, with common variations and invalid input."""

import gzip
import io
import json
import subprocess
import sys
from datetime import UTC, datetime

import pandas as pd
import polars as pl
import pytest
import xlsxwriter

from leitai.core.errors import InputError
from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.formats import delimited, json_files
from leitai.formats.votes import read_vote_batches, read_votes

ROWS = [("1.10", "NA", "model_a"), ("通义千问", "1.10", "tie"), ("NA", "x y", "both_bad")]
HEADER = "model_a,model_b,winner"
RECORDS = [dict(zip(HEADER.split(","), row, strict=True)) for row in ROWS]
FRAME = pl.DataFrame(RECORDS)
CSV = FRAME.write_csv()


def write_to_bytes(writer):
    buffer = io.BytesIO()
    writer(buffer)
    return buffer.getvalue()


def build_workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for row_index, row in enumerate(rows):
                sheet.write_row(row_index, 0, row)
    return buffer.getvalue()


CONTENTS_BY_FILENAME = {
    "clean.csv": CSV,
    "tabs.tsv": CSV.replace(",", "\t"),
    "semicolons.csv": "sep=;\n" + CSV.replace(",", ";"),
    "windows.csv": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old-mac.csv": CSV.replace("\n", "\r"),
    "padded.csv": FRAME.write_csv(quote_style="always").replace(",", ", "),
    "header.csv": CSV.replace(HEADER, " Model A ,MODEL-B,Winner"),
    "title.csv": "Votes, August\n,,\n" + CSV,
    "blank-rows.csv": CSV.replace("\n", "\n\n,,\n"),
    "trailing-commas.csv": HEADER + CSV.removeprefix(HEADER).replace("\n", ",,\n")[2:],
    "concatenated.csv": CSV.replace("NA,x", f"\ufeff{HEADER}\nNA,x"),
    "pasted.csv": CSV.replace("x y", "\u200bx\u00a0y "),
    "compressed.csv.gz": gzip.compress(CSV.encode()),
    "lines.jsonl": "\ufeff" + FRAME.write_ndjson().replace("\n", "\r\n\r\n"),
    "lines.json": FRAME.write_ndjson(),
    "array.json": RECORDS,
    "wrapped.json": {"votes": RECORDS},
    "pandas-columns.json": FRAME.to_pandas().to_json(),
    "pandas-split.json": FRAME.to_pandas().to_json(orient="split"),
    "[typed].parquet": write_to_bytes(FRAME.write_parquet),
    "book.xlsx": build_workbook(
        notes=[["Read me"]], votes=[["August"], [], HEADER.split(","), *ROWS]
    ),
}


@pytest.mark.parametrize("name", CONTENTS_BY_FILENAME)
def test_every_file_variant_yields_the_same_votes(write_input_file, name):
    votes = read_votes(write_input_file(name, CONTENTS_BY_FILENAME[name]))
    assert votes.rows() == ROWS
    assert all(dtype == VOTE_TABLE_SCHEMA[column] for column, dtype in votes.schema.items())


@pytest.mark.parametrize("copy_count", [1, 10_000])
@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.to_dicts,
        pl.DataFrame.to_arrow,
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        lambda frame: frame.cast(pl.Categorical),
        lambda frame: frame.to_pandas().astype("category"),
        lambda frame: frame.to_pandas().astype("string[python]"),
        lambda frame: pd.DataFrame(ROWS * (len(frame) // 3), columns=frame.columns, dtype=object),
    ],
)
def test_every_in_memory_table_type_yields_the_same_votes(convert, copy_count):
    assert read_votes(convert(pl.concat([FRAME] * copy_count))).rows() == ROWS * copy_count


@pytest.mark.parametrize("dtype", [object, "str", "category"])
@pytest.mark.parametrize("missing", [None, float("nan"), pd.NA, " "])
def test_missing_name_is_not_attributed_to_another_model(dtype, missing):
    table = pd.DataFrame([*ROWS * 7000, ("NA", missing, "tie")], columns=FRAME.columns, dtype=dtype)
    with pytest.raises(InputError, match="row 21001, column 'model_b'"):
        read_votes(table)


def test_standard_input_needs_neither_pandas_nor_arrow():
    program = (
        "import sys; from leitai.formats.votes import read_votes;"
        "print(read_votes('-').height, {'pandas', 'pyarrow', 'fastexcel'} & set(sys.modules))"
    )
    process = subprocess.run(
        [sys.executable, "-c", program],
        input=CONTENTS_BY_FILENAME["compressed.csv.gz"],
        capture_output=True,
        check=True,
    )
    assert process.stdout.split() == [b"3", b"set()"]


def test_directories_and_path_lists_concatenate_files_with_different_columns(
    write_input_file, tmp_path
):
    csv_path = write_input_file("a.csv", CSV)
    jsonl_path = write_input_file("more/b.jsonl", [RECORDS[0] | {"count": 5}])
    write_input_file("LICENSE.txt", "MIT")
    write_input_file("README.md", "# Votes")
    write_input_file(".DS_Store", b"\0")
    for source in (tmp_path, [csv_path, str(jsonl_path)]):
        assert read_votes(source)["count"].to_list() == [None, None, None, 5]


def read_winners(*rows):
    records = [dict(zip(FRAME.columns, row, strict=True)) for row in rows]
    return read_votes(records)["winner"].to_list()


def test_winner_is_a_label_or_a_model_name():
    labels = ["A", " Model A", "left", "x", "b", "RIGHT", "y", "draw", "-", "tie (bothbad)"]
    expected = ["model_a"] * 4 + ["model_b"] * 3 + ["tie", "tie", "both_bad"]
    assert read_winners(*(("x", "y", label) for label in labels)) == expected


def test_model_names_that_equal_side_labels_are_resolved_by_other_rows():
    assert read_winners(("B", "A", "A"), ("C", "A", "C")) == ["model_b", "model_a"]
    assert read_winners(("B", "A", "A"), ("C", "A", "B")) == ["model_a", "model_b"]
    with pytest.raises(InputError, match="both a side and a model's name"):
        read_winners(("B", "A", "A"), ("A", "B", "A"))


@pytest.mark.parametrize(
    ("column", "cells", "expected"),
    [
        ("weight", ["0,5", "1.234,5", "2", ""], [0.5, 1234.5, 2, None]),
        ("weight", ["1,500", "0,25"], [1.5, 0.25]),
        ("weight", ["1,500", "0.25"], [1500, 0.25]),
        ("count", ["1.200", "1 300", "3"], [1200, 1300, 3]),
        ("count", ["1,200", "3.0"], [1200, 3]),
        ("selection_probability", ["25%", "1"], [0.25, 1]),
        ("excluded", ["FALSE", "true", "Spam", ""], [None, "excluded", "Spam", None]),
        ("source", ["Human", "referee"], ["human", "referee"]),
    ],
)
def test_localized_spreadsheet_cells_are_parsed(write_input_file, column, cells, expected):
    text = f"model_a;model_b;winner;{column}\n" + "".join(f"x;y;A;{cell}\n" for cell in cells)
    assert read_votes(write_input_file("votes.csv", text))[column].to_list() == expected


@pytest.mark.parametrize(
    "time",
    [
        "2024-08-13T14:30:00Z",
        "2024-08-13 16:30:00+02:00",
        "2024/8/13 14:30",
        "13.08.2024 14:30",
        "8/13/24 2:30 PM",
        "13/08/2024 14:30:00",
        1723559400,
        "1723559400.0",
        1723559400000,
        pd.Timestamp("2024-08-13 22:30", tz="Asia/Shanghai"),
        datetime(2024, 8, 13, 14, 30),
    ],
)
def test_timestamp_formats_are_parsed_to_utc(time):
    for source in ([RECORDS[0] | {"time": time}], pd.DataFrame([RECORDS[0] | {"time": time}])):
        assert read_votes(source)["time"].item() == datetime(2024, 8, 13, 14, 30, tzinfo=UTC)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        (
            "v.csv",
            f"Title\n{HEADER}\nx,y,A\n\nx,y,maybe\n",
            "v.csv, row 5, column 'winner': found 'maybe'",
        ),
        ("v.csv", f"{HEADER}\nx,y,-1\n", "row 2, column 'winner': found '-1'"),
        (
            "v.csv",
            f"{HEADER}\nx,y,\n",
            "row 2, column 'winner': found ''. Every vote needs a result",
        ),
        ("v.csv", "model_a,model_b,outcome\nx,y,n/a\n", "found 'n/a'. Every vote needs a result"),
        (
            "v.csv",
            f"{HEADER}\nx,y,A\nx,y,z,A\n",
            "row 3: found 4 cells, but the header has 3 columns",
        ),
        ("v.csv", f'{HEADER}\nx,y,A\n"x,y,A\nx,y,A\n', "row 3: a quoted value does not end"),
        ("v.csv", f'{HEADER}\n"x" or "z",y,A\n', "row 2: a quoted value does not end"),
        ("v.csv", f"{HEADER},count\nx,y,A,1.5\n", "row 2, column 'count': found '1.5'"),
        ("v.csv", f"{HEADER},weight\nx,y,A,-1\n", "row 2, column 'weight': found '-1'"),
        (
            "v.csv",
            f'{HEADER},weight\nx,y,A,"1,234"\n',
            "could be a decimal or a thousands separator",
        ),
        ("v.csv", f"{HEADER},time\nx,y,A,01/02/2024\n", "The day or the month could be first"),
        ("v.csv", f"{HEADER},Winner\nx,y,A,B\n", "'winner', 'Winner' all match winner"),
        ("v.csv", "p,q,winner\nx,y,A\n", "no column for model_a, model_b.*'p', 'q'"),
        ("v.csv", HEADER, "no votes in .*v.csv"),
        ("v.csv", "", "v.csv is empty"),
        ("v.csv", CSV.encode("gbk"), "Save it with the UTF-8 encoding"),
        ("v.csv", CSV.encode("utf-16"), "Save it with the UTF-8 encoding"),
        ("v.csv.gz", CONTENTS_BY_FILENAME["compressed.csv.gz"][:-12], "corrupt or truncated"),
        ("v.parquet", CONTENTS_BY_FILENAME["[typed].parquet"][:-12], "corrupt or truncated"),
        ("v.jsonl", FRAME.write_ndjson()[:-9], "line 3: this is not valid JSON"),
        ("v.json", json.dumps(RECORDS * 100)[:-1], "it is truncated"),
        ("v.json", "[1, 2]", "row 1: found 1"),
        (
            "v.xlsx",
            build_workbook(v=[[], FRAME.columns, ["x", "y", "z"]]),
            "row 3, column 'winner'",
        ),
        (
            "v.xlsx",
            build_workbook(may=[FRAME.columns], june=[FRAME.columns]),
            "sheets 'may', 'june'",
        ),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "bytes",
)
def test_invalid_file_error_names_the_cause(write_input_file, name, contents, message):
    with pytest.raises(InputError, match=message):
        read_votes(write_input_file(name, contents))


def test_cell_error_has_a_code_and_parameters():
    with pytest.raises(InputError) as error:
        read_votes([RECORDS[0] | {"count": -1}])
    assert error.value.code == "vote_integer_out_of_range"
    assert error.value.params == {
        "location": "the list, row 1, column 'count'",
        "value": "'-1'",
        "name": "count",
        "minimum": 0,
        "maximum": 10**12,
    }


def test_formula_error_is_not_read_as_an_empty_cell(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "v.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, [*FRAME.columns, "count"])
        sheet.write_row(1, 0, ROWS[0])
        sheet.write_formula(1, 3, "=1/0", None, "#DIV/0!")
    with pytest.raises(InputError, match="row 2, column D: found #DIV/0!"):
        read_votes(tmp_path / "v.xlsx")


def test_mapped_columns_covariates_and_style_counts_are_read(write_input_file):
    path = write_input_file("v.csv", "My votes\nP,Q,best,gap,length_a,time\nx,y,y,-0.5,12,noon\n")
    columns = {"model_a": "p", "model_b": "Q", "winner": "best", "time": ""}
    assert read_votes(path, columns=columns, covariates=["gap"]).to_dicts() == [
        {"model_a": "x", "model_b": "y", "winner": "model_b", "length_a": 12, "gap": -0.5}
    ]
    with pytest.raises(InputError, match="no column 'size' for the covariate"):
        read_votes(path, columns=columns, covariates=["size"])
    with pytest.raises(InputError, match="cannot be mapped to 'P'"):
        read_votes(path, columns={"P": "model_a"})


def test_votes_share_a_prompt_id_even_without_their_text():
    rows = [RECORDS[0] | {"prompt": prompt, "response_a": "Hi"} for prompt in ("p", "q", "p")]
    with_text, without_text = read_votes(rows), read_votes(rows, text=False)
    assert without_text.equals(with_text.drop("prompt", "response_a"))
    prompt_ids = without_text["prompt_id"]
    assert prompt_ids[0] == prompt_ids[2] != prompt_ids[1]


@pytest.mark.parametrize("name", ["v.jsonl", "v.json", "v.csv"])
def test_large_files_are_read_in_batches_without_data_loss(write_input_file, monkeypatch, name):
    monkeypatch.setattr(json_files, "_BLOCK_BYTES", 2000)
    monkeypatch.setattr(delimited, "_BLOCK_CHARACTERS", 2000)
    rows = [
        RECORDS[index % 3] | {"response_a": f'{index}"\n}}, {{"model_a",'} for index in range(600)
    ]
    rows[500] |= {"excluded": "spam"}

    def write_rows():
        table = pl.DataFrame(rows, infer_schema_length=None)
        return write_input_file(name, table.write_csv() if name == "v.csv" else rows)

    assert len(list(read_vote_batches(write_rows()))) > 10
    assert read_votes(write_rows()).equals(read_votes(rows))
    rows[555] |= {"winner": "?"}
    with pytest.raises(InputError, match=f"row {556 + (name == 'v.csv')}, column 'winner'"):
        read_votes(write_rows())


@pytest.mark.parametrize("name", ["v.jsonl", "v.json"])
def test_json_with_nan_and_lone_surrogates_is_read(write_input_file, monkeypatch, name):
    monkeypatch.setattr(json_files, "_BLOCK_BYTES", 2000)
    rows = [RECORDS[0] | {"weight": 2, "response_a": "cut \ud83d"} for _ in range(600)]
    rows[400]["weight"] = float("nan")
    votes = read_votes(write_input_file(name, rows))
    assert votes["weight"].to_list() == [2] * 400 + [None] + [2] * 199
    assert set(votes["response_a"]) == {"cut ?"}
