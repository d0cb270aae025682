"""TPC-H queries, data and reference answers, all from the peer's tpch extension.

The data must come from that extension too: its addresses and comments differ from tpchgen-cli's, and several of
its answers quote them.
"""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
from pyiceberg.catalog import Catalog

from tests.support.answers import assert_same_answer, parse_rows
from tests.support.peer import start_peer
from tests.support.warehouse import load_parquet
from tests.support.worker import Worker

TABLES = ("lineitem", "orders", "partsupp", "part", "customer", "supplier", "nation", "region")
QUERY_NUMBERS = range(1, 23)


@dataclass(frozen=True)
class Reference:
    folder: Path  # Holds a Parquet file for each table.
    queries: dict[int, str]
    answers: dict[int, pa.Table]

    def check(self, number: int, actual: pa.Table) -> None:
        assert actual.column_names == self.answers[number].column_names, f"got columns {actual.column_names}"
        assert_same_answer(self.queries[number], actual, self.answers[number])


def load_queries(peer: Worker) -> dict[int, str]:
    return _by_number(peer, "SELECT query_nr, query FROM tpch_queries()")


def generate_reference(folder: Path, scale: float) -> Reference:
    """The extension has answers for scales 0.01, 0.1 and 1."""
    with start_peer() as peer:
        peer.call("query", f"CALL dbgen(sf = {scale})")
        for table in TABLES:
            peer.call("query", f"COPY {table} TO '{folder / table}.parquet'")
        queries, answers = load_queries(peer), {}
        printed = _by_number(peer, f"SELECT query_nr, answer FROM tpch_answers() WHERE scale_factor = {scale}")
        for number in QUERY_NUMBERS:
            # The answers are text. The peer's own run gives their types, and proves that they fit this data.
            computed = peer.call("query", queries[number])
            header, *rows = (line.split("|") for line in printed[number].splitlines())
            answers[number] = parse_rows(rows, computed.rename_columns(header).schema)
            assert_same_answer(queries[number], computed, answers[number])
    return Reference(folder, queries, answers)


def write_tables(catalog: Catalog, source: Path) -> dict[str, str]:
    """Loads a folder of Parquet files, and returns each table's metadata location."""
    return {table: load_parquet(catalog, source / f"{table}.parquet").metadata_location for table in TABLES}


def _by_number(peer: Worker, sql: str) -> dict[int, str]:
    return dict(zip(*peer.call("query", sql).to_pydict().values(), strict=True))
