"""INT96 values as Spark writes them, which for extreme times means with a negative day and time of day."""

import struct
from datetime import datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.iceberg_tables import register

_DAY, _JULIAN_EPOCH = 86_400 * 10**6, 2_440_588
_ORDINARY = [1_704_141_296_123_456, -1, 253_402_225_200_000_000]
_EXTREME = [9_089_380_393_200_000_000, 2**63 - 2, -(2**62), -(_JULIAN_EPOCH + 1) * _DAY]


def as_spark_writes(microseconds):
    julian = (microseconds + _JULIAN_EPOCH * _DAY + 2**63) % 2**64 - 2**63
    sign = -1 if julian < 0 else 1
    days, rest = divmod(abs(julian), _DAY)
    return struct.pack("<qi", sign * rest * 1000, sign * days)


@pytest.fixture
def location(tmp_path):
    values, path = [*_ORDINARY, *_EXTREME], tmp_path / "times.parquet"
    marks = [datetime(2001, 2, 3) + timedelta(seconds=n + 1) for n in range(len(values))]
    rows = pa.table({"n": range(len(marks) + 1), "t": [*marks, None], "l": [[{"t": t}] for t in marks] + [None]})
    plain = {"compression": "none", "write_statistics": False, "store_schema": False}
    pq.write_table(rows, path, use_deprecated_int96_timestamps=True, **plain)
    data = path.read_bytes()
    for mark, value in zip(rows["t"].cast(pa.int64()).to_pylist(), values, strict=False):
        data = data.replace(as_spark_writes(mark), as_spark_writes(value))
    path.write_bytes(data)
    return path


@pytest.mark.parametrize("first", ["SET hot_tier = off", "CALL system.warm('t')", "EXPLAIN ANALYZE SELECT * FROM t"])
def test_every_time_that_spark_can_write_comes_back(db, location, first):
    register(db, location)
    db.sql(first).fetchall()
    rows = db.sql("SELECT t.t, (l[1]).t FROM t ORDER BY n").to_arrow()
    for column in rows.columns:
        assert column.cast(pa.int64()).to_pylist() == [*_ORDINARY, *_EXTREME, None]
