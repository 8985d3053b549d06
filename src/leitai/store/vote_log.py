"""Appends to the vote log, and lookups of single votes and of amendments.

Every change first updates its arena's row. That row lock is held until the commit, so positions
and revisions follow commit order, which a PostgreSQL sequence would not guarantee.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Final, Literal, NamedTuple

import polars as pl
from sqlalchemy import ColumnElement, Connection, bindparam, insert, select, update

from leitai.core.text import REPLACEMENT_CHARACTER
from leitai.core.votes import Role, Winner
from leitai.store.bulk import batch_values, insert_rows, upsert_rows
from leitai.store.tables import amendments, arenas, imports, vote_texts, votes
from leitai.store.vote_blocks import VOTES_PER_BLOCK, insert_vote_block

VOTE_TEXT_COLUMNS: Final = ("prompt", "response_a", "response_b")


@dataclass(frozen=True)
class LogHead:
    """The end of an arena's log: the position of its last vote, and its revision."""

    length: int
    revision: int


@dataclass(frozen=True)
class Amendment:
    """Sets `field` to `value` for the vote at `position`, or for all votes of `voter`."""

    value: str | None
    reason: str
    time: float
    position: int | None = None
    voter: str | None = None
    field: Literal["excluded", "category", "vouched", "weight", "selection_probability"] = (
        "excluded"
    )


class VoteRow(NamedTuple):
    """One vote as it was appended, before any amendment. `time` is Unix time in microseconds."""

    arena_id: int
    position: int
    version_a: int
    version_b: int
    winner: Winner
    battle_id: str | None
    voter: str | None
    role: Role | None
    time: int | None
    excluded: str | None


_ADVANCE_LOG: Final = (
    update(arenas)
    .where(arenas.c.id == bindparam("arena"))
    .values(log_length=arenas.c.log_length + bindparam("added"), revision=arenas.c.revision + 1)
    .returning(arenas.c.log_length, arenas.c.revision)
)
_SELECT_EXISTING_VOTE_KEYS: Final = select(votes.c.key).where(
    votes.c.arena_id == bindparam("arena"), votes.c.key.in_(bindparam("keys", expanding=True))
)
_SELECT_VOTE_ROWS: Final = select(*votes.c[VoteRow._fields])
_AMENDMENT_FRAME_SCHEMA: Final = {
    "position": pl.Int64,
    "voter": pl.String,
    "field": pl.String,
    "value": pl.String,
}


def get_log_head(connection: Connection, arena_id: int) -> LogHead:
    """Return the committed length and revision of the arena's log."""
    query = select(arenas.c.log_length, arenas.c.revision).where(arenas.c.id == arena_id)
    return LogHead(*connection.execute(query).one())


def advance_log(connection: Connection, arena_id: int, added_count: int = 0) -> LogHead:
    """Lock the log until the commit, increment its revision, and reserve `added_count` positions.

    The new revision invalidates the arena's cached leaderboards.
    """
    parameters = {"arena": arena_id, "added": added_count}
    return LogHead(*connection.execute(_ADVANCE_LOG, parameters).one())


def append_votes(
    connection: Connection, arena_id: int, rows: Sequence[Mapping[str, Any]]
) -> list[int | None]:
    """Append `rows`, whose keys are columns of the `votes` and `vote_texts` tables.

    Return each row's position, or None where its `key` was already in the log. Rows are mappings
    because most columns are absent from most votes, and absent columns are not sent.
    """
    log_length = advance_log(connection, arena_id).length
    keys = [row["key"] for row in rows if row.get("key") is not None]
    existing_keys: set[str] = set()
    for key_batch in batch_values(keys):
        existing_keys.update(
            connection.scalars(_SELECT_EXISTING_VOTE_KEYS, {"arena": arena_id, "keys": key_batch})
        )
    positions: list[int | None] = []
    new_rows: list[dict[str, Any]] = []
    for row in rows:
        if (key := row.get("key")) is not None:
            if key in existing_keys:
                positions.append(None)
                continue
            existing_keys.add(key)
        positions.append(log_length + len(new_rows) + 1)
        new_rows.append({**row, "arena_id": arena_id, "position": positions[-1]})
    rows_with_text = [
        row for row in new_rows if any(row.get(name) is not None for name in VOTE_TEXT_COLUMNS)
    ]
    for table, table_rows in ((votes, new_rows), (vote_texts, rows_with_text)):
        present_names = set().union(*table_rows)
        names = [column.name for column in table.c if column.name in present_names]
        insert_rows(connection, table, names, [tuple(map(row.get, names)) for row in table_rows])
    advance_log(connection, arena_id, len(new_rows))
    return positions


def append_vote_frame(connection: Connection, arena_id: int, frame: pl.DataFrame) -> None:
    """Append the votes in `frame`, which have no keys. This is `append_votes` for bulk imports."""
    last_position = advance_log(connection, arena_id, frame.height).length
    frame = frame.with_columns(
        arena_id=arena_id,
        position=pl.int_range(last_position - frame.height + 1, last_position + 1),
    )
    frame_by_table = {votes: frame}
    if text_names := [name for name in VOTE_TEXT_COLUMNS if name in frame.columns]:
        texts = pl.col(text_names)
        # The vectorized form of `sanitize_text`. A Polars string cannot hold a lone surrogate.
        frame_by_table[vote_texts] = frame.with_columns(
            texts.str.replace_all("\0", REPLACEMENT_CHARACTER, literal=True)
        ).filter(pl.any_horizontal(texts.is_not_null()))
    for table, table_frame in frame_by_table.items():
        names = [name for name in table_frame.columns if name in table.c]
        for chunk in table_frame.select(names).iter_slices(VOTES_PER_BLOCK):
            insert_rows(connection, table, names, chunk.rows())
    for block in frame.iter_slices(VOTES_PER_BLOCK):
        insert_vote_block(connection, arena_id, block)


def find_vote_by_key(connection: Connection, arena_id: int, key: str) -> VoteRow | None:
    """Return the vote with the idempotency key `key`, if the log has one."""
    query = _SELECT_VOTE_ROWS.where(votes.c.arena_id == arena_id, votes.c.key == key)
    row = connection.execute(query).first()
    return VoteRow._make(row) if row else None


def get_vote_by_position(connection: Connection, arena_id: int, position: int) -> VoteRow:
    """Return the vote at `position`, which must not exceed the log's length."""
    query = _SELECT_VOTE_ROWS.where(votes.c.arena_id == arena_id, votes.c.position == position)
    return VoteRow._make(connection.execute(query).one())


def list_trusted_human_votes(
    connection: Connection, arena_id: int, battle_id: str
) -> list[VoteRow]:
    """Return the human votes on `battle_id` whose role is not "voter", in log order."""
    query = _SELECT_VOTE_ROWS.where(
        votes.c.arena_id == arena_id,
        votes.c.battle_id == battle_id,
        votes.c.source.is_(None),
        votes.c.role.is_distinct_from("voter"),
    )
    # Sorted here, since ORDER BY could make SQLite scan the primary key instead of the index.
    return sorted(map(VoteRow._make, connection.execute(query)), key=lambda vote: vote.position)


def find_exclusion_reason(connection: Connection, vote: VoteRow) -> str | None:
    """Return the exclusion reason of `vote` after its amendments, ignoring those of its voter."""
    latest_amendment = connection.execute(
        select(amendments.c.value)
        .where(amendments.c.arena_id == vote.arena_id, amendments.c.position == vote.position)
        .where(amendments.c.field == "excluded")
        .order_by(amendments.c.revision.desc(), amendments.c.id.desc())
    ).first()
    reason: str | None = latest_amendment.value if latest_amendment else vote.excluded
    return reason


def append_amendments(connection: Connection, arena_id: int, changes: Iterable[Amendment]) -> None:
    """Append `changes` under one new revision. The revision advances even if there are none."""
    shared_columns = {"arena_id": arena_id, "revision": advance_log(connection, arena_id).revision}
    if rows := [asdict(change) | shared_columns for change in changes]:
        connection.execute(insert(amendments), rows)


def read_amendments(
    connection: Connection, arena_id: int, after_revision: int, last_revision: int
) -> pl.DataFrame:
    """Return all amendments in the revisions (`after_revision`, `last_revision`], oldest first."""
    return _read_amendment_frame(connection, arena_id, after_revision, last_revision)


def read_voter_amendments(
    connection: Connection, arena_id: int, last_revision: int
) -> pl.DataFrame:
    """Return the amendments to all of a voter's votes, up to `last_revision`, oldest first."""
    condition = amendments.c.position.is_(None)
    return _read_amendment_frame(connection, arena_id, 0, last_revision, condition)


def read_vote_amendments(
    connection: Connection,
    arena_id: int,
    last_revision: int,
    after_position: int,
    last_position: int,
) -> pl.DataFrame:
    """Return the amendments to the votes in (`after_position`, `last_position`], oldest first."""
    condition = amendments.c.position.between(after_position + 1, last_position)
    return _read_amendment_frame(connection, arena_id, 0, last_revision, condition)


def list_import_fingerprints(connection: Connection, arena_id: int, prefix: str) -> Sequence[str]:
    """Return the fingerprints of the arena's imported files that start with `prefix`."""
    query = select(imports.c.digest).filter_by(arena_id=arena_id)
    return connection.scalars(query.where(imports.c.digest.startswith(prefix))).all()


def insert_import_fingerprint(connection: Connection, arena_id: int, fingerprint: str) -> None:
    """Record that the file with `fingerprint` has been imported."""
    upsert_rows(connection, imports, [{"arena_id": arena_id, "digest": fingerprint}])


def _read_amendment_frame(
    connection: Connection,
    arena_id: int,
    after_revision: int,
    last_revision: int,
    *conditions: ColumnElement[bool],
) -> pl.DataFrame:
    query = (
        select(*amendments.c[*_AMENDMENT_FRAME_SCHEMA])
        .where(amendments.c.arena_id == arena_id)
        .where(amendments.c.revision.between(after_revision + 1, last_revision), *conditions)
        .order_by(amendments.c.revision, amendments.c.id)
    )
    rows = list(map(tuple, connection.execute(query)))
    return pl.DataFrame(rows, schema=_AMENDMENT_FRAME_SCHEMA, orient="row")
