"""Metadata tables, against PyIceberg's `inspect`."""

from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest
from pyiceberg.transforms import HourTransform, MonthTransform

from frazil.catalog.tables import METADATA_TABLES
from tests.support.errors import fails
from tests.support.iceberg_tables import Deleter, data_files, register
from tests.support.warehouse import write_table


@pytest.fixture
def table(db, catalog):
    rows = pa.table(
        {
            "id": [1, 2, 3],
            "p": ["a", "a", None],
            "price": [Decimal("-1.5"), Decimal("2.5"), None],
            "day": [date(2020, 1, 2)] * 3,
        }
    )
    table = catalog.create_table("tables.t", rows.schema)
    table.update_spec().add_identity("p").commit()
    table.append(rows)
    table.manage_snapshots().create_tag(table.current_snapshot().snapshot_id, "first", 1000).commit()
    table.append(rows.slice(0, 1))
    table.delete("id = 2")
    register(db, table.metadata_location)
    return table


def plain(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=UTC)
    if isinstance(value, list):
        return sorted(map(plain, value), key=repr)
    return {name: plain(item) for name, item in sorted(value.items())} if isinstance(value, dict) else value


@pytest.mark.parametrize(
    "name",
    [
        "snapshots",
        "history",
        "refs",
        "files",
        "data_files",
        "all_data_files",
        "partitions",
        "manifests",
        "all_manifests",
    ],
)
def test_rows_are_those_of_pyiceberg(db, table, name):
    expected = getattr(table.inspect, name)()
    found = db.sql(f'SELECT * FROM "t${name}"').to_arrow()
    # PyIceberg leaves NULL bounds NULL, where Java spells them "null".
    columns = [column for column in expected.column_names if column != "partition_summaries"]
    assert [column for column in found.column_names if column in columns] == columns
    assert plain(found.select(columns).to_pylist()) == plain(expected.select(columns).to_pylist())


def test_entries_inherit_from_their_manifest(db, table):
    columns = ["status", "snapshot_id", "sequence_number", "file_sequence_number", "readable_metrics"]
    found = db.sql("SELECT * FROM public.t.entries").to_arrow()
    assert plain(found.select(columns).to_pylist()) == plain(table.inspect.entries().select(columns).to_pylist())


def test_the_metadata_log_ends_with_the_current_file(db, table):
    found = db.sql('SELECT * FROM "t$metadata_log_entries"').to_arrow().to_pylist()
    *past, current = table.inspect.metadata_log_entries().to_pylist()
    assert plain(found) == plain([*past, current | {"file": current["file"].removeprefix("file://")}])


def test_delete_files(db, catalog):
    table = write_table(catalog, "t", pa.table({"id": [1, 2, 3]}))
    [file], deleter = data_files(table), Deleter(table.metadata_location)
    deleter.equality(pa.table({"id": [1]}), [1])
    register(db, deleter.vectors({file: [0, 1]}))
    columns = "content, file_format, record_count, equality_ids, referenced_data_file"
    found = db.sql(f'SELECT {columns} FROM "t$delete_files" ORDER BY 1').fetchall()
    assert found == [(1, "PUFFIN", 2, None, file), (2, "PARQUET", 1, [1], None)]
    totals = 'SELECT record_count, position_delete_record_count, equality_delete_file_count FROM "t$partitions"'
    assert db.sql(totals).fetchall() == [(3, 2, 1)]


def test_partitions_of_every_spec_share_one_struct(db, catalog):
    rows = pa.table({"ts": [datetime(1969, 12, 31, 23, 30)], "u": pa.array([UUID(int=1).bytes], pa.binary(16))})
    table = catalog.create_table("tables.t", rows.schema)
    table.update_spec().add_field("ts", MonthTransform(), "month").commit()
    table.append(rows)
    table.update_spec().remove_field("month").add_field("ts", HourTransform(), "hour").add_identity("u").commit()
    table.append(rows)
    register(db, table.metadata_location)
    assert db.sql('SELECT x.partition FROM "t$partitions" AS x ORDER BY spec_id').fetchall() == [
        ({"month": -1, "hour": None, "u": None},),
        ({"month": None, "hour": -1, "u": UUID(int=1).bytes},),
    ]
    summaries = db.sql('SELECT partition_summaries FROM "t$manifests" ORDER BY partition_spec_id').fetchall()
    bounds = [[summary["lower_bound"] for summary in row] for (row,) in summaries]
    assert bounds == [["1969-12"], ["1969-12-31-23", "AAAAAAAAAAAAAAAAAAAAAQ=="]]


def test_nested_fields_have_readable_metrics_under_dotted_names(db, catalog):
    rows = pa.table({"S": [{"x": 1}], "s": [{"x": 2}]})
    register(db, write_table(catalog, "t", rows).metadata_location)
    [(metrics,)] = db.sql('SELECT readable_metrics FROM "t$files"').fetchall()
    assert {name: column["value_count"] for name, column in metrics.items()} == {"S.x": 1, "s.x_4": 1}


def test_time_travel(db, table):
    assert db.sql("""SELECT sum(record_count) FROM "t$files" VERSION AS OF 'first'""").fetchall() == [(3,)]
    with fails("0A000", '"snapshots"'):
        db.sql("""SELECT * FROM "t$snapshots" VERSION AS OF 'first'""")


def test_they_follow_commits_and_stay_out_of_the_hot_tier(db):
    db.sql("CREATE TABLE t (u uuid, a ARRAY<int>) PARTITIONED BY (u)")
    for name in METADATA_TABLES - {"metadata_log_entries"}:
        assert db.sql(f'SELECT * FROM "t${name}"').fetchall() == []
    db.sql("INSERT INTO t (u) VALUES ($1)", [UUID(int=5)])
    for _ in range(6):
        result = db.sql('SELECT (f.partition).u, ((readable_metrics).u).value_count FROM "t$files" AS f')
        assert (result.fetchall(), result.profile["hot_segments"]) == ([(UUID(int=5), 1)], 0)
