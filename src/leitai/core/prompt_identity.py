"""How the `prompt_id` of a vote is derived from its prompt.

Votes with the same `prompt_id` form one cluster for confidence intervals. Each path stores
its own id:

- Vote files with no `prompt_id` column: `hash_file_prompt` of the prompt.
- Live battles: the site's keyed pseudonym of `normalize_live_prompt` of the first turn.
- Runs and stored battles: `Prompt.key`.
- `POST /votes`: the `prompt_id` that was sent, if any. None is derived from the text.

The same text therefore has a different id on each path. The ids are stored in the vote log, so
each recipe is fixed.
"""

import hashlib
import unicodedata


def hash_file_prompt(text: str) -> str:
    """Return the unkeyed 16-digit hash of the NFC form of `text`, which the caller has stripped."""
    return hashlib.blake2b(unicodedata.normalize("NFC", text).encode(), digest_size=8).hexdigest()


def normalize_live_prompt(text: str) -> str:
    """Casefold `text`, strip it, and collapse each run of whitespace to one space."""
    return " ".join(text.casefold().split())
