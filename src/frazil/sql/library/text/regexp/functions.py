"""The operators and functions of regular expressions: in DuckDB where `native` has a way, and else in Python."""

from collections.abc import Callable
from typing import Any

from frazil.errors import Error
from frazil.sql.bound import Constant, Expr, constant, once, sql
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.text.regexp import kernels, native
from frazil.sql.library.text.regexp.pattern import compiled
from frazil.sql.library.text.regexp.spelling import Re2
from frazil.sql.library.text.substrings import IS_ASCII
from frazil.sql.types import BOOLEAN

Template = Callable[..., str | None]


def _build(call: Call, kernel: Callable[..., Any], template: Template, text: Expr, *rest: Expr, flags_at: int) -> Expr:
    """`rest` starts with the pattern, and has the flags at `flags_at` unless that is 0."""
    values = [value.value for value in rest if isinstance(value, Constant) and value.value is not None]
    if isinstance(text, Constant) or len(values) < len(rest):
        return call.python(kernel, text, *rest)
    try:
        pattern = compiled(values[0], values[flags_at] if flags_at else "")
    except Error:
        # The error waits for a row, as in PostgreSQL.
        return call.python(kernel, text, *rest)
    if not (chosen := template(pattern, *values[1:])):
        return call.python(kernel, text, *rest)
    replacement = constant(native.rewrite(pattern, values[1]) if call.name == "regexp_replace" else "")
    if (source := Re2(ascii_only=False).spell(pattern.root)) is not None:
        return call.sql(chosen, text, constant(source), replacement)
    if (source := Re2(ascii_only=True).spell(pattern.root)) is None:
        return call.python(kernel, text, *rest)

    def by_row(value: Expr) -> Expr:
        fast, slow = call.sql(chosen, value, constant(source), replacement), call.python(kernel, value, *rest)
        return call.sql(f"CASE WHEN {IS_ASCII} THEN $2 ELSE $3 END", value, fast, slow)

    return once([text], by_row)


def _define(signatures: str, kernel: Callable[..., Any], template: Template, flags_at: int) -> None:
    builds(signatures)(lambda call, *arguments: _build(call, kernel, template, *arguments, flags_at=flags_at))


@builds("\n".join(f"{name}({kind}, text) -> bool" for name in ("~", "!~", "~*", "!~*") for kind in ("text", "bpchar")))
def operator(call: Call, text: Expr, pattern: Expr) -> Expr:
    flags = constant("i" if call.name.endswith("*") else "")
    found = _build(call, kernels.like, native.like, text, pattern, flags, flags_at=1)
    return sql("NOT $1", BOOLEAN, found, cast=False) if call.name.startswith("!") else found


_define("regexp_like(text, text, text = '') -> bool", kernels.like, native.like, 1)
_define("substring(text, text) -> text", kernels.substring, native.substring, 0)
_define("regexp_match(text, text, text = '') -> text[]", kernels.match, native.match, 1)
_define("regexp_matches(text, text, text = '') -> setof text[]", kernels.matches, native.matches, 1)
_define("regexp_count(text, text, int4 = 1, text = '') -> int4", kernels.count, native.count, 2)
_define("regexp_substr(text, text, int4 = 1, int4 = 1, text = '', int4 = 0) -> text", kernels.substr, native.substr, 3)
_define("regexp_split_to_array(text, text, text = '') -> text[]", kernels.split, native.split, 1)
_define("regexp_split_to_table(text, text, text = '') -> setof text", kernels.split, native.split, 1)
_define("regexp_replace(text, text, text, text = '') -> text", kernels.replace, native.replace, 2)
_define(
    "regexp_replace(text, text, text, int4, int4 = 1, text = '') -> text", kernels.replace_nth, native.replace_nth, 4
)


@builds("regexp_instr(text, text, int4 = 1, int4 = 1, int4 = 0, text = '', int4 = 0) -> int4")
def instr(call: Call, *arguments: Expr) -> Expr:
    return call.python(kernels.instr, *arguments)


define("regexp_extract(text, text, int4 = 0) -> text", "regexp_extract($1, $2, $3)")
