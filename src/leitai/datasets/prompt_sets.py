"""Storing prompts and prompt sets, and invalidating the results that a change makes obsolete."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Final

from leitai.core.digest import digest
from leitai.core.notes import Note
from leitai.core.records import Prompt
from leitai.datasets.tagging import tag_prompt
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Transaction
from leitai.store.answers import delete_scores
from leitai.store.battles import PROMPT_ADAPTER, update_prompt
from leitai.store.prompts import (
    NewPromptSetMemberRow,
    insert_prompts,
    list_orphaned_prompt_ids,
    list_prompt_set_members,
    load_prompts,
    load_prompts_by_keys,
    upsert_prompt_set,
)
from leitai.store.runs import close_run, list_active_run_rows
from leitai.store.verdicts import delete_grades, recategorize_judge_votes, supersede_prompt_verdicts
from leitai.store.vote_log import advance_log

TRICKY_SET_NAME: Final = "tricky"
"""The name of the built-in adversarial set."""
IMPORTED_ANSWERS_SET_NAME: Final = "imported answers"
"""The name of the append-only set of the prompts that answer files gave in full."""

_CRITERIA_FIELDS: Final = ("reference", "expectation", "rules", "tests")
# A model never reads these fields, so two prompts with the same key may differ in them.
_METADATA_FIELDS: Final = ("id", "categories", "language", *_CRITERIA_FIELDS)


@dataclass(frozen=True)
class SavedPrompts:
    """The result of storing prompts."""

    prompt_id_by_key: dict[str, int]
    """The keys are `Prompt.key`."""
    added_count: int
    superseded_vote_count: int
    """The number of judge votes that the change excluded."""

    def build_notes(self, set_name: str) -> list[Note]:
        """Return a note on the votes that saving `set_name` superseded, if there are any."""
        if not self.superseded_vote_count:
            return []
        return [
            Note(
                "Prompt set {prompt_set!r} has changed, so {count:,} judge {count:vote|votes} on "
                "edited or removed prompts no longer {count:counts|count}.",
                code="prompt_set_votes_superseded",
                prompt_set=set_name,
                count=self.superseded_vote_count,
            )
        ]


def hash_criteria(prompt: Prompt) -> str:
    """Return a digest of the judging criteria of `prompt`: the `_CRITERIA_FIELDS`."""
    criteria = PROMPT_ADAPTER.dump_python(
        prompt, mode="json", include=set(_CRITERIA_FIELDS), exclude_defaults=True
    )
    return digest(criteria)


def hash_prompts(prompts: Collection[Prompt]) -> str:
    """Return a digest of `prompts` that depends on neither their order nor their file format."""
    bodies = (
        PROMPT_ADAPTER.dump_json(prompt, exclude_defaults=True).decode() for prompt in prompts
    )
    return digest(sorted(bodies))


def derive_prompt_set_name(config_directory: Path, path: Path) -> str:
    """Return the name of the prompt set in `path`, which is the same from any working directory.

    Inside `config_directory` it is the relative path. Outside, it is the file name with a digest of
    its directory.
    """
    path, config_directory = path.resolve(), config_directory.resolve()
    if path.is_relative_to(config_directory):
        name = path.relative_to(config_directory).as_posix()
        if name in (TRICKY_SET_NAME, IMPORTED_ANSWERS_SET_NAME):
            name = f"./{name}"
    else:
        name = f"{path.name} ({digest(str(path.parent))[:6]})"
    # The name is stored. `sanitize_text` would give another one for some paths that are not UTF-8.
    return os.fsencode(name).decode(errors="replace")


def save_prompt_set(
    transaction: Transaction,
    arena: StoredArena,
    name: str,
    prompts: Sequence[Prompt],
    languages: Mapping[str, str | None] | None = None,
) -> SavedPrompts:
    """Replace the contents of the set `name` with `prompts`, or append to the append-only set.

    If a removed prompt is now in no set, its results are invalidated, and the active runs on this
    set or on all sets are cancelled. `languages` is passed to `save_prompts`.
    """
    connection = transaction.connection
    advance_log(connection, arena.id)
    old_members = list_prompt_set_members(connection, arena.id, name)
    is_append_only = name == IMPORTED_ANSWERS_SET_NAME
    retained_members, replaced_members = (old_members, []) if is_append_only else ([], old_members)
    old_fields_by_prompt_id = {member.prompt_id: member.fields for member in replaced_members}
    saved = save_prompts(transaction, arena, prompts, old_fields_by_prompt_id, languages)

    fields_by_member = {
        (member.prompt_id, member.label): member.fields for member in retained_members
    }
    fields_by_member |= {
        (saved.prompt_id_by_key[prompt.key], prompt.id): _list_populated_fields(prompt)
        for prompt in prompts
    }
    members = [
        NewPromptSetMemberRow(prompt_id, label, fields)
        for (prompt_id, label), fields in fields_by_member.items()
    ]
    set_prompts = (
        load_prompts(connection, {member.prompt_id for member in members}).values()
        if is_append_only
        else prompts
    )
    upsert_prompt_set(connection, arena.id, name, hash_prompts(set_prompts), members)

    removed_ids = old_fields_by_prompt_id.keys() - set(saved.prompt_id_by_key.values())
    orphaned_ids = list_orphaned_prompt_ids(connection, removed_ids)
    orphaned_vote_count = _invalidate_prompt_results(transaction, arena, orphaned_ids)
    if orphaned_ids:
        for run in list_active_run_rows(connection, arena.id):
            if run.summary["prompt_set"] in (name, None):
                close_run(connection, run.id, "cancelled", transaction.now)
    return replace(saved, superseded_vote_count=saved.superseded_vote_count + orphaned_vote_count)


def save_prompts(
    transaction: Transaction,
    arena: StoredArena,
    prompts: Sequence[Prompt],
    old_fields_by_prompt_id: Mapping[int, Collection[str]] | None = None,
    languages: Mapping[str, str | None] | None = None,
) -> SavedPrompts:
    """Insert `prompts`, merging each into the stored prompt with the same key if there is one.

    A stored prompt takes the metadata that `prompts` populate, and keeps what other sources gave
    it. `old_fields_by_prompt_id` names the fields that this source populated before, which are
    cleared first. `languages` holds languages that are already detected, by first turn.
    """
    connection = transaction.connection
    advance_log(connection, arena.id)
    keys = [prompt.key for prompt in prompts]
    stored_by_key = load_prompts_by_keys(connection, arena.id, set(keys))
    merged_by_key = {
        key: _clear_fields(prompt, (old_fields_by_prompt_id or {}).get(prompt_id, ()))
        for key, (prompt_id, prompt) in stored_by_key.items()
    }
    for key, prompt in zip(keys, prompts, strict=True):
        merged_by_key[key] = _merge_prompts(merged_by_key.get(key, prompt), prompt)
    for key, prompt in merged_by_key.items():
        language = prompt.language or (languages or {}).get(prompt.turns[0])
        merged_by_key[key] = tag_prompt(replace(prompt, language=language), arena.settings)

    changed_criteria_ids = []
    new_category_by_prompt_id = {}
    for key, (prompt_id, old_prompt) in stored_by_key.items():
        if (prompt := merged_by_key[key]) == old_prompt:
            continue
        update_prompt(connection, prompt_id, prompt)
        if hash_criteria(prompt) != hash_criteria(old_prompt):
            changed_criteria_ids.append(prompt_id)
        if prompt.category != old_prompt.category:
            new_category_by_prompt_id[prompt_id] = prompt.category
    superseded_vote_count = _invalidate_prompt_results(transaction, arena, changed_criteria_ids)
    delete_grades(connection, changed_criteria_ids)
    recategorize_judge_votes(connection, arena.id, new_category_by_prompt_id, transaction.now)

    new_prompts = {key: prompt for key, prompt in merged_by_key.items() if key not in stored_by_key}
    prompt_id_by_key = {key: stored.prompt_id for key, stored in stored_by_key.items()}
    prompt_id_by_key |= insert_prompts(connection, arena.id, new_prompts)
    return SavedPrompts(prompt_id_by_key, len(new_prompts), superseded_vote_count)


def _list_populated_fields(prompt: Prompt) -> list[str]:
    return [name for name in _METADATA_FIELDS if getattr(prompt, name)]


def _clear_fields(prompt: Prompt, field_names: Collection[str]) -> Prompt:
    """Return `prompt` with the fields `field_names` reset to their defaults."""
    defaults = Prompt(prompt.turns)
    return replace(prompt, **{name: getattr(defaults, name) for name in field_names})


def _merge_prompts(old_prompt: Prompt, new_prompt: Prompt) -> Prompt:
    """Merge two prompts with the same key, preferring the metadata of `new_prompt`."""
    # A rule can check structured choices, but not the same options as text in a turn.
    base_prompt = new_prompt if new_prompt.choices or not old_prompt.choices else old_prompt
    metadata = {
        name: getattr(new_prompt, name) or getattr(old_prompt, name) for name in _METADATA_FIELDS
    }
    return replace(base_prompt, **metadata)


def _invalidate_prompt_results(
    transaction: Transaction, arena: StoredArena, prompt_ids: Collection[int]
) -> int:
    """Delete the scores and supersede the verdicts on `prompt_ids`, and return the vote count."""
    delete_scores(transaction.connection, prompt_ids)
    reason = "The prompt was changed or removed."
    return supersede_prompt_verdicts(
        transaction.connection, arena.id, prompt_ids, reason, transaction.now
    )
