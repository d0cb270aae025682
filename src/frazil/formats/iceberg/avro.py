"""Reads Iceberg's Avro files by field id, with values left in their stored form."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import fastavro

from frazil.errors import corrupt
from frazil.storage.store import Storage

# Writers end a block once it reaches this size (Java, later), so only a file's last block is smaller.
_FULL_BLOCK = 16_000


@dataclass(frozen=True, slots=True)
class AvroFile:
    records: list[dict[str, Any]]
    schema: Any
    header: Mapping[str, str]
    size: int
    ends_like_whole: bool  # Avro has no trailer: a file cut between two blocks reads without an error


def read_avro(storage: Storage, location: str, names: Mapping[int, str]) -> AvroFile:
    """Fields are renamed by `names`, because their spelling differs between writers and versions."""
    data = storage.read(location)
    try:
        blocks: Any = fastavro.block_reader(io.BytesIO(data))
        schema = _prepare(blocks.writer_schema, names)
        parsed = fastavro.parse_schema(schema)
        records: list[Any] = []
        last_size = _FULL_BLOCK
        for block in blocks:
            body = block.bytes_
            records += (fastavro.schemaless_reader(body, parsed) for _ in range(block.num_records))
            last_size = body.tell()
    except Exception as error:  # Damaged bytes make fastavro and its codecs raise nearly anything.
        raise corrupt(location, str(error) or "unexpected end of file") from None
    return AvroFile(records, schema, blocks.metadata, len(data), last_size < _FULL_BLOCK)


def _prepare(schema: Any, names: Mapping[int, str]) -> Any:
    """Logical types are set aside: Python's dates can't hold every value, and converting is slow."""
    if isinstance(schema, list):
        return [_prepare(branch, names) for branch in schema]
    if not isinstance(schema, dict):
        return schema
    prepared = {key: value for key, value in schema.items() if key in ("type", "name", "size", "field-id")}
    prepared["type"] = _prepare(schema["type"], names)
    if "logicalType" in schema:
        prepared["logical"] = schema["logicalType"]
    if schema.get("field-id") in names:
        prepared["name"] = names[schema["field-id"]]
    for part in ("fields", "items", "values"):
        if part in schema:
            prepared[part] = _prepare(schema[part], names)
    return prepared


def write_avro(storage: Storage, location: str, schema: Any, records: list[Any], header: dict[str, str]) -> int:
    """Returns the size of the file."""
    buffer = io.BytesIO()
    fastavro.writer(buffer, schema, records, codec="deflate", metadata=header)
    storage.write(location, buffer.getvalue())
    return buffer.tell()
