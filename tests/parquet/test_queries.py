"""Plain Parquet through SQL."""

import datetime as dt
import uuid
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import frazil


@pytest.fixture
def root(tmp_path):
    (tmp_path / "files").mkdir()
    return tmp_path / "files"


def register(db, location):
    db.sql(f"CALL system.register_table('t', '{location}')")


def rows(db, sql):
    return [tuple(row) for row in db.sql(sql).fetchall()]


def test_extreme_values_come_back_whole(db, root):
    values = [
        pa.scalar(255, pa.uint8()),
        pa.scalar(2**32 - 1, pa.uint32()),
        pa.scalar(2**64 - 1, pa.uint64()),
        pa.scalar(65504.0).cast(pa.float16()),
        pa.scalar(dt.time(23, 59, 59, 999_000), pa.time32("ms")),
        pa.scalar(b"\0\xff\0", pa.binary(3)),
        pa.scalar(uuid.UUID(int=2**127 + 1), pa.uuid()),
        pa.scalar(None),
    ]
    pq.write_table(pa.table({f"c{n}": pa.array([v.as_py()], v.type) for n, v in enumerate(values)}), root / "a.parquet")
    register(db, root / "a.parquet")
    assert rows(db, "SELECT * FROM t") == [tuple(value.as_py() for value in values)]


def test_files_with_different_schemas(db, root):
    first = {"id": pa.array([1], pa.int8()), "n": [Decimal("1.25")], "s": [{"a": 1}], "gone": ["x"], "late": [None]}
    second = {"s": [{"b": "y", "a": 2}], "ID": [2**40], "n": pa.array([2**31 - 1], pa.int32()), "late": [[1]]}
    for name, columns in (("a", first), ("b", second)):
        pq.write_table(pa.table(columns), root / f"{name}.parquet")
    register(db, root)
    assert rows(db, "SELECT * FROM t ORDER BY id") == [
        (1, Decimal("1.25"), {"a": 1, "b": None}, "x", None),
        (2**40, Decimal(2**31 - 1), {"a": 2, "b": "y"}, None, [1]),
    ]


def test_a_time_that_nanoseconds_cannot_hold_fails_the_query(db, root):
    pq.write_table(pa.table({"ts": pa.array([1], pa.timestamp("ns"))}), root / "a.parquet")
    pq.write_table(pa.table({"ts": [dt.datetime(9999, 1, 1)]}), root / "b.parquet")
    register(db, root)
    with pytest.raises(frazil.Error):
        db.sql("SELECT * FROM t").to_arrow()


def test_partitions_are_columns_and_skip_files(db, root):
    table = pa.table({"id": [1, 2, 3], "day": [dt.date(2025, 1, 1), dt.date(2025, 1, 2), None], "city": ["a/b"] * 3})
    pq.write_to_dataset(table, root, partition_cols=["day", "city"])
    register(db, root)
    assert db.sql("SELECT * FROM t ORDER BY id").to_arrow().to_pylist() == table.to_pylist()
    result = db.sql("SELECT id FROM t WHERE day > DATE '2025-01-01'")
    assert [tuple(row) for row in result.fetchall()] == [(2,)]
    assert (result.profile["files_total"], result.profile["files_read"]) == (3, 1)


def test_an_overwritten_file_is_read_again(db, root):
    pq.write_table(pa.table({"id": [1]}), root / "a.parquet")
    register(db, root)
    db.sql("CALL system.warm('t')").fetchall()
    assert rows(db, "SELECT id FROM t") == [(1,)]
    pq.write_table(pa.table({"id": [2]}), root / "a.parquet")
    assert rows(db, "SELECT id FROM t") == [(2,)]
