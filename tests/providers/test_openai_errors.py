"""Classification of a server's error responses."""

import pytest

from leitai.core.errors import ModelError, PromptTooLongError
from leitai.providers import TransientModelError
from leitai.providers.openai_errors import parse_http_error, parse_retry_after

DATE_HEADER = {"date": "Fri, 01 Jan 2021 12:00:00 GMT"}


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "1.5"}, "", 1.5),
        ({"retry-after": "2", "retry-after-ms": "1250"}, "", 1.25),
        ({"retry-after": "Fri, 01 Jan 2021 12:00:07 GMT", **DATE_HEADER}, "", 7),
        ({"retry-after": "Fri, 01 Jan 2021 12:00:07 GMT"}, "", 0),
        ({}, '[{"error": {"details": [{"retryDelay": "34s"}]}}]', 34),
        ({"retry-after": "soon"}, "", None),
        ({"retry-after": "nan", "retry-after-ms": "-1"}, "", None),
    ],
)
def test_every_format_of_retry_after_is_parsed(headers, body, seconds):
    assert parse_retry_after(headers, body) == seconds


@pytest.mark.parametrize(
    ("status", "body", "error_class", "code"),
    [
        (307, "", ModelError, "provider_redirected"),
        (401, "Bad key", ModelError, "provider_unauthorized"),
        (404, "", ModelError, "provider_resource_not_found"),
        (413, "", PromptTooLongError, "provider_http_error"),
        (429, "insufficient_quota", ModelError, "provider_http_error"),
        (429, '"retryDelay": "3s"', TransientModelError, "provider_http_error_with_delay"),
        (529, "", TransientModelError, "provider_http_error"),
        (None, "Overloaded", TransientModelError, "provider_stream_error"),
    ],
)
def test_an_error_response_has_a_class_and_a_code(status, body, error_class, code):
    error = parse_http_error(body, status)
    assert (type(error), error.code) == (error_class, code)
