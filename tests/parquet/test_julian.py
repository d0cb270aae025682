"""Files in Spark's old calendar. The expected values are those that Spark 4 reads from them."""

from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.delta.logs import Log, add, column, header
from tests.support.errors import fails
from tests.support.iceberg_tables import in_every_mode, register

_LEGACY = {"version": "3.5.0", "legacyDateTime": "", "legacyINT96": ""}
_DAYS = {
    -735_527: "0045-03-15 BC",
    -719_164: "0001-01-01",
    -682_947: "0100-02-28",
    -682_946: "0100-03-01",  # 29 February, which only the Julian calendar has
    -682_945: "0100-03-01",
    -141_428: "1582-10-04",
    -141_427: "1582-10-15",
    0: "1970-01-01",
}


def write(path, rows, notes, **options):
    with pq.ParquetWriter(path, pa.table(rows).schema, store_schema=False, **options) as writer:
        writer.write_table(pa.table(rows))
        writer.add_key_value_metadata({f"org.apache.spark.{key}": value for key, value in notes.items()})
    return path


def rewrites(lake):
    return [path for path in lake.glob("**/cache/**/*") if path.is_file() and path.read_bytes()[:4] == b"PAR1"]


@pytest.mark.parametrize("notes", [{"version": "2.4.8"}, _LEGACY])
def test_dates_keep_their_year_month_and_day(db, tmp_path, notes):
    days = pa.array([*_DAYS, None], pa.date32())
    nested = pa.ListArray.from_arrays(range(len(days) + 1), pa.StructArray.from_arrays([days], ["d"]))
    register(db, write(tmp_path / "f.parquet", {"n": range(len(days)), "d": days, "l": nested}, notes))
    rows = in_every_mode(db, "SELECT d::text, (l[1]).d::text FROM t ORDER BY n")
    assert rows == [(text, text) for text in (*_DAYS.values(), None)]
    db.sql("SET hot_tier = off")
    assert db.sql("SELECT n FROM t WHERE d = '0001-01-01'").fetchall() == [(1,)]


@pytest.mark.parametrize(
    ("notes", "int96", "hour", "expected"),
    [
        (_LEGACY, False, 0, "0001-01-01 00:00:00"),
        (_LEGACY | {"timeZone": "America/Los_Angeles"}, True, 8, "0001-01-01 07:52:58"),
        ({"version": "3.0.1"}, True, 0, "0001-01-01 00:00:00"),
        ({"version": "3.0.1"}, False, 0, "0001-12-30 00:00:00 BC"),
        ({"version": "3.5.0"}, True, 0, "0001-12-30 00:00:00 BC"),
    ],
)
def test_timestamps_keep_their_local_time(db, tmp_path, notes, int96, hour, expected):
    times = pa.array([(-719_164 * 24 + hour) * 3600 * 10**6, 1], pa.timestamp("us", "UTC"))
    path = write(tmp_path / "f.parquet", {"c": times}, notes, use_deprecated_int96_timestamps=int96)
    Log(tmp_path).commit(*header(column("c", "timestamp")), add(path.name, size=path.stat().st_size))
    register(db, tmp_path)
    rows = in_every_mode(db, "SELECT (c AT TIME ZONE 'UTC')::text FROM t ORDER BY t.c")
    assert rows == [(expected,), ("1970-01-01 00:00:00.000001",)]


def test_only_a_query_of_early_values_takes_the_slow_path(db, tmp_path):
    rows = {"early": pa.array([-719_164], pa.date32()), "d": [date(1600, 1, 1)], "c": pa.array([0], pa.timestamp("us"))}
    register(db, write(tmp_path / "f.parquet", rows, _LEGACY, use_deprecated_int96_timestamps=True))
    db.sql("SET hot_tier = off")
    assert db.sql("SELECT d::text, c::text FROM t").fetchall() == [("1600-01-01", "1970-01-01 00:00:00")]
    assert not rewrites(tmp_path)
    assert db.sql("SELECT early FROM t").fetchall() == [(date(1, 1, 1),)]
    assert len(rewrites(tmp_path)) == 1


def test_an_unknown_zone_is_refused(db, tmp_path):
    rows = {"c": pa.array([-(10**16)], pa.timestamp("us", "UTC"))}
    register(db, write(tmp_path / "f.parquet", rows, _LEGACY | {"timeZone": "Nowhere"}))
    with fails("0A000", "Nowhere", "f.parquet"):
        db.sql("SELECT c FROM t").fetchall()
