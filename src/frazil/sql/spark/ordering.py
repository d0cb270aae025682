"""The least and greatest of structs and arrays, inside which Spark sorts NULL first and DuckDB last."""

from frazil.sql.bound import Expr, each, field_of, once, sql
from frazil.sql.library.constructors import struct_value
from frazil.sql.library.definitions import Call, Role
from frazil.sql.spark import builds
from frazil.sql.spark.building import literal, named
from frazil.sql.types import BOOLEAN, ListType, StructType


def _is_nested(value: Expr) -> bool:
    return isinstance(value.type, StructType | ListType)


def _key(value: Expr) -> Expr:
    """What DuckDB sorts as Spark sorts the value. It is NULL where the value is."""

    def flagged(part: Expr) -> Expr:
        return struct_value([("known", sql("$1 IS NOT NULL", BOOLEAN, part)), ("part", _key(part))])

    def of_struct(struct: Expr) -> Expr:
        assert isinstance(struct.type, StructType)
        key = struct_value([(f.name, flagged(field_of(struct, f.name, f.type))) for f in struct.type.fields])
        return sql("CASE WHEN $1 IS NOT NULL THEN $2 END", key.type, struct, key, cast=False)

    if isinstance(value.type, ListType):
        return each(value, flagged)
    return once([value], of_struct) if _is_nested(value) else value


def _sorted(values: Expr, order: str) -> Expr:
    def by_keys(array: Expr) -> Expr:
        return sql(f"list_select($1, list_grade_up($2, {order}))", array.type, array, each(array, _key))

    assert isinstance(values.type, ListType)
    if isinstance(values.type.element.type, StructType | ListType):
        return once([values], by_keys)
    return sql(f"list_sort($1, {order})", values.type, values)


@builds(named("min max", "(any) -> same"), Role.AGGREGATE)
def extreme(call: Call, value: Expr) -> Expr:
    if _is_nested(value):
        return call.aggregate(f"arg_{call.name}", value.type, value, _key(value))
    return call.aggregate(call.name, value.type, value)


@builds(named("min_by max_by", "(any, any) -> same"), Role.AGGREGATE)
def at_extreme(call: Call, value: Expr, by: Expr) -> Expr:
    return call.aggregate(f"arg_{call.name[:3]}_null", value.type, value, _key(by))


@builds(named("array_min array_max", "(anyarray) -> anyelement"))
def array_extreme(call: Call, values: Expr) -> Expr:
    if isinstance(call.result, StructType | ListType):
        return call.sql("$1[1]", _sorted(values, f"'{'ASC' if call.name == 'array_min' else 'DESC'}', 'NULLS LAST'"))
    return call.sql(f"list_{call.name[-3:]}($1)", values)


@builds("sort_array(anyarray, bool = true) -> anyarray")
def sort_array(call: Call, values: Expr, ascending: Expr) -> Expr:
    return _sorted(values, "'ASC', 'NULLS FIRST'" if literal(call, ascending) else "'DESC', 'NULLS LAST'")


@builds("array_sort(anyarray) -> anyarray")
def array_sort(call: Call, values: Expr) -> Expr:
    return _sorted(values, "'ASC', 'NULLS LAST'")
