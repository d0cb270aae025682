"""Avro data and delete files (the Iceberg specification's Appendix A)."""

import io
import json
from collections.abc import Iterator
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from frazil.errors import unsupported
from frazil.formats.foreign.avro_container import Container
from frazil.formats.foreign.fields import with_id, without_uuids

_BYTES_PER_BATCH = 256 * 1024  # each becomes up to a hundred bytes of Python objects
_PLAIN = {
    "null": pa.null(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "bytes": pa.binary(),
    "string": pa.string(),
    "enum": pa.string(),
}
_TIMES = {"date": pa.date32(), "time-millis": pa.time32("ms"), "time-micros": pa.time64("us")}
_UNITS = {"millis": "ms", "micros": "us", "nanos": "ns"}


def read_avro_rows(file: BinaryIO, size: int, location: str) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    container = Container(file, size, location)
    schema = json.loads(container.header["avro.schema"])
    row = _Types(location).of(schema)
    plain = without_uuids(row)
    batches = (
        pa.RecordBatch.from_struct_array(pa.array(rows, plain).cast(row)) for rows in _records(container, schema)
    )
    return pa.schema(row), batches


def _records(container: Container, schema: Any) -> Iterator[list[Any]]:
    parsed = fastavro.parse_schema(_stored(schema))
    rows, size = [], 0
    for count, data in container.blocks():
        block = io.BytesIO(data)
        for _ in range(count):
            start = block.tell()
            rows.append(fastavro.schemaless_reader(block, parsed))
            size += block.tell() - start + 1
            if size >= _BYTES_PER_BATCH:
                yield rows
                rows, size = [], 0
        if block.tell() != len(data):
            raise ValueError("its records don't fill its blocks")
    yield rows


def _stored(schema: Any) -> Any:
    """Without defaults, which go unused, and logical types, since Python's dates can't hold every value."""
    if isinstance(schema, list):
        return [_stored(part) for part in schema]
    if not isinstance(schema, dict):
        return schema
    dropped = ("default",) if schema.get("logicalType") == "decimal" else ("default", "logicalType")
    return {key: _stored(value) for key, value in schema.items() if key not in dropped}


class _Types:
    def __init__(self, location: str) -> None:
        self._location = location
        self._named: dict[str, pa.DataType] = {}

    def of(self, schema: Any, namespace: str = "") -> pa.DataType:
        if isinstance(schema, list):
            branches = [branch for branch in schema if branch != "null"] or ["null"]
            if len(branches) > 1:
                raise unsupported(f'the Avro union of several types in "{self._location}"')
            return self.of(branches[0], namespace)
        if isinstance(schema, str):
            for name, known in ((schema, _PLAIN), (f"{namespace}.{schema}", self._named), (schema, self._named)):
                if name in known:
                    return known[name]
            raise unsupported(f'the recursive or unknown Avro type "{schema}" in "{self._location}"')
        if "name" not in schema:
            return self._complex(schema, namespace)
        prefix, _, name = schema["name"].rpartition(".")
        namespace = prefix or schema.get("namespace", namespace) or ""
        type_ = self._named[f"{namespace}.{name}".lstrip(".")] = self._complex(schema, namespace)
        return type_

    def _complex(self, schema: dict[str, Any], namespace: str) -> pa.DataType:
        logical = schema.get("logicalType", "")
        if logical == "decimal":
            return pa.decimal128(schema["precision"], schema.get("scale", 0))
        if logical in _TIMES:
            return _TIMES[logical]
        if logical.startswith(("timestamp-", "local-timestamp-")):
            zoned = schema.get("adjust-to-utc", logical.startswith("timestamp")) in (True, "true")
            return pa.timestamp(_UNITS[logical.rpartition("-")[2]], "UTC" if zoned else None)
        match schema["type"]:
            case "record":
                fields = schema["fields"]
                return pa.struct([with_id(f["name"], self.of(f["type"], namespace), f.get("field-id")) for f in fields])
            case "array" if logical == "map":
                key, value = self.of(schema["items"], namespace)
                return pa.map_(key.with_nullable(False), value)
            case "array":
                return pa.list_(with_id("element", self.of(schema["items"], namespace), schema.get("element-id")))
            case "map":
                key = with_id("key", pa.string(), schema.get("key-id"), nullable=False)
                return pa.map_(key, with_id("value", self.of(schema["values"], namespace), schema.get("value-id")))
            case "fixed":
                return pa.uuid() if logical == "uuid" else pa.binary(schema["size"])
        return self.of(schema["type"], namespace)
