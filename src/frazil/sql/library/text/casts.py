"""Reading bytea and uuid from text, and the casts of fixed."""

import re
from uuid import UUID

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, failure
from frazil.sql.library.definitions import Call, builds, define, kernel
from frazil.sql.library.text.encoding import HEX_PAIRS, from_escapes, from_hex
from frazil.sql.types import BINARY, Primitive

_UUID = r"[0-9a-fA-F]{4}(?:-?[0-9a-fA-F]{4}){7}"

define("gen_random_uuid() -> uuid", "uuidv4()", volatile=True)


@kernel("cast(text) -> uuid", fast=f"CASE WHEN regexp_full_match($1, '{_UUID}') THEN TRY_CAST($1 AS UUID) END")
def parse_uuid(text: str) -> str:
    if not re.fullmatch(rf"{_UUID}|\{{{_UUID}\}}", text):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type uuid: "{text}"')
    return str(UUID(text))


@kernel(
    "cast(text) -> bytea",
    fast=rf"""CASE WHEN NOT contains($1, '\') THEN encode($1)
        WHEN regexp_full_match($1, '\\x{HEX_PAIRS}') THEN from_hex(substring($1, 3)) END""",
)
def parse_bytea(text: str) -> bytes:
    return from_hex(text[2:]) if text.startswith("\\x") else from_escapes(text)


@builds("cast(fixed) -> bytea")
def from_fixed(call: Call, data: Expr) -> Expr:
    return constant(data.value, BINARY) if isinstance(data, Constant) else call.sql("$1", data)


@builds("cast(bytea) -> fixed\ncast(fixed) -> fixed\ncast(text) -> fixed")
def to_fixed(call: Call, value: Expr) -> Expr:
    assert isinstance(call.result, Primitive)
    data, size = call.cast(value, BINARY), call.result.precision
    if isinstance(data, Constant) and (data.value is None or len(data.value) == size):
        return constant(data.value, call.result)
    mismatch = failure(State.STRING_DATA_LENGTH_MISMATCH, f"a value of type {call.result} must have {size} bytes")
    return call.sql(f"CASE WHEN octet_length($1) <> {size} THEN {mismatch} ELSE $1 END", data)
