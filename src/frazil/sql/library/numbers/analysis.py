"""Roots, powers, logarithms and trigonometry.

A numeric constant is computed to the digits that PostgreSQL gives. A numeric column goes through a double.
"""

import math
from decimal import Context, Decimal, Overflow

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, failure, once
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.numbers.decimals import digits, division_by_zero, places
from frazil.sql.types import DOUBLE, MAX_PRECISION, NUMERIC
from frazil.sql.values import rounded

_PRECISE = Context(prec=2 * MAX_PRECISION)
_SIGNIFICANT = 16
_NEGATIVE_ROOT = State.INVALID_ARGUMENT_FOR_POWER_FUNCTION, "cannot take square root of a negative number"
_NO_LOGARITHM = State.INVALID_ARGUMENT_FOR_LOGARITHM, "cannot take logarithm of zero or of a negative number"
_NO_POWER = (
    State.INVALID_ARGUMENT_FOR_POWER_FUNCTION,
    "zero to a negative power, or a negative number to a fractional one",
)
_OUT_OF_RANGE = State.NUMERIC_VALUE_OUT_OF_RANGE, "value out of range: overflow or underflow"
_BAD_INPUT = failure(State.NUMERIC_VALUE_OUT_OF_RANGE, "input is out of range")

define("pi() -> float8", "pi()")
define("random() -> float8", "random()", volatile=True)
define("isnan(float8) -> bool", "isnan($1)")
define("isinf(float8) -> bool", "isinf($1)")
define("isfinite(float8) -> bool", "isfinite($1)")
define("cbrt(float8) -> float8\n||/(float8) -> float8", "cbrt($1)")
define("atan2(float8, float8) -> float8", "atan2($1, $2)")
define(
    "sqrt(float8) -> float8\n|/(float8) -> float8",
    f"CASE WHEN $1 < 0 THEN {failure(*_NEGATIVE_ROOT)} ELSE sqrt($1) END",
)
for _name, _own in (("ln", "ln"), ("log", "log10"), ("log10", "log10"), ("log2", "log2")):
    define(f"{_name}(float8) -> float8", f"CASE WHEN $1 <= 0 THEN {failure(*_NO_LOGARITHM)} ELSE {_own}($1) END")
define(
    "exp(float8) -> float8",
    f"""CASE WHEN isfinite($1) AND $1 NOT BETWEEN -745.13 AND 709.7827128933 THEN {failure(*_OUT_OF_RANGE)}
    ELSE exp($1) END""",
)
define(
    "\n".join(f"{name}(float8, float8) -> float8" for name in ("power", "pow", "^")),
    f"""CASE WHEN ($1 = 0 AND $2 < 0) OR ($1 < 0 AND floor($2) <> $2) THEN {failure(*_NO_POWER)}
    WHEN (isinf(pow($1, $2)) OR pow($1, $2) = 0) AND $1 <> 0 AND isfinite($1 + $2) THEN {failure(*_OUT_OF_RANGE)}
    ELSE pow($1, $2) END""",
)
for _name in ("degrees", "radians", "atan", "sinh", "cosh", "tanh", "asinh"):
    define(f"{_name}(float8) -> float8", f"{_name}($1)")
for _name, _bad in {"asin": "abs($1) > 1", "acos": "abs($1) > 1", "acosh": "$1 < 1", "atanh": "abs($1) > 1"}.items():
    define(
        f"{_name}(float8) -> float8", f"CASE WHEN isnan($1) THEN $1 WHEN {_bad} THEN {_BAD_INPUT} ELSE {_name}($1) END"
    )
for _name in ("sin", "cos", "tan"):
    define(f"{_name}(float8) -> float8", f"CASE WHEN isinf($1) THEN {_BAD_INPUT} ELSE {_name}($1) END")
define("cot(float8) -> float8", f"CASE WHEN isinf($1) THEN {_BAD_INPUT} WHEN $1 = 0 THEN 'inf' ELSE 1 / tan($1) END")
# In degrees, the angles that have exact answers get them.
for _name in ("sin", "cos"):
    _value = f"{_name}(radians($1 % 360))"
    _exact = f"abs(round({_value}, 12)) IN (0, 0.5, 1) AND $1 % 30 = 0"
    define(
        f"{_name}d(float8) -> float8",
        f"CASE WHEN isinf($1) THEN {_BAD_INPUT} WHEN {_exact} THEN round({_value}, 12) + 0 ELSE {_value} END",
    )
for _name, _pole in (("tan", 90), ("cot", 0)):
    _value = "tan(radians($1 % 360))" if _pole else "1 / tan(radians($1 % 360))"
    define(
        f"{_name}d(float8) -> float8",
        f"""CASE WHEN isinf($1) THEN {_BAD_INPUT} WHEN ($1 - {_pole}) % 360 = 0 THEN 'inf'
        WHEN ($1 - {_pole}) % 180 = 0 THEN '-inf' WHEN $1 % 45 = 0 THEN round({_value}) + 0 ELSE {_value} END""",
    )


@builds("asind(float8) -> float8\nacosd(float8) -> float8\natand(float8) -> float8\natan2d(float8, float8) -> float8")
def angle_in_degrees(call: Call, *values: Expr) -> Expr:
    angle = call.function("degrees", call.function(call.name.removesuffix("d"), *values))
    return call.sql("CASE WHEN round($1, 13) % 15 = 0 AND abs($1) > 1 THEN round($1) ELSE $1 END", angle)


@builds("\n".join(f"{name}(numeric) -> numeric" for name in ("sqrt", "exp", "ln", "log", "log10")))
@builds("\n".join(f"{name}(numeric, numeric) -> numeric" for name in ("power", "pow", "^")))
def on_numerics(call: Call, *values: Expr) -> Expr:
    if all(isinstance(value, Constant) for value in values):
        return call.python(
            {"sqrt": root, "exp": exponential, "ln": natural, "log": decadic, "log10": decadic}.get(call.name, power),
            *values,
        )
    if (
        values[1:]
        and isinstance(exponent := values[1], Constant)
        and exponent.value == 2
        and digits(values[0])[1] <= 10
    ):
        return once(values[:1], lambda base: call.function("*", base, base))
    return call.cast(call.function(call.name, *(call.cast(value, DOUBLE) for value in values)), NUMERIC)


@builds("log(numeric, numeric) -> numeric")
def log_to_base(call: Call, base: Expr, value: Expr) -> Expr:
    return call.python(logarithm, base, value)


def root(value: Decimal) -> Decimal:
    if value < 0:
        raise Error(*_NEGATIVE_ROOT)
    weight = value.adjusted() // 4 if value else 0
    return rounded(_PRECISE.sqrt(value), max(_SIGNIFICANT - (2 * weight + 1), places(value)))


def exponential(value: Decimal) -> Decimal:
    if value > 100:
        raise Error(*_OUT_OF_RANGE)
    return rounded(
        _PRECISE.exp(value), min(max(_SIGNIFICANT - int(float(value) / math.log(10)), places(value)), MAX_PRECISION)
    )


def natural(value: Decimal) -> Decimal:
    if value <= 0:
        raise Error(*_NO_LOGARITHM)
    return rounded(_PRECISE.ln(value), max(_SIGNIFICANT - _weight_of_log(value), places(value)))


def decadic(value: Decimal) -> Decimal:
    return logarithm(Decimal(10), value)


def logarithm(base: Decimal, value: Decimal) -> Decimal:
    if base <= 0 or value <= 0:
        raise Error(*_NO_LOGARITHM)
    if base == 1:
        raise division_by_zero()
    scale = max(_SIGNIFICANT - _weight_of_log(value) + _weight_of_log(base), places(base), places(value))
    return rounded(_PRECISE.divide(_PRECISE.ln(value), _PRECISE.ln(base)), scale)


def _weight_of_log(value: Decimal) -> int:
    if Decimal("0.9") <= value <= Decimal("1.1"):
        return (value - 1).adjusted() if value != 1 else 0
    return int(math.log10(abs(math.log(value))))


def power(base: Decimal, exponent: Decimal) -> Decimal:
    is_whole = exponent == exponent.to_integral_value()
    if (not base and exponent < 0) or (base < 0 and not is_whole):
        raise Error(*_NO_POWER)
    try:
        result = _PRECISE.power(base, exponent) if exponent else Decimal(1)
    except Overflow:
        raise Error(*_OUT_OF_RANGE) from None
    if result.adjusted() >= MAX_PRECISION:
        raise Error(*_OUT_OF_RANGE)
    weight = 0 if is_whole or not result else int(_PRECISE.log10(result))
    return rounded(
        result, min(max(_SIGNIFICANT - weight, places(base), 0 if is_whole else places(exponent)), MAX_PRECISION)
    )
