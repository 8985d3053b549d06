"""Errors and notes carry a code and parameters, and still behave as exceptions and strings."""

import copy
import json
import math
import pickle
from pathlib import Path

import pytest

from leitai.core.errors import InputError, ModelError
from leitai.core.notes import Note, serialize_notes


@pytest.mark.parametrize(
    ("count", "expected"), [(0, "0 votes"), (1, "1 vote"), (1200, "1,200 votes")]
)
def test_a_count_selects_the_singular_or_the_plural(count, expected):
    assert Note("{count:,} {count:vote|votes}", code="vote_count", count=count) == expected


def test_braces_in_a_parameter_or_in_uncoded_text_are_not_formatted():
    assert (
        Note("No model {name}.", code="unknown", name="{0.__class__}") == "No model {0.__class__}."
    )
    assert str(ModelError('{"error": "overloaded"}')) == '{"error": "overloaded"}'


def test_serialized_notes_hold_only_json_values():
    note = Note(
        "{models} in {path}: {gap}", code="gap", models=("a", "b"), path=Path("x"), gap=math.inf
    )

    assert json.loads(json.dumps(serialize_notes([note, "From a plugin."]), allow_nan=False)) == [
        {
            "code": "gap",
            "params": {"models": ["a", "b"], "path": "x", "gap": "inf"},
            "text": "a, b in x: inf",
        },
        {"code": "", "params": {}, "text": "From a plugin."},
    ]


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))])
@pytest.mark.parametrize("message_type", [Note, InputError])
def test_a_copy_keeps_its_text_code_and_parameters(clone, message_type):
    cloned = clone(message_type("Found {value}.", code="bad_value", value="{x}"))

    assert (str(cloned), cloned.code, cloned.params) == (
        "Found {x}.",
        "bad_value",
        {"value": "{x}"},
    )


def test_an_error_without_a_code_has_the_code_of_its_class():
    assert (ModelError("From a plugin.").code, ModelError("From a plugin.").params) == (
        "model_failed",
        {},
    )


def test_adding_a_location_keeps_the_code():
    error = InputError("{value} is negative.", code="negative", value=-1)

    error.add_location("row 3").add_location(Path("votes.csv"))

    assert str(error) == "votes.csv: row 3: -1 is negative."
    assert (error.code, error.params) == ("negative", {"value": -1, "location": "votes.csv: row 3"})


def test_a_plugins_own_code_and_params_attributes_are_not_copied():
    class PluginError(ModelError):
        def __init__(self):
            super().__init__("Overloaded.", 503)
            self.code, self.params = 503, {"headers": {"Authorization": "Bearer secret"}}

    copied = ModelError.from_error(PluginError())

    assert (copied.code, copied.params) == ("model_failed", {})
    assert "Overloaded." in str(copied)
