"""Casts from and to variant. A value that it holds converts as a value of that type would."""

from collections.abc import Iterator

from frazil.errors import State
from frazil.sql.bound import Expr, constant, each, failure, once, sql
from frazil.sql.library.constructors import struct_value
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.variant.documents import json_of
from frazil.sql.library.variant.paths import called, unless_null
from frazil.sql.library.variant.values import JSON_NULL, TEXT, VARIANT, names_of
from frazil.sql.type_names import duckdb_type
from frazil.sql.types import (
    BOOLEAN,
    DOUBLE,
    FLOATS,
    INTEGERS,
    STRING,
    TICKS_PER_DAY,
    Kind,
    ListType,
    MapType,
    Primitive,
    StructType,
    list_of,
    struct_of,
)

_HELD_NUMBERS = (Kind.LONG, Kind.DECIMAL, Kind.FLOAT, Kind.DOUBLE)
_MOMENTS = (Kind.DATE, *TICKS_PER_DAY)
SCALARS = ("bool", "int2", "int4", "int8", "numeric", "float4", "float8", "bytea", "uuid", "time", *_MOMENTS)

define("\n".join(f"cast({name}) -> variant" for name in (*SCALARS, "text", "fixed")), "$1")


@builds("cast(anyarray) -> variant")
def from_array(call: Call, array: Expr) -> Expr:
    return sql("$1", VARIANT, call.cast(array, list_of(VARIANT)))


@builds("cast(struct) -> variant")
def from_struct(call: Call, struct: Expr) -> Expr:
    assert isinstance(struct.type, StructType)
    return sql("$1", VARIANT, call.cast(struct, struct_of((field.name, VARIANT) for field in struct.type.fields)))


@builds("cast(variant) -> text")
def as_text(call: Call, variant: Expr) -> Expr:
    def text(value: Expr) -> Expr:
        template = f"""CASE WHEN $3 IN ('OBJECT', 'ARRAY') THEN $2 WHEN $3 = 'BLOB' THEN base64(CAST($1 AS BLOB))
            ELSE {TEXT} END"""
        return once([_type_name(value)], lambda name: sql(template, STRING, value, json_of(value), name))

    return once([unless_null(variant)], text)


@builds("\n".join(f"cast(variant) -> {name}" for name in SCALARS))
def as_scalar(call: Call, variant: Expr, truncates: bool = False) -> Expr:
    def converted(value: Expr) -> Expr:
        return _by_type(call, value, list(_conversions(call, value, truncates)))

    return once([unless_null(variant)], converted)


def _conversions(call: Call, value: Expr, truncates: bool) -> Iterator[tuple[str, Expr]]:
    """For each type that the value may have, what it becomes."""
    target = call.result
    assert isinstance(target, Primitive)

    def held(*kinds: Kind) -> Iterator[tuple[str, Expr]]:
        return ((names_of(kind), call.cast(sql("$1", Primitive(kind), value), target)) for kind in kinds)

    if target.kind is Kind.BOOLEAN:
        yield names_of(Kind.BOOLEAN, *_HELD_NUMBERS), sql("$1", BOOLEAN, value)
    elif target.kind in FLOATS:
        yield from held(Kind.LONG, Kind.FLOAT, Kind.DOUBLE)
        # DuckDB's own cast of a decimal is not always to the nearest float.
        yield names_of(Kind.DECIMAL), sql(TEXT, target, value)
        yield names_of(Kind.BOOLEAN), sql("$1", target, value)
    elif target.kind in (*INTEGERS, Kind.DECIMAL):
        overflow = "NULL" if call.lenient else failure(State.NUMERIC_VALUE_OUT_OF_RANGE, f"{target} out of range")
        fitted = f"coalesce(TRY_CAST({{}} AS {duckdb_type(target)}), {overflow})"
        if truncates and target.kind in INTEGERS:
            yield names_of(Kind.DECIMAL), sql(fitted.format(f"split_part({TEXT}, '.', 1)"), target, value)
            yield names_of(Kind.FLOAT, Kind.DOUBLE), call.cast(sql("trunc(CAST($1 AS DOUBLE))", DOUBLE, value), target)
        yield names_of(Kind.LONG, Kind.DECIMAL, Kind.BOOLEAN), sql(fitted.format("$1"), target, value)
        yield from held(Kind.FLOAT, Kind.DOUBLE)
    else:
        yield from held(*(_MOMENTS if target.kind in _MOMENTS else [target.kind]))
    text = sql(TEXT, STRING, value)
    yield (
        names_of(Kind.STRING),
        sql("encode($1)", target, text) if target.kind is Kind.BINARY else call.cast(text, target),
    )


def _by_type(call: Call, value: Expr, results: list[tuple[str, Expr]]) -> Expr:
    refusal = failure(State.INVALID_PARAMETER_VALUE, f"cannot cast this variant value to type {call.result}")

    def chosen(name: Expr) -> Expr:
        cases = " ".join(f"WHEN $1 IN {names} THEN ${place}" for place, (names, _) in enumerate(results, 2))
        cases += f" WHEN $1 <> 'VARIANT_NULL' THEN {refusal}" * (not call.lenient)
        return sql(f"CASE {cases} END", results[0][1].type, name, *(result for _, result in results))

    return once([_type_name(value)], chosen)


def _type_name(value: Expr) -> Expr:
    return sql("variant_type($1)", STRING, value)


@builds("cast(variant) -> anyarray\ncast(variant) -> struct\ncast(variant) -> map")
def as_container(call: Call, variant: Expr) -> Expr:
    target = call.result

    def converted(value: Expr) -> Expr:
        if isinstance(target, ListType):
            items = sql(
                f"list_transform(CAST($1 AS VARIANT[]), lambda item: coalesce(item, {JSON_NULL}))",
                list_of(VARIANT),
                value,
            )
            return _by_type(
                call, value, [("('ARRAY')", each(items, lambda item: call.cast(item, target.element.type)))]
            )
        if isinstance(target, MapType):

            def entry(key: Expr) -> Expr:
                item = call.cast(called("->", value, key), target.value.type)
                return struct_value([("key", call.cast(key, target.key.type)), ("value", item)])

            made = sql("map_from_entries($1)", target, each(sql("variant_keys($1)", list_of(STRING), value), entry))
        else:
            assert isinstance(target, StructType)
            made = struct_value(
                [(f.name, call.cast(called("->", value, constant(f.name)), f.type)) for f in target.fields]
            )
        return _by_type(call, value, [("('OBJECT')", made)])

    return once([unless_null(variant)], converted)
