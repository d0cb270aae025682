"""Arrays made from other arrays, or from nothing."""

from frazil.errors import Error, State, unsupported
from frazil.sql.array_literals import MAX_DIMENSIONS, other_lower_bound, too_many_dimensions
from frazil.sql.bound import Constant, Expr, each, failure, once, sql
from frazil.sql.library.arrays.dimensions import depth_of, flattened, leaf_of, nested
from frazil.sql.library.definitions import Call, builds, define
from frazil.sql.library.overloads import unresolved
from frazil.sql.types import STRING, Kind, ListType, kind_of

MAX_FILL = 10_000_000

_UNLIKE_THE_CAST: dict[Kind | None, str] = {Kind.BOOLEAN: "left($1::VARCHAR, 1)", Kind.CHAR: "$1"}
_INCOMPATIBLE = failure(State.ARRAY_SUBSCRIPT_ERROR, "cannot concatenate incompatible arrays")
_BAD_TRIM = failure(State.ARRAY_SUBSCRIPT_ERROR, "number of elements to trim must be between 0 and the array's length")

define("array_append(anyarray, anyelement) -> anyarray", "list_concat($1, [$2])")
define("array_prepend(anyelement, anyarray) -> anyarray", "list_concat([$1], $2)")
define(
    "trim_array(anyarray, int4) -> anyarray",
    f"CASE WHEN $2 NOT BETWEEN 0 AND len($1) AND $1 IS NOT NULL THEN {_BAD_TRIM} ELSE $1[1:len($1) - $2] END",
)


@builds("""
    array_cat(anyarray, anyarray) -> anyarray
    array_cat(array, array) -> any
    ||(anyarray, anyarray) -> anyarray
""")
def array_cat(call: Call, left: Expr, right: Expr) -> Expr:
    left, right = with_one_leaf(call, left, right)
    depth = max(depth_of(left.type), depth_of(right.type))
    left, right = _deepened(left, depth), _deepened(right, depth)
    differ = " OR ".join(f"len($1{'[1]' * level}) <> len($2{'[1]' * level})" for level in range(1, depth)) or "false"
    template = f"CASE WHEN {differ} THEN {_INCOMPATIBLE} WHEN $1 IS NULL THEN $2 ELSE list_concat($1, $2) END"
    return sql(template, left.type, left, right)


def _deepened(array: Expr, depth: int) -> Expr:
    if depth_of(array.type) == depth:
        return array
    rows = "[$1]" if depth_of(array.type) == depth - 1 else _INCOMPATIBLE
    return sql(
        f"CASE WHEN len($1) = 0 THEN [] WHEN len($1) > 0 THEN {rows} END", nested(leaf_of(array.type), depth), array
    )


def with_one_leaf(call: Call, *values: Expr) -> list[Expr]:
    """Each with its own dimensions, and all with one type of element."""
    # A quoted literal or a NULL arrives as text, unless the signature gave it a type.
    is_deep = any(depth_of(value.type) > 1 for value in values)
    typed = [value for value in values if not (is_deep and isinstance(value, Constant) and value.type == STRING)]
    leaf = call.resolver.coercions.common(leaf_of(value.type) for value in typed)
    if leaf is None:
        raise unresolved(call.name, [value.type for value in values])
    return [call.cast(value, nested(leaf, depth_of(value.type))) for value in values]


@builds("||(anyarray, anyelement) -> anyarray")
def append(call: Call, array: Expr, item: Expr) -> Expr:
    return call.function("array_cat" if isinstance(item.type, ListType) else "array_append", array, item)


@builds("||(anyelement, anyarray) -> anyarray")
def prepend(call: Call, item: Expr, array: Expr) -> Expr:
    return call.function("array_cat" if isinstance(item.type, ListType) else "array_prepend", item, array)


@builds("""
    array_append(array, any) -> any
    array_prepend(any, array) -> any
""")
def extend_several_dimensions(call: Call, left: Expr, right: Expr) -> Expr:
    with_one_leaf(call, left, right)
    raise Error(State.DATA_EXCEPTION, "argument must be empty or one-dimensional array")


@builds("array_fill(anyelement, int4[], int4[] = '{}') -> anyarray")
def array_fill(call: Call, value: Expr, lengths: Expr, lower_bounds: Expr) -> Expr:
    """The number of dimensions is part of the type, so it is one unless the query shows it."""
    if depth_of(lengths.type) > 1 or depth_of(lower_bounds.type) > 1:
        raise Error(State.ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts")
    listed = lengths.value if isinstance(lengths, Constant) else lengths.operands if lengths.name == "array" else ()
    depth = len(listed or ()) or 1
    if depth > MAX_DIMENSIONS:
        raise too_many_dimensions()
    refusals = {
        "$1 IS NULL OR $2 IS NULL OR list_count($1 || $2) < len($1 || $2)": Error(
            State.NULL_VALUE_NOT_ALLOWED, "dimensions and lower bounds cannot be null"
        ),
        "len($2) NOT IN (0, len($1))": Error(State.ARRAY_SUBSCRIPT_ERROR, "wrong number of array subscripts"),
        "list_min($2) <> 1 OR list_max($2) <> 1": other_lower_bound(),
        f"len($1) > {depth}": unsupported("array_fill with several dimensions that are not written as ARRAY[...]"),
        f"list_min($1) < 0 OR list_product($1) > {MAX_FILL}": Error(
            State.PROGRAM_LIMIT_EXCEEDED, f"array size exceeds the maximum allowed ({MAX_FILL})"
        ),
    }
    checks = " ".join(f"WHEN {when} THEN {failure(State(e.sqlstate), e.message)}" for when, e in refusals.items())
    filled = "$1"
    for dimension in range(depth, 0, -1):
        filled = f"repeat([{filled}], $2[{dimension}])"
    # The lengths pass through the checks, or DuckDB would compute a constant array before it came to them.
    checked = sql(f"CASE {checks} WHEN list_min($1) > 0 THEN $1 END", lengths.type, lengths, lower_bounds)
    return sql(f"CASE WHEN $2 IS NULL THEN [] ELSE {filled} END", nested(value.type, depth), value, checked)


@builds("array_to_string(anyarray, text, text = NULL) -> text")
def array_to_string(call: Call, array: Expr, separator: Expr, null: Expr) -> Expr:
    def text(item: Expr, null: Expr) -> Expr:
        own = _UNLIKE_THE_CAST.get(kind_of(item.type))
        written = sql(own, STRING, item) if own else call.cast(item, STRING)
        return sql("coalesce($1, $2)", STRING, written, null, cast=False)

    return joined(once([flattened(array), null], lambda items, n: each(items, lambda item: text(item, n))), separator)


def joined(texts: Expr, separator: Expr) -> Expr:
    """Without the NULL elements."""
    if isinstance(separator, Constant) and separator.value is not None:
        whole = "list_aggregate($1, 'string_agg', $2)"
    else:  # DuckDB's separator must be a constant
        whole = "substr(list_aggregate(list_transform($1, lambda item: $2 || item), 'string_agg', ''), length($2) + 1)"
    template = f"CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN coalesce({whole}, '') END"
    return sql(template, STRING, texts, separator)
