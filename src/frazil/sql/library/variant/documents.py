"""Variants to and from JSON."""

import base64
import math
import re
import struct
from decimal import Decimal
from typing import Any

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, once, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.json.documents import STRING_PATTERN, load, normalized
from frazil.sql.library.variant.encoding import Node, Scalar, Tag, decode, encode, exact_number
from frazil.sql.library.variant.values import VARIANT, encoded, made_in_python
from frazil.sql.types import JSON, STRING

_WORDS = {None: Tag.NULL, True: Tag.TRUE, False: Tag.FALSE}
_STRING_OR_NOT_FINITE = re.compile(rf"{STRING_PATTERN}|(NaN|-?Infinity)")
# The header of a binary value under 16 MB. Other bytes may look the same, which only costs time.
_MAY_HOLD_BINARY = "regexp_matches(hex(TRY($1)), '3C......00')"
# What DuckDB would not read as we do: a number that is not a small integer, a lone null, and escapes that it lets pass.
_NEEDS_CARE = r"regexp_matches($1, '\d[.eE]|\d{19}|^\s*null|\\u')"


@builds("cast(variant) -> json")
def as_json(call: Call, variant: Expr) -> Expr:
    return once([variant], json_of)


def json_of(variant: Expr) -> Expr:
    """DuckDB writes bytes with escapes of its own, and NaN as a bare word, which is not JSON."""
    data = encoded(variant)
    template = f"CASE WHEN {_MAY_HOLD_BINARY} THEN CAST($2 AS JSON) ELSE CAST($3 AS JSON) END"
    written = sql(template, JSON, data, made_in_python(with_base64, data), variant)

    def valid(text: Expr) -> Expr:
        template = "CASE WHEN contains($1, 'NaN') OR contains($1, 'Infinity') THEN $2 ELSE $1 END"
        return sql(template, JSON, text, in_python(quote_not_finite, STRING, text))

    return once([written], valid)


def with_base64(variant: bytes) -> bytes:
    def changed(node: Node) -> Node:
        if isinstance(node, Scalar):
            return Scalar(Tag.STRING, base64.b64encode(node.data)) if node.tag is Tag.BINARY else node
        return [changed(item) for item in node] if isinstance(node, list) else {k: changed(v) for k, v in node.items()}

    return encode(changed(decode(variant)))


def quote_not_finite(document: str) -> str:
    return _STRING_OR_NOT_FINITE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], document)


@builds("cast(variant) -> jsonb")
def as_jsonb(call: Call, variant: Expr) -> Expr:
    return call.cast(call.cast(variant, JSON), call.result)


@builds("cast(json) -> variant\ncast(jsonb) -> variant")
def from_json(call: Call, document: Expr) -> Expr:
    def slow(text: Expr) -> Expr:
        return made_in_python(parsed, text, eager=True, lenient=call.lenient)

    def either(text: Expr) -> Expr:
        template = f"CASE WHEN {_NEEDS_CARE} THEN $2 ELSE CAST(CAST($1 AS JSON) AS VARIANT) END"
        return sql(template, VARIANT, text, slow(text), cast=False)

    return slow(document) if isinstance(document, Constant) else once([document], either)


@builds("parse_json(text) -> variant\ntry_parse_json(text) -> variant")
def parse_json(call: Call, text: Expr) -> Expr:
    lenient = call.name.startswith("try")
    return call.resolver.cast(call.resolver.cast(text, JSON, lenient), VARIANT, lenient)


def parsed(text: str) -> bytes:
    return encode(_node(load(normalized(text))))


def _node(value: Any) -> Node:
    if isinstance(value, dict):
        return {key.encode(): _node(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_node(item) for item in value]
    if isinstance(value, Decimal):
        if not math.isfinite(float(value)):
            raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, "a number is out of range for a variant")
        return exact_number(value) or Scalar(Tag.DOUBLE, struct.pack("<d", value))
    return Scalar(Tag.STRING, value.encode()) if isinstance(value, str) else Scalar(_WORDS[value])
