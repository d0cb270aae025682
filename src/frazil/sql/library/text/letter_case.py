"""Changing case, one character for one."""

from frazil.sql.library.definitions import define

define("lower(text) -> text", "lower($1)")
# DuckDB alone has a capital for ß.
define(
    "upper(text) -> text",
    """CASE WHEN contains($1, 'ß') THEN array_to_string(list_transform(string_split($1, 'ß'), lambda s: upper(s)), 'ß')
    ELSE upper($1) END""",
)
