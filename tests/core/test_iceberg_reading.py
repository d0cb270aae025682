"""Tables that PyIceberg wrote."""

import gzip
import json
import shutil
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyiceberg import transforms
from pyiceberg.types import DecimalType, DoubleType, IntegerType, LongType, StringType

from tests.support.errors import fails
from tests.support.iceberg_tables import Deleter, data_files, in_every_mode, local, register


def create(catalog, *batches, partition=None):
    table = catalog.create_table("tables.t", batches[0].schema)
    if partition:
        table.update_spec().add_field(*partition).commit()
    for rows in batches:
        table.append(rows)
    return table


def edited(table, change):
    metadata = json.loads(local(table.metadata_location).read_text())
    change(metadata)
    path = local(table.metadata_location).with_name("99999-edited.metadata.json")
    path.write_text(json.dumps(metadata))
    return path


def test_columns_are_matched_by_id(db, catalog):
    table = create(catalog, pa.table({"a": [1], "b": [2], "gone": ["old"], "s": [{"x": 1, "y": [{"p": 3}]}]}))
    table.update_schema().rename_column("a", "swap").delete_column("gone").rename_column("s.x", "z").commit()
    table.update_schema().rename_column("b", "a").add_column("gone", StringType()).commit()
    table.update_schema().rename_column("swap", "b").add_column(("s", "y", "element", "q"), LongType()).commit()
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT a, b, gone, s FROM t") == [(2, 1, None, {"z": 1, "y": [{"p": 3, "q": None}]})]
    assert in_every_mode(db, "SELECT a FROM t WHERE gone IS NULL AND t.s.z = 1") == [(2,)]


def test_promoted_types_read_old_files_and_old_bounds(db, catalog):
    old = {"i": pa.array([-5], pa.int32()), "f": pa.array([0.5], pa.float32()), "d": [Decimal("-1.5")]}
    table = create(catalog, pa.table(old), partition=("i", transforms.IdentityTransform()))
    with table.update_schema() as update:
        update.update_column("i", LongType()).update_column("f", DoubleType()).update_column("d", DecimalType(20, 1))
    table.append(pa.table({"i": [2**40], "f": [1e100], "d": pa.array([Decimal("1e18")], pa.decimal128(20, 1))}))
    register(db, table.metadata_location)
    for where in ("i < 0", "f < 1", "d < 0"):
        assert in_every_mode(db, f"SELECT * FROM t WHERE {where}") == [(-5, 0.5, Decimal("-1.5"))]
        assert db.sql(f"SELECT * FROM t WHERE {where}").profile["files_read"] == 1


@pytest.mark.parametrize(
    ("transform", "values"),
    [
        (transforms.BucketTransform(64), [1, 2, 3]),
        (transforms.BucketTransform(64), ["é", "b", ""]),
        (transforms.BucketTransform(64), [Decimal("-1.28"), Decimal("1.28"), Decimal("0.00")]),
        (transforms.BucketTransform(64), [date(1969, 1, 1), date(2020, 1, 1), date(2020, 1, 2)]),
        (transforms.TruncateTransform(10), [-1, 0, 10]),
        (transforms.TruncateTransform(2), ["abc", "ac", "b"]),
        (transforms.IdentityTransform(), [b"\0", b"\xff", b"a"]),
        (transforms.YearTransform(), [date(1980, 12, 31), date(1981, 1, 1), date(2020, 6, 1)]),
        (transforms.MonthTransform(), [datetime(2020, 1, 31, 23), datetime(2020, 2, 1), datetime(2021, 2, 1)]),
        (transforms.DayTransform(), [datetime(2020, 1, day, tzinfo=UTC) for day in (1, 2, 3)]),
        (transforms.HourTransform(), [datetime(2020, 1, 1, hour, 59) for hour in (1, 2, 3)]),
    ],
    ids=str,
)
def test_each_transform_prunes_without_column_bounds(db, catalog, transform, values):
    rows = pa.table({"v": [*values, None]})
    table = catalog.create_table("tables.t", rows.schema, properties={"write.metadata.metrics.default": "none"})
    table.update_spec().add_field("v", transform, "part").commit()
    table.append(rows)
    register(db, table.metadata_location)
    for value in [*values, None]:
        result = db.sql("SELECT v FROM t WHERE v = $1", [value]) if value is not None else None
        result = result or db.sql("SELECT v FROM t WHERE v IS NULL")
        assert (result.fetchall(), result.profile["files_read"]) == ([(value,)], 1)


def test_each_manifest_is_pruned_by_its_own_spec(db, catalog):
    table = create(catalog, pa.table({"id": [1, 2], "city": ["x", "y"]}))
    table.update_spec().add_identity("city").commit()
    table.append(pa.table({"id": [3, 4], "city": ["x", None]}))
    table.update_spec().remove_field("city").add_field("id", transforms.BucketTransform(4)).commit()
    table.append(pa.table({"id": [5, 6], "city": ["x", "y"]}))
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT id FROM t WHERE city = 'x' ORDER BY id") == [(1,), (3,), (5,)]
    assert in_every_mode(db, "SELECT city FROM t WHERE id = 4") == [(None,)]
    register(db, edited(table, lambda metadata: metadata["schemas"][0]["fields"].pop()))
    assert in_every_mode(db, "SELECT * FROM t WHERE id > 2 ORDER BY id") == [(3,), (4,), (5,), (6,)]


def test_an_unknown_transform_is_read_without_pruning(db, catalog):
    table = create(catalog, pa.table({"id": [1, 2]}), partition=("id", transforms.BucketTransform(64)))
    register(db, edited(table, lambda metadata: metadata["partition-specs"][1]["fields"][0].update(transform="zorder")))
    assert in_every_mode(db, "SELECT id FROM t WHERE id = 2") == [(2,)]


def test_an_initial_default_fills_old_files_and_passes_filters(db, catalog):
    table = create(catalog, pa.table({"id": [1]}))
    table.update_schema().add_column("c", StringType()).commit()
    table.append(pa.table({"id": [2, 3], "c": ["x", None]}))
    register(db, edited(table, lambda metadata: metadata["schemas"][-1]["fields"][1].update({"initial-default": "x"})))
    assert in_every_mode(db, "SELECT id FROM t WHERE c = 'x' ORDER BY id") == [(1,), (2,)]
    assert in_every_mode(db, "SELECT id FROM t WHERE c IS NULL") == [(3,)]


def test_defaults_of_nested_types(db, catalog):
    table = create(catalog, pa.table({"id": [1]}))
    nested = pa.struct({"s": pa.string(), "l": pa.list_(pa.binary()), "m": pa.map_(pa.string(), pa.int64())})
    table.update_schema().union_by_name(pa.schema({"c": nested})).commit()

    def set_defaults(metadata):
        column = metadata["schemas"][-1]["fields"][1]
        column["initial-default"] = {}
        defaults = [" it's, \\ {NULL} ", ["00FF27", None], {"keys": ["a=b"], "values": [1]}]
        for field, default in zip(column["type"]["fields"], defaults, strict=True):
            field["initial-default"] = default

    register(db, edited(table, set_defaults))
    expected = {"s": " it's, \\ {NULL} ", "l": [b"\0\xff'", None], "m": {"a=b": 1}}
    assert in_every_mode(db, "SELECT c FROM t") == [(expected,)]


def test_added_files_are_read_by_the_name_mapping(db, catalog, tmp_path):
    rows = pa.table({"id": [1], "tags": [[{"k": "v"}]]})
    pq.write_table(rows, tmp_path / "added.parquet")
    table = create(catalog, pa.table({"id": [2], "tags": [[{"k": "w"}]]}))
    table.add_files([f"file://{tmp_path}/added.parquet"])
    table.update_schema().rename_column("id", "key").commit()
    table.update_schema().add_column("id", IntegerType()).commit()
    mapping = [
        {"field-id": 1, "names": ["key", "id"]},
        *json.loads(table.properties["schema.name-mapping.default"])[1:2],
    ]
    table.transaction().set_properties({"schema.name-mapping.default": json.dumps(mapping)}).commit_transaction()
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT * FROM t ORDER BY key") == [(1, [{"k": "v"}], None), (2, [{"k": "w"}], None)]
    register(db, edited(table, lambda metadata: metadata["properties"].clear()))
    db.sql("SET hot_tier = off")
    with fails("XX001", "added.parquet", "no field ids"):
        db.sql("SELECT * FROM t").fetchall()


def test_bounds_are_not_trusted_for_a_column_that_lost_its_mapped_name(db, catalog, tmp_path):
    pq.write_table(pa.table({"a": [1]}), tmp_path / "added.parquet")
    table = catalog.create_table("tables.t", pa.schema({"a": pa.int64()}))
    table.add_files([f"file://{tmp_path}/added.parquet"])
    table.update_schema().rename_column("a", "b").commit()
    table.update_schema().add_column("a", LongType()).commit()
    register(db, table.metadata_location)
    assert in_every_mode(db, "SELECT count(*) FROM t WHERE b = 1") == [(0,)]
    assert in_every_mode(db, "SELECT count(*) FROM t WHERE b IS NULL") == [(1,)]


def test_a_tables_files_are_never_taken_for_plain_parquet(db, catalog):
    folder = local(create(catalog, pa.table({"id": [1]})).location())
    with fails("42809", "part of a table"):
        register(db, folder / "data")
    for path in folder.glob("metadata/*.json"):
        path.unlink()
    with fails("58P01", folder / "metadata"):
        register(db, folder)


def test_a_moved_table_never_reads_its_old_place(db, catalog, tmp_path):
    table = create(catalog, pa.table({"id": [1, 2]}))
    metadata = Deleter(table.metadata_location).positions({data_files(table)[0]: [0]})
    moved = tmp_path / "it's [moved] *%20"
    shutil.move(local(table.location()), moved)
    register(db, moved / "metadata" / metadata.name)
    assert in_every_mode(db, "SELECT * FROM t") == [(2,)]


def test_a_metadata_file_is_fixed_and_a_folder_is_followed(db, catalog):
    table = create(catalog, pa.table({"id": [1]}))
    register(db, table.metadata_location, "fixed")
    assert "may be uncommitted" in register(db, table.location()).notices[0]
    first = local(table.metadata_location)
    table.append(pa.table({"id": [2]}))
    assert db.sql("SELECT (SELECT count(*) FROM fixed), count(*) FROM t").fetchall() == [(1, 2)]
    first.with_name("v1.gz.metadata.json").write_bytes(gzip.compress(first.read_bytes()))
    first.with_name("version-hint.text").write_bytes(b"1\r\n")
    result = db.sql("SELECT count(*) FROM t")
    assert (result.fetchall(), result.notices) == ([(1,)], [])
    shutil.copy(local(table.metadata_location), first.with_name("v2.metadata.json"))
    assert db.sql("SELECT count(*) FROM t").fetchall() == [(2,)]


def test_a_later_format_version_is_refused(db, catalog):
    table = create(catalog, pa.table({"id": [1]}))
    with fails("0A000", "format version 4"):
        register(db, edited(table, lambda metadata: metadata.update({"format-version": 4})))


def test_position_deletes_count_rows_from_the_start_of_the_file(db, catalog):
    small = {"write.parquet.row-group-limit": "10000", "write.parquet.page-size-bytes": "1024"}
    table = catalog.create_table("tables.t", pa.schema({"id": pa.int64()}), properties=small)
    for start in (0, 100_000, 200_000):
        table.append(pa.table({"id": range(start, start + 100_000)}))
    first, _, third = data_files(table)
    register(db, Deleter(table.metadata_location).positions({first: [70_000, 100_000], third: [0, 99_999]}))
    assert in_every_mode(db, "SELECT id FROM t WHERE id BETWEEN 69999 AND 70001 ORDER BY id") == [(69999,), (70001,)]
    assert in_every_mode(db, "SELECT count(*) FROM t") == [(299_997,)]
    assert in_every_mode(db, "SELECT sum(id) FROM t") == [(sum(range(300_000)) - 70_000 - 200_000 - 299_999,)]


def test_deletion_vectors_share_a_file_and_replace_position_deletes(db, catalog):
    table = create(catalog, pa.table({"id": [1, 2, 3]}), pa.table({"id": [4, 5, 6]}))
    first, second = data_files(table)
    deleter = Deleter(table.metadata_location)
    deleter.positions({first: [0]})
    register(db, deleter.vectors({first: [1], second: [2]}))
    assert in_every_mode(db, "SELECT id FROM t ORDER BY id") == [(1,), (3,), (4,), (5,)]


def test_deletes_apply_only_to_older_data(db, catalog):
    table = create(catalog, pa.table({"id": [1, 2]}), pa.table({"id": [1, 2]}))
    deleter = Deleter(table.metadata_location)
    deleter.equality(pa.table({"id": [1]}), [1], sequence_number=2)
    register(db, deleter.positions({file: [1] for file in data_files(table)}, sequence_number=1))
    assert in_every_mode(db, "SELECT id FROM t ORDER BY id") == [(1,), (2,)]


def test_equality_deletes_match_null_with_null(db, catalog):
    deleter = Deleter(create(catalog, pa.table({"k": [1, 2, None]})).metadata_location)
    register(db, deleter.equality(pa.table({"k": [1]}), [1]))
    assert in_every_mode(db, "SELECT k FROM t ORDER BY k") == [(2,), (None,)]
    register(db, deleter.equality(pa.table({"k": pa.array([None], pa.int64())}), [1]))
    assert in_every_mode(db, "SELECT k FROM t") == [(2,)]
    assert in_every_mode(db, "SELECT count(*) FROM t WHERE k IS NULL") == [(0,)]


def test_equality_deletes_stay_in_their_partition_and_outlive_their_column(db, catalog):
    rows = pa.table({"k": [1, 2, 1], "p": ["a", "a", "b"]})
    table = create(catalog, rows, partition=("p", transforms.IdentityTransform()))
    table.update_schema().delete_column("k").commit()
    register(db, Deleter(table.metadata_location).equality(pa.table({"k": [1]}), [1], partition=["a"]))
    assert in_every_mode(db, "SELECT * FROM t ORDER BY p") == [("a",), ("b",)]
