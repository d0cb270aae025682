"""Statistics, which are computed in doubles."""

from frazil.sql.bound import Expr, sql
from frazil.sql.coercion import as_decimal
from frazil.sql.library.definitions import Call, Role, aggregate, builds
from frazil.sql.library.numbers.casts import NAMES
from frazil.sql.types import DOUBLE, FLOATS, NUMERIC, Primitive

_SPREADS = ("stddev", "stddev_samp", "stddev_pop", "variance", "var_samp", "var_pop")
_MOST_DIGITS = 10  # of values whose variance a numeric can be expected to hold

aggregate("regr_count(float8, float8) -> int8", "regr_count")
aggregate("approx_quantile(float8, float4) -> float8", "approx_quantile")
aggregate("median(float8) -> float8", "median")
for _name in ("covar_pop", "covar_samp", "regr_avgx", "regr_avgy", "regr_sxx", "regr_sxy", "regr_syy"):
    aggregate(f"{_name}(float8, float8) -> float8", _name)


@builds("\n".join(f"{name}({type_}) -> numeric" for name in _SPREADS for type_ in NAMES), Role.AGGREGATE)
def spread(call: Call, value: Expr) -> Expr:
    assert isinstance(value.type, Primitive)
    if value.type.kind in FLOATS:
        # DuckDB raises an error for NaN and infinity, where PostgreSQL gives NaN.
        found = call.aggregate(call.name, DOUBLE, sql("CASE WHEN NOT isfinite($1) THEN 0 ELSE $1 END", DOUBLE, value))
        return sql(
            "CASE WHEN $1 IS NULL OR isfinite($2) THEN $1 ELSE 'nan' END",
            DOUBLE,
            found,
            call.aggregate("sum", DOUBLE, value),
        )
    found, type_ = call.aggregate(call.name, DOUBLE, call.cast(value, DOUBLE)), as_decimal(value.type)
    is_large = call.name.startswith("var") and type_.precision - type_.scale > _MOST_DIGITS
    return found if is_large else call.cast(found, NUMERIC)


@builds(
    "\n".join(f"{name}(float8, float8) -> float8" for name in ("corr", "regr_slope", "regr_intercept", "regr_r2")),
    Role.AGGREGATE,
)
def fit(call: Call, y: Expr, x: Expr) -> Expr:
    """With no variance to divide by, the answer is NULL."""
    variances = [call.aggregate(name, DOUBLE, y, x) for name in ("regr_sxx", "regr_syy")[: 1 + (call.name == "corr")]]
    template = "CASE WHEN $2 <> 0 AND $3 <> 0 THEN $1 END" if variances[1:] else "CASE WHEN $2 <> 0 THEN $1 END"
    return call.sql(template, call.aggregate(call.name, DOUBLE, y, x), *variances)
