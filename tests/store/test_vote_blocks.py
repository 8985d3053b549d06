"""Reading the vote log from Parquet blocks and from rows."""

import polars as pl
from sqlalchemy import delete, func, select

from leitai.formats.votes import read_votes
from leitai.runtime.site import open_site
from leitai.store.tables import vote_blocks
from leitai.store.vote_blocks import VOTES_PER_BLOCK, read_vote_frame
from leitai.store.vote_log import append_votes
from leitai.votes.file_import import import_votes
from leitai.votes.snapshots import write_parquet_blocks


def test_blocks_and_rows_give_the_same_votes_for_any_range(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    imported_votes = read_votes(
        pl.DataFrame(
            {"voter": [f"v{index % 7}" for index in range(VOTES_PER_BLOCK + 5)]}
        ).with_columns(
            model_a=pl.lit("x"),
            model_b=pl.lit("y"),
            winner=pl.lit("model_b"),
            time=pl.lit("2026-05-01"),
        )
    )
    row = {"version_a": 2, "version_b": 1, "winner": "tie", "weight": 0.5, "category": "法律"}
    with open_site() as site:
        arena = site.datastore.catalog.get_arena("main")
        with site.datastore.begin_transaction() as transaction:
            append_votes(transaction.connection, arena.id, [row] * 3)
            import_votes(transaction, arena, imported_votes)
            append_votes(transaction.connection, arena.id, [row] * (VOTES_PER_BLOCK + 2))
        write_parquet_blocks(site.datastore)

        log_length = 2 * VOTES_PER_BLOCK + 10
        ranges = [
            (0, log_length),
            (0, 0),
            (2, 5),
            (VOTES_PER_BLOCK, VOTES_PER_BLOCK + 9),
            (log_length - 3, log_length),
            (log_length - 1, log_length),
        ]
        with site.datastore.database.begin_transaction() as connection:
            assert connection.scalar(select(func.count()).select_from(vote_blocks)) == 3
            frames_from_blocks = [
                read_vote_frame(connection, arena.id, *bounds) for bounds in ranges
            ]
            connection.execute(delete(vote_blocks))
            for (after_position, last_position), votes in zip(
                ranges, frames_from_blocks, strict=True
            ):
                assert votes["position"].to_list() == list(
                    range(after_position + 1, last_position + 1)
                )
                frame_from_rows = read_vote_frame(
                    connection, arena.id, after_position, last_position
                )
                assert votes.schema == frame_from_rows.schema and votes.equals(frame_from_rows)
