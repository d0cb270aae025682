"""JSON text."""

import base64
import json
import math
import re
from decimal import Decimal
from functools import lru_cache
from typing import Any

import msgspec

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr, constant, constant_text, sql
from frazil.sql.library.definitions import Call
from frazil.sql.parsing.reader import Reader
from frazil.sql.parsing.type_syntax import type_name
from frazil.sql.script import split
from frazil.sql.spark import builds, casts, kernel, patterns
from frazil.sql.spark.building import computed, literal, postgres
from frazil.sql.spark.zones import MICROS_PER_DAY
from frazil.sql.types import (
    FLOATS,
    INTEGERS,
    JSON,
    STRING,
    Field,
    Kind,
    ListType,
    MapType,
    Primitive,
    StructType,
    Type,
    walk,
)

_STEP = re.compile(r"\.([^.\[]+)|\['([^'?]+)'\]|\[\"([^\"]+)\"\]|\[(\d{1,9})\]|\[\*\]")
_PLAIN_PATH = re.compile(r"\$(\.[A-Za-z_]\w*|\[\d{1,9}\])+", re.ASCII)
_PLAIN_VALUE = """CASE WHEN TRY(json_type($1, $2)) IN ('VARCHAR', 'BIGINT', 'UBIGINT', 'BOOLEAN')
    THEN json_extract_string($1, $2) END"""
_TIME_PATTERNS = {Kind.TIMESTAMP: "yyyy-MM-dd'T'HH:mm:ss.SSS", Kind.TIMESTAMPTZ: "yyyy-MM-dd'T'HH:mm:ss.SSSXXX"}
_SCALARS = {
    *INTEGERS,
    *FLOATS,
    *_TIME_PATTERNS,
    Kind.DECIMAL,
    Kind.BOOLEAN,
    Kind.STRING,
    Kind.BINARY,
    Kind.DATE,
    Kind.UNKNOWN,
}
_NUMBER_SOURCES = (
    dict.fromkeys(INTEGERS, (int,)) | dict.fromkeys(FLOATS, (int, float, Decimal)) | {Kind.DECIMAL: (int, Decimal, str)}
)
_VARIANT = Primitive(Kind.VARIANT)
_INVALID = object()


def _load(text: str) -> Any:
    try:
        return json.loads(text, parse_float=Decimal, strict=False)
    except (ValueError, RecursionError):
        return _INVALID


def _dump(value: Any) -> str:
    """With numbers that have a fraction written as doubles are."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{_dump(key)}:{_dump(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(_dump, value))}]"
    return casts.double_text(float(value)) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


@lru_cache(256)
def _steps(path: str) -> list[str | int | None] | None:
    """Keys and indexes, and None for `[*]`. None for an invalid path."""
    found = list(_STEP.finditer(path))
    if "$" + "".join(step[0] for step in found) != path:
        return None
    return [int(step[4]) if step[4] else step[1] or step[2] or step[3] for step in found]


@builds("get_json_object(text, text) -> text")
def get_json_object(call: Call, document: Expr, path: Expr) -> Expr:
    return computed(
        _PLAIN_VALUE if _PLAIN_PATH.fullmatch(constant_text(path) or "") else "", at_path, STRING, [document, path]
    )


def at_path(document: str, path: str) -> str | None:
    if (steps := _steps(path)) is None or (root := _load(document)) is _INVALID:
        return None
    found = [root]
    for step in steps:
        if isinstance(step, str):
            found = [value[step] for value in found if isinstance(value, dict) and value.get(step) is not None]
        else:
            chosen = slice(None) if step is None else slice(step, step + 1)
            found = [item for value in found if isinstance(value, list) for item in value[chosen]]
    if len(found) != 1:
        return _dump(found) if found else None
    return found[0] if isinstance(found[0], str) and None not in steps else _dump(found[0])


@kernel("json_array_length(text) -> int4")
def json_array_length(document: str) -> int | None:
    return len(value) if isinstance(value := _load(document), list) else None


@kernel("json_object_keys(text) -> text[]")
def json_object_keys(document: str) -> list[str] | None:
    return list(value) if isinstance(value := _load(document), dict) else None


def _described(call: Call, type_: Type) -> Expr:
    if isinstance(type_, Primitive):
        raise Error(State.DATATYPE_MISMATCH, f"{call.name} is for a struct, an array or a map")
    for field in walk(type_):
        if isinstance(field.type, Primitive) and field.type.kind not in _SCALARS:
            raise unsupported(f"{call.name} with the type {field.type}")
    return constant(msgspec.json.encode(type_).decode())


@lru_cache(64)
def _type(description: str) -> Type:
    return msgspec.json.decode(description, type=Type)


def _schema(text: str) -> Type:
    """A type, or the fields of a struct."""
    is_type = re.match(r"(?i)\s*(array|map|struct)\s*<", text)
    reader = Reader(split(text if is_type else f"struct<{text}>", "spark")[0])
    try:
        type_ = type_name(reader).type
        reader.finish()
    except Error as error:
        raise Error(error.sqlstate, f"in the schema of from_json: {error.message}") from None
    return type_


@builds("from_json(text, text) -> struct")
def from_json(call: Call, document: Expr, schema: Expr) -> Expr:
    type_ = _schema(literal(call, schema))
    return computed("", read_json, type_, [document, _described(call, type_), call.zone])


def read_json(document: str, description: str, zone: str) -> Any:
    type_, value = _type(description), _load(document)
    if isinstance(type_, StructType):
        return _read(value if isinstance(value, dict) else {}, type_, zone) if document.strip() else None
    is_row = isinstance(type_, ListType) and isinstance(type_.element.type, StructType) and isinstance(value, dict)
    return _or_null([value] if is_row else value, type_, zone)


def _or_null(value: Any, type_: Type, zone: str) -> Any:
    try:
        return _read(value, type_, zone)
    except (Error, ValueError):
        return None


def _read(value: Any, type_: Type, zone: str) -> Any:
    """A value of the wrong type makes the nearest field of a struct NULL."""
    match type_, value:
        case _, None:
            return None
        case StructType(fields), dict():
            return {field.name: _or_null(value.get(field.name), field.type, zone) for field in fields}
        case ListType(element), list():
            return [_read(item, element.type, zone) for item in value]
        case MapType(Field(type=Primitive(Kind.STRING)), entry), dict():
            return [(key, _read(item, entry.type, zone)) for key, item in value.items()]
        case Primitive(Kind.STRING), _ if value is not _INVALID:
            return value if isinstance(value, str) else _dump(value)
        case Primitive(Kind.BOOLEAN), bool():
            return value
        case Primitive(Kind.DATE), str():
            return casts.to_date(value)
        case Primitive(Kind.TIMESTAMP), str():
            return casts.to_clock(value)
        case Primitive(Kind.TIMESTAMPTZ), str() | int():
            return casts.to_moment(value, zone) if isinstance(value, str) else value * 10**6
        case Primitive(Kind.BINARY), str():
            return base64.b64decode(value)
        case Primitive(kind, precision, scale), _ if type(value) in _NUMBER_SOURCES.get(kind, ()):
            return casts.converted(value, kind, precision, scale)
    raise ValueError(value)


@builds("to_json(any) -> text")
def to_json(call: Call, value: Expr) -> Expr:
    if value.type == _VARIANT:
        return sql("$1", STRING, postgres(call).cast(value, JSON))
    return call.python(write_json, value, _described(call, value.type), call.zone)


def write_json(value: Any, description: str, zone: str) -> str:
    return _written(value, _type(description), zone)


def _written(value: Any, type_: Type, zone: str) -> str:
    match type_:
        case _ if value is None:
            return "null"
        case ListType(element):
            return f"[{','.join(_written(item, element.type, zone) for item in value)}]"
        case StructType(fields):
            members = [(field.name, value[field.name], field.type) for field in fields if value[field.name] is not None]
        case MapType(_, entry):
            members = [(key if isinstance(key, str) else _dump(key), item, entry.type) for key, item in value]
        case Primitive(kind):
            return _scalar(value, kind, zone)
    return "{" + ",".join(f"{_dump(name)}:{_written(item, own, zone)}" for name, item, own in members) + "}"


def _scalar(value: Any, kind: Kind, zone: str) -> str:
    if kind in FLOATS:
        text = casts.float_text(value) if kind is Kind.FLOAT else casts.double_text(value)
        return text if math.isfinite(value) else _dump(text)
    if kind is Kind.DATE:
        value = patterns.formatted(value * MICROS_PER_DAY, "yyyy-MM-dd", "UTC")
    elif kind in _TIME_PATTERNS:
        value = patterns.formatted(value, _TIME_PATTERNS[kind], zone if kind is Kind.TIMESTAMPTZ else "UTC")
    return (
        str(value)
        if kind is Kind.DECIMAL
        else _dump(base64.b64encode(value).decode() if kind is Kind.BINARY else value)
    )
