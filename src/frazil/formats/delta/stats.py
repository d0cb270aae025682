"""Decodes per-file statistics, one column at a time. They are optional, so whatever can't be read is unknown."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import pyarrow as pa
import pyarrow.compute as pc

from frazil.sql.types import FLOATS, INTEGERS, Kind, Primitive, arrow_type

_SECTIONS = ("minValues", "maxValues", "nullCount")
_DAY = r"^\d{4}-\d\d-\d\d"
_TIME = r"[T ]\d\d:\d\d:\d\d(\.\d{1,6})?"
_TEMPORAL_TEXT = {
    Kind.DATE: f"{_DAY}$",
    Kind.TIMESTAMP: f"{_DAY}({_TIME})?$",  # a bare date was written before the column was widened
    Kind.TIMESTAMPTZ: rf"{_DAY}{_TIME}(Z|[+-]\d\d:\d\d)$",
}
_LONG = Primitive(Kind.LONG)
_FILES_PER_STEP = 8192


class ColumnStats(NamedTuple):
    """As logged: `low` and `high` are not yet safe bounds. Decimals are doubles, as some writers made them anyway."""

    low: pa.Array
    high: pa.Array
    nulls: pa.Array


class Stats:
    """The statistics of some files: JSON text, and the struct that a checkpoint may hold in its place."""

    def __init__(self, text: pa.Array, parsed: pa.StructArray | None) -> None:
        self._text, self._parsed = text, parsed
        self._columns: dict[tuple[tuple[str, ...], Primitive], ColumnStats] = {}

    @cached_property
    def rows(self) -> pa.Array:
        return self._decode(["numRecords"], (), [_LONG])[0]

    def column(self, path: tuple[str, ...], type_: Primitive) -> ColumnStats:
        """`path` is in physical names."""
        if (path, type_) not in self._columns:
            self._columns[path, type_] = ColumnStats(*self._decode(_SECTIONS, path, [type_, type_, _LONG]))
        return self._columns[path, type_]

    def _decode(self, sections: Sequence[str], path: Sequence[str], types: Sequence[Primitive]) -> list[pa.Array]:
        decoded = []
        for section, values, type_ in zip(sections, _json_values(self._text, sections, path), types, strict=True):
            array = _from_json(values, type_)
            if self._parsed is not None:
                array = pc.coalesce(array, _from_struct(self._parsed, [section, *path], type_))
            decoded.append(array)
        return decoded


def _json_values(text: pa.Array, sections: Sequence[str], path: Sequence[str]) -> list[list[Any]]:
    """For each section, each file's value at `path`. The decoder skips the other columns without building them."""
    shape: Any = Any
    for name in reversed(path):
        shape = msgspec.defstruct("Level", [("value", shape, None)], rename={"value": name}, gc=False) | None
    decoder = msgspec.json.Decoder(msgspec.defstruct("Stats", [(name, shape, None) for name in sections], gc=False))
    found: list[list[Any]] = [[] for _ in sections]
    for start in range(0, len(text), _FILES_PER_STEP):
        documents = text.slice(start, _FILES_PER_STEP).view(pa.large_binary()).to_pylist()
        files = [_parse(decoder, document) for document in documents]
        for section, values in zip(sections, found, strict=True):
            level = [file and getattr(file, section) for file in files]
            for _ in path:
                level = [node and node.value for node in level]
            values += level
    return found


def _parse(decoder: msgspec.json.Decoder[Any], document: bytes | None) -> Any:
    try:
        return None if document is None else decoder.decode(document)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def _held_as(type_: Primitive) -> pa.DataType:
    return pa.float64() if type_.kind in FLOATS or type_.kind is Kind.DECIMAL else arrow_type(type_)


def _from_json(values: Sequence[Any], type_: Primitive) -> pa.Array:
    kind, target = type_.kind, _held_as(type_)
    try:
        if kind in INTEGERS or kind is Kind.BOOLEAN:
            expected = bool if kind is Kind.BOOLEAN else int
            return pa.array([value if type(value) is expected else None for value in values], target)
        if target == pa.float64():
            return pa.array([float(value) if type(value) in (int, float) else None for value in values], target)
        text = pa.array([value if type(value) is str else None for value in values], pa.string())
        if kind in _TEMPORAL_TEXT:
            return pc.if_else(pc.match_substring_regex(text, _TEMPORAL_TEXT[kind]), text, None).cast(target)
        if kind is Kind.STRING:
            return text
    except (pa.ArrowException, OverflowError):
        pass
    return pa.nulls(len(values), target)


def _from_struct(parsed: pa.StructArray, path: Sequence[str], type_: Primitive) -> pa.Array:
    try:
        return pc.struct_field(parsed, path).cast(_held_as(type_))
    except pa.ArrowException:
        return pa.nulls(len(parsed), _held_as(type_))
