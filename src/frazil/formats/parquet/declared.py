"""Compares the columns that a scan reads with those that a file stores, since DuckDB casts anything to anything."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from frazil.errors import Error, State, unsupported
from frazil.formats.parquet.footer import field_id
from frazil.formats.parquet.repairs import Repair, count_leaves, parts_of, plain_type
from frazil.formats.parquet.types import folded
from frazil.formats.snapshot import Layout
from frazil.sql.types import FLOATS, INTEGERS, NANOSECONDS, Field, Kind, Primitive, StructType, Type, children, walk

_MICROSECONDS = (Kind.TIMESTAMP, Kind.TIMESTAMPTZ)
_BYTES = (pa.binary(), pa.large_binary(), pa.binary_view())
_TEXT = (pa.string(), pa.large_string(), pa.string_view())


class Stored(NamedTuple):
    """A file's schema. Most files of a table have equal keys."""

    key: tuple[bytes, frozenset[int], frozenset[int]]
    schema: pa.Schema
    # Leaf columns that Arrow shows as nanoseconds or bytes, but that DuckDB reads right.
    int96: frozenset[int]
    enums: frozenset[int]

    @staticmethod
    def of(footer: pq.FileMetaData, schema: pa.Schema) -> "Stored":
        columns = [footer.schema.column(leaf) for leaf in range(footer.num_columns)]
        int96 = frozenset(leaf for leaf, column in enumerate(columns) if column.physical_type == "INT96")
        enums = frozenset(leaf for leaf, column in enumerate(columns) if column.converted_type == "ENUM")
        schema = schema.remove_metadata()
        return Stored((schema.serialize().to_pybytes(), int96, enums), schema, int96, enums)


class Reading(NamedTuple):
    leaves: frozenset[int]
    repairs: tuple[Repair, ...]


class Wanted:
    """The fields that one run reads from some files."""

    def __init__(self, layout: Layout) -> None:
        self.by_id = layout is None
        self.has_collections = False
        self._names = dict(layout or ())
        self._fields: dict[int, Field] = {}
        self._readings: dict[object, Reading] = {}

    def add(self, fields: Iterable[Field]) -> None:
        self._fields |= {field.id: field for field in fields}
        types = (field.type for field in walk(StructType(tuple(self._fields.values()))))
        self.has_collections = not all(isinstance(type_, Primitive | StructType) for type_ in types)
        self._readings.clear()

    def reading(self, stored: Stored, location: str) -> Reading:
        if stored.key not in self._readings:
            declared = StructType(tuple(self._fields.values()))
            found = list(self._leaves(declared, list(stored.schema), 0, location))
            repairs = (
                _repair(leaf, kind, type_, leaf in stored.int96)
                for leaf, kind, type_ in found
                if leaf not in stored.enums
            )
            self._readings[stored.key] = Reading(frozenset(leaf for leaf, _, _ in found), tuple(filter(None, repairs)))
        return self._readings[stored.key]

    def _leaves(
        self, declared: Type, parts: Sequence[pa.Field], first: int, location: str
    ) -> Iterator[tuple[int, Kind, pa.DataType]]:
        starts = list(accumulate((count_leaves(part.type) for part in parts), initial=first))
        for field, index in self._matches(declared, parts, location):
            type_ = plain_type(parts[index].type)
            if not _holds(field.type, type_):
                message = f'column "{field.name}" is {field.type} in its table, but {type_} in "{location}"'
                raise Error(State.DATATYPE_MISMATCH, message)
            if not isinstance(field.type, Primitive):
                yield from self._leaves(field.type, parts_of(type_), starts[index], location)
            elif not type_.num_fields:
                yield starts[index], field.type.kind, type_

    def _matches(self, declared: Type, parts: Sequence[pa.Field], location: str) -> Iterator[tuple[Field, int]]:
        if not isinstance(declared, StructType):
            yield from zip(children(declared), range(len(parts)), strict=False)
            return
        places: dict[object, list[int]] = {}
        for index, part in enumerate(parts):
            places.setdefault(field_id(part) if self.by_id else folded(part.name), []).append(index)
        for field in declared.fields:
            if self.by_id or field.id in self._names:
                found = places.get(field.id if self.by_id else folded(self._names[field.id]), [])
                if len(found) > 1:
                    first, second = (parts[index].name for index in found[:2])
                    raise unsupported(f'telling "{first}" from "{second}" in "{location}"')
                yield from ((field, index) for index in found)


def _holds(declared: Type, stored: pa.DataType) -> bool:
    """False where a cast would round values or change their meaning. One that overflows fails by itself."""
    types = pa.types
    if types.is_null(stored):
        return True
    if not isinstance(declared, Primitive):
        return bool(stored.num_fields)
    kind, is_integer = declared.kind, types.is_integer(stored) or types.is_duration(stored)
    if kind in INTEGERS or kind is Kind.DECIMAL:
        return bool(is_integer or (types.is_decimal(stored) and stored.scale <= declared.scale))
    if kind in FLOATS:
        return bool(is_integer or types.is_floating(stored))
    if kind in (Kind.TIMESTAMP, Kind.TIMESTAMP_NS):
        return bool(types.is_timestamp(stored) or types.is_date(stored))
    if kind in (Kind.STRING, Kind.BINARY, Kind.FIXED, Kind.UUID):
        return bool(stored in (*_BYTES, *_TEXT) or types.is_fixed_size_binary(stored))
    tests = {
        Kind.BOOLEAN: types.is_boolean,
        Kind.DATE: types.is_date,
        Kind.TIME: types.is_time,
        Kind.TIMESTAMPTZ: types.is_timestamp,
        Kind.TIMESTAMPTZ_NS: types.is_timestamp,
    }
    return kind not in tests or bool(tests[kind](stored))


def _repair(leaf: int, declared: Kind, stored: pa.DataType, is_int96: bool) -> Repair | None:
    if declared is Kind.STRING and (stored in _BYTES or pa.types.is_fixed_size_binary(stored)):
        # Impala writes text as bare bytes, which the cast would escape.
        return Repair(leaf, "text", partial(pa.Array.cast, target_type=pa.large_string()))
    if not pa.types.is_timestamp(stored):
        return None
    if declared in _MICROSECONDS and stored.unit == "ns" and not is_int96:  # the cast would round up
        return Repair(leaf, "microseconds", _floored)
    zone = "UTC" if declared is Kind.TIMESTAMPTZ_NS else None
    if declared in NANOSECONDS and (stored.tz is None) != (zone is None):  # the cast would use the session's zone
        return Repair(leaf, f"zone {zone}", lambda values: values.view(pa.timestamp(values.type.unit, zone)))
    return None


def _floored(values: pa.Array) -> pa.Array:
    ticks = values.view(pa.int64()).fill_null(0).to_numpy() // 1000
    return pa.array(ticks, pa.timestamp("us", values.type.tz), mask=values.is_null().to_numpy(zero_copy_only=False))
