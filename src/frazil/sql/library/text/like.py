"""LIKE and ILIKE, whose escape character is a backslash unless `like_escape` has replaced another by it."""

import re

from frazil.errors import Error, State
from frazil.sql.bound import Expr, constant_text, failure, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.types import BOOLEAN, STRING

_DANGLING = failure(State.INVALID_ESCAPE_SEQUENCE, "LIKE pattern must not end with escape character")
# As in PostgreSQL, a backslash at the end is an error only for a text that gets as far as that.
_ANY_PATTERN = rf"""
    CASE WHEN NOT suffix($2, '\') OR (strlen($2) - strlen(rtrim($2, '\'))) % 2 = 0 THEN like_escape($1, $2, '\')
    WHEN like_escape($1, left($2, -1) || '_%', '\') THEN {_DANGLING} WHEN $1 || $2 IS NOT NULL THEN false END
"""


@builds(
    "\n".join(f"{name}({kind}, text) -> bool" for name in ("~~", "!~~", "~~*", "!~~*") for kind in ("text", "bpchar"))
)
def like(call: Call, text: Expr, pattern: Expr) -> Expr:
    known = constant_text(pattern)
    if call.name.endswith("*"):
        text, pattern = sql("lower($1)", STRING, text, cast=False), sql("lower($1)", STRING, pattern, cast=False)
    if known is None or (len(known) - len(known.rstrip("\\"))) % 2:
        template = _ANY_PATTERN.strip()
    else:
        # Only without ESCAPE does DuckDB turn a pattern into a prefix, a suffix or a search.
        template = r"like_escape($1, $2, '\')" if "\\" in known else "$1 LIKE $2"
    return sql(f"NOT ({template})" if call.name.startswith("!") else template, BOOLEAN, text, pattern, cast=False)


@kernel("like_escape(text, text) -> text")
def like_escape(pattern: str, escape: str) -> str:
    if len(escape) > 1:
        raise invalid_escape()
    if escape in ("", "\\"):
        return pattern if escape else pattern.replace("\\", "\\\\")
    return re.sub(
        rf"(?s){re.escape(escape)}(.?)|\\", lambda found: "\\" + ("\\" if found[1] is None else found[1]), pattern
    )


@kernel("like_escape(bytea, bytea) -> bytea")
def like_escape_bytes(pattern: bytes, escape: bytes) -> bytes:
    return like_escape(pattern.decode("latin-1"), escape.decode("latin-1")).encode("latin-1")


def invalid_escape() -> Error:
    return Error(
        State.INVALID_ESCAPE_SEQUENCE, "invalid escape string", "Escape string must be empty or one character."
    )


@builds("~~(bytea, bytea) -> bool\n!~~(bytea, bytea) -> bool")
def like_bytes(call: Call, data: Expr, pattern: Expr) -> Expr:
    return like(call, *(in_python(as_characters, STRING, value) for value in (data, pattern)))


def as_characters(data: bytes) -> str:
    """One for each byte. Text can't hold U+0000."""
    return data.decode("latin-1").replace("\0", "\u0100")
