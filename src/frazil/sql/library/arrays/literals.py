"""Casts from text to arrays and rows."""

from typing import Any

from frazil.errors import Error, unsupported
from frazil.sql.array_literals import parse_array, parse_row
from frazil.sql.bound import Constant, Expr, constant, once, sql
from frazil.sql.kernels import in_python
from frazil.sql.library.arrays.dimensions import depth_of, leaf_of, nested
from frazil.sql.library.constructors import array_of, struct_value
from frazil.sql.library.definitions import Call, builds
from frazil.sql.types import INT, STRING, StructType, Type, list_of

# One dimension, with nothing to unquote, trim or take for NULL.
_BARE = r'[^{},"\\\s\x0b]+'
_SPLIT = f"""
    CASE WHEN regexp_full_match($1, '\\{{{_BARE}(,{_BARE})*\\}}') AND NOT contains(upper($1), 'NULL')
    THEN string_split($1[2:-2], ',') END"""


@builds("cast(text) -> anyarray")
def text_to_array(call: Call, text: Expr) -> Expr:
    """A literal has as many dimensions as it is written with; a column's values must have those of the type."""
    if isinstance(text, Constant):
        try:
            items = None if text.value is None else parse_array(text.value)
        except Error:
            if not call.lenient:
                raise
            items = None
        return _literal(call, items, leaf_of(call.result)) if items else constant(items, call.result)
    depth = depth_of(call.result)

    def parsed(value: Expr) -> Expr:
        slow = in_python(array_elements, nested(STRING, depth), value, constant(depth, INT), lenient=call.lenient)
        return sql(f"coalesce({_SPLIT}, $2)", slow.type, value, slow) if depth == 1 else slow

    return call.cast(once([text], parsed), call.result)


def _literal(call: Call, items: list[Any], leaf: Type) -> Expr:
    parts = [_literal(call, i, leaf) if isinstance(i, list) else call.cast(constant(i), leaf) for i in items]
    # A NULL has no digits of its own, so it must not widen a numeric.
    known = [part.type for part, item in zip(parts, items, strict=True) if item is not None]
    common = call.resolver.common(known or [leaf], "ARRAY")
    return array_of(
        [constant(None, common) if i is None else call.cast(p, common) for p, i in zip(parts, items, strict=True)]
    )


def array_elements(text: str, depth: int) -> list[Any]:
    items = first = parse_array(text)
    found = 0
    while first and isinstance(first, list):
        first, found = first[0], found + 1
    if items and found != depth:
        raise unsupported(
            f"an array of {found} dimensions in a column of {depth}", "Cast to a type with a [] for each."
        )
    return items


@builds("cast(text) -> struct")
def text_to_struct(call: Call, text: Expr) -> Expr:
    assert isinstance(call.result, StructType)
    fields = call.result.fields
    texts = in_python(row_fields, list_of(STRING), text, constant(len(fields), INT), eager=True, lenient=call.lenient)
    if isinstance(texts, Constant):
        if texts.value is None:
            return constant(None, call.result)
        parts = [(f.name, call.cast(constant(item), f.type)) for f, item in zip(fields, texts.value, strict=True)]
        row, values = struct_value(parts), {name: part.value for name, part in parts if isinstance(part, Constant)}
        return constant(values, row.type) if len(values) == len(parts) else row

    def built(items: Expr) -> Expr:
        row = struct_value(
            [(f.name, call.cast(sql(f"$1[{n}]", STRING, items), f.type)) for n, f in enumerate(fields, 1)]
        )
        return sql("CASE WHEN $1 IS NOT NULL THEN $2 END", row.type, items, row, cast=False)

    return once([texts], built)


def row_fields(text: str, width: int) -> list[str | None]:
    return parse_row(text, width)
