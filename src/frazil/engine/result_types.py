"""The types of a result's columns, from DuckDB's."""

from typing import Any

from frazil.errors import unsupported
from frazil.sql.types import MAX_PRECISION, Field, Kind, ListType, MapType, Primitive, StructType, Type

_IDS = {
    Kind.BOOLEAN: "boolean",
    Kind.SMALLINT: "smallint tinyint utinyint",
    Kind.INT: "integer usmallint",
    Kind.LONG: "bigint uinteger",
    Kind.FLOAT: "float",
    Kind.DOUBLE: "double",
    Kind.DATE: "date",
    Kind.TIME: "time",
    Kind.TIMESTAMP: "timestamp timestamp_s timestamp_ms",
    Kind.TIMESTAMP_NS: "timestamp_ns",
    Kind.TIMESTAMPTZ_NS: "timestamptz_ns",
    Kind.INTERVAL: "interval",
    Kind.STRING: "varchar null enum geometry",
    Kind.UUID: "uuid",
    Kind.BINARY: "blob",
    Kind.JSON: "json variant",
}
_TYPES = {id_: Primitive(kind) for kind, ids in _IDS.items() for id_ in ids.split()} | {
    "timestamp with time zone": Primitive(Kind.TIMESTAMPTZ),
    "hugeint": Primitive(Kind.DECIMAL, MAX_PRECISION),
    "ubigint": Primitive(Kind.DECIMAL, 20),
}


def result_type(duckdb_type: Any) -> Type:
    """The nearest type of ours. A column whose type is not exactly that gets cast to it."""
    id_ = "json" if str(duckdb_type) == "JSON" else duckdb_type.id.strip('"').lower()
    if id_ in _TYPES:
        return _TYPES[id_]
    if id_ == "decimal":
        return Primitive(Kind.DECIMAL, *(digits for _, digits in duckdb_type.children))
    if id_ in ("list", "array"):
        return ListType(Field(0, "element", result_type(duckdb_type.children[0][1])))
    if id_ == "map":
        key, value = (Field(0, name, result_type(part)) for name, part in duckdb_type.children)
        return MapType(key, value)
    if id_ in ("struct", "tuple"):
        parts = enumerate(duckdb_type.children, 1)
        return StructType(tuple(Field(0, name or f"f{number}", result_type(part)) for number, (name, part) in parts))
    raise unsupported(f"a result of type {duckdb_type}")
