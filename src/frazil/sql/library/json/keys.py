"""Values that DuckDB can compare and sort in place of a jsonb, whose text shows neither equality nor order."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from frazil.sql.bound import Expr, constant, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.json.documents import keys_of, load
from frazil.sql.types import BINARY, JSONB

# Equal values differ in their text only by the zeros that end a fraction.
_WITHOUT_ZEROS = r"""CASE WHEN regexp_matches($1, '\.\d*0\b')
    THEN regexp_replace($1, '("(?:[^"\\]|\\.)*")|\.0+\b|(\.\d*[1-9])0+\b', '\1\2', 'g') ELSE $1 END"""
_INVERTED = bytes(range(255, -1, -1))


def order_key(value: Expr) -> Expr:
    """Any other type is its own key."""
    return in_python(order_bytes, BINARY, value) if value.type == JSONB else value


def comparison_key(document: Expr, symbol: str) -> Expr:
    return sql(_WITHOUT_ZEROS, JSONB, document) if symbol in ("=", "<>") else order_key(document)


def extreme_of(name: str, documents: Sequence[Expr]) -> Expr:
    return in_python(extreme, JSONB, constant(name), *documents, strict=False)


def extreme(name: str, *texts: str | None) -> str | None:
    return (max if name == "greatest" else min)(filter(None, texts), key=order_bytes, default=None)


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
