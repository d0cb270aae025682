"""Spark's variant_get, a value's type, and comparisons with scalars."""

from contextlib import suppress
from dataclasses import replace

from frazil.errors import Error, State, unsupported
from frazil.sql.bound import Expr, constant_text, once, sql
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.resolver import COMPARISONS
from frazil.sql.library.variant.casts import SCALARS, as_scalar
from frazil.sql.library.variant.paths import called, unless_null
from frazil.sql.library.variant.values import HELD_AS, TEXT, VARIANT, names_of
from frazil.sql.parsing.reader import Reader
from frazil.sql.parsing.type_syntax import type_name
from frazil.sql.script import split
from frazil.sql.types import BOOLEAN, DOUBLE, FLOATS, INTEGERS, STRING, TICKS_PER_DAY, Kind, Primitive, Type, kind_of

_COMPARED = [name for name in (*SCALARS, "text") if name != "float4"]
_TYPE_NAMES = {names_of(kind): kind.value for kind in HELD_AS} | {
    "('OBJECT')": "object",
    "('ARRAY')": "array",
    "('VARIANT_NULL')": "null",
}

define(
    "variant_typeof(variant) -> text\ntypeof(variant) -> text",
    "CASE " + " ".join(f"WHEN variant_type($1) IN {held} THEN '{name}'" for held, name in _TYPE_NAMES.items()) + " END",
)
define("is_variant_null(variant) -> bool", "variant_type($1) IS NOT DISTINCT FROM 'VARIANT_NULL'")
define("?(variant, text) -> bool", "list_contains(variant_keys($1), $2)")


@builds("\n".join(f"{name}variant_get(variant, text, text = 'variant') -> any" for name in ("", "try_")))
def variant_get(call: Call, variant: Expr, path: Expr, target: Expr) -> Expr:
    if (name := constant_text(target)) is None:
        raise unsupported(f"{call.name} with a type that is not a constant")
    call = replace(call, result=_spark_type(name), lenient=call.name.startswith("try"))
    found = called(call.name, variant, path)
    return as_scalar(call, found, truncates=True) if kind_of(call.result) in INTEGERS else call.cast(found, call.result)


def _spark_type(name: str) -> Type:
    with suppress(Error):
        if len(statements := split(name, "spark")) == 1:
            written = type_name(reader := Reader(statements[0]))
            if reader.at_end:
                return written.type
    raise Error(State.UNDEFINED_OBJECT, f'type "{name[:100]}" does not exist')


@builds(
    "\n".join(
        f"{operator}(variant, {name}) -> bool\n{operator}({name}, variant) -> bool"
        for operator in COMPARISONS
        for name in _COMPARED
    )
)
def compared(call: Call, left: Expr, right: Expr) -> Expr:
    """NULL unless the variant holds something of the scalar's sort, as in a JSON path's filter."""
    is_swapped = right.type == VARIANT

    def test(held: Expr, scalar: Expr) -> Expr:
        return call.function(call.name, *((scalar, held) if is_swapped else (held, scalar)))

    def cases(value: Expr, scalar: Expr) -> Expr:
        kind, found = kind_of(scalar.type), []
        assert kind is not None
        if kind in (*INTEGERS, Kind.DECIMAL):
            # DuckDB compares the exact numbers of two variants without loss, whatever their scales.
            exact = f"CAST($2 AS VARIANT) {call.name} $1" if is_swapped else f"$1 {call.name} CAST($2 AS VARIANT)"
            found.append((names_of(Kind.DECIMAL), sql(exact, BOOLEAN, value, scalar)))
            kinds = [Kind.LONG, *sorted(FLOATS)]
        elif kind is Kind.DOUBLE:
            found.append((names_of(Kind.DECIMAL), test(sql(TEXT, DOUBLE, value), scalar)))
            kinds = [Kind.LONG, *sorted(FLOATS)]
        else:
            kinds = [Kind.DATE, *TICKS_PER_DAY] if kind in (Kind.DATE, *TICKS_PER_DAY) else [kind]
        for held in kinds:
            own = sql(TEXT, STRING, value) if held is Kind.STRING else sql("$1", Primitive(held), value)
            found.append((names_of(held), test(own, scalar)))
        template = " ".join(f"WHEN variant_type($1) IN {names} THEN ${n}" for n, (names, _) in enumerate(found, 2))
        return sql(f"CASE {template} END", BOOLEAN, value, *(result for _, result in found))

    return once([unless_null(right), left] if is_swapped else [unless_null(left), right], cases)
