"""The id and the side assignment of a battle between two stored answers."""

from typing import NamedTuple

from leitai.core.digest import digest
from leitai.runtime.catalog import Catalog


class AnswerKey(NamedTuple):
    """Identifies one answer to a prompt. The answer may not exist yet."""

    version_id: int
    sample: int


def compute_battle_id(
    catalog: Catalog, prompt_id: int, answer_keys: tuple[AnswerKey, AnswerKey]
) -> str:
    """Return a keyed hash that ignores the order of `answer_keys` and reveals no model."""
    (version_a, sample_a), (version_b, sample_b) = sorted(answer_keys)
    return catalog.compute_pseudonym(
        f"battle {prompt_id} {version_a} {sample_a} {version_b} {sample_b}"
    )


def assign_sides(
    catalog: Catalog, prompt_key: str, answer_keys: tuple[AnswerKey, AnswerKey]
) -> tuple[AnswerKey, AnswerKey]:
    """Order `answer_keys` as side A and side B, by a hash of `prompt_key` and the model keys.

    The hash contains no database id, so every store assigns the same sides.
    """
    label_by_key = {
        key: (catalog.version_by_id[key.version_id].key, key.sample) for key in answer_keys
    }
    first, second = sorted(answer_keys, key=lambda key: (label_by_key[key], key))
    hash_digit = int(digest(prompt_key, label_by_key[first], label_by_key[second])[0], 16)
    return (first, second) if hash_digit % 2 else (second, first)
