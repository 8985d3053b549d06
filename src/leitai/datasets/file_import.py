"""Storing the prompts, answers and votes that were read from files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from leitai.core.notes import Note
from leitai.core.records import ImportedAnswer, Prompt
from leitai.datasets.answers import (
    attach_pending_answers,
    build_pending_answer_notes,
    import_answers,
)
from leitai.datasets.prompt_sets import (
    IMPORTED_ANSWERS_SET_NAME,
    derive_prompt_set_name,
    save_prompt_set,
)
from leitai.formats.contents import Contents
from leitai.runtime.catalog import StoredArena
from leitai.runtime.datastore import Datastore, Transaction
from leitai.votes.file_import import PreparedVotes, count_table_votes, import_votes


@dataclass(frozen=True)
class ImportSummary:
    """The numbers of votes, answers and prompts that were new, and notes for the user."""

    vote_count: int
    answer_count: int
    prompt_count: int
    notes: list[str]


def import_files(
    datastore: Datastore,
    config_directory: Path,
    arena: StoredArena,
    contents_by_path: Mapping[Path, Contents],
) -> ImportSummary:
    """Run `import_contents` in a new transaction, preparing the votes before it takes the lock."""
    prepared_votes = [
        PreparedVotes(datastore.catalog, table)
        for contents in contents_by_path.values()
        for table in contents.votes
    ]
    with datastore.begin_transaction() as transaction:
        return import_contents(
            transaction, config_directory, arena, contents_by_path, prepared_votes
        )


def import_contents(
    transaction: Transaction,
    config_directory: Path,
    arena: StoredArena,
    contents_by_path: Mapping[Path, Contents],
    prepared_votes: Sequence[PreparedVotes] = (),
) -> ImportSummary:
    """Store `contents_by_path`, which was read from files and directories, in `arena`.

    Prompt sets are named by their paths relative to `config_directory`. `prepared_votes`, if given,
    is imported in place of the vote tables that it was prepared from.
    """
    all_contents = contents_by_path.values()
    answers = _deduplicate_answers(
        answer for contents in all_contents for answer in contents.answers
    )
    # The files' prompt sets are saved last, so that their metadata overrides the answer files'.
    prompts_by_set_name = {
        IMPORTED_ANSWERS_SET_NAME: [
            answer.prompt for answer in answers if isinstance(answer.prompt, Prompt)
        ]
    } | {
        derive_prompt_set_name(config_directory, path): contents.prompts
        for path, contents in contents_by_path.items()
    }
    saved_sets = {
        name: save_prompt_set(transaction, arena, name, prompts)
        for name, prompts in prompts_by_set_name.items()
        if prompts
    }

    attach_pending_answers(transaction.connection, arena, saved_sets)
    answer_set = saved_sets.get(IMPORTED_ANSWERS_SET_NAME)
    prompt_id_by_key = answer_set.prompt_id_by_key if answer_set else {}
    answer_count = import_answers(transaction, arena, answers, prompt_id_by_key, saved_sets)

    vote_tables = [table for contents in all_contents for table in contents.votes]
    vote_count = sum(
        import_votes(transaction, arena, table) for table in prepared_votes or vote_tables
    )
    duplicate_vote_count = sum(map(count_table_votes, vote_tables)) - vote_count

    notes: list[str] = [note for contents in all_contents for note in contents.notes]
    for name, saved_set in saved_sets.items():
        notes += saved_set.build_notes(name)
    if answers or saved_sets:
        notes += build_pending_answer_notes(transaction.connection, arena)
    if vote_count and duplicate_vote_count:
        notes.append(
            Note(
                "Skipped {count:,} {count:vote|votes} that had already been imported.",
                code="votes_already_imported",
                count=duplicate_vote_count,
            )
        )
    prompt_count = sum(saved_set.added_count for saved_set in saved_sets.values())
    return ImportSummary(vote_count, answer_count, prompt_count, notes)


def _deduplicate_answers(answers: Iterable[ImportedAnswer]) -> list[ImportedAnswer]:
    """Return `answers` with one copy of any answer that several paths hold."""
    answer_by_key = {}
    for answer in answers:
        prompt_key = answer.prompt if isinstance(answer.prompt, str) else answer.prompt.key
        answer_by_key[answer.model, prompt_key, answer.sample, answer.answer.text] = answer
    return list(answer_by_key.values())
