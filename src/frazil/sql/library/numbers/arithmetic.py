"""Arithmetic on integers and floats, and the bits of integers."""

import math
import operator
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, failure, sql
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.numbers.casts import INTEGER_NAMES, NAMES, as_float, in_range
from frazil.sql.types import FLOATS, kind_of

_ON_CONSTANTS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_PAIRS = [(name, name, name) for name in (*INTEGER_NAMES, "float4", "float8")]
_PAIRS += [("float4", "float8", "float8"), ("float8", "float4", "float8")]


@builds("\n".join(f"{symbol}({a}, {b}) -> {result}" for symbol in "+-*/" for a, b, result in _PAIRS))
def binary(call: Call, left: Expr, right: Expr) -> Expr:
    is_float = kind_of(call.result) in FLOATS
    known = [value.value for value in (left, right) if isinstance(value, Constant) and value.value is not None]
    if len(known) == 2 and call.name in _ON_CONSTANTS:
        try:
            result = _ON_CONSTANTS[call.name](*known)
            if (
                is_float
                and all(map(math.isfinite, known))
                and (math.isinf(result) or (call.name == "*" and all(known) and not result))
            ):
                return call.sql(failure(State.NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow or underflow"))
            return constant(as_float(result, call.result) if is_float else in_range(result, call.result), call.result)
        except Error as error:
            return call.sql(failure(State.NUMERIC_VALUE_OUT_OF_RANGE, error.message))
    return sql(f"$1 {call.name} $2", call.result, left, right, cast=False)


@builds("\n".join(f"-({name}) -> same" for name in NAMES))
def negative(call: Call, value: Expr) -> Expr:
    if (
        isinstance(value, Constant)
        and value.value is not None
        and (not isinstance(value.value, int) or value.value > 0)
    ):
        return constant(value.value.copy_negate() if isinstance(value.value, Decimal) else -value.value, value.type)
    return sql("- $1", call.result, value, cast=False)


@builds("\n".join(f"+({name}) -> same" for name in NAMES))
def positive(call: Call, value: Expr) -> Expr:
    return value


define("\n".join(f"{name}({type_}) -> same" for name in ("abs", "@") for type_ in NAMES), "abs($1)")
for _name, _bits in zip(INTEGER_NAMES, (16, 32, 64), strict=True):
    _pair = f"({_name}, {_name}) -> {_name}"
    # The least integer divided by -1 overflows, but its remainder is 0.
    define(f"%{_pair}\nmod{_pair}", "$1 % CASE WHEN $2 = -1 THEN 1 ELSE $2 END")
    define(f"&{_pair}", "$1 & $2")
    define(f"|{_pair}", "$1 | $2")
    define(f"#{_pair}", "xor($1, $2)")
    define(f"~({_name}) -> {_name}", "~ $1")
    # Bits that are shifted out are lost, where DuckDB would raise an error.
    _count, _half = f"($2 & {max(_bits, 32) - 1})", 2 ** (_bits - 1)
    define(
        f"<<({_name}, int4) -> {_name}",
        f"(($1::HUGEINT * (1::HUGEINT << {_count}) + {_half}) & {2 * _half - 1}) - {_half}",
    )
    define(f">>({_name}, int4) -> {_name}", f"$1::BIGINT >> {_count}")
    if _bits > 16:
        define(f"gcd{_pair}", "gcd($1::HUGEINT, $2::HUGEINT)")
        define(f"lcm{_pair}", "lcm($1::HUGEINT, $2::HUGEINT)")
