"""Joining values of any type into text."""

from frazil.sql.bound import Constant, Expr, apply, constant, sql
from frazil.sql.library.definitions import Call, builds
from frazil.sql.types import STRING, Kind, kind_of


def output_text(call: Call, value: Expr) -> Expr:
    """What a client would be sent, which for two types is not what a cast to text gives."""
    match kind_of(value.type):
        case Kind.BOOLEAN if isinstance(value, Constant):
            return constant(None if value.value is None else "ft"[value.value])
        case Kind.BOOLEAN:
            return sql("CASE $1 WHEN true THEN 't' WHEN false THEN 'f' END", STRING, value, cast=False)
        case Kind.CHAR:
            return constant(value.value) if isinstance(value, Constant) else sql("$1", STRING, value)
    return call.cast(value, STRING)


@builds("""
    ||(text, text) -> text
    ||(text, anynonarray) -> text
    ||(anynonarray, text) -> text
    ||(bytea, bytea) -> bytea
""")
def joined(call: Call, left: Expr, right: Expr) -> Expr:
    left, right = call.cast(left, call.result), call.cast(right, call.result)
    # Folded here, so that a pattern made of pieces is still a constant.
    if isinstance(left, Constant) and isinstance(right, Constant):
        return constant(None if None in (left.value, right.value) else left.value + right.value, call.result)
    return call.sql("$1 || $2", left, right)


@builds("""
    concat(any...) -> text
    concat_ws(text, any...) -> text
""")
def concat(call: Call, *values: Expr) -> Expr:
    return apply(call.name, STRING, *(output_text(call, value) for value in values))
