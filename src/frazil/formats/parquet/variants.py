"""Marks variant groups that lack Parquet's annotation, which DuckDB would read as plain structs of bytes.

Iceberg's first writers of variants left it out, and so does Arrow on the slow path. In a file with field ids a variant
is the only group that has an id while its `metadata` has none.
"""

from collections.abc import Iterable

import pyarrow as pa

from frazil.formats.parquet.footer import TRAILER_SIZE, field_id
from frazil.formats.parquet.thrift import read_struct, read_varint
from frazil.storage.backend import Reader

_FIELD_ID, _LOGICAL_TYPE = 9, 10  # field numbers in SchemaElement
_ANNOTATION = bytes.fromhex("0c14 0c20 00 00")  # logicalType: {VARIANT: {}}
_LONG_LIST = 15


def variant_ids(fields: Iterable[pa.Field]) -> frozenset[int]:
    found: set[int] = set()
    for field in fields:
        parts = [field.type.field(index) for index in range(field.type.num_fields)]
        if (id_ := field_id(field)) is not None and any(p.name == "metadata" and field_id(p) is None for p in parts):
            found.add(id_)
        else:
            found |= variant_ids(parts)
    return frozenset(found)


def annotated_footer(reader: Reader, ids: frozenset[int]) -> tuple[int, bytes] | None:
    """Where the footer starts, and what should stand from there on. None if nothing is unmarked."""
    trailer = reader.read(reader.size - TRAILER_SIZE, TRAILER_SIZE)
    length = int.from_bytes(trailer[:4], "little")
    start = reader.size - TRAILER_SIZE - length
    footer = reader.read(start, length)
    # FileMetaData begins with its version, and then the list of schema elements.
    _, position = read_varint(footer, 1)
    count, position = footer[position + 1] >> 4, position + 2
    if count == _LONG_LIST:
        count, position = read_varint(footer, position)
    cuts = []
    for _ in range(count):
        element, position = read_struct(footer, position)
        if element.get(_FIELD_ID) in ids and _LOGICAL_TYPE not in element:
            cuts.append(position - 1)
    marked = _ANNOTATION.join(footer[begin:end] for begin, end in zip([0, *cuts], [*cuts, length], strict=True))
    return (start, marked + len(marked).to_bytes(4, "little") + trailer[4:]) if cuts else None


class Spliced:
    """A file's bytes up to `start`, and then `ending`."""

    def __init__(self, reader: Reader, start: int, ending: bytes) -> None:
        self._reader, self._start, self._ending = reader, start, ending
        self.size, self.version = start + len(ending), reader.version

    def read(self, offset: int, length: int) -> bytes:
        end = offset + length
        head = self._reader.read(offset, min(end, self._start) - offset) if offset < self._start else b""
        return head + self._ending[max(offset - self._start, 0) : max(end - self._start, 0)]

    def close(self) -> None:
        self._reader.close()
