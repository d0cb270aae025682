"""Variants as DuckDB holds them."""

from collections.abc import Callable
from typing import Any

from frazil.sql.bound import Expr, apply, sql
from frazil.sql.kernels import in_python
from frazil.sql.types import BINARY, Kind, Primitive

VARIANT = Primitive(Kind.VARIANT)
# DuckDB's casts and paths all turn a JSON null into NULL. Only decoding gives one.
JSON_NULL = "variant_bytes_to_variant(from_hex('01000000'))"
TEXT = "variant_extract_string($1, '')"

# What `variant_type` calls the values that stand for each of our types. Writers store numbers in any width.
HELD_AS = {
    Kind.BOOLEAN: ("BOOL_TRUE", "BOOL_FALSE"),
    Kind.LONG: ("INT64", "INT32", "INT16", "INT8", "UINT64"),
    Kind.DECIMAL: ("DECIMAL",),
    Kind.FLOAT: ("FLOAT",),
    Kind.DOUBLE: ("DOUBLE",),
    Kind.STRING: ("VARCHAR",),
    Kind.BINARY: ("BLOB",),
    Kind.UUID: ("UUID",),
    Kind.DATE: ("DATE",),
    Kind.TIME: ("TIME_MICROS",),
    Kind.TIMESTAMP: ("TIMESTAMP_MICROS",),
    Kind.TIMESTAMPTZ: ("TIMESTAMP_MICROS_TZ",),
    Kind.TIMESTAMP_NS: ("TIMESTAMP_NANOS",),
    Kind.TIMESTAMPTZ_NS: ("TIMESTAMP_NANOS_TZ",),
}


def names_of(*kinds: Kind) -> str:
    """As a list for IN."""
    return "(" + ", ".join(f"'{name}'" for kind in kinds for name in HELD_AS[kind]) + ")"


def encoded(variant: Expr) -> Expr:
    parts = sql(
        "CAST(variant_to_parquet_variant($1) AS STRUCT(metadata BLOB, value BLOB))", BINARY, variant, cast=False
    )
    return sql("($1).metadata || ($1).value", BINARY, parts)


def made_in_python(function: Callable[..., Any], *arguments: Expr, **how: bool) -> Expr:
    """For a kernel that gives a variant's encoding."""
    return apply("variant_bytes_to_variant", VARIANT, in_python(function, BINARY, *arguments, **how))
