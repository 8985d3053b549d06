"""Hash partitioning on disk, to group rows by a key with few of them in memory at a time."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Final

import polars as pl

ROWS_PER_PARTITION: Final = 25_000


@dataclass(frozen=True)
class DiskPartitions:
    """A re-iterable set of frames, each with all rows of its keys in their original order."""

    directory: Path
    schema: Mapping[str, pl.DataType]

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for path in sorted(self.directory.iterdir()):
            yield pl.read_csv(path, has_header=False, schema=dict(self.schema), glob=False)


@contextmanager
def partition_on_disk(
    batches: Iterable[pl.DataFrame],
    key: pl.Expr,
    schema: Mapping[str, pl.DataType],
    estimated_row_count: int,
) -> Iterator[DiskPartitions]:
    """Write the `schema` columns of `batches` to temporary files, partitioned by `key`."""
    partition_count = 1 + estimated_row_count // ROWS_PER_PARTITION
    partition_index = (key.hash() % partition_count).alias("partition")
    with tempfile.TemporaryDirectory(prefix="leitai-") as directory:
        for batch in batches:
            indexed_batch = batch.select(partition_index, *schema)
            for (index,), rows in indexed_batch.partition_by("partition", as_dict=True).items():
                with Path(directory, str(index)).open("ab") as file:
                    rows.drop("partition").write_csv(file, include_header=False)
        yield DiskPartitions(Path(directory), schema)
