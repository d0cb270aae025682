"""Iceberg tables with the types of version 3, which PyIceberg can't write, laid out as the specification describes."""

import json
import struct
import uuid
from datetime import date
from decimal import Decimal

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

from frazil.sql.library.variant.encoding import Scalar, Tag, encode, exact_number

JSON_NULL = Scalar(Tag.NULL)
_MAPS = {"null_value_counts": (110, "long"), "lower_bounds": (125, "bytes"), "upper_bounds": (128, "bytes")}
_BYTES = pa.binary()


def with_id(name, type_, id_):
    return pa.field(name, type_, metadata={"PARQUET:field_id": str(id_)})


def _avro(name, *fields):
    return {"type": "record", "name": name, "fields": [{"field-id": i, "name": n, "type": t} for i, n, t in fields]}


class Table:
    """`columns` are (id, name, type). The one partition field, if any, is (source id, transform)."""

    def __init__(self, folder, columns, partition=None):
        self._folder, self._columns, self._partition = folder, columns, partition
        (folder / "metadata").mkdir(parents=True)
        self._files = []

    def add(self, fields, rows, nulls=None, bounds=None, partition=None):
        """`nulls` and `bounds` are by field id, and each bound is a pair of encoded values. Returns the location."""
        path = self._folder / f"{len(self._files)}.parquet"
        columns = [pa.array(values, field.type) for field, values in zip(fields, zip(*rows, strict=True), strict=True)]
        pq.write_table(pa.table(columns, pa.schema(fields)), path, store_schema=False)
        maps = [nulls or {}, *({id_: pair[end] for id_, pair in (bounds or {}).items()} for end in (0, 1))]
        self._files.append(
            {"content": 0, "file_path": f"file://{path}", "file_format": "PARQUET", "partition": {"p": partition}}
            | {"record_count": len(rows), "file_size_in_bytes": path.stat().st_size}
            | {name: [{"key": k, "value": v} for k, v in m.items()] for name, m in zip(_MAPS, maps, strict=True)}
        )
        return f"file://{path}"

    def commit(self):
        """Returns the location of the metadata."""
        fields = [(134, "content", "int"), (100, "file_path", "string"), (101, "file_format", "string")]
        fields += [(102, "partition", _avro("r102", *[(1000, "p", ["null", "long"])] * bool(self._partition)))]
        fields += [(103, "record_count", "long"), (104, "file_size_in_bytes", "long")]
        for name, (id_, type_) in _MAPS.items():
            pair = _avro(f"{name}_pair", (id_ * 10, "key", "int"), (id_ * 10 + 1, "value", type_))
            fields.append((id_, name, {"type": "array", "logicalType": "map", "items": pair}))
        entry = _avro("manifest_entry", (0, "status", "int"), (2, "data_file", _avro("r2", *fields)))
        manifest = self._write(entry, [{"status": 1, "data_file": file} for file in self._files])
        listed = {501: ("manifest_length", manifest.stat().st_size), 502: ("partition_spec_id", 0)}
        listed |= {517: ("content", 0), 515: ("sequence_number", 1), 503: ("added_snapshot_id", 1)}
        listed |= {504: ("added_files_count", len(self._files)), 505: ("existing_files_count", 0)}
        schema = _avro(
            "manifest_file", (500, "manifest_path", "string"), *((i, n, "long") for i, (n, _) in listed.items())
        )
        listing = self._write(schema, [{"manifest_path": f"file://{manifest}", **dict(listed.values())}])
        spec = [
            {"source-id": s, "transform": t, "field-id": 1000, "name": "p"} for s, t in filter(None, [self._partition])
        ]
        snapshot = {"snapshot-id": 1, "sequence-number": 1, "timestamp-ms": 1, "manifest-list": f"file://{listing}"}
        metadata = {"format-version": 3, "table-uuid": str(uuid.uuid4()), "location": f"file://{self._folder}"}
        metadata |= {"schemas": [{"schema-id": 0, **struct_type(*self._columns)}], "current-schema-id": 0}
        metadata |= {"partition-specs": [{"spec-id": 0, "fields": spec}], "default-spec-id": 0}
        metadata |= {"snapshots": [snapshot], "current-snapshot-id": 1, "last-sequence-number": 1}
        metadata |= {"last-updated-ms": 1, "last-column-id": 99, "next-row-id": 0}
        location = self._folder / "metadata/v1.metadata.json"
        location.write_text(json.dumps(metadata))
        return f"file://{location}"

    def _write(self, schema, records):
        path = self._folder / f"metadata/{uuid.uuid4()}.avro"
        with path.open("wb") as file:
            fastavro.writer(file, schema, records)
        return path


def struct_type(*columns):
    return {"type": "struct", "fields": [{"id": i, "name": n, "type": t, "required": False} for i, n, t in columns]}


def variant(value):
    """A Python value as a tree to encode. None is a JSON null."""
    match value:
        case Scalar():
            return value
        case dict():
            return {key.encode(): variant(item) for key, item in value.items()}
        case list():
            return [variant(item) for item in value]
        case None | bool():
            return Scalar({None: Tag.NULL, True: Tag.TRUE, False: Tag.FALSE}[value])
        case int() | Decimal():
            return exact_number(Decimal(value))
        case float():
            return Scalar(Tag.DOUBLE, struct.pack("<d", value))
        case date():
            return Scalar(Tag.DATE, struct.pack("<i", (value - date(1970, 1, 1)).days))
        case bytes():
            return Scalar(Tag.BINARY, value)
    return Scalar(Tag.STRING, value.encode())


def variant_type(**shredded):
    """With the named members shredded as the given Arrow types."""
    members = [pa.field(n, pa.struct({"value": _BYTES, "typed_value": t}), False) for n, t in shredded.items()]
    typed = [("typed_value", pa.struct(members))] if members else []
    return pa.struct([pa.field("metadata", _BYTES, False), ("value", _BYTES), *typed])


def stored_variant(value, **shredded):
    """A cell of `variant_type(**shredded)`. None is NULL. A shredded member must not hold an object."""
    if value is None:
        return None
    if not shredded or not isinstance(value, dict):
        return _split(encode(variant(value)))
    typed = {name: {} for name in shredded}
    for name in shredded.keys() & value.keys():
        fits = type(value[name]) is {pa.int64(): int, pa.string(): str}[shredded[name]]
        typed[name] = {"typed_value": value[name]} if fits else {"value": _split(encode(variant(value[name])))["value"]}
    rest = {name: item for name, item in value.items() if name not in shredded}
    return _split(encode(variant(rest))) | ({} if rest else {"value": None}) | {"typed_value": typed}


def _split(encoded):
    names_start = 9 + 4 * int.from_bytes(encoded[1:5], "little")
    end = names_start + int.from_bytes(encoded[names_start - 4 : names_start], "little")
    return {"metadata": encoded[:end], "value": encoded[end:]}


def variant_bounds(values):
    """For each path whose values are of one type. Arrays are looked through."""
    found = {}

    def visit(value, path):
        if isinstance(value, dict):
            for name, item in value.items():
                visit(item, f"{path}['{name}']")
        if isinstance(value, list):
            for item in value:
                visit(item, path)
        elif value not in (None, JSON_NULL) and value == value:
            found.setdefault(path, []).append(value)

    for value in values:
        visit(value, "$")
    alike = {p: items for p, items in found.items() if len(set(map(type, items))) == 1 and type(items[0]) is not dict}
    return tuple(encode(variant({path: end(items) for path, items in alike.items()})) for end in (min, max))
