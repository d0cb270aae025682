"""The aggregates that take WITHIN GROUP."""

from dataclasses import replace

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant, each, failure, once, sql
from frazil.sql.library.constructors import struct_value
from frazil.sql.library.definitions import Call, Role, builds
from frazil.sql.library.logic import connected, test
from frazil.sql.library.overloads import unresolved
from frazil.sql.types import BOOLEAN, DOUBLE, LONG, STRING, UNKNOWN, ListType, list_of

_BAD_FRACTION = State.NUMERIC_VALUE_OUT_OF_RANGE, "a percentile must be between 0 and 1"


def _unordered(call: Call, condition: Expr | None = None, distinct: bool = False) -> Call:
    conditions = [part for part in (call.modifiers.filter, condition) if part]
    kept = connected("AND", conditions) if conditions else None
    return replace(call, modifiers=replace(call.modifiers, order=(), filter=kept, distinct=distinct))


def _sorted(call: Call, value: Expr) -> Expr:
    """The group's values in order, without NULLs."""
    values = _unordered(call, test("", "$1 IS NOT NULL", value)).aggregate("list", list_of(value.type), value)
    return sql(f"list_sort($1, '{'DESC' if call.modifiers.order[0].descending else 'ASC'}')", values.type, values)


@builds("mode(anyelement) -> anyelement", Role.ORDERED_SET)
@builds("mode(anyelement) -> anyelement", Role.AGGREGATE)
def mode(call: Call, value: Expr) -> Expr:
    """Of values that tie, DuckDB gives the first that it saw."""
    return call.aggregate("mode", value.type, value)


@builds(
    """
    percentile_cont(float8, float8) -> float8
    percentile_cont(float8[], float8) -> float8[]
    percentile_cont(float8, interval) -> interval
    percentile_cont(float8[], interval) -> interval[]
    percentile_disc(float8, anyelement) -> anyelement
    percentile_disc(float8[], anyelement) -> anyarray
    """,
    Role.ORDERED_SET,
)
def percentile(call: Call, fractions: Expr, value: Expr) -> Expr:
    is_discrete, key = call.name == "percentile_disc", call.modifiers.order[0]
    if len(call.modifiers.order) > 1:
        raise unresolved(call.name, [fractions.type, value.type])
    is_plain = isinstance(fractions, Constant) and isinstance(fractions.value, float) and 0 <= fractions.value <= 1
    if is_plain and value.type == DOUBLE and not is_discrete and not key.descending:
        return _unordered(call).aggregate("quantile_cont", DOUBLE, value, fractions)

    def at(values: Expr, fraction: Expr) -> Expr:
        checked = sql(f"CASE WHEN $1 NOT BETWEEN 0 AND 1 THEN {failure(*_BAD_FRACTION)} ELSE $1 END", DOUBLE, fraction)
        if is_discrete:
            return sql(
                "CASE WHEN $2 IS NOT NULL THEN $1[greatest(ceil($2 * len($1)), 1)::BIGINT] END",
                value.type,
                values,
                checked,
            )

        def between(place: Expr) -> Expr:
            low, high = (sql(f"$1[{side}($2)::BIGINT + 1]", value.type, values, place) for side in ("floor", "ceil"))
            step = call.function("*", call.function("-", high, low), sql("$1 - floor($1)", DOUBLE, place))
            return sql("CASE WHEN $1 = $2 THEN $1 ELSE $3 END", value.type, low, high, call.function("+", low, step))

        return once([sql("$2 * (len($1) - 1)", DOUBLE, values, checked)], between)

    def chosen(values: Expr, wanted: Expr) -> Expr:
        if not isinstance(wanted.type, ListType):
            return at(values, wanted)
        return sql(
            "CASE WHEN $1 IS NOT NULL THEN $2 END", call.result, values, each(wanted, lambda one: at(values, one))
        )

    return once([_sorted(call, value), fractions], chosen)


@builds(
    "rank(any...) -> int8\ndense_rank(any...) -> int8\npercent_rank(any...) -> float8\ncume_dist(any...) -> float8",
    Role.ORDERED_SET,
)
def hypothetical(call: Call, *arguments: Expr) -> Expr:
    """What the window function of this name would give a row with the direct arguments for its keys."""
    keys = call.modifiers.order
    if len(arguments) != 2 * len(keys):
        raise unresolved(call.name, [argument.type for argument in arguments])
    before: Expr = constant(call.name == "cume_dist", BOOLEAN)
    for key, own in reversed(list(zip(keys, arguments, strict=False))):
        own = constant(own.value, UNKNOWN) if isinstance(own, Constant) and own.type == STRING else own
        template = f"""CASE WHEN $1 IS NOT DISTINCT FROM $2 THEN $3 WHEN $1 IS NULL THEN {key.nulls_first}
            WHEN $2 IS NULL THEN {not key.nulls_first} ELSE $1 {">" if key.descending else "<"} $2 END"""
        before = sql(template, BOOLEAN, *call.resolver.comparable([key.value, own]), before)
    row = struct_value([(f"f{number}", key.value) for number, key in enumerate(keys)])
    is_dense = call.name == "dense_rank"
    ahead = _unordered(call, before, distinct=is_dense).aggregate("count", LONG, *[row] * is_dense)
    shares = {"percent_rank": "$1::DOUBLE / greatest($2, 1)", "cume_dist": "($1 + 1)::DOUBLE / ($2 + 1)"}
    return call.sql(shares.get(call.name, "$1 + 1"), ahead, _unordered(call).aggregate("count", LONG))
