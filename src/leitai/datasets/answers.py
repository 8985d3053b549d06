"""Importing answers that were generated elsewhere, and attaching them to their prompts.

An answer file may refer to a prompt by its label, which is its id in a prompt set. Either may be
imported first: an answer whose label is unknown stays pending until a set brings that label.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Final

from sqlalchemy import Connection

from leitai.core.errors import ConflictError, InputError
from leitai.core.notes import Note
from leitai.core.records import Answer, ImportedAnswer
from leitai.providers.thinking import split_thinking
from leitai.runtime.catalog import StoredArena, load_catalog
from leitai.runtime.catalog_sync import ensure_version_ids
from leitai.runtime.datastore import Transaction
from leitai.store.answers import (
    NewAnswerRow,
    PendingAnswerRow,
    delete_pending_answers,
    insert_answers,
    insert_pending_answers,
    list_answers,
    list_pending_answers,
)
from leitai.store.battles import serialize_answer
from leitai.store.prompts import PromptSetMemberRow, list_prompt_set_members, load_prompts

_PROMPT_EXCERPT_CHARACTERS: Final = 60


@dataclass(frozen=True)
class _IncomingAnswer[P: (int, str)]:
    """A serialized answer that has no sample index yet."""

    prompt_reference: P
    """The prompt's database id or, if the prompt is not stored, its label."""
    version_id: int
    sampling: Mapping[str, Any]
    body: Any


def import_answers(
    transaction: Transaction,
    arena: StoredArena,
    answers: Sequence[ImportedAnswer],
    prompt_id_by_key: Mapping[str, int],
    preferred_set_names: Collection[str],
) -> int:
    """Store those of `answers` that are new, and return their number, including pending ones.

    `prompt_id_by_key` must hold every prompt that `answers` give in full. A label is looked up in
    the sets `preferred_set_names` first.
    """
    connection = transaction.connection
    version_id_by_model = ensure_version_ids(
        connection, transaction.catalog, {answer.model for answer in answers}, transaction.now
    )
    labels = {answer.prompt for answer in answers if isinstance(answer.prompt, str)}
    prompt_id_by_label = _resolve_prompt_labels(connection, arena, labels, preferred_set_names)
    resolved: list[_IncomingAnswer[int]] = []
    unresolved: list[_IncomingAnswer[str]] = []
    for answer in answers:
        body = serialize_answer(Answer(tuple(map(split_thinking, answer.answer.replies))))
        fields = version_id_by_model[answer.model], dict(answer.sampling), body
        if not isinstance(answer.prompt, str):
            resolved.append(_IncomingAnswer(prompt_id_by_key[answer.prompt.key], *fields))
        elif answer.prompt in prompt_id_by_label:
            resolved.append(_IncomingAnswer(prompt_id_by_label[answer.prompt], *fields))
        else:
            unresolved.append(_IncomingAnswer(answer.prompt, *fields))
    attached_count = _attach_answers(connection, resolved)
    return attached_count + _save_pending_answers(connection, arena, unresolved)


def attach_pending_answers(
    connection: Connection, arena: StoredArena, preferred_set_names: Collection[str]
) -> None:
    """Attach each pending answer whose label is now in a prompt set to that prompt.

    A label is looked up in the sets `preferred_set_names` first.
    """
    pending_rows = list_pending_answers(connection, arena.id)
    labels = {row.label for row in pending_rows}
    prompt_id_by_label = _resolve_prompt_labels(connection, arena, labels, preferred_set_names)
    resolved = [
        _IncomingAnswer(prompt_id_by_label[row.label], row.version_id, row.sampling, row.body)
        for row in pending_rows
        if row.label in prompt_id_by_label
    ]
    _attach_answers(connection, resolved)
    delete_pending_answers(connection, arena.id, prompt_id_by_label)


def build_pending_answer_notes(connection: Connection, arena: StoredArena) -> list[Note]:
    """Return a note on the arena's pending answers, or an empty list if it has none."""
    pending_rows = list_pending_answers(connection, arena.id)
    if not pending_rows:
        return []
    return [
        Note(
            "{count:,} {count:answer refers|answers refer} to prompts that are not stored yet, "
            "such as {label!r}. {count:It is|They are} kept until you import or run the prompt "
            "set.",
            code="answers_await_prompts",
            count=len(pending_rows),
            label=pending_rows[0].label,
        )
    ]


def _resolve_prompt_labels(
    connection: Connection,
    arena: StoredArena,
    labels: Collection[str],
    preferred_set_names: Collection[str],
) -> dict[str, int]:
    """Return the prompt id of each of `labels` that a set holds. An ambiguous one is an error."""
    members_by_label: dict[str, list[PromptSetMemberRow]] = defaultdict(list)
    for member in list_prompt_set_members(connection, arena.id) if labels else ():
        if member.label is not None and member.label in labels:
            members_by_label[member.label].append(member)
    prompt_id_by_label = {}
    for label, members in members_by_label.items():
        candidates = [
            member for member in members if member.set_name in preferred_set_names
        ] or members
        if len({member.prompt_id for member in candidates}) > 1:
            raise InputError(
                "Answers refer to the prompt id {label!r}, but several prompts have that id (in "
                "{prompt_sets}). Import the answers together with their own prompt set, whose ids "
                "must be unique.",
                code="ambiguous_prompt_label",
                label=label,
                prompt_sets=sorted({member.set_name for member in candidates}),
            )
        prompt_id_by_label[label] = candidates[0].prompt_id
    return prompt_id_by_label


def _attach_answers(connection: Connection, answers: Sequence[_IncomingAnswer[int]]) -> int:
    """Validate `answers` against their prompts, insert the new ones, and return their number."""
    prompt_by_id = load_prompts(connection, {answer.prompt_reference for answer in answers})

    def describe_prompt(prompt_id: int) -> str:
        prompt = prompt_by_id[prompt_id]
        return prompt.id or prompt.turns[0][:_PROMPT_EXCERPT_CHARACTERS]

    for answer in answers:
        reply_count = len(answer.body["replies"])
        turn_count = len(prompt_by_id[answer.prompt_reference].turns)
        if reply_count != turn_count:
            raise InputError(
                "Model {model!r} has {reply_count} {reply_count:reply|replies} to the prompt "
                "{prompt!r}, which has {turn_count} {turn_count:turn|turns}. Give one reply for "
                "each turn.",
                code="imported_reply_count_mismatch",
                model=_load_model_name(connection, answer.version_id),
                reply_count=reply_count,
                prompt=describe_prompt(answer.prompt_reference),
                turn_count=turn_count,
            )
    stored_bodies = {
        (row.prompt_id, row.version_id, row.sample): row.body
        for row in list_answers(connection, prompt_by_id)
    }
    rows = [
        NewAnswerRow(
            answer.prompt_reference,
            answer.version_id,
            sample,
            "import",
            answer.sampling,
            answer.body,
        )
        for answer, sample in _assign_samples(connection, answers, stored_bodies, describe_prompt)
    ]
    insert_answers(connection, rows)
    return len(rows)


def _save_pending_answers(
    connection: Connection, arena: StoredArena, answers: Sequence[_IncomingAnswer[str]]
) -> int:
    """Store those of `answers` that are not pending already, and return their number."""
    stored_bodies = {
        (row.label, row.version_id, row.sample): row.body
        for row in list_pending_answers(connection, arena.id)
    }
    rows = [
        PendingAnswerRow(
            arena.id,
            answer.prompt_reference,
            answer.version_id,
            sample,
            answer.sampling,
            answer.body,
        )
        for answer, sample in _assign_samples(connection, answers, stored_bodies, str)
    ]
    insert_pending_answers(connection, rows)
    return len(rows)


def _assign_samples[P: (int, str)](
    connection: Connection,
    answers: Sequence[_IncomingAnswer[P]],
    stored_bodies: Mapping[tuple[P, int, int], Any],
    describe_prompt: Callable[[P], str],
) -> list[tuple[_IncomingAnswer[P], int]]:
    """Return each of `answers` that is not stored yet, with the next free sample index.

    `stored_bodies` is keyed by prompt reference, version id and sample index. Further samples may
    be added to a model's stored answers to a prompt, but cannot replace them: unless `answers`
    repeats all the stored ones, a new one raises `ConflictError`.
    """
    unmatched_texts: dict[tuple[P, int], Counter[tuple[str, ...]]] = defaultdict(Counter)
    next_sample: dict[tuple[P, int], int] = defaultdict(int)
    for (prompt_reference, version_id, sample), body in stored_bodies.items():
        key = prompt_reference, version_id
        unmatched_texts[key][_get_reply_texts(body)] += 1
        next_sample[key] = max(next_sample[key], sample + 1)

    new_answers = []
    for answer in answers:
        key, texts = (answer.prompt_reference, answer.version_id), _get_reply_texts(answer.body)
        if unmatched_texts[key][texts]:
            unmatched_texts[key][texts] -= 1
        else:
            new_answers.append(answer)

    answers_with_samples = []
    for answer in new_answers:
        key = answer.prompt_reference, answer.version_id
        if unmatched_texts[key].total():
            raise ConflictError(
                "Model {model!r} already has another answer to the prompt {prompt!r}, so nothing "
                "was stored. Give the new answers a different model name or, if they are further "
                "samples, import the old and the new answers together.",
                code="imported_answer_conflict",
                model=_load_model_name(connection, answer.version_id),
                prompt=describe_prompt(answer.prompt_reference),
            )
        answers_with_samples.append((answer, next_sample[key]))
        next_sample[key] += 1
    return answers_with_samples


def _get_reply_texts(body: Any) -> tuple[str, ...]:
    return tuple(reply["text"] for reply in body["replies"])


def _load_model_name(connection: Connection, version_id: int) -> str:
    """Return the name of `version_id`, which may be newer than the cached catalog."""
    return load_catalog(connection).version_by_id[version_id].name
