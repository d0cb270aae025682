"""The hot tier caches data: it follows appends and deletes, and losing it loses nothing."""

import random
import shutil
import time
from datetime import UTC, datetime

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import frazil
from tests.support.iceberg_tables import Deleter, data_files, in_every_mode, register
from tests.support.warehouse import write_table

TOTAL = "SELECT count(id), sum(id) FROM t"


def segments(tmp_path):
    return sorted((tmp_path / "lake/cache/hot").glob("*/*.duckdb"))


def answer(db, sql=TOTAL):
    result = db.sql(sql)
    return result.fetchall(), result.profile["hot_segments"], result.profile["bytes_read"] > 0


@pytest.fixture
def warm(db):
    db.sql("CREATE TABLE t PARTITIONED BY (p) AS SELECT n AS id, n % 40 AS p FROM generate_series(1, 4000) n")
    assert db.sql("CALL system.warm(table => 't')").fetchall()[0][:3] == (40, 40, 1)
    return db


def test_a_warm_table_reads_no_parquet_in_any_connection(warm, tmp_path):
    with frazil.connect(tmp_path / "lake") as other:
        assert answer(warm) == answer(other) == ([(4000, 8_002_000)], 1, False)
    warm.sql("SET hot_tier = off")
    assert answer(warm) == ([(4000, 8_002_000)], 0, True)


@pytest.mark.parametrize("wanted", [[3], [3, 4, 9], list(range(0, 40, 2))])
def test_pruned_files_are_left_out_of_a_segment(warm, wanted):
    rows = in_every_mode(warm, f"{TOTAL} WHERE p IN ({', '.join(map(str, wanted))})")
    assert rows == [(100 * len(wanted), sum(n for n in range(1, 4001) if n % 40 in wanted))]


def test_an_append_is_read_beside_the_segment_and_small_segments_are_merged(warm, tmp_path):
    warm.sql("INSERT INTO t VALUES (1, 1)")
    assert answer(warm) == ([(4001, 8_002_001)], 1, True)
    for _ in range(9):
        warm.sql("INSERT INTO t VALUES (1, 1); CALL system.warm('t')")
    assert len(segments(tmp_path)) <= 5
    assert answer(warm) == ([(4010, 8_002_010)], len(segments(tmp_path)), False)


def test_deletes_and_dropped_files_cost_a_mask_and_no_rebuild(db, catalog, tmp_path):
    table = catalog.create_table("tables.t", pa.schema({"id": pa.int64()}))
    for ids in ([1, 2], [10, 20], [100, 200]):
        table.append(pa.table({"id": ids}))
    register(db, table.metadata_location)
    db.sql("CALL system.warm('t')")
    built = segments(tmp_path)
    table.delete("id = 10 or id = 20")
    register(db, Deleter(table.metadata_location).vectors({data_files(table)[-1]: [0]}))
    assert answer(db, "SELECT id FROM t ORDER BY id") == ([(1,), (2,), (200,)], 1, False)
    assert segments(tmp_path) == built


@pytest.fixture
def versions(catalog):
    """Ids 0 to 999: whole, without the first 100, and without the first 101."""
    table = write_table(catalog, "t", pa.table({"id": range(1000)}))
    [file], deleter = data_files(table), Deleter(table.metadata_location)
    return table.metadata_location, deleter.positions({file: range(100)}), deleter.positions({file: [100, 5000]})


def test_a_segment_without_deleted_rows_serves_only_versions_that_lack_them(db, versions, tmp_path):
    whole, fewer, fewest = versions
    register(db, fewer)
    db.sql("CALL system.warm('t')")
    assert answer(db) == ([(900, sum(range(100, 1000)))], 1, False)
    built = segments(tmp_path)
    register(db, fewest)
    db.sql("CALL system.warm('t')")
    assert (answer(db), segments(tmp_path)) == (([(899, sum(range(101, 1000)))], 1, False), built)
    register(db, whole)
    assert answer(db) == ([(1000, sum(range(1000)))], 0, True)
    db.sql("CALL system.warm('t')")
    assert answer(db) == ([(1000, sum(range(1000)))], 1, False)


def test_warming_again_replaces_a_heavy_mask(db, versions, tmp_path):
    built = []
    for version in versions[:2]:
        register(db, version)
        db.sql("CALL system.warm('t')")
        [segment] = segments(tmp_path)
        built.append(segment)
    assert built[0] != built[1]
    assert answer(db) == ([(900, sum(range(100, 1000)))], 1, False)


def test_a_table_that_is_scanned_repeatedly_turns_hot_by_itself(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 4000) n; SET hot_tier = off")
    for _ in range(5):
        answer(db)
    db.sql("RESET hot_tier")
    assert [answer(db)[1] for _ in range(3)] == [0, 0, 0]
    deadline = time.monotonic() + 60
    while not answer(db)[1] and time.monotonic() < deadline:
        time.sleep(0.02)
    assert answer(db) == ([(4000, 8_002_000)], 1, False)


def overwrite_the_middle(path):
    content = bytearray(path.read_bytes())
    content[20_000:] = random.Random(0).randbytes(len(content) - 20_000)
    path.write_bytes(content)


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: shutil.rmtree(path.parents[2]),
        lambda path: path.write_bytes(b""),
        lambda path: path.write_bytes(path.read_bytes()[:100_000]),
        lambda path: path.with_suffix(".json").write_text("{"),
        overwrite_the_middle,
    ],
)
def test_a_lost_or_damaged_segment_is_passed_over_and_rebuilt(warm, tmp_path, damage):
    damage(segments(tmp_path)[0])
    with frazil.connect(tmp_path / "lake") as db:
        assert answer(db) == ([(4000, 8_002_000)], 0, True)
        db.sql("CALL system.warm('t')")
        assert answer(db) == ([(4000, 8_002_000)], 1, False)


def test_a_damaged_block_deep_in_a_segment_is_passed_over(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT n AS id, md5(n::text) AS s FROM generate_series(1, 200000) n")
    sql = "SELECT max(s), sum(id) FROM t"
    expected = db.sql(sql).fetchall()
    db.sql("CALL system.warm('t')")
    with segments(tmp_path)[0].open("r+b") as file:
        file.seek(1_500_000)
        file.write(b"damage")
    assert answer(db, sql) == (expected, 0, True)


def test_a_segment_can_be_evicted_under_its_reader(db, tmp_path):
    db.sql("CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 5000000) n; CALL system.warm('t')")
    result = db.sql("SELECT id FROM t")
    segments(tmp_path)[0].unlink()
    assert (result.to_arrow().num_rows, result.profile["hot_segments"]) == (5_000_000, 1)


def test_the_least_recently_used_segment_makes_room(tmp_path):
    with frazil.connect(tmp_path / "lake", hot_tier_size="0.7MB") as db:
        for name in "tuv":
            db.sql(f"CREATE TABLE {name} AS SELECT 1 AS id")
        for sql in ("CALL system.warm('t')", "CALL system.warm('u')", TOTAL, "CALL system.warm('v')"):
            time.sleep(0.1)
            db.sql(sql).fetchall()
        assert [answer(db, f"SELECT id FROM {name}")[1] for name in "tuv"] == [1, 0, 1]
        db.sql("CREATE TABLE big AS SELECT md5(n::text) FROM generate_series(1, 200000) n")
        assert db.sql("CALL system.warm('big')").notices == ["only 0 of 1 files fit in hot_tier_size"]
    assert sum(path.stat().st_size for path in segments(tmp_path)) <= 700_000


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_int96_timestamps_mean_the_same_in_every_zone_hot_or_not(db, tmp_path, zone):
    at = datetime(9999, 12, 30, 1, tzinfo=UTC)
    rows = pa.table({"at": [at], "s": [{"all": [at, None], "n": 1}]})
    for mode in ("error", "append"):
        deltalake.write_deltalake(tmp_path / "delta", rows, mode=mode)
    pq.write_table(rows, next((tmp_path / "delta").glob("*.parquet")), use_deprecated_int96_timestamps=True)
    register(db, tmp_path / "delta")
    db.sql(f"SET timezone = '{zone}'")
    assert in_every_mode(db, "SELECT * FROM t") == [(at, {"all": [at, None], "n": 1})] * 2
