"""Arrays and objects made of several values, or of a group's. PostgreSQL spaces each kind of json in its own way."""

from dataclasses import replace
from typing import Any

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant_text, each, sql
from frazil.sql.library.constructors import struct_value
from frazil.sql.library.definitions import Call, Role, SortKey, builds, kernel
from frazil.sql.library.json.documents import normalized, quoted, refusal
from frazil.sql.library.json.encoding import bracketed, enclosed, encoded, fields_of, labelled, member, object_of
from frazil.sql.types import JSON, JSONB, Primitive, list_of


@builds("""
    json_build_array() -> json
    json_build_array(any...) -> json
    jsonb_build_array() -> jsonb
    jsonb_build_array(any...) -> jsonb
""")
def build_array(call: Call, *values: Expr) -> Expr:
    return enclosed("[", [member(call, value, call.result) for value in values], ", ", "]", call.result)


@builds("""
    json_build_object() -> json
    json_build_object(any...) -> json
    jsonb_build_object() -> jsonb
    jsonb_build_object(any...) -> jsonb
""")
def build_object(call: Call, *arguments: Expr) -> Expr:
    if len(arguments) % 2:
        raise refusal("argument list must have even number of elements")
    pairs = list(zip(arguments[::2], arguments[1::2], strict=True))
    named = [(name, value) for key, value in pairs if (name := constant_text(key)) is not None]
    if call.result == JSONB and len(named) == len(pairs) == len(dict(named)):
        return object_of(call, dict(named), JSONB, ", ")
    members = [labelled(call, pair, " : ") for pair in pairs]
    return call.cast(enclosed("{", members, ", ", "}", JSON), call.result)


def _gathered(call: Call, value: Expr) -> Expr:
    if call.modifiers.distinct and not call.modifiers.order:  # PostgreSQL sorts to find duplicates
        call = replace(call, modifiers=replace(call.modifiers, order=[SortKey(value, False, False)]))
    return call.aggregate("list", list_of(value.type), value)


@builds("json_agg(any) -> json\njsonb_agg(any) -> jsonb", Role.AGGREGATE)
def json_agg(call: Call, value: Expr) -> Expr:
    values = _gathered(call, value)
    if call.result == JSONB or isinstance(value.type, Primitive):
        return encoded(call, values, call.result, ", ")
    # Each array or row but the first starts a line.
    lines = each(values, lambda item: sql("coalesce(e'\\n ' || $1, 'null')", JSON, encoded(call, item, JSON)))
    return call.sql(r"regexp_replace($1, '^\[\n ', '[')", bracketed("[", lines, ", ", "]", JSON))


@builds("json_object_agg(any, any) -> json\njsonb_object_agg(any, any) -> jsonb", Role.AGGREGATE)
def json_object_agg(call: Call, key: Expr, value: Expr) -> Expr:
    entries = _gathered(call, struct_value([("key", key), ("value", value)]))
    members = each(entries, lambda entry: labelled(call, fields_of(entry), " : "))
    return call.cast(bracketed("{ ", members, ", ", " }", JSON), call.result)


@kernel("json_object(text[]) -> json\njson_object(text[], text[]) -> json")
def json_object(keys: list[Any], values: list[Any] | None = None) -> str:
    if values is None:
        is_table = all(isinstance(row, list) and len(row) == 2 for row in keys)
        items = [item for row in keys for item in row] if is_table else keys
        keys, values = items[::2], items[1::2]
    if len(keys) != len(values) or any(isinstance(item, list) for item in keys + values):
        raise Error(State.ARRAY_SUBSCRIPT_ERROR, "the keys and values of a JSON object must come in pairs")
    if None in keys:
        raise Error(State.NULL_VALUE_NOT_ALLOWED, "null value not allowed for object key")
    members = (f"{quoted(k)} : {'null' if v is None else quoted(v)}" for k, v in zip(keys, values, strict=True))
    return "{" + ", ".join(members) + "}"


@kernel("jsonb_object(text[]) -> jsonb\njsonb_object(text[], text[]) -> jsonb")
def jsonb_object(*arrays: list[Any]) -> str:
    return normalized(json_object(*arrays))
