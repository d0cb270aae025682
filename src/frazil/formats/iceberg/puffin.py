"""Deletion vectors in Puffin files (blob type `deletion-vector-v1`)."""

import zlib
from contextlib import closing

from pyroaring import BitMap64

from frazil.errors import corrupt
from frazil.storage.store import Storage

_MAGIC = bytes.fromhex("d1d33964")


def read_deletion_vector(storage: Storage, location: str, file_size: int, offset: int, size: int) -> BitMap64:
    """The blob is a big-endian length, then the magic and a portable bitmap, then their big-endian CRC-32."""
    with closing(storage.open(location, file_size)) as reader:
        if not 0 <= offset < offset + size <= reader.size:
            raise corrupt(location, f"it has no deletion vector at offset {offset}")
        blob = reader.read(offset, size)
    length, body, checksum = int.from_bytes(blob[:4]), blob[4:-4], int.from_bytes(blob[-4:])
    if length != len(body) or not body.startswith(_MAGIC) or zlib.crc32(body) != checksum:
        raise corrupt(location, f"the deletion vector at offset {offset} fails its checksum")
    try:
        return BitMap64.deserialize(body[len(_MAGIC) :])
    except ValueError as error:
        raise corrupt(location, error) from None
