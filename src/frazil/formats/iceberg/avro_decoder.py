"""Decodes Avro's binary encoding, for manifests.

Nine tenths of a manifest is maps from field id to a metric, and a library spends its time making an object of each
pair. Here such a map is only stepped over, and `MetricMaps` picks out one field's values for all entries at once.
Logical types stay in their stored form too, because Python's dates can't hold every value.
"""

import re
import struct
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

Read = Callable[[bytes, int], tuple[Any, int]]  # (data, position) -> (value, position after it)


def read_long(data: bytes, position: int) -> tuple[int, int]:
    byte = data[position]
    zigzag, shift = byte & 127, 7
    while byte > 127:
        if shift > 63:
            raise ValueError("an integer is too long")
        position += 1
        byte = data[position]
        zigzag |= (byte & 127) << shift
        shift += 7
    return (zigzag >> 1) ^ -(zigzag & 1), position + 1


def _read_bytes(data: bytes, position: int) -> tuple[bytes, int]:
    size, position = read_long(data, position)
    if size < 0:
        raise ValueError("a length is negative")
    return data[position : position + size], position + size


def _read_string(data: bytes, position: int) -> tuple[str, int]:
    encoded, position = _read_bytes(data, position)
    return encoded.decode(), position


_PRIMITIVES: dict[str, Read] = {
    "null": lambda data, position: (None, position),
    "boolean": lambda data, position: (data[position] != 0, position + 1),
    "int": read_long,
    "long": read_long,
    "enum": read_long,
    "float": lambda data, position: (struct.unpack_from("<f", data, position)[0], position + 4),
    "double": lambda data, position: (struct.unpack_from("<d", data, position)[0], position + 8),
    "bytes": _read_bytes,
    "string": _read_string,
}


class Decoder:
    """A record becomes a dict, with its fields renamed by `names`, and a decimal its unscaled integer."""

    def __init__(self, schema: Any, names: Mapping[int, str], whole_maps: bool, sized_fixed: bool) -> None:
        self._sized_fixed, self.has_plain_fixed = sized_fixed, False
        self._names, self._types, self._whole_maps = names, dict(_PRIMITIVES), whole_maps
        self.read = self._compile(schema)

    def _compile(self, schema: Any) -> Read:
        if isinstance(schema, str):
            return self._types[schema.rpartition(".")[2]]
        if isinstance(schema, list):
            return _union([self._compile(branch) for branch in schema])
        match schema["type"]:
            case "record":
                names = (self._names.get(field.get("field-id"), field["name"]) for field in schema["fields"])
                read = _record(list(zip(names, (self._compile(f["type"]) for f in schema["fields"]), strict=True)))
            case "array":
                read = _blocks(self._items(schema["items"]))
            case "map":
                read = _blocks(_each(_record([("key", _read_string), ("value", self._compile(schema["values"]))])))
            case "fixed" if "logicalType" not in schema:
                self.has_plain_fixed = True
                read = _sized(schema["size"]) if self._sized_fixed else _fixed(schema["size"])
            case "fixed":
                read = _fixed(schema["size"])
            case other:
                read = self._compile(other)
        if schema.get("logicalType") == "decimal":
            read = _unscaled(read)
        if "name" in schema:
            self._types[schema["name"].rpartition(".")[2]] = read
        return read

    def _items(self, schema: Any) -> "_ReadItems":
        read = self._compile(schema)
        if self._whole_maps:
            return _each(read)
        pair = [field["type"] for field in schema.get("fields", ())] if isinstance(schema, dict) else []
        return _count_pairs if pair == ["int", "long"] else _bound_pairs if pair == ["int", "bytes"] else _each(read)


_ReadItems = Callable[[bytes, int, int, list[Any]], int]  # (data, position, count, where to put them) -> position


def _union(branches: list[Read]) -> Read:
    def read(data: bytes, position: int) -> tuple[Any, int]:
        return branches[data[position] >> 1](data, position + 1)

    return read


def _record(fields: list[tuple[str, Read]]) -> Read:
    def read(data: bytes, position: int) -> tuple[Any, int]:
        record = {}
        for name, read_field in fields:
            record[name], position = read_field(data, position)
        return record, position

    return read


def _fixed(size: int) -> Read:
    return lambda data, position: (data[position : position + size], position + size)


def _sized(size: int) -> Read:
    def read(data: bytes, position: int) -> tuple[Any, int]:
        value, position = _read_bytes(data, position)
        if len(value) != size:
            raise ValueError("a fixed value has the wrong length")
        return value, position

    return read


def _unscaled(read_bytes: Read) -> Read:
    def read(data: bytes, position: int) -> tuple[Any, int]:
        encoded, position = read_bytes(data, position)
        return int.from_bytes(encoded, signed=True), position

    return read


def _blocks(read_items: _ReadItems) -> Read:
    def read(data: bytes, position: int) -> tuple[Any, int]:
        items: list[Any] = []
        while data[position]:
            count, position = read_long(data, position)
            if count < 0:  # the block's size in bytes follows
                count, position = -count, read_long(data, position)[1]
            if count > len(data):
                raise ValueError("an array is longer than the file")
            position = read_items(data, position, count, items)
        return items, position + 1

    return read


def _each(read: Read) -> _ReadItems:
    def read_items(data: bytes, position: int, count: int, items: list[Any]) -> int:
        for _ in range(count):
            item, position = read(data, position)
            items.append(item)
        return position

    return read_items


@lru_cache(maxsize=1024)
def _integers(count: int) -> re.Pattern[bytes]:
    return re.compile(rb"(?:[\x80-\xff]*+[\x00-\x7f]){%d}+" % count)


def _count_pairs(data: bytes, position: int, count: int, runs: list[Any]) -> int:
    """Notes where a run of (int, long) pairs starts, and how many there are."""
    found = _integers(2 * count).match(data, position)
    if found is None:
        raise ValueError("a map ends early")
    runs += position, count
    return found.end()


def _bound_pairs(data: bytes, position: int, count: int, starts: list[Any]) -> int:
    """Notes where each (int, bytes) pair starts."""
    for _ in range(count):
        starts.append(position)
        while data[position] > 127:
            position += 1
        size = data[position + 1]
        position = position + 2 + (size >> 1) if size < 128 else _read_bytes(data, position + 1)[1]
    return position
