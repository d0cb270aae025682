"""Making new text from text."""

from frazil.errors import State
from frazil.sql.bound import Constant, Expr, constant_text, failure, once
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.text.limits import MAX_BYTES, TOO_LARGE
from frazil.sql.library.text.substrings import ANY_NULL, IS_ASCII, NEGATIVE_LENGTH
from frazil.sql.types import STRING

_FIELD_ZERO = failure(State.INVALID_PARAMETER_VALUE, "field position must not be zero")

define("replace(text, text, text) -> text", "replace($1, $2, $3)")
define("translate(text, text, text) -> text", "translate($1, $2, $3)")
define(
    "repeat(text, int4) -> text", f"repeat($1, CASE WHEN strlen($1) * $2 > {MAX_BYTES} THEN {TOO_LARGE} ELSE $2 END)"
)
# DuckDB would keep a combining mark after its letter.
define(
    "reverse(text) -> text",
    f"CASE WHEN {IS_ASCII} THEN reverse($1) ELSE array_to_string(list_reverse(string_split($1, '')), '') END",
)


@builds("lpad(text, int4, text = ' ') -> text\nrpad(text, int4, text = ' ') -> text")
def pad(call: Call, text: Expr, length: Expr, fill: Expr) -> Expr:
    longest = MAX_BYTES // 4  # a character has up to four bytes
    if constant_text(fill) and isinstance(length, Constant) and (length.value or 0) <= longest:
        return call.sql(f"{call.name}($1, $2, $3)", text, length, fill)
    template = f"""CASE WHEN {ANY_NULL} THEN NULL WHEN $3 = '' THEN left($1, greatest($2, 0))
        ELSE {call.name}($1, CASE WHEN $2 > {longest} THEN {TOO_LARGE} ELSE $2 END, $3) END"""
    return call.sql(template, text, length, fill)


@builds("""
    overlay(text, text, int4) -> text
    overlay(text, text, int4, int4) -> text
    overlay(bytea, bytea, int4) -> bytea
    overlay(bytea, bytea, int4, int4) -> bytea
""")
def overlay(call: Call, value: Expr, insert: Expr, start: Expr, count: Expr | None = None) -> Expr:
    length = "length" if call.result == STRING else "octet_length"
    template = f"""CASE WHEN {ANY_NULL} {"OR $4 IS NULL" if count else ""} THEN NULL WHEN $3 < 1 THEN {NEGATIVE_LENGTH}
        ELSE $1[:$3 - 1] || $2 || $1[greatest($3 + {"$4" if count else f"{length}($2)::INT"}, 1):] END"""
    return call.sql(template, value, insert, start, *filter(None, [count]))


@builds("split_part(text, text, int4) -> text")
def split_part(call: Call, text: Expr, delimiter: Expr, field: Expr) -> Expr:
    if constant_text(delimiter) and isinstance(field, Constant) and field.value:
        return call.sql("split_part($1, $2, $3)", text, delimiter, field)
    template = f"""CASE WHEN {ANY_NULL} THEN NULL WHEN $3 = 0 THEN {_FIELD_ZERO}
        WHEN $2 <> '' THEN split_part($1, $2, $3) WHEN $3 IN (1, -1) THEN $1 ELSE '' END"""
    return call.sql(template, text, delimiter, field)


@builds("string_to_array(text, text, text = NULL) -> text[]\nstring_to_table(text, text, text = NULL) -> setof text")
def string_to_array(call: Call, text: Expr, delimiter: Expr, null: Expr) -> Expr:
    parts = """CASE WHEN $1 = '' THEN [] WHEN $2 = '' AND $1 IS NOT NULL THEN [$1]
        ELSE string_split($1, coalesce($2, '')) END"""
    if isinstance(null, Constant) and null.value is None:
        return call.sql(parts, text, delimiter)
    return once(
        [text, delimiter, null],
        lambda *values: call.sql(f"list_transform({parts}, lambda part: nullif(part, $3))", *values),
    )
