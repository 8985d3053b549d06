"""Listing, blocking and erasing voters."""

from dataclasses import dataclass
from typing import Final

import polars as pl

from leitai.core.errors import ConflictError, NotFoundError
from leitai.runtime.datastore import Datastore, Transaction
from leitai.store.catalog import increment_catalog_revision
from leitai.store.voters import (
    erase_voter_data,
    find_voter,
    has_voted,
    list_voters_by_keys,
    search_voter_keys_by_name,
    update_voter_row,
)
from leitai.votes.snapshots import ArenaSnapshot

MAX_LISTED_VOTERS: Final = 200


@dataclass(frozen=True)
class VoterEntry:
    """A voter, with their counts of all `votes` and of `excluded` ones.

    `judged` is the reason for which an admin or screening excluded all their votes.
    """

    key: str
    name: str | None
    votes: int
    excluded: int
    judged: str | None
    blocked: bool


def list_voter_entries(
    transaction: Transaction, snapshot: ArenaSnapshot, search: str = ""
) -> list[VoterEntry]:
    """Return the voters with the most votes. A non-empty `search` filters by key or name."""
    connection = transaction.connection
    votes = snapshot.get_votes_with_columns("voter", "excluded").drop_nulls("voter")
    if search:
        matching_keys = [
            search,
            transaction.catalog.compute_pseudonym(search),
            *search_voter_keys_by_name(connection, search),
        ]
        votes = votes.filter(pl.col("voter").cast(pl.String).is_in(matching_keys))
    counts = (
        votes.group_by("voter")
        .agg(votes=pl.len(), excluded=pl.col("excluded").count())
        .sort(-pl.col("votes").cast(pl.Int64), pl.col("voter").cast(pl.String))
        .head(MAX_LISTED_VOTERS)
    )
    voter_by_key = {
        voter.key: voter for voter in list_voters_by_keys(connection, list(counts["voter"]))
    }
    return [
        VoterEntry(
            key=key,
            name=voter_by_key[key].name if key in voter_by_key else None,
            votes=vote_count,
            excluded=excluded_count,
            judged=snapshot.exclusion_reason_by_voter.get(key),
            blocked=key in voter_by_key and voter_by_key[key].blocked,
        )
        for key, vote_count, excluded_count in counts.iter_rows()
    ]


def resolve_voter_key(transaction: Transaction, key_or_name: str) -> str:
    """Return the voter key for a key, a token's name, or a voter's name in imported votes."""
    connection = transaction.connection
    if find_voter(connection, key=key_or_name) or has_voted(connection, key_or_name):
        return key_or_name
    token_holder = find_voter(connection, identity=f"name:{key_or_name}")
    imported_key = transaction.catalog.compute_pseudonym(key_or_name)
    if token_holder and has_voted(connection, imported_key):
        raise ConflictError(
            "Two voters are named {name!r}: {token_holder_key} holds a token, and {imported_key} "
            "appears in imported or submitted votes. Specify one by its key.",
            code="ambiguous_voter_name",
            name=key_or_name,
            token_holder_key=token_holder.key,
            imported_key=imported_key,
        )
    return token_holder.key if token_holder else imported_key


def set_voter_blocked(transaction: Transaction, key_or_name: str, blocked: bool) -> None:
    """Block or unblock all tokens of one voter. Their votes are not affected."""
    voter_key = resolve_voter_key(transaction, key_or_name)
    if find_voter(transaction.connection, key=voter_key) is None:
        raise NotFoundError(
            "No voter {voter!r} has signed in to this site.",
            code="voter_never_signed_in",
            voter=key_or_name,
        )
    increment_catalog_revision(transaction.connection)
    update_voter_row(transaction.connection, voter_key, blocked=blocked)


def purge_voter(datastore: Datastore, key_or_name: str) -> None:
    """Erase a voter's text and identity from every arena, and from the database files."""
    with datastore.begin_transaction() as transaction:
        increment_catalog_revision(transaction.connection)
        voter_key = resolve_voter_key(transaction, key_or_name)
        if not erase_voter_data(transaction.connection, voter_key):
            raise NotFoundError(
                "There is no voter {voter!r}.", code="voter_not_found", voter=key_or_name
            )
    datastore.database.truncate_wal()
