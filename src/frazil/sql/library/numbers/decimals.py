"""Exact arithmetic on numerics, in DuckDB's decimals of at most 38 digits."""

import math
from collections.abc import Sequence
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, number, once, sql
from frazil.sql.coercion import decimal_type
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.type_names import duckdb_type
from frazil.sql.types import DOUBLE, INT, MAX_PRECISION, NUMERIC, Primitive, Type
from frazil.sql.values import EXACT, rounded

_NARROW = 18  # DuckDB keeps a result within 64 bits if both operands are, and fails when it does not fit
_SIGNIFICANT = 16
_WIDE_SHIFTS = range(3, MAX_PRECISION)  # by how many digits Arrow can scale a dividend up
_WEIGHT = "floor(log10(greatest(abs(${0}), 1e-300)) / 4)"
_LEADING = "floor(abs(${0}) / pow(1e4, " + _WEIGHT + "))"
# The same as `_quotient_scale`, on two doubles.
_QUOTIENT_SCALE = (
    f"{_SIGNIFICANT} - 4 * ({_WEIGHT.format(1)} - {_WEIGHT.format(2)}"
    f" - ({_LEADING.format(1)} <= {_LEADING.format(2)})::INTEGER)"
)


def digits(value: Expr) -> tuple[int, int]:
    """Before the point and after it."""
    assert isinstance(value.type, Primitive)
    return value.type.precision - value.type.scale, value.type.scale


def places(value: Decimal) -> int:
    return max(-int(value.as_tuple().exponent), 0)


def division_by_zero() -> Error:
    return Error(State.DIVISION_BY_ZERO, "division by zero")


def _known(*values: Expr) -> bool:
    return all(isinstance(value, Constant) and value.value is not None for value in values)


def _widened(value: Expr, result: Primitive) -> Expr:
    """Only just past 64 bits, since DuckDB checks every value of a result that may need more than 38 digits."""
    whole, scale = digits(value)
    is_wanted = whole + scale <= _NARROW < result.precision
    return sql("$1", decimal_type(_NARROW + 1 - scale, scale), value) if is_wanted else value


@builds("+(numeric, numeric) -> numeric\n-(numeric, numeric) -> numeric")
def sum_or_difference(call: Call, left: Expr, right: Expr) -> Expr:
    if _known(left, right):
        return call.python(add if call.name == "+" else subtract, left, right)
    whole, scale = map(max, digits(left), digits(right))
    result = decimal_type(whole + 1, scale)
    return sql(f"$1 {call.name} $2", result, _widened(left, result), right)


def add(left: Decimal, right: Decimal) -> Decimal:
    return EXACT.add(left, right)


def subtract(left: Decimal, right: Decimal) -> Decimal:
    return EXACT.subtract(left, right)


@builds("*(numeric, numeric) -> numeric")
def product(call: Call, left: Expr, right: Expr) -> Expr:
    if _known(left, right):
        return call.python(multiply, left, right)
    whole, scale = (a + b for a, b in zip(digits(left), digits(right), strict=True))
    if whole + scale <= MAX_PRECISION or scale <= NUMERIC.scale:
        result = decimal_type(whole, scale)
        return sql("$1 * $2", result, _widened(left, result), right)
    # All those places would leave little room before the point, so the last ones are rounded away.
    result = decimal_type(whole, max(NUMERIC.scale, digits(left)[1], digits(right)[1]))

    def either(a: Expr, b: Expr) -> Expr:
        slow = in_python(multiply, result, a, b)
        if scale >= MAX_PRECISION:
            return slow
        template = f"""CASE WHEN abs($1::DOUBLE * $2::DOUBLE) >= 0.99e{MAX_PRECISION - scale} THEN $3
            ELSE CAST($4 * $2 AS {duckdb_type(result)}) END"""
        return sql(template, result, a, b, slow, _widened(a, result))

    return once([left, right], either)


def multiply(left: Decimal, right: Decimal) -> Decimal:
    return EXACT.multiply(left, right)


@builds("/(numeric, numeric) -> numeric")
def quotient(call: Call, left: Expr, right: Expr, most_places: int = NUMERIC.scale) -> Expr:
    """Rounded where PostgreSQL rounds it, after at least 16 digits, unless that is past the places of its type."""
    (whole, own_places), (_, other_places) = digits(left), digits(right)
    least = max(own_places, other_places)
    result = decimal_type(MAX_PRECISION, max(most_places, least))
    most = constant(result.scale, INT)
    if _known(left, right):
        return call.python(divide, left, right, constant(EXACT.prec // 2, INT))
    if (factor := _exact_reciprocal(right)) is not None:
        scaled = product(call, left, number(factor))
        if sum(digits(scaled)) <= _SIGNIFICANT and digits(scaled)[1] <= result.scale:  # so nothing would be rounded
            return sql("$1", result, scaled)
    # DuckDB scales the dividend up within 38 digits.
    room = MAX_PRECISION - result.scale - other_places
    narrow = f"CAST($1 AS DECIMAL({room + own_places},{own_places}))" if room < whole else "$1"

    def either(a: Expr, b: Expr) -> Expr:
        slow = in_python(divide, result, a, b, most)
        scales = sorted({max(scale, least) for scale in range(0, result.scale, 4)} - {result.scale})
        if room < 1:
            if scales or result.scale + other_places - own_places not in _WIDE_SHIFTS:
                return slow
            too_large = f"abs($1::DOUBLE) >= 0.99e{MAX_PRECISION - result.scale} * abs($2::DOUBLE)"
            template = f"CASE WHEN {too_large} THEN $3 ELSE $4 END"
            return sql(template, result, a, b, slow, in_python(divide_wide, result, a, b, most, vectorized=True))
        divided = f"CAST(decimal_division({narrow}, $2, {{}}) AS {duckdb_type(result)})"
        branches = "".join(f" WHEN $3 <= {scale} THEN {divided.format(scale)}" for scale in scales)
        template = f"""CASE WHEN $2 = 0 OR abs($1::DOUBLE) >= 0.99e{room} THEN $4{branches}
            ELSE {divided.format(result.scale)} END"""
        wanted = sql(_QUOTIENT_SCALE, INT, sql("$1", DOUBLE, a), sql("$1", DOUBLE, b))
        if not scales:
            return sql(template, result, a, b, most, slow)
        return once([wanted], lambda scale: sql(template, result, a, b, scale, slow))

    return once([left, right], either)


def _exact_reciprocal(divisor: Expr) -> Decimal | None:
    """Of a constant such as 2 or 100.0. Multiplying by it is twenty times as fast as dividing."""
    if not isinstance(divisor, Constant) or not divisor.value:
        return None
    reciprocal = EXACT.normalize(EXACT.divide(1, divisor.value))
    return reciprocal if 0 < places(reciprocal) < _SIGNIFICANT else None


def divide_wide(types: Sequence[Type], left: pa.Array, right: pa.Array, scales: pa.Array) -> pa.Array:
    """In 256 bits, for a quotient that is known to fit."""
    scale = scales[0].as_py()
    shift = scale + right.type.scale - left.type.scale
    a, b = (side.view(pa.decimal128(MAX_PRECISION)).cast(pa.decimal256(MAX_PRECISION)) for side in (left, right))
    # Arrow gives a quotient one more place than the divisor's type has digits, whatever its values have.
    found = pc.round(pc.divide(a, b.view(pa.decimal256(shift))), shift, round_mode="half_towards_infinity")
    unscaled = found.cast(pa.decimal256(2 * MAX_PRECISION, shift)).view(pa.decimal256(2 * MAX_PRECISION, scale))
    return unscaled.cast(pa.decimal128(MAX_PRECISION, scale))


def divide(left: Decimal, right: Decimal, most_places: int) -> Decimal:
    if not right:
        raise division_by_zero()
    scale = max(min(_quotient_scale(left, right), most_places), places(left), places(right))
    return rounded(EXACT.divide(left, right), scale)


def _quotient_scale(left: Decimal, right: Decimal) -> int:
    """PostgreSQL estimates the quotient's size from the operands' first digits in base 10,000."""
    weights = [value.adjusted() // 4 if value else 0 for value in (left, right)]
    leading = [int(EXACT.scaleb(abs(value), -4 * weight)) for value, weight in zip((left, right), weights, strict=True)]
    return _SIGNIFICANT - 4 * (weights[0] - weights[1] - (leading[0] <= leading[1]))


@builds("%(numeric, numeric) -> numeric\nmod(numeric, numeric) -> numeric")
def remainder(call: Call, left: Expr, right: Expr) -> Expr:
    whole, scale = map(max, digits(left), digits(right))
    result = decimal_type(whole, scale)
    return sql("$1 % $2", result, sql("$1", result, left), sql("$1", result, right))


@builds("div(numeric, numeric) -> numeric")
def whole_quotient(call: Call, left: Expr, right: Expr) -> Expr:
    result = decimal_type(digits(left)[0] + digits(right)[1], 0)
    whole, scale = map(max, digits(left), digits(right))
    if whole + 2 * scale <= MAX_PRECISION:
        unscaled = f"CAST(CAST(${{}} AS DECIMAL({MAX_PRECISION},{scale})) * {10**scale} AS HUGEINT)"
        return sql(f"{unscaled.format(1)} // {unscaled.format(2)}", result, left, right)
    return in_python(divide_whole, result, left, right)


def divide_whole(left: Decimal, right: Decimal) -> Decimal:
    if not right:
        raise division_by_zero()
    return EXACT.divide_int(left, right)


@builds("gcd(numeric, numeric) -> numeric\nlcm(numeric, numeric) -> numeric")
def common_factor(call: Call, left: Expr, right: Expr) -> Expr:
    result = decimal_type(MAX_PRECISION, max(digits(left)[1], digits(right)[1]))
    return in_python(gcd_or_lcm, result, constant(call.name), left, right)


def gcd_or_lcm(name: str, left: Decimal, right: Decimal) -> Decimal:
    scale = max(places(left), places(right))
    whole = (int(EXACT.scaleb(value, scale)) for value in (left, right))
    return EXACT.scaleb(math.gcd(*whole) if name == "gcd" else math.lcm(*whole), -scale)


@builds("factorial(int8) -> numeric")
def factorial(call: Call, value: Expr) -> Expr:
    return in_python(factorial_of, decimal_type(MAX_PRECISION, 0), value)


def factorial_of(value: int) -> Decimal:
    if not 0 <= value < MAX_PRECISION:
        problem = "is undefined" if value < 0 else f"has more than {MAX_PRECISION} digits"
        raise Error(State.NUMERIC_VALUE_OUT_OF_RANGE, f"the factorial of {value} {problem}")
    return Decimal(math.factorial(value))


@kernel("scale(numeric) -> int4")
def scale_of(value: Decimal) -> int:
    return places(value)


@kernel("min_scale(numeric) -> int4")
def min_scale(value: Decimal) -> int:
    return places(EXACT.normalize(value))


@builds("trim_scale(numeric) -> same")
def trim_scale(call: Call, value: Expr) -> Expr:
    """A column has one scale, but the text of a NUMERIC has no trailing zeros."""
    if isinstance(value, Constant) and _known(value):
        return number(EXACT.normalize(value.value))
    fits = all(
        own <= room for own, room in zip(digits(value), (MAX_PRECISION - NUMERIC.scale, NUMERIC.scale), strict=True)
    )
    return sql("$1", NUMERIC, value) if fits else value
