"""Casts between numbers and booleans, and from text to them."""

import math
import re
import struct
from decimal import Decimal

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Constant, Expr, constant, number
from frazil.sql.library.definitions import Call, builds, define, kernel
from frazil.sql.types import DOUBLE, FLOAT, FLOATS, INT, LONG, NUMERIC, SMALLINT, Kind, Primitive, Type
from frazil.sql.values import rounded

NAMES = ("int2", "int4", "int8", "numeric", "float4", "float8")
INTEGER_NAMES = NAMES[:3]

_BITS = {Kind.SMALLINT: 16, Kind.INT: 32, Kind.LONG: 64}
_DIGITS = {Kind.FLOAT: 6, Kind.DOUBLE: 15}  # that PostgreSQL keeps of a float that becomes a numeric
_SPACE = " \t\n\r\v\f"
_DECIMAL = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,6})?", re.ASCII | re.IGNORECASE)
_NOT_FINITE = re.compile(r"[-+]?(?:inf|infinity|nan)", re.ASCII | re.IGNORECASE)
_TRUTHS = {word[:size]: word in ("true", "yes") for word in ("true", "yes", "false", "no") for size in range(1, 6)}
_TRUTHS |= {"on": True, "1": True, "of": False, "off": False, "0": False}
_PLAIN_INTEGER = "CASE WHEN regexp_full_match($1, '[-+]?[0-9]+') THEN $1 END"
_PLAIN_DECIMAL = r"CASE WHEN regexp_full_match($1, '[-+]?[0-9]{1,37}(\.[0-9]{1,36})?') THEN $1 END"

define("cast(bool) -> int4\ncast(int4) -> bool", "$1")


def in_range(value: int, type_: Type) -> int:
    assert isinstance(type_, Primitive)
    if not -(2 ** (_BITS[type_.kind] - 1)) <= value < 2 ** (_BITS[type_.kind] - 1):
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"{type_} out of range")
    return value


def as_float(value: int | Decimal | float, type_: Type) -> float:
    result = float(value)
    try:
        result = struct.unpack("=f", struct.pack("=f", result))[0] if type_ == FLOAT else result
    except OverflowError:
        result = math.inf
    if (math.isinf(result) and Decimal(value).is_finite()) or (result == 0 and value != 0):
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"the value is out of range for type {type_}")
    return result


@builds("\n".join(f"cast({source}) -> {target}" for source in NAMES for target in NAMES))
def between_numbers(call: Call, value: Expr) -> Expr:
    source, target = value.type, call.result
    assert isinstance(source, Primitive) and isinstance(target, Primitive)
    if isinstance(value, Constant):
        try:
            return _converted(value.value, source, target)
        except Error:
            pass  # It is an error only if a row needs it.
    if source.kind in FLOATS and target.kind is Kind.DECIMAL:
        return call.sql(f"CAST(printf('%.{_DIGITS[source.kind]}g', $1) AS VARCHAR)", value)
    # With this many places, DuckDB's conversion does not find the nearest float.
    return call.sql("CAST($1 AS VARCHAR)" if source.scale > 9 and target.kind in FLOATS else "$1", value)


def _converted(value: int | Decimal | float | None, source: Primitive, target: Primitive) -> Constant:
    if value is None:
        return constant(None, target)
    if target.kind in FLOATS:
        return constant(as_float(value, target), target)
    if not math.isfinite(value):
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"{target} out of range")
    if target.kind is not Kind.DECIMAL:
        return constant(
            in_range(round(value) if isinstance(value, float) else int(rounded(Decimal(value), 0)), target), target
        )
    exact = Decimal(f"{value:.{_DIGITS[source.kind]}g}") if source.kind in FLOATS else Decimal(value)
    return number(exact) if target is NUMERIC else constant(exact, target)


def _invalid(text: str, type_: object) -> Error:
    return Error(State.INVALID_TEXT_REPRESENTATION, f'invalid input syntax for type {type_}: "{text[:80]}"')


def _integer(text: str, type_: Type) -> int:
    if not (found := re.fullmatch(r"([-+]?)0*([0-9]+)", text.strip(_SPACE))):
        raise _invalid(text, type_)
    return in_range(int(found[1] + found[2][:30]), type_)


@kernel("cast(text) -> int2", fast=_PLAIN_INTEGER)
def smallint_input(text: str) -> int:
    return _integer(text, SMALLINT)


@kernel("cast(text) -> int4", fast=_PLAIN_INTEGER)
def integer_input(text: str) -> int:
    return _integer(text, INT)


@kernel("cast(text) -> int8", fast=_PLAIN_INTEGER)
def bigint_input(text: str) -> int:
    return _integer(text, LONG)


@kernel("cast(text) -> numeric", fast=_PLAIN_DECIMAL)
def numeric_input(text: str) -> Decimal:
    if _NOT_FINITE.fullmatch(bare := text.strip(_SPACE)):
        raise unsupported("a numeric that is NaN or infinite", "Use double precision.")
    if not _DECIMAL.fullmatch(bare):
        raise _invalid(text, "numeric")
    return Decimal(bare)


def _float(text: str, type_: Type) -> float:
    if not _DECIMAL.fullmatch(bare := text.strip(_SPACE)) and not _NOT_FINITE.fullmatch(bare):
        raise _invalid(text, type_)
    return as_float(Decimal(bare), type_)


@kernel("cast(text) -> float4", fast=_PLAIN_DECIMAL)
def real_input(text: str) -> float:
    return _float(text, FLOAT)


@kernel("cast(text) -> float8", fast=_PLAIN_DECIMAL)
def double_input(text: str) -> float:
    return _float(text, DOUBLE)


@kernel(
    "cast(text) -> bool",
    fast="CASE WHEN $1 IN ('true', 't', '1') THEN true WHEN $1 IN ('false', 'f', '0') THEN false END",
)
def boolean_input(text: str) -> bool:
    if (truth := _TRUTHS.get(text.strip(_SPACE).lower())) is None:
        raise _invalid(text, "boolean")
    return truth
