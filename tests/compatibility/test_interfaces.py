"""The HTTP API and the command line may gain entries, but no released entry may change."""

import pytest

from tests.compatibility.interfaces import describe_cli, describe_openapi, read_snapshot


@pytest.mark.parametrize(
    ("name", "describe_interface"), [("openapi", describe_openapi), ("cli", describe_cli)]
)
def test_released_entries_are_unchanged(name, describe_interface):
    expected, actual = read_snapshot(name), describe_interface()

    assert {key: actual.get(key, "removed") for key in expected} == expected
