"""Values as Python holds them, in constants and in kernels.

Booleans, integers, floats, Decimals, text and bytes are themselves; a uuid, a json and a jsonb are text. A date is its
days from 1970, a time or a timestamp its ticks, an array a list, a struct a dict, and a map a list of pairs.
"""

from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import ROUND_HALF_UP, Context, Decimal
from typing import Any, NamedTuple

import pyarrow as pa

from frazil.errors import Error, State, unsupported
from frazil.sql.names import quote_name, quote_text
from frazil.sql.type_names import duckdb_type
from frazil.sql.types import (
    MAX_PRECISION,
    TICKS_PER_DAY,
    Kind,
    ListType,
    MapType,
    Primitive,
    StructType,
    Type,
    arrow_type,
    children,
)

# 'infinity'; '-infinity' is the negative.
INFINITE_DAYS = 2**31 - 1
INFINITE_TICKS = 2**63 - 1
# Arrow holds an interval's time as 64-bit nanoseconds. From this many hours on, whole days are taken out of it.
ARROW_HOURS = 2_562_047
# Wide enough for the exact product of any two numerics.
EXACT = Context(prec=1000, rounding=ROUND_HALF_UP)

_EPOCH = datetime(1970, 1, 1)
_PLAIN_DAYS = range((date.min - _EPOCH.date()).days, (date.max - _EPOCH.date()).days)
_CARRIERS = {Kind.DATE: pa.int32(), Kind.UUID: pa.string(), Kind.FIXED: pa.binary(), Kind.UNKNOWN: pa.int32()}
_CARRIERS |= dict.fromkeys((Kind.TIME, *TICKS_PER_DAY), pa.int64())


class Interval(NamedTuple):
    months: int = 0
    days: int = 0
    micros: int = 0


def rounded(value: Decimal, scale: int) -> Decimal:
    result = value.quantize(Decimal(1).scaleb(-scale), context=EXACT)
    return result if result else abs(result)


def fitted(value: Decimal, type_: Primitive) -> Decimal:
    """Rounded to the scale of a numeric type, and within its precision."""
    limit = type_.precision - type_.scale
    if (value and value.adjusted() >= limit) or ((value := rounded(value, type_.scale)) and value.adjusted() >= limit):
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"numeric field overflow: the value does not fit {type_}")
    return value


def numeric_type(value: Decimal) -> Primitive:
    """The narrowest type that holds the value with the places that it has, as far as 38 digits allow."""
    if not value.is_finite():
        raise unsupported("a numeric that is NaN or infinite", "Use double precision.")
    whole = min(max(value.adjusted() + 1, 0) if value else 0, MAX_PRECISION)
    scale = min(max(-int(value.as_tuple().exponent), 0), MAX_PRECISION - whole)
    return Primitive(Kind.DECIMAL, max(whole + scale, 1), scale)


def literal_sql(value: Any, type_: Type) -> str:
    """DuckDB SQL of exactly this type."""
    if value is None:
        return "NULL" if type_ == Primitive(Kind.UNKNOWN) else f"CAST(NULL AS {duckdb_type(type_)})"
    match type_:
        case Primitive(Kind.STRING | Kind.UNKNOWN | Kind.CHAR | Kind.JSON | Kind.JSONB):
            return quote_text(value)
        case Primitive(Kind.BOOLEAN):
            return "true" if value else "false"
        case Primitive(Kind.INT) if value >= 0:
            return str(value)
        case Primitive():
            text = _scalar_sql(value, type_.kind)
        case ListType(element):
            text = "[" + ", ".join(literal_sql(item, element.type) for item in value) + "]"
        case MapType(key, entry):
            text = (
                "MAP {" + ", ".join(f"{literal_sql(k, key.type)}: {literal_sql(v, entry.type)}" for k, v in value) + "}"
            )
        case StructType(fields):
            parts = (f"{quote_name(field.name)} := {literal_sql(value[field.name], field.type)}" for field in fields)
            text = f"struct_pack({', '.join(parts)})"
    return f"CAST({text} AS {duckdb_type(type_)})"


def _scalar_sql(value: Any, kind: Kind) -> str:
    if kind in (Kind.BINARY, Kind.FIXED):
        return f"from_hex('{value.hex()}')"
    if kind in (Kind.GEOMETRY, Kind.GEOGRAPHY):
        return f"ST_GeomFromWKB(from_hex('{value.hex()}'))"
    if kind is Kind.INTERVAL:
        return "to_months({}) + to_days({}) + to_microseconds({})".format(*value)
    if kind is Kind.TIME:
        return f"'{value // 3_600_000_000}:{(_EPOCH + timedelta(microseconds=value)):%M:%S.%f}'"
    if kind is Kind.DATE or kind in TICKS_PER_DAY:
        return _point_in_time(value, kind)
    return quote_text(format(value, "f") if kind is Kind.DECIMAL else str(value))


def _point_in_time(value: int, kind: Kind) -> str:
    if abs(value) == (INFINITE_DAYS if kind is Kind.DATE else INFINITE_TICKS):
        return "'infinity'" if value > 0 else "'-infinity'"
    if kind is Kind.DATE:
        return f"'{_EPOCH.date() + timedelta(value)}'" if value in _PLAIN_DAYS else f"make_date({value})"
    if kind in (Kind.TIMESTAMP, Kind.TIMESTAMPTZ):
        return f"make_{kind.value}({value})"
    seconds, nanos = divmod(value, 10**9)
    return f"'{_EPOCH + timedelta(seconds=seconds)}.{nanos:09}{'+00' * (kind is Kind.TIMESTAMPTZ_NS)}'"


def from_arrow(array: pa.Array, type_: Type) -> list[Any]:
    values: list[Any] = array.cast(_arrow(type_, as_numbers=True)).to_pylist()
    convert = _at_leaves(type_, _leaf_from_arrow)
    return [convert(value) for value in values] if convert else values


def to_arrow(values: list[Any], type_: Type) -> pa.Array:
    convert = _at_leaves(type_, _leaf_to_arrow)
    array = pa.array([convert(value) for value in values] if convert else values, _arrow(type_, as_numbers=True))
    return array.cast(_arrow(type_, as_numbers=False))


def in_zone(array: pa.Array, type_: Type, zone: str) -> pa.Array:
    """The same instants, which are then shown in that zone."""
    return array.cast(_arrow(type_, as_numbers=False, zone=zone))


def _arrow(type_: Type, as_numbers: bool, zone: str = "UTC") -> pa.DataType:
    match type_:
        case StructType(fields):
            return pa.struct([(field.name, _arrow(field.type, as_numbers, zone)) for field in fields])
        case ListType(element):
            return pa.list_(_arrow(element.type, as_numbers, zone))
        case MapType(key, value):
            return pa.map_(_arrow(key.type, as_numbers, zone), _arrow(value.type, as_numbers, zone))
    if type_.kind in (Kind.TIMESTAMPTZ, Kind.TIMESTAMPTZ_NS) and not as_numbers:
        return pa.timestamp(arrow_type(type_).unit, zone)
    is_temporal = type_.kind in (Kind.DATE, Kind.TIME, *TICKS_PER_DAY)
    return _CARRIERS[type_.kind] if type_.kind in _CARRIERS and (as_numbers or not is_temporal) else arrow_type(type_)


_Convert = Callable[[Any], Any]


def _leaf_from_arrow(type_: Primitive) -> _Convert | None:
    return (lambda value: Interval(value[0], value[1], value[2] // 1000)) if type_.kind is Kind.INTERVAL else None


def _leaf_to_arrow(type_: Primitive) -> _Convert | None:
    if type_.kind is Kind.DECIMAL:
        return lambda value: fitted(Decimal(value), type_)
    return _arrow_interval if type_.kind is Kind.INTERVAL else None


def _arrow_interval(value: tuple[int, int, int]) -> tuple[int, int, int]:
    months, days, micros = value
    day = TICKS_PER_DAY[Kind.TIMESTAMP] * (-1 if micros < 0 else 1)
    carried = micros // day if abs(micros) >= ARROW_HOURS * 3600 * 10**6 else 0
    return months, days + (carried if day > 0 else -carried), (micros - carried * day) * 1000


def _at_leaves(type_: Type, leaf: Callable[[Primitive], _Convert | None]) -> _Convert | None:
    """A function of a whole value, or None if no part of it needs converting."""

    def same(value: Any) -> Any:
        return value

    def whole(value: Any) -> Any:
        if value is None:
            return None
        if isinstance(type_, StructType):
            return {f.name: (part or same)(value[f.name]) for f, part in zip(type_.fields, parts, strict=True)}
        first, last = parts[0] or same, parts[-1] or same
        if isinstance(type_, MapType):
            return [(first(key), last(item)) for key, item in value]
        return [first(item) for item in value] if isinstance(type_, ListType) else first(value)

    parts = [leaf(type_)] if isinstance(type_, Primitive) else [_at_leaves(f.type, leaf) for f in children(type_)]
    return whole if any(parts) else None
