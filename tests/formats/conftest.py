import json

import pytest


@pytest.fixture
def write_input_file(tmp_path):
    """Return a function that writes text, bytes, or records (JSON for .json, else JSON Lines)."""

    def write_file(name, contents):
        if isinstance(contents, list | dict):
            is_json_document = name.endswith(".json")
            contents = (
                json.dumps(contents, indent=1)
                if is_json_document
                else "".join(json.dumps(row) + "\n" for row in contents)
            )
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return path

    return write_file
