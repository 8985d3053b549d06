from dataclasses import fields

import pytest

from leitai.core.errors import InputError
from leitai.rating.options import RankKeywords, RankOptions


def test_equal_options_key_one_cache_entry():
    first = RankOptions(control="style", anchors={"x": 1, "y": 2})
    second = RankOptions(control=["style", "style"], anchors={"y": 2.0, "x": 1.0})
    assert len({first, second, RankOptions(control=["style"], anchors={"x": 1})}) == 2


def test_every_option_is_a_typed_keyword():
    assert RankKeywords.__annotations__.keys() == {field.name for field in fields(RankOptions)}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "glicko"}, "method is 'glicko'. Use one of: bt, davidson, elo"),
        ({"control": ["tone"]}, "control is 'tone'"),
        ({"by": "voter"}, "by is 'voter'"),
        ({"rounds": 10**9}, "from 20 to 10,000"),
        ({"threshold": 2.5}, "whole number"),
        ({"k": float("nan")}, "k is nan"),
        ({"anchors": {"x": "high"}}, "anchors: 'x' is 'high'"),
        ({"anchors": ["x"]}, "must map names to numbers"),
        ({"category_weights": {"code": -1}}, "'code' is -1"),
        ({"method": "elo", "control": ["style"]}, "Elo cannot use control"),
    ],
)
def test_an_invalid_option_is_named_in_the_error(options, message):
    with pytest.raises(InputError, match=message):
        RankOptions(**options)
