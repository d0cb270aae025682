r"""x::numeric     ->  CAST(x AS DECIMAL(38,10))     DuckDB's bare DECIMAL keeps three places
x::varchar(3)  ->  left(CAST(x AS VARCHAR), 3)   DuckDB ignores the length
'\x01ff'::bytea  ->  from_hex('01ff')            DuckDB wants \x before every byte
'{1,2}'::int[]   ->  CAST(['1', '2'] AS INTEGER[])
"""

import re

from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.sql.array_literals import parse_array
from frazil.sql.environment import Environment
from frazil.sql.inference import infer
from frazil.sql.names import position_of
from frazil.sql.nodes import call, cast, typed
from frazil.sql.parameters import literal
from frazil.sql.types import INTEGERS, MAX_PRECISION, TICKS_PER_DAY, Kind, ListType, Primitive, Type, kind_of


def convert(node: exp.Cast, environment: Environment) -> exp.Expr:
    written, target = node.args["to"], node.meta.get("type")
    if target is None:
        return node
    operand, parameters = node.this, written.expressions
    if written.this is exp.DataType.Type.DECIMAL and not parameters:
        target = _own_digits(operand) or target
    if kind_of(target) in (Kind.TIME, *TICKS_PER_DAY) and parameters and parameters[0].name != "6":
        raise unsupported("a cast that rounds seconds", "Use date_trunc.", position_of(operand))
    converted = cast(from_literal(operand, target), target)
    if isinstance(node, exp.TryCast):
        converted = typed(exp.TryCast(this=converted.this, to=converted.args["to"], safe=True), target)
    if kind_of(target) is Kind.STRING and (parameters or written.this is exp.DataType.Type.CHAR):
        length = parameters[0].name if parameters else "1"
        if not length.isdecimal():
            raise Error(State.SYNTAX_ERROR, f'invalid length "{length}" for a character type')
        return typed(call("left", converted, exp.Literal.number(length)), target)
    return converted


def _own_digits(operand: exp.Expr) -> Type | None:
    """An exact number keeps the digits that it has."""
    source = infer(operand)
    if kind_of(source) is Kind.DECIMAL:
        return source
    if kind_of(source) in INTEGERS:
        return Primitive(Kind.DECIMAL, 19)
    number = operand.this if isinstance(operand, exp.Neg) else operand
    digits = re.fullmatch(r"-?(\d*)\.?(\d*)", number.name) if isinstance(number, exp.Literal) else None
    if digits and 0 < (precision := len(digits[1]) + len(digits[2])) <= MAX_PRECISION:
        return Primitive(Kind.DECIMAL, precision, len(digits[2]))
    return None


def from_literal(operand: exp.Expr, target: Type) -> exp.Expr:
    """A string literal that DuckDB would misread as `target`, in a form that it reads right."""
    if not operand.is_string:
        return operand
    text = operand.name
    if isinstance(target, ListType) and text.lstrip().startswith("{"):
        return literal(parse_array(text))
    if kind_of(target) is Kind.BINARY:
        try:
            return literal(bytes.fromhex(text[2:]) if text.startswith("\\x") else _unescape(text))
        except ValueError:
            raise Error(State.INVALID_TEXT_REPRESENTATION, "invalid input syntax for type bytea") from None
    if kind_of(target) in INTEGERS and re.fullmatch(r"\s*[-+]?\d*[.eE][-+.\deE]*\s*", text):
        # DuckDB would round it.
        raise Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type {target}: "{text}"')
    return operand


def _unescape(text: str) -> bytes:
    def byte(escape: re.Match[bytes]) -> bytes:
        return b"\\" if escape[1] == b"\\" else bytes([int(escape[1], 8)])

    return re.sub(rb"\\(\\|[0-7]{3}|)", byte, text.encode())
