"""Verifies the CRC-32 of Parquet pages, which DuckDB does not. Without it, a flipped bit is just a wrong value."""

import zlib
from bisect import bisect_left, bisect_right

import pyarrow.parquet as pq

from frazil.errors import corrupt
from frazil.storage.backend import Reader

_FIRST_PAGE = 4
_USUAL_HEADER_SIZE, _LONGEST_HEADER = 1024, 16 * 1024**2
_COMPRESSED_SIZE, _CRC = 3, 4  # field numbers in PageHeader
_TRUE, _FALSE, _I16, _I32, _I64, _BINARY, _STRUCT = 1, 2, 4, 5, 6, 8, 12  # types in Thrift's compact protocol


class PageChecks:
    """How far each column chunk of one file is verified. A page is checked once, when a scan first reaches it."""

    def __init__(self, footer: pq.FileMetaData, location: str) -> None:
        self._location = location
        groups = map(footer.row_group, range(footer.num_row_groups))
        chunks = (group.column(index) for group in groups for index in range(footer.num_columns))
        spans = sorted(
            (min(chunk.data_page_offset or 2**62, chunk.dictionary_page_offset or 2**62), chunk.total_compressed_size)
            for chunk in chunks
            if chunk.num_values
        )
        self._starts = [start for start, _ in spans]
        self._ends = [start + size for start, size in spans]
        self._unverified = list(self._starts)

    def __len__(self) -> int:
        return len(self._starts)

    def verify(self, reader: Reader, offset: int, data: bytes) -> None:
        """Check the pages that begin within `data`, just read at `offset`. Pages after a skipped one can't be found."""
        end, view = offset + len(data), memoryview(data)

        def read(start: int, size: int) -> bytes | memoryview:
            return view[start - offset :][:size] if start + size <= end else reader.read(start, size)

        for chunk in range(bisect_right(self._ends, offset), bisect_left(self._starts, end)):
            while offset <= (page := self._unverified[chunk]) < min(end, self._ends[chunk]):
                header = _header(read(page, _USUAL_HEADER_SIZE)) or _header(read(page, _LONGEST_HEADER))
                if header is None or not 0 <= header[0].get(_COMPRESSED_SIZE, -1) <= reader.size:
                    raise corrupt(self._location, f"the page header at byte {page} is invalid")
                fields, body = header[0], page + header[1]
                size = fields[_COMPRESSED_SIZE]
                if _CRC in fields and zlib.crc32(read(body, size)) != fields[_CRC] % 2**32:
                    raise corrupt(self._location, f"the page at byte {page} fails its checksum")
                self._unverified[chunk] = body + size


def has_checksums(reader: Reader) -> bool:
    header = _header(reader.read(_FIRST_PAGE, _USUAL_HEADER_SIZE))
    return header is None or _CRC in header[0]


def _header(data: bytes | memoryview) -> tuple[dict[int, int], int] | None:
    """A page header's integer fields by number, and its length."""
    try:
        return _struct(data, 0, depth=0)
    except (IndexError, ValueError):
        return None


def _struct(data: bytes | memoryview, position: int, depth: int) -> tuple[dict[int, int], int]:
    fields, number = {}, 0
    while tag := data[position]:
        kind, number, position = tag & 15, number + (tag >> 4), position + 1
        if tag < 16 or depth > 3:
            raise ValueError("not a page header")
        if kind == _STRUCT:
            _, position = _struct(data, position, depth + 1)
        elif kind in (_I16, _I32, _I64):
            zigzag, position = _varint(data, position)
            fields[number] = (zigzag >> 1) ^ -(zigzag & 1)
        elif kind == _BINARY:
            length, position = _varint(data, position)
            position += length
        elif kind not in (_TRUE, _FALSE):
            raise ValueError("not a page header")
    return fields, position + 1


def _varint(data: bytes | memoryview, position: int) -> tuple[int, int]:
    value = 0
    for shift in range(0, 70, 7):
        byte, position = data[position], position + 1
        value |= (byte & 127) << shift
        if byte < 128:
            return value, position
    raise ValueError("not a varint")
