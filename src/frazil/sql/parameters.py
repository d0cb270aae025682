"""Puts parameter values into a tree as typed literals, where pruning can see them."""

import datetime
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
from sqlglot import exp

from frazil.errors import Error, State, unsupported
from frazil.sql.names import position_of
from frazil.sql.nodes import Slot, call, cast, identifier, typed
from frazil.sql.script import require_valid_text
from frazil.sql.types import MAX_PRECISION, Kind, Primitive, Type, kind_of


@dataclass(frozen=True, slots=True)
class Typed:
    """A value whose type the client has stated."""

    value: object
    type: Type


def substitute(tree: exp.Expr, values: Sequence[object]) -> exp.Expr:
    holder = exp.Paren(this=tree)
    for node in list(holder.find_all(exp.Parameter)):
        number = int(node.name) if node.name.isdecimal() else 0
        if not 0 < number <= len(values):
            raise Error(State.UNDEFINED_PARAMETER, f"there is no parameter ${node.name}", None, position_of(node))
        value = literal(values[number - 1])
        # A bare number there would be taken for a column's ordinal.
        is_key = isinstance(node.parent, exp.Ordered | exp.Group)
        Slot(node).fill(call("coalesce", value) if is_key else value)
    filled: exp.Expr = holder.this.pop()
    return filled


def literal(value: object) -> exp.Expr:
    match value:
        case Typed(inner, type_):
            is_bytes = kind_of(type_) is Kind.BINARY and isinstance(inner, bytes)
            return literal(inner) if is_bytes else cast(literal(inner), type_)
        case None:
            return exp.Null()
        case bool():
            return exp.Boolean(this=value)
        case str():
            require_valid_text(value)
            return exp.Literal.string(str.__str__(value))
        case int():
            return _number(Decimal(value))
        case Decimal() if not value.is_finite():
            return literal(float(value))
        case Decimal():
            # Written without a point it would be an integer, and divide as one.
            is_whole = int(value.as_tuple().exponent) >= 0
            number = _number(value)
            return cast(number, Primitive(Kind.DECIMAL, max(value.adjusted() + 1, 1))) if is_whole else number
        case float():
            return _from_text(float.__repr__(value), Kind.DOUBLE)
        case bytes() | bytearray() | memoryview():
            return typed(call("from_hex", exp.Literal.string(value.hex())), Primitive(Kind.BINARY))
        case datetime.datetime():
            return _from_text(value.isoformat(" "), Kind.TIMESTAMP if value.utcoffset() is None else Kind.TIMESTAMPTZ)
        case datetime.date():
            return _from_text(value.isoformat(), Kind.DATE)
        case datetime.time() if value.tzinfo is None:
            return _from_text(value.isoformat(), Kind.TIME)
        case datetime.timedelta():
            sign, size = ("-", -value) if value < datetime.timedelta() else ("", value)
            parts = f"{sign}{size.days} days {sign}{size.seconds * 10**6 + size.microseconds} microseconds"
            return _from_text(parts, Kind.INTERVAL)
        case uuid.UUID():
            return _from_text(str(value), Kind.UUID)
        case list() | tuple():
            return exp.Array(expressions=[literal(item) for item in value])
        case Mapping() if value and all(isinstance(key, str) for key in value):
            require_valid_text("".join(value))
            pairs = [exp.PropertyEQ(this=identifier(key), expression=literal(item)) for key, item in value.items()]
            return typed(call("struct_pack", *pairs), None)
        case np.datetime64() | np.timedelta64():
            return literal(value.astype(f"{value.dtype.kind}8[us]").item())
        case np.generic() | np.ndarray():
            return literal(value.tolist())
    raise unsupported(f"a parameter of type {type(value).__name__}")


def _from_text(text: str, kind: Kind) -> exp.Expr:
    return cast(exp.Literal.string(text), Primitive(kind))


def _number(value: Decimal) -> exp.Expr:
    exponent = int(value.as_tuple().exponent)
    if max(value.adjusted() + 1, 0) + max(-exponent, 0) > MAX_PRECISION:
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"a numeric parameter has more than {MAX_PRECISION} digits")
    digits = exp.Literal(this=format(value.copy_abs(), "f"), is_string=False)
    return exp.Paren(this=exp.Neg(this=digits)) if value < 0 else digits
