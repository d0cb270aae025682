"""Any column as JSON, spelled as PostgreSQL's to_jsonb spells it. Numbers keep every digit."""

import json
import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from frazil.sql.render.arrays import TEXT, choose, concat, elements, join_runs, keep_nulls, patch
from frazil.sql.render.scalars import scalar_text
from frazil.sql.types import FLOATS, INTEGERS, Kind, ListType, MapType, Primitive, StructType, Type

_TIMESTAMPS = frozenset({Kind.TIMESTAMP, Kind.TIMESTAMPTZ, Kind.TIMESTAMP_NS, Kind.TIMESTAMPTZ_NS})
_STRING_OR_NOT_FINITE = re.compile(r'"(?:[^"\\]|\\.)*"|(-?Infinity|NaN)')


def json_text(array: pa.Array, type_: Type) -> pa.Array:
    """A NULL row stays NULL; a NULL inside a value is `null`."""
    if array.null_count == len(array):
        return pa.nulls(len(array), TEXT)
    match type_:
        case Primitive():
            return _scalars(array, type_.kind)
        case ListType():
            values, counts = elements(array)
            texts = concat("[", join_runs(_member(values, type_.element.type), counts, ", "), "]")
        case MapType():
            entries, counts = elements(array)
            keys, values = entries.flatten()
            pairs = concat(_keys(keys, type_.key.type), ": ", _member(values, type_.value.type))
            texts = concat("{", join_runs(pairs, counts, ", "), "}")
        case StructType():
            names, types = [field.name for field in type_.fields], [field.type for field in type_.fields]
            texts = json_objects(names, array.flatten(), types, len(array))
    return keep_nulls(texts, array)


def json_objects(names: Sequence[str], arrays: Sequence[pa.Array], types: Sequence[Type], rows: int) -> pa.Array:
    parts: list[pa.Array | str] = []
    for name, array, type_ in zip(names, arrays, types, strict=True):
        parts += [(", " if parts else "") + _string(name) + ": ", _member(array, type_)]
    return concat("{", *parts, "}") if parts else pa.repeat(pa.scalar("{}", TEXT), rows)


def in_quotes(texts: pa.Array) -> pa.Array:
    """With a backslash before each quote and backslash."""
    return concat('"', pc.replace_substring(pc.replace_substring(texts, "\\", "\\\\"), '"', '\\"'), '"')


def _member(array: pa.Array, type_: Type) -> pa.Array:
    return json_text(array, type_).fill_null("null")


def _keys(array: pa.Array, type_: Type) -> pa.Array:
    texts = _member(array, type_)
    return pc.if_else(pc.starts_with(texts, '"'), texts, _strings(texts))


def _scalars(array: pa.Array, kind: Kind) -> pa.Array:
    if kind is Kind.BOOLEAN:
        return choose(array, "true", "false")
    texts = scalar_text(array, kind)
    if kind in INTEGERS or kind is Kind.DECIMAL:
        return texts
    if kind in FLOATS:
        return pc.if_else(pc.is_finite(array), texts, concat('"', texts, '"'))
    if kind in (Kind.JSON, Kind.JSONB, Kind.VARIANT):
        return patch(texts, pc.match_substring_regex(texts, "NaN|Infinity"), texts, _quote_not_finite)
    if kind in _TIMESTAMPS:
        texts = pc.replace_substring(texts, " ", "T", max_replacements=1)
        texts = pc.replace_substring_regex(texts, r"(T.*[+-]\d\d)( BC)?$", r"\1:00\2")
    return _strings(texts)


def _quote_not_finite(document: str) -> str:
    """The engine writes a bare NaN, which is not JSON."""
    return _STRING_OR_NOT_FINITE.sub(lambda found: f'"{found[1]}"' if found[1] else found[0], document)


def _strings(texts: pa.Array) -> pa.Array:
    return patch(in_quotes(texts), pc.match_substring_regex(texts, r"[\x00-\x1f]"), texts, _string)


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
