"""Takes a scalar out of a document with DuckDB's parser, in the rows where that must agree with PostgreSQL.

That parser accepts trailing commas and NaN, takes the first of two equal keys, and rewrites fractions. A pattern finds
the rows where any of this could matter. It may also match inside a string, which only sends the row to Python.
"""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from frazil.sql.bound import Expr, constant, once, sql
from frazil.sql.types import BOOLEAN, STRING, Type

_NOT_JSON = r",\s*[\]}]|(?:^|[\[:,])\s*-?(?i:nan|inf|infinity)\s*(?:[,\]}]|$)"
_NEGATIVE_ZERO = r"[\[:,]\s*-0(?:\.0+)?[\s,\]}]"
# These need no escape, in a document or in DuckDB's path.
_PLAIN_KEY = re.compile(r"[ !#-)+-.0-\[\]-~\xa0-\ud7ff]+")

VALID = f"json_valid($1) AND NOT regexp_matches($1, '{_NOT_JSON}')"


class Step(NamedTuple):
    """What to take from an object, and what from an array."""

    key: str | None
    place: int | None


class Source(NamedTuple):
    text: Expr
    is_jsonb: bool
    is_normalized: bool  # or else it is text that was cast, or a json


def is_native(steps: Sequence[Step]) -> bool:
    return bool(steps) and all(step.key is None or _PLAIN_KEY.fullmatch(step.key) for step in steps)


def extracted(source: Source, steps: Sequence[Step], result: Type, slow: Callable[[Expr], Expr]) -> Expr:
    def found(text: Expr) -> Expr:
        usual = constant(True, BOOLEAN) if source.is_normalized else _is_usual(text, steps)
        for step in steps:
            if step.key is not None and step.place is not None:
                usual = sql("$1 AND NOT contains($2, $3)", BOOLEAN, usual, text, constant(f'"{step.key}"'))
        template = "CASE WHEN $2 THEN coalesce(json_extract($1, $3)::VARCHAR, '') END"
        return once([sql(template, STRING, text, usual, _path(steps))], lambda part: answer(text, part))

    def answer(text: Expr, part: Expr) -> Expr:
        """`part` is empty if there is none, and NULL if the row is not a usual one."""
        if result == STRING:
            strings = """WHEN $2 = 'null' THEN NULL WHEN starts_with($2, '"') THEN json_extract_string($2, '$')"""
        else:
            escaped = "$2" if source.is_jsonb else "$1"
            strings = f"""WHEN starts_with($2, '"') AND NOT contains({escaped}, '\\') THEN $2"""
        template = f"""CASE {strings} WHEN $1 IS NULL OR CASE WHEN $2 = '' THEN $3 END THEN NULL
            WHEN regexp_full_match($2, '-?\\d+|true|false|null') THEN $2
            ELSE coalesce(CASE WHEN regexp_matches($2, '^[-0-9]') THEN $4 END, $5) END"""
        missing = _is_missing(text, steps) if source.is_jsonb else constant(True, BOOLEAN)
        return sql(template, result, text, part, missing, _fraction(text, steps[-1]), slow(text))

    return once([source.text], found)


def _path(steps: Sequence[Step]) -> Expr:
    written = (f'."{s.key}"' if s.place is None else f"[{'#' * (s.place < 0)}{s.place}]" for s in steps)
    return constant("$" + "".join(written))


def _label(key: str) -> str:
    return '"' + "".join(f"\\x{{{ord(character):x}}}" for character in key) + r'"\s*:'


def _twice(key: str) -> str:
    return f"{_label(key)}(?s:.*){_label(key)}"


def _is_usual(text: Expr, steps: Sequence[Step]) -> Expr:
    keys = {index: step.key for index, step in enumerate(steps) if step.key is not None and step.place is None}
    # A key spelled with an escape would go unseen, and \u0000 is an error.
    codes = sorted({f"{ord(character):04x}" for step in steps for character in step.key or ""} | {"0000"})
    odd = rf"{_NOT_JSON}|{_NEGATIVE_ZERO}|\\u(?i:{'|'.join(codes)})"
    single = sql("NOT regexp_matches($1, $2)", BOOLEAN, text, constant(odd))
    for index, key in keys.items():
        template = "$1 AND len(list_filter(coalesce(json_keys($2, $3), []), lambda name: name = $4)) < 2"
        single = sql(template, BOOLEAN, single, text, _path(steps[:index]), constant(key))
    suspect = constant("|".join([odd, *map(_twice, keys.values())]))
    template = "CASE WHEN NOT json_valid($1) THEN false WHEN regexp_matches($1, $2) THEN $3 ELSE true END"
    return sql(template, BOOLEAN, text, suspect, single)


def _is_missing(text: Expr, steps: Sequence[Step]) -> Expr:
    """To `->`, a jsonb scalar is an array of itself."""
    missing: Expr = constant(True, BOOLEAN)
    for index, step in enumerate(steps):
        if step.key is None and step.place in (0, -1):
            template = "$1 AND coalesce(json_type($2, $3) IN ('ARRAY', 'OBJECT'), true)"
            missing = sql(template, BOOLEAN, missing, text, _path(steps[:index]))
    return missing


def _fraction(text: Expr, last: Step) -> Expr:
    """The digits as they are written, which follow the key if that stands only once in the document."""
    if last.key is None or last.place is not None:
        return constant(None)
    template = "CASE WHEN NOT regexp_matches($1, $2) THEN nullif(regexp_extract($1, $3, 1), '') END"
    digits = _label(last.key) + r"\s*(-?\d+\.\d+)[\s,}]"
    return sql(template, STRING, text, constant(_twice(last.key)), constant(digits))
