"""Corners of the specification that PyIceberg does not write."""

import io
import json
import math
import re
from datetime import date, datetime
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg.transforms import BucketTransform
from pyiceberg.types import DecimalType, DoubleType, LongType

from tests.support.errors import fails
from tests.support.iceberg_tables import Deleter, in_every_mode, local, register
from tests.support.warehouse import write_table


def numbered(name, type_, id_):
    return pa.field(name, type_, metadata={"PARQUET:field_id": str(id_)})


def test_equality_deletes_on_struct_fields(db, catalog, tmp_path):
    people = [{"name": "a", "home": {"zip": 1}}, {"name": "a", "home": {"zip": 2}}, {"name": "b", "home": None}, None]
    table = write_table(catalog, "t", pa.table({"id": [1, 2, 3, 4], "who": people}))
    who, name, home, zip_ = (table.schema().find_field(f"who{p}").field_id for p in ("", ".name", ".home", ".home.zip"))
    key = pa.struct(
        [numbered("home", pa.struct([numbered("zip", pa.int64(), zip_)]), home), numbered("name", pa.string(), name)]
    )
    path = tmp_path / "keys.parquet"
    pq.write_table(pa.table([people[1:3]], schema=pa.schema([numbered("who", key, who)])), path)
    register(db, Deleter(table.metadata_location).file(path, 2, content=2, equality_ids=[name, zip_]))
    assert in_every_mode(db, "SELECT id FROM t ORDER BY id") == [(1,), (4,)]

    table.update_schema().delete_column("who.home").rename_column("who.name", "called").commit()
    register(db, Deleter(table.metadata_location).file(path, 2, content=2, equality_ids=[name, zip_]))
    db.sql("SET hot_tier = off")
    assert in_every_mode(db, "SELECT * FROM t ORDER BY id") == [(1, {"called": "a"}), (4, None)]


def test_equality_deletes_written_before_and_after_a_promotion(db, catalog):
    old = {"i": pa.int32(), "f": pa.float32(), "d": pa.decimal128(3, 1)}
    rows = pa.table({"i": [1, 2, 3], "f": [0.5, 1.5, 2.5], "d": [Decimal("0.1")] * 3}, pa.schema(old))
    table = write_table(catalog, "t", rows)
    with table.update_schema() as update:
        update.update_column("i", LongType()).update_column("f", DoubleType()).update_column("d", DecimalType(30, 1))
    deleter = Deleter(table.metadata_location)
    deleter.equality(rows.slice(0, 1), [1, 2, 3])
    register(db, deleter.equality(pa.table({"i": [2, 2**32 + 3]}), [1]))
    assert in_every_mode(db, "SELECT i FROM t") == [(3,)]


def test_equality_deletes_compare_floats_as_java_does(db, catalog):
    table = write_table(catalog, "t", pa.table({"id": [1, 2, 3, 4, 5], "x": [math.nan, 0.0, -0.0, 1.0, None]}))
    register(db, Deleter(table.metadata_location).equality(pa.table({"x": [-math.nan, -0.0]}), [2]))
    assert in_every_mode(db, "SELECT id FROM t ORDER BY id") == [(2,), (4,), (5,)]


def test_an_equality_delete_on_a_column_added_later_sees_its_default(db, table_with):
    table = table_with((2, "c", "string"))
    table.edit(lambda metadata: metadata["schemas"][0]["fields"][1].update({"initial-default": "x"}))
    register(db, table.equality(pa.table({"c": pa.array([None], pa.string())}), [2]))
    assert in_every_mode(db, "SELECT * FROM t") == [(0, "x")]
    register(db, table.equality(pa.table({"c": ["x"]}), [2]))
    assert in_every_mode(db, "SELECT * FROM t") == []


def test_an_equality_delete_on_no_known_column_is_an_error(db, table_with):
    register(db, table_with().equality(pa.table({"id": [0]}), [99]))
    with fails("XX001", "is not made of columns"):
        db.sql("SELECT * FROM t")


@pytest.mark.parametrize("promoted", ["timestamp", "timestamp_ns"])
def test_a_date_promoted_to_a_timestamp(db, catalog, promoted):
    table = write_table(catalog, "t", pa.table({"id": [1], "d": [date(1969, 12, 31)]}))
    table.append(pa.table({"id": [2], "d": [date(2020, 1, 2)]}))
    register(
        db, Deleter(table.metadata_location).edit(lambda json: json["schemas"][0]["fields"][1].update(type=promoted))
    )
    db.sql("SET timezone = 'Asia/Tokyo'")
    assert in_every_mode(db, "SELECT id FROM t WHERE d > '2020-01-01 12:00'") == [(2,)]
    assert in_every_mode(db, "SELECT id FROM t WHERE d = '1969-12-31 00:00'") == [(1,)]
    assert in_every_mode(db, "SELECT CAST(d AS timestamp) FROM t WHERE id = 2") == [(datetime(2020, 1, 2),)]


def test_unknown_is_always_null(db, table_with):
    inner = {"type": "struct", "fields": [{"id": 4, "name": "u", "type": "unknown", "required": False}]}
    register(db, table_with((2, "u", "unknown"), (3, "s", inner)).location)
    assert in_every_mode(db, "SELECT * FROM t WHERE u IS NULL") == [(0, None, None)]
    assert in_every_mode(db, "SELECT count(*) FROM t WHERE u IS NOT NULL") == [(0,)]


def test_version_1_may_list_its_manifests_in_the_snapshot(db, catalog):
    rows = pa.table({"id": [1, 2], "p": ["a", "b"]})
    table = catalog.create_table("tables.t", rows.schema, properties={"format-version": "1"})
    table.update_spec().add_identity("p").commit()
    table.append(rows)
    table.append(rows)

    def as_first_written(metadata):
        for snapshot in metadata["snapshots"]:
            with local(snapshot.pop("manifest-list")).open("rb") as file:
                snapshot["manifests"] = [manifest["manifest_path"] for manifest in fastavro.reader(file)]
            del snapshot["schema-id"], snapshot["summary"]
        metadata["schema"] = metadata.pop("schemas")[0]
        for key in ("current-schema-id", "refs", "table-uuid", "sort-orders"):
            del metadata[key]

    register(db, Deleter(table.metadata_location).edit(as_first_written))
    assert in_every_mode(db, "SELECT id FROM t WHERE p = 'b'") == [(2,), (2,)]
    assert in_every_mode(db, "SELECT count(*) FROM t") == [(4,)]


def test_a_transform_of_several_columns_prunes_nothing(db, catalog):
    rows = pa.table({"a": [1, 2], "b": [30, 40]})
    table = catalog.create_table("tables.t", rows.schema)
    table.update_spec().add_field("b", BucketTransform(1000)).commit()
    table.append(rows)

    def of_both(metadata):
        [field] = metadata["partition-specs"][1]["fields"]
        field["source-ids"] = [1, field.pop("source-id")]

    register(db, Deleter(table.metadata_location).edit(of_both))
    assert in_every_mode(db, "SELECT b FROM t WHERE a = 2") == [(40,)]


def test_version_4_is_refused_whatever_else_it_changes(db, tmp_path):
    (path := tmp_path / "v1.metadata.json").write_text('{"format-version": 4}')
    with fails("0A000", "format version 4"):
        register(db, path)


@pytest.mark.parametrize("page_index", [False, True])
def test_a_row_group_that_page_filters_empty_does_not_end_the_scan(db, table_with, tmp_path, page_index):
    rows, path = 10_000, tmp_path / "pages.parquet"
    a, b = [1] * rows + [0] * rows + [1], [0] * rows + [1] * rows + [1]
    schema = pa.schema([numbered(name, pa.int64(), id_) for id_, name in enumerate(("id", "a", "b"), 1)])
    data = pa.table([range(len(a)), a, b], schema=schema)
    pq.write_table(data, path, row_group_size=2 * rows, max_rows_per_page=1000, write_page_index=page_index)
    register(db, table_with((2, "a", "long"), (3, "b", "long")).file(path, len(a)))
    assert in_every_mode(db, "SELECT id FROM t WHERE a = 1 AND b = 1") == [(2 * rows,)]


def test_extremes_are_not_taken_from_truncated_bounds(db, catalog):
    value = bytes(range(40))
    register(db, write_table(catalog, "t", pa.table({"b": [value], "s": ["x" * 40]})).metadata_location)
    assert in_every_mode(db, "SELECT max(b), min(b), max(s), min(s) FROM t") == [(value, value, "x" * 40, "x" * 40)]


@pytest.mark.parametrize("as_java_writes", [False, True])
def test_fixed_partition_values_with_and_without_a_length(db, catalog, as_java_writes):
    codes = [b"\x06\x00\x01", b"abc"]
    rows = pa.table({"id": [1, 2], "code": pa.array(codes, pa.binary(3))})
    table = catalog.create_table("tables.t", rows.schema)
    table.update_spec().add_identity("code").commit()
    table.append(rows)
    if as_java_writes:
        [manifest] = (local(listed.manifest_path) for listed in table.current_snapshot().manifests(table.io))
        reader = fastavro.reader(io.BytesIO(manifest.read_bytes()))
        declared = reader.metadata["avro.schema"]
        actual = re.sub(r'\{[^{}]*"fixed"[^{}]*\}', '"bytes"', declared)
        fastavro.writer(written := io.BytesIO(), json.loads(actual), reader, metadata={"real.schema": declared})
        manifest.write_bytes(written.getvalue().replace(b"avro.schema", b"none.schema").replace(b"real.", b"avro."))
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT * FROM t ORDER BY id") == [(1, codes[0]), (2, codes[1])]


@pytest.mark.parametrize("change", [{"name": None}, {"id": "1"}, {"type": 7}])
def test_an_invalid_field_names_its_metadata_file(db, table_with, change):
    location = table_with().edit(lambda metadata: metadata["schemas"][0]["fields"][0].update(change))
    with fails("XX001", location):
        register(db, location)


def test_bounds_that_cross_skip_nothing(db, catalog):
    table = write_table(catalog, "t", pa.table({"s": ["a", "é"], "n": [1, 2]}))
    [path] = (local(manifest.manifest_path) for manifest in table.current_snapshot().manifests(table.io))
    reader = fastavro.reader(io.BytesIO(path.read_bytes()))
    [entry] = reader
    file = entry["data_file"]
    file["lower_bounds"], file["upper_bounds"] = file["upper_bounds"], file["lower_bounds"]
    with path.open("wb") as target:
        fastavro.writer(target, reader.writer_schema, [entry])
    register(db, table.metadata_location)
    for condition in ("s = 'a'", "s >= 'é'", "n < 2", "n <> 1"):
        assert in_every_mode(db, f"SELECT count(*) FROM t WHERE {condition}") == [(1,)]


def test_a_default_past_the_year_9999(db, table_with):
    table = table_with((2, "d", "date"))
    register(db, table.edit(lambda json: json["schemas"][0]["fields"][1].update({"initial-default": "+10000-01-02"})))
    assert in_every_mode(db, "SELECT d::text FROM t") == [("10000-01-02",)]


def test_equality_delete_on_a_float_partition_before_its_promotion(db, catalog):
    schema = pa.schema({"id": pa.int64(), "p": pa.float32()})
    table = catalog.create_table("tables.t", schema)
    table.update_spec().add_identity("p").commit()
    table.append(pa.table({"id": [1, 2], "p": [0.1, 0.1]}, schema))
    deleter = Deleter(table.metadata_location)
    deleter.equality(pa.table({"id": [1], "p": [0.1]}, schema), [1, 2], partition=[0.1])

    def promote(metadata):
        [old] = metadata["schemas"]
        metadata["schemas"].append(
            old | {"schema-id": 1, "fields": [old["fields"][0], old["fields"][1] | {"type": "double"}]}
        )
        metadata["current-schema-id"] = 1
        for snapshot in metadata["snapshots"]:
            snapshot["schema-id"] = 0

    register(db, deleter.edit(promote))
    latest = db.sql("SELECT snapshot_id FROM t.refs").fetchall()[0][0]
    for table in ("t", f"t VERSION AS OF {latest}"):
        assert in_every_mode(db, f"SELECT id FROM {table}") == [(2,)]
