"""format(), whose specifiers are %[position$][-][width]type."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from frazil.errors import Error, State
from frazil.sql.bound import Expr, apply, constant, constant_text
from frazil.sql.library.constructors import array_of
from frazil.sql.library.definitions import Call, builds
from frazil.sql.library.text.concatenation import output_text
from frazil.sql.library.text.limits import check_size
from frazil.sql.library.text.quoting import quote_ident, quote_nullable
from frazil.sql.types import STRING, list_of

_PIECE = re.compile(r"(?s)([^%]+)|%(%)|%(?:([0-9]+)\$)?(-*)(?:([0-9]+)|(\*)(?:([0-9]+)\$)?)?(.?)")


class _Specifier(NamedTuple):
    argument: int
    type: str
    left_aligned: bool = False
    width: int = 0
    width_argument: int | None = None


@builds("format(text) -> text\nformat(text, any...) -> text")
def format_(call: Call, template: Expr, *values: Expr) -> Expr:
    texts = [output_text(call, value) for value in values]
    if known := constant_text(template):
        # An error waits for a row, in the kernel.
        with suppress(Error):
            pieces = list(_pieces(known, len(texts)))
            if all(isinstance(piece, str) or piece == _Specifier(piece.argument, "s") for piece in pieces):
                return apply(
                    "concat", STRING, *(constant(p) if isinstance(p, str) else texts[p.argument] for p in pieces)
                )
    return call.python(formatted, template, array_of(texts) if texts else constant([], list_of(STRING)))


def formatted(template: str, values: Sequence[str | None]) -> str:
    parts, size = [], 0
    for piece in _pieces(template, len(values)):
        parts.append(piece if isinstance(piece, str) else _filled(piece, values))
        check_size(size := size + len(parts[-1]))
    return "".join(parts)


def _pieces(template: str, count: int) -> Iterator[str | _Specifier]:
    last = 0

    def taken(position: str | None) -> int:
        nonlocal last
        last = _integer(position) if position else last + 1
        if not 0 < last <= count:
            problem = "too few arguments for format()" if last else "format's arguments are numbered from 1"
            raise Error(State.INVALID_PARAMETER_VALUE, problem)
        return last - 1

    for found in _PIECE.finditer(template):
        text, percent, position, minus, width, star, width_position, type_ = found.groups()
        if text or percent:
            yield text or percent
            continue
        if type_ not in ("s", "I", "L"):
            problem = (
                f'unrecognized format() type specifier "{type_}"' if type_ else "unterminated format() type specifier"
            )
            raise Error(State.INVALID_PARAMETER_VALUE, problem, 'For a single "%" use "%%".')
        width_argument = taken(width_position) if star else None
        yield _Specifier(taken(position), type_, bool(minus), _integer(width or "0"), width_argument)


def _filled(specifier: _Specifier, values: Sequence[str | None]) -> str:
    given = None if specifier.width_argument is None else values[specifier.width_argument]
    width, value = specifier.width if given is None else _integer(given), values[specifier.argument]
    if specifier.type == "I" and value is None:
        raise Error(State.NULL_VALUE_NOT_ALLOWED, "null values cannot be formatted as an SQL identifier")
    text = quote_nullable(value) if specifier.type == "L" else value or ""
    text = quote_ident(text) if specifier.type == "I" else text
    check_size(abs(width))
    return text.ljust(abs(width)) if specifier.left_aligned or width < 0 else text.rjust(width)


def _integer(text: str) -> int:
    if not re.fullmatch(r"\s*[-+]?[0-9]+\s*", text, re.ASCII):
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type integer: "{text}"')
    if len(text) > 100 or abs(int(text)) >= 2**31:
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, "number is out of range")
    return int(text)
