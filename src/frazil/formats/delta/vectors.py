"""Reads and verifies deletion vectors ("Deletion Vector Format")."""

import base64
import string
import uuid
import zlib
from typing import Literal

from pyroaring import BitMap, BitMap64

from frazil.errors import Error, State, corrupt, unsupported
from frazil.formats.delta.actions import DeletionVector
from frazil.formats.delta.paths import resolve
from frazil.storage.store import Storage

_FILE_VERSION = b"\x01"
_PORTABLE_MAGIC = (1681511377).to_bytes(4, "little")
_ARRAY_MAGIC = 1681511376
_UUID_LENGTH = 20
_Z85 = string.digits + string.ascii_lowercase + string.ascii_uppercase + ".-:+=^!/*?&<>()[]{}@%$#"
_BASE85 = string.digits + string.ascii_uppercase + string.ascii_lowercase + "!#$%&()*+-;<=>?@^_`{|}~"
_Z85_TO_BASE85 = str.maketrans(_Z85, _BASE85)


def read_vector(
    storage: Storage, table: str, identity: str, vector: DeletionVector, data_file: str, rows: int
) -> BitMap64:
    """The positions deleted from `data_file`, which has `rows` rows, or -1. The bitmap is shared: don't change it."""

    def load() -> tuple[BitMap64, int]:
        location = None
        try:
            if vector.storage_type == "i":
                data = _z85(vector.path_or_inline_dv)[: vector.size_in_bytes]  # the text is padded
                return _decode(data, vector, rows), 256 + len(data)
            location = _location(table, vector, data_file)
            # One file holds the vectors of many data files.
            file_key = ("delta vector file", identity, location)
            content = storage.memo.peek(file_key) or storage.read(location)
            positions = _decode(_extract(content, vector), vector, rows)
            storage.memo.put(file_key, content, len(content))
            return positions, 256 + vector.size_in_bytes
        except (ValueError, TypeError) as error:
            if location:
                raise corrupt(location, error) from None
            message = f'the Delta log holds a corrupt deletion vector for "{data_file}": {error}'
            raise Error(State.DATA_CORRUPTED, message) from None

    return storage.memo.get(("delta vector", identity, data_file, vector), load)


def _z85(text: str) -> bytes:
    if len(text) % 5 or not set(text) <= set(_Z85):
        raise ValueError("it is not in Z85")
    return base64.b85decode(text.translate(_Z85_TO_BASE85))


def _location(table: str, vector: DeletionVector, data_file: str) -> str:
    text = vector.path_or_inline_dv
    if vector.storage_type == "p":
        return resolve(table, text)
    if vector.storage_type != "u":
        raise unsupported(f'the storage type "{vector.storage_type}" of the deletion vector of "{data_file}"')
    folder = f"{table}/{text[:-_UUID_LENGTH]}".rstrip("/")
    return f"{folder}/deletion_vector_{uuid.UUID(bytes=_z85(text[-_UUID_LENGTH:]))}.bin"


def _extract(content: bytes, vector: DeletionVector) -> bytes:
    if not content.startswith(_FILE_VERSION):
        raise ValueError("it does not start with format version 1")
    start = (vector.offset or len(_FILE_VERSION)) + 4
    end = start + vector.size_in_bytes
    if len(content) < end + 4:
        raise ValueError("it ends before a deletion vector does")
    if int.from_bytes(content[start - 4 : start]) != vector.size_in_bytes:
        raise ValueError("a deletion vector does not have the size that the log says")
    if int.from_bytes(content[end : end + 4]) != zlib.crc32(data := content[start:end]):
        raise ValueError("a deletion vector does not match its checksum")
    return data


def _decode(data: bytes, vector: DeletionVector, rows: int) -> BitMap64:
    if len(data) != vector.size_in_bytes:
        raise ValueError("a deletion vector does not have the size that the log says")
    positions = BitMap64.deserialize(data[4:]) if data.startswith(_PORTABLE_MAGIC) else _decode_array(data)
    if len(positions) != vector.cardinality:
        raise ValueError(f"a deletion vector has {len(positions)} rows, but the log says {vector.cardinality}")
    if positions and 0 <= rows <= positions.max():
        raise ValueError(f"a deletion vector names row {positions.max()} of a file with {rows} rows")
    return positions


def _decode_array(data: bytes) -> BitMap64:
    """The older layout, which the protocol's inline example has: a count, then each 32-bit bitmap after its size."""
    order: Literal["big", "little"] = "big" if int.from_bytes(data[:4], "big") == _ARRAY_MAGIC else "little"
    if int.from_bytes(data[:4], order) != _ARRAY_MAGIC:
        raise ValueError("a deletion vector has an unknown magic number")
    positions, start = BitMap64(), 8
    for high in range(int.from_bytes(data[4:8], order)):
        end = start + 4 + int.from_bytes(data[start : start + 4], order)
        positions.update(high << 32 | low for low in BitMap.deserialize(data[start + 4 : end]))
        start = end
    return positions
