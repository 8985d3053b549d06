"""The vote log as Polars frames.

Fetching a million rows through a database driver takes seconds. Votes are immutable, so ranges of
them are also stored as Parquet in `vote_blocks`, and only the rows between blocks are fetched.
"""

import io
from collections.abc import Iterator
from typing import Final

import polars as pl
from sqlalchemy import Connection, func, select

from leitai.core.vote_table import VOTE_TABLE_SCHEMA
from leitai.store.database import build_upsert
from leitai.store.tables import arenas, vote_blocks, votes

VOTES_PER_BLOCK: Final = 20_000
_DTYPE_BY_SQL_TYPE: Final[dict[str, pl.DataType]] = {
    "Text": pl.String(),
    "Integer": pl.Int32(),
    "BigInteger": pl.Int64(),
    "Double": pl.Float64(),
}
_STORED_VOTE_SCHEMA: Final = {
    column.name: _DTYPE_BY_SQL_TYPE[type(column.type).__name__]
    for column in votes.c
    if column.name not in ("arena_id", "key")
}
VOTE_FRAME_SCHEMA: Final = {
    name: VOTE_TABLE_SCHEMA.get(name, dtype) for name, dtype in _STORED_VOTE_SCHEMA.items()
} | {"role": pl.Categorical()}


def read_vote_frame(
    connection: Connection, arena_id: int, after_position: int, last_position: int
) -> pl.DataFrame:
    """Return the votes in (`after_position`, `last_position`], before any amendment."""
    frames = list(_iter_vote_frames(connection, arena_id, after_position, last_position))
    frame = pl.concat(frames, how="diagonal") if frames else pl.DataFrame(schema=VOTE_FRAME_SCHEMA)
    return frame.select(
        name if name in frame.columns else pl.lit(None, dtype).alias(name)
        for name, dtype in VOTE_FRAME_SCHEMA.items()
    )


def insert_vote_block(connection: Connection, arena_id: int, block: pl.DataFrame) -> None:
    """Store `block`, a frame of consecutive votes, as Parquet."""
    buffer = io.BytesIO()
    _cast_vote_frame(block).write_parquet(buffer, compression="lz4", statistics=False)
    row = {
        "arena_id": arena_id,
        "first": block["position"][0],
        "last": block["position"][-1],
        "data": buffer.getvalue(),
    }
    connection.execute(build_upsert(connection, vote_blocks).on_conflict_do_nothing(), row)


def read_unwritten_block(connection: Connection, arena_id: int) -> pl.DataFrame | None:
    """Return the `VOTES_PER_BLOCK` votes after the last block, or None if there are fewer."""
    max_last = select(func.max(vote_blocks.c.last)).filter_by(arena_id=arena_id).scalar_subquery()
    query = select(func.coalesce(max_last, 0), arenas.c.log_length).where(arenas.c.id == arena_id)
    last_block_end, log_length = connection.execute(query).one()
    if log_length - last_block_end < VOTES_PER_BLOCK:
        return None
    return read_vote_frame(connection, arena_id, last_block_end, last_block_end + VOTES_PER_BLOCK)


def _iter_vote_frames(
    connection: Connection, arena_id: int, after_position: int, last_position: int
) -> Iterator[pl.DataFrame]:
    """Yield the votes in order: from blocks where they exist, and from rows in the gaps."""
    if after_position >= last_position:
        return
    blocks = connection.execute(
        select(vote_blocks.c.first, vote_blocks.c.last, vote_blocks.c.data)
        .filter_by(arena_id=arena_id)
        .where(vote_blocks.c.last > after_position, vote_blocks.c.first <= last_position)
        .order_by(vote_blocks.c.last)
    )
    for block_first, block_last, data in blocks:
        yield from _fetch_vote_frames(connection, arena_id, after_position, block_first - 1)
        after_position = max(after_position, block_first - 1)
        end_position = min(block_last, last_position)
        block = pl.read_parquet(data, parallel="none")
        yield block.slice(after_position + 1 - block_first, end_position - after_position)
        after_position = end_position
    yield from _fetch_vote_frames(connection, arena_id, after_position, last_position)


def _fetch_vote_frames(
    connection: Connection, arena_id: int, after_position: int, last_position: int
) -> Iterator[pl.DataFrame]:
    """Yield the votes from the `votes` table, at most `VOTES_PER_BLOCK` at a time."""
    for start in range(after_position, last_position, VOTES_PER_BLOCK):
        end = min(start + VOTES_PER_BLOCK, last_position)
        query = (
            select(*(votes.c[name] for name in _STORED_VOTE_SCHEMA))
            .where(votes.c.arena_id == arena_id, votes.c.position.between(start + 1, end))
            .order_by(votes.c.position)
        )
        columns = zip(*connection.execute(query).all(), strict=True)
        column_by_name = dict(zip(_STORED_VOTE_SCHEMA, columns, strict=True))
        yield _cast_vote_frame(pl.DataFrame(column_by_name, schema=_STORED_VOTE_SCHEMA))


def _cast_vote_frame(frame: pl.DataFrame) -> pl.DataFrame:
    """Cast `frame` to `VOTE_FRAME_SCHEMA`, dropping other columns and those that are all null."""
    return pl.DataFrame(
        column.cast(VOTE_FRAME_SCHEMA[column.name])
        for column in frame
        if column.name in VOTE_FRAME_SCHEMA and column.null_count() < frame.height
    )
