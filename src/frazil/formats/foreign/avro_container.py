"""Avro's container format, a block at a time. Arrow supplies the codecs that fastavro needs other packages for."""

import bz2
import lzma
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO

import fastavro
import pyarrow as pa

from frazil.errors import unsupported

MAGIC = b"Obj\x01"
_SYNC_SIZE = 16
_PROPERTIES = fastavro.parse_schema({"type": "map", "values": "bytes"})


def _snappy(data: bytes) -> bytes:
    """Its output's size as a varint, the rest of the Snappy data, and the output's CRC-32."""
    digits = next(index for index, byte in enumerate(data) if byte < 128) + 1
    size = sum((byte & 127) << 7 * index for index, byte in enumerate(data[:digits]))
    body: bytes = pa.decompress(data[:-4], size, "snappy", asbytes=True)
    if zlib.crc32(body) != int.from_bytes(data[-4:]):
        raise ValueError("a block fails its checksum")
    return body


_CODECS: dict[str, Callable[[bytes], bytes]] = {
    "null": bytes,
    "deflate": lambda data: zlib.decompress(data, -zlib.MAX_WBITS),
    "snappy": _snappy,
    "zstandard": lambda data: pa.input_stream(pa.py_buffer(data), "zstd").read(),
    "bzip2": bz2.decompress,
    "xz": lzma.decompress,
}


class Container:
    """Damaged bytes make fastavro and the codecs raise nearly anything."""

    def __init__(self, file: BinaryIO, size: int, location: str) -> None:
        self._file, self._size = file, size
        if file.read(len(MAGIC)) != MAGIC:
            raise ValueError("it does not begin as an Avro file")
        self.header = {name: value.decode(errors="replace") for name, value in self._read(_PROPERTIES).items()}
        self._sync = file.read(_SYNC_SIZE)
        if len(self._sync) < _SYNC_SIZE:
            raise EOFError
        if (codec := self.header.get("avro.codec", "null")) not in _CODECS:
            raise unsupported(f'the Avro codec "{codec}" of "{location}"')
        self._decompress = _CODECS[codec]

    def blocks(self) -> Iterator[tuple[int, bytes]]:
        """How many records each holds, and their bytes."""
        while self._file.tell() < self._size:
            count, size = self._read("long"), self._read("long")
            if count < 0 or not 0 <= size <= self._size - self._file.tell():
                raise ValueError("a block is longer than the file")
            data = self._file.read(size)
            if self._file.read(_SYNC_SIZE) != self._sync:
                raise ValueError("a block does not end with the file's marker")
            yield count, self._decompress(data)

    def _read(self, schema: Any) -> Any:
        return fastavro.schemaless_reader(self._file, schema)
