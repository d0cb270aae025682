"""Which PostgreSQL type stands for each of ours."""

from typing import NamedTuple

from frazil.sql.render.scalars import BYTE_KINDS
from frazil.sql.render.text import array_element, is_record
from frazil.sql.types import NUMERIC, Kind, Primitive, Type


class PgType(NamedTuple):
    oid: int
    array_oid: int
    size: int = -1  # variable


TEXT = PgType(25, 1009)
JSONB = PgType(3802, 3807)
_RECORD = 2249
_BYTEA = PgType(17, 1001)
_TIMESTAMP = PgType(1114, 1115, 8)
_TIMESTAMPTZ = PgType(1184, 1185, 8)

PG_TYPES = {
    Kind.BOOLEAN: PgType(16, 1000, 1),
    Kind.SMALLINT: PgType(21, 1005, 2),
    Kind.INT: PgType(23, 1007, 4),
    Kind.LONG: PgType(20, 1016, 8),
    Kind.FLOAT: PgType(700, 1021, 4),
    Kind.DOUBLE: PgType(701, 1022, 8),
    Kind.DECIMAL: PgType(1700, 1231),
    Kind.DATE: PgType(1082, 1182, 4),
    Kind.TIME: PgType(1083, 1183, 8),
    Kind.TIMESTAMP: _TIMESTAMP,
    Kind.TIMESTAMP_NS: _TIMESTAMP,
    Kind.TIMESTAMPTZ: _TIMESTAMPTZ,
    Kind.TIMESTAMPTZ_NS: _TIMESTAMPTZ,
    Kind.INTERVAL: PgType(1186, 1187, 16),
    Kind.STRING: TEXT,
    Kind.UNKNOWN: TEXT,
    Kind.UUID: PgType(2950, 2951, 16),
    Kind.JSON: PgType(114, 199),
    Kind.JSONB: JSONB,
    Kind.VARIANT: JSONB,
    Kind.CHAR: PgType(1042, 1014),
    **dict.fromkeys(BYTE_KINDS, _BYTEA),
}


class WireType(NamedTuple):
    """A type as RowDescription gives it."""

    oid: int
    size: int = -1
    modifier: int = -1


def wire_type(type_: Type) -> WireType:
    if isinstance(type_, Primitive):
        oid, _, size = PG_TYPES[type_.kind]
        if type_.kind is Kind.DECIMAL and type_ != NUMERIC:
            return WireType(oid, size, (type_.precision << 16 | type_.scale) + 4)
        return WireType(oid, size)
    if is_record(type_):
        return WireType(_RECORD)
    element = array_element(type_)
    return WireType(PG_TYPES[element.kind].array_oid if element else JSONB.oid)
