"""Iceberg's Avro container files."""

import io
import json
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import fastavro

from frazil.errors import Error, corrupt
from frazil.formats.foreign.avro_container import Container
from frazil.formats.iceberg.avro_decoder import Decoder
from frazil.storage.store import Storage

# Writers end a block once it reaches this size (Java, later), so only a file's last block is smaller.
_FULL_BLOCK = 16_000


@dataclass(frozen=True, slots=True)
class AvroFile:
    records: list[dict[str, Any]]
    data: bytes  # what the positions in metric maps refer to
    schema: Any
    header: Mapping[str, str]
    size: int
    ends_like_whole: bool  # Avro has no trailer: a file cut between two blocks reads without an error


def read_avro(storage: Storage, location: str, names: Mapping[int, str], whole_maps: bool = False) -> AvroFile:
    """Fields are renamed by `names`, because their spelling differs between writers and versions."""
    stored = storage.read(location)
    try:
        container = Container(io.BytesIO(stored), len(stored), location)
        schema, blocks = json.loads(container.header["avro.schema"]), list(container.blocks())
        data = b"".join(body for _, body in blocks)
        count = sum(count for count, _ in blocks)
        # Against Avro's rules, Java puts a length before a partition value of type fixed. That form is tried first,
        # since its lengths make it the harder one to match by chance.
        decoder = Decoder(schema, names, whole_maps, sized_fixed=True)
        try:
            records = _decode(decoder, data, count)
        except (IndexError, ValueError, struct.error):
            if not decoder.has_plain_fixed:
                raise
            records = _decode(Decoder(schema, names, whole_maps, sized_fixed=False), data, count)
    except Error:
        raise
    except Exception as error:  # Damaged bytes make fastavro and its codecs raise nearly anything.
        raise corrupt(location, str(error) or "unexpected end of file") from None
    ends_like_whole = bool(blocks) and len(blocks[-1][1]) < _FULL_BLOCK
    return AvroFile(records, data, schema, container.header, len(stored), ends_like_whole)


def _decode(decoder: Decoder, data: bytes, count: int) -> list[dict[str, Any]]:
    records, position, read = [], 0, decoder.read
    for _ in range(min(count, len(data))):
        record, position = read(data, position)
        records.append(record)
    if position != len(data):
        raise ValueError("its records don't fill its blocks")
    return records


def write_avro(storage: Storage, location: str, schema: Any, records: list[Any], header: dict[str, str]) -> int:
    """Returns the size of the file."""
    buffer = io.BytesIO()
    fastavro.writer(buffer, schema, records, codec="deflate", metadata=header)
    storage.write(location, buffer.getvalue())
    return buffer.tell()
