"""Writing names and values as SQL, and reading names."""

import re

from frazil.errors import Error, State
from frazil.sql.bound import Expr
from frazil.sql.library.definitions import Call, builds, kernel
from frazil.sql.names import quote_name, quote_text
from frazil.sql.types import STRING

# PostgreSQL's keywords that are reserved anywhere.
_KEYWORD_LIST = """
    all analyse analyze and any array as asc asymmetric authorization between bigint binary bit boolean both case cast
    char character check coalesce collate collation column concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user dec decimal default deferrable
    desc distinct do else end except exists extract false fetch float for foreign freeze from full grant greatest group
    grouping having ilike in initially inner inout int integer intersect interval into is isnull join lateral leading
    least left like limit localtime localtimestamp national natural nchar none normalize not notnull null nullif
    numeric offset on only or order out outer overlaps overlay placing position precision primary real references
    returning right row select session_user setof similar smallint some substring symmetric table tablesample then time
    timestamp to trailing treat trim true union unique user using values varchar variadic verbose when where window
    with xmlattributes xmlconcat xmlelement xmlexists xmlforest xmlnamespaces xmlparse xmlpi xmlroot xmlserialize
    xmltable
"""
_KEYWORDS = frozenset(_KEYWORD_LIST.split())
_PART = r'[ \t\n\r\f]*(?:"((?:[^"]|"")++)"|((?:[A-Za-z_]|[^\0-\x7f])(?:[\w$]|[^\0-\x7f])*))[ \t\n\r\f]*(\.?)'
_LITERAL = r"""CASE WHEN contains($1, '\') THEN 'E''' ELSE '''' END
    || replace(replace($1, '\', '\\'), '''', '''''') || ''''"""


@kernel("quote_ident(text) -> text")
def quote_ident(name: str) -> str:
    return name if re.fullmatch("[a-z_][a-z0-9_]*", name) and name not in _KEYWORDS else quote_name(name)


def quote_nullable(text: str | None) -> str:
    return "NULL" if text is None else "E" * ("\\" in text) + quote_text(text.replace("\\", "\\\\"))


@builds("quote_literal(any) -> text\nquote_nullable(any) -> text")
def quote_value(call: Call, value: Expr) -> Expr:
    template = _LITERAL if call.name == "quote_literal" else f"coalesce({_LITERAL}, 'NULL')"
    return call.sql(template, call.cast(value, STRING))


@kernel("parse_ident(str text, strict bool = true) -> text[]")
def parse_ident(text: str, strict: bool) -> list[str]:
    parts, index = [], 0
    while found := re.compile(_PART).match(text, index):
        parts.append(found[1].replace('""', '"') if found[1] else found[2].encode().lower().decode())
        index = found.end()
        if not found[3]:
            if strict and index < len(text):
                break
            return parts
    raise Error(State.INVALID_PARAMETER_VALUE, f'string is not a valid identifier: "{text}"')
