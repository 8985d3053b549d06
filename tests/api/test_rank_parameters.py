from dataclasses import fields

from leitai.api.rank_parameters import RANK_PARAMETERS, parse_rank_parameters
from leitai.rating.options import RankOptions


def test_every_rank_option_but_initial_has_a_parameter():
    expected = {field.name for field in fields(RankOptions)} - {"initial"}

    assert {parameter.field_name for parameter in RANK_PARAMETERS} == expected


def test_repeated_values_become_mappings_and_omitted_ones_keep_their_defaults():
    values = {"anchor": ["a=b=1200", " c =900"], "covariate": ["gap"], "rounds": None}

    assert parse_rank_parameters(values, as_flags=False) == RankOptions(
        anchors={"a=b": 1200, "c": 900}, covariates=["gap"]
    )
