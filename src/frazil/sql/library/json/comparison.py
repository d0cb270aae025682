"""jsonb's equality and order."""

from decimal import Decimal
from typing import Any

from frazil.sql.bound import Expr, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.json.documents import keys_of, load
from frazil.sql.types import BINARY, STRING

# Equal values differ in their text only by the zeros that end a fraction.
_WITHOUT_ZEROS = r"""CASE WHEN regexp_matches($1, '\.\d*0\b')
    THEN regexp_replace($1, '("(?:[^"\\]|\\.)*")|\.0+\b|(\.\d*[1-9])0+\b', '\1\2', 'g') ELSE $1 END"""
_INVERTED = bytes(range(255, -1, -1))


def equality_key(document: Expr) -> Expr:
    return sql(_WITHOUT_ZEROS, STRING, document)


def order_key(document: Expr) -> Expr:
    return in_python(order_bytes, BINARY, document)


@builds("\n".join(f"{name}(jsonb, jsonb) -> bool" for name in ("=", "<>", "<", "<=", ">", ">=")))
def compare(call: Call, left: Expr, right: Expr) -> Expr:
    key = equality_key if call.name in ("=", "<>") else order_key
    return sql(f"$1 {call.name} $2", call.result, key(left), key(right), cast=False)


def order_bytes(text: str) -> bytes:
    """Null, strings, numbers, booleans, arrays, objects; but a document that is an empty array comes first."""
    return b"" if text == "[]" else _ordered(load(text))


def _ordered(value: Any) -> bytes:
    match value:
        case str():
            return b"1" + value.encode() + b"\0"
        case bool():
            return b"6" if value else b"5"
        case Decimal() if value:
            size = (value.adjusted() + 2**31).to_bytes(4) + bytes(d + 1 for d in value.as_tuple().digits).rstrip(b"\1")
            return b"4" + size + b"\0" if value > 0 else b"2" + size.translate(_INVERTED) + b"\xff"
        case Decimal():
            return b"3"
        case list():
            return b"7" + len(value).to_bytes(4) + b"".join([_ordered(item) for item in value])
        case dict():
            return b"8" + len(value).to_bytes(4) + b"".join([_ordered(k) + _ordered(value[k]) for k in keys_of(value)])
    return b"0"
