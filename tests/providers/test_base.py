"""Validation of a `[providers.NAME]` table and its API key."""

import pytest

from leitai.core.errors import ConfigError
from leitai.providers import Providers

API_KEY = "sk-Secret/0123456789+abcdefghijklmnop"
BASE_URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({}, "providers.lab.base_url: this setting is required"),
        ({"base_url": "me:Secret@localhost:8000"}, "providers.lab.base_url: .*http://"),
        ({"base_url": "http://me:Secret@localhost:port"}, "providers.lab.base_url: .*http://"),
        ({"base_url": BASE_URL, "api_key": API_KEY}, "providers.lab.api_key: .*'api_key_env'"),
        (
            {"base_url": BASE_URL, "api_key_env": API_KEY},
            "providers.lab.api_key_env: .*in a variable",
        ),
        (
            {"base_url": BASE_URL, "api_key_env": "gsk_Secret" + "a1" * 20},
            "api_key_env: .*variable",
        ),
        ({"base_url": "http://me:Secret@localhost", "api_key_env": "K"}, "lab: .*Remove one"),
        ({"base_url": BASE_URL, "concurrency": 0}, "providers.lab.concurrency: found 0"),
        ({"kind": "opnai"}, "providers.lab.kind: .*openai"),
    ],
)
def test_an_invalid_table_raises_an_error_with_the_setting_and_no_secret(table, message):
    with pytest.raises(ConfigError, match=message) as error_info:
        Providers({"lab": table})
    assert "Secret" not in f"{error_info.value} {error_info.value.params}"


def test_a_key_is_needed_only_for_the_providers_in_use():
    providers = Providers(
        {
            "lab": {"base_url": BASE_URL},
            "paid": {"base_url": BASE_URL, "api_key_env": "LEITAI_TEST_UNSET"},
        }
    )
    providers.check_keys(["lab"])
    with pytest.raises(ConfigError, match=r"providers.paid.api_key_env: .*LEITAI_TEST_UNSET"):
        providers.check_keys(["lab", "paid"])
