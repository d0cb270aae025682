"""Any column as text: a scalar, an array literal, or JSON for what PostgreSQL has no type for."""

import pyarrow as pa
import pyarrow.compute as pc

from frazil.server.render.arrays import TEXT, concat, elements, join_runs, keep_nulls
from frazil.server.render.json_text import in_quotes, json_text
from frazil.server.render.scalars import scalar_text
from frazil.sql.types import ListType, Primitive, Type

_ELEMENT_NEEDS_QUOTES = r'^$|^(?i:null)$|[{},"\\ \t\n\r\v\f]'


def array_element(type_: Type) -> Primitive | None:
    """The element type, if `type_` is a PostgreSQL array. A list of lists is not one: it may be ragged."""
    return type_.element.type if isinstance(type_, ListType) and isinstance(type_.element.type, Primitive) else None


def column_text(array: pa.Array, type_: Type) -> pa.Array:
    if isinstance(type_, Primitive):
        return scalar_text(array, type_.kind)
    element = array_element(type_)
    if element is None:
        return json_text(array, type_)
    if array.null_count == len(array):
        return pa.nulls(len(array), TEXT)
    values, counts = elements(array)
    texts = scalar_text(values, element.kind)
    texts = pc.if_else(pc.match_substring_regex(texts, _ELEMENT_NEEDS_QUOTES), in_quotes(texts), texts)
    return keep_nulls(concat("{", join_runs(texts.fill_null("NULL"), counts, ","), "}"), array)
