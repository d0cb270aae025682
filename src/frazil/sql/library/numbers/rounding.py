"""round, trunc, ceil, floor, sign and width_bucket."""

import math
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal

from frazil.errors import Error, State
from frazil.sql.bound import Constant, Expr, constant, failure, once, sql
from frazil.sql.coercion import decimal_type
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.numbers.casts import in_range
from frazil.sql.library.numbers.decimals import digits
from frazil.sql.types import INT, MAX_PRECISION, NUMERIC
from frazil.sql.values import EXACT

define("ceil(float8) -> float8\nceiling(float8) -> float8", "ceil($1)")
define("floor(float8) -> float8", "floor($1)")
define("trunc(float8) -> float8", "trunc($1)")
define("round(float8) -> float8", "CASE WHEN abs($1 - trunc($1)) = 0.5 THEN 2 * round($1 / 2) ELSE round($1) END")
define("sign(float8) -> float8", "sign($1)")
# PostgreSQL has these two for numerics only.
define("round(float8, int4) -> float8", "round($1, $2)")
define("trunc(float8, int4) -> float8", "trunc($1, $2)")


@builds("ceil(numeric) -> numeric\nceiling(numeric) -> numeric\nfloor(numeric) -> numeric\nsign(numeric) -> numeric")
def to_whole(call: Call, value: Expr) -> Expr:
    whole, scale = digits(value)
    return sql(f"{call.name}($1)", decimal_type(whole + 1, 0), sql("$1", decimal_type(whole + 1, scale), value))


@builds(
    "\n".join(
        f"{name}(numeric) -> numeric\n"
        + "\n".join(f"{name}({exact}, int4) -> numeric" for exact in ("numeric", "int2", "int4", "int8"))
        for name in ("round", "trunc")
    )
)
def to_places(call: Call, value: Expr, wanted: Expr | None = None) -> Expr:
    value, wanted = call.cast(value, NUMERIC), wanted or constant(0, INT)
    whole, scale = digits(value)
    if isinstance(value, Constant) or not isinstance(wanted, Constant) or wanted.value is None or wanted.value < -whole:
        result = (
            NUMERIC if isinstance(value, Constant) and isinstance(wanted, Constant) else decimal_type(whole + 1, scale)
        )
        return in_python(at_places, result, value, wanted, constant(call.name))
    if wanted.value >= scale:
        return sql(
            "$1", decimal_type(whole, min(wanted.value, max(MAX_PRECISION - whole, scale, NUMERIC.scale))), value
        )
    roomy = sql("$1", decimal_type(whole + 1, scale), value)
    return sql(f"{call.name}($1, {wanted.value})", decimal_type(whole + 1, max(wanted.value, 0)), roomy)


def at_places(value: Decimal, places: int, name: str) -> Decimal:
    step = Decimal(1).scaleb(-max(min(places, MAX_PRECISION), -2 * MAX_PRECISION))
    return value.quantize(step, ROUND_HALF_UP if name == "round" else ROUND_DOWN, EXACT)


@builds("width_bucket(numeric, numeric, numeric, int4) -> int4")
def exact_bucket(call: Call, value: Expr, *bounds: Expr) -> Expr:
    known = [bound.value for bound in bounds if isinstance(bound, Constant) and bound.value is not None]
    if isinstance(value, Constant) or len(known) < len(bounds) or known[0] >= known[1] or not 0 < known[2] < 2**31 - 1:
        return call.python(bucket, value, *bounds)
    low, high, count = bounds

    def chosen(own: Expr) -> Expr:
        share = call.function(
            "div", call.function("*", call.function("-", own, low), count), call.function("-", high, low)
        )
        tests = call.function("<", own, low), call.function(">=", own, high)
        return call.sql(
            "CASE WHEN $1 THEN 0 WHEN $2 THEN $3 + 1 ELSE CAST($4 AS INTEGER) + 1 END", *tests, count, share
        )

    return once([value], chosen)


def bucket(value: Decimal, low: Decimal, high: Decimal, count: int) -> int:
    if count <= 0 or low == high:
        raise Error(State.INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, _BAD_BUCKETS)
    share = EXACT.divide(EXACT.multiply(EXACT.subtract(value, low), count), EXACT.subtract(high, low))
    return in_range(min(max(math.floor(share), -1), count) + 1, INT)


_BAD_BUCKETS = "width_bucket needs a positive count, finite bounds that differ, and no NaN"
define(
    "width_bucket(float8, float8, float8, int4) -> int4",
    f"""CASE WHEN $1 + $2 + $3 + $4 IS NULL THEN NULL
    WHEN $4 <= 0 OR $2 = $3 OR isnan($1) OR NOT isfinite($2 + $3)
    THEN {failure(State.INVALID_ARGUMENT_FOR_WIDTH_BUCKET_FUNCTION, _BAD_BUCKETS)}
    ELSE least(greatest(floor($4 * ($1 - $2) / ($3 - $2)), -1), $4) + 1 END""",
)
define(
    "width_bucket(anyelement, anyarray) -> int4",
    f"""CASE WHEN $1 IS NULL THEN NULL
    WHEN list_count($2) < len($2) THEN {failure(State.NULL_VALUE_NOT_ALLOWED, "thresholds must not contain NULLs")}
    ELSE len(list_filter($2, lambda threshold: threshold <= $1)) END""",
)
