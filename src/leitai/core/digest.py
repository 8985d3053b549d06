"""Content hashes that identify prompts, model versions and completed work."""

import hashlib
import json


def digest(*values: object) -> str:
    """Hash the JSON form of `values` to 32 hex digits.

    Digests are stored, so the encoding and the hash function are fixed.
    """
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:32]
