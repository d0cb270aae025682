"""TPC-DS queries and data from the peer's tpcds extension, and their answers from the peer or from PostgreSQL.

The extension holds reference answers too, but `tpcds_answers()` fails in this release.
"""

import io
from pathlib import Path

import psycopg
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from tests.support.peer import start_peer
from tests.support.postgres import postgres_server
from tests.support.tpc import Reference, by_number, export_tables
from tests.support.worker import Worker

QUERY_NUMBERS = range(1, 100)

_POSTGRES_TYPES = {pa.int32(): "integer", pa.int64(): "bigint", pa.string(): "varchar", pa.date32(): "date"}
# Without these, several queries take PostgreSQL hours at scale 1.
_TUNING = """
    CREATE INDEX ON item (i_category);
    CREATE INDEX ON item (i_manufact);
    CREATE INDEX ON web_sales (ws_order_number);
    CREATE INDEX ON catalog_sales (cs_order_number);
    ANALYZE;
    SET work_mem = '256MB';
    SET enable_nestloop = off;
    SET max_parallel_workers_per_gather = 0;
    SET statement_timeout = '20min'
"""


def load_queries(peer: Worker) -> dict[int, str]:
    queries = by_number(peer, "SELECT query_nr, query FROM tpcds_queries()")
    assert list(queries) == list(QUERY_NUMBERS)
    return queries


def generate_data(peer: Worker, folder: Path, scale: float) -> None:
    peer.call("query", f"CALL dsdgen(sf = {scale})")
    export_tables(peer, folder)


def peer_reference(folder: Path, scale: float) -> Reference:
    with start_peer() as peer:
        generate_data(peer, folder, scale)
        queries = load_queries(peer)
        answers = {number: peer.call("query", sql) for number, sql in queries.items()}
    return Reference(folder, queries, answers, has_names=False)


def postgres_reference(peers: Reference) -> Reference:
    """PostgreSQL's answers to the same queries on the same data."""
    with postgres_server() as url, psycopg.connect(url, autocommit=True) as connection:
        for file in peers.folder.glob("*.parquet"):
            _load(connection, file)
        connection.execute(_TUNING)
        answers = {number: _as_table(connection.execute(sql)) for number, sql in peers.queries.items()}
    return Reference(peers.folder, peers.queries, answers)


def _load(connection: psycopg.Connection, path: Path) -> None:
    file = pq.ParquetFile(path)
    columns = ", ".join(f"{field.name} {_postgres_type(field.type)}" for field in file.schema_arrow)
    connection.execute(f"CREATE UNLOGGED TABLE {path.stem} ({columns})")
    with connection.cursor().copy(f"COPY {path.stem} FROM STDIN (FORMAT csv)") as copy:
        for batch in file.iter_batches():
            pyarrow.csv.write_csv(batch, text := io.BytesIO(), pyarrow.csv.WriteOptions(include_header=False))
            copy.write(text.getvalue())


def _postgres_type(type_: pa.DataType) -> str:
    return f"numeric({type_.precision}, {type_.scale})" if pa.types.is_decimal(type_) else _POSTGRES_TYPES[type_]


def _as_table(cursor: psycopg.Cursor) -> pa.Table:
    names = [column.name for column in cursor.description]
    columns = list(zip(*cursor.fetchall(), strict=True)) or [()] * len(names)
    return pa.table([pa.array(column) for column in columns], names=names)
