"""Measuring, searching and cutting text."""

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant_text, failure
from frazil.sql.library.definitions import Call, builds, define

NEGATIVE_LENGTH = failure(State.SUBSTRING_ERROR, "negative substring length not allowed")
IS_ASCII = "strlen($1) = length($1)"
ANY_NULL = "$1 IS NULL OR $2 IS NULL OR $3 IS NULL"

define(
    """
    length(text) -> int4
    char_length(text) -> int4
    character_length(text) -> int4
    """,
    "length($1)",
)
define("octet_length(text) -> int4\noctet_length(bpchar) -> int4", "strlen($1)")
define("bit_length(text) -> int4", "strlen($1) * 8")
define("strpos(text, text) -> int4\nposition(text, text) -> int4", "strpos($1, $2)")
define("starts_with(text, text) -> bool\n^@(text, text) -> bool", "prefix($1, $2)")
define("ends_with(text, text) -> bool", "suffix($1, $2)")
define("contains(text, text) -> bool", "contains($1, $2)")
define("left(text, int4) -> text", "left($1, $2)")
define("right(text, int4) -> text", "right($1, $2)")


@builds("\n".join(f"{name}(text, text = ' ') -> text" for name in ("btrim", "ltrim", "rtrim")))
def trim(call: Call, text: Expr, characters: Expr) -> Expr:
    function = call.name.removeprefix("b")
    template = f"{function}($1, $2)"
    if constant_text(characters) == " ":
        # Without characters DuckDB is faster, but trims every kind of Unicode space.
        template = f"CASE WHEN {IS_ASCII} THEN {function}($1) ELSE {template} END"
    return call.sql(template, text, characters)


def at_least(value: Expr, minimum: int) -> bool:
    return isinstance(value, Constant) and value.value is not None and value.value >= minimum


@builds("substring(text, int4) -> text\nsubstr(text, int4) -> text")
def rest(call: Call, text: Expr, start: Expr) -> Expr:
    # DuckDB counts a negative start from the end.
    return call.sql("substring($1, $2)" if at_least(start, 1) else "substring($1, $2 * ($2 > 0)::INT)", text, start)


@builds("substring(text, int4, int4) -> text\nsubstr(text, int4, int4) -> text")
def substring(call: Call, text: Expr, start: Expr, count: Expr) -> Expr:
    if at_least(start, 1) and at_least(count, 0):
        return call.sql("substring($1, $2, $3)", text, start, count)
    template = f"""CASE WHEN {ANY_NULL} THEN NULL WHEN $3 < 0 THEN {NEGATIVE_LENGTH}
        WHEN $2 > 0 THEN substring($1, $2, $3) ELSE left($1, greatest($2::BIGINT + $3 - 1, 0)) END"""
    return call.sql(template, text, start, count)
