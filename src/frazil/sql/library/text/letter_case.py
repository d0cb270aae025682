"""Changing case, one character for one."""

from frazil.sql.library.definitions import define, kernel
from frazil.sql.library.text.regexp.characters import WORD, lower_of, upper_of
from frazil.sql.library.text.substrings import IS_ASCII

define("lower(text) -> text", "lower($1)")
# DuckDB alone has a capital for ß.
define(
    "upper(text) -> text",
    """CASE WHEN contains($1, 'ß') THEN array_to_string(list_transform(string_split($1, 'ß'), lambda s: upper(s)), 'ß')
    ELSE upper($1) END""",
)


@kernel(
    "initcap(text) -> text",
    fast=f"""CASE WHEN {IS_ASCII} THEN array_to_string(list_transform(
        regexp_extract_all($1, '[[:alnum:]]+[^[:alnum:]]*|[^[:alnum:]]+'), lambda s: upper(s[1]) || lower(s[2:])
    ), '') END""",
)
def initcap(text: str) -> str:
    pairs = zip(f" {text}", text, strict=False)
    return "".join(lower_of(own) if before != "_" and WORD.has(before) else upper_of(own) for before, own in pairs)
