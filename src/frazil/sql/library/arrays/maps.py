"""Maps, which tables have and PostgreSQL lacks."""

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, apply
from frazil.sql.library.arrays.dimensions import element_of
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.types import STRING, ListType, MapType, list_of, map_of, struct_of

define("cardinality(map) -> int4", "cardinality($1)")
define("element_at(anyarray, int8) -> anyelement", "list_extract($1, $2)")


@builds("map(array, array) -> any")
def map_(call: Call, keys: Expr, values: Expr) -> Expr:
    if not isinstance(keys.type, ListType) or not isinstance(values.type, ListType):
        raise Error(State.DATATYPE_MISMATCH, "could not determine the type of a map's keys and values")
    return apply("map", map_of(element_of(keys.type), element_of(values.type)), keys, values)


@builds("""
    map_keys(map) -> any
    map_values(map) -> any
    map_entries(map) -> any
""")
def map_parts(call: Call, entries: Expr) -> Expr:
    assert isinstance(entries.type, MapType)
    key, value = entries.type.key.type, entries.type.value.type
    element = {"map_keys": key, "map_values": value, "map_entries": struct_of([("key", key), ("value", value)])}
    return apply(call.name, list_of(element[call.name]), entries)


@builds("""
    subscript(map, any...) -> any
    element_at(map, any) -> any
""")
def map_value(call: Call, entries: Expr, key: Expr, *more: Expr) -> Expr:
    assert isinstance(entries.type, MapType)
    key_type, value_type = entries.type.key.type, entries.type.value.type
    if not (isinstance(key, Constant) and key.type == STRING):
        key_type = call.resolver.common([key_type, key.type], "map key")
    key = call.cast(key, key_type)
    found = apply("map_extract_value", value_type, call.cast(entries, map_of(key_type, value_type)), key)
    return call.function("subscript", found, *more) if more else found
