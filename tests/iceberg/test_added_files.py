"""Files that were written for another kind of table, and then added to an Iceberg one."""

import json
from datetime import date

import pyarrow as pa
import pyarrow.parquet as pq
import pyorc

from tests.parquet.test_julian import write
from tests.support.iceberg_tables import Deleter, data_files, in_every_mode, local, register


def with_mapping(table, *names):
    mapping = json.dumps([{"field-id": id_, "names": [name]} for id_, name in enumerate(names, 1)])
    table.edit(lambda metadata: metadata["properties"].update({"schema.name-mapping.default": mapping}))
    return table


def test_equality_delete_on_a_dropped_partition_column_that_files_lack(db, catalog):
    table = catalog.create_table("tables.t", pa.schema({"id": pa.int64(), "p": pa.string()}))
    table.update_spec().add_identity("p").commit()
    table.append(pa.table({"id": [1, 2, 1], "p": ["a", "a", "b"]}))
    for path in map(local, data_files(table)):
        pq.write_table(pq.ParquetFile(path).read(["id"]), path)
    deleter = Deleter(table.metadata_location)
    deleter.equality(pa.table({"id": [1], "p": ["a"]}), [1, 2], partition=["a"])

    def drop(metadata):
        [schema] = metadata["schemas"]
        metadata["schemas"].append(schema | {"schema-id": 1, "fields": schema["fields"][:1]})
        metadata |= {"current-schema-id": 1, "default-spec-id": 0}

    register(db, deleter.edit(drop))
    assert in_every_mode(db, "SELECT * FROM t ORDER BY id") == [(1,), (2,)]


def test_orc_char_loses_its_padding(db, table_with, tmp_path):
    path, schema = tmp_path / "f.orc", "struct<m:map<int,array<int>>,c:char(4),s:string>"
    with path.open("wb") as file, pyorc.Writer(file, schema) as writer:
        writer.write(({1: [2]}, "é", "b "))
    table = with_mapping(table_with((2, "c", "string"), (3, "s", "string")), "id", "c", "s")
    register(db, table.file(path, 1))
    assert in_every_mode(db, "SELECT c, s FROM t WHERE id IS NULL") == [("é", "b ")]


def test_nanoseconds_with_no_zone_are_utc(db, table_with, tmp_path):
    pq.write_table(pa.table({"c": pa.array([1], pa.timestamp("ns"))}), path := tmp_path / "f.parquet")
    register(db, with_mapping(table_with((2, "c", "timestamptz_ns")), "id", "c").file(path, 1))
    db.sql("SET TimeZone = 'Asia/Tokyo'")
    assert in_every_mode(db, "SELECT c::text FROM t WHERE id IS NULL") == [("1970-01-01 09:00:00.000000001+09",)]


def test_dates_are_gregorian_whatever_the_footer_says(db, table_with, tmp_path):
    path = write(tmp_path / "f.parquet", {"c": [date(1000, 1, 6)]}, {"version": "2.4.8"})
    register(db, with_mapping(table_with((2, "c", "date")), "id", "c").file(path, 1))
    assert in_every_mode(db, "SELECT c FROM t WHERE id IS NULL") == [(date(1000, 1, 6),)]
