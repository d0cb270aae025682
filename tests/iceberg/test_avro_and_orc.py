"""Avro and ORC files laid out as the specification's Appendix A says."""

import json
import struct
import zlib
from datetime import UTC, date, datetime, time
from decimal import Decimal
from uuid import UUID

import fastavro
import fastavro._write_py
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import orc

from tests.support.errors import fails
from tests.support.iceberg_tables import data_files, in_every_mode, register

_UUID = UUID("f79c3e09-677c-4bbd-a479-3f349cb785e7")
_VARIANT = {"metadata": b"\x01\x00\x00", "value": b"\x0c\x2a"}  # the integer 42


def avro_field(id_, name, type_):
    return {"name": name, "type": ["null", type_]} | ({"field-id": id_} if id_ else {})


def avro_record(name, *fields):
    return {"type": "record", "name": name, "fields": list(fields)}


def orc_field(id_, name, type_, **attributes):
    notes = {f"iceberg.{key.replace('_', '-')}": value for key, value in attributes.items()}
    return pa.field(name, type_, name != "key", notes | ({"iceberg.id": str(id_)} if id_ else {}))


def write_avro(path, fields, rows, **options):
    with path.open("wb") as file:
        fastavro.writer(file, avro_record("row", *fields), rows, **options)
    return path


def write_orc(path, fields, rows, **options):
    orc.write_table(pa.Table.from_pylist(rows, pa.schema(fields)), path, **options)
    return path


def write(path, columns, rows):
    """`columns` are (id, name, "long" or "string")."""
    if path.suffix == ".avro":
        return write_avro(path, [avro_field(*column) for column in columns], rows, sync_interval=1000)
    types = {"long": pa.int64(), "string": pa.string()}
    return write_orc(path, [orc_field(id_, name, types[type_]) for id_, name, type_ in columns], rows, stripe_size=1024)


def logical(type_, name, **more):
    return {"type": type_, "logicalType": name, **more}


def moment(unit, zoned):
    return logical("long", f"timestamp-{unit}") | {"adjust-to-utc": zoned}


_AVRO_UUID = logical("fixed", "uuid", size=16) | {"name": "u"}
_AVRO_WIDE = logical("fixed", "decimal", size=16, precision=38, scale=10) | {"name": "d"}
_AVRO_NARROW = logical("bytes", "decimal", precision=9, scale=2)
_LEAST, _BEFORE_1970 = Decimal("-" + "9" * 28 + "." + "9" * 10), datetime(1969, 12, 31, 0, 0, 0, 999_999)
# Iceberg type, Avro type, Arrow type and attributes in ORC, the stored value, and what is read if that differs.
_TYPES = [
    ("boolean", "boolean", pa.bool_(), {}, True, None),
    ("int", "int", pa.int32(), {}, -(2**31), None),
    ("long", "int", pa.int32(), {}, -7, None),
    ("float", "float", pa.float32(), {}, 0.5, None),
    ("double", "double", pa.float64(), {}, float("-inf"), None),
    ("string", "string", pa.string(), {}, "é\U0001f600", None),
    ("binary", "bytes", pa.binary(), {}, b"\0\xff", None),
    ("fixed[2]", {"type": "fixed", "name": "two", "size": 2}, pa.binary(), {"binary_type": "FIXED"}, b"\0\1", None),
    ("uuid", _AVRO_UUID, pa.binary(), {"binary_type": "UUID"}, _UUID.bytes, _UUID),
    ("decimal(38, 10)", _AVRO_WIDE, pa.decimal128(38, 10), {}, _LEAST, None),
    ("decimal(12, 2)", _AVRO_NARROW, pa.decimal128(9, 2), {}, Decimal("-1.28"), None),
    ("date", logical("int", "date"), pa.date32(), {}, date(1, 1, 1), None),
    ("time", logical("long", "time-micros"), pa.int64(), {"long_type": "TIME"}, 86_399_999_999, time.max),
    ("timestamp", moment("micros", False), pa.timestamp("us"), {}, -86_399_000_001, _BEFORE_1970),
    ("timestamptz", moment("micros", True), pa.timestamp("us", "UTC"), {}, 1, datetime(1970, 1, 1, 0, 0, 0, 1, UTC)),
    ("timestamp", logical("int", "date"), pa.date32(), {}, 1, datetime(1970, 1, 2)),
]  # fmt: skip


def typed_file(path, columns, row):
    """`columns` are (id, Avro type, Arrow type, ORC attributes). A second row is all NULL."""
    rows = [{"id": 1} | row, {"id": 2}]
    if path.suffix == ".avro":
        fields = [avro_field(id_, f"c{id_}", type_) for id_, type_, _, _ in columns]
        return write_avro(path, [*fields, avro_field(1, "id", "long")], rows)
    fields = [orc_field(id_, f"c{id_}", type_, **notes) for id_, _, type_, notes in columns]
    return write_orc(path, [*fields, orc_field(1, "id", pa.int64())], rows)


@pytest.fixture(params=["avro", "orc"])
def path(request, tmp_path):
    return tmp_path / f"file.{request.param}"


def test_primitive_types(db, table_with, path):
    numbered = list(enumerate(_TYPES, 2))
    table = table_with(*((id_, f"renamed{id_}", case[0]) for id_, case in numbered))
    typed_file(path, [(id_, *case[1:4]) for id_, case in numbered], {f"c{id_}": case[4] for id_, case in numbered})
    register(db, table.file(path, 2))
    nulls, values = [None] * len(_TYPES), [case[5] or case[4] for case in _TYPES]
    assert in_every_mode(db, "SELECT * FROM t ORDER BY id") == [(0, *nulls), (1, *values), (2, *nulls)]


def test_nanoseconds_are_kept(db, table_with, path):
    table = table_with((2, "plain", "timestamp_ns"), (3, "zoned", "timestamptz_ns"), (4, "nothing", "unknown"))
    columns = [
        (id_, moment("nanos", bool(zone)), pa.timestamp("ns", zone), {"timestamp_unit": "NANOS"})
        for id_, zone in ((2, None), (3, "UTC"))
    ]
    register(db, table.file(typed_file(path, columns, {"c2": 10**18 + 1, "c3": 10**18 + 999}), 2))
    rows = db.sql("SELECT plain, zoned, nothing FROM t WHERE id = 1").to_arrow()
    assert [column.cast(pa.int64())[0].as_py() for column in rows.columns] == [10**18 + 1, 10**18 + 999, None]


def test_times_beyond_the_range_of_nanoseconds(db, table_with, path):
    table = table_with((2, "t", "timestamp"), (3, "l", list_type(4, "timestamptz")), (5, "s", "string"))
    last, first = datetime(9999, 12, 31, 23, 59, 59, 999_999, UTC), datetime(1, 1, 1, 0, 0, 0, 5, UTC)
    times = {"type": "array", "items": ["null", moment("micros", True)], "element-id": 4}
    columns = [
        (2, moment("micros", False), pa.timestamp("us"), {}),
        (5, "string", pa.string(), {}),
        (3, times, pa.list_(orc_field(4, "item", pa.timestamp("us", "UTC"))), {}),
    ]
    register(db, table.file(typed_file(path, columns, {"c2": last, "c3": [first, None], "c5": "x"}), 2))
    expected = [(1, last.replace(tzinfo=None), [first, None], "x"), (2, None, None, None)]
    assert in_every_mode(db, "SELECT * FROM t WHERE id > 0 ORDER BY id") == expected


def list_type(id_, element):
    return {"type": "list", "element-id": id_, "element": element, "element-required": False}


def map_type(id_, key, value):
    return {"type": "map", "key-id": id_, "key": key, "value-id": id_ + 1, "value": value, "value-required": False}


def struct_type(*fields):
    return {"type": "struct", "fields": [{"id": i, "name": n, "type": t, "required": False} for i, n, t in fields]}


def test_nested_fields_are_matched_by_id(db, table_with, path):
    point = struct_type((11, "a", "uuid"), (10, "b", "long"), (12, "added", "int"))
    table = table_with(
        (2, "by_number", map_type(4, "int", list_type(6, point))), (3, "by_name", map_type(7, "string", "date"))
    )
    points = {
        "type": "array",
        "element-id": 6,
        "items": avro_record("p", avro_field(10, "a", "long"), avro_field(11, "b", _AVRO_UUID)),
    }
    pair = avro_record("kv", {"name": "key", "type": "int", "field-id": 4}, avro_field(5, "value", points))
    orc_point = pa.struct([orc_field(10, "a", pa.int64()), orc_field(11, "b", pa.binary(), binary_type="UUID")])
    orc_points = orc_field(5, "value", pa.list_(orc_field(6, "item", orc_point)))
    dates = {"type": "map", "values": logical("int", "date"), "key-id": 7, "value-id": 8}
    columns = [
        (2, logical("array", "map", items=pair), pa.map_(orc_field(4, "key", pa.int32()), orc_points), {}),
        (3, dates, pa.map_(orc_field(7, "key", pa.string()), orc_field(8, "value", pa.date32())), {}),
    ]
    row = {"c2": [{"key": 9, "value": [{"a": 5, "b": _UUID.bytes}]}, {"key": 8, "value": None}], "c3": {"k": 1}}
    register(db, table.file(typed_file(path, columns, row), 2))
    expected = ({9: [{"a": _UUID, "b": 5, "added": None}], 8: None}, {"k": date(1970, 1, 2)})
    assert in_every_mode(db, "SELECT by_number, by_name FROM t WHERE id > 0 ORDER BY id") == [expected, (None, None)]


@pytest.mark.parametrize("suffix", ["avro", "orc", "parquet"])
def test_variants_need_no_parquet_annotation(db, table_with, tmp_path, suffix):
    table, path = table_with((2, "v", "variant")), tmp_path / f"file.{suffix}"
    pair = pa.struct([pa.field(name, pa.binary(), False) for name in _VARIANT])
    if suffix == "parquet":
        schema = pa.schema(
            [
                pa.field(n, t, metadata={"PARQUET:field_id": i})
                for i, n, t in (("1", "id", pa.int64()), ("2", "v", pair))
            ]
        )
        pq.write_table(pa.table([[1, 2], [_VARIANT, None]], schema=schema), path, write_page_checksum=True)
    else:
        record = avro_record("v", *({"name": name, "type": "bytes"} for name in _VARIANT)) | {"logicalType": "variant"}
        typed_file(path, [(2, record, pair, {"struct_type": "VARIANT"})], {"c2": _VARIANT})
    register(db, table.file(path, 2))
    assert in_every_mode(db, "SELECT CAST(v AS integer) FROM t WHERE id > 0 ORDER BY id") == [(42,), (None,)]


def test_files_without_ids_need_the_name_mapping(db, table_with, path):
    table = table_with((2, "b", "string"))
    register(db, table.file(write(path, [(None, "was", "string"), (None, "id", "long")], [{"id": 1, "was": "x"}]), 1))
    with fails("XX001", path.name, "no field ids"):
        db.sql("SELECT * FROM t").fetchall()
    mapping = json.dumps([{"field-id": 1, "names": ["id"]}, {"field-id": 2, "names": ["b", "was"]}])
    register(db, table.edit(lambda metadata: metadata["properties"].update({"schema.name-mapping.default": mapping})))
    assert in_every_mode(db, "SELECT * FROM t ORDER BY id") == [(0, None), (1, "x")]


def test_delete_files_and_row_order(db, catalog, table_with, path):
    table, rows = table_with(), 150_000
    table.file(write(path, [(1, "id", "long")], [{"id": id_} for id_ in range(1, rows + 1)]), rows)
    [parquet] = data_files(catalog.load_table("tables.t"))
    places = [(parquet, 0), *((f"file://{path}", position) for position in (0, 70_000, rows - 1))]
    columns = [(2147483546, "file_path", "string"), (2147483545, "pos", "long")]
    table.file(write(path.with_stem("pos"), columns, [{"file_path": f, "pos": p} for f, p in places]), 4, content=1)
    keys = write(path.with_stem("keys"), [(1, "id", "long")], [{"id": 5}, {"id": 140_000}])
    register(db, table.file(keys, 2, content=2, equality_ids=[1]))
    missing = f"SELECT n FROM generate_series(0, {rows}) AS n EXCEPT SELECT id FROM t ORDER BY 1"
    assert in_every_mode(db, missing) == [(0,), (1,), (5,), (70_001,), (140_000,), (rows,)]


_PACKERS = {
    "snappy": lambda data: pa.compress(data, "snappy", asbytes=True) + zlib.crc32(data).to_bytes(4),
    "zstandard": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("codec", ["null", "deflate", "snappy", "zstandard", "bzip2", "xz"])
def test_avro_codecs(db, table_with, tmp_path, monkeypatch, codec):
    def pack(encoder, data, level):
        encoder.write_bytes(_PACKERS[codec](data))

    # fastavro has these two only with packages that Frazil does not need.
    if codec in _PACKERS:
        monkeypatch.setitem(fastavro._write_py.BLOCK_WRITERS, codec, pack)
    monkeypatch.setattr(fastavro, "writer", fastavro._write_py.writer)
    path = write_avro(
        tmp_path / "f.avro", [avro_field(1, "id", "long")], [{"id": n} for n in range(20_000)], codec=codec
    )
    register(db, table_with().file(path, 20_000))
    assert db.sql("SELECT sum(id) FROM t").fetchall() == [(sum(range(20_000)),)]


@pytest.mark.parametrize("codec", ["uncompressed", "zlib", "snappy", "lz4", "zstd"])
def test_orc_codecs(db, table_with, tmp_path, codec):
    path = write_orc(tmp_path / "f.orc", [orc_field(1, "id", pa.int64())], [{"id": 7}] * 999, compression=codec)
    register(db, table_with().file(path, 999))
    assert db.sql("SELECT sum(id) FROM t").fetchall() == [(6993,)]


@pytest.mark.parametrize("cut", ["header", "middle", "between blocks"])
def test_a_truncated_file_is_named(db, table_with, path, cut):
    data = write(path, [(1, "id", "long")], [{"id": id_} for id_ in range(5000)]).read_bytes()
    register(db, table_with().file(path, 5000))
    ends = {"header": 10, "middle": len(data) // 2, "between blocks": data.rfind(data[-16:], 0, -16) + 16}
    path.write_bytes(data[: ends[cut]])
    with fails("XX001", path):
        db.sql("SELECT sum(id) FROM t").fetchall()


def test_an_unknown_codec_is_named(db, table_with, path):
    if path.suffix == ".avro":
        data = write_avro(path, [avro_field(1, "id", "long")], [{"id": 1}], codec="bzip2").read_bytes()
        path.write_bytes(data.replace(b"bzip2", b"other"))
    else:
        data = write_orc(path, [orc_field(1, "id", pa.int64())], [{"id": 1}], compression="zstd").read_bytes()
        postscript = -1 - data[-1]
        path.write_bytes(data[:postscript] + data[postscript:].replace(b"\x10\x05", b"\x10\x06", 1))  # brotli
    register(db, table_with().file(path, 1))
    with fails("0A000", "codec", path):
        db.sql("SELECT sum(id) FROM t").fetchall()


@pytest.mark.parametrize("type_", ["geometry", "geography"])
def test_shapes_are_stored_as_wkb(db, table_with, path, type_):
    point = struct.pack("<bIdd", 1, 1, 30, 10)
    typed_file(path, [(2, "bytes", pa.binary(), {"binary_type": type_.upper()})], {"c2": point})
    register(db, table_with((2, "g", type_)).file(path, 2))
    assert in_every_mode(db, "SELECT g FROM t WHERE id > 0 ORDER BY id") == [("POINT (30 10)",), (None,)]
