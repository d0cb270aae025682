"""Parameter values in PostgreSQL's text format."""

import re
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from frazil.errors import Error, State, unsupported
from frazil.server.pgwire.requests import utf8
from frazil.sql.array_literals import parse_array
from frazil.sql.types import Kind


def text_value(text: str, kind: Kind) -> Any:
    """Dates and the like stay text, for the same cast that a literal gets."""
    try:
        return _PARSERS.get(kind, str)(text)
    except (ValueError, ArithmeticError):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type {kind}: "{text}"') from None


def text_array(data: bytes) -> list[bytes | None]:
    items = parse_array(utf8(data))
    if any(isinstance(item, list) for item in items):
        raise unsupported("an array parameter with more than one dimension")
    return [None if item is None else item.encode() for item in items]


def _bytea(text: str) -> bytes:
    if text.startswith("\\x"):
        return bytes.fromhex(text[2:])
    if not re.fullmatch(r"(?:[^\\]|\\\\|\\[0-3][0-7]{2})*+", text):
        raise ValueError(text)
    return text.encode().decode("unicode_escape").encode("latin-1")


_PARSERS: dict[Kind, Callable[[str], Any]] = {
    Kind.SMALLINT: int,
    Kind.INT: int,
    Kind.LONG: int,
    Kind.FLOAT: float,
    Kind.DOUBLE: float,
    Kind.DECIMAL: Decimal,
    Kind.BINARY: _bytea,
}
