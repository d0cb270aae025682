"""Marks variant groups that lack Parquet's annotation, which DuckDB would read as plain structs of bytes.

Spark 4.0 and Iceberg's first writers of variants left it out, and so does Arrow on the slow path.
"""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import pyarrow.parquet as pq

from frazil.formats.parquet.footer import TRAILER_SIZE
from frazil.formats.parquet.thrift import read_struct, read_varint
from frazil.storage.backend import Reader

_NAME, _CHILDREN, _FIELD_ID, _LOGICAL_TYPE = 4, 5, 9, 10  # field numbers in SchemaElement
_ANNOTATION = bytes.fromhex("0c14 0c20 00 00")  # logicalType: {VARIANT: {}}
_PARTS = frozenset({b"metadata", b"value", b"typed_value"})
_LONG_LIST = 15


class _Element(NamedTuple):
    fields: dict[int, Any]
    end: int  # where its stop byte is
    children: list["_Element"]


def may_hold_variants(footer: pq.FileMetaData) -> bool:
    return any(footer.schema.column(index).path.endswith(".metadata") for index in range(footer.num_columns))


def annotated_footer(reader: Reader, names: Collection[str] | None) -> tuple[int, bytes]:
    """Where the footer starts, and what should stand from there on: nothing, if no variant is unmarked.

    `names` are the groups that the table declares to be variants. With None they are told by ids: a variant is the
    only group that has one while its parts have none.
    """
    trailer = reader.read(reader.size - TRAILER_SIZE, TRAILER_SIZE)
    length = int.from_bytes(trailer[:4], "little")
    start = reader.size - TRAILER_SIZE - length
    footer = reader.read(start, length)
    # FileMetaData begins with its version, and then the list of schema elements.
    _, position = read_varint(footer, 1)
    position = read_varint(footer, position + 2)[1] if footer[position + 1] >> 4 == _LONG_LIST else position + 2
    wanted = None if names is None else {name.encode().lower() for name in names}
    cuts = list(_unmarked(_read_element(footer, position)[0], wanted))
    marked = _ANNOTATION.join(footer[begin:end] for begin, end in zip([0, *cuts], [*cuts, length], strict=True))
    return start, marked + len(marked).to_bytes(4, "little") + trailer[4:] if cuts else b""


def _read_element(footer: bytes, position: int) -> tuple[_Element, int]:
    fields, position = read_struct(footer, position)
    element = _Element(fields, position - 1, [])
    for _ in range(fields.get(_CHILDREN, 0)):
        child, position = _read_element(footer, position)
        element.children.append(child)
    return element, position


def _unmarked(parent: _Element, names: Collection[bytes] | None) -> Iterator[int]:
    for group in parent.children:
        parts = {part.fields[_NAME]: part.fields for part in group.children}
        if b"metadata" not in parts or not parts.keys() <= _PARTS:
            is_variant = False
        elif names is None:
            is_variant = group.fields.get(_FIELD_ID, -1) >= 0 > parts[b"metadata"].get(_FIELD_ID, -1)
        else:
            is_variant = group.fields[_NAME].lower() in names
        if not is_variant:
            yield from _unmarked(group, names)
        elif _LOGICAL_TYPE not in group.fields:
            yield group.end


class Spliced:
    """A file's bytes up to `start`, and then `ending`."""

    def __init__(self, reader: Reader, start: int, ending: bytes) -> None:
        self._reader, self._start, self._ending = reader, start, ending
        self.size, self.version = start + len(ending), f"{reader.version} spliced {hash(ending)}"

    def read(self, offset: int, length: int) -> bytes:
        end = offset + length
        head = self._reader.read(offset, min(end, self._start) - offset) if offset < self._start else b""
        return head + self._ending[max(offset - self._start, 0) : max(end - self._start, 0)]

    def close(self) -> None:
        self._reader.close()
