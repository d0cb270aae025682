"""What TPC-H and TPC-DS share: the peer makes the data and has the queries, and PyIceberg writes the tables."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog import Catalog

from tests.support.answers import assert_same_answer
from tests.support.warehouse import load_parquet
from tests.support.worker import Worker


@dataclass(frozen=True)
class Reference:
    folder: Path  # Holds a Parquet file for each table.
    queries: dict[int, str]
    answers: dict[int, pa.Table]
    has_names: bool = True  # Whether the answers' columns are named as PostgreSQL names them.

    def check(self, number: int, actual: pa.Table) -> None:
        expected = self.answers[number]
        assert not self.has_names or actual.column_names == expected.column_names, f"got columns {actual.column_names}"
        assert_same_answer(self.queries[number], actual, expected)


def by_number(peer: Worker, sql: str) -> dict[int, str]:
    return dict(zip(*peer.call("query", sql).to_pydict().values(), strict=True))


def export_tables(peer: Worker, folder: Path) -> None:
    for table in peer.call("query", "SELECT table_name FROM duckdb_tables()").column(0).to_pylist():
        peer.call("query", f"COPY {table} TO '{folder / table}.parquet'")


def write_tables(catalog: Catalog, source: Path) -> dict[str, str]:
    """Loads a folder of Parquet files, and returns each table's metadata location."""
    return {file.stem: load_parquet(catalog, file).metadata_location for file in sorted(source.glob("*.parquet"))}
