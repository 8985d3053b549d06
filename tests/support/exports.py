"""Downloading exports from a test server."""

import json


def download_export(admin, kind, format_="jsonl", **params):
    """Return the body of the export `kind`, which must succeed."""
    response = admin.get(f"/export/{kind}", params={"format": format_, **params})
    assert response.is_success, response.text
    return response.content


def download_export_rows(admin, kind, **params):
    """Return the rows of the export `kind` as dicts."""
    return [json.loads(line) for line in download_export(admin, kind, **params).splitlines()]
