"""Loading of built-in judges and plugins."""

import re
from pathlib import Path

import pytest

from leitai.core.errors import ConfigError
from leitai.core.records import Prompt
from leitai.judges import load_judge
from tests.support.judge_battles import (
    LLM_JUDGE_TABLE,
    compare_in_both_orders,
)


@pytest.mark.parametrize(
    ("name", "table", "message"),
    [
        ("rule", {}, "Did you mean 'rules'"),
        ("human", {}, "reserved for human votes"),
        ("j", {}, "judges.j.kind"),
        ("j", {"kind": "oracle"}, "Use one of:? jury, llm, rules, tests"),
        ("j", LLM_JUDGE_TABLE | {"rubrik": "x"}, "judges.j.rubrik.*'rubric'"),
        ("j", {"kind": "rules", "rubric": "x"}, "judges.j.rubric"),
        ("j", {"kind": "llm", "model": "x"}, "not a configured model"),
        ("j", {"kind": "jury", "judges": ["rules", "j"]}, "j -> j"),
        ("j", {"kind": "jury", "judges": ["rules", "rules"]}, "only once"),
    ],
)
def test_an_invalid_table_raises_an_error_that_names_the_setting(name, table, message):
    with pytest.raises(ConfigError, match=message):
        load_judge(name, {"j": table}, {})


async def test_the_documented_plugin_works(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/judges.md").read_text(encoding="utf-8")
    (tmp_path / "brevity.py").write_text(re.search(r"```python\n(.*?)```", manual, re.S)[1])
    dist_info_directory = tmp_path / "brevity-1.dist-info"
    dist_info_directory.mkdir()
    (dist_info_directory / "METADATA").write_text("Name: brevity\nVersion: 1\n")
    (dist_info_directory / "entry_points.txt").write_text(
        "[leitai.judges]\nbrevity = brevity:Brevity\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    judge = load_judge("short", {"short": {"kind": "brevity", "words": 2}}, {})
    assert (
        await compare_in_both_orders(judge, Prompt(("?",)), "Yes.", "Oh, I say, yes.")
    ).winner == "model_a"
